// Opening, migrating and committing.

#include "service/store/store.h"

#include <functional>
#include <string>
#include <vector>

#include "absl/synchronization/notification.h"
#include "service/base/errors.h"
#include "service/store/sql/migration.h"
#include "service/store/sql/schema.h"
#include "tests/store/databases.h"
#include "tests/support/status.h"
#include "tests/support/test_store.h"

namespace grokd::store {
namespace {

using testing::ElementsAre;
using enum SqliteConnection::Mode;

// The `expired` table serves as a plain set of numbers.
void Put(Transaction& transaction, int64_t number) {
  transaction.db().Execute("INSERT INTO expired VALUES (?, 0)", {number});
}

std::vector<int64_t> Numbers(Snapshot& snapshot) {
  std::vector<int64_t> numbers;
  Rows rows = snapshot.db().Query("SELECT log FROM expired ORDER BY log");
  while (rows.Next()) numbers.push_back(rows.Int(0));
  return numbers;
}

class Commits : public OnEachDatabase {
 protected:
  using Change = std::function<absl::Status(Transaction&)>;

  Change PutThen(int64_t number, const absl::Status& status) {
    return [=, this](Transaction& transaction) {
      Put(transaction, number);
      transaction.OnCommit([=, this] { effects_.push_back(number); });
      return status;
    };
  }

  // Holds the writer in an earlier commit until all of `changes` wait for it.
  std::vector<absl::Status> WriteAsOneGroup(
      const std::vector<Change>& changes) {
    absl::Notification is_holding;
    absl::Notification all_wait;
    const Change hold = [&](Transaction& /*transaction*/) {
      is_holding.Notify();
      all_wait.WaitForNotification();
      return absl::OkStatus();
    };
    std::vector<absl::Status> results;
    const auto write = [&](const Change& change) -> Task<> {
      const absl::Status status = co_await store->Write(std::cref(change));
      if (&change != &hold) results.push_back(status);
    };
    const auto write_all = [&]() -> Task<> {
      loop.Spawn(write(hold));
      is_holding.WaitForNotification();
      for (const Change& change : changes) loop.Spawn(write(change));
      all_wait.Notify();
      co_return;
    };
    loop.Run(write_all());
    return results;
  }

  std::vector<int64_t> effects_;
};

ON_BOTH_DATABASES(Commits);

using SqliteCommits = Commits;
INSTANTIATE_TEST_SUITE_P(, SqliteCommits, testing::Values(Kind::kSqlite),
                         NameOf);

TEST_P(Commits, UndoOnlyTheChangeOfAGroupThatRefusesItself) {
  EXPECT_THAT(WriteAsOneGroup({PutThen(3, absl::OkStatus()),
                               PutThen(2, absl::AbortedError("refused")),
                               PutThen(1, absl::OkStatus())}),
              ElementsAre(Says(""), Says("refused"), Says("")));
  EXPECT_THAT(effects_, ElementsAre(3, 1));
  Reopen();
  EXPECT_THAT(Read(Numbers), ElementsAre(1, 3));
}

TEST_P(Commits, AcknowledgeNothingOfAGroupInWhichAStatementFails) {
  const auto results = WriteAsOneGroup({PutThen(1, absl::OkStatus()),
                                        PutThen(2, absl::OkStatus()),
                                        PutThen(1, absl::OkStatus())});
  EXPECT_THAT(results, testing::Each(Says("constraint")));
  Write(PutThen(3, absl::OkStatus()));
  EXPECT_THAT(effects_, ElementsAre(3));
  EXPECT_THAT(Read(Numbers), ElementsAre(3));
}

TEST_P(Commits, AreNotSeenByASnapshotThatBeganEarlier) {
  absl::Notification has_begun;
  absl::Notification has_committed;
  const auto look_twice = [&](Snapshot& snapshot) {
    EXPECT_THAT(Numbers(snapshot), ElementsAre());
    has_begun.Notify();
    has_committed.WaitForNotification();
    EXPECT_THAT(Numbers(snapshot), ElementsAre());
    return absl::OkStatus();
  };
  const auto read = [&]() -> Task<> {
    const absl::Status status = co_await store->Read(look_twice);
    EXPECT_OK(status);
  };
  const auto write = [&]() -> Task<> {
    loop.Spawn(read());
    has_begun.WaitForNotification();
    const Change put = PutThen(1, absl::OkStatus());
    (co_await store->Write(std::cref(put))).IgnoreError();
    has_committed.Notify();
  };
  loop.Run(write());
  EXPECT_THAT(Read(Numbers), ElementsAre(1));
}

TEST_P(SqliteCommits,
       AcknowledgeNothingOfAGroupThatFillsTheDiskAndThenRecover) {
  const Change overflow = [](Transaction& transaction) {
    transaction.db().ExecuteScript(
        "PRAGMA max_page_count = 100;"
        "INSERT INTO discarded VALUES (1, '', zeroblob(1000000))");
    return absl::OkStatus();
  };
  const auto results = WriteAsOneGroup(
      {PutThen(1, absl::OkStatus()), overflow, PutThen(2, absl::OkStatus())});
  EXPECT_THAT(results, testing::Each(Says("disk is full")));
  EXPECT_EQ(ReasonOf(results[0]), "STORE_UNAVAILABLE");
  Write(PutThen(3, absl::OkStatus()));
  EXPECT_THAT(effects_, ElementsAre(3));
  EXPECT_THAT(Read(Numbers), ElementsAre(3));
}

TEST_P(SqliteCommits, AreFullySynced) {
  constexpr int kFull = 2;
  Write([&](Transaction& transaction) {
    EXPECT_EQ(transaction.db().QueryInt("PRAGMA synchronous"), kFull);
  });
}

TEST_P(SqliteCommits, AreInABackupOfAnOpenStoreWhichReplacesNoFile) {
  Write(PutThen(1, absl::OkStatus()));
  const Path copy = scratch / "copy.db";
  ASSERT_OK(Store::Backup(path, copy));
  Write(PutThen(2, absl::OkStatus()));
  EXPECT_THAT(Store::Backup(path, copy), Says("File exists"));
  store = Store::Open(loop, copy).value();
  EXPECT_THAT(Read(Numbers), ElementsAre(1));
}

class Schema : public testing::Test, protected TestStore {
 protected:
  Schema() {
    Write([](Transaction& transaction) { Put(transaction, 7); });
    store.reset();
  }

