#ifndef SERVICE_PROCESS_KEEPER_SUPERVISOR_H_
#define SERVICE_PROCESS_KEEPER_SUPERVISOR_H_

#include <memory>
#include <vector>

#include "service/process/children.h"
#include "service/process/supervisor.h"

namespace grokd::process {

// Starts each tree of processes under a grokd-keeper.
class KeeperSupervisor final : public Supervisor {
 public:
  // `relays` holds each Child's folder, and must exist.
  KeeperSupervisor(Loop& loop, Path keeper, Path relays);

  absl::StatusOr<std::shared_ptr<Child>> Start(const Command& command,
                                               Handover handover) override;
  Task<std::vector<std::shared_ptr<Child>>> Reattach() override;
  absl::StatusOr<std::shared_ptr<Detached>> StartDetached(
      const Command& command, const Path& folder,
      absl::Duration timeout) override;
  absl::StatusOr<std::shared_ptr<Detached>> Adopt(const Path& folder) override;

 private:
  absl::StatusOr<std::shared_ptr<Child>> StartRelay(const Command& command,
                                                    Handover handover);
  // Makes a folder, and the descriptors that every keeper has.
  static absl::StatusOr<KeeperStart> Prepare(const Path& folder);

  Loop& loop_;
  const Path keeper_;
  const Path relays_;
  Children children_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_SUPERVISOR_H_
