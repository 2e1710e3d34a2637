#include "service/process/keeper/cgroup.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <string_view>
#include <tuple>

namespace grokd::process {
namespace {

// The kernel counts threads too, and Limits::processes does not.
constexpr int64_t kSpareTasks = 8192;
constexpr int64_t kMostTasks = 4 << 20;  // The highest pids.max.

void Set(const Fd& folder, const char* name, int64_t value) {
  const Fd file(openat(folder.get(), name, O_WRONLY | O_CLOEXEC));
  const std::string text = std::to_string(value);
  std::ignore = write(file.get(), text.data(), text.size());
}

// Whether a file of lines such as "oom 0" has another number after `key`.
bool HasCounted(const Fd& events, std::string_view key) {
  if (!events.valid()) return false;
  std::array<char, 256> buffer{'\n'};
  std::ignore = pread(events.get(), &buffer[1], buffer.size() - 2, 0);
  const std::string_view text = buffer.data();
  const size_t at = text.find(key);
  return at != text.npos && buffer[at + key.size()] != '0';
}

}  // namespace

Cgroup::Cgroup(const std::string& parent, const Limits& limits) {
  if (parent.empty()) return;
  path_ = parent + "/" + kCgroupPrefix + std::to_string(getpid());
  rmdir(path_.c_str());  // A keeper that had this pid may have been killed.
  // Runtimes read their limits there, to size their heaps.
  const mode_t mode = S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH;
  if (mkdir(path_.c_str(), mode) != 0) return;
  folder_ = Fd(open(path_.c_str(), O_DIRECTORY | O_CLOEXEC));
  Set(folder_, "memory.max", limits.memory_bytes);
  Set(folder_, "memory.swap.max", 0);
  Set(folder_, "memory.oom.group", 1);
  Set(folder_, "pids.max",
      std::min(limits.processes, kMostTasks - kSpareTasks) + kSpareTasks);
  const int flags = O_RDONLY | O_CLOEXEC;
  memory_events_ = Fd(openat(folder_.get(), "memory.events", flags));
  task_events_ = Fd(openat(folder_.get(), "pids.events", flags));
}

Cgroup::~Cgroup() {
  if (folder_.valid()) rmdir(path_.c_str());
}

// To move a process once it runs can take the kernel tens of milliseconds.
pid_t Cgroup::Fork() const {
  if (!folder_.valid()) return fork();
  clone_args arguments{.flags = CLONE_INTO_CGROUP,
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<uint64_t>(folder_.get())};
  auto pid =
      static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
  if (pid >= 0) return pid;
  // Containers' filters refuse clone3.
  pid = fork();
  if (pid == 0) Set(folder_, "cgroup.procs", 0);
  return pid;
}

bool Cgroup::HasRunOutOfMemory() const {
  return HasCounted(memory_events_, "\noom ");
}

bool Cgroup::HasRunOutOfTasks() const {
  return HasCounted(task_events_, "\nmax ");
}

}  // namespace grokd::process
