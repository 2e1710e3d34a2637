#ifndef SERVICE_STORE_SQL_SNAPSHOT_H_
#define SERVICE_STORE_SQL_SNAPSHOT_H_

#include <string>

#include "absl/time/time.h"
#include "service/async/loop.h"
#include "service/store/sql/connection.h"

namespace grokd::store {

// A consistent view of the store. Pass it to the functions of the tables. It
// must not be used on the loop's thread.
class Snapshot {
 public:
  Snapshot(Connection& db, const Clock& clock) : db_(db), clock_(clock) {}

  Connection& db() {
    CheckOffLoop();
    return db_;
  }

  // The host that is looking. Empty with SQLite.
  const std::string& host() const { return db_.host(); }

  absl::Time now() const { return clock_.Now(); }

 private:
  Connection& db_;
  const Clock& clock_;
};

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_SNAPSHOT_H_
