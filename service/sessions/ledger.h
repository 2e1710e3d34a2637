#ifndef SERVICE_SESSIONS_LEDGER_H_
#define SERVICE_SESSIONS_LEDGER_H_

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/events/event_log.h"
#include "service/grok/outcome.h"
#include "service/sessions/dependent.h"
#include "service/sessions/policy.h"
#include "service/store/session_table.h"
#include "service/store/turn_table.h"

namespace grokd::sessions {

// A turn that is recorded as running, and now has to be run.
struct StartedTurn {
  store::TurnKey key;
  v1::Session session;
  v1::RunRequest request;
  std::string cli_version;
  v1::Turn record;
};

// Who or what asked for a turn.
struct Origin {
  std::string caller;
  std::string fingerprint;  // How to know a retry.
  int wake_chain = 0;
  std::string traceparent;
};

// An event as the feed holds it. The feed outlives a deleted session, so it has
// nothing that was said.
std::shared_ptr<const events::Batch> ToFeedBatch(int turn, v1::Event event);

// The turn's state machine:
//
//   Accept --> QUEUED --StartQueued--> RUNNING --Finish--> ended
//                 \--------------StopQueued--------------> ended
//
// Each step changes the turn, its session, the queue and the logs in one
// transaction, so they agree after any crash. The store is the only state: what
// has to follow in memory, the Observer hears of once the step is on disk.
class Ledger {
 public:
  class Observer {
   public:
    virtual void OnStarted(StartedTurn turn) = 0;
    virtual void OnEnded(const v1::Turn& turn) = 0;

   protected:
    ~Observer() = default;
  };

  Ledger(events::EventLog& events, const Policy& policy, Observer& observer)
      : events_(events), policy_(policy), observer_(observer) {}

  void AddDependent(Dependent& dependent) { dependents_.push_back(&dependent); }

  // Starts a turn, or queues it if its session is busy or no slot is free.
  absl::StatusOr<v1::Turn> Accept(store::Transaction& transaction,
                                  store::SessionRow row, v1::RunRequest request,
                                  const Origin& origin,
                                  const std::string& cli_version);

  // Queues a turn, however long the queue is.
  v1::Turn Enqueue(store::Transaction& transaction, store::SessionRow& row,
                   const v1::RunRequest& request, const Origin& origin);

  // Starts queued turns for as long as there are free slots.
  void StartQueued(store::Transaction& transaction,
                   const std::string& cli_version);

  // Ends a running turn.
  void Finish(store::Transaction& transaction, store::TurnKey key,
              const grok::Outcome& outcome);

  // Ends turns of one session that have not started.
  void StopQueued(store::Transaction& transaction, store::SessionKey session,
                  const std::vector<int>& numbers);

  // Tells the dependents that a caller has called Stop.
  void NoteStop(store::Transaction& transaction, store::SessionKey session,
                int turn);

  // Puts an event that is no turn's in the feed, and in the session's log
  // unless `session` is 0.
  void Announce(store::Transaction& transaction, store::SessionKey session,
                v1::Event event);

  // Removes an idle session, its turns and its events.
  absl::Status Delete(store::Transaction& transaction,
                      const store::SessionRow& row);

  // From now on, queued turns stay queued.
  void Pause() { is_paused_ = true; }

 private:
  bool HasFreeSlot(store::Snapshot& snapshot) const;
  void Begin(store::Transaction& transaction, store::SessionRow& row,
             v1::Turn& turn, v1::RunRequest request,
             const std::string& cli_version);
  void End(store::Transaction& transaction, store::SessionRow row, int number,
           const grok::Outcome& outcome);

  // Puts `event` in the session's log and in the feed. A `turn_finished` gets
  // its `result` here.
  void Append(store::Transaction& transaction, const store::SessionRow& row,
              int turn, v1::Event event, absl::string_view result = {});
  void AppendToFeed(store::Transaction& transaction, const v1::Session& session,
                    int turn, v1::Event event);

  events::EventLog& events_;
  const Policy& policy_;
  Observer& observer_;
  std::vector<Dependent*> dependents_;
  std::atomic<bool> is_paused_ = false;
};

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_LEDGER_H_
