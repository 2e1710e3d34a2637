#include "service/http/metrics_page.h"

#include <optional>

#include "service/metrics/metrics.h"
#include "service/store/tables/job_table.h"
#include "service/store/tables/queue_table.h"

namespace grokd::http {
namespace {

absl::StatusOr<metrics::Load> ReadLoad(store::Snapshot& snapshot) {
  return metrics::Load{store::CountQueued(snapshot),
                       store::CountRunning(snapshot),
                       store::CountRunningJobs(snapshot)};
}

}  // namespace

rpc::Method MetricsPage(store::Store& store) {
  return {
      rpc::Permission::kRead, [&store](rpc::Call& call) -> Task<absl::Status> {
        const absl::StatusOr<metrics::Load> load =
            co_await store.Read(ReadLoad);
        call.Reply(absl::Cord(
            metrics::Render(load.ok() ? std::optional(*load) : std::nullopt)));
        co_return absl::OkStatus();
      }};
}

}  // namespace grokd::http
