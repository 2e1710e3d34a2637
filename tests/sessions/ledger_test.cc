// Admission, the queue, and the stored life of a turn.

#include "gmock/gmock.h"
#include "tests/support/world.h"

namespace grokd::sessions {
namespace {

using testing::ElementsAre;
using enum v1::TurnState;

class LedgerTest : public testing::Test, protected World {
 protected:
  LedgerTest() : World({.max_live_turns = 1, .max_queued_turns = 2}) {}

  // A turn that another part of the service asks for.
  absl::StatusOr<v1::Turn> Submit(const std::string& request,
                                  const std::string& caller = "schedule:a") {
    return Await(store->Write([&](store::Transaction& transaction) {
      return core->ledger.Submit(
          transaction, FromText<v1::RunRequest>("prompt: 'go' " + request),
          {.caller = caller});
    }));
  }

  FakeCli& FinishNext() {
    FakeCli& cli = NextCli();
    cli.Answer();
    Settle();
    return cli;
  }
};

TEST_F(LedgerTest, RefusesQueuesOrInterruptsAsIfBusySays) {
  ASSERT_OK(Start().status());
  FakeCli& first = NextCli();
  EXPECT_THAT(Start().status(), Says("is busy"));
  EXPECT_EQ(Start("if_busy: IF_BUSY_QUEUE").value().state(), TURN_STATE_QUEUED);
  ASSERT_OK(Start("if_busy: IF_BUSY_INTERRUPT").status());
  FinishNext();
  EXPECT_TRUE(first.exit());
  EXPECT_EQ(AwaitEnd(1).state(), TURN_STATE_STOPPED);
  EXPECT_EQ(AwaitEnd(2).state(), TURN_STATE_STOPPED);
  EXPECT_EQ(AwaitEnd(3).state(), TURN_STATE_SUCCEEDED);
}

TEST_F(LedgerTest, ARefusedTurnChangesNoTerms) {
  for (int i = 0; i < 3; ++i)
    ASSERT_OK(Start("if_busy: IF_BUSY_QUEUE").status());
  EXPECT_THAT(Start("if_busy: IF_BUSY_QUEUE max_steps: 1").status(),
              Says("queue is full"));
  EXPECT_THAT(
      Start("if_busy: IF_BUSY_INTERRUPT max_steps: 1 agent: 'a'").status(),
      Says("agent cannot change"));
  EXPECT_EQ(Status().session().terms().max_steps(), 0);
  EXPECT_THAT(Stop("clear_queue: true").value().turns(), ElementsAre(1, 2, 3));
}

TEST_F(LedgerTest, AQueuedTurnKeepsItsTermsAcrossARestart) {
  ASSERT_OK(Start("deny: 'Edit'").status());
  NextCli();
  ASSERT_OK(Start("if_busy: IF_BUSY_QUEUE").status());
  ASSERT_OK(Start("if_busy: IF_BUSY_QUEUE reset_terms: true").status());
  Restart();
  EXPECT_EQ(Look(1).stop_reason(), v1::STOP_REASON_INTERRUPTED);
  EXPECT_TRUE(FinishNext().HasArgument("--deny=Edit"));
  EXPECT_FALSE(FinishNext().HasArgument("--deny=Edit"));
}

TEST_F(LedgerTest, AServicesTurnIsBoundByTheSessionAndLeavesItsTermsAlone) {
  ASSERT_OK(Start("deny: 'Edit' max_steps: 5").status());
  FinishNext();
  ASSERT_OK(Submit("session_id: 's' deny: 'Grep' max_steps: 9").status());
  EXPECT_THAT(
      FinishNext().command.argv,
      testing::IsSupersetOf({"--deny=Edit", "--deny=Grep", "--max-turns=5"}));
  EXPECT_THAT(Status().session().terms().deny(), ElementsAre("Edit"));
}

TEST_F(LedgerTest, ASessionFollowsTheScheduleThatMadeItUntilACallerTakesOver) {
  ASSERT_OK(Submit("session_id: 's' max_steps: 1 deny: 'Edit'").status());
  FinishNext();
  ASSERT_OK(Submit("session_id: 's' max_steps: 2").status());
  EXPECT_FALSE(FinishNext().HasArgument("--deny=Edit"));
  ASSERT_OK(Submit("session_id: 's' max_steps: 3", "schedule:b").status());
  EXPECT_TRUE(FinishNext().HasArgument("--max-turns=2"));
  ASSERT_OK(Start().status());
  FinishNext();
  ASSERT_OK(Submit("session_id: 's' max_steps: 4").status());
  EXPECT_TRUE(FinishNext().HasArgument("--max-turns=2"));
}

TEST_F(LedgerTest, RetentionRemovesOnlyTheSessionsThatNoCallerHasUsed) {
  const std::string unused = Submit("").value().session_id();
  const std::string used = Submit("").value().session_id();
  ASSERT_OK(Submit("session_id: 's'").status());
  for (int i = 0; i < 3; ++i) FinishNext();
  ASSERT_OK(Start("session_id: '" + used + "'").status());
  FinishNext();
  const Path directory = Status(unused).session().cwd();
  ASSERT_TRUE(Exists(directory));

  Advance(absl::Hours(2));
  Flag stop;
  loop.Spawn(core->sessions.housekeeper().Run(absl::Hours(1), stop));
  RunUntil([&] { return !Exists(directory); });
  stop.Set();
  Settle();
  EXPECT_THAT(Await(core->sessions.Delete(unused)), Says("names no session"));
  EXPECT_FALSE(Status(used).has_last_turn());
  EXPECT_FALSE(Status("s").has_last_turn());
}

}  // namespace

}  // namespace grokd::sessions
