#include "service/turns/live_turn.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "service/async/retry.h"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/events/life_cycle.h"
#include "service/metrics/metrics.h"
#include "service/terms/resolve.h"

namespace grokd::turns {
namespace {

// After its final line the CLI saves the session, which takes some 60 ms. It
// gets this long to exit, or the shorter time if the turn is being stopped. The
// shorter time is also how long it gets to cancel a turn in ACP.
constexpr absl::Duration kExitPatience = absl::Seconds(5);
constexpr absl::Duration kStopPatience = absl::Milliseconds(500);

grok::Ending TimedOut(absl::string_view what, absl::Duration limit) {
  return {v1::STOP_REASON_TIMED_OUT, v1::ERROR_KIND_LIMIT,
          absl::StrCat(what, " of ", absl::FormatDuration(limit))};
}

grok::Ending StoreFailed(const absl::Status& failure) {
  return {v1::STOP_REASON_ERROR, v1::ERROR_KIND_SERVICE,
          std::string(failure.message())};
}

bool IsOutOfDescriptors(const absl::Status& error) {
  return absl::StrContains(error.message(), std::strerror(EMFILE));
}

}  // namespace

LiveTurn::LiveTurn(const Runtime& runtime, WarmPool& pool, StartedTurn turn)
    : runtime_(runtime),
      loop_(runtime.loop),
      pool_(pool),
      turn_(std::move(turn)),
      conversation_{turn_.session.grok_thread_id(), turn_.session.cwd()},
      writer_(loop_, runtime.store, runtime.events, turn_.key.session),
      approvals_(runtime_, turn_, writer_),
      deadline_(loop_.After(FromProto(turn_.spec.timeout()))) {}

void LiveTurn::Enter(State next) {
  using enum State;
  constexpr std::pair<State, State> kTransitions[] = {
      {kLaunching, kRunning},    // It has a process.
      {kLaunching, kAbandoned},  // Stop.
      {kRunning, kCancelling},   // Stop, or a limit.
      {kRunning, kSettling},     // The turn is over, and has `keep_warm`.
      {kRunning, kKilling},      // The turn is over.
      {kRunning, kGone},         // The CLI has exited.
      {kCancelling, kSettling},  // The CLI ended the turn, with `keep_warm`.
      {kCancelling, kKilling},   // It ended the turn, or took too long.
      {kCancelling, kGone},      // It has exited.
      {kSettling, kKept},        // The turn left nothing running.
      {kSettling, kKilling},     // It left something.
      {kKilling, kGone},         // The processes have ended.
      {kGone, kLaunching},       // A kept process died before it read the turn.
  };
  if (std::ranges::count(kTransitions, std::pair(state_, next)) == 0) {
    std::abort();
  }
  state_ = next;
}

Task<LiveTurn::Result> LiveTurn::Run() {
  const bool is_reused = co_await Reuse();
  if (is_reused) co_await Follow();
  if (state_ == State::kGone && !stopped_for_ && !run_->MayHaveBegun()) {
    process_ = {};
    Enter(State::kLaunching);
  }
  absl::Status launched;
  if (state_ == State::kLaunching) launched = co_await Launch();
  if (state_ == State::kRunning) co_await Follow();
  approvals_.Close();

  Result result;
  result.outcome = co_await Conclude(launched);
  result.last_events = co_await writer_.Finish();
  if (state_ == State::kKept) {
    pool_.Keep(conversation_.id, std::exchange(process_, {}),
               FromProto(turn_.spec.keep_warm()));
  }
  co_return result;
}

void LiveTurn::Stop(grok::Ending why) {
  if (state_ == State::kLaunching) {
    stopped_for_ = std::move(why);
    Enter(State::kAbandoned);
    abandoned_.Set();
  } else if (state_ == State::kRunning) {
    stopped_for_ = std::move(why);
    Enter(State::kCancelling);
    approvals_.Close();
    kill_at_ =
        loop_.After(run_->Cancel() ? kStopPatience : absl::ZeroDuration());
    prodded_.Notify();
  }
}

Task<absl::Status> LiveTurn::Approve(v1::ApproveRequest request,
                                     std::string caller) {
  CO_ASSIGN_OR_RETURN(const Approvals::Answer answer,
                      approvals_.Resolve(request, caller));
  const auto remember = [&](store::Transaction& transaction) {
    store::SessionRow row = store::GetSession(transaction, turn_.key.session);
    row.session.add_approved_tools(answer.new_grant);
    store::SaveSession(transaction, row);
    return absl::OkStatus();
  };
  absl::Status status;
  if (!answer.new_grant.empty())
    status = co_await runtime_.store.Write(remember);
  status.Update(co_await writer_.Sync());
  if (!status.ok()) Stop(StoreFailed(status));
  if (state_ != State::kRunning) co_return status;

  if (request.decision() == v1::DECISION_DENY) {
    run_->Deny(answer.request_id, request.message());
  } else {
    run_->Allow(answer.request_id);
  }
  active_at_ = loop_.clock().SteadyNow();
  prodded_.Notify();
  co_return status;
}

Task<std::vector<v1::Approval>> LiveTurn::ListApprovals() {
  std::vector<v1::Approval> list = approvals_.List();
  if (list.empty()) co_return list;
  const absl::Status status = co_await writer_.Sync();
  if (!status.ok()) list.clear();
  co_return list;
}

std::optional<Agent> LiveTurn::FindAgent(absl::string_view token_digest) {
  if (!DigestsEqual(process_.token_digest, token_digest)) return std::nullopt;
  if (!agent_) {
    agent_ = {turn_.session.session_id(), turn_.key.number, turn_.session.cwd(),
              terms::Inherited(turn_.spec)};
  }
  return agent_;
}

Task<bool> LiveTurn::Reuse() {
  if (state_ != State::kLaunching || !pool_.Has(conversation_.id)) {
    co_return false;
  }
  run_ = runtime_.cli.NewRun(conversation_, turn_.spec, turn_.key.number,
                             turn_.record.cli_version());
  const std::string description =
      co_await loop_.Offload([&] { return run_->PrepareReuse(); });
  if (state_ != State::kLaunching) co_return false;
  std::optional<grok::Process> kept = pool_.Take(conversation_.id, description);
  if (!kept) co_return false;
  process_ = *std::move(kept);
  Begin();
  co_return true;
}

// A lack of descriptors passes, and would otherwise fail the whole queue.
Task<absl::Status> LiveTurn::Launch() {
  co_await pool_.End(conversation_.id);
  const auto attempt = [&] { return TryToLaunch(); };
  const auto should_retry = [&](const absl::Status& error) {
    return IsOutOfDescriptors(error) && !loop_.HasPassed(deadline_);
  };
  co_return co_await Retry(loop_, abandoned_, attempt, should_retry);
}

Task<absl::Status> LiveTurn::TryToLaunch() {
  run_ = runtime_.cli.NewRun(conversation_, turn_.spec, turn_.key.number,
                             turn_.record.cli_version());
  const std::string token = NewSecret();
  CO_ASSIGN_OR_RETURN(grok::Launch launch, co_await loop_.Offload([&] {
    return run_->PrepareLaunch(token);
  }));
  if (state_ != State::kLaunching) co_return absl::OkStatus();
  CO_ASSIGN_OR_RETURN(process_.child,
                      runtime_.supervisor.Start(launch.command));
  process_.token_digest = Sha256(token);
  process_.description = std::move(launch.description);
  if (!launch.resumes && turn_.session.usage().total_tokens() > 0) {
    AddEvent(events::NoticeEvent(
        v1::NOTICE_KIND_HISTORY_LOST,
        "the CLI's transcript is gone, so the conversation starts afresh"));
  }
  Begin();
  co_return absl::OkStatus();
}

void LiveTurn::Begin() {
  Enter(State::kRunning);
  active_at_ = loop_.clock().SteadyNow();
  run_->Begin(process_);
}

Task<> LiveTurn::Follow() {
  process::Child& child = *process_.child;
  while (!child.done()) {
    ReadOutput();
    if (child.exit()) continue;
    const Deadline next = Step();
    if (state_ != State::kSettling) {
      co_await WaitFor(loop_, next, child.changed(), writer_.changed(),
                       prodded_);
      continue;
    }
    const bool is_reusable = co_await run_->IsReusable();
    if (is_reusable) co_return Enter(State::kKept);
    Kill();
  }
  Enter(State::kGone);
}

void LiveTurn::ReadOutput() {
  process::Child& child = *process_.child;
  // Once the processes are gone, no more is left than a pipe holds.
  const bool waits_for_disk = writer_.is_full() && !child.exit();
  const absl::string_view bytes = waits_for_disk ? "" : child.Read();
  if (waits_for_disk || !bytes.empty()) active_at_ = loop_.clock().SteadyNow();
  if (bytes.empty()) return;
  const absl::Time now = loop_.Now();
  if (!std::exchange(has_had_output_, true)) {
    metrics::RecordFirstEvent(now - FromProto(turn_.record.start_time()));
  }
  run_->translator().Feed(bytes, now, writer_.batch());
  writer_.Flush();
}

Deadline LiveTurn::Step() {
  if (state_ == State::kKilling) return kNever;
  Deadline next = Respond();
  if (run_->IsOver()) {
    if (FromProto(turn_.spec.keep_warm()) > absl::ZeroDuration()) {
      Enter(State::kSettling);
    } else {
      Kill();
    }
    return kNever;
  }
  if (state_ == State::kRunning) next = std::min(next, EnforceLimits());
  if (state_ == State::kRunning) return next;
  if (!loop_.HasPassed(kill_at_)) return kill_at_;
  Kill();
  return kNever;
}

Deadline LiveTurn::Respond() {
  if (run_->IsWaiting()) active_at_ = loop_.clock().SteadyNow();
  const Deadline next = run_->Advance();
  bool has_events = false;
  for (grok::PermissionRequest& request : run_->TakePermissionRequests()) {
    const std::string id = request.id;
    if (approvals_.Receive(std::move(request))) run_->Allow(id);
    has_events = true;
  }
  for (const std::string& id : approvals_.Expire()) {
    run_->Deny(id, "");
    has_events = true;
  }
  if (has_events) writer_.Flush();
  return std::min(next, approvals_.next_expiry());
}

Deadline LiveTurn::EnforceLimits() {
  const absl::Duration idle_timeout = FromProto(turn_.spec.idle_timeout());
  const absl::Duration patience =
      run_->translator().summary().is_at_end ? kExitPatience : idle_timeout;
  const absl::Duration silence =
      absl::FromChrono(loop_.clock().SteadyNow() - active_at_);
  const Deadline idle_deadline =
      run_->IsWaiting() ? kNever : loop_.After(patience - silence);

  if (auto breach = run_->FindBreach(process_.child->errors())) {
    Stop(*std::move(breach));
  } else if (!writer_.failure().ok()) {
    Stop(StoreFailed(writer_.failure()));
  } else if (loop_.HasPassed(deadline_)) {
    Stop(TimedOut("the turn reached its timeout",
                  FromProto(turn_.spec.timeout())));
  } else if (loop_.HasPassed(idle_deadline)) {
    Stop(TimedOut("the CLI was silent for the idle_timeout", idle_timeout));
  }
  return std::min(deadline_, idle_deadline);
}

void LiveTurn::Kill() {
  Enter(State::kKilling);
  approvals_.Close();
  process_.child->End();
}

Task<grok::Outcome> LiveTurn::Conclude(absl::Status launched) {
  grok::Evidence evidence;
  if (process_.child != nullptr) {
    run_->translator().Finish(loop_.Now(), writer_.batch());
    const process::Exit still_running{process::Exit::Kind::kExited};
    evidence.exit = process_.child->exit().value_or(still_running);
    evidence.errors = process_.child->errors();
    evidence.breach = run_->FindBreach(evidence.errors);
    if (run_->WasCutShort(evidence.exit)) evidence.imposed = stopped_for_;
  }
  if (run_ != nullptr) {
    const std::vector<v1::Event> notices =
        co_await loop_.Offload([&] { return run_->Inspect(evidence); });
    for (const v1::Event& notice : notices) AddEvent(notice);
  }
  if (process_.child != nullptr) {
    co_return grok::Judge(turn_.spec, run_->translator().summary(), evidence);
  }
  const grok::Ending failure{v1::STOP_REASON_ERROR, v1::ERROR_KIND_LAUNCH,
                             std::string(launched.message())};
  co_return grok::ToOutcome(stopped_for_.value_or(failure));
}

void LiveTurn::AddEvent(const v1::Event& event) {
  writer_.batch().Stamp(loop_.Now(), turn_.key.number);
  writer_.batch().Add(event);
}

}  // namespace grokd::turns
