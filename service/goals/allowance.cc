#include "service/goals/allowance.h"

#include <algorithm>
#include <cstdint>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "service/base/crypto.h"
#include "service/base/times.h"
#include "service/store/tables/goal_table.h"

namespace grokd::goals {
namespace {

constexpr int kDefaultMaxRounds = 40;
constexpr int kDefaultMaxVerifications = 10;
constexpr int kDefaultMaxStalledRounds = 5;
constexpr int kMaxFailures = 3;
constexpr int kMaxSightingsOfGaps = 3;
constexpr int kKeptGapDigests = 20;

// `text` less its case, spacing and punctuation.
std::string Essence(const std::string& text) {
  std::string essence = absl::AsciiStrToLower(text);
  std::erase_if(essence, absl::ascii_isspace);
  std::erase_if(essence, absl::ascii_ispunct);
  return essence;
}

bool AreGapsRecurring(const v1::GoalTally& tally) {
  const auto& digests = tally.gap_digests();
  return !digests.empty() &&
         std::count(digests.begin(), digests.end(), *digests.rbegin()) >=
             kMaxSightingsOfGaps;
}

}  // namespace

v1::GoalLimits WithDefaults(const v1::GoalLimits& limits) {
  v1::GoalLimits filled;
  filled.set_max_rounds(kDefaultMaxRounds);
  filled.set_max_verifications(kDefaultMaxVerifications);
  filled.set_max_stalled_rounds(kDefaultMaxStalledRounds);
  filled.MergeFrom(limits);
  return filled;
}

std::optional<absl::Time> DeadlineOf(const v1::Goal& goal) {
  if (!store::IsUnderWay(goal) || !goal.limits().has_time_budget()) {
    return std::nullopt;
  }
  return FromProto(goal.tally().start_time()) +
         FromProto(goal.limits().time_budget());
}

std::optional<Halt> FindExhaustion(const v1::Goal& goal, absl::Time now) {
  const v1::GoalLimits& limits = goal.limits();
  const v1::GoalTally& tally = goal.tally();
  if (limits.token_budget() > 0 && tally.tokens() >= limits.token_budget()) {
    return Halt{
        v1::GOAL_PAUSE_REASON_TOKEN_BUDGET,
        absl::StrCat("it spent its token_budget of ", limits.token_budget())};
  }
  if (now >= DeadlineOf(goal).value_or(absl::InfiniteFuture())) {
    return Halt{v1::GOAL_PAUSE_REASON_TIME_BUDGET,
                "it used its time_budget of " +
                    absl::FormatDuration(FromProto(limits.time_budget()))};
  }
  if (tally.failures() >= kMaxFailures) {
    return Halt{v1::GOAL_PAUSE_REASON_FAILED_TURNS,
                absl::StrCat(tally.failures(),
                             " turns in a row failed, the last with: ",
                             tally.last_failure())};
  }
  return std::nullopt;
}

std::optional<Halt> FindObstacleToRound(const v1::Goal& goal) {
  const v1::GoalTally& tally = goal.tally();
  if (AreGapsRecurring(tally)) {
    return Halt{v1::GOAL_PAUSE_REASON_SAME_GAPS,
                "the same gaps came back twice"};
  }
  if (tally.stalled_rounds() >= goal.limits().max_stalled_rounds()) {
    return Halt{
        v1::GOAL_PAUSE_REASON_NO_PROGRESS,
        absl::StrCat("it checked no step within max_stalled_rounds, of ",
                     tally.stalled_rounds())};
  }
  if (tally.rounds() >= goal.limits().max_rounds()) {
    return Halt{v1::GOAL_PAUSE_REASON_MAX_ROUNDS,
                absl::StrCat("it reached max_rounds, of ", tally.rounds())};
  }
  return std::nullopt;
}

std::optional<Halt> FindObstacleToVerification(const v1::Goal& goal) {
  const int begun = goal.tally().verifications();
  if (begun < goal.limits().max_verifications()) return std::nullopt;
  return Halt{v1::GOAL_PAUSE_REASON_MAX_VERIFICATIONS,
              absl::StrCat("it reached max_verifications, of ", begun)};
}

void CountGaps(v1::Goal& goal) {
  std::set<std::string> gaps;
  for (const std::string& gap : goal.verdict().gaps()) {
    gaps.insert(Essence(gap));
  }
  // A check that fails in a new way is a new gap.
  if (const v1::Job& check = goal.check();
      check.state() != v1::JOB_STATE_SUCCEEDED) {
    gaps.insert(Essence(check.stdout_tail() + check.stderr_tail()));
  }
  auto& digests = *goal.mutable_tally()->mutable_gap_digests();
  digests.Add(Sha256(absl::StrJoin(gaps, "\n")));
  if (digests.size() > kKeptGapDigests) digests.erase(digests.begin());
}

void KeepToBudget(const v1::Goal& goal, v1::RunRequest& request) {
  if (goal.limits().token_budget() == 0) return;
  const int64_t left = goal.limits().token_budget() - goal.tally().tokens();
  if (request.token_budget() == 0 || request.token_budget() > left) {
    request.set_token_budget(left);
  }
}

}  // namespace grokd::goals
