// The part of KeeperSupervisor that starts and finds the keepers of jobs.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <functional>
#include <tuple>
#include <utility>

#include "boost/asio/io_context.hpp"
#include "boost/asio/posix/stream_descriptor.hpp"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/process/job_folder.h"
#include "service/process/keeper_supervisor.h"
#include "service/process/spawn.h"

namespace grokd::process {
namespace {

using Fifo = boost::asio::posix::stream_descriptor;

// Not valid, with ENXIO, if no keeper has the other end.
Fd OpenControl(const Path& folder, int access) {
  return Fd(
      open((folder / kControlFile).c_str(), access | O_NONBLOCK | O_CLOEXEC));
}

class WatchedKeeper final : public Detached,
                            public std::enable_shared_from_this<WatchedKeeper> {
 public:
  explicit WatchedKeeper(Loop& loop) : loop_(loop), control_(loop.context()) {}

  // `collect` is what must be done before the keeper counts as gone.
  void Watch(Fd control, std::function<Task<>()> collect) {
    collect_ = std::move(collect);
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
  static Task<> Collect(std::shared_ptr<WatchedKeeper> self) {
    if (self->collect_) co_await self->collect_();
    self->gone_.Set();
  }

  Loop& loop_;
  Fifo control_;
  std::function<Task<>()> collect_;
  Flag gone_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Detached>> KeeperSupervisor::StartDetached(
    const Command& command, const Path& folder, absl::Duration timeout) {
  RETURN_IF_ERROR(MakePrivateDirectory(folder));
  if (mkfifo((folder / kControlFile).c_str(), S_IRUSR | S_IWUSR) != 0) {
    return SystemError(folder.native());
  }
  // The keeper's end is a writer too, or it would see the service die.
  const Fd theirs = OpenControl(folder, O_RDWR);
  Fd ours = OpenControl(folder, O_WRONLY);
  const Fd directory(open(folder.c_str(), O_DIRECTORY | O_CLOEXEC));
  if (!ours.valid() || !directory.valid()) return SystemError(folder.native());
  ASSIGN_OR_RETURN(const pid_t keeper, SpawnJobKeeper(keeper_, command, timeout,
                                                      theirs, directory));
  known_children_.insert(keeper);
  auto watched = std::make_shared<WatchedKeeper>(loop_);
  watched->Watch(std::move(ours), [this, keeper] { return Reap(keeper); });
  return watched;
}

absl::StatusOr<std::shared_ptr<Detached>> KeeperSupervisor::Adopt(
    const Path& folder) {
  auto watched = std::make_shared<WatchedKeeper>(loop_);
  Fd control = OpenControl(folder, O_WRONLY);
  if (control.valid()) {
    watched->Watch(std::move(control), nullptr);
  } else if (errno == ENXIO || errno == ENOENT) {
    watched->gone().Set();
  } else {
    return SystemError(folder.native());
  }
  return watched;
}

}  // namespace grokd::process
