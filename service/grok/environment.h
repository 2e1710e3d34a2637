#ifndef SERVICE_GROK_ENVIRONMENT_H_
#define SERVICE_GROK_ENVIRONMENT_H_

#include <array>

#include "absl/status/statusor.h"
#include "service/base/files.h"
#include "service/process/command.h"
#include "turn_spec.pb.h"

namespace grokd::grok {

// The variables from which the CLI takes the model's key.
inline constexpr std::array<const char*, 2> kKeyVariables = {
    "XAI_API_KEY", "GROK_CODE_XAI_API_KEY"};

// The environment of a run: the service's, less its GROKD_ settings, with
// updates off and the model's key hidden from tool shells. `home` is the CLI's
// own directory. Blocks.
absl::StatusOr<process::Environment> RunEnvironment(
    process::Environment service, const Path& home,
    const terms::TurnSpec& spec);

// What the CLI would let a tool shell see of the service's environment, for a
// command that the service runs itself. Blocks.
absl::StatusOr<process::Environment> ShellEnvironment(
    process::Environment service, const Path& home);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_ENVIRONMENT_H_
