// Each host's journal: the small batches of its latest commits, a row for each
// commit. appender.h says why.

#ifndef SERVICE_STORE_LOG_JOURNAL_TABLE_H_
#define SERVICE_STORE_LOG_JOURNAL_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "service/base/buffer.h"
#include "service/store/log/stored_batch.h"
#include "service/store/sql/connection.h"

namespace grokd::store {

struct JournalEntry {
  int64_t last() const { return first + batch.events - 1; }

  LogKey log = 0;
  int64_t first = 0;
  BatchColumns batch;
};

// A host's journal, from the row with this number on.
struct JournalPlace {
  std::string host;
  int64_t number = 0;
};

// Adds an entry to a row that is being gathered.
void AddEntry(const JournalEntry& entry, Buffer& row);

void InsertJournalRow(Connection& db, int64_t number, absl::string_view row);

// Visits the entries in order, and returns the number to go on from.
int64_t ReadJournal(Connection& db, const JournalPlace& from,
                    absl::FunctionRef<void(const JournalEntry&)> visit);

// The last event that the entries have of `log`. It needs a transaction.
std::optional<int64_t> LastInJournal(Connection& db, const JournalPlace& from,
                                     LogKey log);

void DeleteJournalRows(Connection& db, const JournalPlace& from,
                       int64_t before);

}  // namespace grokd::store

#endif  // SERVICE_STORE_LOG_JOURNAL_TABLE_H_
