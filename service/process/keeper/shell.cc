#include "service/process/keeper/shell.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "service/process/frames.h"
#include "service/process/keeper/kept_tree.h"
#include "service/process/keeper/masker.h"
#include "service/process/keeper_options.h"
#include "service/process/sockets.h"

namespace grokd::process {
namespace {

// The CLI passes the user's aliases and functions on this one.
constexpr int kSetUpFd = 3;
constexpr int kCannotRun = 127;

constexpr std::string_view kFarewell =
    "\n[grokd] The turn has ended, and this command has not. It goes on as a "
    "job, whose result you will be sent.\n";

std::string FolderOf(std::string_view path) {
  return std::string(path.substr(0, path.rfind('/')));
}

// One of the command's two streams, on its way to the CLI.
struct Stream {
  // Takes over `target`, and puts a pipe for the command in its place.
  Stream(int target, FrameType type, const Environment& secrets)
      : type(type),
        masker(secrets),
        to_cli(fcntl(target, F_DUPFD_CLOEXEC, kSetUpFd + 1)) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) _exit(kCannotRun);
    pipe = Fd(ends[0]);
    dup2(Fd(ends[1]).get(), target);
    fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
    fcntl(to_cli.get(), F_SETFL, O_NONBLOCK);
  }

  const FrameType type;
  Masker masker;
  Fd to_cli;
  Fd pipe;
  Outbox unsent;
};

class CommandKeeper {
 public:
  CommandKeeper(Fd stand_in, Fd relay, const Environment& secrets)
      : stand_in_(std::move(stand_in)),
        relay_(std::move(relay)),
        streams_{Stream(STDOUT_FILENO, FrameType::kOutput, secrets),
                 Stream(STDERR_FILENO, FrameType::kErrors, secrets)} {}

  void Keep(pid_t shell_pid, std::string_view text, char** argv) {
    Tell(FrameType::kCommand, BytesOf(shell_pid), text);
    tree_.Start(/*directory=*/nullptr, argv);
    while (!tree_.is_gone()) Step();
    // The CLI reads on after a command's end, but not for ever.
    const Exit exit = outlives_shell_ ? LastExit() : tree_.exit();
    for (Stream& stream : streams_) {
      for (int reads = 0; reads < kReadsToEmptyPipe && Pump(stream);) ++reads;
      Pass(stream, stream.masker.Finish());
    }
    Tell(FrameType::kExit, BytesOf(CommandExit::From(exit)));
    relay_ = Fd();
    EndStandIn(exit);
    for (Stream& stream : streams_) {
      fcntl(stream.to_cli.get(), F_SETFL, 0);
      stream.unsent.Flush(stream.to_cli.get());
    }
  }

 private:
  // A process outside the tree may hold a pipe, and go on writing.
  static constexpr int kReadsToEmptyPipe = 4;

  void Step() {
    Poller poller;
    tree_.Watch(poller);
    if (!tree_.is_ending()) {
      // A stand-in that is killed with its CLI may have been detached just
      // before. In this order, its end is never seen without that.
      poller.WatchInput(stand_in_.get());
      poller.WatchInput(relay_.get());
    }
    for (const Stream& stream : streams_) {
      if (stream.unsent.empty()) {
        poller.WatchInput(stream.pipe.get());
      } else {
        poller.WatchRoom(stream.to_cli.get());
      }
    }
    poller.Wait();

    bool must_end = false;
    if (poller.HasInput(relay_.get())) must_end = !ObeyRelay();
    must_end |= stand_in_.valid() && poller.HasInput(stand_in_.get());
    for (Stream& stream : streams_) {
      if (poller.HasInput(stream.pipe.get())) Pump(stream);
      Forward(stream);
    }
    tree_.Update(poller);
    if (tree_.is_ending() || tree_.is_gone()) return;
    if (must_end || tree_.has_got_sigterm()) {
      tree_.End();
    } else if (tree_.program() == 0 && !outlives_shell_) {
      outlives_shell_ = true;
      Tell(FrameType::kDetach);
      EndStandIn(tree_.exit());
    }
  }

  // Returns false if the command is to end.
  bool ObeyRelay() {
    bool may_go_on = true;
    const auto on_frame = [&](FrameType type, std::string_view /*bytes*/) {
      if (type == FrameType::kEnd) may_go_on = false;
      if (type == FrameType::kDetach) LeaveCli();
    };
    return from_relay_.Read(relay_.get(), on_frame) && may_go_on;
  }

  // The CLI must not take the command for one that has succeeded.
  void LeaveCli() {
    streams_[0].unsent.Add(kFarewell);
    for (Stream& stream : streams_) {
      stream.unsent.Flush(stream.to_cli.get());
      stream.unsent = {};
      stream.to_cli = Fd();
    }
    EndStandIn({Exit::Kind::kSignaled, SIGHUP});
  }

  // Returns whether it read anything.
  bool Pump(Stream& stream) {
    const std::optional<std::string_view> bytes = ReadSome(stream.pipe.get());
    if (!bytes) stream.pipe = Fd();
    Pass(stream, bytes ? stream.masker.Mask(*bytes) : stream.masker.Finish());
    return bytes && !bytes->empty();
  }

  // Masking can make a read longer than a frame may be.
  void Pass(Stream& stream, std::string_view bytes) {
    for (size_t done = 0; done < bytes.size(); done += kReadBytes) {
      Tell(stream.type, bytes.substr(done, kReadBytes));
    }
    if (stream.to_cli.valid()) stream.unsent.Add(bytes);
  }

