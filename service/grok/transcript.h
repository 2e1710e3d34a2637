// The CLI's own record of a conversation: a folder
// SESSIONS/<encoded cwd>/<conversation id>/. All of this blocks.

#ifndef SERVICE_GROK_TRANSCRIPT_H_
#define SERVICE_GROK_TRANSCRIPT_H_

#include <map>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "service/base/files.h"

namespace grokd::grok {

// A conversation, as the CLI knows it.
struct Conversation {
  std::string id;  // A UUID.
  Path cwd;
};

// The folder under `sessions`, if the CLI can resume the conversation from it.
std::optional<Path> FindTranscript(const Path& sessions,
                                   const Conversation& conversation);

// Moves a folder to its place under another `sessions`.
absl::Status MoveTranscript(const Path& folder, const Path& sessions);

// The latest prompt and what answered it.
struct LastExchange {
  std::string answer;
  bool ends_in_tool_calls = false;
  // What the CLI told the model of images that it could not read.
  std::string dropped_images;
  // Why each MCP server that the latest run could not use failed, by name.
  std::map<std::string, std::string> failed_mcp_servers;
};

// Nothing if the latest prompt has no response in the transcript. The servers'
// fates are in a log that grows with every turn, so they can be left out.
std::optional<LastExchange> ReadLastExchange(const Path& folder,
                                             bool with_servers = true);

// The nearest AGENTS.md in `cwd` or its repository, if the CLI did not load it.
std::optional<Path> FindSkippedInstructions(const Path& folder,
                                            const Path& cwd);

// Blanks the conversation's prompts in the history that the CLI keeps for each
// directory, beside the folder.
absl::Status ErasePromptHistory(const Path& folder,
                                const Conversation& conversation);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_TRANSCRIPT_H_
