// grokctl goal.

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/goal_options.h"
#include "clients/cli/commands/session_choice.h"
#include "clients/cli/commands/turn_options.h"
#include "clients/cli/context.h"
#include "clients/cli/ids.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/options.h"
#include "clients/cli/output/goal_text.h"
#include "clients/cli/prompt_input.h"
#include "grokd/v1/goal_service.grpc.pb.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"

namespace grokd::cli {
namespace {

using Stub = v1::GoalService::Stub;
using GoalMethod = Client::Method<Stub, v1::GoalRequest, v1::GoalResponse>;

// A goal has a --token-budget of its own, and no use for the others.
constexpr absl::string_view kUnfitOptions[] = {
    "--token-budget",        "--image", "--schema", "--if-busy", "--request-id",
    "--allow-slash-command", "--secret"};

absl::StatusOr<v1::GoalResponse> CallOn(const Client& client, GoalMethod method,
                                        const std::string& session_id) {
  v1::GoalRequest request;
  request.set_session_id(session_id);
  return client.Call(method, request, {.retry = method == &Stub::GetGoal});
}

Option FollowOption(bool& follows) {
  return Switch("-f,--follow", follows,
                "Show its progress until it is complete or paused");
}

void Present(Context& context, const v1::GoalResponse& response) {
  if (context.json()) {
    context.PrintJson(response);
  } else {
    PrintGoal(context.out(), response.goal());
  }
}

void PresentChange(Context& context, const v1::Goal& shown,
                   const v1::Goal& goal) {
  if (context.json()) {
    v1::GoalResponse response;
    *response.mutable_goal() = goal;
    context.PrintJson(response);
    return;
  }
  for (const Cell& line : DescribeChange(shown, goal)) {
    context.out().Line(line.text, line.style);
  }
}

// Shows the changes that follow `goal`, until it is paused or complete.
absl::StatusOr<Exit> ShowChanges(Context& context, EventStream& events,
                                 v1::Goal goal) {
  while (goal.state() != v1::GOAL_STATE_COMPLETE) {
    if (goal.state() == v1::GOAL_STATE_PAUSED) return Exit::kFailed;
    if (context.is_interactive()) {
      context.out().ShowTransient(DescribeProgress(goal));
    }
    context.out().Flush();
    const v1::Event* event = events.Next();
    while (event != nullptr && !event->has_goal_changed() &&
           !event->has_goal_cleared()) {
      event = events.Next();
    }
    context.out().EraseTransient();
    if (event == nullptr) {
      RETURN_IF_ERROR(events.status());
      return Exit::kStillRunning;
    }
    if (event->goal_cleared().goal_id() == goal.goal_id()) {
      context.Complain("the goal was cleared or replaced");
      return Exit::kFailed;
    }
    const v1::Goal& next = event->goal_changed();
    if (next.goal_id() == goal.goal_id() &&
        FromProto(next.update_time()) > FromProto(goal.update_time())) {
      PresentChange(context, goal, next);
      goal = next;
    }
  }
  return Exit::kOk;
}

// Shows a goal as it is and, if it `follows`, from then on. Ctrl-C leaves it
// be.
absl::StatusOr<Exit> Show(Context& context, const Client& client,
                          v1::GoalResponse response, bool follows) {
  if (!follows) {
    Present(context, response);
    return Exit::kOk;
  }
  // The cursor is taken before the goal is read again, so no change is missed.
  const std::string session_id = response.goal().session_id();
  ASSIGN_OR_RETURN(const v1::StatusResponse status, client.Status(session_id));
  ASSIGN_OR_RETURN(response, CallOn(client, &Stub::GetGoal, session_id));
  Present(context, response);
  v1::EventsRequest request;
  request.set_session_id(session_id);
  request.set_after(status.last_turn().cursor());
  request.set_until(v1::UNTIL_FOREVER);
  request.set_skip_deltas(true);
  EventStream events = client.Events(request, CatchInterrupt());
  return ShowChanges(context, events, response.goal());
}

class SetGoal final : public Action {
 public:
  std::vector<Option> Options() override {
    std::vector<Option> options = {
        Required(objective_.Argument("OBJECTIVE", "", "What to achieve")),
        Field("--check", "COMMAND", request_,
              v1::SetGoalRequest::kCheckCommandFieldNumber,
              "A shell command that must succeed"),
        FollowOption(follows_)};
    std::ranges::move(objective_.Flags(), std::back_inserter(options));
    std::ranges::move(session_.Options(), std::back_inserter(options));
    std::ranges::move(GoalLimitOptions("--", *request_.mutable_limits()),
                      std::back_inserter(options));
    for (Option& option : TurnOptions(*request_.mutable_options())) {
      if (absl::c_linear_search(kUnfitOptions, option.names)) continue;
      options.push_back(std::move(option));
    }
    return options;
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    RETURN_IF_ERROR(session_.Check());
    ASSIGN_OR_RETURN(*request_.mutable_objective(), objective_.Read(context));
    v1::RunRequest place;
    RETURN_IF_ERROR(session_.WriteTo(context, place));
    request_.set_session_id(place.session_id());
    request_.set_cwd(place.cwd());
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    ASSIGN_OR_RETURN(v1::GoalResponse response,
                     client.Call(&Stub::SetGoal, request_));
    return Show(context, client, std::move(response), follows_);
  }

 private:
  v1::SetGoalRequest request_;
  PromptInput objective_;
  SessionChoice session_;
  bool follows_ = false;
};

// Calls a method, and shows the goal that it returns.
template <GoalMethod kMethod, bool kCanFollow>
class OnGoal final : public SessionAction {
  std::vector<Option> MoreOptions() override {
    if (!kCanFollow) return {};
    return {FollowOption(follows_)};
  }

  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const std::string& session_id) override {
    ASSIGN_OR_RETURN(v1::GoalResponse response,
                     CallOn(client, kMethod, session_id));
    return Show(context, client, std::move(response), follows_);
  }

  bool follows_ = false;
};

class ClearGoal final : public SessionAction {
  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const std::string& session_id) override {
    ASSIGN_OR_RETURN(const v1::GoalResponse response,
                     CallOn(client, &Stub::ClearGoal, session_id));
    if (context.json()) {
      context.PrintJson(response);
    } else {
      context.out().Line("Cleared the goal.");
    }
    return Exit::kOk;
  }
};

}  // namespace

std::vector<Command> GoalCommands() {
  return {
      {"goal",
       "Work until a verifier agrees that an objective is met",
       {R"(grokctl goal set -f --check "make test" "Port the parser to C++20")"},
       nullptr,
       {{"set",
         "Give a session a goal, in place of any that it has",
         {R"(grokctl goal set -s port --check "make test" "Port the parser")",
          "grokctl goal set --follow --time-budget 2h - < objective.md"},
         Make<SetGoal>},
        {"show",
         "Show a session's goal and its checklist",
         {"grokctl goal show port", "grokctl goal show --follow 3fa2"},
         Make<OnGoal<&Stub::GetGoal, true>>},
        {"pause",
         "Pause a goal, and stop what it is running",
         {"grokctl goal pause port"},
         Make<OnGoal<&Stub::PauseGoal, false>>},
        {"resume",
         "Let a paused goal go on, with its limits afresh",
         {"grokctl goal resume --follow port"},
         Make<OnGoal<&Stub::ResumeGoal, true>>},
        {"clear",
         "Remove a goal, and stop what it is running",
         {"grokctl goal clear port"},
         Make<ClearGoal>}}}};
}

}  // namespace grokd::cli
