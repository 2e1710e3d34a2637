// Logs of events are kept as numbered batches, whose two columns the store does
// not read. Joining two batches' columns, each to each, must give a batch.

#ifndef SERVICE_STORE_LOG_STORED_BATCH_H_
#define SERVICE_STORE_LOG_STORED_BATCH_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "service/base/buffer.h"

namespace grokd::store {

// A session's key, or kFeed.
using LogKey = int64_t;
inline constexpr LogKey kFeed = 0;

// The weight up to which small batches are joined into one row. It bounds what
// a reader decodes to get at one event.
inline constexpr int64_t kSealedWeight = 1 << 20;

struct BatchColumns {
  // About the bytes that a reader makes of it.
  int64_t weight() const {
    constexpr int64_t kEnvelopeBytes = 20;
    return static_cast<int64_t>(records.size() + lines.size()) +
           events * kEnvelopeBytes;
  }

  absl::string_view records;
  absl::string_view lines;
  int64_t events = 0;
};

struct StoredBatch {
  static StoredBatch EmptyAfter(int64_t cursor) { return {cursor + 1, cursor}; }

  bool empty() const { return first > last; }
  BatchColumns columns() const {
    return {records.view(), lines.view(), last - first + 1};
  }
  void Extend(const BatchColumns& next) {
    records.Append(next.records);
    lines.Append(next.lines);
    last += next.events;
  }

  int64_t first = 1;
  int64_t last = 0;
  Buffer records;
  Buffer lines;
};

}  // namespace grokd::store

#endif  // SERVICE_STORE_LOG_STORED_BATCH_H_
