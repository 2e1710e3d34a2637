// A live turn's state machine, in both protocols.

#include <cerrno>
#include <string>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "service/store/tables/queue_table.h"
#include "tests/support/world.h"

namespace grokd::turns {
namespace {

using absl::Milliseconds;
using absl::Minutes;
using absl::Seconds;
using testing::HasSubstr;
using enum v1::StopReason;

constexpr char kWarm[] = " keep_warm { seconds: 600 }";
constexpr char kAsking[] = " ask_approval: true";
constexpr char kCancelled[] =
    R"({"id":"prompt","result":{"stopReason":"cancelled"}})";

class LiveTurnTest : public testing::Test, protected World {
 protected:
  FakeCli& Run(const std::string& request = "") {
    EXPECT_OK(Start(request).status());
    return NextCli();
  }

  // Runs a warm turn to its end, and makes the transcript that a CLI would.
  FakeCli& RunWarm(const std::string& request = "") {
    FakeCli& cli = Run(request + kWarm);
    const v1::Session session = Status().session();
    const Path folder = Path("grok/sessions") /
                        absl::StrReplaceAll(session.cwd(), {{"/", "%2F"}}) /
                        session.grok_thread_id();
    scratch.Write(folder / "summary.json", "{}");
    scratch.Write(folder / "chat_history.jsonl", R"({"prompt_index":0})");
    cli.Answer();
    EXPECT_EQ(AwaitEnd().stop_reason(), STOP_REASON_END_TURN);
    return cli;
  }

  bool IsRunning() { return Look().state() == v1::TURN_STATE_RUNNING; }

  v1::Approval AwaitApproval() {
    Settle();
    const v1::StatusResponse status = Status();
    EXPECT_EQ(status.pending_approvals_size(), 1);
    return status.pending_approvals().at(0);
  }

