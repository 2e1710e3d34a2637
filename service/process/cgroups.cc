#include "service/process/cgroups.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/process/frames.h"
#include "service/process/keeper_protocol.h"

namespace grokd::process {
namespace {

constexpr const char* kMountPoint = "/sys/fs/cgroup";

// ReadFile goes by a file's size, which the kernel's own files do not give.
std::string Get(const Path& file) {
  const Fd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  return std::string(ReadSome(fd.get()).value_or(""));
}

std::optional<Path> FindOwnGroup() {
  if (!Exists(Path(kMountPoint) / "cgroup.controllers")) return std::nullopt;
  const std::string text = Get("/proc/self/cgroup");
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::ConsumePrefix(&line, "0::")) {
      return RealPath(absl::StrCat(kMountPoint, line));
    }
  }
  return std::nullopt;
}

// To delegate a group is to give it to a user. Root owns every group, so it
// goes by the mark that systemd leaves.
bool IsDelegated(const Path& group) {
  if (!IsWithin(group, kMountPoint)) return false;
  struct stat info{};
  if (geteuid() != 0) {
    return stat(group.c_str(), &info) == 0 && info.st_uid == geteuid();
  }
  char mark = 0;
  return (getxattr(group.c_str(), "trusted.delegate", &mark, 1) == 1 ||
          getxattr(group.c_str(), "user.delegate", &mark, 1) == 1) &&
         mark == '1';
}

absl::Status Set(const Path& file, absl::string_view value) {
  const Fd fd(open(file.c_str(), O_WRONLY | O_CLOEXEC));
  if (write(fd.get(), value.data(), value.size()) > 0) return absl::OkStatus();
  return SystemError(absl::StrCat("writing ", value, " to ", file.native()));
}

// Moves this process to a child of its group.
absl::Status Vacate(const Path& group) {
  if (!IsDelegated(group) ||
      Get(group / "cgroup.procs") != absl::StrCat(getpid(), "\n")) {
    return absl::NotFoundError("no cgroup is delegated to the service alone");
  }
  // systemd could not start the service again while any of its work ran.
  if (group.extension() == ".service") {
    return absl::NotFoundError(
        "the unit needs DelegateSubgroup=, of systemd 254 or later");
  }
  const Path leaf = group / "service";
  mkdir(leaf.c_str(), S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
  return Set(leaf / "cgroup.procs", "0");
}

}  // namespace

int64_t UsableMemoryBytes() {
  int64_t least = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (Path group = FindOwnGroup().value_or("/"); IsWithin(group, kMountPoint);
       group = group.parent_path()) {
    int64_t most = 0;
    if (absl::SimpleAtoi(Get(group / "memory.max"), &most)) {
      least = std::min(least, most);
    }
  }
  return least;
}

absl::StatusOr<Path> ClaimCgroup() {
  std::optional<Path> group = FindOwnGroup();
  if (!group) return absl::NotFoundError("the machine does not use cgroup v2");
  if (group->filename() == "service" && IsDelegated(group->parent_path())) {
    group = group->parent_path();
  } else {
    RETURN_IF_ERROR(Vacate(*group));
  }
  RETURN_IF_ERROR(Set(*group / "cgroup.subtree_control", "+memory +pids"));
  // A keeper that was killed has left its group. One in use cannot be removed.
  for (const Path& child : ListDirectory(*group)) {
    if (child.filename().native().starts_with(kCgroupPrefix)) {
      rmdir(child.c_str());
    }
  }
  return *group;
}

}  // namespace grokd::process
