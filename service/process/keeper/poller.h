#ifndef SERVICE_PROCESS_KEEPER_POLLER_H_
#define SERVICE_PROCESS_KEEPER_POLLER_H_

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdint>
#include <vector>

namespace grokd::process {

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point kNoDeadline = Clock::time_point::max();

// One round of a keeper's loop: say what to wait for, wait, and see what came.
class Poller {
 public:
  // A negative `fd` is ignored.
  void WatchInput(int fd) { watched_.push_back({fd, POLLIN, 0}); }
  void WatchRoom(int fd) { watched_.push_back({fd, POLLOUT, 0}); }
  void WatchTime(Clock::time_point time) {
    deadline_ = std::min(deadline_, time);
  }

  void Wait() {
    const auto wait =
        std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    const int wait_ms =
        static_cast<int>(std::clamp<int64_t>(wait.count(), 0, INT_MAX));
    poll(watched_.data(), watched_.size(),
         deadline_ == kNoDeadline ? -1 : wait_ms);
  }

  // Whether `fd` has something to read, or has ended.
  bool HasInput(int fd) const {
    return std::ranges::any_of(watched_, [fd](const pollfd& each) {
      return each.fd == fd && each.events == POLLIN && each.revents != 0;
    });
  }

 private:
  std::vector<pollfd> watched_;
  Clock::time_point deadline_ = kNoDeadline;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_POLLER_H_
