// The jobs that the service ends of its own accord. Their keepers are fakes,
// but the processes that are looked at are real.

#include <netinet/in.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "gmock/gmock.h"
#include "service/base/times.h"
#include "service/jobs/idleness.h"
#include "service/jobs/records.h"
#include "service/process/job_folder.h"
#include "tests/support/world.h"

namespace grokd::jobs {
namespace {

using enum v1::JobState;
using testing::HasSubstr;

void Bind(int type) {
  const int server = socket(AF_INET, type, 0);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (bind(server, reinterpret_cast<const sockaddr*>(&address),
           sizeof address) != 0) {
    _exit(1);
  }
  listen(server, 1);
}

void Listen() { Bind(SOCK_STREAM); }
void BindUdp() { Bind(SOCK_DGRAM); }
void Watch() { inotify_add_watch(inotify_init(), "/", IN_DELETE_SELF); }
void WatchNothing() { inotify_init(); }

// As the keeper of a command from the agent's shell is.
void Connect() {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
}

class WatchdogTest : public testing::Test, protected World {
 protected:
  WatchdogTest() {
    EXPECT_OK(Start().status());
    NextCli().Answer();
    AwaitEnd();
  }

  ~WatchdogTest() override {
    for (const pid_t pid : processes_) {
      kill(pid, SIGKILL);
      waitpid(pid, nullptr, 0);
    }
  }

  // A process that does `prepare`, and then nothing.
  pid_t Fork(void (*prepare)()) {
    const pid_t pid = fork();
    if (pid == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      close_range(STDIN_FILENO, ~0U, 0);
      prepare();
      raise(SIGSTOP);
      _exit(0);
    }
    waitpid(pid, nullptr, WUNTRACED);
    return processes_.emplace_back(pid);
  }

  // A command that the shell of the first turn has left running.
  void Leave(const std::string& id, void (*prepare)(),
             absl::Duration timeout = absl::Hours(2)) {
    const Path folder = core->jobs.Folder(id);
    ASSERT_OK(supervisor.StartDetached({}, folder, timeout).status());
    const process::Progress progress{.pid = Fork(prepare)};
    ASSERT_OK(WritePrivateFile(
        folder / process::kProgressFile,
        {reinterpret_cast<const char*>(&progress), sizeof progress}));
    store::JobRow row{
        .wake = store::Wake::kBackground,
        .job = FromText<v1::Job>(
            "state: JOB_STATE_RUNNING command: 'npm start' session_id: 's' "
            "turn: 1 notify: NOTIFY_ON_EXIT from_shell: true")};
    row.job.set_job_id(id);
    *row.job.mutable_start_time() = ToProto(clock.Now());
    *row.inherited.mutable_timeout() = ToProto(timeout);
    ASSERT_OK(Await(store->Write([&](store::Transaction& transaction) {
      row.session = store::FindSession(transaction, "s")
                        .value_or(store::SessionRow())
                        .key;
      store::InsertJob(transaction, row, "");
      return absl::OkStatus();
    })));
    ASSERT_OK(core->running_jobs.Adopt(row.job, core->job_ledger.recorder()));
  }

  // In steps, so that the watchdog looks several times.
  void Pass(absl::Duration duration) {
    for (int step = 0; step < 4; ++step) Advance(duration / 4);
  }

  v1::JobState StateOf(const std::string& id) {
    return Await(core->jobs.Get(id, {})).value().state();
  }

  v1::Job Ended(const std::string& id) {
    Flag never;
    return Await(core->jobs.Wait(id, kNever, {}, never)).value();
  }

  // Time passes meanwhile, since Settle does not wait for a slow look at /proc.
  v1::Job EndedInTime(const std::string& id) {
    for (int step = 0; step < 500 && core->running_jobs.Has(id); ++step) {
      Advance(absl::Seconds(5));
    }
    return Ended(id);
  }

