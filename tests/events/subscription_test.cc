#include "service/events/subscription.h"

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/events/log_writer.h"
#include "tests/support/messages.h"
#include "tests/support/random.h"
#include "tests/support/test_store.h"

namespace grokd::events {
namespace {

using store::Transaction;
using enum Activity;

constexpr store::LogKey kLog = 1;

// A line and a delta, each `text`.
void AddPair(const std::string& text, Batch& batch) {
  batch.Stamp(absl::UnixEpoch(), 1);
  const absl::string_view line = batch.CopyLines(text + "\n");
  batch.CountLine();
  batch.AddDelta(v1::Event::kTextDeltaFieldNumber,
                 {line.substr(0, text.size())});
}

std::shared_ptr<const Batch> PairOf(const std::string& text) {
  auto batch = std::make_shared<Batch>();
  AddPair(text, *batch);
  batch->Close();
  return batch;
}

class Subscriptions : public testing::Test, protected TestStore {
 protected:
  void Append(const std::shared_ptr<const Batch>& batch, Activity activity) {
    Write([&](Transaction& transaction) {
      head_ = {events_.Append(transaction, kLog, batch, activity), activity};
    });
  }

  std::unique_ptr<Subscription> Subscribe(const std::string& request) {
    auto subscription = std::make_unique<Subscription>(
        events_, kLog, FromText<v1::EventsRequest>(request));
    subscription->Begin(head_);
    return subscription;
  }

  // The next response in brief, as in "2=a 4=b @4 caught up", or its error.
  std::string Next(Subscription& subscription) {
    const auto bytes = Await(loop, subscription.Next(cancelled_));
    if (!bytes.ok()) return ReasonOf(bytes.status());
    const v1::EventsResponse response = ParseResponse(*bytes);
    std::string brief;
    for (const v1::Event& event : response.events()) {
      absl::StrAppend(&brief, event.sequence(), "=", event.raw(),
                      event.text_delta().text(), " ");
    }
    return absl::StrCat(brief, "@", response.cursor(),
                        response.caught_up() ? " caught up" : "",
                        subscription.finished() ? " finished" : "");
  }

  // Reads to the end, checking that no sequence is missed or repeated.
  Task<> Drain(Subscription& subscription, int64_t& cursor) {
    do {
      const auto bytes = co_await subscription.Next(cancelled_);
      const v1::EventsResponse response = ParseResponse(bytes.value());
      for (const v1::Event& event : response.events()) {
        EXPECT_EQ(event.sequence(), ++cursor);
      }
      EXPECT_EQ(response.cursor(), cursor);
      EXPECT_LT(bytes->size(), 4 << 20);
    } while (!subscription.finished() && !HasFailure());
  }

