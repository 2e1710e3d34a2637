#include "service/sessions/requester.h"

#include "service/base/errors.h"

namespace grokd::sessions {

absl::Status KeepToOwnSession(const Requester& requester,
                              std::string& session_id) {
  if (!requester.agent) return absl::OkStatus();
  if (session_id.empty()) session_id = requester.agent->session_id;
  if (session_id == requester.agent->session_id) return absl::OkStatus();
  return Error(reason::kOutsideScope,
               "an agent's token reaches only its own session");
}

}  // namespace grokd::sessions
