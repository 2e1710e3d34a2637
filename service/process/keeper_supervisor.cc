#include "service/process/keeper_supervisor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "boost/asio/io_context.hpp"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/process/job_output.h"
#include "service/process/keeper_folders.h"
#include "service/process/relayed_child.h"
#include "service/process/sockets.h"

namespace grokd::process {
namespace {

// Any longer would overflow the keeper's clock.
constexpr absl::Duration kLongestTime = absl::Hours(100 * 365 * 24);

std::string InMilliseconds(absl::Duration time) {
  return absl::StrCat(absl::ToInt64Milliseconds(
      absl::Ceil(std::min(time, kLongestTime), absl::Milliseconds(1))));
}

// A job's keeper, as its FIFO shows it.
class WatchedKeeper final : public Detached,
                            public std::enable_shared_from_this<WatchedKeeper> {
 public:
  WatchedKeeper(Loop& loop, Children& children, Path folder)
      : loop_(loop),
        children_(children),
        folder_(std::move(folder)),
        control_(loop.context()) {}

  // `keeper` is 0 unless this service started it.
  void Watch(Fd control, pid_t keeper) {
    keeper_ = keeper;
    control_.assign(control.Release());
    control_.async_wait(Fifo::wait_error, [weak = weak_from_this()](auto) {
      if (const auto self = weak.lock()) self->loop_.Spawn(Collect(self));
    });
  }

  void Cancel() override {
    if (!control_.is_open()) return;
    // This fails only if the keeper has gone, or has been told many times.
    std::ignore = write(control_.native_handle(), "x", 1);
  }

  Flag& gone() override { return gone_; }

 private:
  using Fifo = boost::asio::posix::stream_descriptor;

  static Task<> Collect(std::shared_ptr<WatchedKeeper> self) {
    Children& children = self->children_;
    if (!ReadExit(self->folder_))
      co_await children.KillOrphansOf(self->keeper_);
    self->gone_.Set();
  }

  Loop& loop_;
  Children& children_;
  const Path folder_;
  pid_t keeper_ = 0;
  Fifo control_;
  Flag gone_;
};

}  // namespace

KeeperSupervisor::KeeperSupervisor(Loop& loop, Path keeper, Path relays)
    : loop_(loop),
      keeper_(std::move(keeper)),
      relays_(std::move(relays)),
      children_(loop) {}

absl::StatusOr<std::shared_ptr<Child>> KeeperSupervisor::Start(
    const Command& command, Handover handover) {
  if (handover.folder.empty()) handover.folder = relays_ / NewUuid();
  const Path folder = handover.folder;
  auto child = StartRelay(command, std::move(handover));
  if (!child.ok()) {
    // By name, since listing takes a descriptor, and those may have run out.
    for (const char* file : {kControlFile, kSocketFile}) {
      unlink((folder / file).c_str());
    }
    rmdir(folder.c_str());
  }
  return child;
}

// The note is on its way before the keeper exists, so no crash comes between.
absl::StatusOr<std::shared_ptr<Child>> KeeperSupervisor::StartRelay(
    const Command& command, Handover handover) {
  ASSIGN_OR_RETURN(KeeperStart start, Prepare(handover.folder));
  start.listener = ListenIn(start.folder.get(), kSocketFile);
  if (!start.listener.valid()) return SystemError(handover.folder.native());
  Fd socket = ConnectIn(start.folder.get(), kSocketFile);
  if (!socket.valid()) return SystemError(handover.folder.native());
  auto child =
      std::make_shared<RelayedChild>(loop_, children_, handover.folder);
  child->Connect(std::move(socket), std::move(handover.note));
  start.arguments = {keeper_, "--relay",
                     InMilliseconds(handover.reattach_within), command.shell};
  ASSIGN_OR_RETURN(const pid_t keeper,
                   children_.Spawn(std::move(start), command));
  child->OnSpawned(keeper);
  return child;
}

Task<std::vector<std::shared_ptr<Child>>> KeeperSupervisor::Reattach() {
  std::vector<std::shared_ptr<Child>> found;
  int waiting = 0;
  Signal answered;
  const auto reattach = [&](Path folder) -> Task<> {
    const auto child =
        std::make_shared<RelayedChild>(loop_, children_, std::move(folder));
    const bool has_run = co_await child->Reattach();
    if (has_run) {
      found.push_back(child);
    } else {
      child->Release();
    }
    --waiting;
    answered.Notify();
  };
  for (Path& folder : ListDirectory(relays_)) {
    if (!IsDirectory(folder)) continue;
    ++waiting;
    loop_.Spawn(reattach(std::move(folder)));
  }
  while (waiting > 0) co_await WaitFor(loop_, kNever, answered);
  co_return found;
}

absl::StatusOr<std::shared_ptr<Detached>> KeeperSupervisor::StartDetached(
    const Command& command, const Path& folder, absl::Duration timeout) {
  ASSIGN_OR_RETURN(KeeperStart start, Prepare(folder));
  Fd control = OpenControl(folder);
  if (!control.valid()) return SystemError(folder.native());
  start.arguments = {keeper_, "--job", InMilliseconds(timeout)};
  ASSIGN_OR_RETURN(const pid_t keeper,
                   children_.Spawn(std::move(start), command));
  auto watched = std::make_shared<WatchedKeeper>(loop_, children_, folder);
  watched->Watch(std::move(control), keeper);
  return watched;
}

absl::StatusOr<std::shared_ptr<Detached>> KeeperSupervisor::Adopt(
    const Path& folder) {
  auto watched = std::make_shared<WatchedKeeper>(loop_, children_, folder);
  Fd control = OpenControl(folder);
  if (control.valid()) {
    watched->Watch(std::move(control), /*keeper=*/0);
  } else if (errno == ENXIO || errno == ENOENT) {
    watched->gone().Set();
  } else {
    return SystemError(folder.native());
  }
  return watched;
}

absl::StatusOr<KeeperStart> KeeperSupervisor::Prepare(const Path& folder) {
  RETURN_IF_ERROR(MakePrivateDirectory(folder));
  const Path fifo = folder / kControlFile;
  if (mkfifo(fifo.c_str(), S_IRUSR | S_IWUSR) != 0) {
    return SystemError(folder.native());
  }
  // The keeper's end is a writer too, or it would see the service die.
  KeeperStart start{
      .control = Fd(open(fifo.c_str(), O_RDWR | O_CLOEXEC)),
      .folder = Fd(open(folder.c_str(), O_DIRECTORY | O_CLOEXEC))};
  if (!start.control.valid() || !start.folder.valid()) {
    return SystemError(folder.native());
  }
  return start;
}

}  // namespace grokd::process
