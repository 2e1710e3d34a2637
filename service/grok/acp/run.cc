#include "service/grok/acp/run.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "service/base/status_macros.h"
#include "service/grok/acp/launch.h"
#include "service/grok/acp/messages.h"
#include "service/grok/instructions.h"
#include "service/grok/invocation.h"
#include "service/grok/options.h"
#include "service/grok/prompt.h"

namespace grokd::grok::acp {
namespace {

// A tool that the CLI has just killed takes a moment to go.
constexpr absl::Duration kSettlePatience = absl::Milliseconds(100);
constexpr absl::Duration kSettleRecheck = absl::Milliseconds(5);

constexpr absl::Duration kClosePatience = absl::Seconds(5);

class AcpRun final : public Run {
 public:
  explicit AcpRun(const RunContext& context)
      : Run(context, v1::LINE_FORMAT_ACP) {}

  absl::StatusOr<Launch> PrepareLaunch(const ToolLinks& links) override {
    ASSIGN_OR_RETURN(Launch launch, PrepareProcess(context_, links));
    AddOpeningCalls(launch.resumes);
    AddTurnCalls();
    return launch;
  }

  std::string PrepareReuse() override {
    const Installation& installation = context_.installation;
    // A slash command calls no model, so the CLI would not list its tools. And
    // if the transcript has no prompt, the process may yet hold a stopped one.
    if (IsSlashCommand(spec()) ||
        !installation.directories.Prepare(conversation().cwd).ok() ||
        IsFirstPrompt(installation, conversation())) {
      return "";
    }
    AddTurnCalls();
    return DescribeProcess(context_);
  }

  void PrepareResume(bool is_reused, bool resumes) override {
    if (!is_reused) AddOpeningCalls(resumes);
    AddTurnCalls();
  }

  void Begin(Process& process) override {
    process_ = &process;
    awaits_servers_ = process.residents.empty();
    while (!has_prompted() && HasSent(calls_[calls_sent_].name)) ++calls_sent_;
    if (calls_sent_ == 0) SendNextCall();
  }

  Deadline Advance() override {
    if (!has_prompted() && !is_cancelled_ && heard().replies == calls_sent_) {
      if (calls_sent_ + 1 == calls_.size() && awaits_servers_) NoteResidents();
      SendNextCall();
    }
    if (awaits_servers_ && heard().has_started_servers &&
        !stream().has_called_tools) {
      awaits_servers_ = false;
      NoteResidents();
    }
    for (AcpRequest& request : translator_.TakeAcpRequests()) {
      Receive(std::move(request));
    }
    if (is_answered() && background_deadline_ == kNever) {
      background_deadline_ =
          loop().After(context_.installation.background_wait);
    }
    // The CLI answers a slash command before it has saved what that did, such
    // as a compaction, and this process is about to be killed.
    if (IsSlashCommand(spec()) && has_prompted() && has_finished_work() &&
        close_deadline_ == kNever) {
      replies_before_close_ = heard().replies;
      close_deadline_ = loop().After(kClosePatience);
      Send("close", CloseSession(conversation()));
    }
    if (is_closing()) return close_deadline_;
    return loop().HasPassed(background_deadline_) ? kNever
                                                  : background_deadline_;
  }

  std::vector<PermissionRequest> TakePermissionRequests() override {
    return std::exchange(for_caller_, {});
  }

  void Allow(const std::string& request_id) override {
    if (const auto request = unanswered_.extract(request_id)) {
      Answer(request.mapped(), acp::Allow(request.mapped()));
    }
  }

  void Deny(const std::string& request_id,
            const std::string& message) override {
    if (const auto request = unanswered_.extract(request_id)) {
      Answer(request.mapped(), Reject(request.mapped(), message));
    }
  }

  bool Cancel() override {
    if (!std::exchange(is_cancelled_, true))
      was_cancelled_at_end_ = is_answered();
    const bool can_ask = has_prompted() && !is_answered();
    if (can_ask) Send("cancel", acp::Cancel(conversation()));
    for (const auto& [id, request] : std::exchange(unanswered_, {})) {
      Answer(request, Dismiss(request));
    }
    return can_ask;
  }

