#include "service/rpc/cluster_service.h"

#include <utility>

#include "service/rpc/handlers.h"

namespace grokd::rpc {
namespace {

Reply<v1::MoveHostResponse> MoveHost(const cluster::LocalHost& local,
                                     Call& /*call*/,
                                     v1::MoveHostRequest request) {
  return cluster::MoveHere(local, std::move(request));
}

}  // namespace

void AddClusterService(Methods& methods, const cluster::LocalHost& local) {
  methods["/grokd.v1.ClusterService/ListHosts"] =
      Query<v1::ListHostsRequest>(local.store, cluster::ListHosts);
  methods["/grokd.v1.ClusterService/MoveHost"] =
      Command(Permission::kWrite, local, MoveHost);
}

}  // namespace grokd::rpc
