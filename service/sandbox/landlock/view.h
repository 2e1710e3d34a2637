// The files that a sandbox may use, and the Landlock rules that say so.

#ifndef SERVICE_SANDBOX_LANDLOCK_VIEW_H_
#define SERVICE_SANDBOX_LANDLOCK_VIEW_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "service/base/fd.h"

namespace grokd::sandbox::landlock {

// Linux 5.19. Before it, Landlock lets no file move to another directory.
inline constexpr int kOldestAbi = 2;
inline constexpr int kAbiWithSignalScope = 6;  // Linux 6.12.

// The kernel's version of Landlock, or -1 with errno set.
int KernelAbi();

// Takes no file from this process, but keeps it from looking into any process
// other than those that it goes on to start.
bool EnterOuterDomain();

enum class Access { kNone, kRead, kWrite };

class View {
 public:
  struct Entry {
    Access access = Access::kNone;
    std::string replacement;  // A file to be read in place of this one.
  };

  // `path` is real. The entry holds for all beneath it that has none.
  void Set(const std::string& path, Entry entry) {
    entries_[path] = std::move(entry);
  }

  const Entry& At(std::string_view real_path) const;

  // Whether the path has an entry, or is a directory on the way to one.
  bool IsOutlined(const std::string& path) const;

  // For each file that has an entry of its own, what is to be read there. It is
  // opened with O_PATH, and stays the same if another file takes its name.
  std::map<std::string, Fd> OpenFiles() const;

  // Whether something beneath the directory has less access than it does.
  // Landlock can only add rights on the way down, so they are then given to
  // each of its other entries instead of to the directory.
  bool IsSplit(const std::string& directory) const;

  // Confines this process for good. Landlock is given no right to /proc, which
  // the supervisor serves. Sets errno if it fails.
  bool Enforce(int abi) const;

 private:
  void Grant(const Fd& ruleset, int abi, const std::string& path,
             const Fd& file) const;

  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace grokd::sandbox::landlock

#endif  // SERVICE_SANDBOX_LANDLOCK_VIEW_H_
