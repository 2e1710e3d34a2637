#ifndef SERVICE_SCHEDULES_MOMENT_H_
#define SERVICE_SCHEDULES_MOMENT_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace grokd::schedules {

// Reads one moment as people type it, which may be in the past:
//
//   10m, in 1h30m                  after `now`
//   18:30, 6:30pm, noon            the next time that the zone's clocks show it
//   tomorrow 9:00, friday at 5pm   also "today", and the day last
//   2027-06-15 09:00               in the zone
//   Jan 5 2027 9:00, 5 Jan 9am     with no year, the next such date
//   15/01/2027 09:00               if only one order of day and month fits
//   9:00 UTC, 9:00 Europe/Paris    any of these, in a zone of its own
//   2027-06-15T09:00:00+02:00      RFC 3339
//
// What could mean two things is refused: a bare number, 03/04/2027, a year of
// two digits, a day with no time. May block, to load a zone that `text` names.
absl::StatusOr<absl::Time> ParseMoment(absl::string_view text, absl::Time now,
                                       absl::TimeZone zone);

}  // namespace grokd::schedules

#endif  // SERVICE_SCHEDULES_MOMENT_H_
