#include "service/goals/prompts.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "service/base/text.h"
#include "service/jobs/reports.h"
#include "service/terms/resolve.h"
#include "service/turns/quotation.h"
#include "service/turns/started_turn.h"

namespace grokd::goals {
namespace {

constexpr char kPlanner[] = {
#include "goal_planner.inc"
    0};
constexpr char kRules[] = {
#include "goal_rules.inc"
    0};
constexpr char kRound[] = {
#include "goal_round.inc"
    0};
constexpr char kNextSteps[] = {
#include "goal_next_steps.inc"
    0};
constexpr char kCloseGaps[] = {
#include "goal_close_gaps.inc"
    0};
constexpr char kVerifier[] = {
#include "goal_verifier.inc"
    0};
constexpr char kPlanSchema[] = {
#include "goal_plan.inc"
    0};
constexpr char kCheckpointSchema[] = {
#include "goal_checkpoint.inc"
    0};
constexpr char kVerdictSchema[] = {
#include "goal_verdict.inc"
    0};

using Values = std::vector<std::pair<absl::string_view, std::string>>;

std::string List(const google::protobuf::RepeatedPtrField<std::string>& items) {
  std::string list;
  for (const std::string& item : items) {
    absl::StrAppend(&list, "- ", JsonString(item), "\n");
  }
  return list;
}

std::string Checklist(const v1::Goal& goal, bool with_checked) {
  std::string list;
  int number = 0;
  for (const v1::GoalStep& step : goal.steps()) {
    ++number;
    if (step.checked() && !with_checked) continue;
    absl::StrAppend(&list, number, step.checked() ? ". [x] " : ". [ ] ",
                    JsonString(step.description()), "\n");
    if (!step.checked()) continue;
    absl::StrAppend(&list, "   claimed: ", JsonString(step.evidence()), "\n");
  }
  return list;
}

// What each name in the prompts stands for.
Values ValuesOf(const v1::Goal& goal) {
  const std::string tag = turns::NewQuotationTag();
  const auto quote = [&](absl::string_view title, const std::string& text) {
    return turns::Quote(tag, title, text);
  };
  const std::string check =
      goal.has_check()
          ? absl::StrCat("The check:\n", jobs::Report(tag, goal.check()))
          : "";
  const std::string command =
      goal.check_command().empty() ? "none" : JsonString(goal.check_command());
  return {
      {"{{tag}}", tag},
      {"{{objective}}", goal.objective()},
      {"{{check_command}}", turns::Disarm(command)},
      {"{{round}}", absl::StrCat(goal.rounds() + 1)},
      {"{{criteria}}", quote("Acceptance criteria", List(goal.criteria()))},
      {"{{steps}}", quote("Steps", Checklist(goal, /*with_checked=*/true))},
      {"{{open_steps}}", quote("Steps", Checklist(goal, false))},
      {"{{gaps}}", quote("The last audit's gaps", List(goal.verdict().gaps()))},
      {"{{check}}", check}};
}

// A reviewer keeps the goal's model, rules and limits, and gets no more tools.
v1::RunRequest Review(const store::GoalRow& row, const char* role,
                      const char* prompt, const char* schema) {
  v1::RunRequest request = terms::KeepOnly(row.options, terms::kInReviews);
  request.set_cwd(row.goal.cwd());
  request.set_prompt(absl::StrReplaceAll(prompt, ValuesOf(row.goal)));
  request.mutable_output_schema()->set_string_value(schema);
  request.set_access(v1::ACCESS_READ_ONLY);
  (*request.mutable_labels())["goal"] = row.goal.goal_id();
  (*request.mutable_labels())[turns::kReviewLabel] = role;
  return request;
}

}  // namespace

v1::RunRequest PlannerRequest(const store::GoalRow& row) {
  return Review(row, "planner", kPlanner, kPlanSchema);
}

v1::RunRequest RoundRequest(const store::GoalRow& row) {
  Values values = ValuesOf(row.goal);
  const bool has_gaps = !row.goal.verdict().gaps().empty();
  std::string directive =
      absl::StrReplaceAll(has_gaps ? kCloseGaps : kNextSteps, values);
  values.emplace_back("{{directive}}", std::move(directive));

  v1::RunRequest request = row.options;
  request.set_session_id(row.goal.session_id());
  request.set_prompt(absl::StrReplaceAll(kRound, values));
  absl::StrAppend(request.mutable_rules(),
                  request.rules().empty() ? "" : "\n\n",
                  absl::StrReplaceAll(kRules, values));
  request.mutable_output_schema()->set_string_value(kCheckpointSchema);
  return request;
}

v1::RunRequest VerifierRequest(const store::GoalRow& row) {
  return Review(row, "verifier", kVerifier, kVerdictSchema);
}

}  // namespace grokd::goals
