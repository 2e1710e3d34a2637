#ifndef SERVICE_GOALS_DRIVER_H_
#define SERVICE_GOALS_DRIVER_H_

#include <string>

#include "absl/status/statusor.h"
#include "grokd/v1/goal_service.pb.h"
#include "service/goals/allowance.h"
#include "service/jobs/ledger.h"
#include "service/sessions/hook.h"
#include "service/sessions/ledger.h"
#include "service/store/tables/goal_table.h"

namespace grokd::goals {

// The goal's state machine. Use it inside transactions, and never on the loop.
//
//   PLANNING --plan--> ACTIVE --claim--> VERIFYING --no gap--> COMPLETE
//                         ^------gaps-------/
//
// Any of the first three can be PAUSED, and resumed.
//
// Each step is taken in the transaction that ends a turn or a job, and queues
// the next turn or job there. So after any crash a goal that is under way waits
// for something that will end, and needs no recovery of its own.
class Driver final : public sessions::Hook {
 public:
  Driver(sessions::Ledger& sessions, jobs::Ledger& jobs)
      : sessions_(sessions), jobs_(jobs) {}

  // Replaces the session's goal. The request's `cwd` must be a real path. After
  // an error the transaction must be undone.
  absl::StatusOr<v1::Goal> Set(store::Transaction& transaction,
                               const v1::SetGoalRequest& request,
                               const sessions::Origin& origin);

  // These save `row`. Pause and Clear stop the goal's turn or check.
  // Pause does nothing to a goal that is not under way, and
  // nor does Resume to one that is not paused.
  void Pause(store::Transaction& transaction, store::GoalRow& row,
             const Halt& halt);
  void Resume(store::Transaction& transaction, store::GoalRow& row);

  void Clear(store::Transaction& transaction, const store::GoalRow& row);

  // For the loop. Set when the first of this host's goals to run out of time
  // may have changed.
  Flag& has_new_deadline() { return has_new_deadline_; }

 private:
  void OnTurnEnded(store::Transaction& transaction, store::SessionKey session,
                   const v1::Turn& turn) override;
  void OnAnnounced(store::Transaction& transaction, store::SessionKey session,
                   const v1::Event& event) override;
  void OnStop(store::Transaction& transaction,
              sessions::StopCall& call) override;
  absl::Status OnDelete(store::Transaction& transaction,
                        const store::SessionRow& row) override;
  void OnTakeOver(store::Transaction& transaction,
                  const store::Unfinished& unfinished) override;
  bool GivesWay(const v1::Turn& turn) const override;

  // Takes the answer of the goal's turn if that has settled, starts whatever is
  // next if the goal waits for nothing, and saves it.
  void Advance(store::Transaction& transaction, store::GoalRow& row);
  std::optional<Halt> StartNext(store::Transaction& transaction,
                                store::GoalRow& row);
  absl::Status StartTurn(store::Transaction& transaction, store::GoalRow& row,
                         v1::RunRequest request);
  absl::Status StartCheck(store::Transaction& transaction, store::GoalRow& row);
  // Stops a turn or check whose result will not be used. Hooks may then look at
  // the goal, so it must have been saved.
  void Abandon(store::Transaction& transaction,
               const v1::GoalActivity& activity);
  // Stores and announces the goal, if it has changed.
  void Save(store::Transaction& transaction, store::GoalRow& row);

  sessions::Ledger& sessions_;
  jobs::Ledger& jobs_;
  Flag has_new_deadline_;
};

}  // namespace grokd::goals

#endif  // SERVICE_GOALS_DRIVER_H_
