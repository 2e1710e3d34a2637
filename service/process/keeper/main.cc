// Runs one program, and sees that nothing it starts outlives it. See
// keeper_protocol.h, for what this does under a shell's name, shell.h, and for
// its steps in a sandbox, gateway.h.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "service/process/keeper/commands.h"
#include "service/process/keeper/gateway.h"
#include "service/process/keeper/kept_tree.h"
#include "service/process/keeper/masker.h"
#include "service/process/keeper/memo_server.h"
#include "service/process/keeper/meter.h"
#include "service/process/keeper/output_pipes.h"
#include "service/process/keeper/recorder.h"
#include "service/process/keeper/relay.h"
#include "service/process/keeper/shell.h"

namespace grokd::process {
namespace {

KeeperOptions ReadOptions() {
  const Fd file(kOptionsFd);
  std::string bytes;
  while (const auto more = ReadSome(file.get())) bytes += *more;
  return KeeperOptions::Decode(bytes);
}

// Masks a job's output, and records it as far as its limit.
class JobOutput {
 public:
  JobOutput(Recorder& recorder, const KeeperOptions& options)
      : recorder_(recorder),
        room_(options.limits.output_bytes),
        maskers_{Masker(options.secrets), Masker(options.secrets)} {}

  void Add(size_t stream, std::string_view bytes) {
    Record(stream, maskers_[stream].Mask(bytes));
  }

  void Finish() {
    for (const size_t stream : {0, 1})
      Record(stream, maskers_[stream].Finish());
  }

  bool is_past_limit() const { return room_ < 0; }

 private:
  void Record(size_t stream, std::string_view bytes) {
    if (is_past_limit()) return;
    const std::string_view kept = bytes.substr(0, room_);
    for (size_t done = 0; done < kept.size(); done += kMaxWriteBytes) {
      recorder_.Append(stream, kept.substr(done, kMaxWriteBytes));
    }
    room_ -= std::ssize(bytes);
  }

  Recorder& recorder_;
  int64_t room_;
  std::array<Masker, 2> maskers_;
};

bool KeepJob(Gateway gateway, std::chrono::milliseconds timeout,
             const KeeperOptions& options, const char* directory, char** argv) {
  const Clock::time_point deadline = Clock::now() + timeout;
  KeptTree tree(std::move(gateway));
  Recorder recorder((Fd(kFolderFd)));
  JobOutput output(recorder, options);
  Meter meter(options);
  const MemoServer memo(options);
  OutputPipes pipes([&](size_t stream, std::string_view bytes) {
    output.Add(stream, bytes);
  });
  tree.Start(directory, argv, &meter.cgroup());
  recorder.RecordPid(tree.program());
  JobExit::Cause cause = JobExit::Cause::kItself;
  while (!tree.is_gone()) {
    Poller poller;
    tree.Watch(poller);
    meter.Watch(poller);
    memo.Watch(poller);
    for (const int fd : pipes.descriptors()) poller.WatchInput(fd);
    if (!tree.is_ending()) {
      poller.WatchInput(kControlFd);
      poller.WatchTime(deadline);
    }
    poller.Wait();
    pipes.Pump();
    tree.Update(poller);
    memo.Update(poller);
    if (meter.Update(output.is_past_limit())) tree.Kill();
    if (tree.is_ending() || tree.is_gone()) continue;
    if (Clock::now() >= deadline) cause = JobExit::Cause::kTimedOut;
    if (poller.HasInput(kControlFd)) cause = JobExit::Cause::kCancelled;
    if (tree.program() == 0 || tree.has_got_sigterm() ||
        cause != JobExit::Cause::kItself) {
      tree.End();
    }
  }
  pipes.Drain();
  output.Finish();
  meter.Update(output.is_past_limit());
  if (meter.breach()) RecordBreach(kFolderFd, *meter.breach());
  return recorder.Finish(EndedNow(tree.exit(), cause));
}

// Keeps a program for the service, and then for as long as any of its commands
// goes on as a job.
class RelayKeeper {
 public:
  RelayKeeper(Gateway gateway, std::chrono::milliseconds reattach_within,
              const char* shell, const KeeperOptions& options)
      : tree_(std::move(gateway)),
        relay_(reattach_within, options.limits.output_bytes),
        commands_(shell, options),
        meter_(options),
        memo_(options) {}

  void Keep(const char* directory, char** argv) {
    tree_.Start(directory, argv, &meter_.cgroup());
    if (tree_.program() == 0) End(/*with_detached=*/true);
    while (!tree_.is_gone() || commands_.is_any_ending()) Step();
    relay_.Drain();
    EnforceLimits();
    if (meter_.breach()) RecordBreach(kFolderFd, *meter_.breach());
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
    meter_.Watch(poller);
    memo_.Watch(poller);
    poller.Wait();

    // Commands that the kernel has killed for memory must be recorded as such.
    EnforceLimits();
    const Relay::Orders orders = relay_.Update(poller);
    commands_.Update(poller);
    for (const pid_t pid : orders.detach) commands_.Detach(pid);
    if (orders.end) End(orders.ends_detached);
    tree_.Update(poller, commands_.ListDetached());
    memo_.Update(poller);
    EnforceLimits();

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

  // Detached commands are in the tree too, also after the program has gone.
  void EnforceLimits() {
    if (!meter_.Update(relay_.is_past_output_limit() ||
                       commands_.is_past_output_limit())) {
      return;
    }
    commands_.NoteBreach(*meter_.breach());
    End(/*with_detached=*/true);
    tree_.Kill();
  }

  void End(bool with_detached) {
    commands_.End(with_detached);
    if (!std::exchange(has_ended_, true) && !tree_.is_gone()) tree_.End();
  }

  KeptTree tree_;
  Relay relay_;
  Commands commands_;
  Meter meter_;
  MemoServer memo_;
  bool has_ended_ = false;
  bool was_cancelled_ = false;
  bool was_abandoned_ = false;
};

int Main(int argc, char** argv) {
  if (IsRunAsShell(argv[0])) RunAsShell(argc, argv);
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "--enter" && argc > 4) Enter(argv + 2);
  if (mode == "--connect" && argc == 4) return Connect(argv[2], argv[3]);
  const bool is_job = mode == "--job" && argc > 4;
  const bool is_relay = mode == "--relay" && argc > 5;
  if ((!is_job && !is_relay) || fcntl(kControlFd, F_GETFD) < 0) {
    std::fputs("grokd-keeper is a part of grokd, which starts it.\n", stderr);
    return 2;
  }
  for (const int fd : {kControlFd, kFolderFd, kListenerFd, kOptionsFd}) {
    fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
  const std::chrono::milliseconds time(std::strtoll(argv[2], nullptr, 10));
  Gateway gateway = StartGateway(argv[0], /*is_lazy=*/is_job);
  const KeeperOptions options = ReadOptions();
  if (is_job) {
    return KeepJob(std::move(gateway), time, options, argv[3], argv + 4) ? 0
                                                                         : 1;
  }
  RelayKeeper(std::move(gateway), time, argv[3], options)
      .Keep(argv[4], argv + 5);
  return 0;
}

}  // namespace

}  // namespace grokd::process

int main(int argc, char** argv) { return grokd::process::Main(argc, argv); }
