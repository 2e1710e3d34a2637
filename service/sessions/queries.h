// The calls that only read.

#ifndef SERVICE_SESSIONS_QUERIES_H_
#define SERVICE_SESSIONS_QUERIES_H_

#include <memory>

#include "absl/status/statusor.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/async/task.h"
#include "service/events/event_log.h"
#include "service/events/subscription.h"
#include "service/store/store.h"
#include "service/terms/defaults.h"

namespace grokd::sessions {

absl::StatusOr<v1::StatusResponse> GetStatus(store::Snapshot& snapshot,
                                             const v1::StatusRequest& request,
                                             const terms::Defaults& defaults);

absl::StatusOr<v1::ListSessionsResponse> ListSessions(
    store::Snapshot& snapshot, const v1::ListSessionsRequest& request,
    const terms::Defaults& defaults);

absl::StatusOr<v1::ListTurnsResponse> ListTurns(
    store::Snapshot& snapshot, const v1::ListTurnsRequest& request);

// Subscribes to a session's log, or to the feed.
Task<absl::StatusOr<std::unique_ptr<events::Subscription>>> Subscribe(
    store::Store& store, events::EventLog& events, v1::EventsRequest request);

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_QUERIES_H_
