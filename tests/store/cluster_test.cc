// What holds between the hosts that share a PostgreSQL database.

#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "service/store/log/batch_table.h"
#include "service/store/log/log_updates.h"
#include "service/store/sql/locks.h"
#include "service/store/tables/host_table.h"
#include "service/store/tables/session_table.h"
#include "tests/store/databases.h"

namespace grokd::store {
namespace {

using enum Appender::Next;

template <typename Condition>
void Eventually(Condition condition) {
  while (!condition()) absl::SleepFor(absl::Milliseconds(2));
}

int64_t AppendToFeed(Transaction& transaction, absl::string_view text) {
  return transaction.logs().Append(kFeed, {text, "", 1}, kMore);
}

std::string FeedAfter(Snapshot& snapshot, int64_t cursor) {
  const auto batch = ReadBatch(snapshot, kFeed, cursor, Columns::kRecordsOnly);
  return batch ? std::string(batch->records.view()) : "";
}

absl::Status TryAppend(TestHost& host, absl::string_view text) {
  return Await(host.loop, host.store->Write([&](Transaction& transaction) {
    AppendToFeed(transaction, text);
    return absl::OkStatus();
  }));
}

// As a running turn does. An event is a byte.
void Stream(TestHost& host, LogKey log, absl::string_view text) {
  const auto append = [&](Transaction& transaction) {
    transaction.logs().Append(log, {text, "", std::ssize(text)}, kMore);
  };
  EXPECT_OK(Await(host.loop, host.store->Append(append)));
}

class Cluster : public testing::Test {
 protected:
  void Execute(absl::string_view sql) {
    admin_.Execute(sql);
    ASSERT_OK(admin_.TakeError());
  }

  bool IsAnyoneWaitingForALock() {
    return admin_.QueryInt("SELECT 1 FROM pg_locks WHERE NOT granted")
        .has_value();
  }

