#ifndef SERVICE_SANDBOX_SANDBOX_H_
#define SERVICE_SANDBOX_SANDBOX_H_

#include <string>
#include <vector>

#include "service/base/files.h"
#include "service/process/command.h"

namespace grokd::sandbox {

// A view of the machine for a command, made by bubblewrap.
//
// It starts as the whole file system, read-only, with an empty /tmp, /var/tmp
// and /run (where other programs keep their sockets), and with no process but
// its own. The network is shared. Of two rules, the one for the deeper path
// wins, and of two for one path, the later. Paths must be real.
class Sandbox {
 public:
  // `empty_file` stands in for hidden files. One that could not be read, such
  // as /dev/null, would fail every search of the directories above it.
  explicit Sandbox(Path empty_file);

  void ShowReadOnly(const Path& path) { ShowReadOnly(path, path); }
  void ShowReadOnly(const Path& source, const Path& path);
  void ShowWritable(const Path& source, const Path& path);

  // Replaces a directory or file with an empty one.
  void Hide(const Path& path);

  // Makes the command's standard input into a file, in a hidden directory.
  void PutInputAt(const Path& path);

  // `command` as run in the sandbox, by the program `bubblewrap`.
  process::Command Wrap(const Path& bubblewrap, process::Command command) const;

 private:
  struct Mount {
    Path path;
    std::vector<std::string> flags;  // What comes before the path.
  };

  Path empty_file_;
  std::vector<Mount> mounts_;
};

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_SANDBOX_H_
