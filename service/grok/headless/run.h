// A turn as one run of `grok --output-format streaming-json`, which takes all
// that it needs when it starts, and exits when the turn is over.

#ifndef SERVICE_GROK_HEADLESS_RUN_H_
#define SERVICE_GROK_HEADLESS_RUN_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "service/grok/run.h"

namespace grokd::grok::headless {

std::unique_ptr<Run> NewRun(const RunContext& context);

// A command that copies a conversation as `fork_id`, and calls no model.
// `access` is that of the conversation's last turn. Blocks.
absl::StatusOr<process::Command> PrepareFork(const Installation& installation,
                                             const Conversation& conversation,
                                             v1::Access access,
                                             const std::string& fork_id);

// The flags for the options of `spec`, which has passed CheckOptions.
absl::StatusOr<std::vector<std::string>> OptionFlags(
    const terms::TurnSpec& spec, const process::Environment& environment);

// The file for --agent that gives a run the MCP servers of `spec`.
std::string McpAgentFile(const terms::TurnSpec& spec);

}  // namespace grokd::grok::headless

#endif  // SERVICE_GROK_HEADLESS_RUN_H_
