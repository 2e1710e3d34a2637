#include "service/async/worker_pool.h"

#include <latch>
#include <string>

#include "gtest/gtest.h"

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
