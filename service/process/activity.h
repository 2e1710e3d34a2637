// What a tree of processes is doing, as /proc shows it. All of it blocks.

#ifndef SERVICE_PROCESS_ACTIVITY_H_
#define SERVICE_PROCESS_ACTIVITY_H_

#include <sys/types.h>

#include <vector>

#include "absl/time/time.h"

namespace grokd::process {

// 0 if the process has gone.
pid_t ParentOf(pid_t pid);

// A subreaper and all that descends from it, each once.
std::vector<pid_t> ListTree(pid_t subreaper);

// The CPU time of the processes, and of all the children that they have reaped.
absl::Duration CpuTime(const std::vector<pid_t>& processes);

// Whether any has a listening TCP or Unix socket, or a UDP socket that is bound
// and not connected, in whatever network namespace.
bool Listens(const std::vector<pid_t>& processes);

// Whether any has an inotify or fanotify descriptor with something to watch.
bool WatchesFiles(const std::vector<pid_t>& processes);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_ACTIVITY_H_
