#ifndef SERVICE_PROCESS_CHILDREN_H_
#define SERVICE_PROCESS_CHILDREN_H_

#include <sys/types.h>

#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/process/spawn.h"

namespace grokd::process {

// This process's own children. Use it from the loop.
//
// It makes this process a subreaper, and kills any child of it that it did not
// start or find: those are the orphans of a keeper that was itself killed.
class Children {
 public:
  explicit Children(Loop& loop);
  ~Children();

  // Starts a keeper, which is collected when it exits.
  absl::StatusOr<pid_t> Spawn(KeeperStart start, const Command& command);

  // For a keeper that has gone without ending its tree: returns when what it
  // left is gone. One that an earlier service started leaves nothing here.
  Task<> KillOrphansOf(pid_t keeper);

 private:
  struct Watch;

  void Collect(pid_t child, Fd pidfd);

  Loop& loop_;
  std::map<pid_t, std::unique_ptr<Watch>> known_;
  Signal collected_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_CHILDREN_H_
