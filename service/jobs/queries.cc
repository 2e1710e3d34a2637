#include "service/jobs/queries.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/jobs/output_cursor.h"
#include "service/jobs/records.h"
#include "service/sessions/lookup.h"
#include "service/sessions/paging.h"

namespace grokd::jobs {
namespace {

constexpr absl::Duration kFollowInterval = absl::Milliseconds(25);
constexpr absl::Duration kHeartbeat = absl::Seconds(15);

absl::StatusOr<OutputCursor> OpenCursor(
    const v1::Job& job, const Path& folder,
    const v1::ReadJobOutputRequest& request) {
  if (job.stdout_bytes() + job.stderr_bytes() > 0 && !Exists(folder)) {
    return Error(reason::kStoreDamaged,
                 absl::StrCat(folder.native(),
                              " is missing; copy it from the "
                              "job's former host, or from a backup"));
  }
  return OutputCursor(folder, request);
}

}  // namespace

absl::StatusOr<v1::ListJobsResponse> ListJobs(
    const Jobs& jobs, store::Snapshot& snapshot,
    const v1::ListJobsRequest& request) {
  ASSIGN_OR_RETURN(sessions::Pager pager,
                   sessions::Pager::Open(request.page_size(),
                                         request.page_token(), INT64_MAX));
  store::JobFilter filter{0, request.state(), request.job_id_prefix()};
  if (!request.session_id().empty()) {
    ASSIGN_OR_RETURN(const store::SessionRow session,
                     sessions::RequireSession(snapshot, request.session_id()));
    filter.session = session.key;
  }
  v1::ListJobsResponse response;
  store::ScanJobs(snapshot, filter, pager.position(), [&](store::JobRow row) {
    v1::Job job = Brief(std::move(row.job));
    if (job.host() == snapshot.host()) {
      AddProgress(jobs.Folder(job.job_id()), snapshot.now(), job);
    }
    if (!pager.Admit(row.key, job)) return false;
    *response.add_jobs() = std::move(job);
    return true;
  });
  response.set_next_page_token(pager.NextPageToken());
  return response;
}

Task<absl::Status> StreamOutput(Loop& loop, Jobs& jobs,
                                v1::ReadJobOutputRequest request,
                                sessions::Requester requester, Flag& cancelled,
                                const SendOutput& send) {
  CO_ASSIGN_OR_RETURN(const v1::Job job, co_await jobs.FindWithinReach(
                                             request.job_id(), requester));
  CO_ASSIGN_OR_RETURN(OutputCursor cursor, co_await loop.Offload([&] {
    return OpenCursor(job, jobs.Folder(job.job_id()), request);
  }));
  Deadline heartbeat = loop.After(kHeartbeat);
  while (!cancelled.is_set()) {
    // Asked before reading, so that the last read has all that there is.
    const bool is_running = jobs.running().Has(request.job_id());
    const std::vector<OutputCursor::Piece> pieces =
        co_await loop.Offload([&] { return cursor.Next(is_running); });
    for (const OutputCursor::Piece& piece : pieces) {
      CO_RETURN_IF_ERROR(co_await send(piece));
    }
    const bool has_sent = !pieces.empty();
    if (!has_sent && !(request.follow() && is_running)) {
      co_return absl::OkStatus();
    }
    if (jobs.running().closed().is_set()) co_return Draining();
    if (has_sent) {
      heartbeat = loop.After(kHeartbeat);
    } else if (loop.HasPassed(heartbeat)) {
      const v1::ReadJobOutputResponse nothing;
      CO_RETURN_IF_ERROR(co_await send(nothing));
      heartbeat = loop.After(kHeartbeat);
    } else {
      co_await WaitFor(loop, loop.After(kFollowInterval), cancelled);
    }
  }
  co_return absl::CancelledError();
}

}  // namespace grokd::jobs
