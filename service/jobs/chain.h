// A turn's chain: the turn, the wake-ups that its agent's jobs cause, the
// wake-ups that their jobs cause, and so on. It has *settled* when no more of
// them can come, or when one of its turns has not succeeded.
//
// A chain is not stored. It is read from its turns' `pending_jobs` and
// `woken_by`, and from its jobs.

#ifndef SERVICE_JOBS_CHAIN_H_
#define SERVICE_JOBS_CHAIN_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grokd/v1/session.pb.h"
#include "service/store/tables/job_table.h"

namespace grokd::jobs {

// A chain as it is now.
struct Chain {
  // The first turn that did not succeed, or else the newest that has ended.
  v1::Turn last;
  // Of all the turns that have ended.
  v1::Usage usage;
  // The wake-ups that are running or queued, oldest first.
  std::vector<v1::Turn> unfinished;
  // The jobs that have yet to queue their wake-up.
  std::vector<std::string> awaited_jobs;
  // The jobs that will not, because of Stop or for another reason. Those that
  // were cancelled, or whose result the agent has fetched, are in no list.
  std::vector<std::string> stopped_jobs;
  std::vector<std::string> dropped_jobs;
  // When the first turn's `timeout` runs out.
  absl::Time deadline = absl::InfiniteFuture();
};

// `first` must have ended. If it has no pending job, nothing is read.
Chain ReadChain(store::Snapshot& snapshot, store::SessionKey session,
                const v1::Turn& first);

// The turn that the chain has settled with, or nothing if it goes on. It is an
// error if the agent will never hear of a job, or if `now` is past the
// deadline.
std::optional<absl::StatusOr<v1::Turn>> FindOutcome(const Chain& chain,
                                                    absl::Time now);

// Whether an error from FindOutcome is due to Stop.
bool WasStopped(const absl::Status& outcome);

// Sets `pending_jobs` in a turn that is ending. `waking` is from
// ListWakingJobs.
void SetPendingJobs(store::Snapshot& snapshot, store::SessionKey session,
                    const std::vector<store::JobRow>& waking, v1::Turn& turn);

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_CHAIN_H_
