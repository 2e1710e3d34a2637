// grokd-landlock is the sandbox for a machine that forbids namespaces. Nothing
// in this folder uses a library other than libc.
//
//   grokd-landlock TEMPORARY [OPTION]... -- PROGRAM [ARGUMENT...]
//
//   launcher --> supervisor --> program --> ...
//
// The launcher ends as the program does. The supervisor stays for as long as
// any process of the sandbox does, and adopts its orphans. Landlock keeps those
// processes from files (view.h). For the rest, a seccomp filter (filter.h)
// refuses a system call or passes it to the supervisor (supervisor.h).
//
// The directory TEMPORARY is made for the sandbox, and removed after it. So are
// those beside it whose sandboxes were killed.
//
// Of two options for paths, the one for the deeper path wins.
//
//   --read PATH, --write PATH, --hide PATH
//   --replace PATH SOURCE  Whoever opens the file PATH to read it gets SOURCE.
//   --scratch PATH         Makes an empty directory, which can be written.
//   --input PATH           Copies standard input to a new file.
//   --own-network          Only the sandbox's own listeners can be reached.
//   --abi NUMBER           Uses no more of Landlock than that version has.

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>
#include <vector>

#include "service/sandbox/landlock/filter.h"
#include "service/sandbox/landlock/paths.h"
#include "service/sandbox/landlock/supervisor.h"
#include "service/sandbox/landlock/view.h"

