// A job's life, and the wake-up that follows it.

#include "gmock/gmock.h"
#include "tests/support/world.h"

namespace grokd::jobs {
namespace {

using enum v1::JobState;

class JobTest : public testing::Test, protected World {
 protected:
  sessions::Requester AgentOf(const FakeCli& cli) {
    return {"agent:s", core->live_turns.FindAgent(
                           cli.command.environment.at("GROKD_TOKEN"))};
  }

  // A job of the agent of `cli`.
  std::string JobOf(const FakeCli& cli) {
    return StartJob("command: 'make'", AgentOf(cli)).value().job_id();
  }

  // Runs a turn that starts a job and ends.
  std::string LeaveJob(const std::string& request = "") {
    EXPECT_OK(Start(request).status());
    FakeCli& cli = NextCli();
    const std::string id = JobOf(cli);
    cli.Answer();
    AwaitEnd();
    return id;
  }

  v1::Job Finish(const std::string& id, int code = 0) {
    supervisor.jobs.at(id)->Exit(code);
    return Await(core->jobs.Wait(id, kNever, {}, never_)).value();
  }

  int CountTurns() { return Status().session().num_turns(); }

  Flag never_;
};

TEST_F(JobTest, WakesItsSessionOnceWithItsOutcome) {
  const std::string id = LeaveJob();
  EXPECT_EQ(Finish(id, 3).state(), JOB_STATE_FAILED);
  FakeCli& woken = NextCli();
  EXPECT_TRUE(woken.HasHeard("failed, exit code 3"));
  woken.Answer();
  EXPECT_EQ(AwaitEnd().caller(), "job:" + id);
  EXPECT_EQ(CountTurns(), 2);
}

TEST_F(JobTest, AWakeUpHasTheStricterOfItsTurnsTermsAndTheSessions) {
  const std::string id = LeaveJob("deny: 'Grep' max_steps: 2");
  ASSERT_OK(
      Start("deny: 'WebFetch' max_steps: 7 always_approve: false").status());
  NextCli().Answer();
  AwaitEnd();
  Finish(id);
  EXPECT_THAT(
      NextCli().command.argv,
      testing::IsSupersetOf({"--deny=Grep", "--deny=WebFetch", "--max-turns=2",
                             "--permission-mode=default"}));
}

TEST_F(JobTest, JobsThatEndDuringATurnShareAWakeUpUnlessTheAgentHasLooked) {
  ASSERT_OK(Start().status());
  FakeCli& cli = NextCli();
  const std::string ids[] = {JobOf(cli), JobOf(cli), JobOf(cli)};
  EXPECT_THAT(StartJob("command: 'make'", {}).status(), Says("--max_jobs"));
  for (const std::string& id : ids) Finish(id);
  ASSERT_OK(Await(core->jobs.Get(ids[1], AgentOf(cli))).status());
  EXPECT_EQ(CountTurns(), 1);
  cli.Answer();
  FakeCli& woken = NextCli();
  EXPECT_TRUE(woken.HasHeard(ids[0]) && woken.HasHeard(ids[2]));
  EXPECT_FALSE(woken.HasHeard(ids[1]));
}

TEST_F(JobTest, NothingWakesAfterACancelOrAStop) {
  EXPECT_EQ(Await(core->jobs.Cancel(LeaveJob(), {})).value().state(),
            JOB_STATE_CANCELLED);
  const std::string id = LeaveJob();
  ASSERT_OK(Stop().status());
  EXPECT_EQ(Finish(id).notify(), v1::NOTIFY_MANUAL);
  EXPECT_EQ(CountTurns(), 2);
}

TEST_F(JobTest, AChainOfWakeUpsEndsAtItsLimit) {
  std::string id = LeaveJob();
  for (const int place : {1, 2}) {
    Finish(id);
    FakeCli& woken = NextCli();
    id = JobOf(woken);
    woken.Answer();
    EXPECT_EQ(AwaitEnd().wake_chain(), place);
  }
  Finish(id);
  EXPECT_EQ(CountTurns(), 3);
}

TEST_F(JobTest, IsTakenUpAfterARestartOrFoundLost) {
  const std::string kept = LeaveJob();
  const std::string lost = LeaveJob();
  Settle();
  supervisor.jobs.erase(lost);
  Restart();
  EXPECT_EQ(Await(core->jobs.Wait(lost, kNever, {}, never_)).value().state(),
            JOB_STATE_LOST);
  EXPECT_EQ(Finish(kept).state(), JOB_STATE_SUCCEEDED);
}

TEST_F(JobTest, ADenyRuleBindsTheAgentsCommandsAndNotACallers) {
  ASSERT_OK(Start("deny: 'Bash(rm *)'").status());
  EXPECT_THAT(StartJob("command: 'cd a && rm b'", AgentOf(NextCli())).status(),
              Says("deny rule \"Bash(rm *)\""));
  EXPECT_OK(StartJob("command: 'rm b'", {"local"}).status());
}

TEST_F(JobTest, CanBeDeletedOnlyOnceItHasEnded) {
  const std::string id = LeaveJob();
  EXPECT_THAT(Await(core->jobs.Delete(id)), Says("is running"));
  EXPECT_THAT(Await(core->sessions.Delete("s")), Says("is running"));
  Finish(id);
  EXPECT_OK(Await(core->jobs.Delete(id)));
  EXPECT_THAT(Await(core->jobs.Get(id, {})).status(), Says("names no job"));
}

}  // namespace

}  // namespace grokd::jobs
