#ifndef SERVICE_TURNS_LIVE_TURNS_H_
#define SERVICE_TURNS_LIVE_TURNS_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "service/async/signal.h"
#include "service/turns/forks.h"
#include "service/turns/live_turn.h"
#include "service/turns/reattachment.h"
#include "service/turns/warm_pool.h"

namespace grokd::turns {

// All the turns that this host is running, and the calls that wait for turns.
// Use it from the loop: a transaction reaches it through OnCommit.
class LiveTurns {
 public:
  // Stores a turn's ending, on the store's thread. It is called again until its
  // transaction commits. `cli_version` is for the turns that can start next.
  using Record = std::function<void(
      store::Transaction&, const grok::Outcome&, const LeftCommands&,
      const absl::StatusOr<std::string>& cli_version)>;

  // What a call that waits for a turn is woken by.
  struct Watch {
    Flag woken;
    // Absent if it was woken only because waiting may be in vain.
    std::optional<v1::Turn> ending;
  };

  LiveTurns(const Runtime& runtime, int max_warm_sessions)
      : runtime_(runtime),
        pool_(runtime.loop, max_warm_sessions),
        forks_(runtime.loop) {}

  // Takes up the processes that earlier services left: keeps the idle ones, and
  // ends those that no turn wants. Returns the turns that were running, each to
  // be given to Start or else ended as lost. Await it before anything else.
  Task<absl::StatusOr<Reattachment>> Reattach();

  // Runs a turn whose start is on disk.
  void Start(StartedTurn started, Record record);

  // Says that a turn's ending is on disk, whether it had started or not.
  void OnEnded(const v1::Turn& turn);

  // Stops the session's running turn if it is `number`, or `number` is 0.
  // Returns its number, or 0.
  int Stop(const std::string& session_id, int number);

  // The session's running turn, or null.
  std::shared_ptr<LiveTurn> Find(const std::string& session_id) const;

  // The agent that has this token, while its turn is running.
  std::optional<Agent> FindAgent(absl::string_view token) const;

  // The result must not outlive this object. A turn that nobody watches costs
  // nothing.
  std::shared_ptr<Watch> WatchTurn(const TurnId& id);

  // Why a turn that has not ended should not be waited for, if so: its ending
  // cannot be stored, or Drain is over.
  absl::Status ObstacleToWaiting(const TurnId& id) const;

  // Gives the running turns until `deadline` or `hurry`, interrupts the rest,
  // and ends the warm processes. No turn may start once it has been called.
  Task<> Drain(Deadline deadline, Flag& hurry);

  // Instead of Drain: leaves the running turns and the warm processes to the
  // next service. Turns that are about to end are finished first.
  Task<> HandOver();

  // Whether HandOver has left any turn running.
  bool has_left_turns() const { return !live_.empty(); }

  WarmPool& pool() { return pool_; }
  Forks& forks() { return forks_; }

 private:
  struct Live {
    std::shared_ptr<LiveTurn> turn;
    absl::Status store_error;  // Why its ending cannot be stored, if so.
    bool is_left = false;      // To the next service.
  };

  Task<> RunAndRecord(TurnId id, std::shared_ptr<LiveTurn> turn, Record record);
  Task<absl::Status> StoreResult(const TurnId& id, LiveTurn& turn,
                                 LiveTurn::Result& result,
                                 const Record& record);
  bool IsAnyAtWork() const;
  void EndWaiting();
  void Wake(const TurnId& id, const v1::Turn* ending = nullptr);

  const Runtime& runtime_;
  WarmPool pool_;
  Forks forks_;
  std::map<std::string, Live> live_;  // By session id.
  Signal shrunk_;
  std::map<TurnId, std::weak_ptr<Watch>> watches_;
  Flag interrupting_;
  bool is_drained_ = false;
  bool has_turns_of_earlier_boot_ = false;
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_LIVE_TURNS_H_
