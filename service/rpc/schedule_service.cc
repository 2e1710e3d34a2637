#include "service/rpc/schedule_service.h"

#include <string>
#include <utility>

#include "service/rpc/goal_service.h"
#include "service/rpc/handlers.h"
#include "service/schedules/queries.h"
#include "service/schedules/recap.h"

namespace grokd::rpc {
namespace {

using schedules::Schedules;

absl::Status CheckSchedule(const v1::Schedule& schedule) {
  RETURN_IF_ERROR(CheckFields(schedule));
  RETURN_IF_ERROR(CheckFields(schedule.options()));
  const v1::ScheduledGoal& goal = schedule.goal();
  RETURN_IF_ERROR(CheckFields(goal));
  RETURN_IF_ERROR(CheckGoalTerms(goal.check_command(), goal.limits()));
  RETURN_IF_ERROR(CheckName("schedule_id", schedule.schedule_id()));
  return CheckDirectory(schedule.cwd());
}

Schedules::Reply Create(Schedules& schedules, Call& call,
                        v1::CreateScheduleRequest request) {
  CO_RETURN_IF_ERROR(CheckSchedule(request.schedule()));
  co_return co_await schedules.Create(std::move(*request.mutable_schedule()),
                                      call.requester(), NormalizeRunRequest);
}

Schedules::Reply Update(Schedules& schedules, Call& call,
                        v1::UpdateScheduleRequest request) {
  CO_RETURN_IF_ERROR(CheckSchedule(request.schedule()));
  co_return co_await schedules.Update(std::move(request), call.requester(),
                                      NormalizeRunRequest);
}

Schedules::Reply Pause(Schedules& schedules, Call& call,
                       v1::ScheduleRequest request) {
  return schedules.Pause(request.schedule_id(), call.requester());
}

Schedules::Reply Resume(Schedules& schedules, Call& call,
                        v1::ScheduleRequest request) {
  return schedules.Resume(request.schedule_id(), call.requester());
}

Reply<v1::RunScheduleResponse> RunNow(Schedules& schedules, Call& call,
                                      v1::ScheduleRequest request) {
  v1::RunScheduleResponse response;
  CO_ASSIGN_OR_RETURN(
      *response.mutable_run(),
      co_await schedules.RunNow(request.schedule_id(), call.requester()));
  co_return response;
}

Reply<v1::DeleteScheduleResponse> Delete(Schedules& schedules, Call& call,
                                         v1::ScheduleRequest request) {
  CO_RETURN_IF_ERROR(
      co_await schedules.Delete(request.schedule_id(), call.requester()));
  co_return v1::DeleteScheduleResponse();
}

// A read whose answer depends on who asks.
template <typename Request, typename Response>
Method ScopedQuery(store::Store& store, absl::StatusOr<Response> (*query)(
                                            store::Snapshot&, const Request&,
                                            const sessions::Requester&)) {
  return Unary<Request>(
      Permission::kRead,
      [&store, query](Call& call, Request request) -> Reply<Response> {
        CO_RETURN_IF_ERROR(CheckFields(request));
        const sessions::Requester& requester = call.requester();
        co_return co_await store.Read([&](store::Snapshot& snapshot) {
          return query(snapshot, request, requester);
        });
      });
}

Reply<v1::RecapResponse> Recap(store::Store& store, Call& /*call*/,
                               v1::RecapRequest request) {
  co_return co_await store.ReadEvents(
      [&](store::Snapshot& snapshot) -> absl::StatusOr<v1::RecapResponse> {
        RETURN_IF_ERROR(CheckDirectory(request.cwd()));
        return schedules::Recap(snapshot, request, snapshot.now());
      });
}

}  // namespace

void AddScheduleService(Methods& methods, Schedules& schedules,
                        store::Store& store) {
  using enum Permission;
  const std::string service = "/grokd.v1.ScheduleService/";
  const auto add = [&](const char* name, Method method) {
    methods[service + name] = ForAgentsToo(std::move(method));
  };
  const auto preview = [](store::Snapshot& snapshot,
                          const v1::PreviewScheduleRequest& request) {
    return schedules::Preview(request, snapshot.now());
  };
  add("CreateSchedule", Command(kWrite, schedules, Create));
  add("UpdateSchedule", Command(kWrite, schedules, Update));
  add("PauseSchedule", Command(kWrite, schedules, Pause));
  add("ResumeSchedule", Command(kWrite, schedules, Resume));
  add("RunSchedule", Command(kWrite, schedules, RunNow));
  add("DeleteSchedule", Command(kWrite, schedules, Delete));
  add("GetSchedule", ScopedQuery(store, schedules::GetSchedule));
  add("ListSchedules", ScopedQuery(store, schedules::ListSchedules));
  add("ListScheduleRuns", ScopedQuery(store, schedules::ListRuns));
  add("PreviewSchedule", Query<v1::PreviewScheduleRequest>(store, preview));
  // Not for agents: it tells of other sessions.
  methods[service + "Recap"] = Command(kRead, store, Recap);
}

}  // namespace grokd::rpc
