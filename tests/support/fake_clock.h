#ifndef TESTS_SUPPORT_FAKE_CLOCK_H_
#define TESTS_SUPPORT_FAKE_CLOCK_H_

#include <atomic>
#include <map>
#include <memory>
#include <utility>

#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "service/async/loop.h"

namespace grokd {

// A clock that moves only when a test says so.
class FakeClock final : public Clock {
 public:
  absl::Time Now() const override {
    return start_ + absl::Nanoseconds(elapsed_ + jumped_);
  }

  Deadline SteadyNow() const override {
    return Deadline(std::chrono::hours(1) + std::chrono::nanoseconds(elapsed_));
  }

  // Lets time pass, and fires the timers that are then due.
  void Advance(absl::Duration duration) {
    elapsed_ += absl::ToInt64Nanoseconds(duration);
    while (!timers_.empty() && HasPassed(timers_.begin()->first)) {
      Fire(timers_.extract(timers_.begin()).mapped());
    }
  }

  // Changes the time of day alone, either way.
  void Jump(absl::Duration duration) {
    jumped_ += absl::ToInt64Nanoseconds(duration);
  }

 private:
  static void Fire(const std::weak_ptr<Callback>& timer) {
    if (const auto callback = timer.lock()) (*callback)();
  }

  std::shared_ptr<void> StartTimer(Loop& loop, Deadline deadline,
                                   Callback callback) override {
    auto timer = std::make_shared<Callback>(std::move(callback));
    if (HasPassed(deadline)) {
      loop.Post([due = std::weak_ptr(timer)] { Fire(due); });
    } else {
      timers_.emplace(deadline, timer);
    }
    return timer;
  }

  const absl::Time start_ =
      absl::FromCivil(absl::CivilDay(2027, 11, 6), absl::UTCTimeZone());
  std::atomic<int64_t> elapsed_ = 0;  // In nanoseconds, as is the next.
  std::atomic<int64_t> jumped_ = 0;
  std::multimap<Deadline, std::weak_ptr<Callback>> timers_;
};

}  // namespace grokd

#endif  // TESTS_SUPPORT_FAKE_CLOCK_H_
