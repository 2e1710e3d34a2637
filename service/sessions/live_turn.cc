#include "service/sessions/live_turn.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/grok/acp_messages.h"
#include "service/grok/invocation.h"
#include "service/grok/options.h"
#include "service/metrics/metrics.h"
#include "service/sessions/lookup.h"

namespace grokd::sessions {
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

void RememberTool(store::Transaction& transaction, store::SessionKey session,
                  const std::string& tool) {
  store::SessionRow row = store::GetSession(transaction, session);
  if (std::ranges::count(row.session.approved_tools(), tool) > 0) return;
  row.session.add_approved_tools(tool);
  store::SaveSession(transaction, row);
}

}  // namespace

LiveTurn::LiveTurn(const Runtime& runtime, WarmPool& pool, StartedTurn turn)
    : runtime_(runtime),
      pool_(pool),
      turn_(std::move(turn)),
      thread_(ThreadOf(turn_.session)),
      translator_(turn_.key.number, grok::FormatOf(turn_.request), thread_.id),
      writer_(runtime.loop, runtime.store, runtime.events, turn_.key.session),
      approvals_(runtime_, turn_, writer_),
      deadline_(After(TimeoutOf(turn_.request))) {}

Task<LiveTurn::Result> LiveTurn::Run() {
  Result result;
  const absl::Status launched = co_await Launch();
  if (process_.child != nullptr) {
    co_await Follow();
    approvals_.Close();
    dialogue_.reset();
    result.outcome = co_await Conclude();
  } else {
    result.outcome = grok::ToOutcome(imposed_.value_or(
        grok::Ending{v1::STOP_REASON_ERROR, v1::ERROR_KIND_LAUNCH,
                     std::string(launched.message())}));
  }
  grok::CleanUpRun(runtime_.cli.installation(), thread_);
  result.last_events = co_await writer_.Finish();
  if (stays_warm_) {
    pool_.Keep(thread_.id, std::exchange(process_, {}),
               grok::KeepWarmOf(turn_.request));
  }
  co_return result;
}

void LiveTurn::Stop(grok::Ending why) {
  if (kill_at_ != kNever) return;
  imposed_ = std::move(why);
  const grok::StreamSummary& stream = translator_.summary();
  was_stopped_at_end_ =
      dialogue_ ? stream.final_line.has_value() : stream.is_at_end;
  const bool may_end_itself =
      dialogue_ ? dialogue_->Cancel(thread_) : was_stopped_at_end_;
  kill_at_ = After(may_end_itself ? kStopPatience : absl::ZeroDuration());
  prodded_.Notify();
}

