// The sealed rows of logs, and reading a log. Its newest events may still be in
// a journal, and readers cannot tell. To change a log, see appender.h.

#ifndef SERVICE_STORE_LOG_BATCH_TABLE_H_
#define SERVICE_STORE_LOG_BATCH_TABLE_H_

#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "service/store/log/journal_table.h"
#include "service/store/log/stored_batch.h"
#include "service/store/sql/snapshot.h"

namespace grokd::store {

// The cursors that a log accepts.
struct LogRange {
  int64_t expired = 0;  // Events up to this one are gone.
  int64_t last = 0;
};
LogRange GetLogRange(Snapshot& snapshot, LogKey log);

enum class Columns { kRecordsOnly, kAll };

// A batch that holds the event after `cursor`, if there is one.
std::optional<StoredBatch> ReadBatch(Snapshot& snapshot, LogKey log,
                                     int64_t cursor, Columns columns);

// The last event of the rows that were sealed before `cutoff`, or 0.
int64_t LastEventBefore(Snapshot& snapshot, LogKey log, absl::Time cutoff);

// The rest is for the Appender.

// Where a log's rows end.
struct SealedEnd {
  int64_t last = 0;
  std::optional<JournalPlace> journal;  // Where later events may be.
};
SealedEnd GetSealedEnd(Connection& db, LogKey log);

void InsertSealed(Connection& db, LogKey log, const BatchColumns& batch,
                  const SealedEnd& end, absl::Time now);
// Makes one row of the small ones after `cursor`, in a log that does not go on
// in a journal.
void JoinSealed(Connection& db, LogKey log, int64_t cursor, absl::Time now);
void ExpireSealed(Connection& db, LogKey log, int64_t through);
void DeleteSealed(Connection& db, LogKey log);

}  // namespace grokd::store

#endif  // SERVICE_STORE_LOG_BATCH_TABLE_H_
