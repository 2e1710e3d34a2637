#include "service/store/sql/lease.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/store/sql/database.h"
#include "service/store/sql/locks.h"
#include "service/store/sql/migration.h"
#include "service/store/sql/schema.h"

namespace grokd::store {
namespace {

constexpr size_t kMaxNameBytes = 63;
constexpr size_t kSuffixBytes = 6;

constexpr absl::Duration kLongestRenewalInterval = absl::Seconds(1);
constexpr absl::Duration kRetryInterval = absl::Milliseconds(100);

// A keeper takes up to two seconds to end its tree.
constexpr absl::Duration kLongestMargin = absl::Seconds(3);

// A host that has missed this many renewals may not hold others up.
constexpr int kRenewalsToSilence = 3;

// Ends the transactions of hosts that have fallen silent. The server's own
// timeouts miss a client that was stopped in the middle of a pipeline.
constexpr absl::string_view kEvictSilentHosts = R"sql(
    SELECT pg_terminate_backend(pid) FROM hosts JOIN pg_stat_activity
      ON application_name = left('grokd ' || encode(name, 'escape'), 63)
    WHERE renewed < clock_timestamp() - ? * interval '1 microsecond'
      AND datname = current_database() AND usename = current_user
      AND xact_start IS NOT NULL AND wait_event_type = 'Client')sql";

std::string MachineName() {
  std::array<char, kMaxNameBytes - kSuffixBytes + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return IsHostName(name.data()) ? name.data() : "host";
}

// The machine's name, with a number if another directory has that.
std::string UnusedName(Connection& db) {
  std::string name = MachineName();
  for (int number = 2;
       db.QueryInt("SELECT 1 FROM hosts WHERE name = ?", {name}); ++number) {
    name = absl::StrCat(MachineName(), "-", number);
  }
  return name;
}

absl::StatusOr<std::string> ChooseName(Connection& db,
                                       const Lease::Options& options) {
  Rows known = db.Query("SELECT name FROM hosts WHERE directory = ?",
                        {options.directory});
  if (!known.Next())
    return options.name.empty() ? UnusedName(db) : options.name;
  if (options.name.empty() || options.name == known.Bytes(0)) {
    return std::string(known.Bytes(0));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("this data directory is the host ", known.Bytes(0),
                   "; leave --host out, or choose another --data_dir"));
}

// A lease that has not run out is over if its connection has closed, and its
// process has let go of the directory, as after a crash.
absl::Status CheckFree(Connection& db, const std::string& name,
                       const std::string& directory) {
  Rows holder = db.Query(
      "SELECT directory != ?2, expires > clock_timestamp() AND"
      "  EXISTS (SELECT FROM pg_stat_activity WHERE pid = backend)"
      " FROM hosts WHERE name = ?1 FOR UPDATE",
      {name, directory});
  if (!holder.Next()) return absl::OkStatus();
  if (holder.Int(0) != 0) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the host ", name, " has another data directory; choose another ",
        "--host, and if that directory is lost, call MoveHost"));
  }
  if (holder.Int(1) == 0) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat(
      "another process is the host ", name,
      "; if this data directory is a copy, remove its file host_id"));
}

}  // namespace

int64_t BeginEpoch(Connection& db, absl::string_view name) {
  db.Execute(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
      " WHERE application_name = left('grokd ' || encode(?, 'escape'), 63)"
      " AND datname = current_database() AND usename = current_user"
      " AND xact_start IS NOT NULL",
      {name});
  return db
      .QueryInt(
          "INSERT INTO fences VALUES (?, 1, 0) ON CONFLICT (name)"
          " DO UPDATE SET epoch = fences.epoch + 1, commits = 0"
          " RETURNING epoch",
          {name})
      .value_or(0);
}

bool IsHostName(absl::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
         });
}

