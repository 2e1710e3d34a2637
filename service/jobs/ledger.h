#ifndef SERVICE_JOBS_LEDGER_H_
#define SERVICE_JOBS_LEDGER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grokd/v1/job_service.pb.h"
#include "service/jobs/limits.h"
#include "service/jobs/running_jobs.h"
#include "service/jobs/waker.h"
#include "service/sessions/hook.h"
#include "service/sessions/ledger.h"
#include "service/sessions/requester.h"
#include "service/store/tables/job_table.h"

namespace grokd::jobs {

// The stored life of a job. Use it inside transactions, and never on the loop.
//
//   Admit --> RUNNING --> SUCCEEDED, FAILED, CANCELLED, TIMED_OUT or LOST
//
// A job is recorded as running before it is launched, and is launched only by
// the service that recorded it. So it can be lost, but never run twice.
class Ledger final : public sessions::Hook {
 public:
  Ledger(const turns::Runtime& runtime, sessions::Ledger& sessions,
         Waker& waker, RunningJobs& running, Limits limits)
      : runtime_(runtime),
        sessions_(sessions),
        waker_(waker),
        running_(running),
        limits_(limits) {}

  struct Admission {
    std::string fingerprint;  // How to know a retry.
    bool is_awaited = false;  // Whether StartJob will wait for its result.
  };
  // Records a job, which is launched once that is on disk. The request's `cwd`,
  // if it has one, must be a real path. An error changes nothing.
  absl::StatusOr<store::JobRow> Admit(store::Transaction& transaction,
                                      const v1::StartJobRequest& request,
                                      const sessions::Requester& requester,
                                      Admission admission);

  // Has a job cancelled once the transaction is on disk.
  void Cancel(store::Transaction& transaction, const std::string& job_id);

  // Deletes a job that has ended. It no longer wakes its session.
  absl::Status Delete(store::Transaction& transaction,
                      const std::string& job_id);

  // After a restart: returns this host's jobs that are recorded as running, for
  // RunningJobs::Adopt.
  std::vector<v1::Job> Recover(store::Transaction& transaction);

  // The rest is for the loop.

  // What RunningJobs stores a job's end with.
  RunningJobs::Record recorder();

  // Set when there are jobs whose files should be removed.
  Flag& has_discarded() { return has_discarded_; }

 private:
  void OnCommandsLeft(store::Transaction& transaction,
                      store::SessionKey session,
                      const turns::LeftCommands& commands) override;
  absl::Status OnDelete(store::Transaction& transaction,
                        const store::SessionRow& row) override;
  void OnTakeOver(store::Transaction& transaction,
                  const store::Unfinished& unfinished) override;

  absl::Status Finish(store::Transaction& transaction, v1::Job job,
                      const std::vector<v1::Event>& notices);
  void NoteDiscarded(store::Transaction& transaction);

  const turns::Runtime& runtime_;
  sessions::Ledger& sessions_;
  Waker& waker_;
  RunningJobs& running_;
  const Limits limits_;
  Flag has_discarded_;
};

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_LEDGER_H_
