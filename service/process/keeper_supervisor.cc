#include "service/process/keeper_supervisor.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "boost/asio/io_context.hpp"
#include "boost/asio/posix/stream_descriptor.hpp"
#include "boost/process/v2/process.hpp"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/process/spawn.h"
#include "service/process/tree.h"

namespace grokd::process {
namespace {

using Pipe = boost::asio::posix::stream_descriptor;

constexpr int kReadBytes = 256 << 10;
constexpr size_t kDefaultPipeBytes = 64 << 10;
constexpr int kLargePipeBytes = 1 << 20;
constexpr size_t kKeptErrorBytes = 8 << 10;

// A keeper that takes longer than this to end its tree has been stopped by it.
constexpr absl::Duration kKeeperPatience = absl::Milliseconds(kGraceMs + 500);
constexpr absl::Duration kOrphanPatience = absl::Milliseconds(400);
constexpr absl::Duration kOrphanRecheck = absl::Milliseconds(5);

// Returns nothing at the end of the file, which it marks by closing `pipe`.
absl::string_view ReadSome(Pipe& pipe) {
  thread_local const auto buffer =
      std::make_unique_for_overwrite<char[]>(kReadBytes);
  if (!pipe.is_open()) return {};
  const ssize_t count = read(pipe.native_handle(), buffer.get(), kReadBytes);
  if (count == 0) pipe.close();
  return {buffer.get(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

int UnreadBytes(Pipe& pipe) {
  int count = 0;
  if (pipe.is_open()) ioctl(pipe.native_handle(), FIONREAD, &count);
  return count;
}

}  // namespace

class KeeperSupervisor::KeptChild final
    : public Child,
      public std::enable_shared_from_this<KeptChild> {
 public:
  KeptChild(KeeperSupervisor& supervisor, Spawned spawned, Fd pidfd)
      : supervisor_(supervisor),
        pid_(spawned.pid),
        keeper_(supervisor.loop_.context().get_executor(), spawned.pid,
                pidfd.Release()),
        output_(supervisor.loop_.context(), spawned.output.Release()),
        error_pipe_(supervisor.loop_.context(), spawned.errors.Release()),
        input_(supervisor.loop_.context()),
        control_(std::move(spawned.control)) {
    if (spawned.input.valid()) input_.assign(spawned.input.Release());
  }

  void Watch() {
    WhenReadable(output_, &KeptChild::OnOutput);
    WhenReadable(error_pipe_, &KeptChild::OnErrors);
    keeper_.async_wait([self = shared_from_this()](auto /*error*/, int) {
      self->supervisor_.loop_.Spawn(Collect(self));
    });
  }

  absl::string_view Read() override {
    if (exit_) return ReadRest();
    if (!std::exchange(has_output_, false)) return {};
    const absl::string_view bytes = ReadSome(output_);
    // Large pipes count against a quota, so only a fast writer gets one.
    if (bytes.size() == kDefaultPipeBytes) {
      fcntl(output_.native_handle(), F_SETPIPE_SZ, kLargePipeBytes);
    }
    WhenReadable(output_, &KeptChild::OnOutput);
    return bytes;
  }

  void Write(absl::string_view bytes) override {
    if (bytes.empty()) return;
    const bool is_waiting_for_room = !unsent_.empty();
    absl::StrAppend(&unsent_, bytes);
    if (!is_waiting_for_room) Send();
  }

  void End() override {
    if (keeper_timer_ != nullptr || !control_.valid()) return;
    shutdown(control_.get(), SHUT_WR);
    keeper_timer_ =
        supervisor_.loop_.At(supervisor_.loop_.After(kKeeperPatience),
                             [this] { kill(keeper_.id(), SIGKILL); });
  }

  bool HasUnreadInput() override {
    return has_dropped_input_ || !unsent_.empty() || UnreadBytes(input_) > 0;
  }

  std::vector<pid_t> ListProcesses() const override {
    return DescendantsOf(pid_);
  }

  bool done() const override { return exit_ && bytes_left_ <= 0; }
  const std::optional<Exit>& exit() const override { return exit_; }
  const std::string& errors() const override { return errors_; }
  Signal& changed() override { return changed_; }

 private:
  void WhenReadable(Pipe& pipe, void (KeptChild::*handler)()) {
    When(pipe, Pipe::wait_read, handler);
  }

  void When(Pipe& pipe, Pipe::wait_type is_ready,
            void (KeptChild::*handler)()) {
    if (!pipe.is_open()) return;
    pipe.async_wait(is_ready, [weak = weak_from_this(), handler](auto error) {
      const auto self = weak.lock();
      if (self && !error) (*self.*handler)();
    });
  }

  void Send() {
    const ssize_t count = write(input_.native_handle(), &unsent_[sent_bytes_],
                                unsent_.size() - sent_bytes_);
    const bool has_failed = count < 0 && errno != EAGAIN;
    has_dropped_input_ |= has_failed;
    sent_bytes_ += std::max<ssize_t>(count, 0);
    if (has_failed || sent_bytes_ == unsent_.size()) {
      std::string().swap(unsent_);
      sent_bytes_ = 0;
    } else {
      When(input_, Pipe::wait_write, &KeptChild::Send);
    }
  }

  void OnOutput() {
    has_output_ = true;
    changed_.Notify();
  }

  void OnErrors() {
    KeepErrors();
    WhenReadable(error_pipe_, &KeptChild::OnErrors);
    changed_.Notify();
  }

  void KeepErrors() {
    absl::StrAppend(&errors_, ReadSome(error_pipe_));
    if (errors_.size() > kKeptErrorBytes) {
      errors_ = errors_.substr(errors_.size() - kKeptErrorBytes);
    }
  }

  // A process outside the tree may hold the pipe, so this reads what was in it
  // when the tree ended, and does not wait for the end of the file.
  absl::string_view ReadRest() {
    if (bytes_left_ <= 0) return {};
    const absl::string_view bytes = ReadSome(output_);
    bytes_left_ -= bytes.empty() ? bytes_left_ : static_cast<int>(bytes.size());
    return bytes;
  }

  static Task<> Collect(std::shared_ptr<KeptChild> self) {
    const bool was_ended = self->keeper_timer_ != nullptr;
    self->keeper_timer_.reset();
    self->supervisor_.known_children_.erase(self->keeper_.id());
    const Fd control = std::move(self->control_);
    Exit exit;
    if (read(control.get(), &exit, sizeof exit) != sizeof exit) {
      exit = {.was_cut_short = was_ended};
      co_await self->supervisor_.KillOrphans();
    }
    self->KeepErrors();
    self->bytes_left_ = UnreadBytes(self->output_);
    self->exit_ = exit;
    self->changed_.Notify();
  }

  KeeperSupervisor& supervisor_;
  const pid_t pid_;
  boost::process::v2::process keeper_;
  Pipe output_;
  Pipe error_pipe_;
  Pipe input_;
  Fd control_;
  std::string unsent_;
  size_t sent_bytes_ = 0;  // Of `unsent_`.
  bool has_dropped_input_ = false;
  std::shared_ptr<void> keeper_timer_;
  bool has_output_ = false;
  int bytes_left_ = 0;
  std::string errors_;
  std::optional<Exit> exit_;
  Signal changed_;
};

KeeperSupervisor::KeeperSupervisor(Loop& loop, Path keeper, Fd lock)
    : loop_(loop), keeper_(std::move(keeper)), lock_(std::move(lock)) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const pid_t child : ChildrenOf(getpid())) known_children_.insert(child);
}

absl::StatusOr<std::shared_ptr<Child>> KeeperSupervisor::Start(
    const Command& command) {
  ASSIGN_OR_RETURN(Spawned spawned, SpawnKeeper(keeper_, command, lock_));
  // Boost would open this itself, and throw if descriptors had run out.
  Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, spawned.pid, 0)));
  if (!pidfd.valid()) {
    absl::Status error = absl::ErrnoToStatus(errno, "pidfd_open");
    spawned.control = Fd();  // The keeper then ends what it has just begun.
    waitpid(spawned.pid, nullptr, 0);
    return error;
  }
  known_children_.insert(spawned.pid);
  auto child =
      std::make_shared<KeptChild>(*this, std::move(spawned), std::move(pidfd));
  child->Watch();
  return child;
}

// Descriptors close during the exit, so this blocks only for the rest of it.
Task<> KeeperSupervisor::Reap(pid_t keeper) {
  int status = 0;
  while (waitpid(keeper, &status, 0) < 0 && errno == EINTR) {
  }
  known_children_.erase(keeper);
  if (status != 0) co_await KillOrphans();
}

Task<> KeeperSupervisor::KillOrphans() {
  const Deadline deadline = loop_.After(kOrphanPatience);
  while (!loop_.HasPassed(deadline)) {
    bool found_any = false;
    for (const pid_t child : ChildrenOf(getpid())) {
      if (known_children_.contains(child)) continue;
      found_any = true;
      SignalTree(child, SIGKILL);
      waitpid(child, nullptr, WNOHANG);
    }
    if (!found_any) co_return;
    co_await WaitFor(loop_, loop_.After(kOrphanRecheck));
  }
  LogError("processes_survived_sigkill");
}

}  // namespace grokd::process
