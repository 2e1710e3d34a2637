// A job's record, as the store keeps it and as callers see it.

#ifndef SERVICE_JOBS_RECORDS_H_
#define SERVICE_JOBS_RECORDS_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grokd/v1/job.pb.h"
#include "service/base/files.h"
#include "service/sessions/requester.h"
#include "service/store/tables/job_table.h"

namespace grokd::jobs {

inline bool IsRunning(const v1::Job& job) {
  return job.state() == v1::JOB_STATE_RUNNING;
}

// A job that `requester` may know of.
absl::StatusOr<store::JobRow> RequireJob(store::Snapshot& snapshot,
                                         const std::string& job_id,
                                         const sessions::Requester& requester);

// Brings a running job's pid, sizes and times up to date. Blocks.
void AddProgress(const Path& folder, absl::Time now, v1::Job& job);
// The same for the ends of its output.
void AddTails(const Path& folder, v1::Job& job);

// Ends a job as its folder says, once its keeper has gone. Blocks.
void Conclude(const Path& folder, absl::Time now, v1::Job& job);
// Ends a job that could not be started.
void Fail(const absl::Status& why, absl::Time now, v1::Job& job);

// A job as lists and events show it.
v1::Job Brief(v1::Job job);

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_RECORDS_H_
