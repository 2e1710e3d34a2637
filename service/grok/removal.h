// Removing the files that the CLI keeps of a conversation. All of this blocks.

#ifndef SERVICE_GROK_REMOVAL_H_
#define SERVICE_GROK_REMOVAL_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "service/grok/installation.h"
#include "service/grok/transcript.h"

namespace grokd::grok {

// What there is of a conversation.
struct Remains {
  // Its id, and those of its subagents at any depth.
  std::set<std::string> ids;
  // Its own folders, finished or not, confined or not.
  std::vector<Path> folders;
  // The shared folders of its subagents, each after that of its parent.
  std::vector<Path> subagent_folders;
  // The shared folder of its working directory. Even a conversation that is
  // confined now may have prompts there, from its full turns.
  std::optional<Path> directory_folder;
};

// `source_id`, unless it is empty, is the conversation in whose private folder
// an unfinished fork may have been left.
Remains FindRemains(const Installation& installation,
                    const Conversation& conversation,
                    const std::string& source_id);

absl::Status RemoveSubagents(const Remains& remains);

// Removes the rest. With `is_last_in_cwd` the folder of the working directory
// goes too, unless it holds something else.
absl::Status RemoveConversation(const Installation& installation,
                                const Conversation& conversation,
                                const Remains& remains, bool is_last_in_cwd);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_REMOVAL_H_
