#ifndef SERVICE_SCHEDULES_SCHEDULER_H_
#define SERVICE_SCHEDULES_SCHEDULER_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/schedules/runner.h"
#include "service/store/store.h"

namespace grokd::schedules {

// Waits for the next slot of any schedule. Use it from the loop.
//
// All that it keeps in memory is that one moment. The store's index has the
// rest, so the number of schedules costs nothing while none is due.
class Scheduler {
 public:
  Scheduler(Loop& loop, store::Store& store, Runner& runner)
      : loop_(loop), store_(store), runner_(runner) {}

  // Deals with every slot that has come. One before `awake_since` was missed.
  Task<absl::Status> FireDue(const Flag& stop,
                             absl::Time awake_since = absl::InfinitePast());

  // Catches up, and then fires each slot when it comes.
  Task<> Run(Flag& stop);

  // Says that a schedule has a slot at `time`.
  void Expect(absl::Time time);

  // Deletes history as it gets older than `retention`.
  Task<> KeepHouse(absl::Duration retention, Flag& stop);

 private:
  // Returns the earliest slot that is left.
  absl::Time FireSome(store::Transaction& transaction, absl::Time awake_since);

  Loop& loop_;
  store::Store& store_;
  Runner& runner_;
  absl::Time due_ = absl::InfinitePast();  // No slot or deadline is earlier.
  Signal due_moved_;
};

}  // namespace grokd::schedules

#endif  // SERVICE_SCHEDULES_SCHEDULER_H_
