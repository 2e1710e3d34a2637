#ifndef SERVICE_SESSIONS_SESSIONS_H_
#define SERVICE_SESSIONS_SESSIONS_H_

#include <string>

#include "absl/status/statusor.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/async/task_mutex.h"
#include "service/sessions/housekeeper.h"
#include "service/sessions/ledger.h"
#include "service/sessions/requester.h"
#include "service/turns/live_turns.h"

namespace grokd::sessions {

// Runs turns for callers. Use it from the loop. For reading, see queries.h, and
// for use inside a transaction, ledger.h.
//
// Whatever it returns is on disk. Requests must have been validated. Any method
// can fail with UNAVAILABLE if the store does, or is on another host.
class Sessions {
 public:
  Sessions(const turns::Runtime& runtime, Ledger& ledger,
           turns::LiveTurns& live_turns)
      : runtime_(runtime), ledger_(ledger), live_turns_(live_turns) {}

  // Takes up the turns that an earlier service was running, and ends those
  // whose processes are lost. Await it before anything else.
  Task<absl::Status> Recover();

  // Until Drain, starts the queued turns that no call or ending turn will.
  // While the CLI is missing or the store fails, they stay queued.
  Task<> KeepQueueMoving();

  // Accepts a turn, and returns it as it then is.
  Task<absl::StatusOr<v1::Turn>> Start(v1::RunRequest request,
                                       Requester requester);

  // Returns a turn when it has ended, or as it is at `deadline`. `number` 0 is
  // the newest turn.
  Task<absl::StatusOr<v1::Turn>> Wait(std::string session_id, int number,
                                      Deadline deadline, Flag& cancelled);

  // Returns when the processes of the turns that it stops are gone. Nothing to
  // stop is no error. A running turn is stopped even if the store then fails.
  Task<absl::StatusOr<v1::StopResponse>> Stop(v1::StopRequest request);

  // NOT_FOUND unless the request is waiting.
  Task<absl::Status> Approve(v1::ApproveRequest request, std::string caller);

  // What GetStatus reads from the store, and what only memory has.
  Task<absl::StatusOr<v1::StatusResponse>> Status(v1::StatusRequest request);

  // Copies an idle session's conversation, terms and labels. The source's turns
  // wait meanwhile. ABORTED if it is busy. After an error or a crash there is
  // no fork, and the copy is removed.
  Task<absl::StatusOr<v1::Session>> Fork(v1::ForkSessionRequest request);

  // Deletes an idle session, and then its files. ABORTED if it has a turn, a
  // job or a goal under way. If only the files cannot be removed, that is an
  // error too, but the session is gone and the next start tries again.
  Task<absl::Status> Delete(std::string session_id);

  // Takes no more turns, gives running ones until `deadline` or `hurry`, and
  // interrupts the rest. Then whoever waits for a queued turn is told to retry.
  Task<> Drain(Deadline deadline, Flag& hurry);

  // Instead of Drain: takes no more turns, and leaves the running ones to the
  // next service. Then whoever waits for a turn is told to retry.
  Task<> HandOver();

  bool is_draining() const { return draining_.is_set(); }
  Housekeeper& housekeeper() { return housekeeper_; }
  const terms::Defaults& defaults() const { return runtime_.defaults; }
  const Loop& loop() const { return runtime_.loop; }

 private:
  Task<absl::Status> StartQueued();
  Task<> StopTakingTurns();

  const turns::Runtime& runtime_;
  Ledger& ledger_;
  turns::LiveTurns& live_turns_;
  Housekeeper housekeeper_{runtime_, ledger_, live_turns_.pool()};
  Flag draining_;
  TaskMutex storing_large_;
};

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_SESSIONS_H_
