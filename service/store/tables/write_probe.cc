#include "service/store/tables/write_probe.h"

namespace grokd::store {
namespace {

constexpr absl::Duration kFreshFor = absl::Seconds(1);
constexpr absl::Duration kAnswerWithin = absl::Milliseconds(500);

// A write that takes less than this is only slow.
constexpr absl::Duration kOverdueAfter = absl::Seconds(5);

absl::Status Touch(Transaction& transaction) {
  transaction.db().Execute("DELETE FROM probe");
  transaction.db().Execute("INSERT INTO probe VALUES (?)",
                           {absl::ToUnixMicros(transaction.now())});
  return absl::OkStatus();
}

}  // namespace

Task<bool> WriteProbe::IsWritable() {
  if (!overdue_at_ && loop_.HasPassed(stale_at_)) loop_.Spawn(Write());
  if (overdue_at_) co_await WaitFor(loop_, loop_.After(kAnswerWithin), ended_);
  co_return !has_failed_ && !loop_.HasPassed(overdue_at_.value_or(kNever));
}

Task<> WriteProbe::Write() {
  overdue_at_ = loop_.After(kOverdueAfter);
  const absl::Status status = co_await store_.Write(Touch);
  has_failed_ = !status.ok();
  stale_at_ = loop_.After(kFreshFor);
  overdue_at_.reset();
  ended_.Notify();
}

}  // namespace grokd::store
