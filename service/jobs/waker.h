#ifndef SERVICE_JOBS_WAKER_H_
#define SERVICE_JOBS_WAKER_H_

#include <vector>

#include "absl/status/status.h"
#include "service/sessions/hook.h"
#include "service/sessions/ledger.h"
#include "service/store/tables/job_table.h"

namespace grokd::jobs {

// Tells a session of its jobs that have ended in the background, by starting a
// turn there: a wake-up. Use it inside transactions.
//
// The wake-up is queued at once or, if a turn is running, when that ends. Until
// then the agent can collect the result itself, and then there is none. Jobs
// that end meanwhile share one.
class Waker final : public sessions::Hook {
 public:
  // `max_chain` is how many wake-ups may follow each other with no caller in
  // between.
  Waker(sessions::Ledger& sessions, int max_chain)
      : sessions_(sessions), max_chain_(max_chain) {}

  // Saves a job with a new `wake`, and wakes its session if that is now due.
  void SetWake(store::Transaction& transaction, store::JobRow& row,
               store::Wake wake);

 private:
  void OnTurnEnded(store::Transaction& transaction, store::SessionKey session,
                   const v1::Turn& turn) override;
  void OnAnnounced(store::Transaction& transaction, store::SessionKey session,
                   const v1::Event& event) override;
  void OnStop(store::Transaction& transaction,
              sessions::StopCall& call) override;

  void WakeIfDue(store::Transaction& transaction, store::SessionKey session);
  // The `inherited` of all of `jobs` is the same.
  absl::Status Wake(store::Transaction& transaction, store::SessionKey session,
                    const std::vector<store::JobRow>& jobs);

  sessions::Ledger& sessions_;
  const int max_chain_;
};

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_WAKER_H_
