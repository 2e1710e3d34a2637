#include "service/store/log/batch_table.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "service/store/log/compression.h"

namespace grokd::store {
namespace {

// A read goes on to further rows until it has this much.
constexpr int64_t kReadWeight = 256 << 10;

int64_t ExpiredThrough(Connection& db, LogKey log) {
  return db.QueryInt("SELECT through FROM expired WHERE log = ?", {log})
      .value_or(0);
}

// Whether events from `first` on go at the end of `batch`. Any may begin it.
bool ContinuesAt(StoredBatch& batch, int64_t first) {
  if (batch.empty()) batch = StoredBatch::EmptyAfter(first - 1);
  return first == batch.last + 1;
}

void AddRows(Connection& db, LogKey log, Columns columns, StoredBatch& batch) {
  const bool with_lines = columns == Columns::kAll;
  Rows rows = db.Scan(
      absl::StrCat("SELECT first, last, records", with_lines ? ", lines" : "",
                   " FROM batches WHERE log = ? AND last > ? ORDER BY last"),
      {log, batch.last});
  while (batch.columns().weight() < kReadWeight && rows.Next() &&
         ContinuesAt(batch, rows.Int(0))) {
    batch.last = rows.Int(1);
    Decompress(rows.Bytes(2), batch.records, db);
    if (with_lines) Decompress(rows.Bytes(3), batch.lines, db);
  }
}

void AddEntries(Connection& db, LogKey log, Columns columns,
                StoredBatch& batch) {
  const SealedEnd end = GetSealedEnd(db, log);
  if (!end.journal) return;
  ReadJournal(db, *end.journal, [&](JournalEntry entry) {
    if (entry.log != log || entry.last() <= batch.last) return;
    if (columns == Columns::kRecordsOnly) entry.batch.lines = "";
    if (ContinuesAt(batch, entry.first)) batch.Extend(entry.batch);
  });
}

}  // namespace

LogRange GetLogRange(Snapshot& snapshot, LogKey log) {
  Connection& db = snapshot.db();
  auto [last, journal] = GetSealedEnd(db, log);
  if (journal)
    last = std::max(last, LastInJournal(db, *journal, log).value_or(0));
  return {ExpiredThrough(db, log), last};
}

std::optional<StoredBatch> ReadBatch(Snapshot& snapshot, LogKey log,
                                     int64_t cursor, Columns columns) {
  Connection& db = snapshot.db();
  StoredBatch batch = StoredBatch::EmptyAfter(cursor);
  AddRows(db, log, columns, batch);
  if (batch.columns().weight() < kReadWeight) {
    AddEntries(db, log, columns, batch);
  }
  if (batch.empty() || !db.ok()) return std::nullopt;
  return batch;
}

int64_t LastEventBefore(Snapshot& snapshot, LogKey log, absl::Time cutoff) {
  int64_t last = 0;
  Rows rows = snapshot.db().Scan(
      "SELECT last, time FROM batches WHERE log = ? ORDER BY last", {log});
  while (rows.Next() && rows.Int(1) < absl::ToUnixMicros(cutoff)) {
    last = rows.Int(0);
  }
  return last;
}

SealedEnd GetSealedEnd(Connection& db, LogKey log) {
  Rows row = db.Query(
      "SELECT last, host, journal_number FROM batches WHERE log = ?"
      " ORDER BY last DESC LIMIT 1",
      {log});
  if (!row.Next()) return {ExpiredThrough(db, log)};
  if (row.IsNull(1)) return {row.Int(0)};
  return {row.Int(0), JournalPlace{std::string(row.Bytes(1)), row.Int(2)}};
}

void InsertSealed(Connection& db, LogKey log, const BatchColumns& batch,
                  const SealedEnd& end, absl::Time now) {
  db.Execute(
      "INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      {log, end.last, end.last - batch.events + 1, absl::ToUnixMicros(now),
       end.journal ? Parameter(end.journal->host) : Parameter(),
       end.journal ? end.journal->number : 0,
       Blob{Compress(batch.records).view()},
       Blob{Compress(batch.lines).view()}});
}

void JoinSealed(Connection& db, LogKey log, int64_t cursor, absl::Time now) {
  StoredBatch joined = StoredBatch::EmptyAfter(cursor);
  AddRows(db, log, Columns::kAll, joined);
  db.Execute("DELETE FROM batches WHERE log = ? AND last > ? AND last <= ?",
             {log, cursor, joined.last});
  InsertSealed(db, log, joined.columns(), {joined.last}, now);
}

void ExpireSealed(Connection& db, LogKey log, int64_t through) {
  if (through <= ExpiredThrough(db, log)) return;
  db.Execute("DELETE FROM batches WHERE log = ? AND last <= ?", {log, through});
  db.Execute(
      "INSERT INTO expired VALUES (?1, ?2)"
      " ON CONFLICT (log) DO UPDATE SET through = ?2",
      {log, through});
}

void DeleteSealed(Connection& db, LogKey log) {
  db.Execute("DELETE FROM batches WHERE log = ?", {log});
  db.Execute("DELETE FROM expired WHERE log = ?", {log});
}

}  // namespace grokd::store
