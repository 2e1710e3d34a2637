#include "service/sessions/housekeeper.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <utility>

#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/sessions/lookup.h"
#include "service/store/log/batch_table.h"
#include "service/store/tables/turn_table.h"

namespace grokd::sessions {
namespace {

using store::SessionRow;
using store::Transaction;

// Few enough that a sweep does not hold up live turns' commits.
constexpr int kTurnsPerSweep = 50;
constexpr absl::Duration kLongestSweepInterval = absl::Minutes(1);

// Each runs the CLI, and --max_live_turns does not count it.
constexpr int kMaxRemovalsAtOnce = 4;

bool IsInUse(store::Snapshot& snapshot, const std::string& cwd) {
  bool is_in_use = false;
  store::ScanSessions(snapshot, {.cwd = cwd}, INT64_MAX,
                      [&](const auto& /*row*/, const auto& /*terms*/) {
                        is_in_use = true;
                        return false;
                      });
  return is_in_use;
}

struct Swept {
  bool has_more = false;
  std::vector<SessionRow> deleted;
};

Swept Sweep(Transaction& transaction, Ledger& ledger, absl::Time cutoff) {
  const std::vector<store::SessionKey> expired =
      store::DeleteTurnsEndedBefore(transaction, cutoff, kTurnsPerSweep);
  Swept swept{.has_more = expired.size() == kTurnsPerSweep};
  store::Appender& logs = transaction.logs();
  for (const store::SessionKey key : std::set(expired.begin(), expired.end())) {
    const std::optional<int64_t> oldest =
        store::OldestTurnCursor(transaction, key);
    logs.Expire(key, oldest.value_or(logs.Last(key)));
    if (oldest || !store::GetTerms(transaction, key).is_disposable) continue;
    SessionRow row = store::GetSession(transaction, key);
    const auto remove = [&](Transaction& part) {
      return ledger.Delete(part, row).ok();
    };
    if (transaction.Attempt(remove)) swept.deleted.push_back(std::move(row));
  }
  logs.Expire(store::kFeed,
              store::LastEventBefore(transaction, store::kFeed, cutoff));
  return swept;
}

}  // namespace

absl::Duration SweepInterval(absl::Duration retention) {
  if (retention == absl::InfiniteDuration()) return retention;
  return std::min(retention / 4, kLongestSweepInterval);
}

Task<absl::Status> Housekeeper::RemoveFiles(const SessionRow& row) {
  co_await pool_.End(row.session.grok_thread_id());
  while (removals_ >= kMaxRemovalsAtOnce) {
    co_await WaitFor(runtime_.loop, kNever, removal_ended_);
  }
  ++removals_;
  const absl::Status status = co_await RemoveFilesNow(row);
  --removals_;
  removal_ended_.Notify();
  co_return status;
}

Task<> Housekeeper::Run(absl::Duration retention, Flag& stop) {
  Loop& loop = runtime_.loop;
  // A write, so that it comes before that of any fork, whose copy is listed
  // too.
  std::vector<SessionRow> discarded;
  const absl::Status listed =
      co_await runtime_.store.Write([&](Transaction& transaction) {
        discarded = store::ListDiscarded(transaction);
        return absl::OkStatus();
      });
  if (listed.ok()) co_await RemoveFilesOfAll(std::move(discarded));

  const auto sweep = [&](Transaction& transaction) -> absl::StatusOr<Swept> {
    return Sweep(transaction, ledger_, transaction.now() - retention);
  };
  while (retention != absl::InfiniteDuration() && !stop.is_set()) {
    absl::StatusOr<Swept> swept = co_await runtime_.store.Write(sweep);
    if (swept.ok()) co_await RemoveFilesOfAll(std::move(swept->deleted));
    if ((swept.ok() && swept->has_more) || stop.is_set()) continue;
    co_await WaitFor(loop, loop.After(SweepInterval(retention)), stop);
  }
}

Task<absl::Status> Housekeeper::RemoveFilesNow(const SessionRow& row) {
  const grok::Conversation conversation = ConversationOf(row.session);
  const Path& cwd = conversation.cwd;
  std::string source_id;
  bool is_cwd_unused = false;
  CO_RETURN_IF_ERROR(
      co_await runtime_.store.Read([&](store::Snapshot& snapshot) {
        const auto source =
            store::FindSession(snapshot, row.session.forked_from());
        if (source) source_id = source->session.grok_thread_id();
        is_cwd_unused = !IsInUse(snapshot, cwd);
        return absl::OkStatus();
      }));
  CO_RETURN_IF_ERROR(
      co_await runtime_.cli.Delete(conversation, source_id, is_cwd_unused));
  if (is_cwd_unused && runtime_.directories.IsManaged(cwd)) {
    CO_RETURN_IF_ERROR(
        co_await runtime_.loop.Offload([&] { return RemoveTree(cwd); }));
  }
  co_return co_await runtime_.store.Write([&](Transaction& transaction) {
    store::ForgetDiscarded(transaction, row.key);
    return absl::OkStatus();
  });
}

Task<> Housekeeper::RemoveFilesOfAll(std::vector<SessionRow> rows) {
  for (const SessionRow& row : rows) {
    const absl::Status status = co_await RemoveFiles(row);
    if (!status.ok()) LogError("delete_failed", {{"error", status.message()}});
  }
}

}  // namespace grokd::sessions
