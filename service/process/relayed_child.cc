#include "service/process/relayed_child.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "absl/strings/numbers.h"
#include "boost/asio/io_context.hpp"
#include "service/base/log.h"
#include "service/process/keeper_folders.h"
#include "service/process/sockets.h"
#include "service/process/tree.h"

namespace grokd::process {
namespace {

// A keeper that takes longer than this has been stopped by its tree.
constexpr absl::Duration kEndPatience = absl::Milliseconds(kGraceMs + 500);
constexpr absl::Duration kHelloPatience = absl::Seconds(10);

pid_t ReadPid(const Path& folder) {
  pid_t pid = 0;
  const std::string text = ReadFile(folder / kPidFile).value_or("");
  return absl::SimpleAtoi(text, &pid) ? pid : 0;
}

// A command that has become a job is no longer in the folder.
Task<> RemoveFolder(Loop& loop, Path folder) {
  const absl::Status status = co_await loop.Offload([&] {
    CancelKeepersIn(folder / kCommandsFolder);
    return RemoveTree(folder);
  });
  if (!status.ok()) LogError("delete_failed", {{"error", status.message()}});
}

}  // namespace

RelayedChild::RelayedChild(Loop& loop, Children& children, Path folder)
    : loop_(loop),
      children_(children),
      folder_(std::move(folder)),
      socket_(loop.context()) {}

void RelayedChild::Connect(Fd socket, std::string note) {
  socket_.assign(socket.Release());
  SaveNote(std::move(note), /*stored_bytes=*/0);
}

void RelayedChild::OnSpawned(pid_t keeper) {
  keeper_ = keeper;
  Listen();
}

Task<bool> RelayedChild::Reattach() {
  awaits_hello_ = true;
  Fd socket = ConnectIn(Fd(open(folder_.c_str(), O_PATH | O_CLOEXEC)).get(),
                        kSocketFile);
  if (socket.valid()) socket_.assign(socket.Release());
  Listen();
  const Deadline deadline = loop_.After(kHelloPatience);
  while (awaits_hello_ && !is_unreadable_ && socket_.is_open() &&
         !loop_.HasPassed(deadline)) {
    co_await WaitFor(loop_, deadline, changed_);
  }
  if (!awaits_hello_) co_return true;

  // A relay leaves its spool before it closes its socket.
  socket_.close();
  inbox_ = Inbox();
  const auto spool = OpenRegularFile(folder_ / kSpoolFile, O_RDONLY);
  while (spool.ok() && ReadFrames(spool->get())) {
  }
  if (exit_) co_return true;
  // The FIFO shows that the pid is still the keeper's.
  keeper_ = ReadPid(folder_);
  if (OpenControl(folder_).valid()) KillKeeper();
  note_.clear();
  output_.clear();
  exit_ = Exit();
  co_return Exists(folder_ / kPidFile);
}

absl::string_view RelayedChild::Read() {
  // Idle children hold no buffer of their own.
  thread_local std::string taken;
  taken = std::exchange(output_, {});
  bytes_read_ += std::ssize(taken);
  Listen();
  return taken;
}

void RelayedChild::Write(const std::string& key, absl::string_view bytes) {
  if (!keys_.insert(key).second) return;
  has_unread_input_ |= exit_.has_value();
  Send(FrameType::kInput, {key.c_str(), key.size() + 1},
       {bytes.data(), bytes.size()});
}

void RelayedChild::SaveNote(std::string note, int64_t stored_bytes) {
  note_ = std::move(note);
  Send(FrameType::kNote, BytesOf(stored_bytes), note_);
}

void RelayedChild::DetachCommand(pid_t pid) {
  Send(FrameType::kDetach, BytesOf(pid));
}

void RelayedChild::End(Reach reach) {
  const char ends_detached = reach == Reach::kEverything ? 1 : 0;
  Send(FrameType::kEnd, BytesOf(ends_detached));
  if (keeper_timer_ != nullptr || exit_ || !socket_.is_open()) return;
  keeper_timer_ = loop_.At(loop_.After(kEndPatience), [this] { KillKeeper(); });
  Listen();
}

// Without the pid, what is left of the folder is of a relay that ran nothing.
void RelayedChild::Release() {
  unlink((folder_ / kPidFile).c_str());
  Send(FrameType::kRelease);
  socket_.close();
  loop_.Spawn(RemoveFolder(loop_, folder_));
}

std::vector<pid_t> RelayedChild::ListProcesses() const {
  return DescendantsOf(keeper_);
}

void RelayedChild::When(Socket::wait_type is_ready,
                        void (RelayedChild::*handler)()) {
  socket_.async_wait(is_ready, [weak = weak_from_this(), handler](auto error) {
    const auto self = weak.lock();
    if (self && !error && self->socket_.is_open()) (*self.*handler)();
  });
}

// Output that nobody reads stays with the relay, until the tree is being ended.
void RelayedChild::Listen() {
  if (is_listening_ || exit_ || !socket_.is_open()) return;
  if (output_.size() >= kReadBytes && keeper_timer_ == nullptr) return;
  is_listening_ = true;
  When(Socket::wait_read, &RelayedChild::OnReadable);
}

void RelayedChild::OnReadable() {
  is_listening_ = false;
  if (ReadFrames(socket_.native_handle())) {
    Listen();
  } else {
    socket_.close();
    if (!awaits_hello_ && !exit_) loop_.Spawn(Lose(shared_from_this()));
  }
  changed_.Notify();
}

bool RelayedChild::ReadFrames(int fd) {
  return inbox_.Read(fd, [this](FrameType type, std::string_view bytes) {
    if (!is_unreadable_) OnFrame(type, bytes);
  });
}

void RelayedChild::OnFrame(FrameType type, std::string_view bytes) {
  if (type == FrameType::kOutput) {
    output_ += bytes;
  } else if (type == FrameType::kErrors) {
    errors_ = bytes;
  } else if (type == FrameType::kExit) {
    const RelayExit ending = TakeRecord<RelayExit>(bytes).value_or(RelayExit());
    exit_ = ending.exit;
    was_abandoned_ = ending.was_abandoned;
    has_unread_input_ = ending.inputs_read != std::ssize(keys_);
    keeper_timer_.reset();
  } else if (!awaits_hello_) {
    return;  // This service started the relay, and knows the rest.
  } else if (type == FrameType::kNote) {
    note_ = bytes;
  } else if (type == FrameType::kKey) {
    keys_.emplace(bytes);
  } else if (type == FrameType::kHello) {
    const Hello hello = TakeRecord<Hello>(bytes).value_or(Hello{.version = 0});
    is_unreadable_ = awaits_hello_ = hello.version != kProtocolVersion;
    keeper_ = hello.pid;
    bytes_read_ = hello.offset;
  }
}

void RelayedChild::Send(FrameType type, std::string_view head,
                        std::string_view rest) {
  if (!socket_.is_open()) return;
  const bool is_waiting_for_room = !outbox_.empty();
  outbox_.AddFrame(type, head, rest);
  if (!is_waiting_for_room) Flush();
}

void RelayedChild::Flush() {
  has_unread_input_ |= !outbox_.Flush(socket_.native_handle());
  if (!outbox_.empty()) When(Socket::wait_write, &RelayedChild::Flush);
}

// The tree goes first, since the keeper may not be this process's child.
void RelayedChild::KillKeeper() {
  if (keeper_ <= 0) return;
  for (const pid_t child : ChildrenOf(keeper_)) SignalTree(child, SIGKILL);
  kill(keeper_, SIGKILL);
}

Task<> RelayedChild::Lose(std::shared_ptr<RelayedChild> self) {
  const bool was_ended = std::exchange(self->keeper_timer_, {}) != nullptr;
  Children& children = self->children_;
  co_await children.KillOrphansOf(self->keeper_);
  self->exit_ = Exit{.was_cut_short = was_ended};
  self->changed_.Notify();
}

}  // namespace grokd::process
