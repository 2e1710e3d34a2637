// What confined work needs of the machine: the system, and the user's
// toolchains.

#ifndef SERVICE_SANDBOX_HOST_H_
#define SERVICE_SANDBOX_HOST_H_

#include <vector>

#include "absl/status/status.h"
#include "service/base/files.h"
#include "service/process/command.h"
#include "service/sandbox/policy.h"

namespace grokd::sandbox {

// Finds them from the service's `environment`, once, as the service starts.
// `policy` must have its `hidden` and `state`. `workspace_roots` stay hidden
// even within a system directory. Blocks.
absl::Status AddHost(const process::Environment& environment,
                     const std::vector<Path>& workspace_roots, Policy& policy);

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_HOST_H_
