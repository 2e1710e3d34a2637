// How the parts that run turns, jobs, goals and schedules fit together.

#ifndef SERVICE_CORE_H_
#define SERVICE_CORE_H_

#include <utility>

#include "service/goals/driver.h"
#include "service/goals/goals.h"
#include "service/jobs/jobs.h"
#include "service/jobs/ledger.h"
#include "service/jobs/settler.h"
#include "service/schedules/runner.h"
#include "service/schedules/schedules.h"
#include "service/sessions/ledger.h"
#include "service/sessions/sessions.h"
#include "service/turns/live_turns.h"

namespace grokd {

struct Core {
  Core(const turns::Runtime& runtime, sessions::Policy policy,
       jobs::Limits job_limits, jobs::Machine machine)
      : runtime(runtime),
        policy(std::move(policy)),
        job_limits(job_limits),
        running_jobs(this->runtime, std::move(machine)) {
    // A goal must see the wake-up that an ending has queued, and a schedule's
    // run must see the state in which that has left its goal.
    ledger.SetHooks({&waker, &job_ledger, &goal_driver, &schedule_runner});
  }

  const turns::Runtime runtime;
  const sessions::Policy policy;
  const jobs::Limits job_limits;

  // On the loop: the processes.
  turns::LiveTurns live_turns{runtime, policy.max_warm_sessions};
  jobs::RunningJobs running_jobs;

  // Inside transactions: the stored state machines.
  sessions::Ledger ledger{runtime, policy, live_turns};
  jobs::Waker waker{ledger, job_limits.max_wake_chain};
  jobs::Ledger job_ledger{runtime, ledger, waker, running_jobs, job_limits};
  goals::Driver goal_driver{ledger, job_ledger};
  schedules::Runner schedule_runner{ledger, goal_driver};

  // On the loop: what callers use.
  sessions::Sessions sessions{runtime, ledger, live_turns};
  jobs::Jobs jobs{runtime, sessions, job_ledger, waker, running_jobs};
  jobs::Settler settler{runtime.store, runtime.loop, sessions, waker,
                        running_jobs.closed()};
  goals::Goals goals{runtime, sessions, jobs, goal_driver};
  schedules::Schedules schedules{runtime.loop, runtime.store, schedule_runner};
};

}  // namespace grokd

#endif  // SERVICE_CORE_H_
