#include "service/sandbox/policy.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"

namespace grokd::sandbox {
namespace {

absl::Status Refusal(const Path& cwd, absl::string_view relation,
                     const Path& other) {
  return Error(
      reason::kCannotConfine,
      absl::StrCat("a turn cannot be confined to ", cwd.native(), ", which ",
                   relation, " ", other.native(), "; choose another cwd"));
}

}  // namespace

absl::StatusOr<Path> FindBubblewrap() {
  if (auto path = FindExecutable("bwrap")) return *std::move(path);
  return Error(reason::kCannotConfine,
               "access other than ACCESS_FULL needs bwrap on the service's "
               "PATH; install the package bubblewrap");
}

absl::Status Policy::CheckConfinable(const workspace::Directories& directories,
                                     const Path& cwd, v1::Access access) const {
  if (!IsConfined(access)) return absl::OkStatus();
  RETURN_IF_ERROR(FindBubblewrap().status());
  std::vector<Path> guarded = hidden;
  guarded.emplace_back("/proc");
  for (const Path& path : guarded) {
    if (IsWithin(cwd, path) && !directories.IsManaged(cwd)) {
      return Refusal(cwd, "is within", path);
    }
  }
  if (access != v1::ACCESS_WORKSPACE) return absl::OkStatus();
  for (const Path& program : programs) {
    // The file, and the name that leads to it, which may be a link.
    guarded.push_back(FindExecutable(program).value_or(Path()));
    guarded.push_back(RealPath(program.parent_path()).value_or(Path()) /
                      program.filename());
  }
  // A mount guards a path, but its parent could still be renamed.
  for (const Path& path : guarded) {
    if (IsWithin(path, cwd)) return Refusal(cwd, "holds", path);
  }
  return absl::OkStatus();
}

Sandbox Policy::ConfineTo(const Path& cwd, v1::Access access) const {
  Sandbox sandbox(empty_file);
  if (access == v1::ACCESS_WORKSPACE) {
    sandbox.ShowWritable(cwd, cwd);
  } else {
    if (cwd != "/") sandbox.ShowReadOnly(cwd);
    // Or read_file could find the model's key in /proc/self/environ.
    sandbox.Hide("/proc");
  }
  // One may be a link to another disk.
  for (const Path& path : hidden) sandbox.Hide(RealPath(path).value_or(path));
  return sandbox;
}

}  // namespace grokd::sandbox
