#ifndef SERVICE_GOALS_GOALS_H_
#define SERVICE_GOALS_GOALS_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "grokd/v1/goal_service.pb.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/goals/driver.h"
#include "service/jobs/jobs.h"
#include "service/sessions/sessions.h"

namespace grokd::goals {

absl::StatusOr<v1::ListGoalsResponse> ListGoals(
    store::Snapshot& snapshot, const v1::ListGoalsRequest& request);

// Goals, for callers. Use it from the loop. Whatever it returns is on disk.
// Requests must have been validated.
class Goals {
 public:
  using Reply = Task<absl::StatusOr<v1::Goal>>;

  Goals(const turns::Runtime& runtime, sessions::Sessions& sessions,
        jobs::Jobs& jobs, Driver& driver)
      : runtime_(runtime), sessions_(sessions), jobs_(jobs), driver_(driver) {}

  Reply Set(v1::SetGoalRequest request, std::string caller);
  Reply Get(std::string session_id);
  Reply Pause(std::string session_id);
  Reply Resume(std::string session_id);
  Reply Clear(std::string session_id);

  // Pauses goals as their time runs out, until `stop`.
  Task<> KeepTime(Flag& stop);

 private:
  using Change =
      absl::FunctionRef<absl::Status(store::Transaction&, store::GoalRow&)>;

  // Returns the changed goal, once what it has abandoned has ended.
  Reply Apply(const std::string& session_id, Change change);
  Task<> AwaitEnd(v1::GoalActivity activity);

  const turns::Runtime& runtime_;
  sessions::Sessions& sessions_;
  jobs::Jobs& jobs_;
  Driver& driver_;
};

}  // namespace grokd::goals

#endif  // SERVICE_GOALS_GOALS_H_
