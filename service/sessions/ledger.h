#ifndef SERVICE_SESSIONS_LEDGER_H_
#define SERVICE_SESSIONS_LEDGER_H_

#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/sessions/admission.h"
#include "service/sessions/hook.h"
#include "service/sessions/policy.h"
#include "service/store/tables/session_table.h"
#include "service/store/tables/turn_table.h"
#include "service/turns/live_turns.h"

namespace grokd::sessions {

// The stored life of a turn. Use it inside transactions, and never on the loop.
//
//   Accept or Submit --> QUEUED --StartQueued--> RUNNING --Finish--> ended
//                           \---------------Stop-------------------> ended
//
// Each step changes the turn, its session, the queue and the logs in one
// transaction, so they agree after any crash. Once a step is on disk, LiveTurns
// is told to run, stop or forget the turn.
class Ledger {
 public:
  Ledger(const turns::Runtime& runtime, const Policy& policy,
         turns::LiveTurns& live_turns)
      : runtime_(runtime), policy_(policy), live_turns_(live_turns) {}

  // Call it once, before any transaction.
  void SetHooks(std::vector<Hook*> hooks) { hooks_ = std::move(hooks); }

  // Starts a caller's turn, or queues it if its session is busy or no slot is
  // free. After an error the transaction must be undone.
  absl::StatusOr<v1::Turn> Accept(store::Transaction& transaction,
                                  v1::RunRequest request, const Origin& origin,
                                  const std::string& cli_version);

  // Queues a turn for another part of the service. The queue's cap does not
  // apply, and nor does `if_busy`. An error leaves the transaction as it was.
  absl::StatusOr<v1::Turn> Submit(store::Transaction& transaction,
                                  v1::RunRequest request, const Origin& origin);

  // Does to a session all that a turn's admission would, but makes no turn.
  // After an error the transaction must be undone.
  absl::StatusOr<Admitted> OpenSession(store::Transaction& transaction,
                                       v1::RunRequest request,
                                       const Origin& origin);

  // Starts queued turns for as long as there are free slots.
  void StartQueued(store::Transaction& transaction,
                   const std::string& cli_version);

  // Tells the hooks of `call`, and ends the turns among `queued` that have not
  // started. It does not stop a running turn.
  void Stop(store::Transaction& transaction, StopCall& call,
            const std::vector<int>& queued);

  // Stops one turn of an existing session, queued or running, for a hook.
  void StopTurn(store::Transaction& transaction, const turns::TurnId& id);

  // Ends, as interrupted, turns that were running when their service died.
  // Their processes must be gone.
  void FinishInterrupted(store::Transaction& transaction,
                         const std::vector<store::TurnKey>& turns);

  // Takes up the work that store::TakeOver has just given this host.
  void TakeOver(store::Transaction& transaction,
                const store::Unfinished& unfinished);

  // Puts an event that is no turn's in the feed, and in the session's log
  // unless `session` is 0. Then it tells the hooks.
  void Announce(store::Transaction& transaction, store::SessionKey session,
                const v1::Event& event);

  // Removes an idle session, its turns and its events, unless a hook objects.
  // Its files are left for the Housekeeper.
  absl::Status Delete(store::Transaction& transaction,
                      const store::SessionRow& row);

  const Policy& policy() const { return policy_; }
  const terms::Defaults& defaults() const { return runtime_.defaults; }

  // The rest is for the loop.

  // What LiveTurns stores a running turn's ending with.
  turns::LiveTurns::Record RecorderOf(store::TurnKey key);

  // From now on, queued turns stay queued.
  void Pause() { is_paused_ = true; }

  // Set when there may be queued turns that nothing else will start.
  Flag& needs_start() { return needs_start_; }

 private:
  bool HasFreeSlot(store::Snapshot& snapshot) const;
  v1::IfBusy ChooseIfBusy(store::Snapshot& snapshot,
                          const store::SessionRow& busy,
                          v1::IfBusy asked) const;
  v1::Turn Enqueue(store::Transaction& transaction, Admitted& admitted,
                   const std::string& request_id, const Origin& origin);
  void Begin(store::Transaction& transaction, store::SessionRow& row,
             v1::Turn& turn, terms::TurnSpec spec,
             const std::string& cli_version);
  void Finish(store::Transaction& transaction, store::TurnKey key,
              const grok::Outcome& outcome);
  void StopQueued(store::Transaction& transaction, store::SessionKey session,
                  const std::vector<int>& numbers);
  void End(store::Transaction& transaction, store::SessionRow row, int number,
           const grok::Outcome& outcome);
  void RequestStart(store::Transaction& transaction);

  // Puts `event` in the session's log and in the feed. `text` is its
  // prompt or result, as for events::ToBatch.
  void Append(store::Transaction& transaction, const store::SessionRow& row,
              int turn, v1::Event event, absl::string_view text = {});
  void AppendToFeed(store::Transaction& transaction, const v1::Session& session,
                    int turn, v1::Event event);

  const turns::Runtime& runtime_;
  const Policy& policy_;
  turns::LiveTurns& live_turns_;
  std::vector<Hook*> hooks_;
  std::atomic<bool> is_paused_ = false;
  Flag needs_start_;
};

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_LEDGER_H_
