#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "boost/asio/io_context.hpp"
#include "service/process/frames.h"
#include "service/process/keeper_folders.h"
#include "service/process/keeper_supervisor.h"
#include "service/process/tree.h"
#include "tests/support/await.h"
#include "tests/support/scratch.h"
#include "tests/support/status.h"

namespace grokd::process {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

// Less than a stand-in lives, so that one that is not ended fails its test.
constexpr absl::Duration kPatience = absl::Seconds(30);

Command Shell(const std::string& script) {
  return {.argv = {"/bin/sh", "-c", script},
          .environment = {{"PATH", GetEnv("PATH")}}};
}

Command StandIn(const std::string& way) { return {{GROKD_STAND_IN, way}}; }

class Supervision : public testing::Test {
 protected:
  // The supervisor has made this process a subreaper, so whatever survived a
  // test, or was not reaped, would now be its child.
  void TearDown() override { AwaitKeepers(); }

  // Only the supervisor collects them.
  void AwaitKeepers() {
    const Deadline deadline = SystemClock().After(kPatience);
    while (!ChildrenOf(getpid()).empty()) {
      ASSERT_FALSE(SystemClock().HasPassed(deadline)) << "a process is left";
      loop_.context().restart();
      loop_.context().run_one_for(std::chrono::milliseconds(10));
    }
  }

  // All that a service's death does to a keeper is to drop its Child.
  std::shared_ptr<Child> Reattach() {
    text_.clear();
    return Await(loop_, supervisor_.Reattach()).at(0);
  }

  Output Run(const Command& command, absl::Duration timeout = kPatience) {
    return Await(loop_, process::Run(loop_, supervisor_, command, timeout))
        .value();
  }

  // Starts a child, and returns once it has printed a line.
  std::shared_ptr<Child> Start(const Command& command, Handover handover = {}) {
    std::shared_ptr<Child> child =
        supervisor_.Start(command, std::move(handover)).value();
    text_.clear();
    loop_.Run(ReadUntil(*child, [&] { return text_.ends_with('\n'); }));
    return child;
  }

  Exit Finish(Child& child) {
    loop_.Run(ReadUntil(child, [] { return false; }));
    loop_.Run(Release(child));
    return child.exit().value();
  }

  static Task<> Release(Child& child) {
    child.Release();
    co_return;
  }

  Task<> ReadUntil(Child& child, std::function<bool()> is_enough) {
    const Deadline deadline = SystemClock().After(kPatience);
    while (!SystemClock().HasPassed(deadline)) {
      const absl::string_view bytes = child.Read();
      absl::StrAppend(&text_, bytes);
      if (child.done() || is_enough()) co_return;
      if (bytes.empty()) co_await WaitFor(loop_, deadline, child.changed());
    }
    ADD_FAILURE() << "the child hung";
  }

