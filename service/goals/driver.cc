#include "service/goals/driver.h"

#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/events/usage.h"
#include "service/goals/answers.h"
#include "service/goals/prompts.h"
#include "service/jobs/chain.h"
#include "service/jobs/records.h"
#include "service/sessions/admission.h"
#include "service/sessions/lookup.h"
#include "service/terms/resolve.h"

namespace grokd::goals {
namespace {

using store::GoalRow;
using store::IsUnderWay;
using store::SessionKey;
using store::Transaction;

constexpr absl::string_view kCallerPrefix = "goal:";

std::string CallerOf(const v1::Goal& goal) {
  return absl::StrCat(kCallerPrefix, goal.goal_id());
}

// The state of a goal that is under way.
v1::GoalState PhaseOf(const v1::Goal& goal) {
  if (goal.steps().empty()) return v1::GOAL_STATE_PLANNING;
  return goal.claimed() ? v1::GOAL_STATE_VERIFYING : v1::GOAL_STATE_ACTIVE;
}

bool Awaits(const v1::Goal& goal, const v1::Turn& turn) {
  return goal.activity().session_id() == turn.session_id() &&
         goal.activity().turn() == turn.turn();
}

bool IsWakeUp(const v1::Turn& turn) { return turn.wake_chain() > 0; }

void StartTally(v1::Goal& goal, absl::Time now) {
  goal.clear_tally();
  *goal.mutable_tally()->mutable_start_time() = ToProto(now);
}

void CountFailure(v1::Goal& goal, absl::string_view why) {
  goal.mutable_tally()->set_failures(goal.tally().failures() + 1);
  goal.mutable_tally()->set_last_failure(ToUtf8(why));
}

void CountRound(v1::Goal& goal) {
  goal.set_rounds(goal.rounds() + 1);
  goal.mutable_tally()->set_rounds(goal.tally().rounds() + 1);
}

void CountUsage(v1::Goal& goal, const v1::Usage& usage) {
  events::AddUsage(*goal.mutable_usage(), usage);
  goal.mutable_tally()->set_tokens(goal.tally().tokens() +
                                   usage.total_tokens());
}

// What the goal makes of the last turn of the chain that it was waiting for.
// `newest_turn` is that of the goal's session.
std::optional<Halt> Conclude(v1::Goal& goal, const v1::Turn& turn,
                             int newest_turn, absl::Time now) {
  const v1::GoalState phase = PhaseOf(goal);
  goal.clear_activity();
  if (turn.state() == v1::TURN_STATE_STOPPED) {
    // Stop would have paused the goal, so the round made way for a caller.
    if (phase == v1::GOAL_STATE_ACTIVE) return std::nullopt;
    return Halt{v1::GOAL_PAUSE_REASON_STOPPED,
                "its planner or verifier was stopped"};
  }
  const auto take = phase == v1::GOAL_STATE_PLANNING ? TakePlan
                    : phase == v1::GOAL_STATE_ACTIVE ? TakeCheckpoint
                                                     : TakeVerdict;
  if (const absl::Status status = take(turn, goal); !status.ok()) {
    CountFailure(goal, status.message());
    if (phase != v1::GOAL_STATE_PLANNING ||
        turn.stop_reason() == v1::STOP_REASON_INTERRUPTED) {
      return std::nullopt;
    }
    return FindExhaustion(goal, now).value_or(
        Halt{v1::GOAL_PAUSE_REASON_NO_PLAN,
             absl::StrCat("planning failed: ", status.message())});
  }
  goal.mutable_tally()->clear_failures();
  goal.mutable_tally()->clear_last_failure();
  if (phase != v1::GOAL_STATE_VERIFYING) return std::nullopt;
  if (!goal.verdict().met()) {
    goal.set_claimed(false);
    CountGaps(goal);
  } else if (goal.verified_turn() == newest_turn) {
    goal.set_claimed(false);
    goal.set_state(v1::GOAL_STATE_COMPLETE);
  }
  return std::nullopt;
}

// Concludes the goal's turn, if it has ended and its chain has settled. The
// goal's own limit on time applies, and not the turn's.
std::optional<Halt> ConcludeIfSettled(store::Snapshot& snapshot, GoalRow& row) {
  v1::Goal& goal = row.goal;
  if (goal.activity().turn() == 0) return std::nullopt;
  const SessionKey session =
      store::FindSession(snapshot, goal.activity().session_id())
          .value_or(store::SessionRow())
          .key;
  const auto first =
      store::FindTurn(snapshot, {session, goal.activity().turn()});
  if (!first) {  // It expired while its jobs ran.
    goal.clear_activity();
    return std::nullopt;
  }
  if (!sessions::HasEnded(*first)) return std::nullopt;
  const auto last = jobs::FindOutcome(
      jobs::ReadChain(snapshot, session, *first), absl::InfinitePast());
  if (!last) return std::nullopt;
  if (last->ok()) {
    const int newest_turn =
        store::GetSession(snapshot, row.session).session.num_turns();
    return Conclude(goal, **last, newest_turn, snapshot.now());
  }
  goal.clear_activity();
  if (!jobs::WasStopped(last->status()))
    CountFailure(goal, last->status().message());
  return std::nullopt;
}

// A running job whose end will wake the session, if there is one.
std::string FindAwaitedJob(store::Snapshot& snapshot, SessionKey session) {
  for (const store::JobRow& row : store::ListWakingJobs(snapshot, session)) {
    if (jobs::IsRunning(row.job)) return row.job.job_id();
  }
  return "";
}

// Whether the activity is a turn that has ended, and is left only as its chain.
bool HasEnded(store::Snapshot& snapshot, const v1::GoalActivity& activity) {
  const auto session = store::FindSession(snapshot, activity.session_id());
  if (!session) return false;
  const auto turn = store::FindTurn(snapshot, {session->key, activity.turn()});
  return turn && sessions::HasEnded(*turn);
}

terms::TurnSpec SettingsOf(store::Snapshot& snapshot, const GoalRow& row) {
  return sessions::GetSettings(snapshot,
                               store::GetSession(snapshot, row.session));
}

std::optional<Halt> IfRefused(const absl::Status& status) {
  if (status.ok()) return std::nullopt;
  return Halt{v1::GOAL_PAUSE_REASON_REFUSED, ToUtf8(status.message())};
}

bool IsSameRequest(const GoalRow& a, const GoalRow& b) {
  return a.goal.objective() == b.goal.objective() &&
         a.goal.check_command() == b.goal.check_command() &&
         Digest(a.goal.limits()) == Digest(b.goal.limits()) &&
         Digest(a.options) == Digest(b.options);
}

}  // namespace

absl::StatusOr<v1::Goal> Driver::Set(Transaction& transaction,
                                     const v1::SetGoalRequest& request,
                                     const sessions::Origin& origin) {
  v1::RunRequest options = request.options();
  options.set_session_id(request.session_id());
  options.set_cwd(request.cwd());
  ASSIGN_OR_RETURN(
      const sessions::Admitted admitted,
      sessions_.OpenSession(transaction, std::move(options), origin));
  const store::SessionRow& session = admitted.row;
  const bool has_check = !SkipSpace(request.check_command()).empty();
  if (has_check && admitted.spec.access() == v1::ACCESS_READ_ONLY) {
    return InvalidField("check_command", "cannot run in a read-only session");
  }

  // The goal keeps these terms even if the session's are later widened.
  GoalRow row{.session = session.key,
              .options = terms::KeepOnly(terms::ToRequest(admitted.spec),
                                         terms::kInGoals)};
  row.options.clear_trust_folder();  // The session holds these two for good.
  row.options.clear_agent();
  *row.options.mutable_labels() = request.options().labels();
  v1::Goal& goal = row.goal;
  goal.set_goal_id(NewUuid());
  goal.set_session_id(session.session.session_id());
  goal.set_cwd(session.session.cwd());
  goal.set_caller(origin.caller);
  goal.set_objective(request.objective());
  if (has_check) goal.set_check_command(request.check_command());
  *goal.mutable_limits() = WithDefaults(request.limits());
  StartTally(goal, transaction.now());
  *goal.mutable_create_time() = goal.tally().start_time();
  if (const auto old = store::FindGoal(transaction, row.session)) {
    if (IsUnderWay(old->goal) && IsSameRequest(*old, row)) return old->goal;
    Clear(transaction, *old);
  }
  Advance(transaction, row);
  return std::move(goal);
}

void Driver::Pause(Transaction& transaction, GoalRow& row, const Halt& halt) {
  v1::Goal& goal = row.goal;
  if (!IsUnderWay(goal)) return;
  const v1::GoalActivity activity = goal.activity();
  goal.clear_activity();
  goal.clear_awaited_job_id();
  goal.set_state(v1::GOAL_STATE_PAUSED);
  goal.set_pause_reason(halt.reason);
  goal.set_pause_detail(halt.detail);
  Save(transaction, row);
  Abandon(transaction, activity);
}

void Driver::Resume(Transaction& transaction, GoalRow& row) {
  v1::Goal& goal = row.goal;
  if (goal.state() != v1::GOAL_STATE_PAUSED) return;
  goal.set_state(PhaseOf(goal));
  goal.clear_pause_reason();
  goal.clear_pause_detail();
  goal.clear_verified_turn();  // Anyone may have changed the files meanwhile.
  StartTally(goal, transaction.now());
  Advance(transaction, row);
}

void Driver::Clear(Transaction& transaction, const GoalRow& row) {
  store::DeleteGoal(transaction, row.session);
  v1::Event event;
  *event.mutable_goal_cleared() = row.goal;
  sessions_.Announce(transaction, row.session, event);
  Abandon(transaction, row.goal.activity());
}

void Driver::OnTurnEnded(Transaction& transaction, SessionKey session,
                         const v1::Turn& turn) {
  std::optional<GoalRow> row;
  absl::string_view goal_id = turn.caller();
  if (absl::ConsumePrefix(&goal_id, kCallerPrefix)) {
    row = store::FindGoalById(transaction, goal_id);
  }
  const bool is_own = row.has_value();
  if (!row) row = store::FindGoal(transaction, session);
  if (!row) return;
  if (is_own || (IsWakeUp(turn) && IsUnderWay(row->goal))) {
    CountUsage(row->goal, turn.usage());
  }
  if (Awaits(row->goal, turn) && turn.has_start_time() &&
      PhaseOf(row->goal) == v1::GOAL_STATE_ACTIVE) {
    CountRound(row->goal);
  }
  Advance(transaction, *row);
}

// To stop one's own turn by its number is not to stop the goal.
void Driver::OnStop(Transaction& transaction, sessions::StopCall& call) {
  std::optional<GoalRow> row = store::FindGoal(transaction, call.session);
  if (!row) return;
  const auto target = store::FindTurn(transaction, {call.session, call.turn});
  const bool is_for_goal =
      call.turn == 0 || (target && !sessions::HasEnded(*target) &&
                         (Awaits(row->goal, *target) || IsWakeUp(*target)));
  if (!is_for_goal) {
    Advance(transaction, *row);  // That turn's jobs will wake nobody now.
    return;
  }
  const v1::GoalActivity& activity = row->goal.activity();
  if (row->goal.has_activity() &&
      activity.session_id() != row->goal.session_id()) {
    call.has_stopped_other_work = true;
    if (activity.turn() > 0)
      call.other_turns.emplace_back(activity.session_id(), activity.turn());
  }
  Pause(transaction, *row,
        {v1::GOAL_PAUSE_REASON_STOPPED, "its session was stopped"});
}

absl::Status Driver::OnDelete(Transaction& transaction,
                              const store::SessionRow& row) {
  const std::optional<GoalRow> goal = store::FindGoal(transaction, row.key);
  if (goal && IsUnderWay(goal->goal)) {
    return Error(reason::kSessionBusy,
                 "the session's goal is under way; call ClearGoal first");
  }
  store::DeleteGoal(transaction, row.key);
  return absl::OkStatus();
}

void Driver::OnTakeOver(Transaction& transaction,
                        const store::Unfinished& /*unfinished*/) {
  transaction.OnCommit([this] { has_new_deadline_.Set(); });
}

bool Driver::GivesWay(const v1::Turn& turn) const {
  return absl::StartsWith(turn.caller(), kCallerPrefix);
}

void Driver::OnAnnounced(Transaction& transaction, SessionKey session,
                         const v1::Event& event) {
  if (!event.has_job_finished()) return;
  const v1::Job& job = event.job_finished();
  std::optional<GoalRow> row = store::FindGoal(transaction, session);
  if (!row) return;
  v1::Goal& goal = row->goal;
  if (goal.activity().job_id() == job.job_id()) {
    goal.clear_activity();
    if (job.state() == v1::JOB_STATE_CANCELLED) {
      Pause(transaction, *row,
            {v1::GOAL_PAUSE_REASON_STOPPED, "its check was cancelled"});
      return;
    }
    if (job.state() == v1::JOB_STATE_LOST) {
      CountFailure(goal, "the check was lost");
    } else {
      // The event has only the start of the command, and none of the output.
      *goal.mutable_check() = store::FindJob(transaction, job.job_id())
                                  .value_or(store::JobRow())
                                  .job;
      goal.mutable_check()->set_command(job.command());
    }
  }
  Advance(transaction, *row);
}

void Driver::Advance(Transaction& transaction, GoalRow& row) {
  if (const std::optional<Halt> halt = ConcludeIfSettled(transaction, row)) {
    Pause(transaction, row, *halt);
    return;
  }
  if (IsUnderWay(row.goal)) {
    row.goal.set_state(PhaseOf(row.goal));
    if (const std::optional<Halt> halt = StartNext(transaction, row)) {
      Pause(transaction, row, *halt);
      return;
    }
  }
  Save(transaction, row);
}

std::optional<Halt> Driver::StartNext(Transaction& transaction, GoalRow& row) {
  v1::Goal& goal = row.goal;
  if (auto halt = FindExhaustion(goal, transaction.now())) return halt;
  if (goal.has_activity() && !HasEnded(transaction, goal.activity()))
    return std::nullopt;
  const v1::Session session =
      store::GetSession(transaction, row.session).session;
  goal.set_awaited_job_id(FindAwaitedJob(transaction, row.session));
  if (goal.has_activity() || sessions::IsBusy(session) ||
      !goal.awaited_job_id().empty()) {
    return std::nullopt;
  }
  if (goal.state() == v1::GOAL_STATE_PLANNING) {
    return IfRefused(StartTurn(transaction, row, PlannerRequest(row)));
  }
  if (goal.state() == v1::GOAL_STATE_ACTIVE) {
    if (auto halt = FindObstacleToRound(goal)) return halt;
    return IfRefused(StartTurn(transaction, row, RoundRequest(row)));
  }
  if (goal.verified_turn() != session.num_turns()) {
    if (auto halt = FindObstacleToVerification(goal)) return halt;
    goal.set_verified_turn(session.num_turns());
    goal.set_verifications(goal.verifications() + 1);
    goal.mutable_tally()->set_verifications(goal.tally().verifications() + 1);
    goal.clear_check();
  }
  if (goal.check_command().empty() || goal.has_check()) {
    return IfRefused(StartTurn(transaction, row, VerifierRequest(row)));
  }
  return IfRefused(StartCheck(transaction, row));
}

absl::Status Driver::StartTurn(Transaction& transaction, GoalRow& row,
                               v1::RunRequest request) {
  v1::Goal& goal = row.goal;
  KeepToBudget(goal, request);
  // A review has a session of its own, which the goal's must still bind.
  const sessions::Origin origin{.caller = CallerOf(goal),
                                .ceiling = SettingsOf(transaction, row),
                                .shares_directory = true};
  ASSIGN_OR_RETURN(const v1::Turn turn,
                   sessions_.Submit(transaction, std::move(request), origin));
  goal.mutable_activity()->set_session_id(turn.session_id());
  goal.mutable_activity()->set_turn(turn.turn());
  return absl::OkStatus();
}

// The agent can edit what the check runs, so it is confined as the agent's own
// jobs are.
absl::Status Driver::StartCheck(Transaction& transaction, GoalRow& row) {
  v1::Goal& goal = row.goal;
  const terms::TurnSpec settings = SettingsOf(transaction, row);
  ASSIGN_OR_RETURN(
      const terms::Resolution round,
      terms::Resolve(row.options, {.session = &settings,
                                   .sets_terms = false,
                                   .defaults = sessions_.defaults()}));
  v1::StartJobRequest request;
  request.set_command(goal.check_command());
  request.set_session_id(goal.session_id());
  request.set_notify(v1::NOTIFY_MANUAL);
  *request.mutable_timeout() = round.spec.timeout();
  const sessions::Requester requester{
      CallerOf(goal),
      sessions::Agent{.session_id = goal.session_id(),
                      .inherited = terms::Inherited(round.spec)}};
  ASSIGN_OR_RETURN(const store::JobRow check,
                   jobs_.Admit(transaction, request, requester, {}));
  goal.mutable_activity()->set_job_id(check.job.job_id());
  return absl::OkStatus();
}

void Driver::Abandon(Transaction& transaction,
                     const v1::GoalActivity& activity) {
  if (!activity.job_id().empty()) {
    jobs_.Cancel(transaction, activity.job_id());
  } else if (activity.turn() > 0 && !HasEnded(transaction, activity)) {
    sessions_.StopTurn(transaction, {activity.session_id(), activity.turn()});
  }
}

void Driver::Save(Transaction& transaction, GoalRow& row) {
  v1::Goal& goal = row.goal;
  const v1::Goal before =
      store::FindGoal(transaction, row.session).value_or(GoalRow()).goal;
  if (Digest(before) == Digest(goal)) return;
  *goal.mutable_update_time() = ToProto(transaction.now());
  store::SaveGoal(transaction, row, DeadlineOf(goal));
  v1::Event event;
  *event.mutable_goal_changed() = goal;
  sessions_.Announce(transaction, row.session, event);
  if (DeadlineOf(goal) != DeadlineOf(before)) {
    transaction.OnCommit([this] { has_new_deadline_.Set(); });
  }
  if (before.state() == goal.state()) return;
  transaction.OnCommit([id = goal.session_id(), state = goal.state()] {
    LogInfo("goal_changed",
            {{"session", id}, {"state", v1::GoalState_Name(state)}});
  });
  if (IsUnderWay(goal)) return;
  v1::Event at_rest;
  at_rest.set_session_id(goal.session_id());
  *at_rest.mutable_goal_at_rest() = goal;
  sessions_.Announce(transaction, 0, at_rest);
}

}  // namespace grokd::goals
