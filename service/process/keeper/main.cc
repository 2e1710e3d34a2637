// Runs one program, and sees that nothing it starts outlives it. See
// keeper_protocol.h, and for what this does under a shell's name, shell.h.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "service/process/keeper/commands.h"
#include "service/process/keeper/kept_tree.h"
#include "service/process/keeper/output_pipes.h"
#include "service/process/keeper/recorder.h"
#include "service/process/keeper/relay.h"
#include "service/process/keeper/shell.h"

namespace grokd::process {
namespace {

bool KeepJob(std::chrono::milliseconds timeout, const char* directory,
             char** argv) {
  const Clock::time_point deadline = Clock::now() + timeout;
  KeptTree tree;
  Recorder recorder((Fd(kFolderFd)));
  OutputPipes pipes([&](size_t stream, std::string_view bytes) {
    recorder.Append(stream, bytes);
  });
  tree.Start(directory, argv);
  recorder.RecordPid(tree.program());
  JobExit::Cause cause = JobExit::Cause::kItself;
  while (!tree.is_gone()) {
    Poller poller;
    tree.Watch(poller);
    for (const int fd : pipes.descriptors()) poller.WatchInput(fd);
    if (!tree.is_ending()) {
      poller.WatchInput(kControlFd);
      poller.WatchTime(deadline);
    }
    poller.Wait();
    pipes.Pump();
    tree.Update(poller);
    if (tree.is_ending() || tree.is_gone()) continue;
    if (Clock::now() >= deadline) cause = JobExit::Cause::kTimedOut;
    if (poller.HasInput(kControlFd)) cause = JobExit::Cause::kCancelled;
    if (tree.program() == 0 || tree.has_got_sigterm() ||
        cause != JobExit::Cause::kItself) {
      tree.End();
    }
  }
  pipes.Drain();
  return recorder.Finish(EndedNow(tree.exit(), cause));
}

// Keeps a program for the service, and then for as long as any of its commands
// goes on as a job.
class RelayKeeper {
 public:
  RelayKeeper(std::chrono::milliseconds reattach_within, const char* shell)
      : relay_(reattach_within), commands_(shell) {}

  void Keep(const char* directory, char** argv) {
    tree_.Start(directory, argv);
    if (tree_.program() == 0) End(/*with_detached=*/true);
    while (!tree_.is_gone() || commands_.is_any_ending()) Step();
    relay_.Finish({tree_.exit(), was_abandoned_});
    while (!relay_.is_closed() || !commands_.empty()) Step();
    tree_.End();
    while (!tree_.is_gone()) Step();
  }

 private:
  void Step() {
    Poller poller;
    if (!was_cancelled_) poller.WatchInput(kControlFd);
    tree_.Watch(poller);
    relay_.Watch(poller);
    commands_.Watch(poller);
    poller.Wait();

    const Relay::Orders orders = relay_.Update(poller);
    commands_.Update(poller);
    for (const pid_t pid : orders.detach) commands_.Detach(pid);
    if (orders.end) End(orders.ends_detached);
    tree_.Update(poller, commands_.ListDetached());

    if (!was_cancelled_ &&
        (poller.HasInput(kControlFd) || tree_.has_got_sigterm())) {
      was_cancelled_ = true;
      was_abandoned_ |= !tree_.has_got_sigterm() || !relay_.is_attached();
      End(/*with_detached=*/true);
    } else if (!has_ended_ && tree_.program() == 0) {
      End(/*with_detached=*/false);
    } else if (!has_ended_ && relay_.is_abandoned()) {
      was_abandoned_ = true;
      End(/*with_detached=*/true);
    }
  }

  void End(bool with_detached) {
    commands_.End(with_detached);
    if (!std::exchange(has_ended_, true) && !tree_.is_gone()) tree_.End();
  }

  KeptTree tree_;
  Relay relay_;
  Commands commands_;
  bool has_ended_ = false;
  bool was_cancelled_ = false;
  bool was_abandoned_ = false;
};

int Main(int argc, char** argv) {
  if (IsRunAsShell(argv[0])) RunAsShell(argc, argv);
  const std::string_view mode = argc > 1 ? argv[1] : "";
  const bool is_job = mode == "--job" && argc > 4;
  const bool is_relay = mode == "--relay" && argc > 5;
  if ((!is_job && !is_relay) || fcntl(kControlFd, F_GETFD) < 0) {
    std::fputs("grokd-keeper is a part of grokd, which starts it.\n", stderr);
    return 2;
  }
  for (const int fd : {kControlFd, kFolderFd, kListenerFd}) {
    fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
  const std::chrono::milliseconds time(std::strtoll(argv[2], nullptr, 10));
  if (is_job) return KeepJob(time, argv[3], argv + 4) ? 0 : 1;
  RelayKeeper(time, argv[3]).Keep(argv[4], argv + 5);
  return 0;
}

}  // namespace

}  // namespace grokd::process

int main(int argc, char** argv) { return grokd::process::Main(argc, argv); }
