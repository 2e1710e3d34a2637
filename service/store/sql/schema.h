#ifndef SERVICE_STORE_SQL_SCHEMA_H_
#define SERVICE_STORE_SQL_SCHEMA_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace grokd::store {

// The scripts that build the schema. Script N takes version N to N + 1.
absl::Span<const absl::string_view> Migrations();

// What only PostgreSQL has. Script N follows script N of the others.
absl::Span<const absl::string_view> ClusterMigrations();

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_SCHEMA_H_
