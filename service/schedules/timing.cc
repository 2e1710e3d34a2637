#include "service/schedules/timing.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/base/errors.h"
#include "service/base/times.h"
#include "service/schedules/moment.h"
#include "service/schedules/words.h"

namespace grokd::schedules {
namespace {

constexpr absl::Duration kShortestInterval = absl::Seconds(1);

// A cron expression's slots are counted one by one, inside a transaction. This
// many take a few milliseconds.
constexpr int64_t kMaxCounted = 10'000;

constexpr std::pair<absl::string_view, absl::string_view> kNamedIntervals[] = {
    {"minutely", "1m"}, {"hourly", "1h"},    {"daily", "1d"},
    {"weekly", "1w"},   {"fortnight", "2w"}, {"fortnightly", "2w"}};

std::optional<absl::Duration> ParseInterval(absl::string_view tidy) {
  for (const auto& [name, duration] : kNamedIntervals) {
    if (tidy == name) return ParseDuration(duration);
  }
  if (const auto interval = ParseDuration(tidy)) return interval;
  return ParseDuration(absl::StrCat("1", tidy));  // As in "every hour".
}

absl::Time InMicroseconds(absl::Time time) {
  return absl::FromUnixMicros(absl::ToUnixMicros(time));
}

}  // namespace

absl::StatusOr<Timing> Timing::OfCron(absl::string_view text,
                                      absl::TimeZone zone) {
  ASSIGN_OR_RETURN(const Cron cron, Cron::Parse(text));
  return Timing(cron, zone);
}

absl::StatusOr<Timing> Timing::OfEvery(absl::string_view text,
                                       absl::TimeZone zone) {
  const std::string tidy(absl::StripPrefix(Tidy(text), "every "));
  if (ParseNumber(tidy)) {
    return Refuse("every", text, "is a bare number; add a unit, as in 30m");
  }
  const std::optional<absl::Duration> interval = ParseInterval(tidy);
  if (!interval) {
    return Refuse("every", text,
                  "is not an interval of a fixed length, such as 30m, 2h or "
                  "daily; to follow the calendar use cron, such as @monthly, "
                  "@yearly or \"0 9 * * mon\"");
  }
  if (*interval < kShortestInterval) {
    return Refuse("every", text, "is too short; the least is 1s");
  }
  return Timing(absl::Trunc(*interval, absl::Microseconds(1)), zone);
}

absl::StatusOr<Timing> Timing::OfAt(absl::string_view text, absl::Time now,
                                    absl::TimeZone zone) {
  ASSIGN_OR_RETURN(const absl::Time moment, ParseMoment(text, now, zone));
  return Timing(InMicroseconds(moment), zone);
}

std::optional<absl::Time> Timing::Next(absl::Time after) const {
  if (const auto* cron = std::get_if<Cron>(&rule_)) {
    return cron->Next(after, zone_);
  }
  if (const auto* interval = std::get_if<absl::Duration>(&rule_)) {
    if (!IsInRange(after + *interval)) return std::nullopt;
    return InMicroseconds(after + *interval);
  }
  return moment() > after ? moment() : std::nullopt;
}

absl::StatusOr<std::optional<absl::Time>> Timing::First(absl::Time now) const {
  const std::optional<absl::Time> first = Next(now);
  if (first || std::holds_alternative<std::monostate>(rule_)) return first;
  if (const std::optional<absl::Time> past = moment()) {
    return InvalidField(
        "at", absl::StrCat("is in the past: ",
                           absl::FormatTime("%F %T %Z", *past, zone_)));
  }
  return InvalidField(std::holds_alternative<Cron>(rule_) ? "cron" : "every",
                      absl::StrCat("never fires in ", zone_.name(),
                                   " before the year ", kLastYear + 1));
}

Timing::Slots Timing::Overtaken(absl::Time first, absl::Time now) const {
  Slots slots{.last = first};
  if (const auto* interval = std::get_if<absl::Duration>(&rule_)) {
    slots.count = (now - first) / *interval;
    if (slots.count > 0) slots.last += (slots.count - 1) * *interval;
    return slots;
  }
  for (absl::Time slot = first; slots.count < kMaxCounted; ++slots.count) {
    const std::optional<absl::Time> next = Next(slot);
    if (!next || *next > now) break;
    slots.last = slot;
    slot = *next;
  }
  return slots;
}

std::optional<absl::Time> Timing::moment() const {
  if (const auto* moment = std::get_if<absl::Time>(&rule_)) return *moment;
  return std::nullopt;
}

}  // namespace grokd::schedules
