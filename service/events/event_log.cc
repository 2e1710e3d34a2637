#include "service/events/event_log.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/metrics/metrics.h"

namespace grokd::events {
namespace {

BatchView ViewOf(const store::StoredBatch& batch) {
  return {batch.records.view(), batch.lines.view(), batch.first};
}

void ForEachStored(store::Snapshot& snapshot, store::LogKey log, int64_t cursor,
                   bool wants_lines, VisitEntry visit) {
  const auto columns =
      wants_lines ? store::Columns::kAll : store::Columns::kRecordsOnly;
  for (bool goes_on = true; goes_on;) {
    const auto batch = store::ReadBatch(snapshot, log, cursor, columns);
    if (!batch) return;
    const auto offer = [&](bool is_wanted, const Entry& entry) {
      if (is_wanted && goes_on && entry.sequence > cursor)
        goes_on = visit(entry);
    };
    ForEachEntry(
        ViewOf(*batch), [&](const Entry& line) { offer(wants_lines, line); },
        [&](const Entry& typed) { offer(!wants_lines, typed); });
    cursor = batch->last;
  }
}

}  // namespace

int64_t EventLog::Append(store::Transaction& transaction, store::LogKey log,
                         std::shared_ptr<const Batch> batch,
                         Activity activity) {
  using enum store::Appender::Next;
  const store::BatchColumns columns = batch->columns();
  const int64_t last = transaction.logs().Append(
      log, columns, activity == Activity::kBusy ? kMore : kNothing);
  transaction.OnCommit([=, this, batch = std::move(batch)]() mutable {
    if (log != store::kFeed) {
      metrics::RecordBatch(batch->events(), std::ssize(columns.records) +
                                                std::ssize(columns.lines));
    }
    const auto topic = topics_.find(log);
    if (topic == topics_.end()) return;
    topic->second.Publish(std::move(batch), {last, activity});
  });
  return last;
}

void EventLog::Delete(store::Transaction& transaction, store::LogKey log,
                      absl::Status why) {
  transaction.logs().Delete(log);
  transaction.OnCommit([this, log, why = std::move(why)] {
    const auto topic = topics_.find(log);
    if (topic != topics_.end()) topic->second.End(why);
  });
}

void EventLog::Close(const absl::Status& why) {
  closed_ = why;
  for (auto& [log, topic] : topics_) topic.End(why);
}

Topic& EventLog::Join(store::LogKey log) {
  Topic& topic = topics_[log];
  ++topic.subscribers;
  if (!closed_.ok()) topic.End(closed_);
  return topic;
}

void EventLog::Leave(store::LogKey log) {
  if (--topics_[log].subscribers == 0) topics_.erase(log);
}

absl::Status CheckCursor(store::LogRange range, int64_t cursor) {
  if (cursor >= range.expired && cursor <= range.last) return absl::OkStatus();
  const bool expired = cursor < range.expired;
  absl::Status error = Error(
      expired ? reason::kCursorExpired : reason::kCursorInFuture,
      absl::StrCat("cursor ", cursor,
                   expired ? " has expired" : " is in the future",
                   "; the valid range is ", range.expired, " to ", range.last));
  error = WithDetail(error, "min_cursor", absl::StrCat(range.expired));
  return WithDetail(error, "max_cursor", absl::StrCat(range.last));
}

absl::StatusOr<Buffer> ReadWholeEvent(store::Snapshot& snapshot,
                                      store::LogKey log, int64_t sequence) {
  const store::LogRange range = store::GetLogRange(snapshot, log);
  RETURN_IF_ERROR(CheckCursor({range.expired + 1, range.last}, sequence));
  Buffer bytes;
  if (const auto batch =
          store::ReadBatch(snapshot, log, sequence - 1, store::Columns::kAll)) {
    ForEachEntry(
        ViewOf(*batch),
        [&](const Entry& line) {
          if (line.sequence == sequence) bytes.Append(line.body);
        },
        [&](const Entry& typed) {
          if (typed.sequence != sequence) return;
          bytes.Append(EnvelopeOf(typed).SerializeAsString());
          bytes.Append(typed.body);
        });
  }
  return bytes;
}

void ForEachStoredLine(store::Snapshot& snapshot, store::LogKey log,
                       int64_t cursor, VisitEntry visit) {
  ForEachStored(snapshot, log, cursor, /*wants_lines=*/true, visit);
}

void ForEachStoredTypedEvent(store::Snapshot& snapshot, store::LogKey log,
                             int64_t cursor, VisitEntry visit) {
  ForEachStored(snapshot, log, cursor, /*wants_lines=*/false, visit);
}

}  // namespace grokd::events