  const PostgresUrl url_ = FreshPostgres();
  PostgresConnection admin_{url_, ""};
  TestHost one_{url_, "one"};
  TestHost two_{url_, "two"};
};

// With a bigserial, the second would be visible first, and a reader that had
// moved its cursor there would never see the first.
TEST_F(Cluster, ShowsNoEventOfTheFeedBeforeThoseWithLowerNumbers) {
  absl::Notification has_number;
  absl::Notification may_commit;
  std::thread slow([&] {
    one_.Write([&](Transaction& transaction) {
      EXPECT_EQ(AppendToFeed(transaction, "first"), 1);
      has_number.Notify();
      may_commit.WaitForNotification();
    });
  });
  has_number.WaitForNotification();
  std::thread quick([&] {
    two_.Write([](Transaction& transaction) {
      EXPECT_EQ(AppendToFeed(transaction, " second"), 2);
    });
  });
  Eventually([&] { return IsAnyoneWaitingForALock(); });
  TestHost reader(url_, "reader");
  EXPECT_EQ(reader.Read(FeedAfter, 0), "");

  may_commit.Notify();
  slow.join();
  quick.join();

  EXPECT_EQ(reader.Read(FeedAfter, 0), "first second");
}

TEST_F(Cluster, NumbersTheFeedOnFromWhereAnotherHostLeftIt) {
  for (TestHost* host : {&one_, &two_, &one_, &one_, &two_}) {
    EXPECT_OK(TryAppend(*host, host->lease->name()));
  }
  EXPECT_EQ(one_.Read(GetLogRange, kFeed).last, 5);
  EXPECT_EQ(one_.Read(FeedAfter, 0), "onetwooneonetwo");
}

TEST_F(Cluster, AppendsToASessionsLogWithoutWaitingForOtherHosts) {
  constexpr LogKey kLog = 7;
  two_.Write([&](Transaction& transaction) {
    ASSERT_FALSE(FindSession(transaction, "to take the lock"));
    Stream(one_, kLog, "x");
  });
  EXPECT_EQ(two_.Read(GetLogRange, kLog).last, 1);
}

TEST_F(Cluster, GivesNewsThatReachesEachLogsEndHoweverItIsKept) {
  std::mt19937 random(1);
  std::map<LogKey, std::string> logs;
  std::map<LogKey, int64_t> cursors = {{kFeed, 0}, {1, 0}, {2, 0}};
  JournalCursors journals;
  int missed = 0;
  for (int round = 0; round < 200; ++round) {
    for (auto batches = 1 + random() % 4; batches > 0; --batches) {
      const auto log = static_cast<LogKey>(random() % cursors.size());
      const std::string text(
          random() % 40 == 0 ? kSealedWeight / 8 : 1 + random() % 9,
          static_cast<char>('a' + random() % 26));
      logs[log] += text;
      if (random() % 8 != 0) {
        Stream(one_, log, text);
        continue;
      }
      one_.Write([&](Transaction& transaction) {
        transaction.logs().Append(log, {text, "", std::ssize(text)}, kMore);
      });
    }

    const LogUpdates updates = two_.Read(ReadLogUpdates, cursors, journals);

    journals = updates.journals;
    for (const LogUpdate& item : updates.items) {
      const StoredBatch& batch = item.newest;
      int64_t& cursor = cursors.at(item.log);
      ASSERT_EQ(batch.records.view(),
                logs[item.log].substr(batch.first - 1, batch.columns().events));
      ASSERT_LT(batch.records.size(), kSealedWeight / 8);
      if (batch.first > cursor + 1) ++missed;
      cursor = std::max(cursor, batch.last);
    }
    for (const auto& [log, cursor] : cursors) {
      ASSERT_EQ(cursor, logs[log].size()) << "round " << round;
    }
  }
  EXPECT_LT(missed, 25);  // A subscriber reads those from the store.
}

TEST_F(Cluster, GivesNewsFromAJournalThatHasBeenEmptiedByARestart) {
  const std::map<LogKey, int64_t> cursors = {{1, 0}};
  for (const char* text : {"a", "b", "c"}) Stream(one_, 1, text);
  const JournalCursors journals =
      two_.Read(ReadLogUpdates, cursors, JournalCursors()).journals;
  for (const char* text : {"d", "e"}) {
    one_.Leave();
    one_.Join(url_, "one");
    Stream(one_, 1, text);
  }
  Stream(one_, 1, "f");

  const LogUpdates updates = two_.Read(ReadLogUpdates, cursors, journals);

  EXPECT_EQ(updates.items.back().newest.records.view(), "f");
}

TEST_F(Cluster, SealsWhatAMovedHostLeftInItsJournal) {
  for (const char* text : {"a", "b", "c"}) Stream(one_, 1, text);
  one_.Leave();

  two_.Write([](Transaction& transaction) {
    EXPECT_OK(TakeOver(transaction, "one").status());
    EXPECT_EQ(transaction.logs().Append(1, {"d", "", 1}, kNothing), 4);
    EXPECT_EQ(transaction.db().QueryInt("SELECT count(*) FROM journal"), 0);
  });

  EXPECT_EQ(two_.Read(ReadBatch, 1, 0, Columns::kAll).value().records.view(),
            "abcd");
}

TEST_F(Cluster, RefusesTheWritesOfAnEpochThatIsOver) {
  EXPECT_OK(TryAppend(one_, "kept"));
  BeginEpoch(admin_, "one");
  ASSERT_OK(admin_.TakeError());

  EXPECT_TRUE(absl::IsUnavailable(TryAppend(one_, "fenced")));

  Eventually([&] { return one_.has_lost_lease.load(); });
  EXPECT_EQ(two_.Read(FeedAfter, 0), "kept");
}

// As after a failover to a replica that was behind.
TEST_F(Cluster, GivesUpTheLeaseIfTheDatabaseHasLostACommit) {
  EXPECT_OK(TryAppend(one_, "kept"));
  Execute("UPDATE fences SET commits = commits - 1 WHERE name = 'one'");

  EXPECT_TRUE(absl::IsUnavailable(TryAppend(one_, "on a wrong past")));

  EXPECT_TRUE(one_.lease->is_lost());
}

TEST_F(Cluster, DoesNotRenewALeaseThatHasRunOut) {
  Execute("UPDATE hosts SET expires = clock_timestamp() WHERE name = 'one'");

  Eventually([&] { return one_.has_lost_lease.load(); });

  EXPECT_FALSE(two_.Read(FindHost, "one").value_or(HostRow()).is_live);
  EXPECT_FALSE(two_.has_lost_lease);
}

TEST_F(Cluster, EndsTheTransactionOfAHostThatHasFallenSilent) {
  one_.Leave();
  PostgresConnection frozen(url_, "one");
  frozen.Execute("BEGIN");
  Acquire(frozen, Lock::kState);
  frozen.Wait();

  EXPECT_OK(TryAppend(two_, "not held up"));

  frozen.Execute("COMMIT");
  EXPECT_TRUE(IsOutage(frozen.TakeError()));
}

TEST_F(Cluster, GivesANameToOneProcessAtATime) {
  const Lease::Options twin{url_, "one", "one", absl::Minutes(1), nullptr};
  EXPECT_TRUE(absl::IsAborted(Lease::Take(twin).status()));

  one_.Join(url_, "one");

  EXPECT_EQ(one_.lease->epoch(), 2);
}

}  // namespace
}  // namespace grokd::store
