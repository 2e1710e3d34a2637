#ifndef SERVICE_STORE_TABLES_GOAL_TABLE_H_
#define SERVICE_STORE_TABLES_GOAL_TABLE_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grokd/v1/goal.pb.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/store/store.h"
#include "service/store/tables/session_table.h"

namespace grokd::store {

// A session has at most one.
struct GoalRow {
  SessionKey session = 0;
  v1::Goal goal;
  v1::RunRequest options;  // Of its turns.
};

// Neither paused nor complete.
inline bool IsUnderWay(const v1::Goal& goal) {
  return goal.state() != v1::GOAL_STATE_PAUSED &&
         goal.state() != v1::GOAL_STATE_COMPLETE;
}

// Inserts or replaces. `deadline` is when the goal runs out of time.
void SaveGoal(Transaction& transaction, const GoalRow& row,
              std::optional<absl::Time> deadline);
void DeleteGoal(Transaction& transaction, SessionKey session);

std::optional<GoalRow> FindGoal(Snapshot& snapshot, SessionKey session);
std::optional<GoalRow> FindGoalById(Snapshot& snapshot,
                                    absl::string_view goal_id);
// Of this host's goals that have a deadline, the one whose deadline is first.
std::optional<GoalRow> FindMostUrgentGoal(Snapshot& snapshot);

// Visits the goals of the sessions before `before`, newest first, for as long
// as `visit` returns true.
void ScanGoals(Snapshot& snapshot, bool only_under_way, SessionKey before,
               absl::FunctionRef<bool(SessionKey, v1::Goal)> visit);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_GOAL_TABLE_H_
