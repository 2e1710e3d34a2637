#ifndef SERVICE_RPC_CLUSTER_SERVICE_H_
#define SERVICE_RPC_CLUSTER_SERVICE_H_

#include "service/cluster/hosts.h"
#include "service/rpc/call.h"

namespace grokd::rpc {

// Adds grokd.v1.ClusterService. `local` must outlive the methods.
void AddClusterService(Methods& methods, const cluster::LocalHost& local);

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_CLUSTER_SERVICE_H_
