#ifndef SERVICE_JOBS_SETTLER_H_
#define SERVICE_JOBS_SETTLER_H_

#include <string>

#include "absl/status/statusor.h"
#include "grokd/v1/session.pb.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/jobs/waker.h"
#include "service/sessions/sessions.h"

namespace grokd::jobs {

// Waits for a turn's chain to settle: see chain.h. Use it from the loop.
class Settler {
 public:
  // `closed` is set when the service shuts down, and waiting is in vain.
  Settler(store::Store& store, Loop& loop, sessions::Sessions& sessions,
          Waker& waker, Flag& closed)
      : store_(store),
        loop_(loop),
        sessions_(sessions),
        waker_(waker),
        closed_(closed) {}

  // Like Sessions::Wait, but gives the chain's outcome. At `deadline` it gives
  // a turn that has no end: the one that is running or queued, or else the
  // newest, as RUNNING and with the jobs that it waits for.
  Task<absl::StatusOr<v1::Turn>> Wait(std::string session_id, int number,
                                      Deadline deadline, Flag& cancelled);

 private:
  Task<absl::StatusOr<v1::Turn>> WaitAfter(v1::Turn first, Deadline deadline,
                                           Flag& cancelled);

  store::Store& store_;
  Loop& loop_;
  sessions::Sessions& sessions_;
  Waker& waker_;
  Flag& closed_;
};

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_SETTLER_H_