  bool IsWaiting() const override {
    return !unanswered_.empty() ||
           (is_answered() && !loop().HasPassed(background_deadline_));
  }

  // The process is killed when the turn is over, and its commands detached
  // then.
  Task<bool> WaitsOnlyForCommands() override { co_return false; }

  // The next turn's translator could not make sense of half a line.
  bool IsOver() const override {
    return has_finished_work() && !is_closing() && !translator_.is_mid_line();
  }

  Task<bool> IsReusable() override {
    // A cancellation that came too late for this prompt must not meet the next.
    const bool has_missed_cancel = is_cancelled_ && !was_aborted();
    // A slash command can change the process, as /always-approve does.
    if (!has_prompted() || has_missed_cancel || !unanswered_.empty() ||
        heard().may_wake || IsSlashCommand(spec())) {
      co_return false;
    }
    const auto has_only_residents = [&] {
      return std::ranges::all_of(
          process_->child->ListProcesses(),
          [&](pid_t pid) { return process_->residents.contains(pid); });
    };
    for (const Deadline deadline = loop().After(kSettlePatience);
         !loop().HasPassed(deadline);) {
      const bool is_clean = co_await loop().Offload(has_only_residents);
      if (is_clean) co_return !process_->child->exit();
      co_await WaitFor(loop(), loop().After(kSettleRecheck));
    }
    co_return false;
  }

  // The prompt is the last thing written until the CLI has asked for something.
  bool MayHaveBegun() const override {
    return has_prompted() && (stream().has_called_tools || is_answered() ||
                              !process_->child->HasUnreadInput());
  }

  bool WasCutShort(const process::Exit& exit) const override {
    if (!is_answered()) return exit.was_cut_short;
    return !was_cancelled_at_end_ && was_aborted();
  }

  std::optional<Ending> FindBreach(absl::string_view errors) const override {
    // A named agent is offered its own tools, and the check refuses each call.
    if (!checks_tools()) {
      if (auto breach = FindForbiddenTool(spec(), stream())) return breach;
    }
    if (is_past_max_steps()) return ReachedMaxSteps();
    return grok::FindBreach(spec(), stream(), errors);
  }

  bool LeftBackgroundWork(absl::string_view /*errors*/) const override {
    return heard().has_scheduled || (is_answered() && HasOtherWork());
  }

 private:
  struct Call {
    std::string name;
    std::string line;
  };

  Loop& loop() const { return context_.loop; }
  const Conversation& conversation() const { return context_.conversation; }
  const terms::TurnSpec& spec() const { return context_.spec; }
  const AcpState& heard() const { return translator_.acp(); }

  bool has_prompted() const { return calls_sent_ == calls_.size(); }
  bool is_answered() const { return stream().final_line.has_value(); }
  bool has_finished_work() const {
    return is_answered() && (!HasOtherWork() || is_cancelled_ ||
                             loop().HasPassed(background_deadline_));
  }
  bool is_closing() const {
    return close_deadline_ != kNever && !loop().HasPassed(close_deadline_) &&
           heard().replies == replies_before_close_;
  }
  bool was_aborted() const {
    return is_answered() && stream().final_line->stop_reason == "cancelled";
  }
  bool checks_tools() const {
    return NeedsProfile(spec()) && !CanUseProfile(spec());
  }
  bool is_past_max_steps() const {
    return spec().max_steps() > 0 && heard().steps > spec().max_steps();
  }

  // Background work that cannot go on without the CLI, as a command can.
  bool HasOtherWork() const {
    return std::ranges::any_of(heard().open_work, [&](const std::string& id) {
      return std::ranges::count(stream().background_calls, id,
                                &BackgroundCall::task_id) == 0;
    });
  }