Task<absl::Status> LiveTurn::Approve(v1::ApproveRequest request,
                                     std::string caller) {
  CO_ASSIGN_OR_RETURN(const Approvals::Resolution resolution,
                      approvals_.Resolve(request, caller));
  last_output_ = Deadline::clock::now();
  absl::Status status;
  if (request.decision() == v1::DECISION_ALLOW_FOR_SESSION) {
    status =
        co_await runtime_.store.Write([&](store::Transaction& transaction) {
          RememberTool(transaction, turn_.key.session, resolution.tool);
          return absl::OkStatus();
        });
  }
  status.Update(co_await writer_.Sync());
  if (!status.ok()) Stop(StoreFailed(status));
  if (dialogue_) dialogue_->Answer(resolution.answer);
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

bool LiveTurn::HasToken(absl::string_view digest) const {
  return DigestsEqual(process_.token_digest, digest);
}

Agent LiveTurn::agent() const {
  return {turn_.session.session_id(), turn_.key.number, TermsOf(turn_.request)};
}

Task<absl::Status> LiveTurn::Launch() {
  const bool is_reused = co_await Reuse();
  if (is_reused) co_return absl::OkStatus();
  co_await pool_.End(thread_.id);
  const grok::RunExtras extras{.agent_token = NewSecret()};
  process_.token_digest = Sha256(extras.agent_token);
  CO_ASSIGN_OR_RETURN(grok::Invocation run, co_await runtime_.loop.Offload([&] {
    return grok::PrepareRun(runtime_.cli.installation(), thread_, turn_.request,
                            extras);
  }));
  if (imposed_) co_return absl::CancelledError();
  CO_ASSIGN_OR_RETURN(process_.child, runtime_.supervisor.Start(run.command));
  if (run.command.is_interactive) {
    process_.description =
        grok::DescribeProcess(thread_, turn_.request, turn_.cli_version);
    Converse(std::move(run.calls));
  } else if (grok::KeepWarmOf(turn_.request) > absl::ZeroDuration()) {
    Notify(
        v1::NOTICE_KIND_RAN_HEADLESS,
        absl::StrCat("the turn runs headless and is not kept warm, because of ",
                     grok::FindHeadlessOption(turn_.request)));
  }
  if (!run.resumes && turn_.session.usage().total_tokens() > 0) {
    Notify(v1::NOTICE_KIND_HISTORY_LOST,
           "the CLI's transcript is gone, so the conversation starts afresh");
  }
  co_return absl::OkStatus();
}

Task<bool> LiveTurn::Reuse() {
  const v1::RunRequest& request = turn_.request;
  if (!pool_.Has(thread_.id) ||
      grok::FormatOf(request) != v1::LINE_FORMAT_ACP) {
    co_return false;
  }
  std::vector<std::string> calls;
  const auto prepare = [&]() -> std::string {
    const grok::Installation& installation = runtime_.cli.installation();
    if (!grok::CheckDirectory(installation, thread_.cwd).ok() ||
        !grok::LocateTranscript(installation, thread_)) {
      return "";
    }
    calls.push_back(
        grok::acp::Prompt(thread_, request, /*is_first_prompt=*/false));
    return grok::DescribeProcess(thread_, request, turn_.cli_version);
  };
  const std::string description = co_await runtime_.loop.Offload(prepare);
  if (imposed_) co_return false;
  std::optional<CliProcess> kept = pool_.Take(thread_.id, description);
  if (!kept) co_return false;
  process_ = *std::move(kept);
  Converse(std::move(calls));
  co_return true;
}

void LiveTurn::Converse(std::vector<std::string> calls) {
  dialogue_.emplace(process_, translator_, approvals_, std::move(calls),
                    runtime_.cli.installation().background_wait);
}

Task<> LiveTurn::Follow() {
  process::Child& child = *process_.child;
  last_output_ = Deadline::clock::now();
  bool has_spoken = false;
  while (!child.done()) {
    // Once the processes are gone, no more is left than a pipe holds.
    const bool must_wait = writer_.is_full() && !child.exit();
    const absl::string_view bytes = must_wait ? "" : child.Read();
    if (must_wait || !bytes.empty()) last_output_ = Deadline::clock::now();
    if (!bytes.empty()) {
      if (!std::exchange(has_spoken, true)) {
        metrics::RecordFirstEvent(absl::Now() -
                                  FromProto(turn_.record.start_time()));
      }
      translator_.Feed(bytes, absl::Now(), writer_.batch());
      writer_.Flush();
    }
    if (child.exit()) continue;
    Deadline next = kNever;
    if (dialogue_) {
      next = dialogue_->Advance();
      writer_.Flush();
    }
    if (!dialogue_ || is_killed_ || !dialogue_->is_over()) {
      next = std::min(next, Enforce());
      co_await WaitFor(runtime_.loop, next, child.changed(), writer_.changed(),
                       prodded_);
      continue;
    }
    if (grok::KeepWarmOf(turn_.request) > absl::ZeroDuration()) {
      stays_warm_ = co_await dialogue_->IsAtRest(runtime_.loop);
      if (stays_warm_) co_return;
    }
    Kill();
  }
}

void LiveTurn::Kill() {
  is_killed_ = true;
  approvals_.Close();
  process_.child->End();
}

Deadline LiveTurn::Enforce() {
  const v1::RunRequest& request = turn_.request;
  const grok::StreamSummary& stream = translator_.summary();
  const absl::Duration idle_timeout = IdleTimeoutOf(request);
  if (dialogue_)
    last_output_ = std::max(last_output_, dialogue_->awaited_since());
  const absl::Duration silence =
      absl::FromChrono(Deadline::clock::now() - last_output_);
  const Deadline idle_deadline =
      After((stream.is_at_end ? kExitPatience : idle_timeout) - silence);

  if (auto breach =
          grok::FindBreach(request, stream, process_.child->errors())) {
    Stop(*std::move(breach));
  } else if (!writer_.failure().ok()) {
    Stop(StoreFailed(writer_.failure()));
  } else if (HasPassed(deadline_)) {
    Stop(TimedOut("the turn reached its timeout", TimeoutOf(request)));
  } else if (HasPassed(idle_deadline)) {
    Stop(TimedOut("the CLI was silent for the idle_timeout", idle_timeout));
  }

  if (kill_at_ == kNever) return std::min(deadline_, idle_deadline);
  if (!HasPassed(kill_at_)) return kill_at_;
  Kill();
  return kNever;
}

// The ending is the CLI's own if it was gone before it could be killed, or had
// written its final line and, if it is headless, wrote no more.
bool LiveTurn::WasCutShort(const process::Exit& exit) const {
  const grok::StreamSummary& stream = translator_.summary();
  if (grok::FormatOf(turn_.request) == v1::LINE_FORMAT_ACP &&
      stream.final_line) {
    return !was_stopped_at_end_ && grok::WasCancelled(stream);
  }
  return exit.was_cut_short && !(was_stopped_at_end_ && stream.is_at_end);
}

Task<grok::Outcome> LiveTurn::Conclude() {
  translator_.Finish(absl::Now(), writer_.batch());
  const grok::StreamSummary& stream = translator_.summary();
  const process::Exit still_well{process::Exit::Kind::kExited};
  grok::Evidence evidence{process_.child->exit().value_or(still_well),
                          process_.child->errors()};
  if (WasCutShort(evidence.exit)) evidence.imposed = imposed_;

  // With no response in this turn, the transcript's last is an earlier turn's.
  const auto inspect = [&]() -> std::optional<Path> {
    const std::optional<Path> folder =
        grok::LocateTranscript(runtime_.cli.installation(), thread_);
    if (!folder || stream.responses == 0) return std::nullopt;
    evidence.transcript =
        grok::ReadLastExchange(*folder, !turn_.request.mcp_servers().empty());
    if (turn_.request.trust_folder()) return std::nullopt;
    return grok::FindSkippedInstructions(*folder, thread_.cwd);
  };
  const std::optional<Path> skipped = co_await runtime_.loop.Offload(inspect);
  if (skipped) {
    Notify(v1::NOTICE_KIND_INSTRUCTIONS_SKIPPED,
           absl::StrCat(skipped->native(), " was skipped, because the folder ",
                        "is not trusted; set trust_folder in a new session"));
  }
  const grok::AcpState& acp = translator_.acp();
  const bool left_work =
      acp.has_scheduled || (stream.final_line && !acp.open_work.empty());
  if (left_work || grok::KilledBackgroundWork(evidence.errors)) {
    Notify(v1::NOTICE_KIND_BACKGROUND_KILLED,
           "the CLI killed background work of its own that had not ended; "
           "only a job outlives a turn");
  }
  co_return grok::Judge(turn_.request, stream, evidence);
}

void LiveTurn::Notify(v1::NoticeKind kind, absl::string_view message) {
  writer_.batch().Stamp(absl::Now(), turn_.key.number);
  writer_.batch().Add(grok::NoticeEvent(kind, message));
}

}  // namespace grokd::sessions
