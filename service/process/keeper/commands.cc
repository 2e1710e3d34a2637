#include "service/process/keeper/commands.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>

#include "service/process/keeper/meter.h"
#include "service/process/keeper/shell.h"
#include "service/process/sockets.h"
#include "service/process/tree.h"

namespace grokd::process {
namespace {

// A command's keeper that takes longer than this to end its tree is killed.
constexpr std::chrono::milliseconds kKeeperPatience(kGraceMs + 200);

// A command may never stop writing.
constexpr int kReadsToEmptySocket = 4;

constexpr mode_t kPrivateFile = S_IRUSR | S_IWUSR;

Fd MakeFolder(int parent, const char* name) {
  if (mkdirat(parent, name, S_IRWXU) != 0) return Fd();
  return Fd(openat(parent, name, O_DIRECTORY | O_CLOEXEC));
}

// The pid of whoever wrote the next byte: 0 if there is none yet, and -1 if
// there will be none. SO_PEERCRED would name the process that connected, which
// under Landlock is the sandbox's supervisor.
pid_t PeekAtSender(const Fd& socket) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  char byte = 0;
  iovec data{&byte, 1};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t size = recvmsg(socket.get(), &message, MSG_PEEK);
  if (size < 0 && errno == EAGAIN) return 0;
  const cmsghdr* const header = CMSG_FIRSTHDR(&message);
  if (size <= 0 || header == nullptr || header->cmsg_type != SCM_CREDENTIALS) {
    return -1;
  }
  ucred sender{};
  std::memcpy(&sender, CMSG_DATA(header), sizeof sender);
  return sender.pid > 0 ? sender.pid : -1;
}

}  // namespace

