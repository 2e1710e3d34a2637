// Making a caller's text into the CLI's prompt.

#ifndef SERVICE_GROK_PROMPT_H_
#define SERVICE_GROK_PROMPT_H_

#include <string>

#include "absl/strings/string_view.h"
#include "service/base/files.h"
#include "turn_spec.pb.h"

namespace grokd::grok {

// Whether the turn opts in to a slash command, and has one.
bool IsSlashCommand(const terms::TurnSpec& spec);

// Which files a prompt may attach.
enum class Attach { kWithinCwd, kNone };

// `text` with a zero-width space after each "@" that would make the CLI attach
// any other file. `cwd` must be a real path. Blocks.
std::string DisarmMentions(absl::string_view text, const Path& cwd,
                           Attach attach = Attach::kWithinCwd);

// The same after every "@" that could be a mention, for text that nobody meant
// as one, such as a command's output.
std::string DisarmEveryMention(absl::string_view text);

// The text that the CLI is given. `instructions` are ReadInstructions', for a
// first prompt. Blocks.
std::string ComposePrompt(const terms::TurnSpec& spec, const Path& cwd,
                          bool is_first_prompt,
                          absl::string_view instructions = "");

}  // namespace grokd::grok

#endif  // SERVICE_GROK_PROMPT_H_
