#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "service/store/log/batch_table.h"
#include "service/store/log/compression.h"
#include "tests/store/databases.h"
#include "tests/support/messages.h"
#include "tests/support/random.h"

namespace grokd::store {
namespace {

using testing::IsEmpty;
using enum Appender::Next;

constexpr LogKey kLog = 1;

// In these tests an event is one byte in each column.
BatchColumns EventsOf(const std::string& bytes) {
  return {bytes, bytes, std::ssize(bytes)};
}

class Logs : public OnEachDatabase {
 protected:
  // As a change of state does.
  int64_t Add(const std::string& bytes, Appender::Next next = kMore,
              LogKey log = kLog) {
    int64_t last = 0;
    Write([&](Transaction& transaction) {
      last = transaction.logs().Append(log, EventsOf(bytes), next);
    });
    return last;
  }

  // As running turns do, in one commit.
  void Stream(const std::string& bytes, LogKey first = kLog, int logs = 1) {
    const auto append = [&](Transaction& transaction) {
      for (LogKey log = first; log < first + logs; ++log) {
        transaction.logs().Append(log, EventsOf(bytes), kMore);
      }
    };
    EXPECT_OK(Await(loop, store->Append(append)));
  }

  void AddAndUndo(LogKey log) {
    Write([&](Transaction& transaction) {
      transaction.Attempt([&](Transaction& part) {
        return part.logs().Append(log, EventsOf("undone"), kMore) == 0;
      });
    });
  }

  void Expire(int64_t through, LogKey log = kLog) {
    Write([&](Transaction& transaction) {
      transaction.logs().Expire(log, through);
    });
  }

  void Delete(LogKey log) {
    Write([&](Transaction& transaction) { transaction.logs().Delete(log); });
  }

  // The events after `cursor`.
  std::string Replay(int64_t cursor, LogKey log = kLog) {
    std::string bytes;
    while (const auto batch = Read(ReadBatch, log, cursor, Columns::kAll)) {
      EXPECT_EQ(batch->lines.view(), batch->records.view());
      absl::StrAppend(&bytes,
                      batch->records.view().substr(cursor + 1 - batch->first));
      cursor = batch->last;
    }
    return bytes;
  }

  int64_t Query(absl::string_view sql) {
    return Read([&](Snapshot& snapshot) { return snapshot.db().QueryInt(sql); })
        .value();
  }

  int64_t Count(absl::string_view table) {
    return Query(absl::StrCat("SELECT count(*) FROM ", table));
  }

  // Changes a byte of the text "abc" in the table's only row.
  void Damage(absl::string_view table, absl::string_view column) {
    Write([&](Transaction& transaction) {
      Connection& db = transaction.db();
      std::string frame;
      if (Rows rows =
              db.Query(absl::StrCat("SELECT ", column, " FROM ", table));
          rows.Next()) {
        frame = std::string(rows.Bytes(0));
      }
      frame.at(frame.find("abc")) = 'x';
      db.Execute(absl::StrCat("UPDATE ", table, " SET ", column, " = ?"),
                 {Blob{frame}});
    });
  }

