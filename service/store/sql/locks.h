// PostgreSQL's advisory locks, each held until the end of the transaction. Take
// them in the order of this list, and before the lock on any row.

#ifndef SERVICE_STORE_SQL_LOCKS_H_
#define SERVICE_STORE_SQL_LOCKS_H_

#include <cstdint>

#include "service/store/sql/connection.h"

namespace grokd::store {

enum class Lock : int64_t {
  // Migrating, and choosing a host's name.
  kMembership = 0x67726B6400000001,  // "grkd"
  // Every transaction of Reach::kEverything. So they commit in the order in
  // which they took their numbers, and a cursor on the feed skips nothing.
  kState,
};

inline void Acquire(Connection& db, Lock lock) {
  db.Execute("SELECT pg_advisory_xact_lock(?)", {static_cast<int64_t>(lock)});
}

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_LOCKS_H_
