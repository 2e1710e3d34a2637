#include "service/rpc/goal_service.h"

#include <string>
#include <utility>

#include "service/base/text.h"
#include "service/goals/definition.h"
#include "service/rpc/handlers.h"

namespace grokd::rpc {
namespace {

using goals::Goals;

absl::Status NormalizeSetGoalRequest(v1::SetGoalRequest& request) {
  RETURN_IF_ERROR(CheckName("session_id", request.session_id()));
  RETURN_IF_ERROR(CheckDirectory(request.cwd()));
  RETURN_IF_ERROR(CheckGoalTerms(request.check_command(), request.limits()));
  RETURN_IF_ERROR(goals::CheckDefinition(request));
  v1::RunRequest& options = *request.mutable_options();
  RETURN_IF_ERROR(CheckFields(options));
  options.set_prompt(request.objective());
  absl::Status status = NormalizeRunRequest(options);
  options.clear_prompt();
  return status;
}

Reply<v1::GoalResponse> Respond(Goals::Reply reply) {
  v1::GoalResponse response;
  CO_ASSIGN_OR_RETURN(*response.mutable_goal(), co_await reply);
  co_return response;
}

Reply<v1::GoalResponse> SetGoal(Goals& goals, Call& call,
                                v1::SetGoalRequest request) {
  CO_RETURN_IF_ERROR(NormalizeSetGoalRequest(request));
  std::string caller = call.requester().name;
  co_return co_await Respond(goals.Set(std::move(request), std::move(caller)));
}

template <Goals::Reply (Goals::*kAct)(std::string)>
Reply<v1::GoalResponse> OnGoal(Goals& goals, Call& /*call*/,
                               v1::GoalRequest request) {
  return Respond((goals.*kAct)(request.session_id()));
}

}  // namespace

absl::Status CheckGoalTerms(absl::string_view check_command,
                            const v1::GoalLimits& limits) {
  if (!SkipSpace(check_command).empty()) {
    RETURN_IF_ERROR(CheckCommand("check_command", check_command));
  }
  RETURN_IF_ERROR(CheckFields(limits));
  return CheckTimeout("time_budget", limits.has_time_budget(),
                      limits.time_budget());
}

// None is for agents, who could otherwise clear the goal that holds them.
void AddGoalService(Methods& methods, Goals& goals, store::Store& store) {
  using enum Permission;
  const auto add = [&](const char* name, Method method) {
    methods[std::string("/grokd.v1.GoalService/") + name] = std::move(method);
  };
  add("SetGoal", Command(kWrite, goals, SetGoal));
  add("GetGoal", Command(kRead, goals, &OnGoal<&Goals::Get>));
  add("ListGoals", Query<v1::ListGoalsRequest>(store, goals::ListGoals));
  add("PauseGoal", Command(kWrite, goals, &OnGoal<&Goals::Pause>));
  add("ResumeGoal", Command(kWrite, goals, &OnGoal<&Goals::Resume>));
  add("ClearGoal", Command(kWrite, goals, &OnGoal<&Goals::Clear>));
}

}  // namespace grokd::rpc
