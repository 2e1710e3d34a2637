#include "service/sandbox/backend.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/process/spawn.h"
#include "service/sandbox/policy.h"

namespace grokd::sandbox {
namespace {

// Under Landlock, only a supervisor that works can open a file in /proc.
absl::Status Try(const Policy& policy, const Backend& backend) {
  if (backend.program.empty()) {
    return absl::NotFoundError("bwrap is not on the service's PATH");
  }
  if (backend.name == kLandlock) {
    RETURN_IF_ERROR(MakePrivateDirectory(backend.temporaries));
  }
  Sandbox sandbox(policy.empty_file);
  for (const Rule& rule : policy.host_rules) sandbox.Add(rule);
  sandbox.IsolateNetwork();
  return process::RunBriefly(
      sandbox.Wrap(backend, {.argv = {"/bin/sh", "-c", ": </proc/self/stat"}})
          .argv);
}

}  // namespace

absl::StatusOr<Backend> ChooseBackend(const Policy& policy,
                                      const std::string& wanted,
                                      const Path& landlock) {
  const std::pair<Backend, const char*> candidates[] = {
      {{kBubblewrap, FindExecutable("bwrap").value_or(Path())},
       "install bubblewrap and allow user namespaces"},
      {{kLandlock, landlock, policy.state / "tmp"},
       "use Linux 5.19 or later with Landlock enabled (and in a container, "
       "Docker 23 or containerd 1.7)"}};
  std::vector<std::string> failures;
  std::vector<std::string> remedies;
  for (const auto& [backend, remedy] : candidates) {
    if (wanted != "auto" && wanted != backend.name) continue;
    const absl::Status status = Try(policy, backend);
    if (status.ok()) return backend;
    failures.emplace_back(status.message());
    remedies.emplace_back(remedy);
  }
  if (wanted != "auto") remedies.emplace_back("try --sandbox=auto");
  return Error(
      reason::kCannotConfine,
      absl::StrCat("no sandbox works here (", absl::StrJoin(failures, "; "),
                   "); ", absl::StrJoin(remedies, ", or "),
                   ", and restart grokd; ACCESS_FULL needs no sandbox"));
}

}  // namespace grokd::sandbox