  EventLog events_{loop, *store};
  LogHead head_{0, kBusy};
  Flag cancelled_;
};

TEST_F(Subscriptions, ReplayTheStoreThenFollowUntilIdle) {
  Append(PairOf("a"), kBusy);
  const auto subscription = Subscribe("until: UNTIL_IDLE");
  EXPECT_EQ(Next(*subscription), "2=a @2 caught up");
  Append(PairOf("b"), kBusy);
  Append(PairOf("c"), kIdle);
  EXPECT_EQ(Next(*subscription), "4=b 6=c @6 caught up finished");
}

TEST_F(Subscriptions, StartAtAnyCursorInAnyView) {
  const auto other = Subscribe("until: UNTIL_FOREVER");
  Append(PairOf("a"), kBusy);
  Append(PairOf("b"), kBusy);
  const std::pair<std::string, std::string> kCases[] = {
      {"", "2=a 4=b "},
      {"view: EVENT_VIEW_RAW", "1=a 3=b "},
      {"view: EVENT_VIEW_ALL", "1=a 2=a 3=b 4=b "},
      {"view: EVENT_VIEW_ALL skip_deltas: true", "1=a 3=b "},
      {"view: EVENT_VIEW_ALL after: 1", "2=a 3=b 4=b "},
      {"view: EVENT_VIEW_ALL after: 2", "3=b 4=b "},
      {"skip_deltas: true", ""},
      {"after: 4", ""},
  };
  for (const auto& [request, events] : kCases) {
    EXPECT_EQ(Next(*Subscribe("until: UNTIL_NOW " + request)),
              events + "@4 caught up finished");
  }
}

TEST_F(Subscriptions, NeverSeeAChangeThatWasUndone) {
  const auto subscription = Subscribe("until: UNTIL_IDLE");
  EXPECT_THAT(Await(loop, store->Write([&](Transaction& transaction) {
                events_.Append(transaction, kLog, PairOf("undone"), kIdle);
                return absl::AbortedError("refused");
              })),
              Says("refused"));
  EXPECT_EQ(Next(*subscription), "@0 caught up");
  Append(PairOf("a"), kIdle);
  EXPECT_EQ(Next(*subscription), "2=a @2 caught up finished");
}

TEST_F(Subscriptions, CatchUpBeforeTheyAreToldOfAShutdown) {
  const auto subscription = Subscribe("until: UNTIL_FOREVER");
  Append(PairOf("a"), kIdle);
  events_.Close(Error(reason::kDraining, ""));
  EXPECT_EQ(Next(*subscription), "2=a @2 caught up");
  EXPECT_EQ(Next(*subscription), "DRAINING");
}

TEST_F(Subscriptions, EndWhenTheirLogIsDeletedWhetherOrNotTheyLag) {
  Append(PairOf("a"), kIdle);
  const auto lagging = Subscribe("until: UNTIL_FOREVER");
  const auto current = Subscribe("until: UNTIL_FOREVER after: 2");
  EXPECT_EQ(Next(*current), "@2 caught up");
  Write([&](Transaction& transaction) {
    events_.Delete(transaction, kLog, Error(reason::kNoSession, ""));
  });
  EXPECT_EQ(Next(*lagging), "SESSION_NOT_FOUND");
  EXPECT_EQ(Next(*current), "SESSION_NOT_FOUND");
}

TEST_F(Subscriptions, SayWhenTheirCursorExpiresUnderThem) {
  Append(PairOf("a"), kIdle);
  const auto subscription = Subscribe("until: UNTIL_FOREVER");
  Write([](Transaction& transaction) { transaction.logs().Expire(kLog, 2); });
  EXPECT_EQ(Next(*subscription), "CURSOR_EXPIRED");
}

TEST_F(Subscriptions, StopWaitingWhenCancelled) {
  const auto subscription = Subscribe("until: UNTIL_FOREVER");
  EXPECT_EQ(Next(*subscription), "@0 caught up");
  const auto timer = loop.At(SystemClock().After(absl::Milliseconds(5)),
                             [&] { cancelled_.Set(); });
  EXPECT_EQ(Next(*subscription), "CANCELLED");
}

TEST_F(Subscriptions, CanReadWholeWhatWasSentCut) {
  const std::string text(3 << 20, 'x');
  Append(PairOf(text), kIdle);
  EXPECT_TRUE(Read(ReadWholeEvent, kLog, 1)->view() == text);
  v1::Event typed;
  ASSERT_TRUE(typed.ParseFromString(
      std::string(Read(ReadWholeEvent, kLog, 2)->view())));
  EXPECT_EQ(typed.sequence(), 2);
  EXPECT_TRUE(typed.text_delta().text() == text);
  EXPECT_THAT(Read(ReadWholeEvent, kLog, 3).status(), Says("range is 1 to 2"));
}

// It writes more than a topic keeps, so the stalled one must read the store.
TEST_F(Subscriptions, GetEveryEventOnceWhetherTheyKeepUpOrStall) {
  constexpr int kPairs = 3000;
  const auto live = Subscribe("until: UNTIL_IDLE view: EVENT_VIEW_ALL");
  const auto stalled = Subscribe("until: UNTIL_IDLE view: EVENT_VIEW_ALL");
  int64_t live_cursor = 0;
  const auto produce = [&]() -> Task<> {
    loop.Spawn(Drain(*live, live_cursor));
    LogWriter writer(loop, *store, events_, kLog);
    Random random(1);
    for (int i = 1; i < kPairs; ++i) {
      AddPair(std::string(random.Skewed(16), 'x'), writer.batch());
      writer.Flush();
      if (random.OneIn(50))
        co_await WaitFor(loop, SystemClock().After(absl::ZeroDuration()));
      while (writer.is_full()) co_await WaitFor(loop, kNever, writer.changed());
    }
    const Batches rest = co_await writer.Finish();
    const absl::Status status =
        co_await store->Write([&](Transaction& transaction) {
          for (const auto& batch : rest)
            events_.Append(transaction, kLog, batch, kBusy);
          events_.Append(transaction, kLog, PairOf("last"), kIdle);
          return writer.failure();
        });
    EXPECT_OK(status);
  };
  loop.Run(produce());
  EXPECT_EQ(live_cursor, 2 * kPairs);
  int64_t stalled_cursor = 0;
  loop.Run(Drain(*stalled, stalled_cursor));
  EXPECT_EQ(stalled_cursor, 2 * kPairs);
}

TEST_F(Subscriptions, GetInOrderWhatAFailedWriterHandsBack) {
  const auto run_sql = [&](const std::string& sql) {
    Write(
        [&](Transaction& transaction) { transaction.db().ExecuteScript(sql); });
  };
  run_sql(
      "CREATE TRIGGER fault BEFORE INSERT ON batches"
      " BEGIN SELECT RAISE(FAIL, 'no room'); END");
  LogWriter writer(loop, *store, events_, kLog);
  const auto produce = [&]() -> Task<Batches> {
    for (const char* text : {"a", "b"}) {
      AddPair(text, writer.batch());
      writer.Flush();
    }
    co_return co_await writer.Finish();
  };
  const Batches rest = Await(loop, produce());
  EXPECT_THAT(writer.failure(), Says("no room"));
  run_sql("DROP TRIGGER fault");
  for (const auto& batch : rest) Append(batch, kBusy);
  EXPECT_EQ(Next(*Subscribe("until: UNTIL_NOW")),
            "2=a 4=b @4 caught up finished");
}

}  // namespace
}  // namespace grokd::events
