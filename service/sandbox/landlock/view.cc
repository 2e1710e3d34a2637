#include "service/sandbox/landlock/view.h"

#include <linux/landlock.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <cstdint>

#include "service/sandbox/landlock/paths.h"

namespace grokd::sandbox::landlock {
namespace {

// The kernel's headers may be older than the kernel.
struct RulesetAttributes {
  uint64_t handled_access_fs = 0;
  uint64_t handled_access_net = 0;
  uint64_t scoped = 0;
};
constexpr uint64_t kRefer = 1 << 13;
constexpr uint64_t kTruncate = 1 << 14;
constexpr int kAbiWithTruncate = 3;
constexpr uint64_t kScopeSignal = 1 << 1;

constexpr uint64_t kReadFile =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE;
constexpr uint64_t kRead = kReadFile | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kWriteFile =
    kReadFile | LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;

constexpr const char* kDevices[] = {"/dev/null",   "/dev/zero", "/dev/full",
                                    "/dev/random", "/dev/tty",  "/dev/ptmx",
                                    "/dev/urandom"};

uint64_t AllRights(int abi) {
  return (abi >= kAbiWithTruncate ? kTruncate : 0) | (kTruncate - 1);
}

Fd NewRuleset(const RulesetAttributes& attributes) {
  return Fd(static_cast<int>(
      syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
}

// If it fails, the sandbox has that much less.
void Allow(const Fd& ruleset, const Fd& file, uint64_t rights) {
  const landlock_path_beneath_attr rule{rights, file.get()};
  syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH,
          &rule, 0);
}

bool Restrict(const Fd& ruleset) {
  return ruleset.valid() &&
         syscall(SYS_landlock_restrict_self, ruleset.get(), 0) == 0;
}

Fd OpenWithoutLinks(int directory, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(
      syscall(SYS_openat2, directory, path.c_str(), &how, sizeof how)));
}

std::string WithSlash(const std::string& directory) {
  return directory == "/" ? directory : directory + "/";
}

}  // namespace

int KernelAbi() {
  return static_cast<int>(syscall(SYS_landlock_create_ruleset, nullptr, 0,
                                  LANDLOCK_CREATE_RULESET_VERSION));
}

// Every domain forbids moving files unless it has a rule that allows it.
bool EnterOuterDomain() {
  const Fd ruleset = NewRuleset({.handled_access_fs = kRefer});
  Allow(ruleset, OpenWithoutLinks(AT_FDCWD, "/"), kRefer);
  return Restrict(ruleset);
}

const View::Entry& View::At(std::string_view real_path) const {
  static const Entry kNothing;
  while (real_path.starts_with('/')) {
    const auto found = entries_.find(real_path);
    if (found != entries_.end()) return found->second;
    if (real_path == "/") break;
    real_path = real_path.substr(0, std::max<size_t>(real_path.rfind('/'), 1));
  }
  return kNothing;
}

bool View::IsOutlined(const std::string& path) const {
  const auto next = entries_.lower_bound(WithSlash(path));
  return entries_.contains(path) ||
         (next != entries_.end() && next->first.starts_with(WithSlash(path)));
}

std::map<std::string, Fd> View::OpenFiles() const {
  std::map<std::string, Fd> files;
  for (const auto& [path, entry] : entries_) {
    if (!entry.replacement.empty()) {
      files[path] = Fd(open(entry.replacement.c_str(), O_PATH));
    } else if (entry.access == Access::kRead) {
      Fd file = OpenWithoutLinks(AT_FDCWD, path);
      if (!file.valid() || S_ISREG(StatusOf(file).st_mode)) {
        files[path] = std::move(file);
      }
    }
  }
  return files;
}

bool View::IsSplit(const std::string& directory) const {
  const std::string prefix = WithSlash(directory);
  const Access own = At(directory).access;
  for (auto each = entries_.lower_bound(prefix);
       each != entries_.end() && each->first.starts_with(prefix); ++each) {
    if (each->second.access < own) return true;
  }
  return directory == "/";  // It holds /proc.
}

bool View::Enforce(int abi) const {
  const Fd ruleset =
      NewRuleset({.handled_access_fs = AllRights(abi),
                  .scoped = abi >= kAbiWithSignalScope ? kScopeSignal : 0});
  if (!ruleset.valid()) return false;
  for (const auto& [path, entry] : entries_) {
    if (entry.access == Access::kNone) continue;
    Grant(ruleset, abi, path, OpenWithoutLinks(AT_FDCWD, path));
  }
  for (const char* device : kDevices) {
    Allow(ruleset, Fd(open(device, O_PATH | O_CLOEXEC)),
          kWriteFile & AllRights(abi));
  }
  return Restrict(ruleset);
}

void View::Grant(const Fd& ruleset, int abi, const std::string& path,
                 const Fd& file) const {
  if (!file.valid() || WithSlash(path).starts_with("/proc/")) return;
  const bool writes = At(path).access == Access::kWrite;
  if (!S_ISDIR(StatusOf(file).st_mode)) {
    Allow(ruleset, file, writes ? kWriteFile & AllRights(abi) : kReadFile);
  } else if (!IsSplit(path)) {
    Allow(ruleset, file, writes ? AllRights(abi) : kRead);
  } else {
    for (const std::string& name : List(file)) {
      const std::string child = WithSlash(path) + name;
      if (entries_.contains(child)) continue;
      Grant(ruleset, abi, child, OpenWithoutLinks(file.get(), name));
    }
  }
}

}  // namespace grokd::sandbox::landlock
