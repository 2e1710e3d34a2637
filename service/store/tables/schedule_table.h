// Schedules, and the history of each.

#ifndef SERVICE_STORE_TABLES_SCHEDULE_TABLE_H_
#define SERVICE_STORE_TABLES_SCHEDULE_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grokd/v1/schedule_service.pb.h"
#include "service/store/store.h"
#include "service/store/tables/turn_table.h"

namespace grokd::store {

// The store's number for a schedule: above 0, rising, and never reused.
using ScheduleKey = int64_t;

struct ScheduleRow {
  ScheduleKey key = 0;  // 0 until it is first saved.
  int64_t runs = 0;     // The number of its newest run.
  v1::Schedule schedule;
};

// Inserts, as this host's, or updates.
void SaveSchedule(Transaction& transaction, ScheduleRow& row);
// Deletes its runs too.
void DeleteSchedule(Transaction& transaction, ScheduleKey key);

std::optional<ScheduleRow> FindSchedule(Snapshot& snapshot,
                                        absl::string_view schedule_id);
// The schedule must exist.
ScheduleRow GetSchedule(Snapshot& snapshot, ScheduleKey key);

// This host's schedule whose `next_time` is the earliest, if any has one.
std::optional<ScheduleRow> FindNextDue(Snapshot& snapshot);

// Empty fields match every schedule.
struct ScheduleFilter {
  v1::ScheduleKind kind = v1::SCHEDULE_KIND_UNSPECIFIED;
  v1::ScheduleState state = v1::SCHEDULE_STATE_UNSPECIFIED;
  std::string cwd;
  std::string id_prefix;
  std::string agent_session_id;
};

// Visits the matching schedules below `before`, newest first, for as long as
// `visit` returns true.
void ScanSchedules(Snapshot& snapshot, const ScheduleFilter& filter,
                   ScheduleKey before,
                   absl::FunctionRef<bool(ScheduleRow)> visit);

int64_t CountSchedulesOfAgent(Snapshot& snapshot, absl::string_view session_id);

struct RunRow {
  ScheduleKey schedule = 0;
  SessionKey session = 0;  // Of its turn, or 0.
  std::string cwd;
  v1::ScheduleRun run;
};

// Inserts or updates.
void SaveRun(Transaction& transaction, const RunRow& row);

bool HasRunForSlot(Snapshot& snapshot, ScheduleKey key, absl::Time slot);
std::optional<RunRow> FindRunOfTurn(Snapshot& snapshot, TurnKey turn);
std::vector<RunRow> ListRunsInSession(Snapshot& snapshot, SessionKey session);
// The runs that have not ended, oldest first.
std::vector<RunRow> ListOpenRuns(Snapshot& snapshot, ScheduleKey key);
// This host's runs that have not ended, though their turn has: one session's,
// or with 0 all.
std::vector<RunRow> ListRunsPastTheirTurn(Snapshot& snapshot,
                                          SessionKey session);

// Visits a schedule's runs below the number `before`, newest first, for as long
// as `visit` returns true.
void ScanRuns(Snapshot& snapshot, ScheduleKey key, int64_t before,
              absl::FunctionRef<bool(v1::ScheduleRun)> visit);

// Deletes a schedule's runs that have ended, up to the number `through`.
void TrimRuns(Transaction& transaction, ScheduleKey key, int64_t through);

// Deletes this host's runs that ended before `cutoff`, and each schedule that
// is done and has none left.
void DeleteRunsEndedBefore(Transaction& transaction, absl::Time cutoff);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_SCHEDULE_TABLE_H_
