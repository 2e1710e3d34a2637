#include "service/workspace/directories.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"

namespace grokd::workspace {

absl::Status ResolveDirectory(std::string& cwd) {
  if (cwd.empty()) return absl::OkStatus();
  const std::optional<Path> real = RealPath(cwd);
  if (!real || !IsDirectory(*real) || !IsUtf8(real->native())) {
    return InvalidField(
        "cwd", absl::StrCat(JsonString(cwd),
                            " is not a directory on the service's host"));
  }
  cwd = *real;
  return absl::OkStatus();
}

absl::Status Directories::CheckRoots(const Path& cwd) const {
  const auto holds_cwd = [&](const Path& root) { return IsWithin(cwd, root); };
  if (roots_.empty() || std::ranges::any_of(roots_, holds_cwd)) {
    return absl::OkStatus();
  }
  return Error(reason::kOutsideRoots,
               absl::StrCat("cwd ", cwd.native(),
                            " is outside the service's --workspace_roots"));
}

absl::Status Directories::Prepare(const Path& cwd) const {
  if (IsManaged(cwd) && !Exists(cwd)) {
    RETURN_IF_ERROR(MakePrivateDirectory(cwd));
  }
  if (RealPath(cwd) == cwd && IsDirectory(cwd)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the directory ", cwd.native(), " is no longer there"));
}

}  // namespace grokd::workspace
