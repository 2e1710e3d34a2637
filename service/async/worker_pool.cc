#include "service/async/worker_pool.h"

#include <algorithm>
#include <utility>

namespace grokd {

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
    has_work_.wait(lock, [&] { return is_closing_ || !waiting_.empty(); });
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
