#ifndef SERVICE_PROCESS_KEEPER_KEPT_TREE_H_
#define SERVICE_PROCESS_KEEPER_KEPT_TREE_H_

#include <sys/types.h>

#include <optional>
#include <set>
#include <vector>

#include "service/base/fd.h"
#include "service/process/keeper/cgroup.h"
#include "service/process/keeper/gateway.h"
#include "service/process/keeper/poller.h"
#include "service/process/keeper_protocol.h"

namespace grokd::process {

// A program and all that it starts. There is one in a process.
//
// The CLI puts each tool in a session of its own, so no process group holds
// them all. As a subreaper the keeper inherits every orphan, which makes "I
// have no child" mean "the tree is gone".
class KeptTree {
 public:
  // Makes this process a subreaper, and blocks every signal.
  // `gateway` is no part of the tree, and lasts for as long as this object.
  explicit KeptTree(Gateway gateway = {});
  ~KeptTree();

  // Gives the program every descriptor that is not close-on-exec, and closes
  // the standard three here. A null `directory` is the present one.
  void Start(const char* directory, char** argv,
             const Cgroup* cgroup = nullptr);

  void Watch(Poller& poller) const;

  // Collects the dead and, after End, sends the signals that are due. `spared`
  // are left alone, with their descendants and the ancestors that they need,
  // such as the first process of a sandbox.
  void Update(const Poller& poller, const std::set<pid_t>& spared = {});

  // Has Update send SIGTERM, and kGraceMs later SIGKILL.
  void End();

  // Sends SIGKILL at once, and spares nothing.
  void Kill();

  bool is_ending() const { return kill_at_.has_value(); }
  bool has_got_sigterm() const { return has_got_sigterm_; }
  bool is_gone() const { return is_gone_; }  // But for what is spared.

  pid_t program() const { return program_; }  // 0 once it has ended.
  const Exit& exit() const { return exit_; }
  // That of the process, the program or an orphan, that was collected last.
  const Exit& last_exit() const { return last_exit_; }

 private:
  bool Reap();

  Fd signals_;
  pid_t gateway_ = 0;
  Fd gateway_channel_;
  pid_t program_ = 0;
  Exit exit_;
  Exit last_exit_;
  bool has_got_sigterm_ = false;
  bool is_gone_ = false;
  bool is_end_new_ = false;
  std::optional<Clock::time_point> kill_at_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_KEPT_TREE_H_
