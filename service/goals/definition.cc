#include "service/goals/definition.h"

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/text.h"
#include "service/terms/resolve.h"

namespace grokd::goals {
namespace {

constexpr size_t kMaxObjectiveBytes = 64 << 10;
constexpr size_t kMaxOptionsBytes = 1 << 20;

}  // namespace

absl::Status CheckDefinition(const v1::SetGoalRequest& request) {
  if (SkipSpace(request.objective()).empty()) {
    return InvalidField("objective", "is empty; say what is to be achieved");
  }
  if (request.objective().size() > kMaxObjectiveBytes) {
    return InvalidField("objective",
                        "is over the limit of 64 KiB; put the rest in a file");
  }
  if (request.options().ByteSizeLong() > kMaxOptionsBytes) {
    return InvalidField("options", "is over the limit of 1 MiB");
  }
  const absl::string_view misplaced =
      terms::FindMisplaced(request.options(), terms::kInGoals);
  if (misplaced.empty()) return absl::OkStatus();
  if (misplaced == "secrets") {
    return InvalidField("options",
                        "cannot have secrets, since a goal is stored");
  }
  return InvalidField(absl::StrCat("options.", misplaced),
                      "does not apply to a goal's turns; leave it out");
}

}  // namespace grokd::goals
