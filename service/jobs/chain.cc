#include "service/jobs/chain.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "service/base/errors.h"
#include "service/base/times.h"
#include "service/events/usage.h"
#include "service/sessions/lookup.h"
#include "service/store/tables/queue_table.h"
#include "service/store/tables/turn_table.h"

namespace grokd::jobs {
namespace {

using store::JobRow;
using store::SessionKey;
using store::Snapshot;
using Ids = std::vector<std::string>;

// An error's details have room for this many.
constexpr size_t kMaxJobsInError = 10;

bool HasSucceeded(const v1::Turn& turn) {
  return turn.state() == v1::TURN_STATE_SUCCEEDED;
}

bool IsPending(const v1::Turn& turn, const std::string& job_id) {
  return std::ranges::count(turn.pending_jobs(), job_id) > 0;
}

// Takes a session's turns in order, and keeps those of one chain.
class ChainReader {
 public:
  ChainReader(Snapshot& snapshot, SessionKey session, const v1::Turn& first)
      : snapshot_(snapshot),
        session_(session),
        start_(FromProto(first.start_time())) {
    AddEnded(first);
  }

  Chain Read() && {
    for (int number = chain_.last.turn() + 1; !sought_.empty(); ++number) {
      const auto turn = store::FindTurn(snapshot_, {session_, number});
      if (!turn) break;
      Consider(*turn);
    }
    for (const std::string& job_id : sought_) {
      // It was deleted before the agent heard of it.
      if (IsPending(chain_.last, job_id) && !store::FindJob(snapshot_, job_id))
        chain_.dropped_jobs.push_back(job_id);
    }
    return std::move(chain_);
  }

 private:
  void Consider(const v1::Turn& turn) {
    size_t found = 0;
    for (const std::string& id : turn.woken_by()) found += sought_.erase(id);
    if (found == 0) return;
    if (sessions::HasEnded(turn)) {
      AddEnded(turn);
    } else {
      chain_.unfinished.push_back(turn);
    }
  }

  void AddEnded(const v1::Turn& turn) {
    if (chain_.last.turn() == 0 || HasSucceeded(chain_.last))
      chain_.last = turn;
    events::AddUsage(chain_.usage, turn.usage());
    for (const std::string& job_id : turn.pending_jobs()) {
      if (known_.insert(job_id).second) AddJob(job_id);
    }
  }

  void AddJob(const std::string& job_id) {
    const JobRow row = store::FindJob(snapshot_, job_id).value_or(JobRow());
    if (chain_.deadline == absl::InfiniteFuture() &&
        row.inherited.has_timeout()) {
      chain_.deadline = start_ + FromProto(row.inherited.timeout());
    }
    if (row.job.notify() == v1::NOTIFY_MANUAL) {
      chain_.stopped_jobs.push_back(job_id);
    } else if (row.wake == store::Wake::kDropped) {
      chain_.dropped_jobs.push_back(job_id);
    } else if (row.wake != store::Wake::kNone) {
      chain_.awaited_jobs.push_back(job_id);
    } else if (row.job.state() != v1::JOB_STATE_CANCELLED) {
      sought_.insert(job_id);
    }
  }

  Snapshot& snapshot_;
  const SessionKey session_;
  const absl::Time start_;
  Chain chain_;
  std::set<std::string> known_;
  std::set<std::string> sought_;  // The jobs that may have a wake-up.
};

absl::Status Unsettled(Reason reason, const v1::Turn& last, const Ids& jobs,
                       absl::string_view problem) {
  const auto named = absl::MakeSpan(jobs).subspan(0, kMaxJobsInError);
  absl::Status status =
      Error(reason, absl::StrCat("the agent has not reported on ",
                                 jobs.size() == 1 ? "job " : "jobs ",
                                 absl::StrJoin(named, ", "), ": ", problem));
  status = WithDetail(status, "session_id", last.session_id());
  status = WithDetail(status, "turn", absl::StrCat(last.turn()));
  return WithDetail(status, "job_ids", absl::StrJoin(named, ","));
}

absl::Status TimedOut(const Chain& chain) {
  Ids jobs = chain.awaited_jobs;
  for (const v1::Turn& turn : chain.unfinished) {
    jobs.insert(jobs.end(), turn.woken_by().begin(), turn.woken_by().end());
  }
  return Unsettled(reason::kJobsPending, chain.last, jobs,
                   "the turn's timeout has run out; the work goes on in the "
                   "session, unless you call Stop and CancelJob");
}

// The jobs that earlier turns of a wake-up's chain left pending.
std::set<std::string> InheritedJobs(Snapshot& snapshot, SessionKey session,
                                    const v1::Turn& wake_up) {
  std::set<std::string> jobs;
  if (wake_up.woken_by().empty()) return jobs;
  const std::string& cause = wake_up.woken_by(0);
  const std::optional<JobRow> row = store::FindJob(snapshot, cause);
  const int starter = row ? row->job.turn() : 1;
  if (starter == 0) return jobs;  // A caller's job is in no chain.
  store::ScanTurns(snapshot, {session, starter - 1}, [&](const v1::Turn& turn) {
    if (IsPending(turn, cause)) {
      jobs.insert(turn.pending_jobs().begin(), turn.pending_jobs().end());
    }
    return turn.turn() < wake_up.turn();
  });
  return jobs;
}

}  // namespace

Chain ReadChain(Snapshot& snapshot, SessionKey session, const v1::Turn& first) {
  return ChainReader(snapshot, session, first).Read();
}

std::optional<absl::StatusOr<v1::Turn>> FindOutcome(const Chain& chain,
                                                    absl::Time now) {
  if (!HasSucceeded(chain.last)) return chain.last;
  if (chain.unfinished.empty()) {
    if (!chain.stopped_jobs.empty()) {
      return Unsettled(reason::kWakeUpStopped, chain.last, chain.stopped_jobs,
                       "Stop was called first; send it a turn to go on");
    }
    if (!chain.dropped_jobs.empty()) {
      return Unsettled(reason::kWakeUpDropped, chain.last, chain.dropped_jobs,
                       "the wake-up was dropped; send it a turn to go on");
    }
    if (chain.awaited_jobs.empty()) {
      v1::Turn last = chain.last;
      last.clear_pending_jobs();
      return last;
    }
  }
  if (now >= chain.deadline) return TimedOut(chain);
  return std::nullopt;
}

bool WasStopped(const absl::Status& outcome) {
  return ReasonOf(outcome) == reason::kWakeUpStopped.name;
}

void SetPendingJobs(Snapshot& snapshot, SessionKey session,
                    const std::vector<JobRow>& waking, v1::Turn& turn) {
  const std::set<std::string> inherited =
      InheritedJobs(snapshot, session, turn);
  for (const JobRow& row : waking) {
    if (row.job.turn() == turn.turn() || inherited.contains(row.job.job_id())) {
      turn.add_pending_jobs(row.job.job_id());
    }
  }
  if (inherited.empty()) return;
  for (const int number : store::ListQueued(snapshot, session)) {
    const v1::Turn queued = store::GetTurn(snapshot, {session, number});
    for (const std::string& job_id : queued.woken_by()) {
      if (inherited.contains(job_id)) turn.add_pending_jobs(job_id);
    }
  }
}

}  // namespace grokd::jobs
