// The sandbox and the variables of a confined CLI. All of this blocks.

#ifndef SERVICE_GROK_CONFINEMENT_H_
#define SERVICE_GROK_CONFINEMENT_H_

#include "absl/status/statusor.h"
#include "service/grok/installation.h"
#include "service/grok/transcript.h"
#include "service/sandbox/policy.h"
#include "turn_spec.pb.h"

namespace grokd::grok {

// A turn of the conversation, as the sandbox's policy knows it.
sandbox::Work WorkOf(const Installation& installation,
                     const Conversation& conversation, v1::Access access);

// What a confined CLI gets of the service's variables: those of any confined
// work, and its own settings.
process::Environment ConfinedVariables(const Installation& installation,
                                       const sandbox::Work& work);

// The sandbox of any confined work, with what the CLI `program` needs added.
//
// Its GROK_HOME is a read-only folder of the session's, at the same path inside
// as outside, so that the paths which the CLI reports are true. That has links
// to the user's configuration.
absl::StatusOr<sandbox::Sandbox> Confine(const Installation& installation,
                                         const Path& program,
                                         const sandbox::Work& work,
                                         const terms::TurnSpec& spec);

// Makes `config`, which need not exist, the config.toml of that GROK_HOME.
absl::Status LinkConfig(const Path& config, const Path& private_cli_home);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_CONFINEMENT_H_
