#ifndef SERVICE_SESSIONS_HOOK_H_
#define SERVICE_SESSIONS_HOOK_H_

#include <vector>

#include "absl/status/status.h"
#include "grokd/v1/event.pb.h"
#include "grokd/v1/session.pb.h"
#include "service/store/store.h"
#include "service/store/tables/host_table.h"
#include "service/store/tables/session_table.h"
#include "service/turns/started_turn.h"

namespace grokd::sessions {

// A call of Stop, as hooks see it.
struct StopCall {
  store::SessionKey session = 0;
  int turn = 0;  // 0 means the session as a whole.

  // A hook sets these if it stops work besides the turns that the call names.
  // Stop reports that, and waits for the turns.
  bool has_stopped_other_work = false;
  std::vector<turns::TurnId> other_turns;
};

// How jobs, goals and schedules follow what happens to sessions and to each
// other. The Ledger has one list of hooks, and calls them in its order.
//
// A hook is called on the store's thread, inside the transaction that makes the
// change and after the change has been written. So what it does in turn happens
// exactly once, whatever crashes. It may call the Ledger again. It must not
// touch the loop's state, except through Transaction::OnCommit.
class Hook {
 public:
  // A turn is about to end, and its agent's shell commands are to go on.
  virtual void OnCommandsLeft(store::Transaction& /*transaction*/,
                              store::SessionKey /*session*/,
                              const turns::LeftCommands& /*commands*/) {}

  // A turn's ending is about to be written, and the hook may add to it. Unlike
  // the others, this method must not call the Ledger.
  virtual void OnTurnEnding(store::Snapshot& /*snapshot*/,
                            store::SessionKey /*session*/, v1::Turn& /*turn*/) {
  }

  // A turn has ended, for any reason, even before it started. Its result is cut
  // at 1 MiB.
  virtual void OnTurnEnded(store::Transaction& /*transaction*/,
                           store::SessionKey /*session*/,
                           const v1::Turn& /*turn*/) {}

  // Ledger::Announce has recorded an event, such as `job_finished`.
  virtual void OnAnnounced(store::Transaction& /*transaction*/,
                           store::SessionKey /*session*/,
                           const v1::Event& /*event*/) {}

  // This comes before the ending of any turn that the call stops.
  virtual void OnStop(store::Transaction& /*transaction*/, StopCall& /*call*/) {
  }

  // A session is about to be deleted. An error prevents it.
  virtual absl::Status OnDelete(store::Transaction& /*transaction*/,
                                const store::SessionRow& /*row*/) {
    return absl::OkStatus();
  }

  // This host has been given all that another owned.
  virtual void OnTakeOver(store::Transaction& /*transaction*/,
                          const store::Unfinished& /*unfinished*/) {}

  // Whether an unfinished turn is the hook's own, and lets callers go first.
  virtual bool GivesWay(const v1::Turn& /*turn*/) const { return false; }

 protected:
  ~Hook() = default;
};

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_HOOK_H_