Commands::Commands(std::string_view shell, const KeeperOptions& options)
    : max_output_bytes_(options.limits.output_bytes) {
  if (shell.empty()) return;
  const Fd folder = MakeFolder(kFolderFd, kShellFolder);
  const std::string real(shell);
  const std::string name = real.substr(real.rfind('/') + 1);
  std::array<char, PATH_MAX + 1> self{};
  // If any of this fails, the CLI finds its shell by itself.
  if (readlink("/proc/self/exe", self.data(), PATH_MAX) > 0 &&
      symlinkat(real.c_str(), folder.get(), kRealShellFile) == 0 &&
      symlinkat(self.data(), folder.get(), name.c_str()) == 0) {
    listener_ = ListenIn(folder.get(), kShellSocketFile);
    const int on = 1;
    setsockopt(listener_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  }
  if (options.variables.empty() && options.secrets.empty()) return;
  greeting_ =
      KeeperOptions{.variables = options.variables, .secrets = options.secrets}
          .Encode();
  // Or commands would run without their variables.
  if (!listener_.valid() ||
      mknodat(folder.get(), kHasOptionsFile, S_IFREG | kPrivateFile, 0) != 0) {
    _exit(1);
  }
}

void Commands::Watch(Poller& poller) const {
  poller.WatchInput(listener_.get());
  for (const Command& command : commands_) {
    poller.WatchInput(command.socket.get());
    if (!command.outbox.empty()) poller.WatchRoom(command.socket.get());
    poller.WatchTime(command.kill_at);
    if (command.kill_at == kNoDeadline) {
      poller.WatchInput(command.control.get());
    }
  }
}

void Commands::Update(const Poller& poller) {
  commands_.remove_if([&](Command& command) {
    if (poller.HasInput(command.control.get())) {
      End(command);
    }
    command.outbox.Flush(command.socket.get());
    if (Clock::now() >= command.kill_at) {
      if (command.keeper > 0) SignalTree(command.keeper, SIGKILL);
    } else if (!poller.HasInput(command.socket.get()) || Read(command)) {
      return false;
    }
    Finish(command);
    return true;
  });
  if (poller.HasInput(listener_.get())) Admit();
}

void Commands::Detach(pid_t shell_pid) {
  CatchUp();
  for (Command& command : commands_) {
    if (command.shell_pid != shell_pid) continue;
    command.is_detached = true;
    Tell(command, FrameType::kDetach);
  }
}

void Commands::End(bool with_detached) {
  CatchUp();
  listener_ = Fd();
  for (Command& command : commands_) {
    if (command.is_detached && !with_detached) continue;
    End(command);
  }
}

void Commands::NoteBreach(const Breach& breach) {
  for (Command& command : commands_) {
    if (!command.breach && !command.exit) command.breach = breach;
  }
}

std::set<pid_t> Commands::ListDetached() const {
  std::set<pid_t> keepers;
  for (const Command& command : commands_) {
    if (command.is_detached && command.kill_at == kNoDeadline) {
      keepers.insert(command.keeper);
    }
  }
  return keepers;
}

bool Commands::is_any_ending() const {
  return std::ranges::any_of(commands_, [](const Command& command) {
    return command.kill_at != kNoDeadline;
  });
}

// On a busy machine the program can start a command, leave it and exit, all
// before this process next runs.
void Commands::CatchUp() {
  while (Admit()) {
  }
  for (Command& command : commands_) {
    for (int reads = 0; reads < kReadsToEmptySocket && Read(command);) ++reads;
  }
}

// Returns false if the command's keeper has gone.
bool Commands::Read(Command& command) {
  if (command.keeper == 0) command.keeper = PeekAtSender(command.socket);
  if (command.keeper == 0) return true;
  if (command.keeper < 0) return false;
  const auto on_frame = [&](FrameType type, std::string_view bytes) {
    OnFrame(command, type, bytes);
  };
  return command.inbox.Read(command.socket.get(), on_frame);
}

// Returns whether a command was waiting.
bool Commands::Admit() {
  Fd socket = Accept(listener_.get());
  // With no descriptors left, commands run as they would under a real shell.
  if (!socket.valid() && errno != EAGAIN) listener_ = Fd();
  if (!socket.valid()) return false;
  Command& command = commands_.emplace_back();
  command.socket = std::move(socket);
  if (!greeting_.empty()) Tell(command, FrameType::kOptions, greeting_);
  return true;
}

void Commands::Begin(Command& command, std::string_view announcement) {
  if (!folders_.valid()) folders_ = MakeFolder(kFolderFd, kCommandsFolder);
  command.shell_pid = TakeRecord<pid_t>(announcement).value_or(0);
  const std::string name = std::to_string(command.shell_pid);
  Fd folder = MakeFolder(folders_.get(), name.c_str());
  if (!folder.valid() && errno == EEXIST) {
    // An earlier command had the same pid.
    const std::string aside = name + "-" + std::to_string(++renamed_);
    renameat(folders_.get(), name.c_str(), folders_.get(), aside.c_str());
    folder = MakeFolder(folders_.get(), name.c_str());
  }
  mkfifoat(folder.get(), kControlFile, kPrivateFile);
  command.control = Fd(openat(folder.get(), kControlFile, O_RDWR | O_CLOEXEC));
  const Fd text(openat(folder.get(), kCommandFile,
                       O_WRONLY | O_CREAT | O_CLOEXEC, kPrivateFile));
  std::ignore = write(text.get(), announcement.data(), announcement.size());
  command.folder = Fd(fcntl(folder.get(), F_DUPFD_CLOEXEC, 0));
  command.recorder.emplace(std::move(folder)).RecordPid(command.keeper);
}

void Commands::OnFrame(Command& command, FrameType type,
                       std::string_view bytes) {
  if (!command.recorder) {
    if (type == FrameType::kCommand) Begin(command, bytes);
  } else if (type == FrameType::kOutput || type == FrameType::kErrors) {
    Record(command, type == FrameType::kOutput ? 0 : 1, bytes);
  } else if (type == FrameType::kDetach) {
    command.is_detached = true;
  } else if (type == FrameType::kExit) {
    command.exit =
        TakeRecord<CommandExit>(bytes).value_or(CommandExit()).Read();
    // The relay's own signal may have come before its keeper knew of the end.
    command.exit->was_cut_short |= command.kill_at != kNoDeadline;
  }
}

void Commands::Record(Command& command, size_t stream, std::string_view bytes) {
  if (command.output_bytes > max_output_bytes_) return;
  command.recorder->Append(
      stream, bytes.substr(0, max_output_bytes_ - command.output_bytes));
  command.output_bytes += std::ssize(bytes);
  if (command.output_bytes <= max_output_bytes_) return;
  command.breach = Breach{Breach::Kind::kOutput, max_output_bytes_};
  is_past_output_limit_ |= !command.is_detached;
  End(command);
}

void Commands::Tell(Command& command, FrameType type, std::string_view bytes) {
  command.outbox.AddFrame(type, bytes);
  command.outbox.Flush(command.socket.get());
}

void Commands::End(Command& command) {
  if (command.kill_at != kNoDeadline) return;
  command.kill_at = Clock::now() + kKeeperPatience;
  Tell(command, FrameType::kEnd);
}

void Commands::Finish(Command& command) {
  if (!command.recorder) return;
  using enum JobExit::Cause;
  if (command.breach) {
    RecordBreach(command.folder.get(), *command.breach);
    command.recorder->Finish(
        EndedNow({Exit::Kind::kSignaled, SIGKILL, true}, kItself));
    return;
  }
  const bool was_ended = command.kill_at != kNoDeadline;
  const Exit unreported =
      was_ended ? Exit{Exit::Kind::kSignaled, SIGKILL, true} : Exit();
  command.recorder->Finish(EndedNow(command.exit.value_or(unreported),
                                    was_ended ? kCancelled : kItself));
}

}  // namespace grokd::process
