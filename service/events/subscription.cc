#include "service/events/subscription.h"

#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "service/base/errors.h"
#include "service/base/status_macros.h"

namespace grokd::events {
namespace {

constexpr absl::Duration kHeartbeat = absl::Seconds(15);

View ViewOf(const v1::EventsRequest& request) {
  const v1::EventView view = request.view();
  return {.lines = view == v1::EVENT_VIEW_RAW || view == v1::EVENT_VIEW_ALL,
          .typed = view != v1::EVENT_VIEW_RAW,
          .deltas = !request.skip_deltas()};
}

}  // namespace

Subscription::Subscription(EventLog& events, store::LogKey log,
                           const v1::EventsRequest& request)
    : events_(events),
      log_(log),
      topic_(events.Join(log)),
      view_(ViewOf(request)),
      until_(request.until()),
      cursor_(request.after()) {}

Subscription::~Subscription() { events_.Leave(log_); }

void Subscription::Begin(LogHead head) {
  topic_.Advance(head);
  head_at_start_ = head.last;
}

int64_t Subscription::End() const {
  return until_ == v1::UNTIL_NOW ? head_at_start_ : topic_.head().last;
}

bool Subscription::finished() const {
  if (!caught_up() || until_ == v1::UNTIL_FOREVER) return false;
  return until_ == v1::UNTIL_NOW || topic_.head().activity == Activity::kIdle;
}

Task<absl::StatusOr<absl::Cord>> Subscription::Next(Flag& cancelled) {
  const Deadline heartbeat = events_.loop_.After(kHeartbeat);
  Page response;
  while (true) {
    if (cancelled.is_set()) co_return absl::CancelledError();
    TakePages(response);
    if (!response.events.empty() || finished() ||
        events_.loop_.HasPassed(heartbeat))
      break;
    if (!caught_up()) {
      CO_RETURN_IF_ERROR(co_await ReadStore());
      continue;
    }
    if (!has_said_caught_up_) break;
    CO_RETURN_IF_ERROR(topic_.ending());
    co_await AwaitEvents(heartbeat, cancelled);
  }
  has_said_caught_up_ |= caught_up();
  v1::EventsResponse trailer;
  trailer.set_cursor(cursor_);
  trailer.set_caught_up(caught_up());
  trailer.set_turn(response.turn);
  trailer.set_truncated(response.truncated);
  response.events.Append(trailer.SerializeAsString());
  co_return std::move(response.events);
}

void Subscription::TakePages(Page& response) {
  while (response.events.size() < kPageBytes && !caught_up()) {
    if (pages_.empty() && !topic_.AddPages(cursor_, view_, pages_)) return;
    response.Append(std::move(pages_.front()));
    cursor_ = response.cursor;
    pages_.pop_front();
  }
}

Task<absl::Status> Subscription::ReadStore() {
  const auto read =
      [&](store::Snapshot& snapshot) -> absl::StatusOr<std::vector<Page>> {
    const auto batch = store::ReadBatch(
        snapshot, log_, cursor_,
        view_.lines ? store::Columns::kAll : store::Columns::kRecordsOnly);
    if (batch && batch->first <= cursor_ + 1) {
      return Render({batch->records.view(), batch->lines.view(), batch->first},
                    view_, cursor_, batch->last);
    }
    const store::LogRange range = store::GetLogRange(snapshot, log_);
    if (range.last == 0) {
      return Error(reason::kNoSession, "the session has been deleted");
    }
    RETURN_IF_ERROR(CheckCursor(range, cursor_));
    snapshot.db().ReportDamage("events are missing");
    return std::vector<Page>();
  };
  CO_ASSIGN_OR_RETURN(std::vector<Page> pages,
                      co_await events_.store_.ReadEvents(read, log_));
  std::ranges::move(pages, std::back_inserter(pages_));
  co_return absl::OkStatus();
}

Task<> Subscription::AwaitEvents(Deadline heartbeat, Flag& cancelled) {
  if (++topic_.waiting == topic_.subscribers) topic_.Forget();
  const int64_t head = topic_.head().last;
  co_await WaitFor(events_.loop_, heartbeat, topic_.changed(), cancelled);
  if (topic_.head().last == head) --topic_.waiting;
}

}  // namespace grokd::events
