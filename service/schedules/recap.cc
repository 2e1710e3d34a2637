#include "service/schedules/recap.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "service/base/errors.h"
#include "service/base/files.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/events/batch.h"
#include "service/events/usage.h"
#include "service/jobs/records.h"
#include "service/store/log/batch_table.h"
#include "service/store/tables/recent.h"

namespace grokd::schedules {
namespace {

constexpr absl::Duration kDefaultPeriod = absl::Hours(24);
constexpr int kDefaultLimit = 50;
constexpr int kMaxLimit = 200;
constexpr size_t kMaxFiles = 200;
constexpr size_t kGistBytes = 1024;

using Edits = std::map<std::string, int>;

std::string Gist(absl::string_view text) {
  return std::string(Head(text, kGistBytes));
}

bool HasPromptOrEdits(const events::Entry& entry) {
  const int kind = wire::FirstField(entry.body);
  return kind == v1::Event::kTurnQueuedFieldNumber ||
         kind == v1::Event::kTurnStartedFieldNumber ||
         kind == v1::Event::kToolFinishedFieldNumber;
}

// Visits the few of a turn's events that a recap needs.
void ScanEvents(store::Snapshot& snapshot, store::SessionKey session,
                const v1::Turn& turn,
                absl::FunctionRef<void(const v1::Event&)> visit) {
  int64_t cursor = turn.cursor();
  int64_t last = turn.end_cursor() > 0 ? turn.end_cursor() : INT64_MAX;
  if (!turn.has_start_time()) last = cursor + 1;
  while (cursor < last) {
    const auto batch = store::ReadBatch(snapshot, session, cursor,
                                        store::Columns::kRecordsOnly);
    if (!batch) return;
    events::ForEachEntry(
        {batch->records.view(), {}, batch->first},
        [](const events::Entry& /*line*/) {},
        [&](const events::Entry& entry) {
          if (entry.sequence <= cursor || entry.sequence > last) return;
          if (!HasPromptOrEdits(entry)) return;
          const v1::Event event = events::ToEvent(entry);
          if (event.turn() == turn.turn()) visit(event);
        });
    cursor = batch->last;
  }
}

void CountEdits(const v1::ToolFinished& call, const Path& directory,
                Edits& edits) {
  if (call.failed()) return;
  Path previous;
  for (const v1::Diff& diff : call.diffs()) {
    const Path path = Gist(diff.path());
    if (std::exchange(previous, path) == path) continue;
    const std::string name =
        IsWithin(path, directory) ? path.lexically_relative(directory) : path;
    if (edits.size() < kMaxFiles || edits.contains(name)) ++edits[name];
  }
}

v1::RecapTurn Summarize(store::Snapshot& snapshot, store::SessionKey session,
                        v1::Turn turn, const Path& directory, Edits& edits) {
  v1::RecapTurn brief;
  ScanEvents(snapshot, session, turn, [&](const v1::Event& event) {
    if (event.has_turn_queued()) {
      brief.set_prompt(Gist(event.turn_queued().prompt()));
    } else if (event.has_turn_started()) {
      brief.set_prompt(Gist(event.turn_started().prompt()));
    } else if (event.has_tool_finished()) {
      CountEdits(event.tool_finished(), directory, edits);
    }
  });
  if (turn.result().size() > kGistBytes) turn.set_truncated(true);
  turn.set_result(Gist(turn.result()));
  turn.clear_structured_output();
  if (turn.has_error()) {
    turn.mutable_error()->set_message(Gist(turn.error().message()));
  }
  *brief.mutable_turn() = std::move(turn);
  return brief;
}

v1::Goal Summarize(v1::Goal goal) {
  goal.set_objective(Gist(goal.objective()));
  goal.set_check_command(Gist(goal.check_command()));
  goal.set_pause_detail(Gist(goal.pause_detail()));
  goal.set_summary(Gist(goal.summary()));
  goal.clear_criteria();
  goal.clear_steps();
  goal.clear_check();
  goal.clear_verdict();
  goal.clear_tally();
  return goal;
}

void AddTurns(store::Snapshot& snapshot, const store::Recent& recent, int limit,
              v1::RecapResponse& recap) {
  Edits edits;
  const auto add = [&](store::SessionKey session, v1::Turn turn) {
    recap.set_total_turns(recap.total_turns() + 1);
    if (turn.state() == v1::TURN_STATE_FAILED) {
      recap.set_failed_turns(recap.failed_turns() + 1);
    }
    events::AddUsage(*recap.mutable_usage(), turn.usage());
    if (recap.turns_size() < limit) {
      *recap.add_turns() = Summarize(snapshot, session, std::move(turn),
                                     recent.directory, edits);
    }
    return true;
  };
  store::ScanRecentTurns(snapshot, recent, add);
  for (const auto& [path, count] : edits) {
    v1::EditedFile& file = *recap.add_files();
    file.set_path(path);
    file.set_edits(count);
  }
}

}  // namespace

absl::StatusOr<v1::RecapResponse> Recap(store::Snapshot& snapshot,
                                        const v1::RecapRequest& request,
                                        absl::Time now) {
  if (request.cwd().empty()) {
    return InvalidField("cwd", "is empty; name the directory to look back on");
  }
  const absl::Duration period =
      request.has_period() ? FromProto(request.period()) : kDefaultPeriod;
  const int limit = request.limit() == 0 ? kDefaultLimit
                                         : std::min(request.limit(), kMaxLimit);
  const store::Recent recent{RealPath(request.cwd()).value_or(request.cwd()),
                             std::max(now - period, absl::UnixEpoch())};
  v1::RecapResponse recap;
  recap.set_cwd(ToUtf8(recent.directory));
  *recap.mutable_start_time() = ToProto(recent.since);
  AddTurns(snapshot, recent, limit, recap);
  store::ScanRecentJobs(snapshot, recent, [&](v1::Job job) {
    *recap.add_jobs() = jobs::Brief(std::move(job));
    return recap.jobs_size() < limit;
  });
  store::ScanRecentRuns(snapshot, recent, [&](v1::ScheduleRun run) {
    *recap.add_runs() = std::move(run);
    return recap.runs_size() < limit;
  });
  store::ScanRecentGoals(snapshot, recent, [&](v1::Goal goal) {
    *recap.add_goals() = Summarize(std::move(goal));
    return recap.goals_size() < limit;
  });
  return recap;
}

}  // namespace grokd::schedules
