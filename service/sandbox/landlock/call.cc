#include "service/sandbox/landlock/call.h"

#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "service/process/tree.h"
#include "service/sandbox/landlock/paths.h"

namespace grokd::sandbox::landlock {
namespace {

// A string is read in aligned pieces, none of which crosses into another page.
constexpr size_t kPieceBytes = 512;

std::string FolderOf(pid_t pid) { return "/proc/" + std::to_string(pid); }

// Replaces the first parts of `path` with `with()`, if they are `prefix`.
void ReplacePrefix(std::string& path, std::string_view prefix, auto with) {
  if (path.starts_with(prefix) &&
      (path.size() == prefix.size() || path[prefix.size()] == '/')) {
    path.replace(0, prefix.size(), with());
  }
}

}  // namespace

bool Call::Read(int index, void* bytes, size_t size) const {
  return Copy(Word(index), bytes, size, /*writes=*/false);
}

bool Call::Write(int index, void* bytes, size_t size) const {
  return Copy(Word(index), bytes, size, /*writes=*/true);
}

std::optional<std::string> Call::ReadString(int index) const {
  std::string text;
  std::array<char, kPieceBytes> piece;
  while (text.size() < PATH_MAX) {
    const uint64_t address = Word(index) + text.size();
    const size_t size = piece.size() - address % piece.size();
    if (!Copy(address, piece.data(), size, /*writes=*/false))
      return std::nullopt;
    const size_t length = strnlen(piece.data(), size);
    text.append(piece.data(), length);
    if (length < size) return text;
  }
  errno = ENAMETOOLONG;
  return std::nullopt;
}

// If the caller has died and another process has its pid, the supervisor's own
// Landlock domain refuses this, unless that process is in the sandbox too.
bool Call::Copy(uint64_t address, void* bytes, size_t size, bool writes) const {
  const iovec here{bytes, size};
  const iovec there{reinterpret_cast<void*>(address), size};
  ssize_t copied = (writes ? process_vm_writev : process_vm_readv)(
      thread(), &here, 1, &there, 1, 0);
  if (copied < 0 && errno != EFAULT) {
    // Some containers forbid those two calls.
    const Fd memory(open((FolderOf(thread()) + "/mem").c_str(), O_RDWR));
    copied = (writes ? pwritev : preadv)(memory.get(), &here, 1,
                                         static_cast<off_t>(address));
  }
  errno = EFAULT;
  return copied == static_cast<ssize_t>(size);
}

Fd Call::Find(int fd) const {
  const std::string name =
      fd == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(fd);
  Fd file(open((FolderOf(thread()) + name).c_str(), O_PATH));
  if (!file.valid()) errno = EBADF;
  return file;
}

Fd Call::Find(int directory, std::string path, int flags,
              uint64_t resolve) const {
  // Here these names would mean the supervisor.
  const auto process = [&] { return FolderOf(StatusField(thread(), "Tgid")); };
  ReplacePrefix(path, "/dev/fd", [] { return "/proc/self/fd"; });
  ReplacePrefix(path, "/proc/self", process);
  ReplacePrefix(path, "/proc/thread-self", [&] {
    return process() + "/task/" + std::to_string(thread());
  });
  Fd base;
  if (!path.starts_with('/')) {
    base = Find(directory);
    if (!base.valid()) return base;
  }
  open_how how{.flags = static_cast<uint64_t>(O_PATH | flags),
               .resolve = resolve};
  return Fd(static_cast<int>(
      syscall(SYS_openat2, base.get(), path.c_str(), &how, sizeof how)));
}

void Call::Continue() const {
  Send({.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

void Call::Fail(int error) const { Send({.error = -error}); }

void Call::Return(int64_t result) const {
  if (result < 0) return Fail(errno);
  Send({.val = result});
}

void Call::ReturnFile(const Fd& file, bool closes_on_exec) const {
  if (!file.valid()) return Fail(errno);
  seccomp_notif_addfd addition{
      .id = notice_.id,
      .flags = SECCOMP_ADDFD_FLAG_SEND,
      .srcfd = static_cast<uint32_t>(file.get()),
      .newfd_flags = static_cast<uint32_t>(closes_on_exec ? O_CLOEXEC : 0)};
  if (ioctl(listener_, SECCOMP_IOCTL_NOTIF_ADDFD, &addition) < 0) Fail(errno);
}

void Call::Send(seccomp_notif_resp response) const {
  response.id = notice_.id;
  ioctl(listener_, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

// A process's name comes first, but the kernel escapes any newline in it.
pid_t StatusField(pid_t pid, const std::string& name) {
  const std::string status = ReadText(FolderOf(pid) + "/status");
  const std::string label = "\n" + name + ":";
  const size_t line = status.find(label);
  return line == status.npos ? 0 : std::atoi(&status[line + label.size()]);
}

bool IsInSandbox(pid_t pid) {
  const pid_t supervisor = getpid();
  while (pid > 1) {
    pid = StatusField(pid, "PPid");
    if (pid == supervisor) return true;
  }
  return false;
}

std::vector<std::string> ListDescriptors(const std::string& folder) {
  std::vector<std::string> paths;
  for (const pid_t pid : process::DescendantsOf(getpid())) {
    const std::string prefix = FolderOf(pid) + "/" + folder + "/";
    for (const std::string& name : List(Fd(open(prefix.c_str(), O_PATH)))) {
      paths.push_back(prefix + name);
    }
  }
  return paths;
}

}  // namespace grokd::sandbox::landlock
