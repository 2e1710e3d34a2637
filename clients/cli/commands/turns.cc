// grokctl run, start, wait, stop and approve.

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/approval_prompt.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/session_choice.h"
#include "clients/cli/commands/turn_options.h"
#include "clients/cli/context.h"
#include "clients/cli/ids.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/options.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/transcript.h"
#include "clients/cli/output/turn_text.h"
#include "clients/cli/prompt_input.h"
#include "clients/cli/turn_watch.h"
#include "service/base/status_macros.h"

namespace grokd::cli {
namespace {

constexpr absl::string_view kNotPending =
    "the request no longer waits; it may have been answered, or have expired";

// Says on standard error why a turn has not succeeded.
Exit Conclude(Context& context, const v1::Turn& turn) {
  if (AwaitsJobs(turn)) {
    context.Complain(absl::StrCat(
        "the agent has yet to hear of ",
        Plural(turn.pending_jobs_size(), "job"), "; see grokctl wait ",
        ShellWord(turn.session_id()), " --turn ", turn.turn(), " --settled"));
  }
  if (turn.state() == v1::TURN_STATE_SUCCEEDED) return Exit::kOk;
  if (turn.has_error()) {
    context.Complain(turn.error().message());
  } else if (!context.is_interactive()) {
    context.Complain(absl::StrCat(
        "turn ", turn.turn(), " of ", turn.session_id(),
        turn.has_end_time() ? " was " : " is still ", EnumName(turn.state())));
  }
  return turn.has_end_time() ? Exit::kFailed : Exit::kStillRunning;
}

Exit Present(Context& context, const v1::Turn& turn) {
  Output& out = context.out();
  if (context.json()) {
    context.PrintJson(turn);
  } else {
    out.Print(turn.result());
    out.EndLine();
  }
  if (context.is_interactive()) {
    if (!turn.result().empty()) out.Line();
    PrintSummary(out, turn);
  }
  return Conclude(context, turn);
}

void SayHowToApprove(Context& context, const std::string& session_id,
                     const v1::Approval& approval) {
  context.Complain("the turn waits for approval of " +
                   DescribeApproval(approval));
  context.err().Line(DescribeAnswers(session_id, approval));
}

// What `run` and `start` share.
class NewTurn {
 public:
  std::vector<Option> Options() {
    std::vector<Option> options = {
        Required(prompt_.Argument("PROMPT", "", "What to ask"))};
    std::ranges::move(prompt_.Flags(), std::back_inserter(options));
    std::ranges::move(session_.Options(), std::back_inserter(options));
    std::ranges::move(TurnOptions(request_), std::back_inserter(options));
    return options;
  }

  absl::StatusOr<v1::RunRequest> Request(Context& context) {
    RETURN_IF_ERROR(session_.Check());
    ASSIGN_OR_RETURN(*request_.mutable_prompt(), prompt_.Read(context));
    RETURN_IF_ERROR(session_.WriteTo(context, request_));
    return request_;
  }

 private:
  v1::RunRequest request_;
  PromptInput prompt_;
  SessionChoice session_;
};

class RunTurn final : public Action {
 public:
  std::vector<Option> Options() override {
    std::vector<Option> options = turn_.Options();
    options.push_back(Field("--yield-after", "DURATION", wait_,
                            v1::WaitRequest::kTimeoutFieldNumber,
                            "Return after this long, and leave it running"));
    options.push_back(
        Switch("--detach-jobs", detaches_jobs_,
               "Do not wait for the agent's jobs and their wake-ups"));
    options.push_back(Switch("--thoughts", view_.shows_thoughts,
                             "Show the agent's reasoning on a terminal"));
    return options;
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const v1::RunRequest request, turn_.Request(context));
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    if (!wait_.has_timeout()) {
      if (request.ask_approval())
        RETURN_IF_ERROR(ApprovalPrompt::Open().status());
      // A session that exists may ask because of its terms.
      if (request.ask_approval() || !request.session_id().empty()) {
        view_.ask = [&](const v1::Approval& approval) {
          Ask(context, client, approval);
        };
      }
    }
    view_.stopping = CatchInterrupt();
    ASSIGN_OR_RETURN(const v1::StartResponse started, client.Start(request));
    wait_.set_session_id(started.session_id());
    wait_.set_turn(started.turn());
    wait_.set_settled(!detaches_jobs_);