  absl::Status TryReplay() {
    return TryRead([](Snapshot& snapshot) {
      ReadBatch(snapshot, kLog, 0, Columns::kAll);
    });
  }
};

ON_BOTH_DATABASES(Logs);

TEST_P(Logs, ReadBackFromAnyCursorWhateverIsDoneToThem) {
  struct Model {
    std::string events;
    size_t expired = 0;
  };
  Random random(1);
  std::map<LogKey, Model> models;
  const auto any_log = [&] { return static_cast<LogKey>(random.Below(4)); };
  for (int step = 0; step < 500; ++step) {
    const LogKey log = any_log();
    Model& model = models[log];
    std::string bytes = absl::StrCat(step, ",");
    if (random.OneIn(8)) bytes.append(random.Below(kSealedWeight / 32), '.');
    model.events += bytes;
    if (random.OneIn(6)) {
      ASSERT_EQ(Add(bytes, random.OneIn(2) ? kMore : kNothing, log),
                model.events.size());
    } else {
      Stream(bytes, log);
    }
    if (random.OneIn(30)) {
      model.expired += random.Below(model.events.size() - model.expired + 1);
      Expire(static_cast<int64_t>(model.expired), log);
    }
    if (random.OneIn(60)) {
      Delete(log);
      model = {};
    }
    if (random.OneIn(40)) AddAndUndo(log);
    if (random.OneIn(80)) Reopen();

    const LogKey other = any_log();
    const auto& [events, expired] = models[other];
    const size_t cursor = expired + random.Below(events.size() - expired + 1);
    ASSERT_EQ(Read(GetLogRange, other).last, events.size()) << "step " << step;
    ASSERT_TRUE(Replay(cursor, other) == events.substr(cursor))
        << "step " << step;
  }
}

TEST_P(Logs, ShareOneRowForEachCommit) {
  Stream("opens", kLog, /*logs=*/50);
  for (int i = 0; i < 10; ++i) Stream("x", kLog, /*logs=*/50);
  EXPECT_EQ(Count("journal"), 10);
  EXPECT_EQ(Count("batches"), 50);
  EXPECT_EQ(Replay(0, kLog + 49), "opensxxxxxxxxxx");
  const StoredBatch typed =
      Read(ReadBatch, kLog, 0, Columns::kRecordsOnly).value();
  EXPECT_EQ(typed.last, 15);
  EXPECT_THAT(typed.lines.view(), IsEmpty());
}

TEST_P(Logs, SealARunIntoOneCompressedRow) {
  Add("opens");
  for (int i = 0; i < 10; ++i) Stream(std::string(1000, 'x'));
  Add("ends", kNothing);
  EXPECT_EQ(Count("journal"), 0);
  EXPECT_EQ(Count("batches"), 2);
  EXPECT_LT(Query("SELECT max(length(lines)) FROM batches"), 100);
}

TEST_P(Logs, StoreAPrecompressedTextAsAnyOther) {
  std::string text;
  for (int i = 0; text.size() < 600'000; ++i)
    absl::StrAppend(&text, i % 999, " ");
  const Precompressed precompressed(text);
  LogKey log = kLog;
  for (const std::string& bytes :
       {text, "prefix" + text, std::string(128 << 10, 'p') + text,
        std::string(200 << 10, 'p') + text, text + "suffix",
        "x" + text.substr(1)}) {
    Write([&](Transaction& transaction) {
      const Precompressed::Use use(precompressed);
      transaction.logs().Append(log, EventsOf(bytes), kNothing);
    });
    EXPECT_TRUE(Replay(0, log++) == bytes) << bytes.size();
  }
  EXPECT_LT(Query("SELECT max(length(lines)) FROM batches"), 200'000);
}

TEST(Compress, LeavesThePrefixOfAPrecompressedTextAsItIs) {
  const std::string prefix(1000, 'p');
  const std::string text(600'000, 't');
  const Precompressed precompressed(text);
  {
    const Precompressed::Use use(precompressed);
    EXPECT_THAT(std::string(Compress(prefix + text).view()),
                testing::HasSubstr(prefix));
  }
  EXPECT_LT(Compress(prefix + text).size(), prefix.size());
}

TEST_P(Logs, JoinTheFeedsRows) {
  std::string events;
  while (events.size() < 130) {
    events += static_cast<char>('a' + events.size() % 26);
    if (Add({events.back()}, kMore, kFeed) == 70) Expire(66, kFeed);
  }
  EXPECT_EQ(Count("batches"), 3);
  EXPECT_EQ(Replay(66, kFeed), events.substr(66));
}

TEST_P(Logs, SealThemselvesSoThatOneReadStaysSmall) {
  const std::string bytes(kSealedWeight / 80, 'x');
  for (int i = 0; i < 20; ++i) Stream(bytes);
  const StoredBatch batch =
      Read(ReadBatch, kLog, std::ssize(bytes), Columns::kAll).value();
  EXPECT_EQ(batch.columns().events, 4 * bytes.size());
}

TEST_P(Logs, KeepTheJournalShortThoughOneOfThemFallsSilent) {
  Stream("opens", kLog, /*logs=*/21);
  Stream("and waits");
  // Each commit is a twentieth of what the journal may hold.
  for (int i = 0; i < 200; ++i) {
    Stream(std::string(5000, 'x'), kLog + 1, /*logs=*/20);
    ASSERT_LE(Count("journal"), 44);
  }
  EXPECT_EQ(Replay(0), "opensand waits");
  EXPECT_EQ(Replay(5, kLog + 20), std::string(size_t{200} * 5000, 'x'));
}

TEST_P(Logs, LeaveNothingInTheJournalWhenTheyAreDeleted) {
  for (const char* text : {"a", "b", "c"}) Stream(text, kLog, /*logs=*/2);
  Delete(kLog + 1);
  Stream("d");
  const auto logs_in_journal = [](Snapshot& snapshot) {
    std::vector<LogKey> logs;
    ReadJournal(snapshot.db(), {snapshot.host()},
                [&](const JournalEntry& entry) { logs.push_back(entry.log); });
    return logs;
  };
  EXPECT_EQ(Read(logs_in_journal), std::vector{kLog});
  EXPECT_EQ(Replay(0), "abcd");
}

TEST_P(Logs, GiveTheNumbersOfAnUndoneAppendToTheNext) {
  Stream("a");
  Stream("b");
  AddAndUndo(kLog);
  EXPECT_EQ(Add("c"), 3);
  EXPECT_EQ(Replay(0), "abc");
}

TEST_P(Logs, KeepTheirNumberingAfterAllHasExpired) {
  Add("abc", kNothing);
  EXPECT_EQ(Read(LastEventBefore, kLog, absl::Now() - absl::Hours(1)), 0);
  EXPECT_EQ(Read(LastEventBefore, kLog, absl::Now() + absl::Hours(1)), 3);
  Expire(3);
  Expire(1);
  EXPECT_EQ(Count("batches"), 0);
  EXPECT_EQ(Read(GetLogRange, kLog).expired, 3);
  EXPECT_EQ(Add("d"), 4);
}

TEST_P(Logs, ReportAChangedByteInASealedRowAsDamage) {
  Add("abc", kNothing);
  Damage("batches", "lines");
  EXPECT_THAT(TryReplay(), Says(" is damaged"));
}

TEST_P(Logs, ReportAChangedByteInTheJournalAsDamage) {
  Stream("opens");
  Stream("abc");
  Damage("journal", "entries");
  EXPECT_THAT(TryReplay(), Says(" is damaged"));
}

}  // namespace
}  // namespace grokd::store
