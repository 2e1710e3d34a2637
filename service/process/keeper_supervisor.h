#ifndef SERVICE_PROCESS_KEEPER_SUPERVISOR_H_
#define SERVICE_PROCESS_KEEPER_SUPERVISOR_H_

#include <sys/types.h>

#include <memory>
#include <set>

#include "service/base/fd.h"
#include "service/process/supervisor.h"

namespace grokd::process {

// Starts each tree of processes under a grokd-keeper.
//
// It makes this process a subreaper, and kills any child of it that it did not
// start or find: those are the orphans of a keeper that was itself killed.
class KeeperSupervisor final : public Supervisor {
 public:
  // Every Child's keeper holds `lock` open, so it outlasts this process for
  // exactly as long as any Child does.
  KeeperSupervisor(Loop& loop, Path keeper, Fd lock);

  absl::StatusOr<std::shared_ptr<Child>> Start(const Command& command) override;
  absl::StatusOr<std::shared_ptr<Detached>> StartDetached(
      const Command& command, const Path& folder,
      absl::Duration timeout) override;
  absl::StatusOr<std::shared_ptr<Detached>> Adopt(const Path& folder) override;

 private:
  class KeptChild;

  // Collects a job's keeper, once it has closed its FIFO.
  Task<> Reap(pid_t keeper);
  Task<> KillOrphans();

  Loop& loop_;
  const Path keeper_;
  const Fd lock_;
  std::set<pid_t> known_children_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_SUPERVISOR_H_
