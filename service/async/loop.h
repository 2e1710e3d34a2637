#ifndef SERVICE_ASYNC_LOOP_H_
#define SERVICE_ASYNC_LOOP_H_

#include <coroutine>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/time/time.h"
#include "service/async/clock.h"
#include "service/async/task.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace grokd {

class WorkerPool;

// In a debug or sanitized build, these abort on the wrong thread. The loop's
// thread is the one that made the Loop.
#ifdef GROKD_CHECK_THREADS
void CheckOnLoop();
void CheckOffLoop();
#else
inline void CheckOnLoop() {}
inline void CheckOffLoop() {}
#endif

// The one thread on which the service's state lives. Tasks take turns on it,
// so nothing needs a lock, and nothing changes between two co_awaits.
//
// This wraps Asio so that few files have to compile it.
class Loop {
 public:
  explicit Loop(Clock& clock = SystemClock());
  ~Loop();

  // Runs `main`, and returns when it and every spawned task have ended.
  void Run(Task<> main);

  // Starts a task that nobody awaits. It runs at once, until its first wait.
  void Spawn(Task<> task);

  // Calls `callback` on the loop, soon. Any thread may call this.
  void Post(Callback callback);

  // Calls `callback` at `deadline`, unless the result is destroyed first.
  [[nodiscard]] std::shared_ptr<void> At(Deadline deadline, Callback callback);

  // Any thread may read the time.
  const Clock& clock() const { return clock_; }
  absl::Time Now() const { return clock_.Now(); }
  Deadline After(absl::Duration duration) const {
    return clock_.After(duration);
  }
  bool HasPassed(Deadline deadline) const { return clock_.HasPassed(deadline); }

  // Calls `callback` with each SIGTERM and SIGINT.
  void OnTermination(absl::AnyInvocable<void(int signal)> callback);

  // Runs a function that may block on another thread, and gives its result.
  // It has a thread to itself, so a slow one holds up no other.
  template <typename Function>
  Task<std::invoke_result_t<Function&>> Offload(Function function) {
    return OffloadTo(workers(), /*owner=*/0, std::move(function));
  }

  // The same, for work of which only so much may run at once.
  template <typename Function>
  Task<std::invoke_result_t<Function&>> OffloadTo(WorkerPool& pool,
                                                  int64_t owner,
                                                  Function function) {
    std::optional<std::invoke_result_t<Function&>> result;
    Offloaded offloaded{
        {}, *this, pool, owner, [&] { result.emplace(function()); }};
    co_await offloaded;
    co_return *std::move(result);
  }

  boost::asio::io_context& context();

 private:
  struct Offloaded : std::suspend_always {
    void await_suspend(std::coroutine_handle<> caller);

    Loop& loop;
    WorkerPool& pool;
    int64_t owner;
    Callback work;
  };

  WorkerPool& workers();

  struct Impl;
  Clock& clock_;
  std::unique_ptr<Impl> impl_;
};

}  // namespace grokd

#endif  // SERVICE_ASYNC_LOOP_H_
