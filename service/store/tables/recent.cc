#include "service/store/tables/recent.h"

#include <initializer_list>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/base/files.h"

namespace grokd::store {
namespace {

// Visits the rows of `select` that are `open`, and then those that have ended.
// ?1 is the directory and ?2 the moment. Two queries, as each has its index.
void Scan(Snapshot& snapshot, const Recent& recent, absl::string_view select,
          absl::string_view open, absl::FunctionRef<bool(const Rows&)> visit) {
  const std::string directory =
      absl::StrCat(absl::StripSuffix(recent.directory, "/"), "/");
  for (const std::string& condition :
       {absl::StrCat("?2 IS NOT NULL AND ", open),
        std::string("end_time >= ?2 ORDER BY end_time DESC")}) {
    Rows rows =
        snapshot.db().Scan(absl::StrCat(select, condition),
                           {directory, absl::ToUnixMicros(recent.since)});
    while (rows.Next()) {
      if (!visit(rows)) return;
    }
  }
}

}  // namespace

void ScanRecentTurns(Snapshot& snapshot, const Recent& recent,
                     absl::FunctionRef<bool(SessionKey, v1::Turn)> visit) {
  Scan(snapshot, recent,
       "SELECT session, turns.record FROM turns"
       " CROSS JOIN sessions WHERE id = session"
       " AND substr(cwd || '/', 1, length(?1)) = ?1 AND ",
       "(session, number) IN (SELECT session, number FROM running"
       " UNION ALL SELECT session, number FROM queued)",
       [&](const Rows& rows) {
         return visit(rows.Int(0), rows.Parse<v1::Turn>(1));
       });
}

void ScanRecentJobs(Snapshot& snapshot, const Recent& recent,
                    absl::FunctionRef<bool(v1::Job)> visit) {
  Scan(snapshot, recent, "SELECT record FROM jobs WHERE ",
       absl::StrCat("state = ", v1::JOB_STATE_RUNNING, " ORDER BY id DESC"),
       [&](const Rows& rows) {
         auto job = rows.Parse<v1::Job>(0);
         return !IsWithin(job.cwd(), recent.directory) || visit(std::move(job));
       });
}

void ScanRecentRuns(Snapshot& snapshot, const Recent& recent,
                    absl::FunctionRef<bool(v1::ScheduleRun)> visit) {
  Scan(snapshot, recent,
       "SELECT record FROM schedule_runs WHERE substr(cwd || '/', 1, "
       "length(?1)) = ?1 AND ",
       "end_time IS NULL",
       [&](const Rows& rows) { return visit(rows.Parse<v1::ScheduleRun>(0)); });
}

void ScanRecentGoals(Snapshot& snapshot, const Recent& recent,
                     absl::FunctionRef<bool(v1::Goal)> visit) {
  Scan(snapshot, recent,
       "SELECT record FROM goals WHERE substr(cwd || '/', 1, length(?1)) = ?1 "
       "AND ",
       "end_time IS NULL",
       [&](const Rows& rows) { return visit(rows.Parse<v1::Goal>(0)); });
}

}  // namespace grokd::store
