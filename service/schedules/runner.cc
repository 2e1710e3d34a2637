#include "service/schedules/runner.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/goals/definition.h"
#include "service/jobs/chain.h"
#include "service/metrics/metrics.h"
#include "service/schedules/definition.h"
#include "service/schedules/timing.h"
#include "service/sessions/lookup.h"
#include "service/sessions/requester.h"
#include "service/store/tables/queue_table.h"

namespace grokd::schedules {
namespace {

using store::RunRow;
using store::ScheduleRow;
using store::Transaction;

// How late a slot may be reached, and still be on time.
constexpr absl::Duration kGrace = absl::Minutes(1);

constexpr int64_t kKeptRuns = 1000;
constexpr size_t kMaxWaitingRuns = 10;
constexpr size_t kSummaryBytes = 1024;
constexpr int kDefaultMaxFailures = 5;

constexpr char kCallerPrefix[] = "schedule:";

constexpr absl::string_view kMissed =
    "the service was not running, the machine slept, or the clock jumped";

v1::RunState StateAfter(const v1::Turn& turn) {
  if (turn.state() == v1::TURN_STATE_SUCCEEDED) return v1::RUN_STATE_SUCCEEDED;
  if (turn.state() == v1::TURN_STATE_STOPPED) return v1::RUN_STATE_STOPPED;
  return v1::RUN_STATE_FAILED;
}

v1::RunState StateAfter(const v1::Goal& goal) {
  if (goal.state() == v1::GOAL_STATE_COMPLETE) return v1::RUN_STATE_SUCCEEDED;
  const bool is_by_caller =
      goal.state() != v1::GOAL_STATE_PAUSED ||
      goal.pause_reason() == v1::GOAL_PAUSE_REASON_REQUESTED ||
      goal.pause_reason() == v1::GOAL_PAUSE_REASON_STOPPED;
  return is_by_caller ? v1::RUN_STATE_STOPPED : v1::RUN_STATE_FAILED;
}

std::string CallerOf(const v1::Schedule& schedule) {
  return kCallerPrefix + schedule.schedule_id();
}

// 0 if there is no such session, or its id has gone to another host's.
store::SessionKey KeyOf(store::Snapshot& snapshot, const std::string& id) {
  return sessions::RequireOwnSession(snapshot, id)
      .value_or(store::SessionRow())
      .key;
}

}  // namespace

bool Runner::Fire(Transaction& transaction, ScheduleRow& row,
                  absl::Time awake_since) {
  const absl::Time now = transaction.now();
  const absl::Time slot = FromProto(row.schedule.next_time());
  if (!row.schedule.has_next_time() || slot > now) return false;
  const absl::StatusOr<Timing> timing = Timing::Of(row.schedule, now);
  if (!timing.ok()) {
    Pause(transaction, row, std::string(timing.status().message()));
    return true;
  }
  const Timing::Slots overtaken = timing->Overtaken(slot, now);
  SetNextSlot(row.schedule, timing->Next(overtaken.last));
  // It was planned anew after the clock had been set back.
  if (overtaken.count <= 1 &&
      store::HasRunForSlot(transaction, row.key, slot)) {
    return true;
  }
  RunRow run = NewRun(transaction, row, slot);
  if (overtaken.count > 1) {
    run.run.set_slots(overtaken.count);
    *run.run.mutable_last_slot_time() = ToProto(overtaken.last);
  }
  const bool is_missed = slot < std::max(awake_since, now - kGrace);
  if (overtaken.count > 0 ||
      (is_missed && row.schedule.if_missed() == v1::IF_MISSED_SKIP)) {
    Skip(transaction, run, v1::SKIP_REASON_MISSED, kMissed);
    return true;
  }
  run.run.set_late(is_missed);
  transaction.OnCommit([=] { metrics::RecordLateness(now - slot); });
  Begin(transaction, row, run);
  return true;
}

absl::StatusOr<v1::ScheduleRun> Runner::RunNow(Transaction& transaction,
                                               ScheduleRow& row) {
  RunRow run = NewRun(transaction, row, std::nullopt);
  Begin(transaction, row, run);
  if (run.run.state() != v1::RUN_STATE_SKIPPED) return std::move(run.run);
  return Error(run.run.skip_reason() == v1::SKIP_REASON_QUEUE_FULL
                   ? reason::kQueueFull
                   : reason::kScheduleBusy,
               absl::StrCat(run.run.summary(), "; try again later"));
}

void Runner::Pause(Transaction& transaction, ScheduleRow& row,
                   const std::string& reason) {
  v1::Schedule& schedule = row.schedule;
  if (schedule.state() != v1::SCHEDULE_STATE_ACTIVE) return;
  schedule.set_state(v1::SCHEDULE_STATE_PAUSED);
  schedule.set_pause_reason(reason);
  schedule.clear_next_time();
  for (RunRow& run : store::ListOpenRuns(transaction, row.key)) {
    if (run.run.state() != v1::RUN_STATE_WAITING) continue;
    Skip(transaction, run, v1::SKIP_REASON_PAUSED, "the schedule was paused");
  }
  if (reason.empty()) return;
  v1::Event event;
  event.mutable_schedule_paused()->set_schedule_id(schedule.schedule_id());
  event.mutable_schedule_paused()->set_reason(reason);
  sessions_.Announce(transaction, 0, event);
  transaction.OnCommit([id = schedule.schedule_id()] {
    LogError("schedule_paused", {{"schedule", id}});
  });
}

absl::Status Runner::Rehearse(Transaction& transaction,
                              const v1::Schedule& schedule) {
  absl::Status status;
  transaction.Attempt([&](Transaction& undone) {
    // A goal that is in the way now may be gone by the time of a run.
    store::DeleteGoal(undone, KeyOf(undone, schedule.session_id()));
    status = Submit(undone, schedule).status();
    return false;
  });
  return status;
}

absl::Time Runner::EndOverdue(Transaction& transaction) {
  absl::Time next = absl::InfiniteFuture();
  if (!may_have_unsettled_) return next;
  std::vector<RunRow> runs = store::ListRunsPastTheirTurn(transaction, 0);
  if (runs.empty())
    transaction.OnCommit([this] { may_have_unsettled_ = false; });
  for (RunRow& run : runs) {
    next = std::min(next, Judge(transaction, run).value_or(next));
  }
  return next;
}

void Runner::OnTurnEnded(Transaction& transaction, store::SessionKey session,
                         const v1::Turn& turn) {
  // Any turn's agent may have fetched the result that a run was waiting for.
  JudgeRunsIn(transaction, session);
  if (!turn.caller().starts_with(kCallerPrefix)) return;
  std::optional<RunRow> run =
      store::FindRunOfTurn(transaction, {session, turn.turn()});
  if (run && !run->run.has_end_time() && Judge(transaction, *run)) {
    NoteUnsettled(transaction);
  }
}

std::optional<absl::Time> Runner::Judge(Transaction& transaction, RunRow& run) {
  const auto first =
      store::FindTurn(transaction, {run.session, run.run.turn()});
  absl::StatusOr<v1::Turn> last =
      absl::NotFoundError("its turn expired while it waited for jobs");
  if (first) {
    const jobs::Chain chain = jobs::ReadChain(transaction, run.session, *first);
    auto outcome = jobs::FindOutcome(chain, transaction.now());
    if (!outcome) return chain.deadline;
    last = *std::move(outcome);
    *run.run.mutable_usage() = chain.usage;
  }
  if (last.ok()) {
    run.run.set_stop_reason(last->stop_reason());
    End(transaction, run, StateAfter(*last),
        last->has_error() ? last->error().message() : last->result());
  } else {
    const bool is_stopped = jobs::WasStopped(last.status());
    run.run.set_stop_reason(is_stopped ? v1::STOP_REASON_STOPPED
                            : absl::IsDeadlineExceeded(last.status())
                                ? v1::STOP_REASON_TIMED_OUT
                                : v1::STOP_REASON_ERROR);
    End(transaction, run,
        is_stopped ? v1::RUN_STATE_STOPPED : v1::RUN_STATE_FAILED,
        last.status().message());
  }
  OnRunEnded(transaction, run);
  return std::nullopt;
}

void Runner::JudgeRunsIn(Transaction& transaction, store::SessionKey session) {
  if (session == 0 || !may_have_unsettled_) return;
  for (RunRow& run : store::ListRunsPastTheirTurn(transaction, session)) {
    Judge(transaction, run);
  }
}

// The scheduler then calls EndOverdue, which also finds what has settled
// between the commit and its effect.
void Runner::NoteUnsettled(Transaction& transaction) {
  transaction.OnCommit([this] {
    may_have_unsettled_ = true;
    has_new_deadline_.Set();
  });
}

void Runner::OnAnnounced(Transaction& transaction, store::SessionKey session,
                         const v1::Event& event) {
  if (event.has_job_finished() || event.has_notice()) {
    JudgeRunsIn(transaction, session);
  } else if (event.has_goal_at_rest()) {
    OnGoalEnded(transaction, event.goal_at_rest());
  } else if (event.has_goal_cleared() &&
             store::IsUnderWay(event.goal_cleared())) {
    OnGoalEnded(transaction, event.goal_cleared());
  }
}

void Runner::OnTakeOver(Transaction& transaction,
                        const store::Unfinished& /*unfinished*/) {
  NoteUnsettled(transaction);
}

void Runner::OnGoalEnded(Transaction& transaction, const v1::Goal& goal) {
  if (!goal.caller().starts_with(kCallerPrefix)) return;
  for (RunRow& run : store::ListRunsInSession(
           transaction, KeyOf(transaction, goal.session_id()))) {
    if (run.run.state() != v1::RUN_STATE_STARTED || run.run.turn() > 0)
      continue;
    *run.run.mutable_usage() = goal.usage();
    const bool is_paused = goal.state() == v1::GOAL_STATE_PAUSED;
    End(transaction, run, StateAfter(goal),
        is_paused ? goal.pause_detail() : goal.summary());
    OnRunEnded(transaction, run);
    return;
  }
}

void Runner::OnRunEnded(Transaction& transaction, const RunRow& run) {
  ScheduleRow row = store::GetSchedule(transaction, run.schedule);
  if (run.run.state() == v1::RUN_STATE_SUCCEEDED) {
    row.schedule.set_failures(0);
  } else if (run.run.state() == v1::RUN_STATE_FAILED &&
             run.run.stop_reason() != v1::STOP_REASON_INTERRUPTED) {
    CountFailure(transaction, row, run.run);
  }
  // Each pass ends or starts the oldest. A failure may end the others too.
  while (true) {
    std::vector<RunRow> open = store::ListOpenRuns(transaction, row.key);
    if (open.empty() || open.front().run.state() != v1::RUN_STATE_WAITING)
      break;
    StartTurn(transaction, row, open.front());
  }
  store::SaveSchedule(transaction, row);
}

// What was said in a session goes with it.
absl::Status Runner::OnDelete(Transaction& transaction,
                              const store::SessionRow& row) {
  JudgeRunsIn(transaction, row.key);
  for (RunRow& run : store::ListRunsInSession(transaction, row.key)) {
    run.run.clear_summary();
    store::SaveRun(transaction, run);
  }
  return absl::OkStatus();
}

RunRow Runner::NewRun(Transaction& transaction, ScheduleRow& row,
                      std::optional<absl::Time> slot) {
  RunRow run{.schedule = row.key, .cwd = row.schedule.cwd()};
  run.run.set_schedule_id(row.schedule.schedule_id());
  run.run.set_kind(row.schedule.kind());
  run.run.set_run(++row.runs);
  *run.run.mutable_create_time() = ToProto(transaction.now());
  if (slot) {
    *run.run.mutable_slot_time() = ToProto(*slot);
    run.run.set_slots(1);
  }
  store::TrimRuns(transaction, row.key, row.runs - kKeptRuns);
  return run;
}

void Runner::Begin(Transaction& transaction, ScheduleRow& row, RunRow& run) {
  if (!IsTask(row.schedule)) {
    Deliver(transaction, row.schedule, run);
    return;
  }
  const std::vector<RunRow> open = store::ListOpenRuns(transaction, row.key);
  if (open.empty()) {
    StartTurn(transaction, row, run);
  } else if (row.schedule.if_overlapping() != v1::IF_OVERLAPPING_QUEUE) {
    Skip(transaction, run, v1::SKIP_REASON_OVERLAP,
         absl::StrCat("run ", open.front().run.run(), " had not ended"));
  } else if (open.size() > kMaxWaitingRuns) {
    Skip(transaction, run, v1::SKIP_REASON_OVERLAP,
         absl::StrCat(kMaxWaitingRuns, " runs were already waiting"));
  } else {
    run.run.set_state(v1::RUN_STATE_WAITING);
    store::SaveRun(transaction, run);
  }
}

void Runner::Deliver(Transaction& transaction, const v1::Schedule& schedule,
                     RunRow& run) {
  v1::Event event;
  v1::ReminderDue& due = *event.mutable_reminder_due();
  due.set_schedule_id(schedule.schedule_id());
  due.set_kind(schedule.kind());
  due.set_text(schedule.prompt());
  due.set_cwd(schedule.cwd());
  due.set_late(run.run.late());
  *due.mutable_due_time() =
      run.run.has_slot_time() ? run.run.slot_time() : run.run.create_time();
  sessions_.Announce(transaction, KeyOf(transaction, schedule.session_id()),
                     event);
  End(transaction, run, v1::RUN_STATE_DELIVERED, schedule.prompt());
}

void Runner::StartTurn(Transaction& transaction, ScheduleRow& row,
                       RunRow& run) {
  if (IsQueueFull(transaction)) {
    Skip(transaction, run, v1::SKIP_REASON_QUEUE_FULL,
         "the service's queue of turns was full");
    return;
  }
  const absl::StatusOr<v1::Turn> turn = Submit(transaction, row.schedule);
  if (!turn.ok()) {
    End(transaction, run, v1::RUN_STATE_FAILED, turn.status().message());
    CountFailure(transaction, row, run.run);
    return;
  }
  run.session = KeyOf(transaction, turn->session_id());
  run.run.set_state(v1::RUN_STATE_STARTED);
  run.run.set_session_id(turn->session_id());
  run.run.set_turn(turn->turn());
  store::SaveRun(transaction, run);
}

absl::StatusOr<v1::Turn> Runner::Submit(Transaction& transaction,
                                        const v1::Schedule& schedule) {
  if (schedule.has_goal()) return SetGoal(transaction, schedule);
  sessions::Origin origin{.caller = CallerOf(schedule)};
  // A caller may have narrowed the terms of the agent's session since.
  if (const auto maker =
          store::FindSession(transaction, schedule.agent_session_id())) {
    origin.ceiling = sessions::GetSettings(transaction, *maker);
  }
  return sessions_.Submit(transaction, ToRequest(schedule), origin);
}

// A schedule replaces no goal but a complete one, or its own that is paused.
absl::StatusOr<v1::Turn> Runner::SetGoal(Transaction& transaction,
                                         const v1::Schedule& schedule) {
  const v1::SetGoalRequest request = ToGoalRequest(schedule);
  RETURN_IF_ERROR(goals::CheckDefinition(request));
  const auto old =
      store::FindGoal(transaction, KeyOf(transaction, schedule.session_id()));
  if (old && old->goal.state() != v1::GOAL_STATE_COMPLETE &&
      (store::IsUnderWay(old->goal) ||
       old->goal.caller() != CallerOf(schedule))) {
    return Error(reason::kSessionBusy, "the session has an unfinished goal");
  }
  absl::StatusOr<v1::Goal> goal;
  transaction.Attempt([&](Transaction& part) {
    goal = goals_.Set(part, request, {.caller = CallerOf(schedule)});
    if (goal.ok() && !store::IsUnderWay(*goal)) {
      goal = absl::FailedPreconditionError(goal->pause_detail());
    }
    return goal.ok();
  });
  RETURN_IF_ERROR(goal.status());
  v1::Turn turn;
  turn.set_session_id(goal->session_id());
  return turn;
}

// A submitted turn is queued even if there is a free slot for it.
bool Runner::IsQueueFull(store::Snapshot& snapshot) const {
  const sessions::Policy& policy = sessions_.policy();
  return store::CountQueued(snapshot) + store::CountRunning(snapshot) >=
         int64_t{policy.max_queued_turns} + policy.max_live_turns;
}

void Runner::Skip(Transaction& transaction, RunRow& run, v1::SkipReason reason,
                  absl::string_view why) {
  run.run.set_skip_reason(reason);
  End(transaction, run, v1::RUN_STATE_SKIPPED, why);
}

void Runner::End(Transaction& transaction, RunRow& run, v1::RunState state,
                 absl::string_view summary) {
  run.run.set_state(state);
  run.run.set_summary(ToUtf8(Head(summary, kSummaryBytes)));
  *run.run.mutable_end_time() = ToProto(transaction.now());
  store::SaveRun(transaction, run);
  transaction.OnCommit([ended = run.run] { metrics::RecordRunEnd(ended); });
  if (state == v1::RUN_STATE_DELIVERED) return;
  v1::Event event;
  event.set_session_id(run.run.session_id());
  *event.mutable_run_finished() = run.run;
  sessions_.Announce(transaction, 0, event);
}

void Runner::CountFailure(Transaction& transaction, ScheduleRow& row,
                          const v1::ScheduleRun& run) {
  v1::Schedule& schedule = row.schedule;
  schedule.set_failures(schedule.failures() + 1);
  const int most = schedule.has_max_failures() ? schedule.max_failures()
                                               : kDefaultMaxFailures;
  if (most == 0 || schedule.failures() < most) return;
  Pause(transaction, row,
        schedule.failures() == 1
            ? absl::StrCat("a run failed: ", run.summary())
            : absl::StrCat(
                  schedule.failures(),
                  " runs in a row failed, the last with: ", run.summary()));
}

}  // namespace grokd::schedules
