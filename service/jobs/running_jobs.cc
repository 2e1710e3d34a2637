#include "service/jobs/running_jobs.h"

#include "service/async/retry.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/grok/environment.h"
#include "service/metrics/metrics.h"
#include "service/process/job_output.h"
#include "service/sandbox/blocked.h"
#include "service/sandbox/git_guard.h"
#include "service/sandbox/network.h"
#include "service/store/tables/session_table.h"
#include "service/turns/enforcement.h"
#include "service/turns/gateway_reports.h"

namespace grokd::jobs {
namespace {

constexpr absl::Duration kPidPatience = absl::Seconds(2);
constexpr absl::Duration kPidRecheck = absl::Microseconds(300);

// Blocks.
absl::StatusOr<process::Command> PrepareCommand(const turns::Runtime& runtime,
                                                const Machine& machine,
                                                const v1::Job& job,
                                                const sandbox::Work& work,
                                                const v1::Network& network,
                                                process::KeeperOptions keeper) {
  RETURN_IF_ERROR(runtime.directories.Prepare(job.cwd()));
  // Agents write for bash, which is what their own shell tool runs.
  const Path shell = Exists("/bin/bash") ? "/bin/bash" : "/bin/sh";
  process::Command command{.argv = {shell, "-c", "--", job.command()},
                           .directory = job.cwd(),
                           .keeper = std::move(keeper)};
  turns::ExportVariables(command);
  ASSIGN_OR_RETURN(command.environment, machine.shell_environment());
  command.environment["PWD"] = job.cwd();
  if (!sandbox::IsConfined(job.access())) return command;

  const sandbox::Policy& policy = runtime.sandbox;
  RETURN_IF_ERROR(runtime.directories.Prepare(work.cwd));
  RETURN_IF_ERROR(
      policy.CheckConfinable(runtime.directories, work.cwd, work.access));
  // The second pass puts back what the CLI itself sets in a shell.
  const grok::Installation& installation = runtime.cli.installation();
  ASSIGN_OR_RETURN(
      command.environment,
      grok::ShellEnvironment(policy.Variables(command.environment, work.home()),
                             installation.home));
  command.environment["PWD"] = job.cwd();
  RETURN_IF_ERROR(GuardGit(policy, work));
  ASSIGN_OR_RETURN(sandbox::Sandbox sandbox, policy.Confine(work));
  sandbox::ConnectNetwork(installation.NetworkTools(), network,
                          installation.environment, /*model=*/nullptr, sandbox,
                          command);
  return sandbox.Wrap(*policy.backend, std::move(command));
}

// A job has its session's directory and private files, or else its own.
Task<absl::StatusOr<sandbox::Work>> FindWork(const turns::Runtime& runtime,
                                             const v1::Job& job) {
  sandbox::Work work{job.job_id(), job.cwd(), job.access(),
                     runtime.sandbox.FolderOf(job.job_id())};
  if (job.session_id().empty() || !sandbox::IsConfined(job.access()))
    co_return work;
  const auto read = [&](store::Snapshot& snapshot) {
    const auto row = store::FindSession(snapshot, job.session_id());
    if (!row) return absl::NotFoundError("the job's session is gone");
    work.cwd = row->session.cwd();
    work.folder = runtime.sandbox.FolderOf(row->session.grok_thread_id());
    return absl::OkStatus();
  };
  store::Store& store = runtime.store;
  CO_RETURN_IF_ERROR(co_await store.Read(read));
  co_return work;
}

// Once a confined job's processes are gone: returns what its caller is to be
// told of its sandbox. Blocks.
std::vector<v1::Event> LeaveSandbox(const sandbox::Policy& policy,
                                    const absl::StatusOr<sandbox::Work>& work,
                                    const v1::Job& job) {
  std::vector<v1::Event> notices;
  if (work.ok() && job.state() == v1::JOB_STATE_FAILED) {
    std::vector<std::string> errors;
    sandbox::AddFileErrors(job.stderr_tail(), errors);
    sandbox::AddFileErrors(job.stdout_tail(), errors);
    notices = ExplainBlocked(policy, *work, errors);
  }
  for (v1::Event& notice : UndoGitChanges(policy, job.job_id())) {
    notices.push_back(std::move(notice));
  }
  RemoveTree(policy.FolderOf(job.job_id())).IgnoreError();
  return notices;
}

}  // namespace

void RunningJobs::Launch(v1::Job job, terms::TurnSpec spec,
                         process::Environment secrets, absl::Duration timeout,
                         Record record) {
  LogInfo("job_started", {{"job", job.job_id()}, {"caller", job.caller()}});
  runtime_.loop.Spawn(Start(Add(std::move(job), std::move(record)),
                            std::move(spec), std::move(secrets), timeout));
}

absl::Status RunningJobs::Adopt(v1::Job job, Record record) {
  ASSIGN_OR_RETURN(auto tree,
                   runtime_.supervisor.Adopt(machine_.Folder(job.job_id())));
  Shared running = Add(std::move(job), std::move(record));
  running->tree = std::move(tree);
  runtime_.loop.Spawn(Resume(std::move(running)));
  return absl::OkStatus();
}

void RunningJobs::Cancel(const std::string& job_id) {
  CheckOnLoop();
  const auto found = jobs_.find(job_id);
  if (found == jobs_.end()) return;
  found->second->is_cancelled = true;
  if (found->second->tree != nullptr) found->second->tree->Cancel();
}

void RunningJobs::End(const std::string& job_id, EndReason reason) {
  const auto found = jobs_.find(job_id);
  if (found == jobs_.end()) return;
  Running& running = *found->second;
  if (running.is_cancelled || running.end_reason) return;
  running.end_reason = reason;
  runtime_.loop.Spawn(SaveReasonAndCancel(job_id, std::move(reason)));
}

std::vector<std::string> RunningJobs::ListWatched() const {
  std::vector<std::string> ids;
  for (const auto& [id, running] : jobs_) {
    if (running->is_watched) ids.push_back(id);
  }
  return ids;
}

void RunningJobs::Release(const std::string& job_id) {
  const auto found = jobs_.find(job_id);
  if (found == jobs_.end()) return;
  ++found->second->releases;
  found->second->changed.Notify();
}

Task<absl::Status> RunningJobs::AwaitEnd(const std::string& job_id,
                                         Deadline deadline, Flag& cancelled) {
  if (!Has(job_id)) co_return absl::OkStatus();
  const Shared running = jobs_.at(job_id);
  const int releases = running->releases;
  while (Has(job_id) && running->releases == releases &&
         !runtime_.loop.HasPassed(deadline) && !cancelled.is_set()) {
    const absl::Status obstacle =
        closed_.is_set() ? Draining() : running->store_error;
    CO_RETURN_IF_ERROR(WithDetail(obstacle, "job_id", job_id));
    co_await WaitFor(runtime_.loop, deadline, running->changed, cancelled,
                     closed_);
  }
  co_return absl::OkStatus();
}

// The keeper records the pid within a millisecond or so of being launched.
Task<> RunningJobs::AwaitPid(const std::string& job_id) {
  Loop& loop = runtime_.loop;
  const Deadline deadline = loop.After(kPidPatience);
  while (Has(job_id) && !loop.HasPassed(deadline) &&
         process::ReadProgress(machine_.Folder(job_id)).pid == 0) {
    co_await WaitFor(loop, loop.After(kPidRecheck));
  }
}

RunningJobs::Shared RunningJobs::Add(v1::Job job, Record record) {
  Shared& running = jobs_[job.job_id()] = std::make_shared<Running>();
  running->is_watched = IsWatched(job);
  running->job = std::move(job);
  running->record = std::move(record);
  added_.Notify();
  return running;
}

Task<> RunningJobs::Start(Shared running, terms::TurnSpec spec,
                          process::Environment secrets,
                          absl::Duration timeout) {
  v1::Job& job = running->job;
  const absl::StatusOr<sandbox::Work> work = co_await FindWork(runtime_, job);
  process::KeeperOptions keeper =
      turns::ToKeeperOptions(spec, runtime_.cgroups);
  const absl::Status given =
      runtime_.secrets->GiveTo(keeper, spec, job.session_id());
  // Of two values for one name, the request's stays.
  secrets.merge(keeper.secrets);
  keeper.secrets = std::move(secrets);
  const absl::StatusOr<process::Command> command =
      co_await runtime_.loop.Offload([&]() -> absl::StatusOr<process::Command> {
        RETURN_IF_ERROR(given);
        RETURN_IF_ERROR(work.status());
        return PrepareCommand(runtime_, machine_, job, *work, spec.network(),
                              std::move(keeper));
      });
  auto tree = command.ok()
                  ? runtime_.supervisor.StartDetached(
                        *command, machine_.Folder(job.job_id()), timeout)
                  : command.status();
  if (tree.ok()) {
    running->tree = *std::move(tree);
    co_await Follow(running);
  } else {
    Fail(tree.status(), runtime_.loop.Now(), job);
    co_await RecordEnd(running);
  }
}

// The last service may have died while it was ending the job.
Task<> RunningJobs::Resume(Shared running) {
  const Path folder = machine_.Folder(running->job.job_id());
  std::optional<EndReason> reason =
      co_await runtime_.loop.Offload([&] { return ReadEndReason(folder); });
  if (reason) {
    running->end_reason = std::move(reason);
    running->is_cancelled = true;
  }
  co_await Follow(running);
}

Task<> RunningJobs::SaveReasonAndCancel(std::string job_id, EndReason reason) {
  const absl::Status saved = co_await runtime_.loop.Offload(
      [&] { return WriteEndReason(machine_.Folder(job_id), reason); });
  // Without the file, only a restart just now would lose the reason.
  if (!saved.ok()) {
    LogError("job_reason_not_saved",
             {{"job", job_id}, {"error", saved.message()}});
  }
  Cancel(job_id);
}

Task<> RunningJobs::Follow(Shared running) {
  Loop& loop = runtime_.loop;
  process::Detached& tree = *running->tree;
  if (running->is_cancelled) tree.Cancel();
  while (!tree.gone().is_set()) {
    if (closed_.is_set()) co_return;
    co_await WaitFor(loop, kNever, tree.gone(), closed_);
  }
  const std::optional<EndReason> reason = running->end_reason;
  co_await loop.Offload([&] {
    const std::string& id = running->job.job_id();
    running->notices = turns::ConcludeRefusalsOfJob(machine_.Folder(id), id);
    Conclude(machine_.Folder(id), reason, loop.Now(), running->job);
    return true;
  });
  co_await RecordEnd(running);
}

Task<> RunningJobs::RecordEnd(Shared running) {
  const v1::Job& job = running->job;
  if (sandbox::IsConfined(job.access())) {
    const absl::StatusOr<sandbox::Work> work = co_await FindWork(runtime_, job);
    const std::vector<v1::Event> more = co_await runtime_.loop.Offload(
        [&] { return LeaveSandbox(runtime_.sandbox, work, job); });
    running->notices.insert(running->notices.end(), more.begin(), more.end());
  }
  const auto change = [&](store::Transaction& transaction) {
    return running->record(transaction, job, running->notices);
  };
  const auto write = [&] { return runtime_.store.Write(change); };
  const auto tell_waiters = [&](const absl::Status& error) {
    running->store_error = error;
    running->changed.Notify();
    return true;
  };
  const absl::Status status =
      co_await Retry(runtime_.loop, closed_, write, tell_waiters);
  // If it failed, the next start will find the job's end in its folder.
  if (!status.ok()) co_return;
  jobs_.erase(job.job_id());
  running->changed.Notify();
  metrics::RecordJobEnd(job);
  LogInfo("job_finished",
          {{"job", job.job_id()}, {"state", v1::JobState_Name(job.state())}});
}

}  // namespace grokd::jobs
