// The hosts of a cluster, and what each owns. Only PostgreSQL has them, so with
// SQLite call nothing here but RequireHere.

#ifndef SERVICE_STORE_TABLES_HOST_TABLE_H_
#define SERVICE_STORE_TABLES_HOST_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "service/store/store.h"
#include "service/store/tables/turn_table.h"

namespace grokd::store {

// What Appender::NoteChange calls this table. No log has this key.
inline constexpr int64_t kHostsChanged = -1;

struct HostRow {
  std::string name;
  int64_t epoch = 0;
  bool is_live = false;  // Its lease has not run out.
  absl::Time renewed;
  // Absent while it starts, and empty if it has no TCP port.
  std::optional<std::string> address;
  std::string certificate;  // PEM. Empty without TLS.
  std::string secret;
  std::string token_digest;  // Of its owner's token.
};

std::optional<HostRow> FindHost(Snapshot& snapshot, absl::string_view name);
std::vector<HostRow> ListHosts(Snapshot& snapshot);

// Tells the other hosts of this one's `address`, `certificate` and
// `token_digest`.
void Advertise(Transaction& transaction, const HostRow& host);

// What can belong to a host, each by the name that callers know it by.
enum class Owned { kSession, kTurnRequest, kJob, kJobRequest, kSchedule };
std::optional<HostRow> FindOwner(Snapshot& snapshot, Owned kind,
                                 absl::string_view name);

// An error unless `owner` is this host, or is empty. The edge takes such an
// error as a sign to forward the call: see IsMisrouted.
absl::Status RequireHere(Snapshot& snapshot, absl::string_view owner);
bool IsMisrouted(const absl::Status& status);
absl::Status NoSuchHost(absl::string_view name);

struct Holdings {
  int64_t sessions = 0;
  int64_t running_turns = 0;
  int64_t queued_turns = 0;
  int64_t jobs = 0;
  int64_t schedules = 0;
};
Holdings CountHoldings(Snapshot& snapshot, absl::string_view name);

// What was under way on a host.
struct Unfinished {
  std::vector<TurnKey> turns;     // That run.
  std::vector<std::string> jobs;  // That run, or that StartJob waits for.
};

// Gives all that a host owns to this one, and removes it. A host whose lease
// has not run out is refused.
absl::StatusOr<Unfinished> TakeOver(Transaction& transaction,
                                    absl::string_view name);

}  // namespace grokd::store

#endif  // SERVICE_STORE_TABLES_HOST_TABLE_H_
