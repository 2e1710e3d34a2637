#include "service/rpc/activity.h"

#include "absl/time/clock.h"
#include "google/protobuf/util/time_util.h"
#include "service/base/errors.h"
#include "service/base/times.h"
#include "service/store/tables/activity.h"

namespace grokd::rpc {
namespace {

using google::protobuf::util::TimeUtil;

constexpr int kDefaultCount = 24;
constexpr int kMaxCount = 1000;
constexpr absl::Duration kDefaultWidth = absl::Hours(1);
constexpr absl::Duration kMaxWidth = absl::Hours(366 * 24);

}  // namespace

absl::StatusOr<v1::GetActivityResponse> GetActivity(
    store::Snapshot& snapshot, const v1::GetActivityRequest& request) {
  const int count = request.count() == 0 ? kDefaultCount : request.count();
  if (count > kMaxCount) return InvalidField("count", "is over 1,000");
  const absl::Duration width =
      request.has_width() ? FromProto(request.width()) : kDefaultWidth;
  if (width < absl::Seconds(1) || width > kMaxWidth) {
    return InvalidField("width", "must be from a second to 366 days");
  }
  if (request.start_time().seconds() < TimeUtil::kTimestampMinSeconds ||
      request.start_time().seconds() > TimeUtil::kTimestampMaxSeconds) {
    return InvalidField("start_time", "must be in the years 1 to 9999");
  }
  absl::Time start = request.has_start_time() ? FromProto(request.start_time())
                                              : snapshot.now() - width * count;
  v1::GetActivityResponse response;
  for (const auto& totals : store::TotalTurns(snapshot, start, width, count)) {
    v1::ActivityBucket& bucket = *response.add_buckets();
    *bucket.mutable_start_time() = ToProto(start);
    bucket.set_turns(totals.turns);
    bucket.set_failed_turns(totals.failed);
    bucket.set_total_tokens(totals.tokens);
    start += width;
  }
  return response;
}

}  // namespace grokd::rpc
