#include "service/webhooks/outbox.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/events/batch.h"
#include "service/events/event_log.h"
#include "service/metrics/metrics.h"
#include "service/store/log/batch_table.h"
#include "service/webhooks/message.h"

namespace grokd::webhooks {
namespace {

using store::Transaction;
using store::WebhookRow;

constexpr absl::Duration kSaveDelay = absl::Seconds(1);

// How much longer than one delivery a claim lasts, and so how often a busy host
// renews it.
constexpr absl::Duration kClaimMargin = absl::Seconds(5);

}  // namespace

// A run of the feed, from the cursor on.
struct Outbox::FeedPage {
  Progress progress;
  store::LogRange feed;
  std::deque<v1::Event> events;
  int64_t last = 0;
};

Task<absl::StatusOr<std::optional<Delivery>>> Outbox::Next() {
  if (store_.clock().Now() >= save_at_) CO_RETURN_IF_ERROR(co_await Save());
  if (unsent_.empty() || !HasClaim()) CO_RETURN_IF_ERROR(co_await ReadFeed());
  if (!HasClaim() && !IsOthers(stored_.row) &&
      (!unsent_.empty() || IsRetryDue())) {
    CO_RETURN_IF_ERROR(co_await Claim());
  }
  if (!HasClaim()) co_return std::nullopt;
  if (IsRetryDue()) co_return co_await ReadRetry();
  if (unsent_.empty()) co_return std::nullopt;
  co_return Delivery{unsent_.front()};
}

absl::Time Outbox::next_look() const {
  absl::Time work = stored_.retry ? stored_.retry->due : absl::InfiniteFuture();
  if (!unsent_.empty()) {
    work = absl::InfinitePast();
  } else if (cursor_ < feed_end_) {
    return absl::InfinitePast();
  }
  if (IsOthers(stored_.row)) work = std::max(work, stored_.row.held_until);
  return std::min(work, save_at_);
}

Task<absl::Status> Outbox::Remove(const Delivery& delivery) {
  const int64_t sequence = delivery.event.sequence();
  if (delivery.refusals > 0) co_return co_await DeleteRetry(sequence);
  Advance(sequence);
  co_return absl::OkStatus();
}

Task<absl::Status> Outbox::Postpone(const Delivery& delivery, absl::Time due) {
  const store::WebhookRetry retry{delivery.event.sequence(),
                                  delivery.refusals + 1, due};
  const auto postpone = [&](Transaction& transaction, WebhookRow& /*row*/) {
    store::SaveWebhookRetry(transaction, receiver_.name, retry);
  };
  co_return co_await Write(std::max(cursor_, retry.sequence), postpone);
}

Task<absl::Status> Outbox::Save() {
  if (cursor_ == stored_.row.cursor) co_return absl::OkStatus();
  const auto nothing = [](Transaction&, WebhookRow&) {};
  co_return co_await Write(cursor_, nothing);
}

Task<absl::Status> Outbox::Release() {
  const auto release = [&](Transaction& /*transaction*/, WebhookRow& row) {
    if (row.holder == host_) row.held_until = absl::UnixEpoch();
  };
  co_return co_await Write(cursor_, release);
}

bool Outbox::IsOthers(const WebhookRow& row) const {
  return row.holder != host_ && row.held_until > store_.clock().Now();
}

bool Outbox::HasClaim() const {
  return stored_.row.holder == host_ &&
         stored_.row.held_until > store_.clock().Now() + timeout_;
}

bool Outbox::IsRetryDue() const {
  return stored_.retry && stored_.retry->due <= store_.clock().Now();
}

void Outbox::Advance(int64_t cursor) {
  while (!unsent_.empty() && unsent_.front().sequence() <= cursor) {
    unsent_.pop_front();
  }
  cursor_ = std::max(
      {cursor_, cursor,
       unsent_.empty() ? read_through_ : unsent_.front().sequence() - 1});
  save_at_ = cursor_ == stored_.row.cursor
                 ? absl::InfiniteFuture()
                 : std::min(save_at_, store_.clock().Now() + kSaveDelay);
}

void Outbox::Adopt(Progress progress) {
  stored_ = std::move(progress);
  Advance(stored_.row.cursor);
}

Task<absl::Status> Outbox::ReadFeed() {
  const auto read = [&](store::Snapshot& snapshot) {
    return absl::StatusOr<FeedPage>(ReadFeedPage(snapshot));
  };
  CO_ASSIGN_OR_RETURN(FeedPage page, co_await store_.Read(read));
  const int64_t missed =
      page.feed.expired - std::max(cursor_, page.progress.row.cursor);
  if (missed > 0) ReportExpired(missed);
  unsent_ = std::move(page.events);
  read_through_ = page.last;
  feed_end_ = page.feed.last;
  Adopt(std::move(page.progress));
  co_return absl::OkStatus();
}

Outbox::FeedPage Outbox::ReadFeedPage(store::Snapshot& snapshot) const {
  FeedPage page{{store::GetWebhook(snapshot, receiver_.name),
                 store::FindNextWebhookRetry(snapshot, receiver_.name)},
                store::GetLogRange(snapshot, store::kFeed)};
  const int64_t after =
      std::max({cursor_, page.progress.row.cursor, page.feed.expired});
  const auto batch = store::ReadBatch(snapshot, store::kFeed, after,
                                      store::Columns::kRecordsOnly);
  page.last = batch ? batch->last : after;
  if (!batch) return page;
  events::ForEachEntry(
      {batch->records.view(), {}, batch->first},
      [](const events::Entry& /*line*/) {},
      [&](const events::Entry& typed) {
        if (typed.sequence <= after) return;
        v1::Event event = events::ToEvent(typed);
        if (!receiver_.types.contains(TypeOf(event))) return;
        page.events.push_back(std::move(event));
      });
  return page;
}

Task<absl::StatusOr<std::optional<Delivery>>> Outbox::ReadRetry() {
  const store::WebhookRetry retry = *stored_.retry;
  const auto read = [&](store::Snapshot& snapshot) {
    return events::ReadWholeEvent(snapshot, store::kFeed, retry.sequence);
  };
  const absl::StatusOr<Buffer> bytes = co_await store_.Read(read);
  const bool has_expired = absl::IsOutOfRange(bytes.status());
  if (!has_expired) {
    CO_RETURN_IF_ERROR(bytes.status());
    Delivery delivery{.refusals = retry.refusals};
    delivery.event.ParseFromString(std::string(bytes->view()));
    if (receiver_.types.contains(TypeOf(delivery.event))) co_return delivery;
  }
  CO_RETURN_IF_ERROR(co_await DeleteRetry(retry.sequence));
  if (has_expired) ReportExpired(1);
  co_return std::nullopt;
}

Task<absl::Status> Outbox::Claim() {
  const auto claim = [&](Transaction& /*transaction*/, WebhookRow& row) {
    if (IsOthers(row)) return;
    row.holder = host_;
    row.held_until = store_.clock().Now() + timeout_ + kClaimMargin;
  };
  co_return co_await Write(cursor_, claim);
}

Task<absl::Status> Outbox::DeleteRetry(int64_t sequence) {
  const auto remove = [&](Transaction& transaction, WebhookRow& /*row*/) {
    store::DeleteWebhookRetry(transaction, receiver_.name, sequence);
  };
  co_return co_await Write(cursor_, remove);
}

// That all up to a cursor has been dealt with stays true, so saving it needs no
// claim.
Task<absl::Status> Outbox::Write(
    int64_t cursor, absl::FunctionRef<void(Transaction&, WebhookRow&)> change) {
  const auto write = [&](Transaction& transaction) -> absl::StatusOr<Progress> {
    WebhookRow row = store::GetWebhook(transaction, receiver_.name);
    row.cursor = std::max(row.cursor, cursor);
    change(transaction, row);
    store::SaveWebhook(transaction, receiver_.name, row);
    return Progress{std::move(row),
                    store::FindNextWebhookRetry(transaction, receiver_.name)};
  };
  CO_ASSIGN_OR_RETURN(Progress progress, co_await store_.Write(write));
  Adopt(std::move(progress));
  co_return absl::OkStatus();
}

void Outbox::ReportExpired(int64_t events) const {
  LogError("webhook_events_expired",
           {{"webhook", receiver_.name}, {"events", events}});
  metrics::RecordWebhookLoss(receiver_.name, events);
}

}  // namespace grokd::webhooks
