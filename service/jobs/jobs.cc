#include "service/jobs/jobs.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "service/async/retry.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/jobs/records.h"
#include "service/sessions/admission.h"
#include "service/store/tables/host_table.h"
#include "service/terms/denied_commands.h"

namespace grokd::jobs {
namespace {

using sessions::Requester;
using store::JobRow;
using store::Transaction;
using store::Wake;

constexpr absl::Duration kDefaultYield = absl::Seconds(10);
constexpr absl::Duration kCancelPatience = absl::Seconds(3);
constexpr int kJobsPerSweep = 100;

}  // namespace

Task<absl::Status> Jobs::Recover() {
  std::vector<v1::Job> jobs;
  CO_RETURN_IF_ERROR(
      co_await runtime_.store.Write([&](Transaction& transaction) {
        jobs = ledger_.Recover(transaction);
        return absl::OkStatus();
      }));
  for (v1::Job& job : jobs) {
    // The end of an interrupted turn may have started it just now.
    if (running_.Has(job.job_id())) continue;
    CO_RETURN_IF_ERROR(running_.Adopt(std::move(job), ledger_.recorder()));
  }
  runtime_.loop.Spawn(watchdog_.Run());
  co_return absl::OkStatus();
}

Jobs::Reply Jobs::Start(v1::StartJobRequest request, Requester requester,
                        Flag& cancelled) {
  const absl::Duration yield_after = request.has_yield_after()
                                         ? FromProto(request.yield_after())
                                         : kDefaultYield;
  const Deadline deadline = runtime_.loop.After(yield_after);
  const std::string fingerprint = sessions::Fingerprint(request);
  absl::Status obstacle = co_await runtime_.loop.Offload(
      [&] { return CheckRequest(request, requester); });
  // A turn that is being given time to end may still need its jobs.
  if (running_.closed().is_set() ||
      (sessions_.is_draining() && !requester.agent)) {
    obstacle = Draining();
  }

  const auto admit = [&](Transaction& transaction) -> absl::StatusOr<JobRow> {
    if (auto earlier =
            store::FindJobByRequest(transaction, request.request_id())) {
      if (earlier->fingerprint != fingerprint) {
        return sessions::RequestIdReused(request.request_id());
      }
      RETURN_IF_ERROR(store::RequireHere(transaction, earlier->job.host()));
      return *std::move(earlier);
    }
    RETURN_IF_ERROR(obstacle);
    return ledger_.Admit(transaction, request, requester,
                         {fingerprint, yield_after > absl::ZeroDuration()});
  };
  CO_ASSIGN_OR_RETURN(const JobRow admitted,
                      co_await runtime_.store.Write(admit));
  const std::string& job_id = admitted.job.job_id();
  absl::Status waited = co_await running_.AwaitEnd(job_id, deadline, cancelled);
  co_await running_.AwaitPid(job_id);

  // The store decides between a result and a wake-up, so exactly one is had.
  const bool can_reply = waited.ok() && !cancelled.is_set();
  std::optional<v1::Job> left_running;
  const auto leave_foreground = [&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(JobRow row, RequireJob(transaction, job_id, requester));
    if (row.wake != Wake::kForeground) return absl::OkStatus();
    left_running = IsRunning(row.job) ? std::optional(row.job) : std::nullopt;
    const bool is_handed_over = can_reply && !IsRunning(row.job);
    waker_.SetWake(transaction, row,
                   is_handed_over ? Wake::kNone : Wake::kBackground);
    return absl::OkStatus();
  };
  if (admitted.wake == Wake::kForeground) {
    const auto write = [&] { return runtime_.store.Write(leave_foreground); };
    waited.Update(co_await Retry(runtime_.loop, running_.closed(), write,
                                 absl::IsUnavailable));
  }
  CO_RETURN_IF_ERROR(waited);
  if (!left_running) co_return co_await Get(job_id, requester);
  // It may have ended by now, but its result is the wake-up's to give.
  co_return co_await runtime_.loop.Offload([&] {
    AddProgress(Folder(job_id), runtime_.loop.Now(), *left_running);
    AddTails(Folder(job_id), *left_running);
    return *left_running;
  });
}

Jobs::Reply Jobs::Get(std::string job_id, Requester requester) {
  const auto read = [&](store::Snapshot& snapshot) -> absl::StatusOr<JobRow> {
    ASSIGN_OR_RETURN(JobRow row, RequireJob(snapshot, job_id, requester));
    if (row.job.host() != snapshot.host()) return row;
    AddProgress(Folder(job_id), snapshot.now(), row.job);
    AddTails(Folder(job_id), row.job);
    return row;
  };
  const auto hand_over = [&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(JobRow row, RequireJob(transaction, job_id, requester));
    waker_.SetWake(transaction, row, Wake::kNone);
    return absl::OkStatus();
  };
  CO_ASSIGN_OR_RETURN(JobRow row, co_await runtime_.store.Read(read));
  if (requester.agent && !IsRunning(row.job) && row.wake != Wake::kNone) {
    CO_RETURN_IF_ERROR(co_await runtime_.store.Write(hand_over));
  }
  co_return std::move(row.job);
}

Jobs::Reply Jobs::Wait(std::string job_id, Deadline deadline,
                       Requester requester, Flag& cancelled) {
  absl::StatusOr<v1::Job> job = co_await Get(job_id, requester);
  if (!job.ok() || !IsRunning(*job)) co_return job;
  if (!running_.Has(job_id)) {
    CO_RETURN_IF_ERROR((co_await FindWithinReach(job_id, requester)).status());
  }
  CO_RETURN_IF_ERROR(co_await running_.AwaitEnd(job_id, deadline, cancelled));
  // Or a result that nobody receives would count as handed over.
  if (cancelled.is_set()) co_return absl::CancelledError();
  co_return co_await Get(job_id, requester);
}

Jobs::Reply Jobs::Release(std::string job_id, Requester requester) {
  CO_ASSIGN_OR_RETURN(v1::Job job, co_await Get(job_id, requester));
  if (running_.Has(job_id)) {
    running_.Release(job_id);
  } else {
    CO_RETURN_IF_ERROR((co_await FindWithinReach(job_id, requester)).status());
  }
  co_return job;
}

Jobs::Reply Jobs::Cancel(std::string job_id, Requester requester) {
  CO_RETURN_IF_ERROR((co_await FindWithinReach(job_id, requester)).status());
  running_.Cancel(job_id);
  Flag never;
  CO_RETURN_IF_ERROR(co_await running_.AwaitEnd(
      job_id, runtime_.loop.After(kCancelPatience), never));
  co_return co_await Get(job_id, requester);
}

Task<absl::Status> Jobs::Delete(std::string job_id) {
  co_return co_await runtime_.store.Write([&](Transaction& transaction) {
    return ledger_.Delete(transaction, job_id);
  });
}

Jobs::Reply Jobs::FindWithinReach(const std::string& job_id,
                                  const Requester& requester) {
  const auto read = [&](store::Snapshot& snapshot) -> absl::StatusOr<v1::Job> {
    ASSIGN_OR_RETURN(JobRow row, RequireJob(snapshot, job_id, requester));
    RETURN_IF_ERROR(store::RequireHere(snapshot, row.job.host()));
    return std::move(row.job);
  };
  co_return co_await runtime_.store.Read(read);
}

Task<> Jobs::KeepHouse(absl::Duration retention) {
  Loop& loop = runtime_.loop;
  Flag& has_discarded = ledger_.has_discarded();
  while (!running_.closed().is_set()) {
    has_discarded.Clear();
    const absl::StatusOr<bool> removed = co_await Sweep(retention);
    if (!removed.ok()) {
      LogError("delete_failed", {{"error", removed.status().message()}});
    }
    if (removed.value_or(false) || has_discarded.is_set() ||
        running_.closed().is_set()) {
      continue;
    }
    co_await WaitFor(loop, loop.After(sessions::SweepInterval(retention)),
                     has_discarded, running_.closed());
  }
}

absl::Status Jobs::CheckRequest(v1::StartJobRequest& request,
                                const Requester& requester) const {
  RETURN_IF_ERROR(workspace::ResolveDirectory(*request.mutable_cwd()));
  const auto& agent = requester.agent;
  if (!agent) return absl::OkStatus();
  const terms::CommandPlace place{
      request.cwd().empty() ? agent->cwd : request.cwd(), agent->cwd,
      running_.machine().home};
  return terms::CheckCommandAllowed(agent->inherited.deny(), request.command(),
                                    place);
}

Task<absl::StatusOr<bool>> Jobs::Sweep(absl::Duration retention) {
  using Ids = std::vector<std::string>;
  const auto discard = [&](Transaction& transaction) -> absl::StatusOr<Ids> {
    store::DiscardJobsEndedBefore(transaction, transaction.now() - retention);
    return store::ListDiscardedJobs(transaction, kJobsPerSweep);
  };
  CO_ASSIGN_OR_RETURN(const Ids ids, co_await runtime_.store.Write(discard));
  if (ids.empty()) co_return false;
  CO_RETURN_IF_ERROR(co_await runtime_.loop.Offload([&] {
    absl::Status status;
    for (const std::string& id : ids) status.Update(RemoveTree(Folder(id)));
    return status;
  }));
  co_return co_await runtime_.store.Write([&](Transaction& transaction) {
    for (const std::string& id : ids) store::ForgetJob(transaction, id);
    return absl::StatusOr<bool>(true);
  });
}

}  // namespace grokd::jobs
