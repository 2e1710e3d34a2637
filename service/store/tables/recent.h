// What has ended since a moment, or has not ended, in a directory and those
// within it. Each visits what has not ended first, and then the newest, for as
// long as `visit` returns true.

#ifndef SERVICE_STORE_TABLES_RECENT_H_
#define SERVICE_STORE_TABLES_RECENT_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "grokd/v1/goal.pb.h"
#include "grokd/v1/job.pb.h"
#include "grokd/v1/schedule.pb.h"
#include "grokd/v1/session.pb.h"
#include "service/store/store.h"
#include "service/store/tables/session_table.h"

namespace grokd::store {

struct Recent {
  std::string directory;  // A real path.
  absl::Time since;
};

void ScanRecentTurns(Snapshot& snapshot, const Recent& recent,
                     absl::FunctionRef<bool(SessionKey, v1::Turn)> visit);
void ScanRecentJobs(Snapshot& snapshot, const Recent& recent,
                    absl::FunctionRef<bool(v1::Job)> visit);
void ScanRecentRuns(Snapshot& snapshot, const Recent& recent,
                    absl::FunctionRef<bool(v1::ScheduleRun)> visit);
void ScanRecentGoals(Snapshot& snapshot, const Recent& recent,
                     absl::FunctionRef<bool(v1::Goal)> visit);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_RECENT_H_
