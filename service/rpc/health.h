#ifndef SERVICE_RPC_HEALTH_H_
#define SERVICE_RPC_HEALTH_H_

#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/rpc/call.h"
#include "service/store/tables/write_probe.h"

namespace grokd::rpc {

// Adds gRPC's health service, for the server and each service in `methods`.
// They are all serving while the store can be written, until `draining`.
void AddHealthService(Methods& methods, Loop& loop, store::WriteProbe& probe,
                      Flag& draining);

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_HEALTH_H_
