#include "service/store/log/log_updates.h"

#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "service/store/log/compression.h"
#include "service/store/log/journal_table.h"

namespace grokd::store {
namespace {

// Each log's state, beside each of its newest rows that is small: subscribers
// would otherwise go to the store for them, one by one. A log that goes on in a
// journal is busy, which spares looking.
constexpr absl::string_view kSealedNews = R"sql(
    SELECT w.log,
      CASE WHEN e.host IS NOT NULL OR w.log = 0 THEN false
        ELSE NOT EXISTS (SELECT FROM sessions WHERE id = w.log) END,
      CASE WHEN e.host IS NOT NULL THEN true
        WHEN w.log = 0
          THEN EXISTS (SELECT FROM running) OR EXISTS (SELECT FROM queued)
        ELSE EXISTS (SELECT FROM running WHERE session = w.log)
          OR EXISTS (SELECT FROM queued WHERE session = w.log) END,
      coalesce(e.last, (SELECT through FROM expired WHERE log = w.log), 0),
      e.host, b.first, b.last, b.records, b.lines
    FROM unnest(CAST(string_to_array(encode(?, 'escape'), ' ') AS BIGINT[]),
                CAST(string_to_array(encode(?, 'escape'), ' ') AS BIGINT[]))
      AS w (log, cursor)
    LEFT JOIN LATERAL (
      SELECT last, host FROM batches WHERE log = w.log
      ORDER BY last DESC LIMIT 1) e ON true
    LEFT JOIN LATERAL (
      SELECT first, last, records, lines FROM batches
      WHERE e.last > w.cursor AND log = w.log AND last > w.cursor
      ORDER BY last DESC LIMIT 16) b
      ON octet_length(records) + octet_length(lines) < 32768
    ORDER BY w.log, b.last)sql";

constexpr size_t kMaxBroughtBytes = 64 << 10;

// The row that is beside a state, or else an empty batch.
StoredBatch SmallRow(const Rows& rows, Connection& db) {
  const absl::string_view records = rows.Bytes(7);
  const absl::string_view lines = rows.Bytes(8);
  if (rows.IsNull(5) ||
      DecompressedSize(records) + DecompressedSize(lines) > kMaxBroughtBytes) {
    return {};
  }
  StoredBatch batch{rows.Int(5), rows.Int(6)};
  Decompress(records, batch.records, db);
  Decompress(lines, batch.lines, db);
  return batch;
}

// Returns the hosts in whose journals the logs go on.
std::set<std::string> AddSealedUpdates(Connection& db,
                                       const std::map<LogKey, int64_t>& cursors,
                                       std::vector<LogUpdate>& items) {
  std::vector<int64_t> logs;
  std::vector<int64_t> places;
  for (const auto& [log, cursor] : cursors) {
    logs.push_back(log);
    places.push_back(cursor);
  }
  std::set<std::string> hosts;
  std::map<LogKey, LogUpdate> states;
  Rows rows = db.Query(kSealedNews,
                       {absl::StrJoin(logs, " "), absl::StrJoin(places, " ")});
  while (rows.Next()) {
    const LogKey log = rows.Int(0);
    const int64_t last = rows.Int(3);
    if (!rows.IsNull(4)) hosts.emplace(rows.Bytes(4));
    LogUpdate& state = states[log] = {log, rows.Int(1) != 0, rows.Int(2) != 0,
                                      StoredBatch::EmptyAfter(last)};
    StoredBatch batch = SmallRow(rows, db);
    if (batch.empty()) continue;
    if (batch.last == last) {
      state.newest = std::move(batch);
    } else {
      items.push_back({log, false, /*is_busy=*/true, std::move(batch)});
    }
  }
  for (auto& [log, state] : states) items.push_back(std::move(state));
  return hosts;
}

}  // namespace

LogUpdates ReadLogUpdates(Snapshot& snapshot,
                          const std::map<LogKey, int64_t>& cursors,
                          const JournalCursors& journals) {
  Connection& db = snapshot.db();
  LogUpdates updates{.journals = journals};
  const auto add = [&](const JournalEntry& entry) {
    StoredBatch batch = StoredBatch::EmptyAfter(entry.first - 1);
    batch.Extend(entry.batch);
    updates.items.push_back(
        {entry.log, false, /*is_busy=*/true, std::move(batch)});
  };
  for (const std::string& host : AddSealedUpdates(db, cursors, updates.items)) {
    if (host == db.host()) continue;
    int64_t& next = updates.journals[host];
    next = ReadJournal(db, {host, next}, add);
  }
  return updates;
}

}  // namespace grokd::store
