// A job's record, as the store keeps it and as callers see it.

#ifndef SERVICE_JOBS_RECORDS_H_
#define SERVICE_JOBS_RECORDS_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grokd/v1/event.pb.h"
#include "grokd/v1/job.pb.h"
#include "service/base/files.h"
#include "service/sessions/requester.h"
#include "service/store/tables/job_table.h"

namespace grokd::jobs {

inline bool IsRunning(const v1::Job& job) {
  return job.state() == v1::JOB_STATE_RUNNING;
}

// Whether the Watchdog may end the job.
inline bool IsWatched(const v1::Job& job) {
  return job.from_shell() ||
         (job.turn() != 0 && job.notify() == v1::NOTIFY_ON_EXIT);
}

// A job that `requester` may know of.
absl::StatusOr<store::JobRow> RequireJob(store::Snapshot& snapshot,
                                         const std::string& job_id,
                                         const sessions::Requester& requester);

// Brings a running job's pid, sizes and times up to date. Blocks.
void AddProgress(const Path& folder, absl::Time now, v1::Job& job);
// The same for the ends of its output.
void AddTails(const Path& folder, v1::Job& job);

// Why the service ends a job that nobody has asked it to.
struct EndReason {
  v1::JobState state;  // CANCELLED or TIMED_OUT.
  std::string text;    // Follows "because".
};

// These keep it in the job's folder, for the next service. They block.
absl::Status WriteEndReason(const Path& folder, const EndReason& reason);
std::optional<EndReason> ReadEndReason(const Path& folder);

// Ends a job as its folder says, once its keeper has gone. `reason` counts only
// if the keeper cancelled the job. Blocks.
void Conclude(const Path& folder, const std::optional<EndReason>& reason,
              absl::Time now, v1::Job& job);
// Ends a job that could not be started.
void Fail(const absl::Status& why, absl::Time now, v1::Job& job);

// What to tell the session, if the job was ended for an EndReason.
std::optional<v1::Event> EndNotice(const v1::Job& job);

// A job as lists and events show it.
v1::Job Brief(v1::Job job);

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_RECORDS_H_
