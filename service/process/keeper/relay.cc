#include "service/process/keeper/relay.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <utility>

#include "service/process/sockets.h"

namespace grokd::process {
namespace {

// With this much output waiting for a service, the program's pipe is not read.
constexpr int64_t kMaxUnsentBytes = 256 << 10;
constexpr int64_t kMaxUnsentBytesWhileDetached = 8 << 20;

constexpr size_t kFrameBytes = 192 << 10;  // It fits a socket's buffer.
constexpr size_t kKeptErrorBytes = 8 << 10;
constexpr size_t kDefaultPipeBytes = 64 << 10;
constexpr int kLargePipeBytes = 1 << 20;

constexpr const char* kDraftSpoolFile = "spool.new";

// Makes `target` one end of a new pipe, and returns the other.
Fd ReplaceWithPipe(int target) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) _exit(1);
  if (target == STDIN_FILENO) std::swap(ends[0], ends[1]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  dup2(Fd(ends[1]).get(), target);
  return Fd(ends[0]);
}

int UnreadBytes(const Fd& pipe) {
  int count = 0;
  ioctl(pipe.get(), FIONREAD, &count);
  return count;
}

Fd Create(const char* name) {
  return Fd(openat(kFolderFd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                   S_IRUSR | S_IWUSR));
}

}  // namespace

Relay::Relay(std::chrono::milliseconds reattach_within,
             int64_t max_output_bytes)
    : reattach_within_(reattach_within),
      max_output_bytes_(max_output_bytes),
      output_pipe_(ReplaceWithPipe(STDOUT_FILENO)),
      error_pipe_(ReplaceWithPipe(STDERR_FILENO)) {
  struct stat input{};
  fstat(STDIN_FILENO, &input);
  if (!S_ISREG(input.st_mode)) input_pipe_ = ReplaceWithPipe(STDIN_FILENO);
  // On a full disk the file is empty, and still says that the program may have
  // run. Without it, a later service could run the program again.
  const Fd pid_file = Create(kPidFile);
  if (!pid_file.valid()) _exit(1);
  dprintf(pid_file.get(), "%d\n", getpid());
  Detach();
}

void Relay::Watch(Poller& poller) const {
  poller.WatchInput(is_attached() ? service_.get() : listener_.get());
  if (!to_service_.empty()) poller.WatchRoom(service_.get());
  if (!input_.empty()) poller.WatchRoom(input_pipe_.get());
  if (spool_.unsent_bytes() <
      (is_attached() ? kMaxUnsentBytes : kMaxUnsentBytesWhileDetached)) {
    poller.WatchInput(output_pipe_.get());
  }
  poller.WatchInput(error_pipe_.get());
  if (!is_closed() && !is_abandoned()) poller.WatchTime(abandon_at_);
}

// One service's frames are read to their end before the next is let in.
Relay::Orders Relay::Update(const Poller& poller) {
  Orders orders;
  const auto on_frame = [&](FrameType type, std::string_view bytes) {
    OnFrame(type, bytes, orders);
  };
  if (is_attached() && poller.HasInput(service_.get())) {
    if (!from_service_.Read(service_.get(), on_frame) || is_closed()) Detach();
  } else if (!is_closed() && poller.HasInput(listener_.get())) {
    Attach(Accept(listener_.get()));
  }
  has_dropped_input_ |= !input_.Flush(input_pipe_.get());
  if (poller.HasInput(error_pipe_.get())) ReadErrors();
  if (poller.HasInput(output_pipe_.get())) ReadOutput();
  if (is_attached()) Send();
  is_abandoned_ = Clock::now() >= abandon_at_;
  if (exit_ && is_abandoned_) listener_ = Fd();
  return orders;
}

// A process outside the tree may hold a pipe, so this reads what is in it now,
// and does not wait for the end of the file.
void Relay::Drain() {
  for (int left = UnreadBytes(output_pipe_); left > 0;) {
    const size_t count = ReadOutput();
    left = count == 0 ? 0 : left - static_cast<int>(count);
  }
  if (UnreadBytes(error_pipe_) > 0) ReadErrors();
}

void Relay::Finish(RelayExit exit) {
  const bool has_unread_input =
      has_dropped_input_ || !input_.empty() || UnreadBytes(input_pipe_) > 0;
  exit.inputs_read = has_unread_input ? -1 : static_cast<int>(keys_.size());
  exit_ = exit;
  input_ = {};
  for (Fd* pipe : {&input_pipe_, &output_pipe_, &error_pipe_}) *pipe = Fd();

  // The first service may not have been let in yet, and its note is needed.
  if (!is_attached()) Attach(Accept(listener_.get()));
  if (is_attached()) {
    Send();
  } else if (SaveSpool()) {
    listener_ = Fd();
  }
}

