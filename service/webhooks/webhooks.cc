#include "service/webhooks/webhooks.h"

#include <cstdint>
#include <string>

#include "service/base/status_macros.h"
#include "service/sessions/queries.h"
#include "service/store/log/batch_table.h"
#include "service/store/tables/webhook_table.h"

namespace grokd::webhooks {
namespace {

constexpr absl::Duration kResubscribeInterval = absl::Seconds(1);

absl::StatusOr<int64_t> ReadFeedEnd(store::Snapshot& snapshot) {
  return store::GetLogRange(snapshot, store::kFeed).last;
}

}  // namespace

Task<absl::Status> Webhooks::Start() {
  if (options_.receivers.empty()) co_return absl::OkStatus();
  const auto add = [&](store::Transaction& transaction) {
    for (const Receiver& receiver : options_.receivers) {
      store::AddWebhook(transaction, receiver.name);
    }
    return absl::StatusOr<std::string>(transaction.host());
  };
  CO_ASSIGN_OR_RETURN(const std::string host, co_await store_.Write(add));
  http_.emplace(loop_, options_.timeout, options_.ca_file);
  for (const Receiver& receiver : options_.receivers) {
    loop_.Spawn(RunCourier(couriers_.emplace_back(
        loop_, *http_, receiver,
        Outbox(store_, receiver, host, options_.timeout), options_.backoff)));
  }
  loop_.Spawn(WatchFeed());
  co_return absl::OkStatus();
}

Task<> Webhooks::Finish(Flag& stop) {
  for (Courier& courier : couriers_) courier.Finish();
  while (running_ > 0 && !stop.is_set()) {
    co_await WaitFor(loop_, kNever, courier_ended_, stop);
  }
}

Task<> Webhooks::Close() {
  closed_.Set();
  if (http_) http_->Close();
  while (running_ > 0) co_await WaitFor(loop_, kNever, courier_ended_);
}

Task<> Webhooks::RunCourier(Courier& courier) {
  ++running_;
  co_await courier.Run(closed_);
  --running_;
  courier_ended_.Notify();
}

// The couriers read the store themselves. So one subscription serves to wake
// them all, and a receiver that lags holds nothing in memory.
Task<> Webhooks::WatchFeed() {
  while (!closed_.is_set()) {
    (co_await FollowFeed()).IgnoreError();
    if (closed_.is_set()) break;
    co_await WaitFor(loop_, loop_.After(kResubscribeInterval), closed_);
  }
}

Task<absl::Status> Webhooks::FollowFeed() {
  CO_ASSIGN_OR_RETURN(const int64_t end, co_await store_.Read(ReadFeedEnd));
  v1::EventsRequest request;
  request.set_after(end);
  CO_ASSIGN_OR_RETURN(const auto subscription,
                      co_await sessions::Subscribe(store_, events_, request));
  while (true) {
    const absl::StatusOr<absl::Cord> response =
        co_await subscription->Next(closed_);
    CO_RETURN_IF_ERROR(response.status());
    for (Courier& courier : couriers_) courier.Prod();
  }
}

}  // namespace grokd::webhooks
