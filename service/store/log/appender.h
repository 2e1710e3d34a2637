// Changing logs.
//
// A slow stream is committed a line at a time. In a row of its own, each line
// would cost a page of the disk, and would neither compress nor replay quickly.
// So the small batches that Store::Append commits together, of however many
// logs, share one row of the host's journal. A log's run of them is kept in
// memory too, and later sealed: joined and compressed as one row of that log.
// The journal's oldest rows go once all that they hold is sealed.

#ifndef SERVICE_STORE_LOG_APPENDER_H_
#define SERVICE_STORE_LOG_APPENDER_H_

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "service/async/clock.h"
#include "service/base/buffer.h"
#include "service/store/log/stored_batch.h"
#include "service/store/sql/connection.h"
#include "service/store/sql/database.h"

namespace grokd::store {

// Get it from a Transaction. It is for the feed, and this host's sessions.
class Appender {
 public:
  // Whether more is expected soon.
  enum class Next { kMore, kNothing };

  explicit Appender(const Clock& clock) : clock_(clock) {}

  // Returns the sequence of the batch's last event.
  int64_t Append(LogKey log, const BatchColumns& batch, Next next);

  // The sequence of the log's last event.
  int64_t Last(LogKey log);

  // Drops events up to `through`. Numbering goes on from where it was.
  void Expire(LogKey log, int64_t through);

  void Delete(LogKey log);

  // Seals what is in the journal of a host that no longer writes, and drops it.
  void Recover(const std::string& host);

  // Has the other hosts woken for a log, once the change is on disk.
  void NoteChange(LogKey log) { changed_.push_back(log); }

 private:
  friend class Store;
  friend class Transaction;

  // A log whose newest row says that it goes on in this host's journal.
  struct Tail {
    StoredBatch run;
    // The row of the journal where the run begins, and `weight_` before it.
    int64_t start = 0;
    int64_t weight_at_start = 0;
  };

  // For the Store, around a transaction and before each of its changes.
  void Begin(Connection& db);
  void Allow(Reach reach);
  std::vector<LogKey> Finish();
  // After a transaction has failed.
  void Forget();

  // For a Transaction, before a part of it and after that has been rolled back.
  size_t Mark() const { return changed_.size(); }
  void UndoSince(size_t mark);

  void AddToJournal(LogKey log, Tail& tail, const BatchColumns& batch);
  void WriteRow();
  StoredBatch TakeRun(LogKey log);
  void Seal(LogKey log, Next next);
  void InsertRow(LogKey log, const BatchColumns& batch, int64_t last,
                 Next next);
  void Trim();

  const Clock& clock_;
  Connection* db_ = nullptr;
  Reach reach_ = Reach::kEverything;
  std::vector<LogKey> changed_;

  bool is_recovered_ = false;
  absl::flat_hash_map<LogKey, Tail> tails_;
  std::set<std::pair<int64_t, LogKey>> runs_;  // By their starts.
  Buffer row_;
  int64_t number_ = 0;  // Of `row_`.
  int64_t oldest_ = 0;  // The journal has no row with a lower number.
  int64_t weight_ = 0;  // Of all the rows that it has ever had.
  int64_t weight_at_trim_ = 0;
};

}  // namespace grokd::store

#endif  // SERVICE_STORE_LOG_APPENDER_H_
