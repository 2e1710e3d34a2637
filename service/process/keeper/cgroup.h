#ifndef SERVICE_PROCESS_KEEPER_CGROUP_H_
#define SERVICE_PROCESS_KEEPER_CGROUP_H_

#include <sys/types.h>

#include <string>

#include "service/base/fd.h"
#include "service/process/keeper_protocol.h"

namespace grokd::process {

// A cgroup v2 for a keeper's tree, in which the kernel holds it to its limits.
// The keeper itself stays outside. If `parent` is empty, or the group cannot be
// made, there is none and the methods are still safe to call.
class Cgroup {
 public:
  Cgroup(const std::string& parent, const Limits& limits);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  // As fork(), with the child in the group. The child must soon exec or exit.
  pid_t Fork() const;

  // Whether the kernel has had to kill for memory, or to refuse a new task.
  bool HasRunOutOfMemory() const;
  bool HasRunOutOfTasks() const;

 private:
  std::string path_;
  Fd folder_;
  Fd memory_events_;
  Fd task_events_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_CGROUP_H_
