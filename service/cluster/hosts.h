#ifndef SERVICE_CLUSTER_HOSTS_H_
#define SERVICE_CLUSTER_HOSTS_H_

#include "absl/status/statusor.h"
#include "grokd/v1/cluster_service.pb.h"
#include "service/async/task.h"
#include "service/sessions/ledger.h"
#include "service/sessions/sessions.h"
#include "service/store/store.h"

namespace grokd::cluster {

// With SQLite there are none.
absl::StatusOr<v1::ListHostsResponse> ListHosts(
    store::Snapshot& snapshot, const v1::ListHostsRequest& request);

// What MoveHere needs of this host.
struct LocalHost {
  store::Store& store;
  sessions::Sessions& sessions;
  sessions::Ledger& ledger;
};

// Makes all that a host which is down owns this host's, in one transaction.
// What was running there ends as it would after a crash.
Task<absl::StatusOr<v1::MoveHostResponse>> MoveHere(
    const LocalHost& local, v1::MoveHostRequest request);

}  // namespace grokd::cluster

#endif  // SERVICE_CLUSTER_HOSTS_H_
