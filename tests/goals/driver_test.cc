// A goal's state machine.

#include "gmock/gmock.h"
#include "tests/support/world.h"

namespace grokd::goals {
namespace {

using enum v1::GoalState;
using enum v1::GoalPauseReason;

constexpr char kPlan[] = R"({"criteria":["c"],"steps":["one","two"]})";
constexpr char kProgress[] = R"({"checked":[{"step":1,"evidence":"e"}]})";
constexpr char kClaim[] = R"({"done":true})";
constexpr char kMet[] = R"({"met":true,"evidence":["e"]})";
constexpr char kGap[] = R"({"met":false,"gaps":["g"]})";

class GoalTest : public testing::Test, protected World {
 protected:
  void Set(const std::string& fields = "") {
    const auto request = FromText<v1::SetGoalRequest>(
        "session_id: 's' objective: 'o' " + fields);
    ASSERT_OK(Await(core->goals.Set(request, "local")).status());
  }

  v1::Goal Get() { return Await(core->goals.Get("s")).value(); }

  // Ends the goal's current turn, and returns the goal's state after it.
  v1::GoalState Answer(const char* answer) {
    FakeCli& cli = NextCli();
    const v1::GoalActivity activity = Get().activity();
    cli.Answer(answer);
    AwaitEnd(activity.turn(), activity.session_id());
    return Get().state();
  }

  FakeJob& Check() {
    const std::string id = Get().activity().job_id();
    RunUntil([&] { return supervisor.jobs.contains(id); });
    return *supervisor.jobs.at(id);
  }
};

TEST_F(GoalTest, GoesRoundUntilTheCheckPassesAndTheVerifierFindsNoGap) {
  Set("check_command: 'make test'");
  EXPECT_EQ(Answer(kPlan), GOAL_STATE_ACTIVE);
  EXPECT_EQ(Answer(kProgress), GOAL_STATE_ACTIVE);
  for (const int exit_code : {1, 0}) {
    EXPECT_EQ(Answer(kClaim), GOAL_STATE_VERIFYING);
    Check().Exit(exit_code);
    EXPECT_EQ(Answer(kMet),
              exit_code == 0 ? GOAL_STATE_COMPLETE : GOAL_STATE_ACTIVE);
  }
  EXPECT_EQ(Get().rounds(), 3);
}

TEST_F(GoalTest, PausesWhenTheSameGapsKeepComingBack) {
  Set();
  Answer(kPlan);
  for (int sighting = 1; sighting <= 3; ++sighting) {
    Answer(kClaim);
    EXPECT_EQ(Answer(kGap),
              sighting < 3 ? GOAL_STATE_ACTIVE : GOAL_STATE_PAUSED);
  }
  EXPECT_EQ(Get().pause_reason(), GOAL_PAUSE_REASON_SAME_GAPS);
}

TEST_F(GoalTest, EndsItsTurnWhenItsTimeRunsOutAndHasItAfreshWhenResumed) {
  Set("limits { time_budget { seconds: 600 } }");
  Answer(kPlan);
  for (int pass = 0; pass < 2; ++pass) {
    FakeCli& round = NextCli();
    Advance(absl::Seconds(599));
    EXPECT_EQ(Get().state(), GOAL_STATE_ACTIVE);
    Advance(absl::Seconds(1));
    EXPECT_EQ(AwaitEnd().state(), v1::TURN_STATE_STOPPED);
    EXPECT_TRUE(round.exit());
    EXPECT_EQ(Get().pause_reason(), GOAL_PAUSE_REASON_TIME_BUDGET);
    ASSERT_OK(Await(core->goals.Resume("s")).status());
  }
}

TEST_F(GoalTest, StopDuringPlanningEndsThePlannerAndSaysSo) {
  Set();
  FakeCli& planner = NextCli();
  EXPECT_TRUE(Stop().value().stopped());
  EXPECT_TRUE(planner.exit());
  EXPECT_EQ(Get().pause_reason(), GOAL_PAUSE_REASON_STOPPED);
  EXPECT_FALSE(Stop().value().stopped());
}

TEST_F(GoalTest, PausingCancelsItsCheck) {
  Set("check_command: 'make test'");
  Answer(kPlan);
  Answer(kClaim);
  FakeJob& check = Check();
  ASSERT_OK(Await(core->goals.Pause("s")).status());
  EXPECT_TRUE(check.gone().is_set());
  EXPECT_EQ(Get().pause_reason(), GOAL_PAUSE_REASON_REQUESTED);
}

TEST_F(GoalTest, ACallerGoesFirstAndItsTermsThenBindRoundsAndReviews) {
  Set("options { agent: 'reviewer' deny: 'Read(a)' }");
  Answer(kPlan);
  FakeCli& round = NextCli();
  EXPECT_TRUE(round.HasArgument("--agent=reviewer"));
  ASSERT_OK(Start("deny: 'Read(b)'").status());
  round.Answer(kProgress);
  NextCli().Answer();
  for (const bool is_round : {true, false}) {
    FakeCli& cli = NextCli();
    EXPECT_TRUE(cli.HasArgument("--deny=Read(a)"));
    EXPECT_TRUE(cli.HasArgument("--deny=Read(b)"));
    EXPECT_EQ(cli.HasArgument("--agent=reviewer"), is_round);
    cli.Answer(is_round ? kClaim : kMet);
  }
}

TEST_F(GoalTest, GoesOnAfterARestartInterruptsItsRound) {
  Set();
  Answer(kPlan);
  NextCli();
  Restart();
  EXPECT_EQ(Get().tally().failures(), 1);
  Answer(kClaim);
  EXPECT_EQ(Answer(kMet), GOAL_STATE_COMPLETE);
}

}  // namespace

}  // namespace grokd::goals
