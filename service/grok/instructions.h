// A repository's AGENTS.md. The CLI reads it only in a folder that it trusts,
// and then also runs the folder's hooks, so the service reads it instead.

#ifndef SERVICE_GROK_INSTRUCTIONS_H_
#define SERVICE_GROK_INSTRUCTIONS_H_

#include <string>

#include "service/grok/installation.h"
#include "service/grok/transcript.h"
#include "turn_spec.pb.h"

namespace grokd::grok {

// The text for a conversation's first prompt: each AGENTS.md from the top of
// the repository down to its directory. Empty if there is none, or if the CLI
// will read them. A link is followed only within the repository. Blocks.
std::string ReadInstructions(const Installation& installation,
                             const Conversation& conversation,
                             const terms::TurnSpec& spec);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_INSTRUCTIONS_H_
