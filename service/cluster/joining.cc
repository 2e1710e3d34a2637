#include "service/cluster/joining.h"

#include <linux/close_range.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/process/keeper_folders.h"
#include "service/store/data_directory.h"
#include "service/store/sql/copy.h"
#include "service/store/sql/database.h"

namespace grokd::cluster {
namespace {

constexpr char kIdentityFile[] = "host_id";
constexpr absl::Duration kRetryInterval = absl::Milliseconds(200);

std::atomic<bool> stays_gone = false;

// Found early: once an upgrade has replaced the file, the link names none.
const Path& Program() {
  static const Path* const program =
      new Path(RealPath("/proc/self/exe").value_or(""));
  return *program;
}

// The file is written once the database has been reached, so that a mistake in
// a new host's URL is an error and not a wait.
absl::StatusOr<std::string> IdentifyDirectory(const Settings& settings,
                                              const Path& data_dir) {
  const Path file = data_dir / kIdentityFile;
  if (!Exists(file)) {
    store::PostgresConnection db(settings.url, /*host=*/"");
    db.Execute("SELECT 1");
    RETURN_IF_ERROR(db.TakeError());
    RETURN_IF_ERROR(WritePrivateFile(file, NewUuid() + "\n"));
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  return std::string(absl::StripAsciiWhitespace(text));
}

// Were it served again, its queued turns and schedules would run twice.
absl::Status Retire(const Path& file) {
  for (const char* suffix : {"", "-wal", "-shm"}) {
    const std::string from = file.native() + suffix;
    const std::string to = absl::StrCat(file.native(), ".copied", suffix);
    if (Exists(from) && std::rename(from.c_str(), to.c_str()) != 0) {
      return SystemError(from);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckKindOfStore(const Path& data_dir, bool is_in_cluster) {
  const Path file = store::DatabaseIn(data_dir);
  if (is_in_cluster && Exists(file)) {
    return absl::FailedPreconditionError(
        absl::StrCat(file.native(),
                     " is a SQLite store; bring it along with --copy_store, "
                     "or else move it away or choose another --data_dir"));
  }
  if (!is_in_cluster && !Exists(file) && Exists(data_dir / kIdentityFile)) {
    return absl::FailedPreconditionError(
        absl::StrCat(data_dir.native(),
                     " is a host of a cluster; give --database, or "
                     "choose another --data_dir"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<store::Lease>> Join(
    const Settings& settings, const Path& data_dir,
    std::vector<std::string> command) {
  // Nothing is running yet that would have to be drained.
  const auto leave = [](int /*signal*/) { _exit(EXIT_SUCCESS); };
  const auto earlier = command.empty() ? SIG_DFL : std::signal(SIGTERM, leave);
  const absl::Cleanup restore = [&] { std::signal(SIGTERM, earlier); };
  Program();
  ASSIGN_OR_RETURN(const std::string directory,
                   IdentifyDirectory(settings, data_dir));
  const store::Lease::Options options{
      settings.url, settings.host, directory, settings.lease,
      [command, data_dir](const absl::Status& why) {
        process::CancelKeepersIn(process::RelaysIn(data_dir));
        StartOver(command, why);
      }};

  // By then the lease of a process that has died is over.
  Deadline patience = SystemClock().After(settings.lease * 1.1);
  for (absl::Status logged;; absl::SleepFor(kRetryInterval)) {
    auto lease = store::Lease::Take(options);
    const absl::Status& status = lease.status();
    if (lease.ok()) {
      LogInfo("joined",
              {{"host", (*lease)->name()}, {"epoch", (*lease)->epoch()}});
    }
    if (store::IsOutage(status) && !command.empty()) {
      patience = SystemClock().After(settings.lease * 1.1);
    } else if (!absl::IsAborted(status) || SystemClock().HasPassed(patience)) {
      return lease;
    }
    if (std::exchange(logged, status) != status) {
      LogError("waiting_to_join", {{"error", status.message()}});
    }
  }
}

void StartOver(std::vector<std::string> command, const absl::Status& why) {
  LogError("lease_lost", {{"error", why.message()}});
  if (command.empty() || stays_gone) _exit(EXIT_FAILURE);
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  execv(Program().c_str(), argv.data());
  LogError("failed", {{"error", SystemError(Program().native()).message()}});
  _exit(EXIT_FAILURE);
}

void DisableRestart() { stays_gone = true; }

absl::Status CopyStore(const Settings& settings, const Path& data_dir) {
  const Path file = store::DatabaseIn(data_dir);
  if (!Exists(file)) {
    return absl::NotFoundError(absl::StrCat(
        "there is no store at ", file.native(), "; check --data_dir"));
  }
  ASSIGN_OR_RETURN(const store::DataDirectory data,
                   store::ClaimDataDirectory(data_dir));
  ASSIGN_OR_RETURN(const auto lease, Join(settings, data.path, /*command=*/{}));
  ASSIGN_OR_RETURN(const int64_t rows, store::CopyToPostgres(file, *lease));
  RETURN_IF_ERROR(Retire(file));
  LogInfo("copied", {{"rows", rows}, {"host", lease->name()}});
  return absl::OkStatus();
}

}  // namespace grokd::cluster
