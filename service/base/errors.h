// The catalogue of errors that callers can see.

#ifndef SERVICE_BASE_ERRORS_H_
#define SERVICE_BASE_ERRORS_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace grokd {

// One kind of error. `name` is what google.rpc.ErrorInfo carries.
struct Reason {
  const char* name;
  absl::StatusCode code;
};

namespace reason {
using enum absl::StatusCode;
inline constexpr Reason kInvalidField{"INVALID_FIELD", kInvalidArgument};
inline constexpr Reason kNoSession{"SESSION_NOT_FOUND", kNotFound};
inline constexpr Reason kNoTurn{"TURN_NOT_FOUND", kNotFound};
inline constexpr Reason kNoJob{"JOB_NOT_FOUND", kNotFound};
inline constexpr Reason kNoSchedule{"SCHEDULE_NOT_FOUND", kNotFound};
inline constexpr Reason kNoGoal{"GOAL_NOT_FOUND", kNotFound};
inline constexpr Reason kNoApproval{"APPROVAL_NOT_PENDING", kNotFound};
inline constexpr Reason kNoHost{"HOST_NOT_FOUND", kNotFound};
inline constexpr Reason kSessionBusy{"SESSION_BUSY", kAborted};
inline constexpr Reason kScheduleBusy{"SCHEDULE_BUSY", kAborted};
inline constexpr Reason kWakeUpDropped{"WAKE_UP_DROPPED", kAborted};
inline constexpr Reason kWakeUpStopped{"WAKE_UP_STOPPED", kAborted};
inline constexpr Reason kJobsPending{"JOBS_PENDING", kDeadlineExceeded};
inline constexpr Reason kSessionExists{"SESSION_EXISTS", kAlreadyExists};
inline constexpr Reason kScheduleExists{"SCHEDULE_EXISTS", kAlreadyExists};
inline constexpr Reason kRequestIdReused{"REQUEST_ID_REUSED", kAlreadyExists};
inline constexpr Reason kFixedBySession{"FIXED_BY_SESSION",
                                        kFailedPrecondition};
inline constexpr Reason kTurnNotEnded{"TURN_NOT_ENDED", kFailedPrecondition};
inline constexpr Reason kJobRunning{"JOB_RUNNING", kFailedPrecondition};
inline constexpr Reason kGoalComplete{"GOAL_COMPLETE", kFailedPrecondition};
inline constexpr Reason kHostBusy{"HOST_BUSY", kFailedPrecondition};
inline constexpr Reason kNoConsole{"CONSOLE_NOT_SERVED", kFailedPrecondition};
inline constexpr Reason kNoCli{"CLI_NOT_FOUND", kFailedPrecondition};
inline constexpr Reason kCliFailed{"CLI_FAILED", kFailedPrecondition};
inline constexpr Reason kCannotConfine{"CANNOT_CONFINE", kFailedPrecondition};
inline constexpr Reason kCursorInFuture{"CURSOR_IN_FUTURE", kOutOfRange};
inline constexpr Reason kCursorExpired{"CURSOR_EXPIRED", kOutOfRange};
inline constexpr Reason kOffsetPastEnd{"OFFSET_PAST_END", kOutOfRange};
inline constexpr Reason kQueueFull{"QUEUE_FULL", kResourceExhausted};
inline constexpr Reason kOverloaded{"OVERLOADED", kResourceExhausted};
inline constexpr Reason kTooManyJobs{"TOO_MANY_JOBS", kResourceExhausted};
inline constexpr Reason kTooManySchedules{"TOO_MANY_SCHEDULES",
                                          kResourceExhausted};
inline constexpr Reason kDraining{"DRAINING", kUnavailable};
inline constexpr Reason kStoreUnavailable{"STORE_UNAVAILABLE", kUnavailable};
inline constexpr Reason kHostUnavailable{"HOST_UNAVAILABLE", kUnavailable};
inline constexpr Reason kStoreDamaged{"STORE_DAMAGED", kDataLoss};
inline constexpr Reason kNoCredentials{"NO_CREDENTIALS", kUnauthenticated};
inline constexpr Reason kReadOnlyToken{"READ_ONLY_TOKEN", kPermissionDenied};
inline constexpr Reason kOutsideScope{"OUTSIDE_AGENT_SCOPE", kPermissionDenied};
inline constexpr Reason kDeniedByRule{"DENIED_BY_RULE", kPermissionDenied};
inline constexpr Reason kOutsideRoots{"OUTSIDE_WORKSPACE_ROOTS",
                                      kPermissionDenied};
}  // namespace reason

// An error of the catalogue. `message` names the cause and the fix.
absl::Status Error(Reason reason, absl::string_view message);

// An error in a request's `field`. `problem` goes on from the field's name:
// InvalidField("cwd", "must be an absolute path").
absl::Status InvalidField(absl::string_view field, absl::string_view problem);

// What a caller is told by a service that is shutting down.
absl::Status Draining();

// Adds a fact that a program can act on.
absl::Status WithDetail(absl::Status status, absl::string_view key,
                        absl::string_view value);

// The name of the error's Reason, or of its code if it has none.
std::string ReasonOf(const absl::Status& status);

// What WithDetail added.
std::map<std::string, std::string> DetailsOf(const absl::Status& status);

// The error that `errno` holds, as "`what`: No such file or directory".
absl::Status SystemError(absl::string_view what);

}  // namespace grokd

#endif  // SERVICE_BASE_ERRORS_H_
