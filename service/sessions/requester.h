// Who is asking.

#ifndef SERVICE_SESSIONS_REQUESTER_H_
#define SERVICE_SESSIONS_REQUESTER_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "service/turns/started_turn.h"

namespace grokd::sessions {

using turns::Agent;

struct Requester {
  std::string name;  // As a turn or job records it.
  std::optional<Agent> agent;
  std::string traceparent;  // Empty, or as W3C Trace Context defines it.
};

// Refuses an agent any session but its own, which it gets if it names none.
absl::Status KeepToOwnSession(const Requester& requester,
                              std::string& session_id);

}  // namespace grokd::sessions

#endif  // SERVICE_SESSIONS_REQUESTER_H_
