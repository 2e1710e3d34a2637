#include "service/events/log_writer.h"

#include <utility>

#include "service/store/log/stored_batch.h"

namespace grokd::events {
namespace {

constexpr int64_t kMaxGatheredWeight = 4 << 20;

}  // namespace

void LogWriter::Flush() {
  if (batch_.weight() >= store::kSealedWeight / 2) CloseBatch();
  if (!is_writing_ && failure_.ok()) loop_.Spawn(WriteAll());
}

int64_t LogWriter::Mark() {
  const int64_t mark = writes_ + (is_writing_ ? 2 : 1);
  Flush();
  return mark;
}

Task<absl::Status> LogWriter::Sync() {
  const int64_t enough = Mark();
  while (is_writing_ && writes_ < enough) {
    co_await WaitFor(loop_, kNever, written_);
  }
  co_return failure_;
}

bool LogWriter::is_full() const {
  return failure_.ok() && gathered_weight_ >= kMaxGatheredWeight;
}

Task<Batches> LogWriter::Finish() {
  is_finishing_ = true;
  while (is_writing_) co_await WaitFor(loop_, kNever, changed_);
  CloseBatch();
  co_return std::move(gathered_);
}

void LogWriter::CloseBatch() {
  if (batch_.events() == 0) return;
  batch_.Close();
  gathered_weight_ += batch_.weight();
  gathered_.push_back(std::make_shared<Batch>(std::exchange(batch_, {})));
}

Task<> LogWriter::WriteAll() {
  is_writing_ = true;
  for (CloseBatch(); !gathered_.empty() && failure_.ok() && !is_finishing_;
       CloseBatch()) {
    if (is_full()) changed_.Notify();
    const Batches batches = std::exchange(gathered_, {});
    gathered_weight_ = 0;
    failure_ = co_await store_.Append([&](store::Transaction& transaction) {
      for (const auto& batch : batches) {
        events_.Append(transaction, log_, batch, Activity::kBusy);
      }
    });
    ++writes_;
    written_.Notify();
    if (!failure_.ok()) {
      gathered_.insert(gathered_.begin(), batches.begin(), batches.end());
    }
  }
  is_writing_ = false;
  if (is_finishing_ || !failure_.ok()) changed_.Notify();
}

}  // namespace grokd::events
