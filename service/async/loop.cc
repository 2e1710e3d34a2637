#include "service/async/loop.h"

#include <malloc.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "absl/time/clock.h"
#include "boost/asio/executor_work_guard.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/post.hpp"
#include "boost/asio/signal_set.hpp"
#include "boost/asio/steady_timer.hpp"
#include "service/async/worker_pool.h"
#include "service/base/buffer.h"

namespace grokd {
namespace {

namespace asio = boost::asio;

// Threads are started only as they are needed, and few ever are.
constexpr size_t kMaxWorkers = 64;

// Streaming allocates and frees large blocks all the time, and fresh pages cost
// more to fault in than to fill. So the allocator keeps what is freed, and
// gives it back once the loop has been quiet for a while.
constexpr std::chrono::seconds kQuietTime(1);

// Longer than this is for ever, and would overflow the clock.
constexpr absl::Duration kLongestWait = absl::Hours(100 * 365 * 24);

[[maybe_unused]] thread_local bool is_loop_thread = false;

class MachineClock final : public Clock {
 public:
  absl::Time Now() const override { return absl::Now(); }
  Deadline SteadyNow() const override { return Deadline::clock::now(); }

 private:
  std::shared_ptr<void> StartTimer(Loop& loop, Deadline deadline,
                                   Callback callback) override {
    auto timer = std::make_shared<asio::steady_timer>(loop.context(), deadline);
    // A timer that has already fired cannot be cancelled, only ignored.
    timer->async_wait([owner = std::weak_ptr(timer),
                       callback = std::move(callback)](auto) mutable {
      if (!owner.expired()) callback();
    });
    return timer;
  }
};

// A coroutine that frees itself.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

}  // namespace

struct Loop::Impl {
  Detached Supervise(Task<> task) {
    ++tasks;
    co_await task;
    if (--tasks == 0) context.stop();
  }

  void AwaitSignal() {
    signals.async_wait([this](boost::system::error_code error, int signal) {
      if (error) return;
      on_termination(signal);
      AwaitSignal();
    });
  }

  asio::io_context context{/*concurrency_hint=*/1};
  WorkerPool workers{kMaxWorkers};
  asio::signal_set signals{context};
  absl::AnyInvocable<void(int)> on_termination;
  int tasks = 0;
};

Deadline Clock::After(absl::Duration duration) const {
  if (duration > kLongestWait) return kNever;
  return SteadyNow() + absl::ToChronoNanoseconds(duration);
}

Clock& SystemClock() {
  static MachineClock clock;
  return clock;
}

#ifdef GROKD_CHECK_THREADS
void CheckOnLoop() {
  if (!is_loop_thread) std::abort();
}

void CheckOffLoop() {
  if (is_loop_thread) std::abort();
}
#endif

Loop::Loop(Clock& clock) : clock_(clock), impl_(std::make_unique<Impl>()) {
  is_loop_thread = true;
  mallopt(M_MMAP_THRESHOLD, kLargestReusedBytes);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargestReusedBytes);
  // Only the main arena can be trimmed in full.
  mallopt(M_ARENA_MAX, 1);
}

Loop::~Loop() = default;

void Loop::Run(Task<> main) {
  const bool was_loop_thread = std::exchange(is_loop_thread, true);
  const auto busy = asio::make_work_guard(impl_->context);
  impl_->context.restart();
  Post([this, &main] { Spawn(std::move(main)); });
  while (!impl_->context.stopped()) {
    if (impl_->context.run_for(kQuietTime) > 0) continue;
    malloc_trim(0);
    impl_->context.run_one();
  }
  is_loop_thread = was_loop_thread;
}

void Loop::Spawn(Task<> task) {
  CheckOnLoop();
  impl_->Supervise(std::move(task));
}

void Loop::Post(Callback callback) {
  asio::post(impl_->context, std::move(callback));
}

std::shared_ptr<void> Loop::At(Deadline deadline, Callback callback) {
  CheckOnLoop();
  return clock_.StartTimer(*this, deadline, std::move(callback));
}

void Loop::OnTermination(absl::AnyInvocable<void(int signal)> callback) {
  impl_->on_termination = std::move(callback);
  impl_->signals.add(SIGTERM);
  impl_->signals.add(SIGINT);
  impl_->AwaitSignal();
}

asio::io_context& Loop::context() { return impl_->context; }

WorkerPool& Loop::workers() { return impl_->workers; }

void Loop::Offloaded::await_suspend(std::coroutine_handle<> caller) {
  const auto run = [this, caller] {
    work();
    loop.Post(caller);
  };
  pool.Submit(run, owner);
}

}  // namespace grokd
