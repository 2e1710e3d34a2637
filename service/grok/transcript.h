// The CLI's own record of a conversation: a folder
// SESSIONS/<encoded cwd>/<conversation id>/. All of this blocks.

#ifndef SERVICE_GROK_TRANSCRIPT_H_
#define SERVICE_GROK_TRANSCRIPT_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "service/base/files.h"

namespace grokd::grok {

// A conversation, as the CLI knows it.
struct Conversation {
  std::string id;  // A UUID.
  Path cwd;
  bool takes_instructions = true;  // From the AGENTS.md of `cwd`.
};

// The folder under `sessions` that holds the conversations of `cwd`.
std::optional<Path> FindDirectoryFolder(const Path& sessions, const Path& cwd);

// The conversation's folder under `sessions`, however little is in it.
std::optional<Path> FindFolder(const Path& sessions,
                               const Conversation& conversation);

// The same, if it has the summary by which the CLI knows a conversation.
std::optional<Path> FindTranscript(const Path& sessions,
                                   const Conversation& conversation);

// The last `max_bytes` of a file in a folder. A confined agent can write there,
// so a file that is reached through a link is NOT_FOUND, as a missing one is.
absl::StatusOr<std::string> ReadTranscriptFile(const Path& path,
                                               size_t max_bytes);

// Whether such a file holds `text`. It reads no further than the first match.
absl::StatusOr<bool> TranscriptFileContains(const Path& path,
                                            absl::string_view text);

// Moves a folder to its place under another `sessions`.
absl::Status MoveTranscript(const Path& folder, const Path& sessions);

// Whether the history that the model will be sent has a prompt, or the summary
// that a compaction made of some.
bool HasPrompt(const Path& folder);

// The latest prompt and what answered it.
struct LastExchange {
  std::string answer;
  bool ends_in_tool_calls = false;
  // What the CLI told the model of images that it could not read.
  std::string dropped_images;
  // The background commands whose end the model was told of before it answered.
  std::set<std::string> reported_tasks;
  // Why each MCP server that the latest run could not use failed, by name.
  std::map<std::string, std::string> failed_mcp_servers;
};

// Nothing if the latest prompt has no response in the transcript. The servers'
// fates are in a log that grows with every turn, so they can be left out.
std::optional<LastExchange> ReadLastExchange(const Path& folder,
                                             bool with_servers = true);

// Whether the agent has ended its latest turn. A headless stream does not say
// so until the background work has ended too.
bool HasEndedTurn(const Path& folder);

// Overwrites with spaces each line that has one of `marks`, if the file exists.
// It is done in place, because other runs may be appending to the file.
absl::Status BlankLines(const Path& path, const std::set<std::string>& marks);

// Blanks the conversation's prompts in the history that the CLI keeps for each
// directory, beside the folder.
absl::Status ErasePromptHistory(const Path& folder,
                                const Conversation& conversation);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_TRANSCRIPT_H_
