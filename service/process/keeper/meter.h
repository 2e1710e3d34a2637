#ifndef SERVICE_PROCESS_KEEPER_METER_H_
#define SERVICE_PROCESS_KEEPER_METER_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "service/process/keeper/cgroup.h"
#include "service/process/keeper/poller.h"
#include "service/process/keeper_options.h"
#include "service/process/keeper_protocol.h"

namespace grokd::process {

// Watches whether this process's descendants keep within their limits, by
// sampling /proc. The next sample is due when the fastest growth could reach a
// limit: after a second if the tree is far from them, and 20 ms if it is near.
// With a cgroup the kernel also keeps the tree from passing them in between.
class Meter {
 public:
  explicit Meter(const KeeperOptions& options);

  // The tree must be started in this.
  const Cgroup& cgroup() const { return cgroup_; }

  void Watch(Poller& poller) const { poller.WatchTime(next_sample_); }

  // Takes a sample if one is due. Returns true once, at the first breach.
  bool Update(bool is_past_output_limit);

  const std::optional<Breach>& breach() const { return breach_; }

 private:
  void Sample();
  void ListProcesses();
  int64_t MeasureMemory();
  void PlanNextSample(int64_t memory_bytes, Clock::duration at_least);

  const Limits limits_;
  const Cgroup cgroup_;
  std::optional<Breach> breach_;
  Clock::time_point next_sample_;

  std::vector<pid_t> processes_;
  // The list holds for as long as the machine starts no process.
  int64_t newest_pid_ = 0;
};

// Writes kBreachFile.
void RecordBreach(int folder, const Breach& breach);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_METER_H_
