#include "service/schedules/tick.h"

#include "service/base/status_macros.h"
#include "service/store/tables/queue_table.h"

namespace grokd::schedules {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);

absl::StatusOr<bool> IsBusy(store::Snapshot& snapshot) {
  return store::CountRunning(snapshot) + store::CountQueued(snapshot) > 0;
}

}  // namespace

Task<absl::Status> Tick(const turns::Runtime& runtime, Scheduler& scheduler,
                        Flag& stop) {
  while (!stop.is_set()) {
    CO_RETURN_IF_ERROR(co_await scheduler.FireDue(stop));
    CO_ASSIGN_OR_RETURN(const bool is_busy,
                        co_await runtime.store.Read(IsBusy));
    if (!is_busy) break;
    const absl::StatusOr<std::string> version = co_await runtime.cli.Version();
    CO_RETURN_IF_ERROR(version.status());
    if (stop.is_set()) break;
    co_await WaitFor(runtime.loop, runtime.loop.After(kPollInterval), stop);
  }
  co_return absl::OkStatus();
}

}  // namespace grokd::schedules
