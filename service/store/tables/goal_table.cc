#include "service/store/tables/goal_table.h"

#include "absl/strings/str_cat.h"
#include "service/base/times.h"

namespace grokd::store {
namespace {

std::optional<GoalRow> FindOne(Snapshot& snapshot, absl::string_view source,
                               Parameters parameters) {
  Rows rows = snapshot.db().Query(
      absl::StrCat("SELECT session, record, options FROM ", source),
      parameters);
  if (!rows.Next()) return std::nullopt;
  return GoalRow{rows.Int(0), rows.Parse<v1::Goal>(1),
                 rows.Parse<v1::RunRequest>(2)};
}

}  // namespace

void SaveGoal(Transaction& transaction, const GoalRow& row,
              std::optional<absl::Time> deadline) {
  Parameter due;
  if (deadline) due = absl::ToUnixMicros(*deadline);
  Parameter end_time;
  if (!IsUnderWay(row.goal)) {
    end_time = absl::ToUnixMicros(FromProto(row.goal.update_time()));
  }
  transaction.db().Execute(
      "INSERT INTO goals"
      " (session, host, name, cwd, due, end_time, record, options)"
      " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (session) DO UPDATE"
      " SET name = ?3, cwd = ?4, due = ?5, end_time = ?6, record = ?7,"
      "  options = ?8",
      {row.session, transaction.host(), row.goal.goal_id(), row.goal.cwd(), due,
       end_time, &row.goal, &row.options});
}

void DeleteGoal(Transaction& transaction, SessionKey session) {
  transaction.db().Execute("DELETE FROM goals WHERE session = ?", {session});
}

std::optional<GoalRow> FindGoal(Snapshot& snapshot, SessionKey session) {
  return FindOne(snapshot, "goals WHERE session = ?", {session});
}

std::optional<GoalRow> FindGoalById(Snapshot& snapshot,
                                    absl::string_view goal_id) {
  return FindOne(snapshot, "goals WHERE name = ?", {goal_id});
}

std::optional<GoalRow> FindMostUrgentGoal(Snapshot& snapshot) {
  return FindOne(snapshot,
                 Own(snapshot.db(), "goals") +
                     " WHERE due IS NOT NULL ORDER BY due LIMIT 1",
                 {});
}

void ScanGoals(Snapshot& snapshot, bool only_under_way, SessionKey before,
               absl::FunctionRef<bool(SessionKey, v1::Goal)> visit) {
  Rows rows = snapshot.db().Scan(
      absl::StrCat("SELECT session, record FROM goals WHERE session < ?",
                   only_under_way ? " AND end_time IS NULL" : "",
                   " ORDER BY session DESC"),
      {before});
  while (rows.Next() && visit(rows.Int(0), rows.Parse<v1::Goal>(1))) {
  }
}

}  // namespace grokd::store