namespace grokd::sandbox::landlock {
namespace {

constexpr int kSignaledBase = 128;  // As a shell has it.

constexpr int kMaxDepth = 256;  // Of directories that are removed.

// A temporary directory is locked within this time of being made.
constexpr time_t kLockedWithinSeconds = 10;

struct Options {
  View view;
  std::vector<std::string> scratch;
  std::string temporary;
  std::string input;
  bool has_own_network = false;
  int abi = KernelAbi();
  char** program = nullptr;
};

[[noreturn]] void Fail(const std::string& what) {
  std::fprintf(stderr, "landlock: %s: %s\n", what.c_str(),
               std::strerror(errno));
  _exit(1);
}

Options Parse(char** arguments) {
  Options options;
  if (options.abi < 0) Fail("the kernel does not offer Landlock");
  const auto next = [&] {
    errno = EINVAL;
    if (*arguments == nullptr) Fail("an argument is missing");
    return std::string(*arguments++);
  };
  options.temporary = next();
  options.view.Set(options.temporary, {Access::kWrite});
  for (std::string flag; (flag = next()) != "--";) {
    if (flag == "--read") {
      options.view.Set(next(), {Access::kRead});
    } else if (flag == "--write") {
      options.view.Set(next(), {Access::kWrite});
    } else if (flag == "--hide") {
      options.view.Set(next(), {Access::kNone});
    } else if (flag == "--replace") {
      const std::string path = next();
      options.view.Set(path, {Access::kNone, next()});
    } else if (flag == "--scratch") {
      options.view.Set(options.scratch.emplace_back(next()), {Access::kWrite});
    } else if (flag == "--input") {
      options.input = next();
    } else if (flag == "--own-network") {
      options.has_own_network = true;
    } else if (flag == "--abi") {
      options.abi = std::min(options.abi, std::atoi(next().c_str()));
    } else {
      Fail(flag);
    }
  }
  options.program = arguments;
  next();
  errno = EOPNOTSUPP;
  if (options.abi < kOldestAbi) Fail("it needs Linux 5.19 or later");
  return options;
}

Fd OpenFolder(int parent, const std::string& name) {
  return Fd(openat(parent, name.c_str(),
                   O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// Follows no link. A Go module's cache, for one, has read-only directories.
void Empty(const Fd& folder, int depth = 0) {
  chmod(NameOf(folder).c_str(), S_IRWXU);
  for (const std::string& name : List(folder)) {
    if (unlinkat(folder.get(), name.c_str(), 0) == 0 || depth == kMaxDepth) {
      continue;
    }
    Empty(OpenFolder(folder.get(), name), depth + 1);
    unlinkat(folder.get(), name.c_str(), AT_REMOVEDIR);
  }
}

void Remove(const std::string& directory) {
  Empty(OpenFolder(AT_FDCWD, directory));
  rmdir(directory.c_str());
}

// It is a new directory, on which no earlier sandbox has a right. The result
// holds its lock.
Fd MakeScratch(const std::string& path) {
  Remove(path);
  if (mkdir(path.c_str(), S_IRWXU) != 0) Fail(path);
  Fd folder(open(path.c_str(), O_DIRECTORY | O_CLOEXEC));
  if (flock(folder.get(), LOCK_SH) != 0) Fail(path);
  return folder;
}

void RemoveAbandonedBeside(const std::string& temporary) {
  const std::string parent = temporary.substr(0, temporary.rfind('/') + 1);
  for (const std::string& name : List(OpenFolder(AT_FDCWD, parent))) {
    const Fd folder(open((parent + name).c_str(), O_DIRECTORY | O_CLOEXEC));
    if (StatusOf(folder).st_ctime + kLockedWithinSeconds < std::time(nullptr) &&
        flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
      Remove(parent + name);
    }
  }
}

void CopyInput(const std::string& path) {
  const Fd file(
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
  ssize_t size = 0;
  while ((size = sendfile(file.get(), STDIN_FILENO, nullptr, INT_MAX)) > 0) {
  }
  if (size < 0) Fail(path);
}

// With no new privileges, not even root gets its capabilities back.
void DropPrivileges() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_capset, &header, none.data()) != 0) {
    Fail("cannot drop privileges");
  }
}

void CloseAllBut(std::vector<int> kept) {
  std::ranges::sort(kept);
  int first = 0;
  for (const int fd : kept) {
    if (fd > first) close_range(first, fd - 1, 0);
    first = std::max(first, fd + 1);
  }
  close_range(first, UINT_MAX, 0);
}

// Returns the program's pid, and sets `listener` to its filter's. Until the
// program is executed it shares this process's descriptors, so the listener
// needs no passing.
pid_t StartProgram(const Options& options, const sigset_t& mask, Fd& listener) {
  void* const page = mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) Fail("mmap");
  int& shared = *static_cast<int*>(page);
  shared = -1;
  const auto pid = static_cast<pid_t>(
      syscall(SYS_clone, CLONE_FILES | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0));
  if (pid < 0) Fail("cannot start a process");
  if (pid > 0) {
    listener = Fd(shared);
    return pid;
  }
  setsid();
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  if (!options.view.Enforce(options.abi)) Fail("cannot apply the rules");
  shared = InstallFilter(options.abi < kAbiWithSignalScope);
  if (shared < 0) Fail("cannot install a seccomp filter");
  execv(options.program[0], options.program);
  Fail(options.program[0]);
}

int ExitCodeOf(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status)
                           : kSignaledBase + WTERMSIG(status);
}

// Writes the program's exit code to `report`.
[[noreturn]] void Supervise(const Options& options, const Fd& report) {
  // A tree that is ending needs its supervisor to the last.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, "supervisor");
  std::vector<Fd> scratch;
  std::vector<int> kept = {report.get()};
  for (const std::string& path : options.scratch) {
    kept.push_back(scratch.emplace_back(MakeScratch(path)).get());
  }
  const Fd temporary = MakeScratch(options.temporary);
  if (!options.input.empty()) CopyInput(options.input);
  if (!EnterOuterDomain()) Fail("cannot apply the rules");

  Fd listener;
  const pid_t program = StartProgram(options, before, listener);
  // A request to end may have come before there was a program to get it.
  sigset_t pending;
  sigpending(&pending);
  if (sigismember(&pending, SIGTERM) != 0) kill(program, SIGTERM);
  kept.insert(kept.end(), {listener.get(), temporary.get()});
  CloseAllBut(kept);
  if (listener.valid()) {
    std::thread([&] {
      Serve(listener, options.view, temporary, options.has_own_network);
    }).detach();
  }
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, __WALL)) > 0;) {
    const auto code = static_cast<unsigned char>(ExitCodeOf(status));
    if (pid == program) std::ignore = write(report.get(), &code, 1);
  }
  Remove(options.temporary);
  for (const Fd& folder : scratch) Empty(folder);
  _exit(0);
}

[[noreturn]] void Launch(char** arguments) {
  const Options options = Parse(arguments);
  DropPrivileges();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) Fail("pipe");
  const pid_t supervisor = fork();
  if (supervisor < 0) Fail("cannot start a process");
  if (supervisor == 0) Supervise(options, Fd(ends[1]));
  CloseAllBut({ends[0]});
  std::thread(RemoveAbandonedBeside, options.temporary).detach();
  unsigned char code = 1;
  std::ignore = read(ends[0], &code, 1);
  _exit(code);
}

}  // namespace
}  // namespace grokd::sandbox::landlock

int main(int /*argc*/, char** argv) {
  grokd::sandbox::landlock::Launch(argv + 1);
}
