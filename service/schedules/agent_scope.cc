#include "service/schedules/agent_scope.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/schedules/definition.h"
#include "service/schedules/words.h"
#include "service/terms/resolve.h"

namespace grokd::schedules {

absl::StatusOr<store::ScheduleRow> RequireSchedule(
    store::Snapshot& snapshot, absl::string_view schedule_id,
    const sessions::Requester& requester) {
  if (schedule_id.empty()) return InvalidField("schedule_id", "is empty");
  std::optional<store::ScheduleRow> row =
      store::FindSchedule(snapshot, schedule_id);
  if (row && (!requester.agent || row->schedule.agent_session_id() ==
                                      requester.agent->session_id)) {
    return *std::move(row);
  }
  return Error(reason::kNoSchedule,
               absl::StrCat("there is no schedule ", Quoted(schedule_id)));
}

absl::Status KeepWithinScope(v1::Schedule& schedule,
                             const sessions::Requester& requester) {
  if (!requester.agent) return absl::OkStatus();
  if (schedule.has_goal()) return terms::ExceedsAgent("goal");
  if (!schedule.session_id().empty()) {
    RETURN_IF_ERROR(
        sessions::KeepToOwnSession(requester, *schedule.mutable_session_id()));
  }
  const sessions::Agent& agent = *requester.agent;
  if (schedule.cwd().empty()) schedule.set_cwd(agent.cwd);
  if (!IsTask(schedule)) return absl::OkStatus();
  // Not even a directory within its own: it could swap that for a link.
  if (agent.inherited.access() != v1::ACCESS_FULL &&
      schedule.cwd() != agent.cwd) {
    return terms::ExceedsAgent("cwd");
  }
  ASSIGN_OR_RETURN(*schedule.mutable_options(),
                   terms::InheritOptions(schedule.options(), agent.inherited));
  return absl::OkStatus();
}

}  // namespace grokd::schedules
