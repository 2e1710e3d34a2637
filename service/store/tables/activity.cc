#include "service/store/tables/activity.h"

namespace grokd::store {

std::vector<TurnTotals> TotalTurns(Snapshot& snapshot, absl::Time start,
                                   absl::Duration width, int count) {
  const int64_t start_us = absl::ToUnixMicros(start);
  const int64_t width_us = absl::ToInt64Microseconds(width);
  Rows rows = snapshot.db().Query(
      "SELECT (end_time - ?1) / ?2, count(*), CAST(sum(failed) AS BIGINT),"
      "  CAST(sum(tokens) AS BIGINT)"
      " FROM turns WHERE end_time >= ?1 AND end_time < ?3 GROUP BY 1",
      {start_us, width_us, start_us + width_us * count});
  std::vector<TurnTotals> totals(count);
  while (rows.Next()) {
    totals[rows.Int(0)] = {rows.Int(1), rows.Int(2), rows.Int(3)};
  }
  return totals;
}

}  // namespace grokd::store
