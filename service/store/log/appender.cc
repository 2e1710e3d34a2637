#include "service/store/log/appender.h"

#include <algorithm>
#include <map>

#include "service/store/log/batch_table.h"
#include "service/store/log/journal_table.h"

namespace grokd::store {
namespace {

// A reader of a busy log may go through the whole journal, so a run is sealed
// once this much has followed its start. A row weighs more than its bytes.
constexpr int64_t kJournalWeight = 4 << 20;
constexpr int64_t kRowWeight = 4 << 10;

// Deleting this much writes about as many pages as deleting one row.
constexpr int64_t kTrimWeight = 256 << 10;

// Every host writes to the feed, so it cannot go on in one's journal. Its
// events get a row each, and those are joined this many at a time.
constexpr int64_t kFeedRun = 64;

}  // namespace

int64_t Appender::Append(LogKey log, const BatchColumns& batch, Next next) {
  NoteChange(log);
  const int64_t last = Last(log) + batch.events;
  if (log == kFeed) {
    InsertRow(log, batch, last, Next::kNothing);
    if (last % kFeedRun == 0)
      JoinSealed(*db_, log, last - kFeedRun, clock_.Now());
    return last;
  }
  const auto tail = tails_.find(log);
  if (tail == tails_.end() || batch.weight() >= kSealedWeight / 2) {
    Seal(log, Next::kNothing);
    InsertRow(log, batch, last, next);
    return last;
  }
  StoredBatch& run = tail->second.run;
  if (reach_ == Reach::kOwnLogs && next == Next::kMore &&
      run.columns().weight() + batch.weight() < kSealedWeight) {
    AddToJournal(log, tail->second, batch);
  } else {
    run.Extend(batch);
    Seal(log, next);
  }
  return last;
}

int64_t Appender::Last(LogKey log) {
  const auto tail = tails_.find(log);
  return tail != tails_.end() ? tail->second.run.last
                              : GetSealedEnd(*db_, log).last;
}

void Appender::Expire(LogKey log, int64_t through) {
  Seal(log, Next::kNothing);
  ExpireSealed(*db_, log, through);
}

void Appender::Delete(LogKey log) {
  NoteChange(log);
  TakeRun(log);
  // Any row of the journal may have some of its text.
  while (!runs_.empty()) Seal(runs_.begin()->second, Next::kMore);
  Trim();
  DeleteSealed(*db_, log);
}

void Appender::Recover(const std::string& host) {
  std::map<LogKey, StoredBatch> runs;
  const int64_t end = ReadJournal(*db_, {host}, [&](const JournalEntry& entry) {
    const auto [found, is_new] = runs.try_emplace(entry.log);
    StoredBatch& run = found->second;
    if (is_new) run = StoredBatch::EmptyAfter(Last(entry.log));
    if (entry.first > run.last + 1) db_->ReportDamage("events are missing");
    if (entry.first > run.last) run.Extend(entry.batch);
  });
  for (const auto& [log, run] : runs) {
    if (run.empty()) continue;
    NoteChange(log);
    InsertRow(log, run.columns(), run.last, Next::kNothing);
  }
  if (end > 0) DeleteJournalRows(*db_, {host}, end);
}

void Appender::Begin(Connection& db) {
  db_ = &db;
  if (std::exchange(is_recovered_, true)) return;
  Recover(db.host());
  // Other hosts remember how far they have read, across this one's restarts.
  oldest_ = number_ = std::max(number_, absl::ToUnixMicros(clock_.Now()));
}

// A change of state may read a log, or be undone by itself.
void Appender::Allow(Reach reach) {
  reach_ = reach;
  if (reach == Reach::kEverything) WriteRow();
}

std::vector<LogKey> Appender::Finish() {
  WriteRow();
  // Every live turn waits while a run is sealed. So runs that began together
  // are sealed a commit apart, unless they come faster than that.
  for (int64_t limit = kJournalWeight; !runs_.empty();
       limit = 2 * kJournalWeight) {
    const LogKey oldest = runs_.begin()->second;
    if (weight_ - tails_.at(oldest).weight_at_start < limit) break;
    Seal(oldest, Next::kMore);
  }
  if (runs_.empty() || weight_ - weight_at_trim_ >= kTrimWeight) Trim();
  return std::exchange(changed_, {});
}

void Appender::Forget() {
  is_recovered_ = false;
  tails_.clear();
  runs_.clear();
  row_.Clear();
}

void Appender::UndoSince(size_t mark) {
  if (Mark() == mark) return;
  Forget();
  Begin(*db_);
}

void Appender::AddToJournal(LogKey log, Tail& tail, const BatchColumns& batch) {
  if (tail.run.empty()) {
    tail.start = number_;
    tail.weight_at_start = weight_;
    runs_.emplace(number_, log);
  }
  AddEntry({log, tail.run.last + 1, batch}, row_);
  tail.run.Extend(batch);
  if (std::cmp_greater(row_.size(), kSealedWeight)) WriteRow();
}

void Appender::WriteRow() {
  if (row_.empty()) return;
  const Buffer row = std::exchange(row_, {});
  InsertJournalRow(*db_, number_++, row.view());
  weight_ += kRowWeight + std::ssize(row.view());
}

StoredBatch Appender::TakeRun(LogKey log) {
  auto known = tails_.extract(log);
  if (!known) return {};
  runs_.erase({known.mapped().start, log});
  return std::move(known.mapped().run);
}

void Appender::Seal(LogKey log, Next next) {
  const StoredBatch run = TakeRun(log);
  if (run.empty()) return;
  // Another host may have yet to read entries that are about to go.
  NoteChange(log);
  InsertRow(log, run.columns(), run.last, next);
}

void Appender::InsertRow(LogKey log, const BatchColumns& batch, int64_t last,
                         Next next) {
  SealedEnd end{last};
  if (next == Next::kMore) {
    end.journal = {db_->host(), number_};
    tails_[log] = {StoredBatch::EmptyAfter(last)};
  }
  InsertSealed(*db_, log, batch, end, clock_.Now());
}

void Appender::Trim() {
  weight_at_trim_ = weight_;
  const int64_t needed = runs_.empty() ? number_ : runs_.begin()->first;
  if (needed == oldest_) return;
  DeleteJournalRows(*db_, {db_->host(), std::exchange(oldest_, needed)},
                    needed);
}

}  // namespace grokd::store
