#ifndef SERVICE_SESSIONS_FORKS_H_
#define SERVICE_SESSIONS_FORKS_H_

#include "absl/status/statusor.h"
#include "grokd/v1/grok_service.pb.h"
#include "service/async/task.h"
#include "service/sessions/housekeeper.h"
#include "service/turns/live_turns.h"

namespace grokd::sessions {

// Does Sessions::Fork, for a source that turns::Forks has marked.
Task<absl::StatusOr<v1::Session>> ForkMarkedSession(
    const turns::Runtime& runtime, turns::WarmPool& pool,
    Housekeeper& housekeeper, const v1::ForkSessionRequest& request);

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_FORKS_H_
