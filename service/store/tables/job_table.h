#ifndef SERVICE_STORE_TABLES_JOB_TABLE_H_
#define SERVICE_STORE_TABLES_JOB_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grokd/v1/job.pb.h"
#include "service/store/store.h"
#include "service/store/tables/session_table.h"
#include "turn_spec.pb.h"

namespace grokd::store {

// Whether a job's result has yet to reach its session. These are stored.
enum class Wake {
  kNone = 0,        // It has, or it never will.
  kForeground = 1,  // StartJob is waiting to return it.
  kBackground = 2,  // A turn will be told of it, once the job has ended.
  kDropped = 3,     // It never will, because the wake-up was refused.
};

struct JobRow {
  int64_t key = 0;
  SessionKey session = 0;  // 0 for none.
  Wake wake = Wake::kNone;
  v1::Job job;
  terms::TurnSpec inherited;  // By the turn that its end may start.
  std::string fingerprint;
};

// Sets the row's key, and makes the job this host's.
void InsertJob(Transaction& transaction, JobRow& row,
               absl::string_view request_id);
// Saves `wake` and `job`.
void UpdateJob(Transaction& transaction, const JobRow& row);

std::optional<JobRow> FindJob(Snapshot& snapshot, absl::string_view job_id);
std::optional<JobRow> FindJobByRequest(Snapshot& snapshot,
                                       absl::string_view request_id);

// Empty fields match every job.
struct JobFilter {
  SessionKey session = 0;
  v1::JobState state = v1::JOB_STATE_UNSPECIFIED;
  std::string id_prefix;
  bool is_own = false;  // Only this host's.
};

// Visits the matching jobs below `before`, newest first, for as long as `visit`
// returns true.
void ScanJobs(Snapshot& snapshot, const JobFilter& filter, int64_t before,
              absl::FunctionRef<bool(JobRow)> visit);

// This and all that follows concerns only this host's jobs.
int64_t CountRunningJobs(Snapshot& snapshot);

// The jobs whose `wake` is kForeground or kBackground, oldest first: one
// session's, or all.
std::vector<JobRow> ListWakingJobs(Snapshot& snapshot,
                                   std::optional<SessionKey> session);

// Hides jobs that have ended, and lists them as discarded until ForgetJob, so
// that a crash cannot leave their files behind.
void DiscardJob(Transaction& transaction, const JobRow& row);
void DiscardJobsOf(Transaction& transaction, SessionKey session);
void DiscardJobsEndedBefore(Transaction& transaction, absl::Time cutoff);
std::vector<std::string> ListDiscardedJobs(Snapshot& snapshot, int limit);
void ForgetJob(Transaction& transaction, absl::string_view job_id);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_JOB_TABLE_H_
