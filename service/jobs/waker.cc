#include "service/jobs/waker.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/events/life_cycle.h"
#include "service/jobs/records.h"
#include "service/jobs/reports.h"
#include "service/store/tables/turn_table.h"
#include "service/terms/resolve.h"

namespace grokd::jobs {
namespace {

using store::JobRow;
using store::SessionKey;
using store::Transaction;

// Keeps a wake-up's prompt to about 150 KB.
constexpr size_t kMaxJobsInOneWakeUp = 16;

void Silence(Transaction& transaction, JobRow& row) {
  row.wake = store::Wake::kNone;
  store::UpdateJob(transaction, row);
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
  row.wake = wake;
  store::UpdateJob(transaction, row);
  if (wake == store::Wake::kBackground && !IsRunning(row.job)) {
    WakeIfDue(transaction, row.session);
  }
}

void Waker::OnTurnEnded(Transaction& transaction, SessionKey session,
                        const v1::Turn& /*turn*/) {
  WakeIfDue(transaction, session);
}

void Waker::OnAnnounced(Transaction& transaction, SessionKey session,
                        const v1::Event& event) {
  if (event.has_job_finished() && session != 0) WakeIfDue(transaction, session);
}

void Waker::OnStop(Transaction& transaction, sessions::StopCall& call) {
  for (JobRow& row : store::ListWakingJobs(transaction, call.session)) {
    if (call.turn != 0 && call.turn != row.job.turn()) continue;
    row.job.set_notify(v1::NOTIFY_MANUAL);
    Silence(transaction, row);
  }
}

void Waker::WakeIfDue(Transaction& transaction, SessionKey session) {
  std::vector<JobRow> due = store::ListWakingJobs(transaction, session);
  std::erase_if(due, [](const JobRow& row) {
    return row.wake != store::Wake::kBackground || IsRunning(row.job);
  });
  if (due.empty() || store::GetSession(transaction, session).session.live()) {
    return;
  }
  std::vector<std::vector<JobRow>> groups;
  for (JobRow& row : due) {
    Silence(transaction, row);
    if (groups.empty() || groups.back().size() == kMaxJobsInOneWakeUp ||
        groups.back().front().inherited.SerializeAsString() !=
            row.inherited.SerializeAsString()) {
      groups.emplace_back();
    }
    groups.back().push_back(std::move(row));
  }
  for (const std::vector<JobRow>& jobs : groups) {
    const absl::Status status = Wake(transaction, session, jobs);
    if (status.ok()) continue;
    sessions_.Announce(
        transaction, session,
        events::NoticeEvent(
            v1::NOTICE_KIND_WAKE_UP_DROPPED,
            absl::StrCat("job ", jobs.front().job.job_id(),
                         jobs.size() > 1 ? " and others" : "",
                         " did not wake the session: ", status.message())));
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
  return sessions_.Submit(transaction, std::move(request), origin).status();
}

}  // namespace grokd::jobs
