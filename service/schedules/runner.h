#ifndef SERVICE_SCHEDULES_RUNNER_H_
#define SERVICE_SCHEDULES_RUNNER_H_

#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "service/goals/driver.h"
#include "service/sessions/hook.h"
#include "service/sessions/ledger.h"
#include "service/store/tables/schedule_table.h"

namespace grokd::schedules {

// A run's state machine. Use it inside transactions, and never on the loop.
//
//   slot --+-----------------> STARTED --> SUCCEEDED, FAILED or STOPPED
//          +--> WAITING ----------^
//          +--> SKIPPED, or for a reminder DELIVERED
//
// A run is STARTED until its turn's chain has settled: see jobs/chain.h.
//
// A slot's entry in the history, its turn and the schedule's next slot are
// written in one transaction. So after any crash a slot has either been dealt
// with, once, or is still due. Methods that take a `row` leave it to be saved.
class Runner final : public sessions::Hook {
 public:
  Runner(sessions::Ledger& sessions, goals::Driver& goals)
      : sessions_(sessions), goals_(goals) {}

  // Deals with the schedule's next slot, or with several that were missed in a
  // row. False if none has come. A slot before `awake_since` was missed.
  bool Fire(store::Transaction& transaction, store::ScheduleRow& row,
            absl::Time awake_since = absl::InfinitePast());

  // Runs it outside its slots. What would skip a slot is an error.
  absl::StatusOr<v1::ScheduleRun> RunNow(store::Transaction& transaction,
                                         store::ScheduleRow& row);

  // Pauses an active schedule. Give a `reason` if no caller asked for it.
  void Pause(store::Transaction& transaction, store::ScheduleRow& row,
             const std::string& reason = "");

  // Why a task's turn would be refused now, if it would.
  absl::Status Rehearse(store::Transaction& transaction,
                        const v1::Schedule& schedule);

  // Ends the runs whose jobs have outlasted their turn's `timeout`. Returns
  // when the next would.
  absl::Time EndOverdue(store::Transaction& transaction);

  // For the loop. Set when a slot or a run's deadline may have come closer, as
  // when this host has been given another's schedules.
  Flag& has_new_deadline() { return has_new_deadline_; }

 private:
  void OnTurnEnded(store::Transaction& transaction, store::SessionKey session,
                   const v1::Turn& turn) override;
  void OnAnnounced(store::Transaction& transaction, store::SessionKey session,
                   const v1::Event& event) override;
  void OnTakeOver(store::Transaction& transaction,
                  const store::Unfinished& unfinished) override;
  absl::Status OnDelete(store::Transaction& transaction,
                        const store::SessionRow& row) override;
  // Ends a run whose turn has ended, if that turn's chain has settled.
  // Otherwise it returns the chain's deadline.
  std::optional<absl::Time> Judge(store::Transaction& transaction,
                                  store::RunRow& run);
  void JudgeRunsIn(store::Transaction& transaction, store::SessionKey session);
  void NoteUnsettled(store::Transaction& transaction);
  // A goal is no longer under way. One that was cleared has the state it had.
  void OnGoalEnded(store::Transaction& transaction, const v1::Goal& goal);
  // Follows the end of a run that had started.
  void OnRunEnded(store::Transaction& transaction, const store::RunRow& run);

  store::RunRow NewRun(store::Transaction& transaction, store::ScheduleRow& row,
                       std::optional<absl::Time> slot);
  void Begin(store::Transaction& transaction, store::ScheduleRow& row,
             store::RunRow& run);
  void Deliver(store::Transaction& transaction, const v1::Schedule& schedule,
               store::RunRow& run);
  void StartTurn(store::Transaction& transaction, store::ScheduleRow& row,
                 store::RunRow& run);
  absl::StatusOr<v1::Turn> Submit(store::Transaction& transaction,
                                  const v1::Schedule& schedule);
  // Gives a turn that has only the goal's session.
  absl::StatusOr<v1::Turn> SetGoal(store::Transaction& transaction,
                                   const v1::Schedule& schedule);
  bool IsQueueFull(store::Snapshot& snapshot) const;

  void Skip(store::Transaction& transaction, store::RunRow& run,
            v1::SkipReason reason, absl::string_view why);
  void End(store::Transaction& transaction, store::RunRow& run,
           v1::RunState state, absl::string_view summary);
  void CountFailure(store::Transaction& transaction, store::ScheduleRow& row,
                    const v1::ScheduleRun& run);

  sessions::Ledger& sessions_;
  goals::Driver& goals_;
  Flag has_new_deadline_;
  // False only if no run waits for jobs, which spares most endings a query.
  // Written on the loop, in the order of the commits.
  std::atomic<bool> may_have_unsettled_ = true;
};

}  // namespace grokd::schedules

#endif  // SERVICE_SCHEDULES_RUNNER_H_
