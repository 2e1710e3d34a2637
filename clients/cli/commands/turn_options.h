// The options that say how a turn runs, for any command that asks for turns.

#ifndef CLIENTS_CLI_COMMANDS_TURN_OPTIONS_H_
#define CLIENTS_CLI_COMMANDS_TURN_OPTIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cli/command.h"
#include "grokd/v1/grok_service.pb.h"

namespace grokd::cli {

// All but the prompt, the session and the directory. Each sets its field only
// if it is given, so that the session's other terms stay as they are.
std::vector<Option> TurnOptions(v1::RunRequest& request);

// The absolute form of `path`, or the current directory if it is empty. A
// leading "~" is the home directory.
absl::StatusOr<std::string> AbsoluteDirectory(const std::string& path);

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_COMMANDS_TURN_OPTIONS_H_
