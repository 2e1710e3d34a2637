#ifndef SERVICE_EVENTS_LOG_WRITER_H_
#define SERVICE_EVENTS_LOG_WRITER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/events/batch.h"
#include "service/events/event_log.h"
#include "service/store/store.h"

namespace grokd::events {

using Batches = std::vector<std::shared_ptr<const Batch>>;

// Streams a busy session's events into its log.
//
// It batches without a timer: one write is in flight, and what gathers
// meanwhile is the next. After a write fails it writes no more, and keeps all
// that it is given for Finish.
class LogWriter {
 public:
  LogWriter(Loop& loop, store::Store& store, EventLog& events,
            store::LogKey log)
      : loop_(loop), store_(store), events_(events), log_(log) {}

  // Where to add events. Call Flush after adding.
  Batch& batch() { return batch_; }
  void Flush();

  // Flushes, and returns a mark for all that has been added.
  int64_t Mark();
  bool HasStored(int64_t mark) const {
    return failure_.ok() && (!is_writing_ || writes_ >= mark);
  }

  // Flushes, and waits until what has been added is on disk, or has been left
  // for Finish.
  Task<absl::Status> Sync();

  // Waits for the write in flight, and returns what has not been written. Await
  // this before destroying the writer.
  Task<Batches> Finish();

  // Whether the producer is so far ahead of the disk that it should wait.
  bool is_full() const;
  const absl::Status& failure() const { return failure_; }
  // Notified when `is_full` or `failure` may have changed.
  Signal& changed() { return changed_; }

 private:
  void CloseBatch();
  Task<> WriteAll();

  Loop& loop_;
  store::Store& store_;
  EventLog& events_;
  const store::LogKey log_;

  Batch batch_;
  Batches gathered_;
  int64_t gathered_weight_ = 0;
  bool is_writing_ = false;
  bool is_finishing_ = false;
  absl::Status failure_;
  Signal changed_;
  int64_t writes_ = 0;
  Signal written_;
};

}  // namespace grokd::events

#endif  // SERVICE_EVENTS_LOG_WRITER_H_
