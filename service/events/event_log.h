#ifndef SERVICE_EVENTS_EVENT_LOG_H_
#define SERVICE_EVENTS_EVENT_LOG_H_

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "service/async/loop.h"
#include "service/base/buffer.h"
#include "service/events/batch.h"
#include "service/events/topic.h"
#include "service/store/log/batch_table.h"
#include "service/store/store.h"

namespace grokd::events {

// Every session's log of events, and the feed. Read one with a Subscription.
class EventLog {
 public:
  EventLog(Loop& loop, store::Store& store) : loop_(loop), store_(store) {}

  // Appends a closed batch that has events, and returns the sequence of its
  // last. Subscribers see it once `transaction` has been synced. `activity` is
  // the session's after it.
  int64_t Append(store::Transaction& transaction, store::LogKey log,
                 std::shared_ptr<const Batch> batch, Activity activity);

  // Deletes a log. Its subscribers end with `why`.
  void Delete(store::Transaction& transaction, store::LogKey log,
              absl::Status why);

  // Ends every subscription with `why`, once it has caught up.
  void Close(const absl::Status& why);

 private:
  friend class Follower;
  friend class Subscription;

  Topic& Join(store::LogKey log);
  void Leave(store::LogKey log);

  Loop& loop_;
  store::Store& store_;
  std::unordered_map<store::LogKey, Topic> topics_;
  absl::Status closed_;
};

// An error that gives the valid range, unless `cursor` is in it.
absl::Status CheckCursor(store::LogRange range, int64_t cursor);

// One event, uncut: the line of a raw one, or the encoding of a typed one.
absl::StatusOr<Buffer> ReadWholeEvent(store::Snapshot& snapshot,
                                      store::LogKey log, int64_t sequence);

// Visits the CLI's lines after `cursor`, or the typed events, for as long as
// `visit` returns true.
using VisitEntry = absl::FunctionRef<bool(const Entry&)>;
void ForEachStoredLine(store::Snapshot& snapshot, store::LogKey log,
                       int64_t cursor, VisitEntry visit);
void ForEachStoredTypedEvent(store::Snapshot& snapshot, store::LogKey log,
                             int64_t cursor, VisitEntry visit);

}  // namespace grokd::events

#endif  // SERVICE_EVENTS_EVENT_LOG_H_
