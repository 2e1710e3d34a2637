#ifndef SERVICE_ASYNC_TASK_MUTEX_H_
#define SERVICE_ASYNC_TASK_MUTEX_H_

#include <memory>

#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/async/task.h"

namespace grokd {

// Lets one task at a time through a stretch of code that has co_awaits in it.
class TaskMutex {
  struct Unlock {
    void operator()(TaskMutex* mutex) const {
      mutex->is_locked_ = false;
      mutex->unlocked_.Notify();
    }
  };

 public:
  using Guard = std::unique_ptr<TaskMutex, Unlock>;

  Task<Guard> Lock(Loop& loop) {
    while (is_locked_) co_await WaitFor(loop, kNever, unlocked_);
    is_locked_ = true;
    co_return Guard(this);
  }

 private:
  bool is_locked_ = false;
  Signal unlocked_;
};

}  // namespace grokd

#endif  // SERVICE_ASYNC_TASK_MUTEX_H_
