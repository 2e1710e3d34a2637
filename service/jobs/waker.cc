#include "service/jobs/waker.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/digest.h"
#include "service/events/life_cycle.h"
#include "service/jobs/chain.h"
#include "service/jobs/records.h"
#include "service/jobs/reports.h"
#include "service/sessions/lookup.h"
#include "service/store/tables/turn_table.h"
#include "service/terms/resolve.h"

namespace grokd::jobs {
namespace {

using store::JobRow;
using store::SessionKey;
using store::Transaction;

// Keeps a wake-up's prompt to about 150 KB.
constexpr size_t kMaxJobsInOneWakeUp = 16;

void SaveWake(Transaction& transaction, JobRow& row, store::Wake wake) {
  row.wake = wake;
  store::UpdateJob(transaction, row);
}

// The oldest job whose wake-up is due, and those that can share it.
std::vector<JobRow> NextDue(store::Snapshot& snapshot, SessionKey session) {
  std::vector<JobRow> due;
  for (JobRow& row : store::ListWakingJobs(snapshot, session)) {
    if (row.wake != store::Wake::kBackground || IsRunning(row.job)) continue;
    if (due.empty() ||
        (due.front().job.turn() == row.job.turn() &&
         Digest(due.front().inherited) == Digest(row.inherited))) {
      due.push_back(std::move(row));
    }
    if (due.size() == kMaxJobsInOneWakeUp) break;
  }
  return due;
}

// Nothing if there is no such turn, or it has not ended.
std::optional<v1::Turn> FindEndedTurn(store::Snapshot& snapshot,
                                      store::TurnKey key) {
  std::optional<v1::Turn> turn = store::FindTurn(snapshot, key);
  if (turn && !sessions::HasEnded(*turn)) turn.reset();
  return turn;
}

// The place in a chain that a wake-up for `jobs` would have.
int NextInChain(store::Snapshot& snapshot, const store::SessionRow& row,
                const std::vector<JobRow>& jobs) {
  const bool is_from_caller = std::ranges::any_of(
      jobs, [](const JobRow& job) { return job.job.turn() == 0; });
  const auto newest =
      store::FindTurn(snapshot, {row.key, row.session.num_turns()});
  return is_from_caller || !newest ? 1 : newest->wake_chain() + 1;
}

}  // namespace

void Waker::SetWake(Transaction& transaction, JobRow& row, store::Wake wake) {
  SaveWake(transaction, row, wake);
  if (wake == store::Wake::kBackground && !IsRunning(row.job)) {
    WakeIfDue(transaction, row.session);
  }
  TellWatchers(transaction, row.job.session_id());
}

std::shared_ptr<Flag> Waker::Watch(const std::string& session_id) {
  std::weak_ptr<Flag>& entry = watches_[session_id];
  if (std::shared_ptr<Flag> shared = entry.lock()) return shared;
  std::shared_ptr<Flag> watch(new Flag, [this, session_id](const Flag* flag) {
    // Once it has been set, the entry is a later watch's.
    if (!flag->is_set()) watches_.erase(session_id);
    delete flag;
  });
  entry = watch;
  return watch;
}

void Waker::OnTurnEnding(store::Snapshot& snapshot, SessionKey session,
                         v1::Turn& turn) {
  const std::vector<JobRow> waking = store::ListWakingJobs(snapshot, session);
  has_waking_jobs_ = !waking.empty();
  SetPendingJobs(snapshot, session, waking, turn);
}

void Waker::OnTurnEnded(Transaction& transaction, SessionKey session,
                        const v1::Turn& turn) {
  if (has_waking_jobs_) WakeIfDue(transaction, session);
  TellWatchers(transaction, turn.session_id());
}

void Waker::OnAnnounced(Transaction& transaction, SessionKey session,
                        const v1::Event& event) {
  if (!event.has_job_finished() || session == 0) return;
  WakeIfDue(transaction, session);
  TellWatchers(transaction, event.job_finished().session_id());
}

// To stop a turn that has ended is to stop the rest of its chain.
void Waker::OnStop(Transaction& transaction, sessions::StopCall& call) {
  const auto ended = FindEndedTurn(transaction, {call.session, call.turn});
  const Chain chain =
      ended ? ReadChain(transaction, call.session, *ended) : Chain();
  std::vector<JobRow> pending;
  for (JobRow& row : store::ListWakingJobs(transaction, call.session)) {
    if (call.turn != 0 && call.turn != row.job.turn() &&
        std::ranges::count(chain.awaited_jobs, row.job.job_id()) == 0) {
      continue;
    }
    row.job.set_notify(v1::NOTIFY_MANUAL);
    SaveWake(transaction, row, store::Wake::kNone);
    if (FindEndedTurn(transaction, {call.session, row.job.turn()})) {
      pending.push_back(std::move(row));
    }
  }
  if (!pending.empty()) {
    AnnounceDropped(transaction, pending, "Stop was called");
    TellWatchers(transaction, pending.front().job.session_id());
  }
  for (const v1::Turn& wake_up : chain.unfinished) {
    call.other_turns.emplace_back(wake_up.session_id(), wake_up.turn());
    sessions_.StopTurn(transaction, call.other_turns.back());
  }
}

// Hooks read chains when a notice is announced, so each group's jobs and its
// wake-up change together.
void Waker::WakeIfDue(Transaction& transaction, SessionKey session) {
  std::vector<JobRow> jobs = NextDue(transaction, session);
  if (jobs.empty() || store::GetSession(transaction, session).session.live()) {
    return;
  }
  for (; !jobs.empty(); jobs = NextDue(transaction, session)) {
    const absl::Status status = Wake(transaction, session, jobs);
    for (JobRow& row : jobs) {
      SaveWake(transaction, row,
               status.ok() ? store::Wake::kNone : store::Wake::kDropped);
    }
    if (!status.ok()) AnnounceDropped(transaction, jobs, status.message());
  }
}

absl::Status Waker::Wake(Transaction& transaction, SessionKey session,
                         const std::vector<JobRow>& jobs) {
  const store::SessionRow row = store::GetSession(transaction, session);
  const int place = NextInChain(transaction, row, jobs);
  if (place > max_chain_) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "it has reached --max_wake_chain, of ", max_chain_,
        " wake-ups with no caller in between; send it a turn to go on"));
  }
  std::vector<v1::Job> results;
  results.reserve(jobs.size());
  for (const JobRow& job : jobs) results.push_back(job.job);
  v1::RunRequest request = terms::ToRequest(jobs.front().inherited);
  request.set_session_id(row.session.session_id());
  request.set_prompt(WakePrompt(results));
  const sessions::Origin origin{.caller = "job:" + results.front().job_id(),
                                .wake_chain = place};
  ASSIGN_OR_RETURN(v1::Turn turn,
                   sessions_.Submit(transaction, std::move(request), origin));
  for (const v1::Job& job : results) turn.add_woken_by(job.job_id());
  store::UpdateTurn(transaction, session, turn);
  return absl::OkStatus();
}

void Waker::AnnounceDropped(Transaction& transaction,
                            const std::vector<JobRow>& jobs,
                            absl::string_view why) {
  sessions_.Announce(
      transaction, jobs.front().session,
      events::NoticeEvent(v1::NOTICE_KIND_WAKE_UP_DROPPED,
                          absl::StrCat("job ", jobs.front().job.job_id(),
                                       jobs.size() > 1 ? " and others" : "",
                                       " will not wake the session: ", why)));
}

void Waker::TellWatchers(Transaction& transaction, std::string session_id) {
  transaction.OnCommit([this, session_id = std::move(session_id)] {
    const auto entry = watches_.extract(session_id);
    if (entry) entry.mapped().lock()->Set();
  });
}

}  // namespace grokd::jobs
