#include "service/store/log/journal_table.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "service/base/wire.h"
#include "service/store/log/compression.h"

namespace grokd::store {
namespace {

// An entry is five varints and then its two columns. The varints are its log,
// its first event, its count of events, and the columns' sizes.
using Header = std::array<uint64_t, 5>;

constexpr absl::string_view kRowsFrom =
    "SELECT number, entries FROM journal WHERE host = ? AND number >= ?"
    " ORDER BY number";

void VisitRow(const Rows& rows, Buffer& scratch, Connection& db,
              absl::FunctionRef<void(const JournalEntry&)> visit) {
  scratch.Clear();
  Decompress(rows.Bytes(1), scratch, db);
  for (absl::string_view rest = scratch.view(); !rest.empty();) {
    Header header;
    const char* next = rest.begin();
    for (uint64_t& field : header) field = wire::ReadVarint(next, rest.end());
    const auto [log, first, events, records_size, lines_size] = header;
    rest.remove_prefix(next - rest.begin());
    const auto take = [&](size_t size) {
      const absl::string_view column = rest.substr(0, size);
      rest.remove_prefix(column.size());
      return column;
    };
    visit(
        {static_cast<LogKey>(log),
         static_cast<int64_t>(first),
         {take(records_size), take(lines_size), static_cast<int64_t>(events)}});
  }
}

}  // namespace

void AddEntry(const JournalEntry& entry, Buffer& row) {
  const BatchColumns& batch = entry.batch;
  const Header header{static_cast<uint64_t>(entry.log),
                      static_cast<uint64_t>(entry.first),
                      static_cast<uint64_t>(batch.events), batch.records.size(),
                      batch.lines.size()};
  char* out = row.Reserve(header.size() * wire::kMaxVarintBytes);
  for (const uint64_t field : header) out = wire::WriteVarint(field, out);
  row.Commit(out);
  row.Append(batch.records);
  row.Append(batch.lines);
}

void InsertJournalRow(Connection& db, int64_t number, absl::string_view row) {
  db.Execute("INSERT INTO journal VALUES (?, ?, ?)",
             {number, db.host(), Blob{Compress(row).view()}});
}

int64_t ReadJournal(Connection& db, const JournalPlace& from,
                    absl::FunctionRef<void(const JournalEntry&)> visit) {
  int64_t next = from.number;
  Buffer scratch;
  Rows rows = db.Query(kRowsFrom, {from.host, from.number});
  while (rows.Next()) {
    VisitRow(rows, scratch, db, visit);
    next = rows.Int(0) + 1;
  }
  return next;
}

std::optional<int64_t> LastInJournal(Connection& db, const JournalPlace& from,
                                     LogKey log) {
  std::optional<int64_t> last;
  Buffer scratch;
  Rows rows =
      db.Scan(absl::StrCat(kRowsFrom, " DESC"), {from.host, from.number});
  while (!last && rows.Next()) {
    VisitRow(rows, scratch, db, [&](const JournalEntry& entry) {
      if (entry.log == log) last = entry.last();
    });
  }
  return last;
}

void DeleteJournalRows(Connection& db, const JournalPlace& from,
                       int64_t before) {
  db.Execute(
      "DELETE FROM journal WHERE host = ? AND number >= ? AND number < ?",
      {from.host, from.number, before});
}

}  // namespace grokd::store
