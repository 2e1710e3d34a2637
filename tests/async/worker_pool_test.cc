#include "service/async/worker_pool.h"

#include <latch>
#include <string>

#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "service/base/files.h"

namespace grokd {
namespace {

TEST(WorkerPool, StartsAThreadForEachPieceOfWorkThatBlocks) {
  std::latch all_running(9);
  WorkerPool pool(8);
  for (int i = 0; i < 8; ++i)
    pool.Submit([&] { all_running.arrive_and_wait(); });
  all_running.arrive_and_wait();
  EXPECT_TRUE(all_running.try_wait());
}

TEST(WorkerPool, EndsItsSpareThreadsAndStillWorks) {
  const auto count_threads = [] {
    return ListDirectory("/proc/self/task").size();
  };
  std::latch all_running(9);
  std::latch ran_again(1);
  WorkerPool pool(8);
  for (int i = 0; i < 8; ++i)
    pool.Submit([&] { all_running.arrive_and_wait(); });
  const size_t at_peak = count_threads();
  all_running.arrive_and_wait();
  while (count_threads() > at_peak - 6) absl::SleepFor(absl::Milliseconds(10));
  pool.Submit([&] { ran_again.count_down(); });
  ran_again.wait();
  EXPECT_LT(count_threads(), at_peak);
}

TEST(WorkerPool, GivesOwnersTurnsAndFinishesAllBeforeItEnds) {
  std::latch queued(1);
  std::string order;
  {
    WorkerPool pool(1);
    pool.Submit([&] { queued.wait(); }, 1);
    for (const char name : std::string("aaabc")) {
      pool.Submit([&order, name] { order += name; }, name);
    }
    queued.count_down();
  }
  EXPECT_EQ(order, "abcaa");
}

}  // namespace

}  // namespace grokd
