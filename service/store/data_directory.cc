#include "service/store/data_directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "service/base/status_macros.h"

namespace grokd::store {
namespace {

// A service that has just been killed takes a moment to let go.
constexpr absl::Duration kServicePatience = absl::Milliseconds(300);

bool Eventually(absl::FunctionRef<bool()> succeeds, absl::Duration patience) {
  const absl::Time deadline = absl::Now() + patience;
  while (!succeeds()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(2));
  }
  return true;
}

}  // namespace

// A lockf lock belongs to one process, so no child holds it after a crash.
absl::StatusOr<DataDirectory> ClaimDataDirectory(const Path& path) {
  RETURN_IF_ERROR(MakePrivateDirectory(path));
  const Path real = RealPath(path).value_or(path);
  ASSIGN_OR_RETURN(Fd service,
                   OpenRegularFile(real / "grokd.lock", O_RDWR | O_CREAT));
  if (!Eventually([&] { return lockf(service.get(), F_TLOCK, 0) == 0; },
                  kServicePatience)) {
    return absl::AlreadyExistsError(
        absl::StrCat("another grokd is already using ", real.native(),
                     "; stop it, or choose another --data_dir"));
  }
  return DataDirectory{real, std::move(service)};
}

}  // namespace grokd::store
