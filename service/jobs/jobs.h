#ifndef SERVICE_JOBS_JOBS_H_
#define SERVICE_JOBS_JOBS_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grokd/v1/job_service.pb.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/jobs/ledger.h"
#include "service/jobs/running_jobs.h"
#include "service/jobs/watchdog.h"
#include "service/sessions/requester.h"
#include "service/sessions/sessions.h"

namespace grokd::jobs {

// Runs shell commands that outlive turns and the service, for callers. Use it
// from the loop. For listing and output, see queries.h, and for use inside a
// transaction, ledger.h. Requests must have been validated.
//
// A job that `requester` may not know of is NOT_FOUND. When an agent is given
// the result of a job that has ended, that job no longer wakes its session.
class Jobs {
 public:
  using Reply = Task<absl::StatusOr<v1::Job>>;

  Jobs(const turns::Runtime& runtime, const sessions::Sessions& sessions,
       Ledger& ledger, Waker& waker, RunningJobs& running)
      : runtime_(runtime),
        sessions_(sessions),
        ledger_(ledger),
        waker_(waker),
        running_(running) {}

  // Takes up the jobs that were running when the service last ran, and starts
  // the Watchdog.
  Task<absl::Status> Recover();

  // An agent's command is refused if a `deny` rule of its turn covers it.
  Reply Start(v1::StartJobRequest request, sessions::Requester requester,
              Flag& cancelled);
  Reply Get(std::string job_id, sessions::Requester requester);
  Reply Wait(std::string job_id, Deadline deadline,
             sessions::Requester requester, Flag& cancelled);
  Reply Release(std::string job_id, sessions::Requester requester);
  Reply Cancel(std::string job_id, sessions::Requester requester);

  // FAILED_PRECONDITION if the job is running. Its files are removed soon
  // after.
  Task<absl::Status> Delete(std::string job_id);

  // A job as it is stored, if `requester` may know of it and it is this host's.
  Reply FindWithinReach(const std::string& job_id,
                        const sessions::Requester& requester);

  // Until RunningJobs is closed, removes the files of deleted jobs, and the
  // jobs that ended more than `retention` ago.
  Task<> KeepHouse(absl::Duration retention);

  RunningJobs& running() const { return running_; }
  const Loop& loop() const { return runtime_.loop; }
  Path Folder(const std::string& job_id) const {
    return running_.machine().Folder(job_id);
  }

 private:
  // Resolves the request's directory, and checks an agent's command. Blocks.
  absl::Status CheckRequest(v1::StartJobRequest& request,
                            const sessions::Requester& requester) const;
  // Returns whether it removed anything.
  Task<absl::StatusOr<bool>> Sweep(absl::Duration retention);

  const turns::Runtime& runtime_;
  const sessions::Sessions& sessions_;
  Ledger& ledger_;
  Waker& waker_;
  RunningJobs& running_;
  Watchdog watchdog_{runtime_, running_};
};

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_JOBS_H_
