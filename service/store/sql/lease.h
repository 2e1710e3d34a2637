#ifndef SERVICE_STORE_SQL_LEASE_H_
#define SERVICE_STORE_SQL_LEASE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "service/async/loop.h"
#include "service/store/sql/postgres_connection.h"
#include "service/store/sql/postgres_url.h"

namespace grokd::store {

// 1 to 63 ASCII letters, digits, dots, dashes and underscores.
bool IsHostName(absl::string_view name);

// Ends a host's epoch, so that nothing more of it can commit. Returns the next.
int64_t BeginEpoch(Connection& db, absl::string_view name);

// A process's right to be one host of a cluster. Any thread may use it.
//
// Each taking of a name has a new epoch, which every write checks. Other hosts
// judge the lease by the database's clock. This one gives it up a little
// earlier, by its own, so it needs no database to find out.
class Lease {
 public:
  struct Options {
    PostgresUrl url;
    // If empty, the name that `directory` has had, or else the machine's.
    std::string name;
    // What tells this data directory from every other. A name belongs to one
    // directory, in which its earlier turns are found.
    std::string directory;
    absl::Duration duration;
    // Called once, on another thread. It must end all that the host runs.
    std::function<void(const absl::Status& why)> on_lost;
  };

  // Migrates the database, and takes a name. If the error IsOutage, or is
  // ABORTED because an earlier process may still have the name, try again.
  static absl::StatusOr<std::unique_ptr<Lease>> Take(Options options);

  // Gives the name up, so that other hosts know at once.
  ~Lease();

  // Makes the destructor leave the lease to run out, because turns go on for
  // the host's next process. That can still take the name at once.
  void KeepUntilExpiry() { keeps_until_expiry_ = true; }

  // How long after its last renewal a lease is given up, which leaves time for
  // all that the host runs to end before another host can take it over.
  static absl::Duration UsablePart(absl::Duration duration);

  // Why the database should not be tried now, if so.
  absl::Status Obstacle() const;
  bool is_lost() const;
  // Gives it up as lost.
  void Forfeit(const absl::Status& why);

  const PostgresUrl& url() const { return options_.url; }
  const std::string& name() const { return db_.host(); }
  int64_t epoch() const { return epoch_; }
  absl::Duration duration() const { return options_.duration; }
  // What other hosts show to call this one.
  const std::string& secret() const { return secret_; }
  // The IP address from which the database is reached, if it has one.
  const std::string& local_address() const { return local_address_; }

 private:
  Lease(Options options, std::string name);

  absl::Duration RenewalInterval() const;
  Deadline NextDeadline() const;
  void KeepRenewing();
  absl::Status Renew();
  void Watch();

  const Options options_;
  PostgresConnection db_;
  const std::string secret_;
  int64_t epoch_ = 0;
  std::atomic<bool> keeps_until_expiry_ = false;
  std::string local_address_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Deadline deadline_;
  absl::Status outage_;
  absl::Status loss_;
  enum class Phase { kHeld, kReleasing, kReleased };
  Phase phase_ = Phase::kHeld;

  // Renewing can block on the network, so another thread keeps the time.
  std::thread renewer_;
  std::thread watcher_;
};

}  // namespace grokd::store

#endif  // SERVICE_STORE_SQL_LEASE_H_
