#include "service/process/keeper/meter.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <initializer_list>
#include <map>
#include <set>
#include <string_view>
#include <tuple>

#include "service/base/fd.h"
#include "service/process/frames.h"
#include "service/process/tree.h"

namespace grokd::process {
namespace {

using std::chrono::milliseconds;

// The fastest growth that is planned for.
constexpr int64_t kBytesPerMs = 4 << 20;
constexpr int64_t kProcessesPerMs = 4;

constexpr int64_t kShortestIntervalMs = 20;
constexpr int64_t kLongestIntervalMs = 1000;
// Sampling takes at most one part in this many of a core.
constexpr int kIdleParts = 50;

// If the machine gains this many tasks during one walk, the walk is losing a
// race with them.
constexpr int kSurgeTasks = 128;
// A tree smaller than this is not the cause.
constexpr size_t kSurgeProcesses = 32;

// Empty if it cannot be read. It lasts until the next read.
std::string_view ReadProcFile(const std::string& name) {
  const Fd file(open(("/proc/" + name).c_str(), O_RDONLY | O_CLOEXEC));
  return ReadSome(file.get()).value_or("");
}

int64_t ParseNumber(std::string_view text) {
  constexpr size_t kMaxBytes = 32;
  return std::strtoll(std::string(text.substr(0, kMaxBytes)).c_str(), nullptr,
                      10);
}

// The sum of lines such as "RssAnon: 12 kB", if the file has all of them.
std::optional<int64_t> ReadBytes(pid_t pid, const char* file,
                                 std::initializer_list<std::string_view> keys) {
  const std::string_view text = ReadProcFile(std::to_string(pid) + file);
  int64_t kilobytes = 0;
  for (const std::string_view key : keys) {
    const size_t at = text.find(key);
    if (at == text.npos) return std::nullopt;
    kilobytes += ParseNumber(text.substr(at + key.size()));
  }
  return kilobytes << 10;
}

// This counts a page in full for each process that shares it. Pages of files do
// not count, since the kernel can drop them.
int64_t MemoryAtMost(pid_t pid) {
  return ReadBytes(pid, "/status", {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:"})
      .value_or(0);
}

// This divides a page among those that share it, and is far slower.
int64_t MemoryShare(pid_t pid) {
  const std::optional<int64_t> share = ReadBytes(
      pid, "/smaps_rollup", {"\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:"});
  return share ? *share : MemoryAtMost(pid);
}

// The mount points of a process's memory file systems, by their devices.
std::map<std::string, std::string> ListMemoryMounts(const std::string& pid) {
  const Fd file(
      open(("/proc/" + pid + "/mountinfo").c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  while (const auto more = ReadSome(file.get())) text += *more;
  std::map<std::string, std::string> mounts;
  for (size_t at = 0; (at = text.find(" - tmpfs ", at)) != text.npos; ++at) {
    // The line has two ids, the device, the root and the mount point.
    std::array<std::string, 5> words;
    size_t begin = text.rfind('\n', at) + 1;
    for (std::string& word : words) {
      word = text.substr(begin, text.find(' ', begin) - begin);
      begin += word.size() + 1;
    }
    mounts.emplace(words[2], words[4]);
  }
  return mounts;
}

ino_t MountNamespaceOf(const std::string& pid) {
  struct stat info{};
  stat(("/proc/" + pid + "/ns/mnt").c_str(), &info);
  return info.st_ino;
}

// The size of the files in a sandbox's own /tmp, /dev/shm and the like. The
// kernel cannot drop those. Parents come first in `processes`.
int64_t MemoryOfFiles(const std::vector<pid_t>& processes) {
  // Only a sandbox's launcher and the gateway come before its first process.
  constexpr size_t kMostTries = 4;
  for (size_t i = 0; i < std::min(processes.size(), kMostTries); ++i) {
    const std::string pid = std::to_string(processes[i]);
    if (MountNamespaceOf(pid) == MountNamespaceOf("self")) continue;
    const auto shared = ListMemoryMounts("self");
    const std::string root = "/proc/" + pid + "/root";
    int64_t total = 0;
    for (const auto& [device, path] : ListMemoryMounts(pid)) {
      if (shared.contains(device)) continue;
      const Fd mount(open((root + path).c_str(), O_PATH | O_CLOEXEC));
      struct stat info{};
      struct statfs use{};
      if (fstat(mount.get(), &info) == 0 && fstatfs(mount.get(), &use) == 0 &&
          device == "0:" + std::to_string(minor(info.st_dev)) &&
          major(info.st_dev) == 0) {
        total += static_cast<int64_t>(use.f_blocks - use.f_bfree) * use.f_bsize;
      }
    }
    return total;
  }
  return 0;
}

// 0 if the kernel does not say.
int64_t NewestPid() {
  const std::string_view text = ReadProcFile("loadavg");
  return ParseNumber(text.substr(text.rfind(' ') + 1));
}

uint16_t CountMachineTasks() {
  struct sysinfo info{};
  sysinfo(&info);
  return info.procs;
}

Clock::duration CpuTime() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) +
         std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Meter::Meter(const KeeperOptions& options)
    : limits_(options.limits), cgroup_(options.cgroups, options.limits) {
  PlanNextSample(/*memory_bytes=*/0, {});
}

bool Meter::Update(bool is_past_output_limit) {
  if (breach_) return false;
  if (is_past_output_limit) {
    breach_ = {Breach::Kind::kOutput, limits_.output_bytes};
  } else if (cgroup_.HasRunOutOfMemory()) {
    breach_ = {Breach::Kind::kMemory, limits_.memory_bytes};
  } else if (cgroup_.HasRunOutOfTasks()) {
    breach_ = {Breach::Kind::kProcesses, limits_.processes};
  } else if (Clock::now() >= next_sample_) {
    Sample();
  }
  if (breach_) next_sample_ = kNoDeadline;
  return breach_.has_value();
}

void Meter::Sample() {
  const Clock::duration start = CpuTime();
  ListProcesses();
  if (std::ssize(processes_) > limits_.processes) {
    breach_ = {Breach::Kind::kProcesses, limits_.processes};
    return;
  }
  const int64_t memory_bytes = MeasureMemory();
  if (memory_bytes > limits_.memory_bytes) {
    breach_ = {Breach::Kind::kMemory, limits_.memory_bytes};
  }
  PlanNextSample(memory_bytes, (CpuTime() - start) * kIdleParts);
}

// A fork bomb leaves this process almost no CPU. So the walk ends at the limit,
// and in a surge the tree is held still until it has been counted.
void Meter::ListProcesses() {
  const int64_t newest_pid = NewestPid();
  if (newest_pid != 0 && newest_pid == newest_pid_) return;
  newest_pid_ = newest_pid;
  const uint16_t tasks = CountMachineTasks();
  processes_ = ChildrenOf(getpid());
  std::set<pid_t> seen(processes_.begin(), processes_.end());
  std::set<pid_t> stopped_groups;
  size_t stopped = 0;
  for (size_t next = 0;
       next < processes_.size() && std::ssize(processes_) <= limits_.processes;
       ++next) {
    const bool is_surge =
        stopped > 0 ||
        (processes_.size() > kSurgeProcesses &&
         static_cast<int16_t>(CountMachineTasks() - tasks) > kSurgeTasks);
    for (; is_surge && stopped < processes_.size(); ++stopped) {
      const pid_t group = getpgid(processes_[stopped]);
      if (group > 1 && group != getpgrp() &&
          stopped_groups.insert(group).second) {
        kill(-group, SIGSTOP);
      }
    }
    for (const pid_t child : ChildrenOf(processes_[next])) {
      if (seen.insert(child).second) processes_.push_back(child);
    }
  }
  if (std::ssize(processes_) > limits_.processes) return;
  for (const pid_t group : stopped_groups) kill(-group, SIGCONT);
}

// Between vfork and exec, a child shows all of its parent's memory as its own.
// So an excess counts only if it is seen twice.
int64_t Meter::MeasureMemory() {
  const int64_t files = MemoryOfFiles(processes_);
  int64_t total = 0;
  for (const auto measure : {MemoryAtMost, MemoryShare, MemoryShare}) {
    total = files;
    for (const pid_t pid : processes_) total += measure(pid);
    if (total <= limits_.memory_bytes) break;
  }
  return total;
}

void Meter::PlanNextSample(int64_t memory_bytes, Clock::duration at_least) {
  const int64_t safe_ms =
      std::min((limits_.memory_bytes - memory_bytes) / kBytesPerMs,
               (limits_.processes - std::ssize(processes_)) / kProcessesPerMs);
  const Clock::duration interval = std::max<Clock::duration>(
      at_least, milliseconds(std::clamp(safe_ms, kShortestIntervalMs,
                                        kLongestIntervalMs)));
  next_sample_ = Clock::now() + std::min<Clock::duration>(
                                    interval, milliseconds(kLongestIntervalMs));
}

void RecordBreach(int folder, const Breach& breach) {
  const Fd file(openat(folder, kBreachFile, O_WRONLY | O_CREAT | O_CLOEXEC,
                       S_IRUSR | S_IWUSR));
  std::ignore = write(file.get(), &breach, sizeof breach);
}

}  // namespace grokd::process
