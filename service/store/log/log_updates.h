// What other hosts have added to logs. Only for PostgreSQL.

#ifndef SERVICE_STORE_LOG_LOG_UPDATES_H_
#define SERVICE_STORE_LOG_LOG_UPDATES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "service/store/log/stored_batch.h"
#include "service/store/sql/snapshot.h"

namespace grokd::store {

// How a log stood at some time.
struct LogUpdate {
  LogKey log = 0;
  bool is_deleted = false;
  bool is_busy = false;  // Its session had a queued or running turn.
  // It ended where this does. This is empty if its last row was too heavy to
  // bring, and may begin before a cursor or well after.
  StoredBatch newest;
};

// The row to go on from, in each host's journal.
using JournalCursors = std::map<std::string, int64_t>;

struct LogUpdates {
  std::vector<LogUpdate> items;
  JournalCursors journals;
};

// The updates of each log since its cursor. Those of other logs which share a
// journal with them come too, and will not come again.
LogUpdates ReadLogUpdates(Snapshot& snapshot,
                          const std::map<LogKey, int64_t>& cursors,
                          const JournalCursors& journals);

}  // namespace grokd::store

#endif  // SERVICE_STORE_LOG_LOG_UPDATES_H_