    // Ctrl-C stops the turn, and its end then comes here as any other does.
    const std::stop_callback stop(view_.stopping, [&] { Stop(client); });
    absl::StatusOr<Exit> exit = Attend(context, client);
    return give_up_.stop_requested() ? stop_failure_ : exit;
  }

 private:
  absl::StatusOr<Exit> Attend(Context& context, const Client& client) {
    const bool is_live = context.is_interactive() && !wait_.has_timeout();
    ASSIGN_OR_RETURN(const v1::Turn turn,
                     WatchTurn(context, client, wait_, is_live, view_,
                               give_up_.get_token()));
    if (!turn.has_end_time()) ReportPendingApprovals(context, client);
    return is_live ? Conclude(context, turn) : Present(context, turn);
  }

  void ReportPendingApprovals(Context& context, const Client& client) const {
    const auto status = client.Status(wait_.session_id());
    if (!status.ok()) return;
    for (const v1::Approval& approval : status->pending_approvals()) {
      SayHowToApprove(context, wait_.session_id(), approval);
    }
  }

  void Ask(Context& context, const Client& client,
           const v1::Approval& approval) const {
    const absl::StatusOr<ApprovalPrompt> prompt = ApprovalPrompt::Open();
    if (!prompt.ok())
      return SayHowToApprove(context, wait_.session_id(), approval);
    const auto decision = prompt->Ask(approval, view_.stopping);
    if (!decision) return;
    v1::ApproveRequest request;
    request.set_session_id(wait_.session_id());
    request.set_approval_id(approval.approval_id());
    request.set_decision(*decision);
    const absl::StatusOr<bool> was_pending = client.Approve(request);
    if (!was_pending.ok()) {
      context.Complain(was_pending.status().message());
    } else if (!*was_pending) {
      context.Complain(kNotPending);
    }
  }

  // On the thread that caught the signal.
  void Stop(const Client& client) {
    v1::StopRequest request;
    request.set_session_id(wait_.session_id());
    request.set_turn(wait_.turn());
    const absl::Status status = client.Stop(request).status();
    if (status.ok()) return;
    stop_failure_ =
        absl::Status(status.code(),
                     absl::StrCat("cannot stop the turn: ", status.message()));
    give_up_.request_stop();
  }

  NewTurn turn_;
  v1::WaitRequest wait_;
  bool detaches_jobs_ = false;
  Transcript::Options view_;
  absl::Status stop_failure_;  // Written before `give_up_` is set.
  std::stop_source give_up_;
};

class StartTurn final : public Action {
 public:
  std::vector<Option> Options() override { return turn_.Options(); }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const v1::RunRequest request, turn_.Request(context));
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    ASSIGN_OR_RETURN(const v1::StartResponse started, client.Start(request));
    if (context.json()) {
      context.PrintJson(started);
      return Exit::kOk;
    }
    context.out().Line(started.session_id());
    if (context.is_interactive()) {
      context.out().Line(
          absl::StrCat("Turn ", started.turn(),
                       started.started() ? " is running" : " is queued",
                       ". Watch it with: grokctl events ",
                       ShellWord(ShortId(started.session_id()))),
          Style::kDim);
    }
    return Exit::kOk;
  }

 private:
  NewTurn turn_;
};

