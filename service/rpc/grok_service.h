#ifndef SERVICE_RPC_GROK_SERVICE_H_
#define SERVICE_RPC_GROK_SERVICE_H_

#include "service/events/event_log.h"
#include "service/jobs/settler.h"
#include "service/rpc/call.h"
#include "service/sessions/payloads.h"
#include "service/sessions/sessions.h"
#include "service/store/store.h"

namespace grokd::rpc {

// Adds grokd.v1.GrokService. The arguments must outlive `methods`.
void AddGrokService(Methods& methods, sessions::Sessions& sessions,
                    jobs::Settler& settler, sessions::Payloads& payloads,
                    store::Store& store, events::EventLog& events);

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_GROK_SERVICE_H_