  static void Forward(Stream& stream) {
    const bool is_heard = stream.unsent.Flush(stream.to_cli.get());
    if (!is_heard || (!stream.pipe.valid() && stream.unsent.empty())) {
      stream.to_cli = Fd();
    }
  }

  // A shell that failed has failed, whatever becomes of what it left running.
  Exit LastExit() const {
    Exit exit = tree_.exit().succeeded() ? tree_.last_exit() : tree_.exit();
    exit.was_cut_short = tree_.is_ending();
    return exit;
  }

  void EndStandIn(const Exit& exit) {
    const CommandExit ending = CommandExit::From(exit);
    std::ignore = write(stand_in_.get(), &ending, sizeof ending);
    stand_in_ = Fd();
  }

  void Tell(FrameType type, std::string_view head = {},
            std::string_view rest = {}) {
    to_relay_.AddFrame(type, head, rest);
    while (!to_relay_.empty()) to_relay_.Flush(relay_.get());
  }

  KeptTree tree_;
  Fd stand_in_;
  Fd relay_;
  Inbox from_relay_;
  Outbox to_relay_;
  std::array<Stream, 2> streams_;
  bool outlives_shell_ = false;
};

// Waits for the command, and ends in the same way.
[[noreturn]] void StandIn(const Fd& keeper, const sigset_t& requests_to_end) {
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) close(fd);
  const Fd signals(signalfd(-1, &requests_to_end, 0));
  Poller poller;
  poller.WatchInput(keeper.get());
  poller.WatchInput(signals.get());
  poller.Wait();
  if (poller.HasInput(signals.get())) shutdown(keeper.get(), SHUT_WR);

  CommandExit ending{.is_signal = 1, .code = SIGKILL};
  std::ignore = read(keeper.get(), &ending, sizeof ending);
  if (ending.is_signal != 0) {
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(ending.code, SIG_DFL);
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, ending.code);
    raise(ending.code);
    sigprocmask(SIG_UNBLOCK, &own, nullptr);
  }
  _exit(ending.code);
}

// Returns in a new process that is not a descendant of this one, and gives it
// its end of a socket. This process stays as the stand-in.
Fd ForkKeeper() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    _exit(kCannotRun);
  }
  sigset_t requests_to_end;
  sigemptyset(&requests_to_end);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    sigaddset(&requests_to_end, signal);
  }
  sigprocmask(SIG_BLOCK, &requests_to_end, nullptr);
  if (fork() != 0) {
    close(ends[1]);
    wait(nullptr);
    StandIn(Fd(ends[0]), requests_to_end);
  }
  close(ends[0]);
  setsid();
  if (fork() != 0) _exit(0);
  return Fd(ends[1]);
}

// Takes the relay's kOptions, and nothing that follows it.
std::optional<KeeperOptions> ReceiveOptions(const Fd& relay) {
  FrameHeader header;
  if (recv(relay.get(), &header, sizeof header, MSG_WAITALL) != sizeof header ||
      header.type != FrameType::kOptions) {
    return std::nullopt;
  }
  std::string bytes(header.size, '\0');
  if (recv(relay.get(), bytes.data(), bytes.size(), MSG_WAITALL) !=
      std::ssize(bytes)) {
    return std::nullopt;
  }
  return KeeperOptions::Decode(bytes);
}

// Gives this process the turn's variables, and returns its secrets. It is too
// late for them to change how this program was loaded.
Environment TakeVariables(const std::string& folder, const Fd& relay) {
  if (access((folder + "/" + kHasOptionsFile).c_str(), F_OK) != 0) return {};
  std::optional<KeeperOptions> options = ReceiveOptions(relay);
  if (!options) {
    std::fputs("grokd: the command's variables could not be had\n", stderr);
    _exit(kCannotRun);
  }
  for (const Environment* each : {&options->variables, &options->secrets}) {
    for (const auto& [name, value] : *each) {
      setenv(name.c_str(), value.c_str(), /*replace=*/1);
    }
  }
  return std::move(options->secrets);
}

}  // namespace

bool IsRunAsShell(const char* program) {
  const std::string_view path = program;
  return path.ends_with("/bash") || path.ends_with("/zsh");
}

void RunAsShell(int argc, char** argv) {
  const std::string folder = FolderOf(argv[0]);
  std::array<char, PATH_MAX + 1> real{};
  std::ignore =
      readlink((folder + "/" + kRealShellFile).c_str(), real.data(), PATH_MAX);
  argv[0] = real.data();

  // The CLI also runs its shell with -lc, to learn the user's environment.
  const bool is_command =
      std::any_of(argv + 1, argv + argc,
                  [](std::string_view word) { return word == "-c"; });
  if (!is_command) {
    execv(argv[0], argv);
    std::perror(argv[0]);
    _exit(kCannotRun);
  }
  // The keeper closes these three numbers, so none of its own may take one.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) std::ignore = open("/dev/null", O_RDWR);
  }
  const pid_t shell_pid = getpid();
  Fd stand_in = ForkKeeper();
  Fd relay = ConnectIn(Fd(open(folder.c_str(), O_PATH | O_CLOEXEC)).get(),
                       kShellSocketFile);
  fcntl(relay.get(), F_SETFL, 0);  // A relay never stops reading.
  const Environment secrets = TakeVariables(folder, relay);
  CommandKeeper(std::move(stand_in), std::move(relay), secrets)
      .Keep(shell_pid, argv[argc - 1], argv);
  _exit(0);
}

}  // namespace grokd::process
