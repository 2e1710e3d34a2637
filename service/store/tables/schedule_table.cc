#include "service/store/tables/schedule_table.h"

#include "absl/strings/str_cat.h"
#include "service/base/times.h"

namespace grokd::store {
namespace {

constexpr absl::string_view kSelect = "SELECT id, runs, record, host FROM ";

Parameter MicrosOrNull(bool is_set, const google::protobuf::Timestamp& time) {
  if (!is_set) return {};
  return absl::ToUnixMicros(FromProto(time));
}

ScheduleRow ToSchedule(const Rows& rows) {
  ScheduleRow row{rows.Int(0), rows.Int(1), rows.Parse<v1::Schedule>(2)};
  row.schedule.set_host(std::string(rows.Bytes(3)));
  return row;
}

std::optional<ScheduleRow> FindOne(Snapshot& snapshot, absl::string_view source,
                                   Parameters values) {
  Rows rows = snapshot.db().Query(absl::StrCat(kSelect, source), values);
  if (!rows.Next()) return std::nullopt;
  return ToSchedule(rows);
}

std::vector<RunRow> ListRuns(Snapshot& snapshot, absl::string_view source,
                             Parameters values) {
  std::vector<RunRow> runs;
  Rows rows = snapshot.db().Query(
      absl::StrCat("SELECT schedule, session, cwd, record FROM schedule_runs ",
                   source),
      values);
  while (rows.Next()) {
    runs.push_back({rows.Int(0), rows.Int(1), std::string(rows.Bytes(2)),
                    rows.Parse<v1::ScheduleRun>(3)});
  }
  return runs;
}

// Repeats a part of the filter so that it picks the index, unless another part
// is likely to leave fewer rows.
absl::string_view LeadingCondition(const ScheduleFilter& filter) {
  if (!filter.cwd.empty() || !filter.id_prefix.empty() ||
      !filter.agent_session_id.empty()) {
    return "";
  }
  if (filter.kind != v1::SCHEDULE_KIND_UNSPECIFIED) return " AND kind = ?1";
  return filter.state == v1::SCHEDULE_STATE_UNSPECIFIED ? ""
                                                        : " AND state = ?2";
}

}  // namespace

void SaveSchedule(Transaction& transaction, ScheduleRow& row) {
  const v1::Schedule& schedule = row.schedule;
  const Parameter due =
      MicrosOrNull(schedule.has_next_time(), schedule.next_time());
  if (row.key != 0) {
    transaction.db().Execute(
        "UPDATE schedules SET state = ?, cwd = ?, due = ?, runs = ?, record = ?"
        " WHERE id = ?",
        {int64_t{schedule.state()}, schedule.cwd(), due, row.runs, &schedule,
         row.key});
    return;
  }
  row.schedule.set_host(transaction.host());
  const auto key = transaction.db().QueryInt(
      "INSERT INTO schedules"
      " (name, host, kind, agent, state, cwd, due, runs, record)"
      " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
      {schedule.schedule_id(), schedule.host(), int64_t{schedule.kind()},
       schedule.agent_session_id(), int64_t{schedule.state()}, schedule.cwd(),
       due, row.runs, &schedule});
  row.key = key.value_or(0);
}

void DeleteSchedule(Transaction& transaction, ScheduleKey key) {
  transaction.db().Execute("DELETE FROM schedule_runs WHERE schedule = ?",
                           {key});
  transaction.db().Execute("DELETE FROM schedules WHERE id = ?", {key});
}

std::optional<ScheduleRow> FindSchedule(Snapshot& snapshot,
                                        absl::string_view schedule_id) {
  return FindOne(snapshot, "schedules WHERE name = ?", {schedule_id});
}

ScheduleRow GetSchedule(Snapshot& snapshot, ScheduleKey key) {
  std::optional<ScheduleRow> row =
      FindOne(snapshot, "schedules WHERE id = ?", {key});
  if (row) return *std::move(row);
  snapshot.db().ReportDamage("a run has no schedule");
  return {};
}

std::optional<ScheduleRow> FindNextDue(Snapshot& snapshot) {
  return FindOne(snapshot,
                 Own(snapshot.db(), "schedules") +
                     " WHERE due IS NOT NULL ORDER BY due LIMIT 1",
                 {});
}

void ScanSchedules(Snapshot& snapshot, const ScheduleFilter& filter,
                   ScheduleKey before,
                   absl::FunctionRef<bool(ScheduleRow)> visit) {
  Rows rows = snapshot.db().Scan(
      absl::StrCat(
          kSelect,
          "schedules WHERE id < ?6 AND ?1 IN (0, kind) AND ?2 IN (0, state)",
          LeadingCondition(filter), filter.cwd.empty() ? "" : AndCwdIs("?3"),
          filter.id_prefix.empty() ? "" : AndNameBeginsWith("schedules", "?4"),
          filter.agent_session_id.empty() ? "" : " AND agent = ?5",
          " ORDER BY id DESC"),
      {int64_t{filter.kind}, int64_t{filter.state}, filter.cwd,
       filter.id_prefix, filter.agent_session_id, before});
  while (rows.Next() && visit(ToSchedule(rows))) {
  }
}

int64_t CountSchedulesOfAgent(Snapshot& snapshot,
                              absl::string_view session_id) {
  return snapshot.db()
      .QueryInt("SELECT count(*) FROM schedules WHERE agent = ? AND state != ?",
                {session_id, int64_t{v1::SCHEDULE_STATE_DONE}})
      .value_or(0);
}

void SaveRun(Transaction& transaction, const RunRow& row) {
  const v1::ScheduleRun& run = row.run;
  transaction.db().Execute(
      "INSERT INTO schedule_runs"
      " (schedule, number, slot, session, turn, cwd, end_time, record)"
      " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)"
      " ON CONFLICT (schedule, number) DO UPDATE"
      " SET session = ?4, turn = ?5, cwd = ?6, end_time = ?7, record = ?8",
      {row.schedule, run.run(),
       MicrosOrNull(run.has_slot_time(), run.slot_time()), row.session,
       int64_t{run.turn()}, row.cwd,
       MicrosOrNull(run.has_end_time(), run.end_time()), &run});
}

bool HasRunForSlot(Snapshot& snapshot, ScheduleKey key, absl::Time slot) {
  return snapshot.db()
      .QueryInt("SELECT 1 FROM schedule_runs WHERE schedule = ? AND slot = ?",
                {key, absl::ToUnixMicros(slot)})
      .has_value();
}

std::optional<RunRow> FindRunOfTurn(Snapshot& snapshot, TurnKey turn) {
  std::vector<RunRow> runs =
      ListRuns(snapshot, "WHERE session = ? AND turn = ?",
               {turn.session, int64_t{turn.number}});
  if (runs.empty()) return std::nullopt;
  return std::move(runs.front());
}

std::vector<RunRow> ListRunsInSession(Snapshot& snapshot, SessionKey session) {
  return ListRuns(snapshot, "WHERE session = ?", {session});
}

std::vector<RunRow> ListOpenRuns(Snapshot& snapshot, ScheduleKey key) {
  return ListRuns(snapshot,
                  "WHERE end_time IS NULL AND schedule = ?"
                  " ORDER BY end_time, schedule, number",
                  {key});
}

std::vector<RunRow> ListRunsPastTheirTurn(Snapshot& snapshot,
                                          SessionKey session) {
  return ListRuns(
      snapshot,
      absl::StrCat(
          "WHERE end_time IS NULL AND turn > 0 AND ",
          // The plus keeps a search of all sessions to the index of open runs.
          session == 0 ? "+session > ?" : "session = ?",
          " AND EXISTS"
          " (SELECT 1 FROM schedules WHERE id = schedule AND host = ?)"
          " AND NOT EXISTS (SELECT 1 FROM turns"
          "  WHERE turns.session = schedule_runs.session"
          "  AND turns.number = turn AND turns.end_time IS NULL)"),
      {session, snapshot.host()});
}

void ScanRuns(Snapshot& snapshot, ScheduleKey key, int64_t before,
              absl::FunctionRef<bool(v1::ScheduleRun)> visit) {
  Rows rows = snapshot.db().Scan(
      "SELECT record FROM schedule_runs"
      " WHERE schedule = ? AND number < ? ORDER BY number DESC",
      {key, before});
  while (rows.Next() && visit(rows.Parse<v1::ScheduleRun>(0))) {
  }
}

void TrimRuns(Transaction& transaction, ScheduleKey key, int64_t through) {
  transaction.db().Execute(
      "DELETE FROM schedule_runs"
      " WHERE schedule = ? AND number <= ? AND +end_time IS NOT NULL",
      {key, through});
}

void DeleteRunsEndedBefore(Transaction& transaction, absl::Time cutoff) {
  const int64_t micros = absl::ToUnixMicros(cutoff);
  transaction.db().Execute(
      "DELETE FROM schedules WHERE state = ?2 AND host = ?3"
      " AND id IN (SELECT schedule FROM schedule_runs WHERE end_time < ?1)"
      " AND NOT EXISTS (SELECT 1 FROM schedule_runs WHERE schedule = id"
      "                 AND coalesce(end_time, ?1) >= ?1)",
      {micros, int64_t{v1::SCHEDULE_STATE_DONE}, transaction.host()});
  transaction.db().Execute(
      "DELETE FROM schedule_runs WHERE end_time < ? AND NOT EXISTS"
      " (SELECT 1 FROM schedules WHERE id = schedule AND host != ?)",
      {micros, transaction.host()});
}

}  // namespace grokd::store
