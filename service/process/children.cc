#include "service/process/children.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "boost/asio/io_context.hpp"
#include "boost/asio/posix/stream_descriptor.hpp"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/process/tree.h"

namespace grokd::process {
namespace {

constexpr absl::Duration kOrphanPatience = absl::Milliseconds(400);
constexpr absl::Duration kOrphanRecheck = absl::Milliseconds(5);

Fd OpenPidfd(pid_t pid) {
  return Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

}  // namespace

struct Children::Watch {
  boost::asio::posix::stream_descriptor pidfd;
};

// A service that has replaced itself by exec still has its earlier keepers.
Children::Children(Loop& loop) : loop_(loop) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const pid_t child : ChildrenOf(getpid())) {
    Collect(child, OpenPidfd(child));
  }
}

Children::~Children() = default;

// Spawning closes more descriptors than the pidfd takes.
absl::StatusOr<pid_t> Children::Spawn(KeeperStart start,
                                      const Command& command) {
  ASSIGN_OR_RETURN(const pid_t keeper, SpawnKeeper(std::move(start), command));
  Collect(keeper, OpenPidfd(keeper));
  return keeper;
}

Task<> Children::KillOrphansOf(pid_t keeper) {
  const Deadline deadline = loop_.After(kOrphanPatience);
  // A process closes its descriptors before it hands its children on.
  while (known_.contains(keeper) && !loop_.HasPassed(deadline)) {
    co_await WaitFor(loop_, deadline, collected_);
  }
  do {
    bool found_any = false;
    for (const pid_t child : ChildrenOf(getpid())) {
      if (known_.contains(child)) continue;
      found_any = true;
      SignalTree(child, SIGKILL);
      waitpid(child, nullptr, WNOHANG);
    }
    if (!found_any) co_return;
    co_await WaitFor(loop_, loop_.After(kOrphanRecheck));
  } while (!loop_.HasPassed(deadline));
  LogError("processes_survived_sigkill");
}

// Without a pidfd the child is still known, and so is never taken for an
// orphan, but it stays a zombie.
void Children::Collect(pid_t child, Fd pidfd) {
  std::unique_ptr<Watch>& watch = known_[child];
  if (!pidfd.valid()) return;
  watch = std::make_unique<Watch>(Watch{{loop_.context(), pidfd.Release()}});
  watch->pidfd.async_wait(boost::asio::posix::stream_descriptor::wait_read,
                          [this, child](auto error) {
                            if (error) return;
                            waitpid(child, nullptr, WNOHANG);
                            known_.erase(child);
                            collected_.Notify();
                          });
}

}  // namespace grokd::process
