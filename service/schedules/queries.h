// The calls about schedules that change nothing. They may block.

#ifndef SERVICE_SCHEDULES_QUERIES_H_
#define SERVICE_SCHEDULES_QUERIES_H_

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grokd/v1/schedule_service.pb.h"
#include "service/sessions/requester.h"
#include "service/store/tables/schedule_table.h"

namespace grokd::schedules {

// A schedule with its newest run and its next slots.
v1::ScheduleResponse Describe(store::Snapshot& snapshot,
                              const store::ScheduleRow& row);

absl::StatusOr<v1::PreviewScheduleResponse> Preview(
    const v1::PreviewScheduleRequest& request, absl::Time now);

absl::StatusOr<v1::ScheduleResponse> GetSchedule(
    store::Snapshot& snapshot, const v1::ScheduleRequest& request,
    const sessions::Requester& requester);

absl::StatusOr<v1::ListSchedulesResponse> ListSchedules(
    store::Snapshot& snapshot, const v1::ListSchedulesRequest& request,
    const sessions::Requester& requester);

absl::StatusOr<v1::ListScheduleRunsResponse> ListRuns(
    store::Snapshot& snapshot, const v1::ListScheduleRunsRequest& request,
    const sessions::Requester& requester);

}  // namespace grokd::schedules

#endif  // SERVICE_SCHEDULES_QUERIES_H_