  absl::Status MigrateWith(const std::vector<absl::string_view>& more) {
    std::vector<absl::string_view> steps(Migrations().begin(),
                                         Migrations().end());
    steps.insert(steps.end(), more.begin(), more.end());
    SqliteConnection db(path, kReadWrite);
    return Migrate(db, steps);
  }

  void RunSql(const std::string& sql) {
    SqliteConnection db(path, kReadWrite);
    db.CheckpointOnClose();
    db.ExecuteScript(sql);
    ASSERT_OK(db.TakeError());
  }

  std::string Bytes() { return ReadFile(path).value(); }

  void ExpectRefusal(const std::string& words) {
    const std::string before = Bytes();
    EXPECT_THAT(Store::Open(loop, path).status(), Says(path.native() + words));
    EXPECT_TRUE(Bytes() == before) << "the file was changed";
  }
};

TEST_F(Schema, RunsEachNewStepOnceAndKeepsTheData) {
  const std::vector<absl::string_view> more = {
      "ALTER TABLE expired ADD COLUMN twice INTEGER",
      "UPDATE expired SET twice = log * 2"};
  ASSERT_OK(MigrateWith(more));
  ASSERT_OK(MigrateWith(more));
  EXPECT_EQ(
      SqliteConnection(path, kReadOnly).QueryInt("SELECT twice FROM expired"),
      14);
}

TEST_F(Schema, ChangesNothingIfAStepFails) {
  const std::string before = Bytes();
  EXPECT_THAT(MigrateWith({"DELETE FROM expired", "DROP TABLE absent"}),
              Says("no such table: absent"));
  EXPECT_TRUE(Bytes() == before);
  Reopen();
  EXPECT_THAT(Read(Numbers), ElementsAre(7));
}

TEST_F(Schema, RefusesANewerFile) {
  ASSERT_OK(MigrateWith({"CREATE TABLE future (id INTEGER)"}));
  ExpectRefusal(" is from a newer version");
}

TEST_F(Schema, RefusesAnotherProgramsDatabase) {
  ASSERT_OK(RemoveTree(path));
  RunSql("CREATE TABLE notes (text TEXT)");
  ExpectRefusal(" is not a grokd database");
}

TEST_F(Schema, RefusesADamagedFile) {
  constexpr size_t kPageBytes = 4096;
  const std::string good = Bytes();
  for (const std::string& damaged : {
           std::string(kPageBytes, 'x'),
           good.substr(0, good.size() / 2),
           std::string(good).replace(100, 1000, 1000, '\xff'),
           std::string(good).replace(good.size() - kPageBytes, 100, 100,
                                     '\xff'),
       }) {
    scratch.Write(path.filename(), damaged);
    ExpectRefusal(" is damaged");
  }
}

}  // namespace
}  // namespace grokd::store