 private:
  std::vector<pid_t> processes_;
};

TEST_F(WatchdogTest, EndsIdleServersAndWatchersAndWakesNobody) {
  Leave("tcp", Listen);
  Leave("udp", BindUdp);
  Leave("watcher", Watch);
  Pass(absl::Seconds(56));
  EXPECT_EQ(StateOf("tcp"), JOB_STATE_RUNNING);
  EXPECT_THAT(EndedInTime("tcp").error(), HasSubstr("listening"));
  EXPECT_EQ(Ended("udp").state(), JOB_STATE_CANCELLED);
  EXPECT_THAT(Ended("watcher").error(), HasSubstr("watching files"));
  EXPECT_EQ(Status().session().num_turns(), 1);
}

TEST_F(WatchdogTest, LeavesACommandThatIsOnlyQuiet) {
  Leave("quiet", [] {
    Connect();
    WatchNothing();
  });
  Pass(absl::Hours(1));
  EXPECT_EQ(StateOf("quiet"), JOB_STATE_RUNNING);
}

TEST_F(WatchdogTest, LeavesAServerWhileAJobOrATurnMayUseIt) {
  Leave("server", Listen);
  Leave("suite", Connect);
  Pass(absl::Minutes(10));
  EXPECT_EQ(StateOf("server"), JOB_STATE_RUNNING);
  supervisor.jobs.at("suite")->Exit(0);
  FakeCli& woken = NextCli();
  Pass(absl::Minutes(2));
  EXPECT_EQ(StateOf("server"), JOB_STATE_RUNNING);
  woken.Answer();
  EXPECT_EQ(EndedInTime("server").state(), JOB_STATE_CANCELLED);
}

TEST_F(WatchdogTest, AStopDoesNotSpareAServerFromTheShell) {
  Leave("server", Listen);
  ASSERT_OK(Stop().status());
  Restart();
  EXPECT_EQ(EndedInTime("server").state(), JOB_STATE_CANCELLED);
}

TEST_F(WatchdogTest, ACommandHasItsTurnsTimeoutAcrossARestartAndThenWakes) {
  Leave("slow", Connect, absl::Minutes(10));
  Pass(absl::Minutes(6));
  Restart();
  Pass(absl::Minutes(3));
  EXPECT_EQ(StateOf("slow"), JOB_STATE_RUNNING);
  const v1::Job job = EndedInTime("slow");
  EXPECT_LT(clock.Now() - FromProto(job.start_time()), absl::Minutes(16));
  EXPECT_EQ(job.state(), JOB_STATE_TIMED_OUT);
  EXPECT_THAT(EndNotice(job).value_or(v1::Event()).notice().message(),
              HasSubstr("\"npm start\" (job slow) because it had run for its "
                        "turn's timeout (10m)"));
  EXPECT_TRUE(NextCli().HasHeard("timed_out"));
}

TEST_F(WatchdogTest, TheNextServiceFinishesEndingAJobForTheSameReason) {
  Leave("slow", Connect);
  Settle();
  ASSERT_OK(WriteEndReason(core->jobs.Folder("slow"),
                           {JOB_STATE_TIMED_OUT, "it was late"}));
  Restart();
  const v1::Job job = Ended("slow");
  EXPECT_EQ(job.state(), JOB_STATE_TIMED_OUT);
  EXPECT_EQ(job.error(), "grokd ended it because it was late");
}

TEST_F(WatchdogTest, AJobThatEndsByItselfFirstKeepsItsResult) {
  Leave("quick", Connect);
  core->running_jobs.End("quick", {JOB_STATE_CANCELLED, "it was idle"});
  supervisor.jobs.at("quick")->Exit(0);
  const v1::Job job = Ended("quick");
  EXPECT_EQ(job.state(), JOB_STATE_SUCCEEDED);
  EXPECT_FALSE(EndNotice(job));
}

TEST(Idleness, AllowsALittleCpuAndNoOutput) {
  Idleness idleness;
  const auto add = [&](int second, int bytes, int cpu_ms) {
    return idleness.Add({Deadline(std::chrono::seconds(second)), bytes,
                         absl::Milliseconds(cpu_ms)},
                        absl::Minutes(1));
  };
  EXPECT_FALSE(add(0, 0, 0));
  EXPECT_FALSE(add(59, 0, 0));
  EXPECT_TRUE(add(60, 0, 1000));
  EXPECT_FALSE(add(120, 0, 6000));
  EXPECT_FALSE(add(180, 1, 6000));
  EXPECT_TRUE(add(240, 1, 6000));
}

}  // namespace
}  // namespace grokd::jobs
