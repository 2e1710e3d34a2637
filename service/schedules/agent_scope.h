// What an agent may do with schedules.

#ifndef SERVICE_SCHEDULES_AGENT_SCOPE_H_
#define SERVICE_SCHEDULES_AGENT_SCOPE_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "grokd/v1/schedule_service.pb.h"
#include "service/sessions/requester.h"
#include "service/store/tables/schedule_table.h"

namespace grokd::schedules {

// To an agent, a schedule that its session's agent did not make does not exist.
absl::StatusOr<store::ScheduleRow> RequireSchedule(
    store::Snapshot& snapshot, absl::string_view schedule_id,
    const sessions::Requester& requester);

// If an agent is asking, gives `schedule` the terms of the agent's turn where
// it names none, and refuses it if it names looser ones.
absl::Status KeepWithinScope(v1::Schedule& schedule,
                             const sessions::Requester& requester);

}  // namespace grokd::schedules

#endif  // SERVICE_SCHEDULES_AGENT_SCOPE_H_