  absl::Status Approve(const v1::Approval& approval, v1::Decision decision) {
    v1::ApproveRequest request;
    request.set_session_id("s");
    request.set_approval_id(approval.approval_id());
    request.set_decision(decision);
    return Await(core->sessions.Approve(request, "local"));
  }
};

class EitherProtocol : public LiveTurnTest,
                       public testing::WithParamInterface<std::string> {
 protected:
  FakeCli& Run(const std::string& request = "") {
    return LiveTurnTest::Run(request + GetParam());
  }
};

INSTANTIATE_TEST_SUITE_P(, EitherProtocol, testing::Values("", kAsking),
                         [](const auto& info) {
                           return info.param.empty() ? "Headless" : "Acp";
                         });

TEST_P(EitherProtocol, EndsWithNoProcessLeft) {
  FakeCli& cli = Run();
  cli.Answer();
  EXPECT_EQ(AwaitEnd().state(), v1::TURN_STATE_SUCCEEDED);
  EXPECT_TRUE(cli.done());
}

TEST_P(EitherProtocol, TimesOutAtTwoHoursHoweverMuchItSays) {
  FakeCli& cli = Run();
  for (int minutes = 10; minutes < 120; minutes += 10) {
    Advance(Minutes(10));
    cli.Say("{}");
  }
  Advance(Minutes(10) - Milliseconds(1));
  Advance(absl::ZeroDuration());
  EXPECT_FALSE(cli.exit() || cli.HasHeard("session/cancel"));
  Advance(Milliseconds(1));
  Advance(Seconds(1));
  EXPECT_THAT(AwaitEnd().error().message(), HasSubstr("its timeout of 2h"));
}

TEST_P(EitherProtocol, CountsSilenceFromTheLastOutput) {
  FakeCli& cli = Run("idle_timeout { seconds: 60 }");
  Advance(Seconds(59));
  cli.Say("{}");
  Advance(Seconds(59));
  EXPECT_TRUE(IsRunning());
  Advance(Seconds(1));
  Advance(Seconds(1));
  EXPECT_THAT(AwaitEnd().error().message(), HasSubstr("idle_timeout of 1m"));
}

TEST_P(EitherProtocol, ReportsACrashAndDoesNotRunAgain) {
  Run().Exit({process::Exit::Kind::kSignaled, 9});
  EXPECT_EQ(AwaitEnd().error().kind(), v1::ERROR_KIND_CRASH);
  EXPECT_EQ(supervisor.clis.size(), 1);
}

TEST_P(EitherProtocol, WaitsForDescriptorsButFailsForAnyOtherObstacle) {
  supervisor.obstacle = absl::ErrnoToStatus(EMFILE, "pipe");
  ASSERT_OK(Start(GetParam()).status());
  RunUntil([&] { return supervisor.refusals == 1; });
  supervisor.obstacle = absl::OkStatus();
  Advance(Seconds(1));
  NextCli().Answer();
  EXPECT_EQ(AwaitEnd().state(), v1::TURN_STATE_SUCCEEDED);

  supervisor.obstacle = absl::ErrnoToStatus(ENOENT, "keeper");
  ASSERT_OK(Start().status());
  EXPECT_EQ(AwaitEnd().error().kind(), v1::ERROR_KIND_LAUNCH);
}

TEST_P(EitherProtocol, CanBeStoppedBeforeItHasAProcess) {
  supervisor.obstacle = absl::ErrnoToStatus(EMFILE, "pipe");
  ASSERT_OK(Start(GetParam()).status());
  RunUntil([&] { return supervisor.refusals == 1; });
  EXPECT_TRUE(Stop().value().stopped());
  EXPECT_EQ(Look().stop_reason(), STOP_REASON_STOPPED);
  EXPECT_TRUE(supervisor.clis.empty());
}

TEST_F(LiveTurnTest, KeepsItsOwnOutcomeIfAStopComesAfterTheLastLine) {
  FakeCli& cli = Run();
  cli.Say(R"({"type":"end","stopReason":"end_turn"})");
  Settle();
  core->live_turns.Stop("s", 0);
  Advance(Milliseconds(499));
  EXPECT_FALSE(cli.exit());
  Advance(Milliseconds(1));
  EXPECT_EQ(AwaitEnd().stop_reason(), STOP_REASON_END_TURN);
}

TEST_F(LiveTurnTest, KeepsAProcessThatCancelsAndKillsOneThatDoesNot) {
  FakeCli& cli = RunWarm();
  for (const bool obeys : {true, false}) {
    const int prompts = cli.prompts;
    ASSERT_OK(Start(kWarm).status());
    RunUntil([&] { return cli.prompts > prompts; });
    core->live_turns.Stop("s", 0);
    if (obeys) {
      cli.Say(kCancelled);
    } else {
      Advance(Milliseconds(500));
    }
    EXPECT_EQ(AwaitEnd().stop_reason(), STOP_REASON_STOPPED);
    EXPECT_EQ(Status().warm(), obeys);
  }
}

TEST_F(LiveTurnTest, EndsAWarmProcessWhenItsTimeIsUp) {
  FakeCli& cli = RunWarm();
  Advance(Seconds(599));
  EXPECT_TRUE(Status().warm());
  Advance(Seconds(1));
  EXPECT_TRUE(cli.exit());
}

TEST_F(LiveTurnTest, NeedsANewProcessForNewRulesButNotForNewTimeLimits) {
  FakeCli& first = RunWarm("deny: 'Edit'");
  ASSERT_OK(Start(std::string("timeout { seconds: 9 }") + kWarm).status());
  RunUntil([&] { return first.prompts == 2; });
  first.Answer();
  AwaitEnd();
  RunWarm("deny: 'Bash'");
  EXPECT_TRUE(first.exit());
}

TEST_F(LiveTurnTest, StartsAgainOnlyIfAWarmProcessDiedWithThePromptUnread) {
  for (const bool has_read : {false, true}) {
    FakeCli& kept = RunWarm(has_read ? "deny: 'Edit'" : "");
    kept.reads_input = has_read;
    ASSERT_OK(Start(kWarm).status());
    RunUntil([&] { return kept.prompts == 2; });
    kept.Exit({process::Exit::Kind::kSignaled, 9});
    if (!has_read) NextCli().Answer();
    EXPECT_EQ(AwaitEnd().stop_reason(),
              has_read ? STOP_REASON_ERROR : STOP_REASON_END_TURN);
  }
}

TEST_F(LiveTurnTest, DeniesAnUnansweredRequestAndIsNotIdleMeanwhile) {
  FakeCli& cli = Run(std::string("idle_timeout { seconds: 60 }") + kAsking);
  cli.AskToRun(7, "make");
  const v1::Approval approval = AwaitApproval();
  Advance(Minutes(10) - Milliseconds(1));
  EXPECT_FALSE(cli.HasHeard("selected"));
  Advance(Milliseconds(1));
  EXPECT_TRUE(cli.HasHeard(R"("optionId":"no")"));
  EXPECT_THAT(Approve(approval, v1::DECISION_ALLOW_ONCE), Says("no request"));
  Advance(Seconds(59));
  EXPECT_FALSE(cli.HasHeard("session/cancel"));
}

TEST_F(LiveTurnTest, GrantsOnlyWhatTheRequestShowed) {
  FakeCli& cli = Run(kAsking);
  cli.AskToRun(1, "rm -f a");
  const v1::Approval approval = AwaitApproval();
  EXPECT_EQ(approval.grant(), "Bash(rm -f a)");
  ASSERT_OK(Approve(approval, v1::DECISION_ALLOW_FOR_SESSION));
  cli.AskToRun(2, "rm -f a");
  cli.AskToRun(3, "rm -f b");
  EXPECT_EQ(AwaitApproval().grant(), "Bash(rm -f b)");
  EXPECT_TRUE(
      cli.HasHeard(R"({"id":2,"result":{"outcome":{"outcome":"selected")"));
}

TEST_F(LiveTurnTest, ApprovesForTheCliOnlyIfTheCliSaysThatItMay) {
  FakeCli& cli = Run(kWarm);
  cli.AskToRun(1, "make");
  Settle();
  EXPECT_FALSE(cli.HasHeard("selected"));
  cli.Say(R"({"method":"_x.ai/sessions/changed","params":{"upserted":[)"
          R"({"yolo":true}]}})");
  cli.AskToRun(2, "make");
  Settle();
  EXPECT_TRUE(cli.HasHeard(R"("optionId":"yes")"));
}

TEST_F(LiveTurnTest, TheNextServiceGoesOnWithoutSendingThePromptAgain) {
  FakeCli& cli = Run(kWarm);

  HandOver([&] { cli.Answer(); });

  EXPECT_EQ(AwaitEnd().stop_reason(), STOP_REASON_END_TURN);
  EXPECT_EQ(cli.prompts, 1);
  EXPECT_TRUE(Status().warm());
}

TEST_F(LiveTurnTest, ATimeoutRunsOnWhileNoServiceDoes) {
  Run("timeout { seconds: 60 }");

  HandOver([&] { clock.Advance(Seconds(59)); });
  Settle();
  EXPECT_TRUE(IsRunning());
  Advance(Seconds(1));

  EXPECT_EQ(AwaitEnd().stop_reason(), STOP_REASON_TIMED_OUT);
}

TEST_F(LiveTurnTest, AnApprovalExpiresWhenItWouldHaveWithNoRestart) {
  FakeCli& cli = Run(kAsking);
  cli.AskToRun(7, "make");
  const std::string asked = AwaitApproval().SerializeAsString();

  HandOver([&] { clock.Advance(Minutes(9)); });
  EXPECT_EQ(AwaitApproval().SerializeAsString(), asked);
  Advance(Minutes(1));

  EXPECT_TRUE(cli.HasHeard(R"("optionId":"no")"));
}

TEST_F(LiveTurnTest, AnIdleProcessIsKeptOnlyForTheRestOfItsTime) {
  const FakeCli& cli = RunWarm();

  HandOver([&] { clock.Advance(Seconds(599)); });
  EXPECT_TRUE(Status().warm());
  Advance(Seconds(1));

  EXPECT_TRUE(cli.is_released);
}

TEST_F(LiveTurnTest, AServersSecretsReachTheNextServiceButNotTheStore) {
  const FakeCli& cli =
      Run("mcp_servers { key: 'db' value { url: 'http://db' "
          "headers { key: 'authorization' value: 'hunter2' } } }");
  const auto read =
      [](store::Snapshot& snapshot) -> absl::StatusOr<std::string> {
    const store::SessionKey session =
        store::ListRunning(snapshot).at(0).session;
    return store::GetRunning(snapshot, session)
        .spec.value()
        .SerializeAsString();
  };

  EXPECT_THAT(Await(store->Read(read)).value(),
              testing::Not(HasSubstr("hunter2")));
  EXPECT_THAT(cli.note(), HasSubstr("hunter2"));
}

}  // namespace

}  // namespace grokd::turns
