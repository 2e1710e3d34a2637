#include "service/async/worker_pool.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace grokd {
namespace {

// Threads beyond this many end when they have been idle for this long.
constexpr size_t kKeptThreads = 2;
constexpr std::chrono::milliseconds kIdleTime(500);

}  // namespace

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::Submit(Callback work, int64_t owner) {
  {
    const std::lock_guard lock(mutex_);
    waiting_[owner].push_back(std::move(work));
    if (threads_.size() < std::min(++unfinished_, max_threads_)) {
      threads_.emplace_back(&WorkerPool::Serve, this);
    }
  }
  has_work_.notify_one();
}

void WorkerPool::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    const auto is_needed = [&] { return is_closing_ || !waiting_.empty(); };
    if (threads_.size() <= kKeptThreads) {
      has_work_.wait(lock, is_needed);
    } else if (!has_work_.wait_for(lock, kIdleTime, is_needed)) {
      const auto self = std::ranges::find(threads_, std::this_thread::get_id(),
                                          &std::thread::get_id);
      self->detach();
      threads_.erase(self);
      return;
    }
    if (waiting_.empty()) return;
    Callback work = TakeNext();
    lock.unlock();
    work();
    lock.lock();
    --unfinished_;
  }
}

Callback WorkerPool::TakeNext() {
  auto next = waiting_.upper_bound(last_owner_);
  if (next == waiting_.end()) next = waiting_.begin();
  auto& [owner, queue] = *next;
  last_owner_ = owner;
  Callback work = std::move(queue.front());
  queue.pop_front();
  if (queue.empty()) waiting_.erase(next);
  return work;
}

}  // namespace grokd
