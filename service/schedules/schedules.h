#ifndef SERVICE_SCHEDULES_SCHEDULES_H_
#define SERVICE_SCHEDULES_SCHEDULES_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "grokd/v1/schedule_service.pb.h"
#include "service/async/task.h"
#include "service/schedules/runner.h"
#include "service/schedules/scheduler.h"
#include "service/sessions/requester.h"

namespace grokd::schedules {

// Changes schedules for callers. Use it from the loop. For reading, see
// queries.h. Whatever it returns is on disk.
class Schedules {
 public:
  using Requester = sessions::Requester;
  using Reply = Task<absl::StatusOr<v1::ScheduleResponse>>;

  // The edge's checks of a turn. An edit can be checked only once it has been
  // applied, so this calls them.
  using CheckTurn = absl::Status (*)(v1::RunRequest&);

  Schedules(Loop& loop, store::Store& store, Runner& runner)
      : loop_(loop),
        store_(store),
        runner_(runner),
        scheduler_(loop, store, runner) {}

  Reply Create(v1::Schedule asked, Requester requester, CheckTurn check);
  Reply Update(v1::UpdateScheduleRequest request, Requester requester,
               CheckTurn check);
  Reply Pause(std::string schedule_id, Requester requester);
  Reply Resume(std::string schedule_id, Requester requester);
  Task<absl::StatusOr<v1::ScheduleRun>> RunNow(std::string schedule_id,
                                               Requester requester);
  Task<absl::Status> Delete(std::string schedule_id, Requester requester);

  Scheduler& scheduler() { return scheduler_; }

 private:
  using Change =
      absl::FunctionRef<absl::Status(store::Transaction&, store::ScheduleRow&)>;

  // Applies `change` to a schedule, and saves it.
  Reply Modify(const std::string& schedule_id, const Requester& requester,
               Change change);
  // Checks and completes a schedule that a caller has made or edited.
  absl::Status Admit(store::Transaction& transaction, v1::Schedule& schedule,
                     const v1::Schedule& before, const Requester& requester,
                     CheckTurn check);
  v1::ScheduleResponse Save(store::Transaction& transaction,
                            store::ScheduleRow& row);
  Task<absl::Status> ResolveDirectory(v1::Schedule& schedule);

  Loop& loop_;
  store::Store& store_;
  Runner& runner_;
  Scheduler scheduler_;
};

}  // namespace grokd::schedules

#endif  // SERVICE_SCHEDULES_SCHEDULES_H_
