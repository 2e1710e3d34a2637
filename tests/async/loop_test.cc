#include "service/async/loop.h"

#include <memory>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "service/async/signal.h"
#include "tests/support/await.h"

namespace grokd {
namespace {

Task<int> One() { co_return 1; }

Task<int> Count(int times) {
  int sum = 0;
  while (sum < times) sum += co_await One();
  co_return sum;
}

TEST(Loop, AwaitsAMillionTasksThatNeverWaitWithoutOverflowingTheStack) {
  Loop loop;
  EXPECT_EQ(Await(loop, Count(1'000'000)), 1'000'000);
}

TEST(Loop, OffloadsToAnotherThread) {
  Loop loop;
  EXPECT_NE(Await(loop, loop.Offload(std::this_thread::get_id)),
            std::this_thread::get_id());
}

TEST(Loop, DropsATimerWhoseOwnerIsGoneEvenIfItIsDue) {
  Loop loop;
  const Deadline now = SystemClock().After(absl::ZeroDuration());
  std::shared_ptr<void> second;
  const auto first =
      loop.At(now - std::chrono::seconds(1), [&] { second.reset(); });
  second = loop.At(now, [] { ADD_FAILURE() << "it fired"; });
  const auto wait = [&]() -> Task<> {
    co_await WaitFor(loop, SystemClock().After(absl::Milliseconds(1)));
  };
  loop.Run(wait());
  EXPECT_EQ(second, nullptr);
}

TEST(Loop, TakesAnEndlessWaitForNever) {
  EXPECT_EQ(SystemClock().After(absl::InfiniteDuration()), kNever);
  EXPECT_EQ(SystemClock().After(absl::Hours(10'000 * 365 * 24)), kNever);
}

TEST(Signal, WakesEachWaiterOnceAndInOrderAfterTheNotifierYields) {
  Loop loop;
  Signal one;
  auto other = std::make_unique<Signal>();
  std::vector<int> order;
  const auto wait = [&](int id) -> Task<> {
    co_await WaitFor(loop, SystemClock().After(absl::Hours(1)), one, *other);
    order.push_back(id);
  };
  const auto notify = [&]() -> Task<> {
    loop.Spawn(wait(1));
    loop.Spawn(wait(2));
    one.Notify();
    other->Notify();
    other.reset();
    order.push_back(0);
    co_return;
  };
  loop.Run(notify());
  EXPECT_THAT(order, testing::ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace grokd
