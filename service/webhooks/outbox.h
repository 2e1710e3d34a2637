#ifndef SERVICE_WEBHOOKS_OUTBOX_H_
#define SERVICE_WEBHOOKS_OUTBOX_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grokd/v1/event.pb.h"
#include "service/async/task.h"
#include "service/store/store.h"
#include "service/store/tables/webhook_table.h"
#include "service/webhooks/receiver.h"

namespace grokd::webhooks {

struct Delivery {
  v1::Event event;
  int64_t refusals = 0;  // More than 0 in a retry.
};

// What one receiver is owed: the feed's events after its cursor, and those that
// it has refused. One task at a time may call it.
//
// Hosts that share a store take turns through a claim, which lapses unless it
// is renewed. It is taken and renewed only when there is work, so an idle
// service writes nothing. A host that restarts has its own claim at once.
//
// The cursor is saved once a second, not for each event. So a crash repeats a
// few deliveries, and loses none.
class Outbox {
 public:
  // `timeout` is the longest that a delivery takes.
  Outbox(store::Store& store, const Receiver& receiver, std::string host,
         absl::Duration timeout)
      : store_(store),
        receiver_(receiver),
        host_(std::move(host)),
        timeout_(timeout) {}

  // What to send now, which no other host will send within the timeout. It
  // gives an event again until Remove or Postpone. If it gives nothing, call it
  // when the feed grows, or at `next_look`.
  Task<absl::StatusOr<std::optional<Delivery>>> Next();
  absl::Time next_look() const;

  // Each settles what Next last gave.
  Task<absl::Status> Remove(const Delivery& delivery);
  Task<absl::Status> Postpone(const Delivery& delivery, absl::Time due);

  // Saves the cursor, if it has moved.
  Task<absl::Status> Save();
  // Saves it, and lets any host go on from it.
  Task<absl::Status> Release();

 private:
  struct Progress {
    store::WebhookRow row;
    std::optional<store::WebhookRetry> retry;
  };
  struct FeedPage;

  bool IsOthers(const store::WebhookRow& row) const;
  bool HasClaim() const;
  bool IsRetryDue() const;
  void Advance(int64_t cursor);
  void Adopt(Progress progress);

  Task<absl::Status> ReadFeed();
  FeedPage ReadFeedPage(store::Snapshot& snapshot) const;
  Task<absl::StatusOr<std::optional<Delivery>>> ReadRetry();
  Task<absl::Status> Claim();
  Task<absl::Status> DeleteRetry(int64_t sequence);
  // Makes `change`, and saves `cursor` with it.
  Task<absl::Status> Write(
      int64_t cursor,
      absl::FunctionRef<void(store::Transaction&, store::WebhookRow&)> change);
  void ReportExpired(int64_t events) const;

  store::Store& store_;
  const Receiver& receiver_;
  const std::string host_;
  const absl::Duration timeout_;

  Progress stored_;  // As it was last read or written.
  int64_t cursor_ = 0;
  absl::Time save_at_ = absl::InfiniteFuture();
  // The receiver's events after `cursor_`, up to `read_through_`.
  std::deque<v1::Event> unsent_;
  int64_t read_through_ = 0;
  int64_t feed_end_ = 0;
};

}  // namespace grokd::webhooks

#endif  // SERVICE_WEBHOOKS_OUTBOX_H_
