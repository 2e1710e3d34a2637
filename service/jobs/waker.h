#ifndef SERVICE_JOBS_WAKER_H_
#define SERVICE_JOBS_WAKER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "service/async/signal.h"
#include "service/sessions/hook.h"
#include "service/sessions/ledger.h"
#include "service/store/tables/job_table.h"

namespace grokd::jobs {

// Tells a session of its jobs that have ended in the background, by starting a
// turn there: a wake-up. Use it inside transactions.
//
// The wake-up is queued at once or, if a turn is running, when that ends. Until
// then the agent can collect the result itself, and then there is none. Jobs
// of one turn that end meanwhile share one, so a wake-up is in only one chain.
class Waker final : public sessions::Hook {
 public:
  // `max_chain` is how many wake-ups may follow each other with no caller in
  // between.
  Waker(sessions::Ledger& sessions, int max_chain)
      : sessions_(sessions), max_chain_(max_chain) {}

  // Saves a job with a new `wake`, and wakes its session if that is now due.
  void SetWake(store::Transaction& transaction, store::JobRow& row,
               store::Wake wake);

  // For the loop. The flag is set at the next change that may settle one of the
  // session's chains. It must not outlive this object.
  std::shared_ptr<Flag> Watch(const std::string& session_id);

 private:
  void OnTurnEnding(store::Snapshot& snapshot, store::SessionKey session,
                    v1::Turn& turn) override;
  void OnTurnEnded(store::Transaction& transaction, store::SessionKey session,
                   const v1::Turn& turn) override;
  void OnAnnounced(store::Transaction& transaction, store::SessionKey session,
                   const v1::Event& event) override;
  void OnStop(store::Transaction& transaction,
              sessions::StopCall& call) override;

  void WakeIfDue(store::Transaction& transaction, store::SessionKey session);
  // All of `jobs` have the same turn and `inherited`.
  absl::Status Wake(store::Transaction& transaction, store::SessionKey session,
                    const std::vector<store::JobRow>& jobs);
  void AnnounceDropped(store::Transaction& transaction,
                       const std::vector<store::JobRow>& jobs,
                       absl::string_view why);
  void TellWatchers(store::Transaction& transaction, std::string session_id);

  sessions::Ledger& sessions_;
  const int max_chain_;
  // Whether the session of the turn that is ending has a job that will wake it.
  // This spares most endings a query.
  bool has_waking_jobs_ = false;
  std::map<std::string, std::weak_ptr<Flag>> watches_;  // On the loop.
};

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_WAKER_H_
