// The two ways to enforce a Sandbox, and the choice between them.

#ifndef SERVICE_SANDBOX_BACKEND_H_
#define SERVICE_SANDBOX_BACKEND_H_

#include <string>

#include "absl/status/statusor.h"
#include "service/base/files.h"

namespace grokd::sandbox {

struct Policy;

inline constexpr const char* kBubblewrap = "bubblewrap";
inline constexpr const char* kLandlock = "landlock";

struct Backend {
  std::string name;  // One of the two above.
  Path program;      // bwrap, or grokd-landlock.
  // Only for Landlock: holds each running sandbox's stand-in for /tmp.
  Path temporaries;
};

// Returns the first that can really run a program here, of those that `wanted`
// allows: a name, or "auto". `landlock` is that back end's program. The error
// says how to get one. Blocks.
absl::StatusOr<Backend> ChooseBackend(const Policy& policy,
                                      const std::string& wanted,
                                      const Path& landlock);

// Where a service leaves, for `grokctl doctor`, the name of its back end or
// else the error.
inline Path BackendFileIn(const Path& data_dir) {
  return data_dir / "sandbox" / "backend";
}

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_BACKEND_H_
