#include "service/jobs/watchdog.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/times.h"
#include "service/jobs/records.h"
#include "service/process/activity.h"
#include "service/process/job_output.h"
#include "service/store/tables/session_table.h"

namespace grokd::jobs {
namespace {

using store::JobRow;

constexpr int kChecksPerPeriod = 8;
constexpr absl::Duration kLongestInterval = absl::Seconds(5);

// The job's keeper and all that is under it, or nothing if it has gone.
std::vector<pid_t> ListProcesses(const v1::Job& job, pid_t recorded) {
  const pid_t keeper =
      job.from_shell() ? recorded : process::ParentOf(recorded);
  return keeper > 1 ? process::ListTree(keeper) : std::vector<pid_t>();
}

}  // namespace

Task<> Watchdog::Run() {
  Loop& loop = runtime_.loop;
  Flag& closed = running_.closed();
  while (!closed.is_set()) {
    std::vector<std::string> job_ids = running_.ListWatched();
    if (job_ids.empty()) {
      idleness_.clear();
      co_await WaitFor(loop, kNever, running_.added(), closed);
      continue;
    }
    const absl::Duration interval = co_await Check(std::move(job_ids));
    if (!closed.is_set()) co_await WaitFor(loop, loop.After(interval), closed);
  }
}

Task<absl::Duration> Watchdog::Check(std::vector<std::string> job_ids) {
  Loop& loop = runtime_.loop;
  const Deadline now = loop.After(absl::ZeroDuration());
  Sessions sessions = co_await ReadSessions(job_ids);
  const IdleJobs idle =
      co_await loop.Offload([&] { return FindIdle(sessions, now); });
  // A turn may have begun meanwhile.
  if (!idle.empty()) sessions = co_await ReadSessions(job_ids);
  absl::Duration interval =
      std::min(idle_period() / kChecksPerPeriod, kLongestInterval);
  if (running_.closed().is_set()) co_return interval;
  for (const auto& [key, session] : sessions) {
    EndIdle(session, idle);
    interval = std::min(interval, EndOverdue(session));
  }
  co_return interval;
}

Task<Watchdog::Sessions> Watchdog::ReadSessions(
    const std::vector<std::string>& job_ids) {
  const auto read = [&](store::Snapshot& snapshot) -> absl::StatusOr<Sessions> {
    Sessions sessions;
    for (const std::string& job_id : job_ids) {
      std::optional<JobRow> row = store::FindJob(snapshot, job_id);
      if (!row || !IsRunning(row->job) || !IsWatched(row->job)) continue;
      sessions[row->session].jobs.push_back(*std::move(row));
    }
    for (auto& [key, session] : sessions) {
      const v1::Session stored = store::GetSession(snapshot, key).session;
      session.has_turn = stored.live() || stored.queued_turns() > 0;
      for (JobRow& row : store::ListWakingJobs(snapshot, key)) {
        const bool is_listed =
            IsWatched(row.job) &&
            std::ranges::count(job_ids, row.job.job_id()) > 0;
        if (IsRunning(row.job) && !is_listed) {
          session.jobs.push_back(std::move(row));
        }
      }
    }
    return sessions;
  };
  absl::StatusOr<Sessions> sessions = co_await runtime_.store.Read(read);
  co_return std::move(sessions).value_or(Sessions());
}

Watchdog::IdleJobs Watchdog::FindIdle(const Sessions& sessions, Deadline now) {
  IdleJobs idle;
  std::map<std::string, Idleness> earlier = std::exchange(idleness_, {});
  for (const auto& [key, session] : sessions) {
    for (const JobRow& row : session.jobs) {
      const std::string& id = row.job.job_id();
      const process::Progress progress =
          process::ReadProgress(running_.machine().Folder(id));
      const std::vector<pid_t> processes =
          ListProcesses(row.job, static_cast<pid_t>(progress.pid));
      const Idleness::Sample sample{
          now, progress.output_bytes[0] + progress.output_bytes[1],
          process::CpuTime(processes)};
      Idleness& idleness = idleness_[id] = std::move(earlier[id]);
      if (!idleness.Add(sample, idle_period()) || session.has_turn) continue;
      if (process::Listens(processes)) {
        idle[id] = "listening for connections";
      } else if (process::WatchesFiles(processes)) {
        idle[id] = "watching files";
      }
    }
  }
  return idle;
}

void Watchdog::EndIdle(const Session& session, const IdleJobs& idle) {
  const auto is_awaited_work = [&](const JobRow& row) {
    return row.wake != store::Wake::kNone && !idle.contains(row.job.job_id());
  };
  if (session.has_turn || std::ranges::any_of(session.jobs, is_awaited_work)) {
    return;
  }
  for (const JobRow& row : session.jobs) {
    const auto found = idle.find(row.job.job_id());
    if (found == idle.end() || !IsWatched(row.job)) continue;
    running_.End(found->first,
                 {v1::JOB_STATE_CANCELLED,
                  absl::StrCat("it was ", found->second,
                               ", and had been idle for --background_wait (",
                               absl::FormatDuration(idle_period()), ")")});
  }
}

absl::Duration Watchdog::EndOverdue(const Session& session) {
  absl::Duration soonest = absl::InfiniteDuration();
  for (const JobRow& row : session.jobs) {
    const absl::Duration timeout = FromProto(row.inherited.timeout());
    if (!row.job.from_shell() || timeout <= absl::ZeroDuration()) continue;
    const absl::Duration left =
        FromProto(row.job.start_time()) + timeout - runtime_.loop.Now();
    if (left > absl::ZeroDuration()) {
      soonest = std::min(soonest, left);
      continue;
    }
    running_.End(row.job.job_id(),
                 {v1::JOB_STATE_TIMED_OUT,
                  absl::StrCat("it had run for its turn's timeout (",
                               absl::FormatDuration(timeout), ")")});
  }
  return soonest;
}

}  // namespace grokd::jobs
