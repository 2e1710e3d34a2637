// A goal's turns, made from the files in prompts/. A review's has no session,
// and so gets a new one. Nothing that an agent or a command wrote can end its
// own quotation or attach a file.

#ifndef SERVICE_GOALS_PROMPTS_H_
#define SERVICE_GOALS_PROMPTS_H_

#include "grokd/v1/grok_service.pb.h"
#include "service/store/tables/goal_table.h"

namespace grokd::goals {

v1::RunRequest PlannerRequest(const store::GoalRow& row);

// The objective and the plan are in its `rules`, which the wake-ups of its jobs
// inherit.
v1::RunRequest RoundRequest(const store::GoalRow& row);

v1::RunRequest VerifierRequest(const store::GoalRow& row);

}  // namespace grokd::goals

#endif  // SERVICE_GOALS_PROMPTS_H_