  void AddOpeningCalls(bool resumes) {
    const OpenOptions options{resumes, checks_tools()};
    calls_ = {{"initialize", Initialize()},
              {"open", OpenSession(conversation(), spec(), options)}};
    // --model alone is ignored on a resume, and if the model is unknown.
    if (!spec().model().empty()) {
      calls_.push_back({"model", SetModel(conversation(), spec().model())});
    }
  }

  void AddTurnCalls() {
    if (spec().reasoning_effort() != v1::REASONING_EFFORT_UNSPECIFIED) {
      calls_.push_back(
          {"effort", SetEffort(conversation(), spec().reasoning_effort())});
    }
    const bool is_first_prompt =
        IsFirstPrompt(context_.installation, conversation());
    const std::string text = ComposePrompt(
        spec(), conversation().cwd, is_first_prompt,
        is_first_prompt
            ? ReadInstructions(context_.installation, conversation(), spec())
            : "");
    calls_.push_back({"prompt", Prompt(conversation(), spec(), text)});
  }

  // Each line has a name, by which the next service knows that it was sent.
  std::string KeyOf(absl::string_view name) const {
    return absl::StrCat(context_.turn, " ", name);
  }
  bool HasSent(absl::string_view name) const {
    return process_->child->HasWritten(KeyOf(name));
  }
  void Send(absl::string_view name, absl::string_view line) {
    process_->child->Write(KeyOf(name), line);
  }
  void SendNextCall() {
    const Call call = std::move(calls_[calls_sent_++]);
    Send(call.name, call.line);
  }
  // An id is JSON, so it is not the name of any call.
  void Answer(const AcpRequest& request, absl::string_view line) {
    Send(request.id, line);
  }

  void Receive(AcpRequest request) {
    using enum AcpRequest::Kind;
    if (!is_cancelled_ && request.kind == kToolCheck) {
      Answer(request,
             AnswerToolCheck(request, FindObjection(request.tool_name)));
    } else if (!is_cancelled_ && request.kind == kPermission) {
      ReceivePermissionRequest(std::move(request));
    } else {
      Answer(request, Dismiss(request));
    }
  }

  std::string FindObjection(const std::string& tool) const {
    if (is_past_max_steps()) return "the turn has reached its limit of steps";
    if (spec().access() == v1::ACCESS_READ_ONLY && !IsReadOnlyTool(tool)) {
      return absl::StrCat("this turn is read-only, and cannot use ", tool);
    }
    return "";
  }

  // With --always-approve the CLI still asks about what an `ask` rule covers,
  // and a headless run allows that. It also asks about everything if an
  // administrator has banned the flag, and then nothing may be allowed unseen.
  void ReceivePermissionRequest(AcpRequest request) {
    if (spec().always_approve() && heard().approves_all) {
      Answer(request, acp::Allow(request));
    } else if (spec().ask_approval()) {
      const bool is_answered = HasSent(request.id);
      for_caller_.push_back({request.id, std::move(request.approval),
                             std::move(request.action),
                             !request.allow_option.empty(), is_answered});
      if (!is_answered) unanswered_[for_caller_.back().id] = std::move(request);
    } else {
      Answer(request, Dismiss(request));
    }
  }

  void NoteResidents() {
    const std::vector<pid_t> now = process_->child->ListProcesses();
    process_->residents = {now.begin(), now.end()};
  }

  void CleanUp() override {
    SaveHomeChanges(context_.installation, conversation());
  }

  Process* process_ = nullptr;
  std::vector<Call> calls_;  // The last is the prompt.
  size_t calls_sent_ = 0;
  bool awaits_servers_ = false;
  std::vector<PermissionRequest> for_caller_;
  std::map<std::string, AcpRequest> unanswered_;
  bool is_cancelled_ = false;
  bool was_cancelled_at_end_ = false;
  Deadline background_deadline_ = kNever;
  Deadline close_deadline_ = kNever;
  size_t replies_before_close_ = 0;
};

}  // namespace

std::unique_ptr<Run> NewRun(const RunContext& context) {
  return std::make_unique<AcpRun>(context);
}

}  // namespace grokd::grok::acp
