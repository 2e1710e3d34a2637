// Runs one program, and sees that nothing it starts outlives it.
//
// The CLI puts each tool in a session of its own, so no process group holds
// them all. As a subreaper the keeper inherits every orphan, which makes "I
// have no child" mean "the tree is gone". See keeper_protocol.h, and for
// a job, job_folder.h.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "service/base/fd.h"
#include "service/process/keeper/output_pipes.h"
#include "service/process/keeper/recorder.h"
#include "service/process/keeper_protocol.h"
#include "service/process/tree.h"

namespace grokd::process {
namespace {

using Clock = std::chrono::steady_clock;

// How long to wait for a death before looking for processes that were missed.
constexpr std::chrono::milliseconds kRecheck(10);

class Keeper {
 public:
  Keeper() {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGTERM);
    signals_ = Fd(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // `pkill -9 grokd` must leave the keepers to clear up.
    prctl(PR_SET_NAME, "keeper");
    fcntl(kControlFd, F_SETFD, FD_CLOEXEC);
    fcntl(kLockFd, F_SETFD, FD_CLOEXEC);
  }

  // Runs a turn's program, whose output goes straight to the service.
  bool KeepTurn(const char* directory, char** argv) {
    const Exit exit = Run(directory, argv);
    return send(kControlFd, &exit, sizeof exit, MSG_NOSIGNAL) >= 0;
  }

  // A `timeout` of 0 is none.
  bool KeepJob(std::chrono::milliseconds timeout, const char* directory,
               char** argv) {
    using std::chrono::system_clock;
    if (timeout.count() > 0) deadline_ = Clock::now() + timeout;
    recorder_.emplace(Fd(kLockFd));
    pipes_.emplace([this](size_t stream, std::string_view bytes) {
      recorder_->Append(stream, bytes);
    });
    JobExit ending{Run(directory, argv)};
    if (ending.exit.was_cut_short) ending.cause = cause_;
    ending.end_micros =
        system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
    pipes_->Drain();
    return recorder_->Finish(ending);
  }

 private:
  Exit Run(const char* directory, char** argv) {
    const int error = Start(directory, argv);
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
    if (recorder_) recorder_->RecordPid(program_);
    bool must_end = false;
    while (Reap() && program_ > 0 && !must_end) {
      must_end = Await(kControlFd, deadline_);
    }
    exit_.was_cut_short = program_ > 0;
    EndTree();
    return error == 0 ? exit_ : Exit{Exit::Kind::kNotStarted, error};
  }

  // Returns 0, or the errno that kept the program from starting.
  int Start(const char* directory, char** argv) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    const Fd failure(ends[0]);
    Fd report(ends[1]);
    program_ = fork();
    if (program_ < 0) return errno;
    if (program_ == 0) Become(directory, argv, report);
    report = Fd();
    int error = 0;
    return read(failure.get(), &error, sizeof error) > 0 ? error : 0;
  }

  [[noreturn]] static void Become(const char* directory, char** argv,
                                  const Fd& report) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    setpgid(0, 0);
    // The keeper has one thread, so this fires only when it really dies.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (chdir(directory) == 0) execv(argv[0], argv);
    const int error = errno;
    _exit(write(report.get(), &error, sizeof error) > 0 ? 127 : 126);
  }

  // Collects the dead. Returns whether any child is left.
  bool Reap() {
    while (true) {
      int status = 0;
      const pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
      if (pid <= 0) return pid == 0;
      if (pid != program_) continue;
      program_ = 0;
      const bool exited = WIFEXITED(status);
      exit_.kind = exited ? Exit::Kind::kExited : Exit::Kind::kSignaled;
      exit_.code = exited ? WEXITSTATUS(status) : WTERMSIG(status);
    }
  }

  // Waits for a signal, for output, for `control` or until `deadline`. Returns
  // whether to end the tree.
  bool Await(int control, Clock::time_point deadline) {
    const auto [out, err] =
        pipes_ ? pipes_->descriptors() : std::array<int, 2>{-1, -1};
    std::array<pollfd, 4> watched = {{{control, POLLIN, 0},
                                      {signals_.get(), POLLIN, 0},
                                      {out, POLLIN, 0},
                                      {err, POLLIN, 0}}};
    const auto wait =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    poll(watched.data(), watched.size(),
         static_cast<int>(std::clamp<int64_t>(wait.count(), 0, INT_MAX)));
    if (pipes_) pipes_->Pump();
    bool is_terminated = false;
    for (signalfd_siginfo info{};
         read(signals_.get(), &info, sizeof info) > 0;) {
      is_terminated |= info.ssi_signo == SIGTERM;
    }
    if (control >= 0 && Clock::now() >= deadline) {
      cause_ = JobExit::Cause::kTimedOut;
    }
    if (watched[0].revents != 0) cause_ = JobExit::Cause::kCancelled;
    return is_terminated || cause_ != JobExit::Cause::kItself;
  }

  static void SignalAll(int signal) {
    for (const pid_t child : ChildrenOf(getpid())) SignalTree(child, signal);
  }

  void EndTree() {
    if (!Reap()) return;
    SignalAll(SIGTERM);
    SignalAll(SIGCONT);
    const auto grace_end = Clock::now() + std::chrono::milliseconds(kGraceMs);
    while (Reap()) {
      if (Clock::now() >= grace_end) SignalAll(SIGKILL);
      Await(/*control=*/-1, Clock::now() + kRecheck);
    }
  }

  Fd signals_;
  pid_t program_ = 0;
  Exit exit_;

  // Only for a job.
  std::optional<Recorder> recorder_;
  std::optional<OutputPipes> pipes_;
  Clock::time_point deadline_ = Clock::time_point::max();
  JobExit::Cause cause_ = JobExit::Cause::kItself;
};

}  // namespace
}  // namespace grokd::process

int main(int argc, char** argv) {
  using grokd::process::kControlFd;
  const bool is_job = argc > 1 && std::strcmp(argv[1], "--job") == 0;
  if (argc < (is_job ? 5 : 3) || fcntl(kControlFd, F_GETFD) < 0) {
    std::fputs("grokd-keeper is a part of grokd, which starts it.\n", stderr);
    return 2;
  }
  grokd::process::Keeper keeper;
  if (!is_job) return keeper.KeepTurn(argv[1], argv + 2) ? 0 : 1;
  const std::chrono::milliseconds timeout(std::strtoll(argv[2], nullptr, 10));
  return keeper.KeepJob(timeout, argv[3], argv + 4) ? 0 : 1;
}
