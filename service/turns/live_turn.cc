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
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/events/life_cycle.h"
#include "service/grok/confinement.h"
#include "service/metrics/metrics.h"
#include "service/sandbox/blocked.h"
#include "service/sandbox/git_guard.h"
#include "service/terms/resolve.h"
#include "service/turns/enforcement.h"
#include "service/turns/reattachment.h"
#include "service/turns/recovery.h"

namespace grokd::turns {
namespace {

using Reach = process::Child::Reach;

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

grok::Ending Abandoned() {
  return {v1::STOP_REASON_INTERRUPTED, v1::ERROR_KIND_SERVICE,
          "the turn was ended because no service came back for it within "
          "--reattach_within, or because its host was taken out of service"};
}

absl::Duration TimeLeft(const StartedTurn& turn, absl::Time now) {
  const absl::Duration timeout = FromProto(turn.spec.timeout());
  if (!turn.is_resumed) return timeout;
  return std::min(timeout, FromProto(turn.record.start_time()) + timeout - now);
}

Task<> RemoveFolders(Loop& loop, std::vector<Path> folders) {
  co_await loop.Offload([&] {
    for (const Path& folder : folders) RemoveTree(folder).IgnoreError();
    return true;
  });
}

// Once a turn's processes are gone or idle: returns what its caller is to be
// told of its sandbox. The commands that go on as `jobs` stay guarded. Blocks.
std::vector<v1::Event> LeaveSandbox(const sandbox::Policy& policy,
                                    const sandbox::Work& work,
                                    const grok::StreamSummary& stream,
                                    const std::vector<v1::Job>& jobs) {
  for (const v1::Job& job : jobs) {
    sandbox::Work command = work;
    command.id = job.job_id();
    if (const absl::Status status = GuardGit(policy, command); !status.ok()) {
      LogError("git_not_guarded", {{"error", status.message()}});
    }
  }
  std::vector<v1::Event> notices =
      ExplainBlocked(policy, work, stream.file_errors);
  for (v1::Event& notice :
       UndoGitChanges(policy, work.id, stream.has_called_tools)) {
    notices.push_back(std::move(notice));
  }
  return notices;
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
      conversation_{turn_.session.grok_thread_id(), turn_.session.cwd(),
                    !turn_.session.labels().contains(kReviewLabel)},
      writer_(loop_, runtime.store, runtime.events, turn_.key.session),
      approvals_(runtime_, turn_, writer_),
      commands_(runtime_),
      gateway_(loop_, turn_.key.number),
      state_(turn_.is_resumed ? State::kResuming : State::kLaunching),
      deadline_(loop_.After(TimeLeft(turn_, loop_.Now()))) {
  if (turn_.child == nullptr) return;
  KeeperNote note;
  note.ParseFromString(turn_.child->note());
  *turn_.spec.mutable_mcp_servers() = note.mcp_servers();
  process_ = Bookmark::ProcessOf(note, std::move(turn_.child));
  earlier_lines_ = note.earlier_lines();
  stopped_for_ = bookmark_.emplace(std::move(note), process_).stop();
  has_had_output_ = true;
}

void LiveTurn::Enter(State next) {
  using enum State;
  constexpr std::pair<State, State> kTransitions[] = {
      {kResuming, kRunning},     // An earlier service launched it.
      {kResuming, kLaunching},   // None did.
      {kResuming, kLeft},        // The store fails, and the service is going.
      {kRunning, kLeft},         // Leave.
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

Task<std::optional<LiveTurn::Result>> LiveTurn::Run() {
  if (state_ == State::kResuming) co_await Resume();
  if (state_ == State::kLaunching) co_await Reuse();
  if (process_.child != nullptr) co_await Follow();
  if (state_ == State::kGone && !stopped_for_ &&
      bookmark_->note().is_reused() && !process_.child->was_abandoned() &&
      !run_->MayHaveBegun()) {
    earlier_lines_ += run_->translator().lines();
    std::exchange(process_, {}).child->Release();
    Enter(State::kLaunching);
    (co_await writer_.Sync()).IgnoreError();
  }
  absl::Status launched;
  if (state_ == State::kLaunching) {
    launched = co_await Launch();
    if (process_.child != nullptr) co_await Follow();
  }
  if (state_ != State::kLeft) co_return co_await Conclude(launched);

  approvals_.Leave();
  (co_await writer_.Sync()).IgnoreError();
  co_await writer_.Finish();
  co_return std::nullopt;
}

void LiveTurn::OnStored() {
  if (state_ == State::kGone) process_.child->Release();
  if (state_ != State::kKept) return;
  const absl::Duration keep_warm = FromProto(turn_.spec.keep_warm());
  bookmark_->NoteIdle(loop_.Now() + keep_warm);
  pool_.Keep(conversation_.id, std::exchange(process_, {}), keep_warm);
  if (spent_folders_.empty()) return;
  loop_.Spawn(RemoveFolders(loop_, std::move(spent_folders_)));
}

void LiveTurn::Leave() {
  is_leaving_ = true;
  abandoned_.Set();
  prodded_.Notify();
}

void LiveTurn::Stop(grok::Ending why) {
  was_told_to_stop_ |= why.reason == v1::STOP_REASON_STOPPED;
  if (state_ == State::kResuming) {
    if (why.reason == v1::STOP_REASON_INTERRUPTED) abandoned_.Set();
    if (stopped_for_) return;
    stopped_for_ = std::move(why);
    // The store may be what holds it up, and the agent must not go on
    // meanwhile.
    if (process_.child == nullptr) return;
    bookmark_->NoteStop(*stopped_for_);
    process_.child->End(Reach::kEverything);
  } else if (state_ == State::kLaunching) {
    stopped_for_ = std::move(why);
    Enter(State::kAbandoned);
    abandoned_.Set();
  } else if (state_ == State::kRunning) {
    bookmark_->NoteStop(why);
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
  while (state_ == State::kResuming) co_await WaitFor(loop_, kNever, resumed_);
  if (state_ == State::kLeft) co_return Draining();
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

  Answer(answer.request_id, request.decision(), request.message());
  active_at_ = loop_.clock().SteadyNow();
  prodded_.Notify();
  co_return status;
}

Task<std::vector<v1::Approval>> LiveTurn::ListApprovals() {
  while (state_ == State::kResuming) co_await WaitFor(loop_, kNever, resumed_);
  std::vector<v1::Approval> list = approvals_.List();
  if (list.empty()) co_return list;
  const absl::Status status = co_await writer_.Sync();
  if (!status.ok()) list.clear();
  co_return list;
}

std::optional<Agent> LiveTurn::FindAgent(absl::string_view token_digest) {
  if (!DigestsEqual(process_.token_digest, token_digest)) return std::nullopt;
  if (!agent_) agent_ = ToAgent();
  return agent_;
}

Task<> LiveTurn::Resume() {
  const auto attempt = [&] { return TryToResume(); };
  const absl::Status status =
      co_await Retry(loop_, abandoned_, attempt, AnyError);
  if (!status.ok()) {
    Enter(State::kLeft);
  } else {
    Enter(process_.child == nullptr ? State::kLaunching : State::kRunning);
    active_at_ = loop_.clock().SteadyNow();
    if (stopped_for_) Stop(*stopped_for_);
    // The requests that wait for approval are to be listed from the start.
    if (state_ == State::kRunning) Respond();
  }
  resumed_.Notify();
}

Task<absl::Status> LiveTurn::TryToResume() {
  store::Store& store = runtime_.store;
  const auto read =
      [&](store::Snapshot& snapshot) -> absl::StatusOr<OwnEvents> {
    return ReadOwnEvents(snapshot, turn_.key);
  };
  CO_ASSIGN_OR_RETURN(OwnEvents own,
                      co_await store.ReadEvents(read, turn_.key.session));
  turn_.spec.set_prompt(std::move(own.prompt));
  if (process_.child == nullptr) co_return absl::OkStatus();

  const KeeperNote note = bookmark_->note();
  run_ = runtime_.cli.NewRun(conversation_, turn_.spec, turn_.key.number,
                             turn_.record.cli_version());
  co_await loop_.Offload([&] {
    run_->PrepareResume(note.is_reused(), note.resumes());
    return true;
  });
  run_->Begin(process_);
  // A stop came before whatever the CLI has answered to it.
  if (stopped_for_) run_->Cancel();
  grok::Translator& translator = run_->translator();
  const auto replay = [&](store::Snapshot& snapshot) {
    Replay(snapshot, turn_.key, earlier_lines_, translator);
    return absl::OkStatus();
  };
  CO_RETURN_IF_ERROR(co_await store.ReadEvents(replay, turn_.key.session));
  translator.SkipLines(translator.lines() - note.lines());
  approvals_.Restore(own.approvals, own.announced_approvals);
  commands_.Restore(own.finished_commands);
  gateway_.Restore(own.refusals);
  if (sandbox::IsConfined(turn_.spec.access())) gateway_.NoteOutput();
  co_return absl::OkStatus();
}

Task<> LiveTurn::Reuse() {
  if (!pool_.Has(conversation_.id)) co_return;
  run_ = runtime_.cli.NewRun(conversation_, turn_.spec, turn_.key.number,
                             turn_.record.cli_version());
  const std::string description = co_await loop_.Offload([&] {
    // If this fails, so will the launch of a new process.
    const absl::Status guarded =
        GuardGit(runtime_.sandbox, WorkOf(runtime_.cli.installation(),
                                          conversation_, turn_.spec.access()));
    return guarded.ok() ? run_->PrepareReuse() : "";
  });
  if (state_ != State::kLaunching) co_return;
  std::optional<grok::Process> kept = pool_.Take(conversation_.id, description);
  if (!kept) co_return;
  process_ = *std::move(kept);
  process_.child->ResetOutputCount();
  KeeperNote note = NewNote();
  note.set_is_reused(true);
  bookmark_.emplace(std::move(note), process_).Save();
  Begin();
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
  const grok::Installation& installation = runtime_.cli.installation();
  const grok::ToolLinks links{NewSecret(),
                              NewRelayFolder(installation, conversation_.id)};
  CO_ASSIGN_OR_RETURN(grok::Launch launch, co_await loop_.Offload([&] {
    return run_->PrepareLaunch(links);
  }));
  if (state_ != State::kLaunching) co_return absl::OkStatus();
  CO_RETURN_IF_ERROR(CheckShell(turn_.spec, launch.command));
  launch.command.keeper = ToKeeperOptions(turn_.spec, runtime_.cgroups);
  CO_RETURN_IF_ERROR(runtime_.secrets->GiveTo(launch.command.keeper, turn_.spec,
                                              turn_.session.session_id()));
  process_.token_digest = Sha256(links.token);
  process_.description = std::move(launch.description);
  KeeperNote note = NewNote();
  note.set_resumes(launch.resumes);
  process::Handover handover{
      links.relay, installation.reattach_within,
      bookmark_.emplace(std::move(note), process_).FirstNote()};
  CO_ASSIGN_OR_RETURN(process_.child, runtime_.supervisor.Start(
                                          launch.command, std::move(handover)));
  if (!launch.resumes && turn_.session.usage().total_tokens() > 0) {
    AddEvent(events::NoticeEvent(
        v1::NOTICE_KIND_HISTORY_LOST,
        "the CLI's transcript is gone, so the conversation starts afresh"));
  }
  Begin();
  co_return absl::OkStatus();
}

KeeperNote LiveTurn::NewNote() const {
  KeeperNote note;
  note.set_turn(turn_.key.number);
  note.set_earlier_lines(earlier_lines_);
  *note.mutable_mcp_servers() = turn_.spec.mcp_servers();
  return note;
}

void LiveTurn::Begin() {
  Enter(State::kRunning);
  active_at_ = loop_.clock().SteadyNow();
  run_->Begin(process_);
}

Task<> LiveTurn::Follow() {
  process::Child& child = *process_.child;
  if (state_ == State::kLeft) co_return;
  while (!child.done()) {
    ReadOutput();
    if (child.exit()) continue;
    const Deadline next = Step();
    const Deadline poll = state_ == State::kRunning
                              ? commands_.NextPoll(run_->translator().summary())
                              : kNever;
    if (state_ == State::kRunning && is_leaving_) co_return Enter(State::kLeft);
    if (state_ == State::kSettling) {
      const bool is_reusable = co_await run_->IsReusable();
      if (is_reusable) co_return Enter(State::kKept);
      Kill();
    } else if (loop_.HasPassed(poll)) {
      const std::vector<v1::Event> ended =
          co_await commands_.Poll(*run_, child);
      for (const v1::Event& event : ended) AddEvent(event);
      writer_.Flush();
    } else if (loop_.HasPassed(gateway_.next_poll())) {
      const std::vector<v1::Event> refused =
          co_await gateway_.Poll(child.folder());
      for (const v1::Event& event : refused) AddEvent(event);
      if (!refused.empty()) writer_.Flush();
    } else {
      const Deadline soonest = std::min({next, poll, gateway_.next_poll()});
      co_await WaitFor(loop_, soonest, child.changed(), writer_.changed(),
                       prodded_);
    }
  }
  Enter(State::kGone);
}

void LiveTurn::ReadOutput() {
  process::Child& child = *process_.child;
  // Once the processes are gone, all that is left has been received.
  const bool waits_for_disk = writer_.is_full() && !child.exit();
  const absl::string_view bytes = waits_for_disk ? "" : child.Read();
  if (waits_for_disk || !bytes.empty()) active_at_ = loop_.clock().SteadyNow();
  if (bytes.empty()) return;
  const absl::Time now = loop_.Now();
  if (!std::exchange(has_had_output_, true)) {
    metrics::RecordFirstEvent(now - FromProto(turn_.record.start_time()));
  }
  run_->translator().Feed(bytes, now, writer_.batch());
  if (sandbox::IsConfined(turn_.spec.access()) &&
      run_->translator().summary().has_called_tools) {
    gateway_.NoteOutput();
  }
  bookmark_->Advance(bytes, run_->translator().lines(), writer_);
  writer_.Flush();
}

Deadline LiveTurn::Step() {
  if (state_ == State::kKilling) return kNever;
  Deadline next = Respond();
  if (run_->IsOver()) {
    // A keeper holds its secrets for as long as it lives.
    if (FromProto(turn_.spec.keep_warm()) > absl::ZeroDuration() &&
        turn_.spec.secrets().empty()) {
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
  bookmark_->NoteResidents();
  bool has_events = false;
  for (grok::PermissionRequest& request : run_->TakePermissionRequests()) {
    const std::string id = request.id;
    if (const auto answer = approvals_.Receive(std::move(request))) {
      Answer(id, answer->decision(), answer->message());
    }
    has_events = true;
  }
  for (const std::string& id : approvals_.Expire()) {
    run_->Deny(id, "");
    has_events = true;
  }
  if (has_events) writer_.Flush();
  return std::min(next, approvals_.next_expiry());
}

void LiveTurn::Answer(const std::string& request_id, v1::Decision decision,
                      const std::string& message) {
  if (decision == v1::DECISION_DENY) {
    run_->Deny(request_id, message);
  } else {
    run_->Allow(request_id);
  }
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
  } else if (auto over = grok::FindOverspending(turn_.spec, gateway_.usage())) {
    Stop(*std::move(over));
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
  process::Child& child = *process_.child;
  if (!stopped_for_) commands_.Detach(run_->translator().summary(), child);
  child.End(stopped_for_ ? Reach::kEverything : Reach::kSparingDetached);
}

// What is added here is stored only with the outcome, or after a crash the next
// service would add it again.
Task<LiveTurn::Result> LiveTurn::Conclude(absl::Status launched) {
  approvals_.Close();
  Result result;
  result.last_events = co_await writer_.Finish();
  grok::Evidence evidence;
  const process::Child* const child = process_.child.get();
  if (child != nullptr) {
    run_->translator().Finish(loop_.Now(), writer_.batch());
    const process::Exit still_running{process::Exit::Kind::kExited};
    evidence.exit = child->exit().value_or(still_running);
    evidence.errors = child->errors();
    evidence.breach = run_->FindBreach(evidence.errors);
    if (child->was_abandoned() && !stopped_for_) stopped_for_ = Abandoned();
    if (run_->WasCutShort(evidence.exit)) evidence.imposed = stopped_for_;
    if (child->exit() && !evidence.imposed) {
      evidence.imposed = FindBreach(child->folder());
    }
  }
  std::vector<v1::Event> notices;
  std::vector<v1::Event> refused;
  BackgroundCommands::Remains remains;
  if (run_ != nullptr) {
    co_await loop_.Offload([&] {
      notices = run_->Inspect(evidence);
      if (child != nullptr) {
        refused = gateway_.Conclude(child->folder());
        evidence.relayed = gateway_.usage();
        if (!evidence.breach) {
          evidence.breach =
              grok::FindOverspending(turn_.spec, gateway_.usage());
        }
        const bool may_go_on = !evidence.imposed && !evidence.breach &&
                               evidence.exit.kind != process::Exit::Kind::kLost;
        remains = commands_.Conclude(*run_, *child, evidence, may_go_on);
      }
      const std::vector<v1::Event> more =
          LeaveSandbox(runtime_.sandbox,
                       WorkOf(runtime_.cli.installation(), conversation_,
                              turn_.spec.access()),
                       run_->translator().summary(), remains.jobs);
      notices.insert(notices.end(), more.begin(), more.end());
      return true;
    });
  }
  for (const v1::Event& event : refused) AddEvent(event);
  for (const v1::Event& notice : notices) AddEvent(notice);
  for (const v1::Event& event : remains.events) AddEvent(event);
  const events::Batches closing = co_await writer_.Finish();
  result.last_events.insert(result.last_events.end(), closing.begin(),
                            closing.end());
  spent_folders_ = std::move(remains.spent_folders);
  if (!remains.jobs.empty())
    result.commands = {ToAgent(), std::move(remains.jobs)};

  const grok::Ending failure{v1::STOP_REASON_ERROR,
                             absl::IsDataLoss(launched) ? v1::ERROR_KIND_SERVICE
                                                        : v1::ERROR_KIND_LAUNCH,
                             std::string(launched.message())};
  result.outcome =
      child == nullptr
          ? grok::ToOutcome(stopped_for_.value_or(failure))
          : grok::Judge(turn_.spec, run_->translator().summary(), evidence);
  co_return result;
}

Agent LiveTurn::ToAgent() const {
  return {turn_.session.session_id(), turn_.key.number, turn_.session.cwd(),
          terms::Inherited(turn_.spec)};
}

void LiveTurn::AddEvent(const v1::Event& event) {
  writer_.batch().Stamp(loop_.Now(), turn_.key.number);
  writer_.batch().Add(event);
}

}  // namespace grokd::turns
