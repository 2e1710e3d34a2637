// Making a new or older database current, all at once or not at all. One that
// is damaged, newer, or another program's is refused and left as it is.

#ifndef SERVICE_STORE_SQL_MIGRATION_H_
#define SERVICE_STORE_SQL_MIGRATION_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "service/store/sql/postgres_connection.h"
#include "service/store/sql/sqlite_connection.h"

namespace grokd::store {

absl::Status Migrate(SqliteConnection& db,
                     absl::Span<const absl::string_view> migrations);

// The tables go in the schema `grokd`. It also refuses to change the tables
// under a host that has its lease.
absl::Status Migrate(PostgresConnection& db,
                     absl::Span<const absl::string_view> migrations);

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_MIGRATION_H_
