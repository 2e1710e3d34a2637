#ifndef SERVICE_STORE_SQL_COPY_H_
#define SERVICE_STORE_SQL_COPY_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "service/base/files.h"
#include "service/store/sql/lease.h"

namespace grokd::store {

// Copies a SQLite store that is not in use, whole or not at all, to the lease's
// database, which must hold nothing. Every key stays as it is, and so does
// every cursor. All becomes the lease's host's. Returns how many rows there
// were.
absl::StatusOr<int64_t> CopyToPostgres(const Path& path, const Lease& lease);

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_COPY_H_
