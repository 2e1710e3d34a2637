#include "service/jobs/jobs.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/jobs/launch.h"
#include "service/jobs/records.h"
#include "service/metrics/metrics.h"
#include "service/process/job_output.h"
#include "service/sessions/admission.h"
#include "service/store/host_table.h"

namespace grokd::jobs {
namespace {

using sessions::Requester;
using store::JobRow;
using store::Transaction;
using store::Wake;

constexpr absl::Duration kDefaultYield = absl::Seconds(10);
constexpr absl::Duration kCancelPatience = absl::Seconds(3);
constexpr absl::Duration kStoreRetryInterval = absl::Milliseconds(500);
constexpr absl::Duration kPidPatience = absl::Seconds(2);
constexpr absl::Duration kPidRecheck = absl::Microseconds(300);

v1::Event StartedEvent(const v1::Job& job) {
  v1::Event event;
  *event.mutable_job_started() = Brief(job);
  return event;
}

v1::Event FinishedEvent(const v1::Job& job) {
  v1::Event event;
  *event.mutable_job_finished() = Brief(job);
  return event;
}

}  // namespace

Jobs::Jobs(const sessions::Runtime& runtime, sessions::Sessions& sessions,
           Limits limits)
    : runtime_(runtime),
      sessions_(sessions),
      limits_(limits),
      waker_(sessions, limits.max_wake_chain, discarded_) {
  sessions.AddDependent(waker_);
}

Task<absl::Status> Jobs::Recover() {
  std::vector<v1::Job> running;
  CO_RETURN_IF_ERROR(
      co_await runtime_.store.Write([&](Transaction& transaction) {
        // Whoever was waiting in StartJob never got the result.
        for (JobRow& row : store::ListWakingJobs(transaction, std::nullopt)) {
          if (row.wake != Wake::kForeground) continue;
          waker_.Save(transaction, row, Wake::kBackground);
        }
        store::ScanJobs(transaction,
                        {.state = v1::JOB_STATE_RUNNING, .is_own = true},
                        INT64_MAX, [&](JobRow row) {
                          running.push_back(std::move(row.job));
                          return true;
                        });
        return absl::OkStatus();
      }));
  for (v1::Job& job : running) {
    // The end of an interrupted turn may have started it just now.
    if (running_.contains(job.job_id())) continue;
    CO_RETURN_IF_ERROR(Adopt(std::move(job)));
  }
  co_return absl::OkStatus();
}

void Jobs::Inherit(Transaction& transaction,
                   const std::vector<std::string>& job_ids) {
  for (const std::string& job_id : job_ids) {
    JobRow row = store::FindJob(transaction, job_id).value_or(JobRow());
    if (row.wake == Wake::kForeground) {
      waker_.Save(transaction, row, Wake::kBackground);
    }
    if (!IsRunning(row.job)) continue;
    // Its folder is not here, so it is found to be lost.
    transaction.OnCommit([this, job = row.job] { Adopt(job).IgnoreError(); });
  }
  transaction.OnCommit([this] { discarded_.Notify(); });
}

absl::Status Jobs::Adopt(v1::Job job) {
  ASSIGN_OR_RETURN(
      auto tree, process::Detached::Adopt(runtime_.loop, Folder(job.job_id())));
  running_[job.job_id()] = std::make_shared<Running>();
  runtime_.loop.Spawn(Follow(std::move(job), std::move(tree)));
  return absl::OkStatus();
}

Jobs::Reply Jobs::Start(v1::StartJobRequest request, Requester requester,
                        Flag& cancelled) {
  const absl::Duration yield_after = request.has_yield_after()
                                         ? FromProto(request.yield_after())
                                         : kDefaultYield;
  const Deadline deadline = After(yield_after);
  const std::string fingerprint = sessions::Fingerprint(request);
  absl::Status obstacle = co_await runtime_.loop.Offload(
      [&] { return sessions::ResolveDirectory(*request.mutable_cwd()); });
  // A turn that is being given time to end may still need its jobs.
  if (closed_.is_set() || (sessions_.is_draining() && !requester.agent)) {
    obstacle = sessions::Draining();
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
    return Admit(transaction, request, requester, fingerprint,
                 /*waits=*/yield_after > absl::ZeroDuration());
  };
  CO_ASSIGN_OR_RETURN(const JobRow admitted,
                      co_await runtime_.store.Write(admit));
  const std::string& job_id = admitted.job.job_id();
  absl::Status waited = co_await AwaitEnd(job_id, deadline, cancelled);
  co_await AwaitPid(job_id);

  // The store decides between a result and a wake-up, so exactly one is had.
  const bool can_reply = waited.ok() && !cancelled.is_set();
  std::optional<v1::Job> left_running;
  const auto leave_foreground = [&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(JobRow row, RequireJob(transaction, job_id, requester));
    if (row.wake != Wake::kForeground) return absl::OkStatus();
    left_running = IsRunning(row.job) ? std::optional(row.job) : std::nullopt;
    const bool is_handed_over = can_reply && !IsRunning(row.job);
    waker_.Save(transaction, row,
                is_handed_over ? Wake::kNone : Wake::kBackground);
    return absl::OkStatus();
  };
  if (admitted.wake == Wake::kForeground) {
    absl::Status saved = co_await runtime_.store.Write(leave_foreground);
    while (absl::IsUnavailable(saved) && !closed_.is_set()) {
      co_await WaitFor(runtime_.loop, After(kStoreRetryInterval), closed_);
      saved = co_await runtime_.store.Write(leave_foreground);
    }
    waited.Update(saved);
  }
  CO_RETURN_IF_ERROR(waited);
  if (!left_running) co_return co_await Get(job_id, requester);
  // It may have ended by now, but its result is the wake-up's to give.
  co_return co_await runtime_.loop.Offload([&] {
    AddProgress(Folder(job_id), *left_running);
    AddTails(Folder(job_id), *left_running);
    return *left_running;
  });
}

absl::StatusOr<v1::Job> Jobs::Submit(Transaction& transaction,
                                     const v1::StartJobRequest& request,
                                     const Requester& requester) {
  ASSIGN_OR_RETURN(JobRow row,
                   Admit(transaction, request, requester, "", /*waits=*/false));
  return std::move(row.job);
}

absl::StatusOr<JobRow> Jobs::Admit(Transaction& transaction,
                                   const v1::StartJobRequest& request,
                                   const Requester& requester,
                                   std::string fingerprint, bool waits) {
  ASSIGN_OR_RETURN(JobRow row,
                   NewJob(transaction, request, requester, sessions_.policy(),
                          runtime_.cli.installation()));
  if (store::CountRunningJobs(transaction) >= limits_.max_running) {
    return Error(reason::kTooManyJobs,
                 absl::StrCat(limits_.max_running,
                              " jobs are running, which is --max_jobs; wait "
                              "for one, or cancel one"));
  }
  if (row.wake == Wake::kForeground && !waits) row.wake = Wake::kBackground;
  row.fingerprint = std::move(fingerprint);
  store::InsertJob(transaction, row, request.request_id());
  sessions_.Announce(transaction, row.session, StartedEvent(row.job));

  Path workspace;
  if (row.session != 0) {
    workspace = store::GetSession(transaction, row.session).session.cwd();
  }
  const absl::Duration timeout = request.has_timeout()
                                     ? FromProto(request.timeout())
                                     : absl::InfiniteDuration();
  transaction.OnCommit([this, job = row.job, workspace, timeout] {
    LogInfo("job_started", {{"job", job.job_id()}, {"caller", job.caller()}});
    running_[job.job_id()] = std::make_shared<Running>();
    runtime_.loop.Spawn(Launch(job, workspace, timeout));
  });
  return row;
}

Jobs::Reply Jobs::Get(std::string job_id, Requester requester) {
  const auto read = [&](store::Snapshot& snapshot) -> absl::StatusOr<JobRow> {
    ASSIGN_OR_RETURN(JobRow row, RequireJob(snapshot, job_id, requester));
    if (row.job.host() != snapshot.host()) return row;
    AddProgress(Folder(job_id), row.job);
    AddTails(Folder(job_id), row.job);
    return row;
  };
  const auto hand_over = [&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(JobRow row, RequireJob(transaction, job_id, requester));
    waker_.Save(transaction, row, Wake::kNone);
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
  if (!running_.contains(job_id)) {
    CO_RETURN_IF_ERROR((co_await FindWithinReach(job_id, requester)).status());
  }
  CO_RETURN_IF_ERROR(co_await AwaitEnd(job_id, deadline, cancelled));
  // Or a result that nobody receives would count as handed over.
  if (cancelled.is_set()) co_return absl::CancelledError();
  co_return co_await Get(job_id, requester);
}

Jobs::Reply Jobs::Release(std::string job_id, Requester requester) {
  CO_ASSIGN_OR_RETURN(v1::Job job, co_await Get(job_id, requester));
  if (const auto running = running_.find(job_id); running != running_.end()) {
    ++running->second->releases;
    running->second->changed.Notify();
  } else {
    CO_RETURN_IF_ERROR((co_await FindWithinReach(job_id, requester)).status());
  }
  co_return job;
}

Jobs::Reply Jobs::Cancel(std::string job_id, Requester requester) {
  CO_RETURN_IF_ERROR((co_await FindWithinReach(job_id, requester)).status());
  if (const auto running = running_.find(job_id); running != running_.end()) {
    running->second->is_cancelled = true;
    if (running->second->tree != nullptr) running->second->tree->Cancel();
  }
  Flag never;
  CO_RETURN_IF_ERROR(co_await AwaitEnd(job_id, After(kCancelPatience), never));
  co_return co_await Get(job_id, requester);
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

Path Jobs::Folder(const std::string& job_id) const {
  return runtime_.cli.installation().data_dir / "jobs" / job_id;
}

Task<> Jobs::Launch(v1::Job job, Path workspace, absl::Duration timeout) {
  const absl::StatusOr<process::Command> command =
      co_await runtime_.loop.Offload([&] {
        return PrepareJob(job, workspace, runtime_.cli.installation());
      });
  auto tree = command.ok() ? process::Detached::Start(
                                 runtime_.loop, runtime_.supervisor, *command,
                                 Folder(job.job_id()), timeout)
                           : command.status();
  if (tree.ok()) {
    co_await Follow(std::move(job), *std::move(tree));
  } else {
    Fail(tree.status(), job);
    co_await Record(std::move(job));
  }
}

Task<> Jobs::Follow(v1::Job job, std::shared_ptr<process::Detached> tree) {
  Running& running = *running_.at(job.job_id());
  running.tree = tree;
  if (running.is_cancelled) tree->Cancel();
  while (!tree->gone().is_set()) {
    if (closed_.is_set()) co_return;
    co_await WaitFor(runtime_.loop, kNever, tree->gone(), closed_);
  }
  co_await runtime_.loop.Offload([&] {
    Conclude(Folder(job.job_id()), job);
    return true;
  });
  co_await Record(std::move(job));
}

Task<> Jobs::Record(v1::Job job) {
  const auto record = [&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(JobRow row, RequireJob(transaction, job.job_id(), {}));
    job.set_notify(row.job.notify());  // A Stop may have changed it.
    row.job = job;
    sessions_.Announce(transaction, row.session, FinishedEvent(job));
    waker_.Save(transaction, row, row.wake);
    for (const OnEnd& on_end : on_end_) on_end(transaction, job);
    return absl::OkStatus();
  };
  const std::shared_ptr<Running> running = running_.at(job.job_id());
  while (true) {
    running->store_error = co_await runtime_.store.Write(record);
    running->changed.Notify();
    if (running->store_error.ok()) break;
    // The next start will find its end in its folder.
    if (closed_.is_set()) co_return;
    co_await WaitFor(runtime_.loop, After(kStoreRetryInterval), closed_);
  }
  running_.erase(job.job_id());
  metrics::RecordJobEnd(job);
  LogInfo("job_finished",
          {{"job", job.job_id()}, {"state", v1::JobState_Name(job.state())}});
}

Task<absl::Status> Jobs::AwaitEnd(const std::string& job_id, Deadline deadline,
                                  Flag& cancelled) {
  if (!running_.contains(job_id)) co_return absl::OkStatus();
  const std::shared_ptr<Running> running = running_.at(job_id);
  const int releases = running->releases;
  while (running_.contains(job_id) && running->releases == releases &&
         !HasPassed(deadline) && !cancelled.is_set()) {
    const absl::Status obstacle =
        closed_.is_set() ? sessions::Draining() : running->store_error;
    CO_RETURN_IF_ERROR(WithDetail(obstacle, "job_id", job_id));
    co_await WaitFor(runtime_.loop, deadline, running->changed, cancelled,
                     closed_);
  }
  co_return absl::OkStatus();
}

// The keeper records the pid within a millisecond or so of being launched.
Task<> Jobs::AwaitPid(const std::string& job_id) {
  const Deadline deadline = After(kPidPatience);
  while (running_.contains(job_id) && !HasPassed(deadline) &&
         process::ReadProgress(Folder(job_id)).pid == 0) {
    co_await WaitFor(runtime_.loop, After(kPidRecheck));
  }
}

}  // namespace grokd::jobs
