#ifndef SERVICE_RPC_GOAL_SERVICE_H_
#define SERVICE_RPC_GOAL_SERVICE_H_

#include "absl/status/status.h"
#include "grokd/v1/goal_service.pb.h"
#include "service/goals/goals.h"
#include "service/rpc/call.h"

namespace grokd::rpc {

// Refuses a check or limits that no goal could have. A blank check is none.
absl::Status CheckGoalTerms(absl::string_view check_command,
                            const v1::GoalLimits& limits);

// Adds grokd.v1.GoalService. The others must outlive `methods`.
void AddGoalService(Methods& methods, goals::Goals& goals, store::Store& store);

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_GOAL_SERVICE_H_
