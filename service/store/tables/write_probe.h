#ifndef SERVICE_STORE_TABLES_WRITE_PROBE_H_
#define SERVICE_STORE_TABLES_WRITE_PROBE_H_

#include <optional>

#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/store/store.h"

namespace grokd::store {

// Finds out whether the store can be written, by writing to it. However often
// it is asked, it writes at most once a second.
class WriteProbe {
 public:
  WriteProbe(Loop& loop, Store& store) : loop_(loop), store_(store) {}

  // Answers within half a second, whatever the store does.
  Task<bool> IsWritable();

 private:
  Task<> Write();

  Loop& loop_;
  Store& store_;
  bool has_failed_ = false;  // The last write that ended.
  Deadline stale_at_;
  std::optional<Deadline> overdue_at_;  // Of a write that is under way.
  Signal ended_;
};

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_WRITE_PROBE_H_
