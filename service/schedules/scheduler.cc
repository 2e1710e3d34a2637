#include "service/schedules/scheduler.h"

#include <algorithm>
#include <optional>

#include "service/async/retry.h"
#include "service/base/log.h"
#include "service/base/times.h"
#include "service/sessions/housekeeper.h"
#include "service/store/tables/schedule_table.h"

namespace grokd::schedules {
namespace {

// Timers follow the monotonic clock, which knows of neither a jump nor a
// suspend. So the time of day is looked at this often, and the store is not.
constexpr absl::Duration kLongestSleep = absl::Seconds(5);

// Keeps a transaction short, so that a crowd of slots delays no other write.
constexpr int kSlotsPerTransaction = 32;

}  // namespace

Task<absl::Status> Scheduler::FireDue(const Flag& stop,
                                      absl::Time awake_since) {
  const auto fire = [&](store::Transaction& transaction) {
    const absl::Time deadline = runner_.EndOverdue(transaction);
    const absl::Time due =
        std::min(deadline, FireSome(transaction, awake_since));
    // In the order of the commits, as the calls of Expect are.
    transaction.OnCommit([this, due] { due_ = due; });
    return absl::OkStatus();
  };
  while (due_ <= loop_.Now() && !stop.is_set()) {
    CO_RETURN_IF_ERROR(co_await store_.Write(fire));
  }
  co_return absl::OkStatus();
}

Task<> Scheduler::Run(Flag& stop) {
  absl::Time awake_since = loop_.Now();
  const auto fire = [&] { return FireDue(stop, awake_since); };
  Flag& has_new_deadline = runner_.has_new_deadline();
  while (!stop.is_set()) {
    if (has_new_deadline.is_set()) due_ = absl::InfinitePast();
    has_new_deadline.Clear();
    const LogNewErrors log("cannot_fire_schedules");
    (co_await Retry(loop_, stop, fire, log)).IgnoreError();
    awake_since = absl::InfinitePast();
    if (stop.is_set() || has_new_deadline.is_set()) continue;
    const Deadline next =
        due_ == absl::InfiniteFuture()
            ? kNever
            : loop_.After(std::min(due_ - loop_.Now(), kLongestSleep));
    co_await WaitFor(loop_, next, due_moved_, has_new_deadline, stop);
  }
}

void Scheduler::Expect(absl::Time time) {
  if (time >= due_) return;
  due_ = time;
  due_moved_.Notify();
}

Task<> Scheduler::KeepHouse(absl::Duration retention, Flag& stop) {
  const auto sweep = [&](store::Transaction& transaction) {
    store::DeleteRunsEndedBefore(transaction, transaction.now() - retention);
    return absl::OkStatus();
  };
  while (retention != absl::InfiniteDuration() && !stop.is_set()) {
    const absl::Status status = co_await store_.Write(sweep);
    if (!status.ok()) LogError("delete_failed", {{"error", status.message()}});
    if (stop.is_set()) break;
    co_await WaitFor(loop_, loop_.After(sessions::SweepInterval(retention)),
                     stop);
  }
}

absl::Time Scheduler::FireSome(store::Transaction& transaction,
                               absl::Time awake_since) {
  for (int fired = 0;; ++fired) {
    std::optional<store::ScheduleRow> row = store::FindNextDue(transaction);
    if (!row) return absl::InfiniteFuture();
    const absl::Time due = FromProto(row->schedule.next_time());
    if (due > transaction.now() || fired == kSlotsPerTransaction) return due;
    runner_.Fire(transaction, *row, awake_since);
    store::SaveSchedule(transaction, *row);
  }
}

}  // namespace grokd::schedules
