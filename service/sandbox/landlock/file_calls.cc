#include "service/sandbox/landlock/file_calls.h"

#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <optional>

#include "service/sandbox/landlock/paths.h"

namespace grokd::sandbox::landlock {
namespace {

constexpr std::string_view kProcesses = "/proc/";
constexpr std::string_view kTerminals = "/dev/pts/";
constexpr std::string_view kSharedMemory = "/dev/shm/";

constexpr size_t kMaxRememberedPaths = 1024;

// Whether a process of the sandbox has the other end of /dev/pts/NUMBER.
bool IsOwnTerminal(const std::string& number) {
  return std::ranges::any_of(ListDescriptors("fdinfo"), [&](const auto& info) {
    return ReadText(info).find("\ntty-index:\t" + number + "\n") != info.npos;
  });
}

void OpenTerminal(const Call& call, const std::string& path, int flags) {
  const std::string number = path.substr(kTerminals.size());
  if (number.find_first_not_of("0123456789") != number.npos ||
      !IsOwnTerminal(number)) {
    return call.Continue();
  }
  const Fd terminal(
      open(path.c_str(), (flags & (O_ACCMODE | O_NONBLOCK)) | O_NOCTTY));
  // Until it was open, the number could have gone to another's terminal.
  if (!IsOwnTerminal(number)) return call.Continue();
  call.ReturnFile(terminal, (flags & O_CLOEXEC) != 0);
}

// Links such as /proc/mounts lead to the supervisor's own folder.
bool IsOthersProcess(const std::string& real) {
  if (!real.starts_with(kProcesses)) return false;
  const pid_t pid = std::atoi(&real[kProcesses.size()]);
  return pid != 0 && pid != getpid() && !IsInSandbox(pid);
}

// Cargo and ripgrep look for these in every directory above their own, and fail
// if one exists and cannot be read.
bool IsSoughtFromBelow(const std::string& real) {
  return real.ends_with("/.cargo/config.toml") ||
         real.ends_with("/.cargo/config") || real.ends_with("/.git");
}

// How a call names the file that it changes. Its other arguments follow.
enum class Naming { kDescriptor, kPath, kPathOfLink, kDirectoryAndPath };

// Makes the change. `next` is the index of the first of those other arguments.
using Apply = int (*)(const Call& call, const Fd& file, int next);

int SetMode(const Call& call, const Fd& file, int next) {
  return chmod(NameOf(file).c_str(), call.Int(next));
}

int SetOwner(const Call& call, const Fd& file, int next) {
  return fchownat(file.get(), "", call.Int(next), call.Int(next + 1),
                  AT_EMPTY_PATH);
}

int SetSize(const Call& call, const Fd& file, int next) {
  return truncate(NameOf(file).c_str(), static_cast<off_t>(call.Word(next)));
}

int SetTimes(const Call& call, const Fd& file, int next) {
  std::array<timespec, 2> times = {{{0, UTIME_NOW}, {0, UTIME_NOW}}};
  if (call.Word(next) != 0 && !call.Read(next, &times, sizeof times)) return -1;
  return utimensat(AT_FDCWD, NameOf(file).c_str(), times.data(), 0);
}

// For the older calls, which take microseconds or seconds.
template <typename Time, int kCount, auto kSet>
int SetOldTimes(const Call& call, const Fd& file, int next) {
  if (call.Word(next) == 0) return SetTimes(call, file, next);
  std::array<Time, kCount> times{};
  if (!call.Read(next, &times, sizeof times)) return -1;
  return kSet(NameOf(file).c_str(), times.data());
}

int SetAttribute(const Call& call, const Fd& file, int next) {
  errno = E2BIG;
  if (call.Word(next + 2) > XATTR_SIZE_MAX) return -1;
  std::string value(call.Word(next + 2), '\0');
  const std::optional<std::string> name = call.ReadString(next);
  if (!name || !call.Read(next + 1, value.data(), value.size())) return -1;
  return setxattr(NameOf(file).c_str(), name->c_str(), value.data(),
                  value.size(), call.Int(next + 3));
}

int RemoveAttribute(const Call& call, const Fd& file, int next) {
  const std::optional<std::string> name = call.ReadString(next);
  return name ? removexattr(NameOf(file).c_str(), name->c_str()) : -1;
}

struct Change {
  int call;
  Naming naming;
  Apply apply;
  int flags_index = 0;  // Of the argument with AT_ flags, if it has one.
};

using enum Naming;
constexpr Change kChanges[] = {
    {SYS_fchmod, kDescriptor, SetMode},
    {SYS_fchmodat, kDirectoryAndPath, SetMode},
    {SYS_fchown, kDescriptor, SetOwner},
    {SYS_fchownat, kDirectoryAndPath, SetOwner, 4},
    {SYS_utimensat, kDirectoryAndPath, SetTimes, 3},
    {SYS_truncate, kPath, SetSize},
    {SYS_setxattr, kPath, SetAttribute},
    {SYS_lsetxattr, kPathOfLink, SetAttribute},
    {SYS_fsetxattr, kDescriptor, SetAttribute},
    {SYS_removexattr, kPath, RemoveAttribute},
    {SYS_lremovexattr, kPathOfLink, RemoveAttribute},
    {SYS_fremovexattr, kDescriptor, RemoveAttribute},
#ifdef __x86_64__
    {SYS_chmod, kPath, SetMode},
    {SYS_chown, kPath, SetOwner},
    {SYS_lchown, kPathOfLink, SetOwner},
    {SYS_utime, kPath, SetOldTimes<utimbuf, 1, utime>},
    {SYS_utimes, kPath, SetOldTimes<timeval, 2, utimes>},
    {SYS_futimesat, kDirectoryAndPath, SetOldTimes<timeval, 2, utimes>},
#endif
};

Fd FindChanged(const Call& call, const Change& change) {
  const bool has_directory = change.naming == kDirectoryAndPath;
  if (change.naming == kDescriptor || (has_directory && call.Word(1) == 0)) {
    return call.Find(call.Int(0));
  }
  const int directory = has_directory ? call.Int(0) : AT_FDCWD;
  const int flags = change.flags_index == 0 ? 0 : call.Int(change.flags_index);
  const std::optional<std::string> path =
      call.ReadString(has_directory ? 1 : 0);
  if (!path) return Fd();
  if (path->empty() && (flags & AT_EMPTY_PATH) != 0)
    return call.Find(directory);
  const bool is_of_link =
      change.naming == kPathOfLink || (flags & AT_SYMLINK_NOFOLLOW) != 0;
  return call.Find(directory, *path, is_of_link ? O_NOFOLLOW : 0);
}

}  // namespace

FileCalls::FileCalls(const View& view, const Fd& temporary)
    : view_(view), temporary_(temporary), files_(view.OpenFiles()) {
  mkdirat(temporary.get(), ".empty", S_IRUSR | S_IXUSR);
  empty_directory_ =
      Fd(openat(temporary.get(), ".empty", O_PATH | O_DIRECTORY | O_NOFOLLOW));
}

bool FileCalls::Answer(const Call& call) {
  switch (call.number()) {
    case SYS_openat:
      Open(call, call.Int(0), 1);
      return true;
#ifdef __x86_64__
    case SYS_open:
      Open(call, AT_FDCWD, 0);
      return true;
    case SYS_link:
      Link(call, 0, 1);
      return true;
    case SYS_unlink:
      Unlink(call, 0);
      return true;
#else
    case SYS_linkat:
      Link(call, 1, 3);
      return true;
    case SYS_unlinkat:
      Unlink(call, 1);
      return true;
#endif
    default:
      return AnswerChange(call);
  }
}

void FileCalls::Open(const Call& call, int directory, int path_index) {
  const std::optional<std::string> path = call.ReadString(path_index);
  const int flags = call.Int(path_index + 1);
  if (!path) return call.Continue();
  if (path->starts_with(kTerminals)) return OpenTerminal(call, *path, flags);
  if (const auto name = SharedMemoryName(path)) {
    const int kept = flags & (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC);
    // The sandbox could have put a link or a FIFO there.
    return call.ReturnFile(
        Fd(openat(temporary_.get(), name->c_str(),
                  kept | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR)),
        (flags & O_CLOEXEC) != 0);
  }
  // The C library's tmpfile does not read TMPDIR.
  if (*path == "/tmp" && (flags & O_TMPFILE) == O_TMPFILE) {
    return call.ReturnFile(
        Fd(openat(temporary_.get(), ".", flags, S_IRUSR | S_IWUSR)),
        (flags & O_CLOEXEC) != 0);
  }
  if ((flags & (O_ACCMODE | O_CREAT)) != O_RDONLY ||
      left_to_landlock_.contains(*path)) {
    return call.Continue();
  }
  const int lookup = flags & (O_NOFOLLOW | O_DIRECTORY);
  const Fd file = call.Find(directory, *path, lookup, RESOLVE_NO_MAGICLINKS);
  if (file.valid() && Read(call, file, flags)) return;
  call.Continue();
  if (lookup == 0 && path->starts_with('/') && !path->starts_with(kProcesses)) {
    if (left_to_landlock_.size() == kMaxRememberedPaths) {
      left_to_landlock_.clear();
    }
    left_to_landlock_.insert(*path);
  }
}

bool FileCalls::Read(const Call& call, const Fd& file, int flags) const {
  // An empty path is that of no file.
  const auto give = [&](const std::string& path) {
    call.ReturnFile(Fd(open(path.c_str(), O_RDONLY)), (flags & O_CLOEXEC) != 0);
    return true;
  };
  const auto is_directory = [&] { return S_ISDIR(StatusOf(file).st_mode); };
  const std::string real = RealPathOf(file);
  if (const auto single = files_.find(real); single != files_.end()) {
    return give(NameOf(single->second));
  }
  if (real.empty() || real.starts_with("/dev/")) return false;
  if (IsOthersProcess(real)) return give("");
  // As with bubblewrap, what is hidden seems missing or empty. Many programs
  // pass over such a file, and stop at one that is forbidden.
  if (view_.At(real).access == Access::kNone) {
    if (!view_.IsOutlined(real) && !IsSoughtFromBelow(real)) return give("");
    return give(is_directory() ? NameOf(empty_directory_) : "/dev/null");
  }
  const bool is_served = (real + "/").starts_with(kProcesses) ||
                         (view_.IsSplit(real) && is_directory());
  return is_served && give(NameOf(file));
}

// A name in /dev/shm stands for this name in the sandbox's own directory,
// unless the operator has shown the real one.
std::optional<std::string> FileCalls::SharedMemoryName(
    const std::optional<std::string>& path) const {
  if (!path || !path->starts_with(kSharedMemory) || *path == kSharedMemory ||
      path->find('/', kSharedMemory.size()) != path->npos ||
      view_.At(*path).access != Access::kNone) {
    return std::nullopt;
  }
  return ".shm." + path->substr(kSharedMemory.size());
}

// sem_open makes its file under one name, and links it to another.
void FileCalls::Link(const Call& call, int from_index, int to_index) const {
  const auto from = SharedMemoryName(call.ReadString(from_index));
  const auto to = SharedMemoryName(call.ReadString(to_index));
  if (!from || !to) return call.Continue();
  call.Return(linkat(temporary_.get(), from->c_str(), temporary_.get(),
                     to->c_str(), 0));
}

void FileCalls::Unlink(const Call& call, int path_index) const {
  const auto name = SharedMemoryName(call.ReadString(path_index));
  if (!name) return call.Continue();
  call.Return(unlinkat(temporary_.get(), name->c_str(), 0));
}

bool FileCalls::AnswerChange(const Call& call) const {
  const Change* const change =
      std::ranges::find(kChanges, call.number(), &Change::call);
  if (change == std::end(kChanges)) return false;
  const Fd file = FindChanged(call, *change);
  if (!file.valid()) {
    call.Fail(errno);
    return true;
  }
  const std::string real = RealPathOf(file);
  const bool has_no_name =
      real.starts_with("pipe:") || real.starts_with("socket:") ||
      (real.starts_with("/memfd:") && StatusOf(file).st_nlink == 0);
  if (has_no_name || view_.At(real).access == Access::kWrite) {
    const int next = change->naming == kDirectoryAndPath ? 2 : 1;
    call.Return(change->apply(call, file, next));
  } else {
    call.Fail(EROFS);
  }
  return true;
}

}  // namespace grokd::sandbox::landlock
