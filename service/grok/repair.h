// Making a transcript usable again after a crash or a full disk.

#ifndef SERVICE_GROK_REPAIR_H_
#define SERVICE_GROK_REPAIR_H_

#include <string>

#include "absl/status/status.h"
#include "service/grok/installation.h"
#include "service/grok/transcript.h"

namespace grokd::grok {

// The CLI can neither resume nor replace a conversation whose summary.json is
// empty or cut short. If that file is missing or is not a JSON object, this
// writes a new one, or removes the folder if it has no history either. A file
// that cannot be read is an error, and nothing is changed.
//
// `model` is the conversation's, if the caller knows it. No process may be
// running the conversation. Blocks.
absl::Status RepairTranscript(const Installation& installation,
                              const Conversation& conversation,
                              const std::string& model);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_REPAIR_H_