class WaitForTurn final : public SessionAction {
  std::vector<Option> MoreOptions() override {
    return {
        Field("--turn", "N", request_, v1::WaitRequest::kTurnFieldNumber,
              "This turn, and not the newest"),
        Field("-t,--timeout", "DURATION", request_,
              v1::WaitRequest::kTimeoutFieldNumber,
              "Give up after this long, and exit with 124"),
        Field("--settled", "", request_, v1::WaitRequest::kSettledFieldNumber,
              "Go on through the wake-ups of the agent's jobs, as run does")};
  }

  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const std::string& session_id) override {
    request_.set_session_id(session_id);
    if (request_.turn() == 0) {
      v1::WaitRequest now;
      now.set_session_id(session_id);
      now.mutable_timeout();
      ASSIGN_OR_RETURN(const v1::Turn newest, client.Wait(now));
      request_.set_turn(newest.turn());
    }
    ASSIGN_OR_RETURN(const v1::Turn turn,
                     WatchTurn(context, client, request_, /*is_live=*/false));
    return Present(context, turn);
  }

  v1::WaitRequest request_;
};

class StopTurn final : public SessionAction {
  std::vector<Option> MoreOptions() override {
    return {
        Field("--turn", "N", request_, v1::StopRequest::kTurnFieldNumber,
              "This turn, and not the running one"),
        Field("--all", "", request_, v1::StopRequest::kClearQueueFieldNumber,
              "The queued turns too")};
  }

  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const std::string& session_id) override {
    request_.set_session_id(session_id);
    ASSIGN_OR_RETURN(const v1::StopResponse response, client.Stop(request_));
    if (context.json()) {
      context.PrintJson(response);
    } else if (response.stopped()) {
      context.out().Line(absl::StrCat(
          response.turns_size() == 1 ? "Stopped turn " : "Stopped turns ",
          absl::StrJoin(response.turns(), ", "), "."));
    } else {
      context.out().Line("Nothing to stop.");
    }
    return Exit::kOk;
  }

  v1::StopRequest request_;
};

class ApproveCall final : public SessionAction {
  std::vector<Option> MoreOptions() override {
    using Request = v1::ApproveRequest;
    return {
        Required(Field("REQUEST", "", request_, Request::kApprovalIdFieldNumber,
                       "The request's id, which status shows")),
        Field("--decision", "DECISION", request_, Request::kDecisionFieldNumber,
              "The answer (allow-once)"),
        Field("-m,--message", "TEXT", request_, Request::kMessageFieldNumber,
              "With deny, what the agent should do instead")};
  }

  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const std::string& session_id) override {
    request_.set_session_id(session_id);
    if (request_.decision() == v1::DECISION_UNSPECIFIED) {
      request_.set_decision(v1::DECISION_ALLOW_ONCE);
    }
    ASSIGN_OR_RETURN(const bool was_pending, client.Approve(request_));
    if (!was_pending) return absl::NotFoundError(kNotPending);
    if (context.json()) context.PrintJson(v1::ApproveResponse());
    return Exit::kOk;
  }

  v1::ApproveRequest request_;
};

}  // namespace

std::vector<Command> TurnCommands() {
  return {
      {"run",
       "Run a turn in the current directory",
       {R"(grokctl run "Fix the failing test")",
        R"(grokctl run -c "Now update the docs")",
        R"(grokctl run --access read-only -t 10m "Review this" > review.md)",
        R"(git diff | grokctl run "Explain this")"},
       Make<RunTurn>},
      {"start",
       "Start a turn, and print its session's id",
       {R"(id=$(grokctl start "Upgrade the dependencies"))",
        R"(grokctl start -r "$id" --if-busy queue "Then run the tests")"},
       Make<StartTurn>},
      {"wait",
       "Wait for a turn, and print its answer",
       {"grokctl wait 3fa2", "grokctl wait nightly --turn 2 --timeout 5m"},
       Make<WaitForTurn>},
      {"stop",
       "Stop a turn",
       {"grokctl stop 3fa2", "grokctl stop nightly --all"},
       Make<StopTurn>},
      {"approve",
       "Answer a turn's request for approval",
       {"grokctl approve 3fa2 1.1",
        R"(grokctl approve 3fa2 1.2 --decision deny -m "Use make clean")"},
       Make<ApproveCall>},
  };
}

}  // namespace grokd::cli
