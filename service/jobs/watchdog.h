#ifndef SERVICE_JOBS_WATCHDOG_H_
#define SERVICE_JOBS_WATCHDOG_H_

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "grokd/v1/job.pb.h"
#include "service/async/task.h"
#include "service/jobs/idleness.h"
#include "service/jobs/running_jobs.h"
#include "service/store/tables/job_table.h"

namespace grokd::jobs {

// Ends the jobs that an agent has left running, and that would hold up a caller
// or never end. Use it from the loop.
//
// - A server or watcher that has been idle for --background_wait is CANCELLED,
//   once nothing in its session may be using it.
// - A command from the agent's shell is TIMED_OUT after its turn's `timeout`.
//
// It never ends a caller's job, or one that an agent started as NOTIFY_MANUAL.
class Watchdog {
 public:
  Watchdog(const turns::Runtime& runtime, RunningJobs& running)
      : runtime_(runtime), running_(running) {}

  // Returns when RunningJobs is closed.
  Task<> Run();

 private:
  // The running jobs of one session that may be ended, or that will wake it.
  struct Session {
    bool has_turn = false;  // Live or queued.
    std::vector<store::JobRow> jobs;
  };
  using Sessions = std::map<store::SessionKey, Session>;
  // By the id of each idle server or watcher, what it does, as in "listens".
  using IdleJobs = std::map<std::string, std::string>;

  // Returns how soon to look again.
  Task<absl::Duration> Check(std::vector<std::string> job_ids);
  // None if the store cannot be read.
  Task<Sessions> ReadSessions(const std::vector<std::string>& job_ids);
  // Blocks.
  IdleJobs FindIdle(const Sessions& sessions, Deadline now);
  void EndIdle(const Session& session, const IdleJobs& idle);
  // Returns the time until the next is due.
  absl::Duration EndOverdue(const Session& session);

  absl::Duration idle_period() const {
    return runtime_.cli.installation().background_wait;
  }

  const turns::Runtime& runtime_;
  RunningJobs& running_;
  std::map<std::string, Idleness> idleness_;  // By job id.
};

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_WATCHDOG_H_
