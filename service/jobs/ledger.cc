#include "service/jobs/ledger.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/jobs/records.h"
#include "service/sessions/admission.h"
#include "service/sessions/lookup.h"
#include "service/store/tables/host_table.h"
#include "service/terms/resolve.h"

namespace grokd::jobs {
namespace {

using sessions::Requester;
using store::JobRow;
using store::Transaction;
using store::Wake;

v1::Job NewJob(const v1::StartJobRequest& request, const Requester& requester,
               absl::Time now) {
  v1::Job job;
  job.set_job_id(NewUuid());
  job.set_state(v1::JOB_STATE_RUNNING);
  job.set_command(request.command());
  job.set_cwd(request.cwd());
  job.set_session_id(request.session_id());
  job.set_caller(requester.name);
  job.set_notify(request.notify() == v1::NOTIFY_MANUAL ? v1::NOTIFY_MANUAL
                                                       : v1::NOTIFY_ON_EXIT);
  *job.mutable_start_time() = ToProto(now);
  return job;
}

// Returns the terms that the job has unless its request names others.
absl::StatusOr<terms::TurnSpec> JoinSession(store::Snapshot& snapshot,
                                            const Requester& requester,
                                            const store::SessionRow& session,
                                            const terms::Defaults& defaults,
                                            JobRow& row) {
  row.session = session.key;
  if (row.job.cwd().empty()) row.job.set_cwd(session.session.cwd());
  if (const auto& agent = requester.agent) {
    if (agent->inherited.access() == v1::ACCESS_READ_ONLY) {
      return Error(reason::kOutsideScope,
                   "a read-only turn cannot start a job");
    }
    row.job.set_turn(agent->turn);
    return row.inherited = agent->inherited;
  }
  terms::TurnSpec settings = sessions::GetSettings(snapshot, session);
  row.inherited = terms::Inherited(settings);
  terms::FillDefaults(row.inherited, defaults);
  return settings;
}

absl::Status CheckPlace(const turns::Runtime& runtime, const v1::Job& job,
                        const terms::TurnSpec& spec) {
  if (!sandbox::IsConfined(spec.access())) return absl::OkStatus();
  if (!IsWithin(job.cwd(), spec.cwd())) {
    return Error(reason::kOutsideScope,
                 absl::StrCat("cwd must be within ", spec.cwd(),
                              ", as this job is confined to it"));
  }
  return runtime.sandbox.CheckConfinable(runtime.directories, spec.cwd(),
                                         spec.access());
}

}  // namespace

absl::StatusOr<JobRow> Ledger::Admit(Transaction& transaction,
                                     const v1::StartJobRequest& request,
                                     const Requester& requester,
                                     Admission admission) {
  JobRow row{.job = NewJob(request, requester, transaction.now()),
             .fingerprint = std::move(admission.fingerprint)};
  Path session_cwd;
  terms::TurnSpec base;
  if (!request.session_id().empty()) {
    ASSIGN_OR_RETURN(
        const store::SessionRow session,
        sessions::RequireSession(transaction, request.session_id()));
    RETURN_IF_ERROR(
        sessions::CheckHost(transaction, session.session, request.host()));
    ASSIGN_OR_RETURN(base, JoinSession(transaction, requester, session,
                                       runtime_.defaults, row));
    session_cwd = session.session.cwd();
    if (row.job.notify() == v1::NOTIFY_ON_EXIT) {
      row.wake = admission.is_awaited ? Wake::kForeground : Wake::kBackground;
    }
  }
  RETURN_IF_ERROR(store::RequireHere(transaction, request.host()));
  if (!runtime_.directories.IsManaged(session_cwd) ||
      !IsWithin(row.job.cwd(), session_cwd)) {
    RETURN_IF_ERROR(runtime_.directories.CheckRoots(row.job.cwd()));
  }
  ASSIGN_OR_RETURN(terms::TurnSpec spec,
                   terms::ResolveJob(request, base, requester.agent.has_value(),
                                     runtime_.defaults));
  spec.set_cwd(session_cwd.empty() ? row.job.cwd() : session_cwd.native());
  RETURN_IF_ERROR(CheckPlace(runtime_, row.job, spec));
  row.job.set_access(spec.access());
  if (store::CountRunningJobs(transaction) >= limits_.max_running) {
    return Error(reason::kTooManyJobs,
                 absl::StrCat(limits_.max_running,
                              " jobs are running, which is --max_jobs; wait "
                              "for one, or cancel one"));
  }

  store::InsertJob(transaction, row, request.request_id());
  v1::Event event;
  *event.mutable_job_started() = Brief(row.job);
  sessions_.Announce(transaction, row.session, event);
  const absl::Duration timeout = request.has_timeout()
                                     ? FromProto(request.timeout())
                                     : absl::InfiniteDuration();
  const process::Environment secrets(request.secrets().begin(),
                                     request.secrets().end());
  transaction.OnCommit([this, job = row.job, spec, secrets, timeout] {
    running_.Launch(job, spec, secrets, timeout, recorder());
  });
  return row;
}

void Ledger::Cancel(Transaction& transaction, const std::string& job_id) {
  transaction.OnCommit([this, job_id] { running_.Cancel(job_id); });
}

absl::Status Ledger::Delete(Transaction& transaction,
                            const std::string& job_id) {
  ASSIGN_OR_RETURN(const JobRow row, RequireJob(transaction, job_id, {}));
  RETURN_IF_ERROR(store::RequireHere(transaction, row.job.host()));
  if (IsRunning(row.job)) {
    return Error(reason::kJobRunning,
                 absl::StrCat("the job ", job_id,
                              " is running; wait for it, or call CancelJob"));
  }
  store::DiscardJob(transaction, row);
  NoteDiscarded(transaction);
  return absl::OkStatus();
}

std::vector<v1::Job> Ledger::Recover(Transaction& transaction) {
  // Whoever was waiting in StartJob never got the result.
  for (JobRow& row : store::ListWakingJobs(transaction, std::nullopt)) {
    if (row.wake != Wake::kForeground) continue;
    waker_.SetWake(transaction, row, Wake::kBackground);
  }
  std::vector<v1::Job> running;
  store::ScanJobs(transaction, {.state = v1::JOB_STATE_RUNNING, .is_own = true},
                  INT64_MAX, [&](JobRow row) {
                    running.push_back(std::move(row.job));
                    return true;
                  });
  return running;
}

RunningJobs::Record Ledger::recorder() {
  return [this](Transaction& transaction, v1::Job job,
                const std::vector<v1::Event>& notices) {
    return Finish(transaction, std::move(job), notices);
  };
}

// They are running already, so --max_jobs does not refuse them.
void Ledger::OnCommandsLeft(Transaction& transaction, store::SessionKey session,
                            const turns::LeftCommands& commands) {
  const turns::Agent& agent = commands.agent;
  for (const v1::Job& command : commands.jobs) {
    const bool wakes = command.notify() == v1::NOTIFY_ON_EXIT;
    JobRow row{.session = session,
               .wake = wakes ? Wake::kBackground : Wake::kNone,
               .job = command,
               .inherited = agent.inherited};
    v1::Job& job = row.job;
    job.set_state(v1::JOB_STATE_RUNNING);
    job.set_cwd(agent.cwd);
    job.set_session_id(agent.session_id);
    job.set_turn(agent.turn);
    job.set_caller("agent:" + agent.session_id);
    job.set_access(agent.inherited.access());
    store::InsertJob(transaction, row, /*request_id=*/"");
    v1::Event event;
    *event.mutable_job_started() = Brief(job);
    sessions_.Announce(transaction, session, event);
    transaction.OnCommit(
        [this, job] { running_.Adopt(job, recorder()).IgnoreError(); });
  }
}

absl::Status Ledger::OnDelete(Transaction& transaction,
                              const store::SessionRow& row) {
  std::string running;
  store::ScanJobs(transaction, {row.key, v1::JOB_STATE_RUNNING}, INT64_MAX,
                  [&](const JobRow& job) {
                    running = job.job.job_id();
                    return false;
                  });
  if (!running.empty()) {
    return Error(reason::kSessionBusy,
                 absl::StrCat("the session's job ", running,
                              " is running; wait for it, or call CancelJob"));
  }
  store::DiscardJobsOf(transaction, row.key);
  NoteDiscarded(transaction);
  return absl::OkStatus();
}

void Ledger::OnTakeOver(Transaction& transaction,
                        const store::Unfinished& unfinished) {
  for (const std::string& job_id : unfinished.jobs) {
    JobRow row = store::FindJob(transaction, job_id).value_or(JobRow());
    if (row.wake == Wake::kForeground) {
      waker_.SetWake(transaction, row, Wake::kBackground);
    }
    if (!IsRunning(row.job)) continue;
    transaction.OnCommit([this, job = row.job] {
      running_.Adopt(job, recorder()).IgnoreError();
    });
  }
  NoteDiscarded(transaction);
}

absl::Status Ledger::Finish(Transaction& transaction, v1::Job job,
                            const std::vector<v1::Event>& notices) {
  ASSIGN_OR_RETURN(JobRow row, RequireJob(transaction, job.job_id(), {}));
  job.set_notify(row.job.notify());  // A Stop may have changed it.
  row.job = std::move(job);
  if (row.job.state() == v1::JOB_STATE_CANCELLED) row.wake = Wake::kNone;
  store::UpdateJob(transaction, row);
  if (const std::optional<v1::Event> notice = EndNotice(row.job)) {
    sessions_.Announce(transaction, row.session, *notice);
  }
  for (const v1::Event& notice : notices) {
    sessions_.Announce(transaction, row.session, notice);
  }
  v1::Event event;
  *event.mutable_job_finished() = Brief(row.job);
  sessions_.Announce(transaction, row.session, event);
  return absl::OkStatus();
}

void Ledger::NoteDiscarded(Transaction& transaction) {
  transaction.OnCommit([this] { has_discarded_.Set(); });
}

}  // namespace grokd::jobs
