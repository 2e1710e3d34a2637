// Passing `limits`, `env` and `secrets` to a keeper, and learning what came of
// them. Variables reach only the commands: in the environment of a keeper, a
// sandbox's launcher or the CLI, they would configure that program.

#ifndef SERVICE_TURNS_ENFORCEMENT_H_
#define SERVICE_TURNS_ENFORCEMENT_H_

#include <optional>

#include "absl/status/status.h"
#include "service/base/files.h"
#include "service/grok/outcome.h"
#include "service/process/command.h"
#include "turn_spec.pb.h"

namespace grokd::turns {

// The `limits` and `env` of `spec`. Secrets::GiveTo adds the rest.
process::KeeperOptions ToKeeperOptions(const terms::TurnSpec& spec,
                                       const Path& cgroups);

// Refuses to run a CLI whose commands would not get the turn's variables.
absl::Status CheckShell(const terms::TurnSpec& spec,
                        const process::Command& cli);

// Makes a job's program get the variables and secrets of `command.keeper`. Call
// it before the command is put in a sandbox.
void ExportVariables(process::Command& command);

// The limit for which the keeper of `folder` ended its tree, if it did.
std::optional<grok::Ending> FindBreach(const Path& folder);

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_ENFORCEMENT_H_