  Scratch scratch_;
  Loop loop_;
  KeeperSupervisor supervisor_{loop_, GROKD_KEEPER, scratch_ / "relays"};
  std::string text_;
};

class Misbehaviour : public Supervision,
                     public testing::WithParamInterface<const char*> {};

TEST_P(Misbehaviour, LeavesNoProcessAfterEnd) {
  const auto child = Start(StandIn(GetParam()));
  child->End(Child::Reach::kEverything);
  child->End(Child::Reach::kEverything);
  EXPECT_FALSE(Finish(*child).succeeded());
}

INSTANTIATE_TEST_SUITE_P(
    , Misbehaviour,
    testing::Values("lingers", "calls_setsid", "ignores_sigterm", "forks_twice",
                    "keeps_forking", "keeps_hopping", "keeps_hopping_sessions",
                    "stops_itself", "closes_stdout", "interrupts_keeper"),
    [](const auto& info) { return info.param; });

TEST_F(Supervision, EndsATreeWhoseKeeperIsStopped) {
  const auto child = Start(StandIn("calls_setsid"));
  const pid_t keeper = std::stoi(ReadFile(child->folder() / kPidFile).value());
  ASSERT_EQ(kill(keeper, SIGSTOP), 0);
  child->End(Child::Reach::kEverything);
  EXPECT_FALSE(Finish(*child).succeeded());
}

TEST_F(Supervision, EndsWhatOutlivesANormalExit) {
  // `head` exits once the stand-in is ready, and the shell then does.
  const Output output =
      Run(Shell("(" GROKD_STAND_IN " ignores_sigterm &) | head -n 1"));
  EXPECT_TRUE(output.exit.succeeded());
  EXPECT_FALSE(output.exit.was_cut_short);
}

TEST_F(Supervision, EndsTheOrphansOfAKilledKeeperAndNoOtherChild) {
  const auto bystander = Start(StandIn("calls_setsid"));
  const pid_t bystander_pid = std::stoi(text_);
  EXPECT_EQ(Run(StandIn("kills_keeper")).exit.kind, Exit::Kind::kLost);
  EXPECT_EQ(kill(bystander_pid, 0), 0);
  bystander->End(Child::Reach::kEverything);
  EXPECT_TRUE(Finish(*bystander).was_cut_short);
}

TEST_F(Supervision, KeeperEndsTheTreeIfNoServiceComesBack) {
  Start(StandIn("ignores_sigterm"), {.note = "kept"});
  const pid_t program = std::stoi(text_);
  const std::string output = text_;

  AwaitKeepers();

  EXPECT_NE(kill(program, 0), 0);
  const auto child = Reattach();
  EXPECT_EQ(child->note(), "kept");
  EXPECT_TRUE(Finish(*child).was_cut_short);
  EXPECT_TRUE(child->was_abandoned());
  EXPECT_EQ(text_, output);
}

TEST_F(Supervision, TheNextServiceGoesOnFromTheNoteAndRepeatsNoInput) {
  Command command = Shell("echo ready; head -n 3");
  command.is_interactive = true;
  auto child = Start(command, {.reattach_within = kPatience});
  child->SaveNote("after ready", child->bytes_read());
  child->Write("first", "one\n");
  child = nullptr;

  child = Reattach();
  child->Write("first", "one again\n");
  child->Write("second", "two\nthree\n");

  EXPECT_EQ(child->note(), "after ready");
  EXPECT_EQ(child->bytes_read(), 6);
  EXPECT_TRUE(Finish(*child).succeeded());
  EXPECT_FALSE(child->was_abandoned());
  EXPECT_EQ(text_, "one\ntwo\nthree\n");
}

TEST_F(Supervision, InputThatAServiceDiedInTheMiddleOfIsNotPassedOn) {
  Command command = Shell("echo ready; head -n 1");
  command.is_interactive = true;
  Start(command, {.reattach_within = kPatience})
      ->Write("prompt", std::string(20 << 20, 'x'));

  const auto child = Reattach();
  child->Write("prompt", "whole\n");

  Finish(*child);
  EXPECT_EQ(text_, "ready\nwhole\n");
}

TEST_F(Supervision, AKeeperOfAnotherVersionIsEndedAndReportedAsLost) {
  const Path folder = scratch_ / "relays" / "newer";
  scratch_.Write("relays/newer/pid");
  Outbox spool;
  spool.AddFrame(FrameType::kNote, "unknown");
  spool.AddFrame(FrameType::kHello, BytesOf(Hello{kProtocolVersion + 1}));
  spool.AddFrame(FrameType::kExit, BytesOf(RelayExit{{Exit::Kind::kExited}}));
  spool.Flush(OpenRegularFile(folder / kSpoolFile, O_WRONLY | O_CREAT)->get());

  const auto child = Reattach();

  EXPECT_EQ(Finish(*child).kind, Exit::Kind::kLost);
  EXPECT_EQ(child->note(), "");
}

TEST_F(Supervision, AFolderWhoseKeeperNeverRanIsNoChild) {
  scratch_.Write("relays/unborn/control");
  EXPECT_THAT(Await(loop_, supervisor_.Reattach()), testing::IsEmpty());
  EXPECT_FALSE(Exists(scratch_ / "relays" / "unborn"));
}

TEST_F(Supervision, CancellingThroughTheFoldersNeedsNoService) {
  Start(StandIn("lingers"), {.reattach_within = absl::Hours(1)});
  CancelKeepersIn(scratch_ / "relays");
  AwaitKeepers();
  const auto child = Reattach();
  Finish(*child);
  EXPECT_TRUE(child->was_abandoned());
}

TEST_F(Supervision, SaysHowAProgramEnded) {
  const std::pair<Command, std::string> kCases[] = {
      {Shell("exit 0"), "exited with status 0"},
      {Shell("exit 127"), "exited with status 127"},
      {Shell("kill -KILL $$"), "was killed by signal 9 (Killed)"},
      {Shell("kill -TERM 0"), "was killed by signal 15 (Terminated)"},
      {{{scratch_ / "missing"}},
       "could not be started: No such file or directory"},
      {{{scratch_.Write("text")}}, "could not be started: Permission denied"},
      {{.argv = {"/bin/true"}, .directory = scratch_ / "missing"},
       "could not be started: No such file or directory"},
  };
  for (const auto& [command, description] : kCases) {
    const Exit exit = Run(command).exit;
    EXPECT_EQ(Describe(exit), description);
    EXPECT_FALSE(exit.was_cut_short) << description;
  }
}

TEST_F(Supervision, NamesAKeeperThatIsMissing) {
  KeeperSupervisor supervisor(loop_, scratch_ / "no-keeper",
                              scratch_ / "relays");
  EXPECT_THAT(supervisor.Start(Shell(""), {}).status(), Says("no-keeper"));
}

TEST_F(Supervision, CutsACommandShortAtItsTimeout) {
  EXPECT_TRUE(
      Run(StandIn("lingers"), absl::Milliseconds(1)).exit.was_cut_short);
}

TEST_F(Supervision, EndsTheTreeOfAKeeperThatGetsSigterm) {
  EXPECT_EQ(Run(Shell("kill -TERM $PPID; sleep 60"), absl::Hours(1)).exit.code,
            SIGTERM);
}

TEST_F(Supervision, LetsAProgramActOnSigterm) {
  const auto child =
      Start(Shell("trap 'echo tidied; exit 7' TERM; echo ready; "
                  "while :; do sleep 0.05; done"));
  child->End(Child::Reach::kEverything);
  EXPECT_EQ(Finish(*child).code, 7);
  EXPECT_EQ(text_, "ready\ntidied\n");
}

TEST_F(Supervision, GivesTheCommandItsDirectoryEnvironmentAndArguments) {
  const Output output =
      Run({.argv = {"/bin/sh", "-c", R"sh(echo "$(pwd)|$A|$HOME|$1|$2")sh",
                    "sh", "", "-x y"},
           .environment = {{"A", "b=c"}},
           .directory = scratch_.path()});
  EXPECT_EQ(output.text, scratch_.path().native() + "|b=c|||-x y\n");
}

TEST_F(Supervision, PassesLargeInputAndOutputWhole) {
  Command command = Shell("cat /dev/stdin");
  for (int i = 0; command.input.size() < 5'000'000; ++i) {
    absl::StrAppend(&command.input, i, absl::string_view("\0\xff\n", 3));
  }
  EXPECT_TRUE(Finish(*Start(command)).succeeded());
  EXPECT_TRUE(text_ == command.input);
}

TEST_F(Supervision, KeepsOnlyTheEndOfAFloodOfErrors) {
  const Output output =
      Run(Shell("head -c 20000000 /dev/zero >&2; echo last >&2; echo done"));
  EXPECT_EQ(output.text, "done\n");
  EXPECT_THAT(output.errors, EndsWith("last\n"));
  EXPECT_LE(output.errors.size(), 8 << 10);
}

TEST_F(Supervision, EndsAFloodThatNobodyReads) {
  const auto child = Start(Shell("yes >&2 & yes"));
  child->End(Child::Reach::kEverything);
  EXPECT_TRUE(Finish(*child).was_cut_short);
}

TEST_F(Supervision, WaitsForTheExitAndNotForTheEndOfTheOutput) {
  EXPECT_EQ(Run(Shell("exec >&- 2>&-; sleep 0.05; exit 3")).exit.code, 3);
}

TEST_F(Supervision, FinishesThoughAnOutsiderHoldsStdout) {
  const auto child = Start(StandIn("lingers"));
  const std::string path = absl::StrCat("/proc/", std::stoi(text_), "/fd/1");
  const Fd held(open(path.c_str(), O_WRONLY));
  ASSERT_OK(WriteAll(held, "unread"));
  child->End(Child::Reach::kEverything);
  Finish(*child);
  EXPECT_THAT(text_, EndsWith("unread"));
}

TEST_F(Supervision, PassesOnNoBlockedOrIgnoredSignal) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  const auto handler = std::signal(SIGINT, SIG_IGN);
  const std::string status = Run({{"/bin/cat", "/proc/self/status"}}).text;
  std::signal(SIGINT, handler);
  pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
  EXPECT_THAT(status, HasSubstr("SigBlk:\t0000000000000000\n"));
  // The C library has two signals of its own, above the standard ones.
  EXPECT_THAT(status, testing::ContainsRegex("SigIgn:\t0000000.[08]0000000\n"));
}

TEST_F(Supervision, PassesOnNoDescriptorButTheStandardThree) {
  const Fd inheritable(fcntl(STDERR_FILENO, F_DUPFD, 50));
  // The fourth is the directory that is being listed.
  EXPECT_EQ(Run({{"/bin/ls", "/proc/self/fd"}}).text, "0\n1\n2\n3\n");
}

TEST_F(Supervision, LeaksNoDescriptor) {
  Run(Shell(""));
  AwaitKeepers();
  const size_t before = ListDirectory("/proc/self/fd").size();
  Run(Shell("echo"));
  Run({{scratch_ / "missing"}});
  Run(StandIn("kills_keeper"));
  AwaitKeepers();
  EXPECT_EQ(ListDirectory("/proc/self/fd").size(), before);
}

}  // namespace
}  // namespace grokd::process
