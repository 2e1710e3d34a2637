#ifndef SERVICE_STORE_TABLES_ACTIVITY_H_
#define SERVICE_STORE_TABLES_ACTIVITY_H_

#include <cstdint>
#include <vector>

#include "absl/time/time.h"
#include "service/store/store.h"

namespace grokd::store {

struct TurnTotals {
  int64_t turns = 0;
  int64_t failed = 0;
  int64_t tokens = 0;
};

// Of the turns that ended in each of `count` periods from `start`. It reads
// only that range of an index. `width` must be a microsecond or more.
std::vector<TurnTotals> TotalTurns(Snapshot& snapshot, absl::Time start,
                                   absl::Duration width, int count);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_ACTIVITY_H_
