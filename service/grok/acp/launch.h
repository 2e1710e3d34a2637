// Giving `grok agent stdio` a turn's options. It ignores most of a headless
// run's flags, so they reach it through files. All of this blocks.

#ifndef SERVICE_GROK_ACP_LAUNCH_H_
#define SERVICE_GROK_ACP_LAUNCH_H_

#include <string>

#include "absl/status/statusor.h"
#include "service/grok/run.h"

namespace grokd::grok::acp {

// Whether the turn's list of tools and its `max_steps` can go in an agent
// profile. They cannot if the turn names an agent, whose definition only the
// CLI can find. The service then checks each tool call itself.
inline bool CanUseProfile(const terms::TurnSpec& spec) {
  return spec.agent().empty();
}

inline bool NeedsProfile(const terms::TurnSpec& spec) {
  return spec.access() == v1::ACCESS_READ_ONLY || spec.max_steps() > 0;
}

absl::StatusOr<Launch> PrepareProcess(const RunContext& context,
                                      const ToolLinks& links);

// Text that is the same for two turns of a conversation if one process can run
// both.
std::string DescribeProcess(const RunContext& context);

// Moves to the CLI's home whatever the conversation's process has saved in its
// stand-in for that home, such as a renewed token of an MCP server.
void SaveHomeChanges(const Installation& installation,
                     const Conversation& conversation);

}  // namespace grokd::grok::acp

#endif  // SERVICE_GROK_ACP_LAUNCH_H_
