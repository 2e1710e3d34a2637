#include "service/events/follower.h"

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "service/base/errors.h"

namespace grokd::events {
namespace {

constexpr absl::Duration kPollInterval = absl::Seconds(1);

// The update of each can weigh a megabyte.
constexpr size_t kLogsPerRead = 128;

}  // namespace

void Follower::Wake(store::LogKey log) {
  if (!events_.topics_.contains(log)) return;
  stale_.insert(log);
  woken_.Notify();
}

Task<> Follower::Run(Flag& stop) {
  Deadline next_poll = events_.loop_.After(kPollInterval);
  while (!stop.is_set()) {
    if (events_.loop_.HasPassed(next_poll)) {
      for (const auto& [log, topic] : events_.topics_) stale_.insert(log);
      next_poll = events_.loop_.After(kPollInterval);
    }
    if (stale_.empty()) {
      co_await WaitFor(events_.loop_, next_poll, woken_, stop);
    } else {
      co_await CatchUp();
    }
  }
}

// What a failed read misses, the next poll finds.
Task<> Follower::CatchUp() {
  std::set<store::LogKey> logs = std::exchange(stale_, {});
  while (!logs.empty()) {
    std::map<store::LogKey, int64_t> cursors;
    while (!logs.empty() && cursors.size() < kLogsPerRead) {
      const auto topic =
          events_.topics_.find(logs.extract(logs.begin()).value());
      if (topic == events_.topics_.end()) continue;
      const int64_t head = topic->second.head().last;
      cursors[topic->first] = head < 0 ? INT64_MAX : head;
    }
    absl::StatusOr<store::LogUpdates> updates = co_await events_.store_.Read(
        [&](store::Snapshot& snapshot) -> absl::StatusOr<store::LogUpdates> {
          return store::ReadLogUpdates(snapshot, cursors, journals_);
        },
        store::Consistency::kEachStatement);
    if (!updates.ok()) co_return;
    journals_ = std::move(updates->journals);
    for (store::LogUpdate& item : updates->items) Publish(std::move(item));
  }
}

void Follower::Publish(store::LogUpdate update) {
  const auto found = events_.topics_.find(update.log);
  if (found == events_.topics_.end()) return;
  Topic& topic = found->second;
  store::StoredBatch& newest = update.newest;
  const LogHead head{newest.last,
                     update.is_busy ? Activity::kBusy : Activity::kIdle};
  if (update.is_deleted) {
    topic.End(Error(reason::kNoSession, "the session has been deleted"));
  } else if (newest.empty()) {
    topic.Advance(head);
  } else if (head.last > topic.head().last) {
    const int64_t events = newest.columns().events;
    topic.Publish(std::make_shared<Batch>(std::move(newest.records),
                                          std::move(newest.lines), events),
                  head);
  }
}

}  // namespace grokd::events
