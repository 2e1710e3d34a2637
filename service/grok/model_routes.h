#ifndef SERVICE_GROK_MODEL_ROUTES_H_
#define SERVICE_GROK_MODEL_ROUTES_H_

#include "absl/status/status.h"
#include "grokd/v1/session.pb.h"
#include "service/grok/invocation.h"

namespace grokd::grok {

// Gives a confined run its gateway, and `network` through that.
//
// Each server of models or MCP tools in the CLI's configuration becomes a route
// of the gateway, and each credential a token of the same kind, so the CLI
// chooses among them as it would outside. It is shown a config.toml with no key
// in it, which becomes `run.config`. Call it when the run's variables have been
// chosen. Blocks.
absl::Status UseGateway(const Installation& installation,
                        const Conversation& conversation,
                        const v1::Network& network, Invocation& run);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_MODEL_ROUTES_H_
