// The service's own control group. See keeper/cgroup.h for those of its work.

#ifndef SERVICE_PROCESS_CGROUPS_H_
#define SERVICE_PROCESS_CGROUPS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "service/base/files.h"

namespace grokd::process {

// The machine's memory, or the limit of this process's container or unit if
// that is less. Blocks.
int64_t UsableMemoryBytes();

// Returns the folder of the cgroup v2 that was delegated to this process, with
// the memory and pids controllers turned on for its children, or says why there
// is none. This process may move to a child, since a group that has controllers
// for its children can hold no process itself. Blocks.
absl::StatusOr<Path> ClaimCgroup();

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_CGROUPS_H_
