// Walking a tree of processes through /proc.

#ifndef SERVICE_PROCESS_TREE_H_
#define SERVICE_PROCESS_TREE_H_

#include <sys/types.h>

#include <vector>

namespace grokd::process {

// The children of all of a process's threads, zombies included.
std::vector<pid_t> ChildrenOf(pid_t parent);

// All that descends from a subreaper, in no order, and some of it twice.
std::vector<pid_t> DescendantsOf(pid_t root);

// Signals `root` and all that descends from it. A process that forks meanwhile
// can be missed, so a subreaper repeats this until it has no child.
void SignalTree(pid_t root, int signal);

// Kills all that descends from a keeper, group by group, which a fork bomb
// cannot outrun. A keeper's tree shares no group with anything else.
void KillDescendants(pid_t keeper);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_TREE_H_
