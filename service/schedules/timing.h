#ifndef SERVICE_SCHEDULES_TIMING_H_
#define SERVICE_SCHEDULES_TIMING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "service/base/status_macros.h"
#include "service/schedules/cron.h"
#include "service/schedules/zones.h"

namespace grokd::schedules {

// When a schedule fires. Each such moment is a slot, in whole microseconds.
class Timing {
 public:
  // Consecutive slots. With none, `last` is the slot that would be the first.
  struct Slots {
    absl::Time last;
    int64_t count = 0;
  };

  // Reads a message's `cron`, `every` or `at`, and its `time_zone`. With none
  // of the three there are no slots. May block.
  template <typename Message>
  static absl::StatusOr<Timing> Of(const Message& message, absl::Time now) {
    ASSIGN_OR_RETURN(const absl::TimeZone zone, FindZone(message.time_zone()));
    if (message.has_cron()) return OfCron(message.cron(), zone);
    if (message.has_every()) return OfEvery(message.every(), zone);
    if (message.has_at()) return OfAt(message.at(), now, zone);
    return Timing(std::monostate(), zone);
  }
  static absl::StatusOr<Timing> OfCron(absl::string_view text,
                                       absl::TimeZone zone);
  static absl::StatusOr<Timing> OfEvery(absl::string_view text,
                                        absl::TimeZone zone);
  static absl::StatusOr<Timing> OfAt(absl::string_view text, absl::Time now,
                                     absl::TimeZone zone);

  // The first slot after `after`, from which an interval is counted.
  std::optional<absl::Time> Next(absl::Time after) const;

  // The same, but a timing that will never fire is an error.
  absl::StatusOr<std::optional<absl::Time>> First(absl::Time now) const;

  // The slots from `first`, which is one, that are followed by another at or
  // before `now`. Of very many it may give only the earliest.
  Slots Overtaken(absl::Time first, absl::Time now) const;

  // The moment of an `at`.
  std::optional<absl::Time> moment() const;
  absl::TimeZone zone() const { return zone_; }

 private:
  using Rule = std::variant<std::monostate, Cron, absl::Duration, absl::Time>;

  Timing(Rule rule, absl::TimeZone zone) : rule_(rule), zone_(zone) {}

  Rule rule_;
  absl::TimeZone zone_;
};

}  // namespace grokd::schedules

#endif  // SERVICE_SCHEDULES_TIMING_H_