void Relay::Attach(Fd service) {
  if (!service.valid()) return;
  service_ = std::move(service);
  to_service_.AddFrame(FrameType::kNote, note_);
  for (const std::string& key : keys_) {
    to_service_.AddFrame(FrameType::kKey, key);
  }
  const Hello hello{.pid = getpid(), .offset = spool_.Rewind()};
  to_service_.AddFrame(FrameType::kHello, BytesOf(hello));
  are_errors_sent_ = errors_.empty();
  is_exit_sent_ = false;
  abandon_at_ = kNoDeadline;
}

void Relay::Detach() {
  service_ = Fd();
  from_service_ = Inbox();
  to_service_ = {};
  abandon_at_ = Clock::now() + reattach_within_;
  // If the disk is full, the next service can still attach.
  if (exit_ && !is_closed() && SaveSpool()) listener_ = Fd();
}

void Relay::OnFrame(FrameType type, std::string_view bytes, Orders& orders) {
  if (type == FrameType::kNote) {
    spool_.DropBefore(TakeRecord<int64_t>(bytes).value_or(0));
    note_ = bytes;
  } else if (type == FrameType::kInput && !exit_) {
    const std::string& key =
        keys_.emplace_back(bytes.substr(0, bytes.find('\0')));
    input_.Add(bytes.substr(key.size() + 1));
  } else if (type == FrameType::kDetach) {
    orders.detach.push_back(TakeRecord<pid_t>(bytes).value_or(0));
  } else if (type == FrameType::kNewTurn && !is_past_output_limit()) {
    output_bytes_ = 0;
  } else if (type == FrameType::kEnd) {
    orders.end = true;
    orders.ends_detached |= TakeRecord<char>(bytes) == 1;
  } else if (type == FrameType::kRelease) {
    orders.end = true;
    listener_ = Fd();
  }
}

size_t Relay::ReadOutput() {
  const std::optional<std::string_view> bytes = ReadSome(output_pipe_.get());
  if (!bytes) output_pipe_ = Fd();
  if (!bytes) return 0;
  // Large pipes count against a quota, so only a fast writer gets one.
  if (bytes->size() == kDefaultPipeBytes) {
    fcntl(output_pipe_.get(), F_SETPIPE_SZ, kLargePipeBytes);
  }
  spool_.Append(bytes->substr(
      0, std::max<int64_t>(max_output_bytes_ - output_bytes_, 0)));
  output_bytes_ += std::ssize(*bytes);
  return bytes->size();
}

void Relay::ReadErrors() {
  const std::optional<std::string_view> bytes = ReadSome(error_pipe_.get());
  if (!bytes) error_pipe_ = Fd();
  if (!bytes) return;
  errors_ += *bytes;
  errors_.erase(0, errors_.size() - std::min(errors_.size(), kKeptErrorBytes));
  are_errors_sent_ = false;
}

// Returns false if there is nothing to send.
bool Relay::AddNextFrame() {
  if (!std::exchange(are_errors_sent_, true)) {
    to_service_.AddFrame(FrameType::kErrors, errors_);
  } else if (spool_.unsent_bytes() > 0) {
    to_service_.AddFrame(FrameType::kOutput, spool_.TakeUnsent(kFrameBytes));
  } else if (exit_ && !std::exchange(is_exit_sent_, true)) {
    to_service_.AddFrame(FrameType::kExit, BytesOf(*exit_));
  }
  return !to_service_.empty();
}

// Returns whether all has been sent.
bool Relay::Send() {
  while (!to_service_.empty() || AddNextFrame()) {
    if (!to_service_.Flush(service_.get()) || !to_service_.empty())
      return false;
  }
  return true;
}

// The file is sent what a service would be.
bool Relay::SaveSpool() {
  const Clock::time_point abandon_at = abandon_at_;
  Attach(Create(kDraftSpoolFile));
  const bool is_saved =
      is_attached() && Send() &&
      renameat(kFolderFd, kDraftSpoolFile, kFolderFd, kSpoolFile) == 0;
  if (!is_saved) unlinkat(kFolderFd, kDraftSpoolFile, 0);
  service_ = Fd();
  to_service_ = {};
  abandon_at_ = abandon_at;
  return is_saved;
}

}  // namespace grokd::process
