// Waiting for something to change. A task checks its condition, and waits if it
// does not hold:
//
//   while (!done_ && !loop.HasPassed(deadline)) {
//     co_await WaitFor(loop, deadline, changed_);
//   }

#ifndef SERVICE_ASYNC_SIGNAL_H_
#define SERVICE_ASYNC_SIGNAL_H_

#include <array>
#include <coroutine>
#include <memory>

#include "boost/intrusive/list.hpp"
#include "service/async/loop.h"

namespace grokd {

class WaitFor;

// A condition variable for tasks. It does not remember being notified.
class Signal {
 public:
  // Wakes the tasks that are waiting, after the caller has yielded.
  void Notify();

 private:
  friend class WaitFor;

  struct Link
      : boost::intrusive::list_base_hook<
            boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    Signal* signal = nullptr;
    WaitFor* waiter = nullptr;
  };

  boost::intrusive::list<Link, boost::intrusive::constant_time_size<false>>
      links_;
};

// A signal that remembers being set, as for a cancellation.
class Flag : public Signal {
 public:
  void Set() {
    is_set_ = true;
    Notify();
  }
  void Clear() { is_set_ = false; }
  bool is_set() const { return is_set_; }

 private:
  bool is_set_ = false;
};

// Await this to wait until `deadline` or until any of `signals` is notified.
class [[nodiscard]] WaitFor : public std::suspend_always {
 public:
  template <typename... Signals>
  WaitFor(Loop& loop, Deadline deadline, Signals&... signals)
      : loop_(loop), deadline_(deadline) {
    static_assert(sizeof...(signals) <= kMaxSignals);
    [[maybe_unused]] auto link = links_.begin();
    ((link++->signal = &signals), ...);
  }

  void await_suspend(std::coroutine_handle<> task);

 private:
  friend class Signal;
  static constexpr int kMaxSignals = 3;

  void Wake();

  Loop& loop_;
  Deadline deadline_;
  std::array<Signal::Link, kMaxSignals> links_;
  std::shared_ptr<void> timer_;
  std::coroutine_handle<> task_;
};

}  // namespace grokd

#endif  // SERVICE_ASYNC_SIGNAL_H_
