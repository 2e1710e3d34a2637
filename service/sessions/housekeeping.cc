#include "service/sessions/housekeeping.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <vector>

#include "absl/time/clock.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/sessions/lookup.h"
#include "service/store/batch_table.h"
#include "service/store/turn_table.h"

namespace grokd::sessions {
namespace {

// Few enough that a sweep does not hold up live turns' commits.
constexpr int kTurnsPerSweep = 50;
constexpr absl::Duration kLongestSweepInterval = absl::Minutes(1);

bool IsInUse(store::Snapshot& snapshot, const std::string& cwd) {
  bool is_in_use = false;
  store::ScanSessions(snapshot, {.cwd = cwd}, INT64_MAX, [&](const auto&) {
    is_in_use = true;
    return false;
  });
  // A failed read finds nothing, which is no reason to delete.
  return is_in_use || !snapshot.db().ok();
}

// Returns whether there may be more to expire.
bool Sweep(store::Transaction& transaction, absl::Time cutoff) {
  const std::vector<store::SessionKey> expired =
      store::DeleteTurnsEndedBefore(transaction, cutoff, kTurnsPerSweep);
  store::Appender& logs = transaction.logs();
  for (const store::SessionKey key : std::set(expired.begin(), expired.end())) {
    logs.Expire(
        key,
        store::OldestTurnCursor(transaction, key).value_or(logs.Last(key)));
  }
  logs.Expire(store::kFeed,
              store::LastEventBefore(transaction, store::kFeed, cutoff));
  return expired.size() == kTurnsPerSweep;
}

Task<absl::Status> FinishDeletions(const Runtime& runtime) {
  using Rows = std::vector<store::SessionRow>;
  CO_ASSIGN_OR_RETURN(
      const Rows discarded,
      co_await runtime.store.Read([](store::Snapshot& snapshot) {
        return absl::StatusOr<Rows>(store::ListDiscarded(snapshot));
      }));
  absl::Status status;
  for (const store::SessionRow& row : discarded) {
    status.Update(co_await RemoveFiles(runtime, row));
  }
  co_return status;
}

}  // namespace

Task<absl::Status> RemoveFiles(const Runtime& runtime,
                               const store::SessionRow& row) {
  const grok::Thread thread = ThreadOf(row.session);
  CO_RETURN_IF_ERROR(co_await runtime.cli.Delete(thread));
  if (runtime.cli.installation().IsWorkspace(thread.cwd)) {
    CO_RETURN_IF_ERROR(
        co_await runtime.store.Read([&](store::Snapshot& snapshot) {
          return IsInUse(snapshot, thread.cwd) ? absl::OkStatus()
                                               : RemoveTree(thread.cwd);
        }));
  }
  co_return co_await runtime.store.Write([&](store::Transaction& transaction) {
    store::ForgetDiscarded(transaction, row.key);
    return absl::OkStatus();
  });
}

absl::Duration SweepInterval(absl::Duration retention) {
  if (retention == absl::InfiniteDuration()) return retention;
  return std::min(retention / 4, kLongestSweepInterval);
}

Task<> KeepHouse(Runtime runtime, absl::Duration retention, Flag& stop) {
  const absl::Status deleted = co_await FinishDeletions(runtime);
  if (!deleted.ok()) LogError("delete_failed", {{"error", deleted.message()}});
  if (retention == absl::InfiniteDuration()) co_return;

  while (!stop.is_set()) {
    const absl::StatusOr<bool> has_more =
        co_await runtime.store.Write([&](store::Transaction& transaction) {
          return absl::StatusOr<bool>(
              Sweep(transaction, absl::Now() - retention));
        });
    if (has_more.value_or(false) || stop.is_set()) continue;
    co_await WaitFor(runtime.loop, After(SweepInterval(retention)), stop);
  }
}

}  // namespace grokd::sessions
