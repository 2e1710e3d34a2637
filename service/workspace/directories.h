// The directories that sessions and jobs work in.

#ifndef SERVICE_WORKSPACE_DIRECTORIES_H_
#define SERVICE_WORKSPACE_DIRECTORIES_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "service/base/files.h"

namespace grokd::workspace {

// Makes a request's `cwd`, unless it is empty, a real path. Blocks.
absl::Status ResolveDirectory(std::string& cwd);

// It never changes, so any thread may use it. All paths are real.
class Directories {
 public:
  Directories() = default;
  // The service makes directories in `managed`. A caller may name one within
  // `roots` or, if there are none, any.
  Directories(Path managed, std::vector<Path> roots)
      : managed_(std::move(managed)), roots_(std::move(roots)) {}

  // The directory of a session whose caller named none.
  Path Managed(const std::string& name) const { return managed_ / name; }
  bool IsManaged(const Path& path) const {
    return path == Managed(path.filename());
  }

  // Refuses a directory that a caller may not name.
  absl::Status CheckRoots(const Path& cwd) const;

  // Call it just before work starts in `cwd`. It makes a managed directory.
  // Another was checked when the work was accepted, and this fails if it has
  // since gone or become a link. Blocks.
  absl::Status Prepare(const Path& cwd) const;

 private:
  Path managed_;
  std::vector<Path> roots_;
};

}  // namespace grokd::workspace

#endif  // SERVICE_WORKSPACE_DIRECTORIES_H_
