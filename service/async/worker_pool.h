#ifndef SERVICE_ASYNC_WORKER_POOL_H_
#define SERVICE_ASYNC_WORKER_POOL_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "service/async/clock.h"

namespace grokd {

// Threads for work that blocks. One is started whenever all are busy, up to a
// limit. Beyond that work waits, and its owners take turns.
class WorkerPool {
 public:
  explicit WorkerPool(size_t max_threads) : max_threads_(max_threads) {}
  // Finishes all the work first.
  ~WorkerPool();

  void Submit(Callback work, int64_t owner = 0);

 private:
  void Serve();
  Callback TakeNext();

  const size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::map<int64_t, std::deque<Callback>> waiting_;  // By owner.
  int64_t last_owner_ = 0;
  size_t unfinished_ = 0;
  bool is_closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace grokd

#endif  // SERVICE_ASYNC_WORKER_POOL_H_
