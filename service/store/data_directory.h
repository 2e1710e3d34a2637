#ifndef SERVICE_STORE_DATA_DIRECTORY_H_
#define SERVICE_STORE_DATA_DIRECTORY_H_

#include "absl/status/statusor.h"
#include "service/base/fd.h"
#include "service/base/files.h"

namespace grokd::store {

// A data directory that this process has to itself.
struct DataDirectory {
  Path path;  // A real path.
  Fd service_lock;
};

// Makes the directory, for its owner alone, and takes it. One that another
// service is using is ALREADY_EXISTS.
absl::StatusOr<DataDirectory> ClaimDataDirectory(const Path& path);

inline Path DatabaseIn(const Path& data_dir) { return data_dir / "grokd.db"; }

}  // namespace grokd::store

#endif  // SERVICE_STORE_DATA_DIRECTORY_H_