absl::StatusOr<std::unique_ptr<Lease>> Lease::Take(Options options) {
  PostgresConnection db(options.url, /*host=*/"");
  RETURN_IF_ERROR(Migrate(db, Migrations()));
  db.Execute("BEGIN");
  Acquire(db, Lock::kMembership);
  ASSIGN_OR_RETURN(const std::string name, ChooseName(db, options));
  RETURN_IF_ERROR(CheckFree(db, name, options.directory));

  std::unique_ptr<Lease> lease(new Lease(std::move(options), name));
  lease->deadline_ = lease->NextDeadline();
  lease->local_address_ = db.LocalAddress();
  const int64_t epoch = BeginEpoch(db, name);
  db.Execute(
      "INSERT INTO hosts (name) VALUES (?) ON CONFLICT (name) DO NOTHING",
      {name});
  db.Execute(
      "UPDATE hosts SET directory = ?, epoch = ?, secret = ?, address = NULL,"
      "  backend = pg_backend_pid(), renewed = clock_timestamp(),"
      "  expires = clock_timestamp() + ? * interval '1 microsecond'"
      " WHERE name = ?",
      {lease->options_.directory, epoch, lease->secret_,
       absl::ToInt64Microseconds(lease->duration()), name});
  db.Execute("COMMIT");
  RETURN_IF_ERROR(db.TakeError());
  lease->epoch_ = epoch;
  RETURN_IF_ERROR(lease->Renew());
  lease->renewer_ = std::thread(&Lease::KeepRenewing, lease.get());
  lease->watcher_ = std::thread(&Lease::Watch, lease.get());
  return lease;
}

Lease::Lease(Options options, std::string name)
    : options_(std::move(options)),
      db_(options_.url, std::move(name)),
      secret_(NewSecret()) {}

Lease::~Lease() {
  const auto finish = [&](Phase phase, std::thread& thread) {
    {
      const std::lock_guard lock(mutex_);
      phase_ = phase;
    }
    changed_.notify_all();
    if (thread.joinable()) thread.join();
  };
  finish(Phase::kReleasing, renewer_);
  finish(Phase::kReleased, watcher_);
}

absl::Status Lease::Obstacle() const {
  const std::lock_guard lock(mutex_);
  return loss_.ok() ? outage_ : loss_;
}

bool Lease::is_lost() const {
  const std::lock_guard lock(mutex_);
  return !loss_.ok();
}

void Lease::Forfeit(const absl::Status& why) {
  const std::lock_guard lock(mutex_);
  loss_.Update(Error(reason::kStoreUnavailable,
                     absl::StrCat("the host ", name(),
                                  " has lost its lease: ", why.message())));
  changed_.notify_all();
}

absl::Duration Lease::RenewalInterval() const {
  return std::min(duration() / 8, kLongestRenewalInterval);
}

absl::Duration Lease::UsablePart(absl::Duration duration) {
  return duration - std::min(duration / 4, kLongestMargin);
}

Deadline Lease::NextDeadline() const {
  return SystemClock().After(UsablePart(duration()));
}

void Lease::KeepRenewing() {
  std::unique_lock lock(mutex_);
  while (!changed_.wait_until(
      lock,
      SystemClock().After(outage_.ok() ? RenewalInterval() : kRetryInterval),
      [&] { return phase_ != Phase::kHeld || !loss_.ok(); })) {
    lock.unlock();
    const absl::Status status = Renew();
    lock.lock();
    if (status.ok() == outage_.ok()) continue;
    outage_ = AsOutage(status);
    if (status.ok()) {
      LogInfo("database_back");
    } else {
      LogError("database_away", {{"error", status.message()}});
    }
  }
  if (!loss_.ok() || !outage_.ok() || keeps_until_expiry_) return;
  lock.unlock();
  db_.Execute(
      "UPDATE hosts SET expires = clock_timestamp()"
      " WHERE name = ? AND epoch = ?",
      {name(), epoch_});
  db_.TakeError().IgnoreError();
}

absl::Status Lease::Renew() {
  const Deadline deadline = NextDeadline();
  db_.Execute(
      kEvictSilentHosts,
      {absl::ToInt64Microseconds(kRenewalsToSilence * RenewalInterval())});
  const bool is_ours =
      db_.QueryInt(
             "UPDATE hosts"
             " SET backend = pg_backend_pid(), renewed = clock_timestamp(),"
             "  expires = clock_timestamp() + ? * interval '1 microsecond'"
             " WHERE name = ? AND epoch = ? AND expires > clock_timestamp()"
             " RETURNING 1",
             {absl::ToInt64Microseconds(duration()), name(), epoch_})
          .has_value();
  RETURN_IF_ERROR(db_.TakeError());
  if (!is_ours) Forfeit(absl::AbortedError("it has expired in the database"));
  const std::lock_guard lock(mutex_);
  deadline_ = deadline;
  return absl::OkStatus();
}

void Lease::Watch() {
  std::unique_lock lock(mutex_);
  while (phase_ != Phase::kReleased && loss_.ok() &&
         !SystemClock().HasPassed(deadline_)) {
    changed_.wait_until(lock, Deadline(deadline_));
  }
  if (phase_ == Phase::kReleased) return;
  lock.unlock();
  Forfeit(absl::AbortedError("it could not be renewed in time"));
  options_.on_lost(Obstacle());
}

}  // namespace grokd::store
