#ifndef SERVICE_CLUSTER_ROUTING_H_
#define SERVICE_CLUSTER_ROUTING_H_

#include <optional>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "service/async/task.h"
#include "service/store/tables/host_table.h"

namespace grokd::cluster {

// The other host that must serve a request, or nothing if this one should.
using Destination = absl::StatusOr<std::optional<store::HostRow>>;

// It is the owner of the first that exists of the request's `request_id`,
// `job_id`, `schedule_id` and `session_id`, and else the `host` that it names.
// The answer may be stale by the time it is used: the owner checks again, in
// its transaction.
Task<Destination> Route(store::Store& store,
                        const google::protobuf::Message& request);

}  // namespace grokd::cluster

#endif  // SERVICE_CLUSTER_ROUTING_H_
