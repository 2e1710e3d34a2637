// What the Store needs of a database, beyond statements.

#ifndef SERVICE_STORE_SQL_DATABASE_H_
#define SERVICE_STORE_SQL_DATABASE_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "service/base/files.h"
#include "service/store/sql/connection.h"

namespace grokd::store {

class Lease;

// How much a transaction may touch.
enum class Reach {
  // Only the logs of this host's sessions, which no other host writes.
  kOwnLogs,
  // Anything. No other such transaction runs meanwhile, on any host.
  kEverything,
};

// What a read sees if a commit lands while it is under way.
enum class Consistency {
  kSnapshot,      // Nothing of it.
  kEachStatement  // All of it, from the next statement on. It needs no
                  // transaction.
};

class Database {
 public:
  virtual ~Database() = default;

  // Any thread may call these.
  virtual std::unique_ptr<Connection> NewReader() = 0;
  virtual void BeginRead(Connection& reader, Consistency consistency) = 0;

  // Under steady load, the time from the start of a transaction of kOwnLogs
  // that has this many appends to the start of the next.
  virtual absl::Duration AppendInterval(size_t appends) const = 0;

  // One thread calls these. Begin returns the connection to write with.
  virtual Connection& Begin(Reach reach) = 0;
  // An error means that nothing was committed. While that is not known, this
  // keeps calling `while_in_doubt` with the cause. Other hosts are woken for
  // what has `changed`.
  virtual absl::Status Commit(
      absl::Span<const int64_t> changed,
      absl::FunctionRef<void(const absl::Status&)> while_in_doubt) = 0;
};

// Opens or makes the file, and migrates it.
absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(const Path& path);

// The database that `lease` is from. The lease must outlive it.
std::unique_ptr<Database> OpenPostgres(Lease& lease);

// Marks an error as one that passes by itself, as a lost connection does.
absl::Status AsOutage(absl::Status error);
bool IsOutage(const absl::Status& error);

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_DATABASE_H_
