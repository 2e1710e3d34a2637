// Reading and writing where an agent can write too. It can swap any directory
// there for a link at any moment, so these follow no link in any part of a
// path. Paths are absolute. All of this blocks.

#ifndef SERVICE_SANDBOX_WITHOUT_LINKS_H_
#define SERVICE_SANDBOX_WITHOUT_LINKS_H_

#include <sys/types.h>

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "service/base/files.h"

namespace grokd::sandbox {

// A descriptor for the *at calls.
absl::StatusOr<Fd> OpenDirectoryWithoutLinks(const Path& path);

// The first `max_bytes` of a regular file.
absl::StatusOr<std::string> ReadWithoutLinks(const Path& path,
                                             size_t max_bytes);

// Replaces a file in one step. It does not wait for the disk.
absl::Status WriteWithoutLinks(const Path& path, absl::string_view contents,
                               mode_t mode = 0600);

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_WITHOUT_LINKS_H_
