#ifndef SERVICE_SCHEDULES_TICK_H_
#define SERVICE_SCHEDULES_TICK_H_

#include "absl/status/status.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/schedules/scheduler.h"
#include "service/turns/runtime.h"

namespace grokd::schedules {

// Fires what is due, and returns once no turn is queued or running, or `stop`
// is set. It fails if the queued turns cannot be run.
Task<absl::Status> Tick(const turns::Runtime& runtime, Scheduler& scheduler,
                        Flag& stop);

}  // namespace grokd::schedules

#endif  // SERVICE_SCHEDULES_TICK_H_
