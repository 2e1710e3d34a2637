// The options that a turn and a job share: access, network, limits, variables.

#ifndef CLIENTS_CLI_COMMANDS_WORK_OPTIONS_H_
#define CLIENTS_CLI_COMMANDS_WORK_OPTIONS_H_

#include <vector>

#include "clients/cli/command.h"
#include "grokd/v1/grok_service.pb.h"
#include "grokd/v1/job_service.pb.h"

namespace grokd::cli {

// Each sets its field only if it is given.
std::vector<Option> WorkOptions(v1::RunRequest& request);
std::vector<Option> WorkOptions(v1::StartJobRequest& request);

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_COMMANDS_WORK_OPTIONS_H_
