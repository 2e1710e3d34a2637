#ifndef SERVICE_ASYNC_RETRY_H_
#define SERVICE_ASYNC_RETRY_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/base/log.h"

namespace grokd {

inline constexpr absl::Duration kRetryInterval = absl::Milliseconds(100);

// For work that no caller will ask for again, such as recording a turn's end
// while the disk is full.
//
// Awaits `attempt()`, which gives a Task<absl::Status>, until it succeeds.
// `should_retry(error)` is called after each failure. Returns the last error if
// that returns false or `give_up` is set.
template <typename Attempt, typename ShouldRetry>
Task<absl::Status> Retry(Loop& loop, Flag& give_up, Attempt attempt,
                         ShouldRetry should_retry) {
  while (true) {
    absl::Status status = co_await attempt();
    if (status.ok() || !should_retry(status) || give_up.is_set()) {
      co_return status;
    }
    co_await WaitFor(loop, loop.After(kRetryInterval), give_up);
    if (give_up.is_set()) co_return status;
  }
}

// Two ways to retry after any error.

inline bool AnyError(const absl::Status& /*error*/) { return true; }

// Logs each error that differs from the one before, as `event`.
class LogNewErrors {
 public:
  explicit LogNewErrors(const char* event) : event_(event) {}

  bool operator()(const absl::Status& error) {
    if (std::exchange(last_, error) != error) {
      LogError(event_, {{"error", error.message()}});
    }
    return true;
  }

 private:
  const char* event_;
  absl::Status last_;
};

}  // namespace grokd

#endif  // SERVICE_ASYNC_RETRY_H_
