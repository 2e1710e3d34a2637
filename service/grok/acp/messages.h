// What the service says to `grok agent stdio`, in the Agent Client Protocol.
// Each function returns one line, with its newline.

#ifndef SERVICE_GROK_ACP_MESSAGES_H_
#define SERVICE_GROK_ACP_MESSAGES_H_

#include <string>

#include "absl/strings/string_view.h"
#include "service/grok/acp/line.h"
#include "service/grok/transcript.h"
#include "service/terms/grants.h"
#include "turn_spec.pb.h"

namespace grokd::grok::acp {

// Calls. Each must be answered before the next is sent.

std::string Initialize();

struct OpenOptions {
  bool resumes = false;
  // Has the CLI send a kToolCheck before each tool call.
  bool checks_tools = false;
};
std::string OpenSession(const Conversation& conversation,
                        const terms::TurnSpec& spec, OpenOptions options);

std::string SetModel(const Conversation& conversation,
                     const std::string& model);
std::string SetEffort(const Conversation& conversation,
                      v1::ReasoningEffort effort);

// `text` is from ComposePrompt.
std::string Prompt(const Conversation& conversation,
                   const terms::TurnSpec& spec, const std::string& text);

// Answered once the CLI has saved the conversation and let go of it.
std::string CloseSession(const Conversation& conversation);

// A notification, which is not answered.
std::string Cancel(const Conversation& conversation);

// Answers to a kPermission. A rejection ends the turn, unless it has a
// `message` for the agent.
std::string Allow(const AcpRequest& request);
std::string Reject(const AcpRequest& request, absl::string_view message);

// The answer to a kToolCheck. With an empty `objection` the call goes on to the
// usual approval. Otherwise it fails, and the agent reads why.
std::string AnswerToolCheck(const AcpRequest& request,
                            const std::string& objection);

// The answer that a headless run gives to any request, having nobody to ask.
std::string Dismiss(const AcpRequest& request);

}  // namespace grokd::grok::acp

#endif  // SERVICE_GROK_ACP_MESSAGES_H_
