#ifndef SERVICE_ASYNC_CLOCK_H_
#define SERVICE_ASYNC_CLOCK_H_

#include <chrono>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"

namespace grokd {

class Loop;

using Callback = absl::AnyInvocable<void()>;

// A moment on the monotonic clock.
using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNever = Deadline::max();

// Where the service gets the time. Tests of timeouts give the Loop a fake one,
// and so never sleep. Any thread may read it.
class Clock {
 public:
  // The time of day, which may jump either way.
  virtual absl::Time Now() const = 0;
  // The monotonic time, which deadlines are measured in.
  virtual Deadline SteadyNow() const = 0;

  Deadline After(absl::Duration duration) const;
  bool HasPassed(Deadline deadline) const { return SteadyNow() >= deadline; }

 protected:
  ~Clock() = default;

 private:
  friend class Loop;

  // Implements Loop::At.
  virtual std::shared_ptr<void> StartTimer(Loop& loop, Deadline deadline,
                                           Callback callback) = 0;
};

// The machine's clock. Use it directly only for what another process or the
// kernel also times, such as a lease.
Clock& SystemClock();

}  // namespace grokd

#endif  // SERVICE_ASYNC_CLOCK_H_
