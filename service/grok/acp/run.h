// A turn as one prompt to `grok agent stdio`, which speaks the Agent Client
// Protocol. It can ask for approval, and its process can serve later turns.

#ifndef SERVICE_GROK_ACP_RUN_H_
#define SERVICE_GROK_ACP_RUN_H_

#include <memory>

#include "service/grok/run.h"

namespace grokd::grok::acp {

std::unique_ptr<Run> NewRun(const RunContext& context);

}  // namespace grokd::grok::acp

#endif  // SERVICE_GROK_ACP_RUN_H_
