#ifndef SERVICE_PROCESS_SPAWN_H_
#define SERVICE_PROCESS_SPAWN_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "service/base/fd.h"
#include "service/process/command.h"

namespace grokd::process {

// What a keeper is started with: see keeper_protocol.h.
struct KeeperStart {
  std::vector<std::string> arguments;  // Its path, and its options.
  Fd control;
  Fd folder;
  Fd listener;  // Only for a relay.
};

// Starts a keeper on `command`, in a new session, with default signals and no
// descriptor but those of the protocol.
absl::StatusOr<pid_t> SpawnKeeper(KeeperStart start, const Command& command);

// Runs a program that soon ends, with no input and no variables. If it fails,
// the error has what it printed. Call it before there is a Supervisor. Blocks.
absl::Status RunBriefly(const std::vector<std::string>& argv);

// The service's own environment.
Environment CurrentEnvironment();

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_SPAWN_H_
