#include "service/schedules/cron.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "service/base/status_macros.h"
#include "service/schedules/words.h"
#include "service/schedules/zones.h"

namespace grokd::schedules {
namespace {

constexpr int kSunday = 0;
constexpr int kSundayAgain = 7;
constexpr int kLeapYear = 2000;

struct Field {
  absl::string_view name;
  int least;
  int most;
  std::optional<int> (*parse_name)(absl::string_view) = nullptr;
};

constexpr Field kMinute{"minute", 0, 59};
constexpr Field kHour{"hour", 0, 23};
constexpr Field kDay{"day of the month", 1, 31};
constexpr Field kMonth{"month", 1, 12, ParseMonth};
constexpr Field kWeekday{"day of the week", 0, kSundayAgain, ParseWeekday};

constexpr std::pair<absl::string_view, absl::string_view> kNicknames[] = {
    {"@yearly", "0 0 1 1 *"},  {"@annually", "0 0 1 1 *"},
    {"@monthly", "0 0 1 * *"}, {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"}};

// What is wrong with a part of `field`. Parse says which expression it is in.
absl::Status Fault(const Field& field, absl::string_view part,
                   absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat(
      "has ", Quoted(part), " in its ", field.name, ", ", problem));
}

absl::StatusOr<int> ParseValue(const Field& field, absl::string_view text) {
  std::optional<int> value = ParseNumber(text);
  if (!value && field.parse_name != nullptr) value = field.parse_name(text);
  if (value && *value >= field.least && *value <= field.most) return *value;
  return Fault(
      field, text,
      absl::StrCat("which must be from ", field.least, " to ", field.most,
                   field.parse_name == nullptr ? "" : ", or a name"));
}

// `*`, `A` or `A-B`. Before a step, `A` runs to the field's end.
absl::StatusOr<std::pair<int, int>> ParseRange(const Field& field,
                                               absl::string_view text,
                                               bool has_step) {
  if (text == "*") return std::pair(field.least, field.most);
  const size_t dash = text.find('-');
  ASSIGN_OR_RETURN(const int first, ParseValue(field, text.substr(0, dash)));
  if (dash == absl::string_view::npos) {
    return std::pair(first, has_step ? field.most : first);
  }
  ASSIGN_OR_RETURN(const int last, ParseValue(field, text.substr(dash + 1)));
  if (first <= last) return std::pair(first, last);
  if (&field == &kWeekday && last == kSunday) {
    return std::pair(first, kSundayAgain);
  }
  return Fault(field, text, "which runs backwards; write it as two ranges");
}

absl::StatusOr<Cron::Values> ParseField(const Field& field,
                                        absl::string_view text) {
  Cron::Values values;
  for (const absl::string_view term : absl::StrSplit(text, ',')) {
    const size_t slash = term.find('/');
    const bool has_step = slash != absl::string_view::npos;
    const int step =
        has_step ? ParseNumber(term.substr(slash + 1)).value_or(0) : 1;
    if (step == 0) return Fault(field, term, "whose step must be 1 or more");
    ASSIGN_OR_RETURN(const auto range,
                     ParseRange(field, term.substr(0, slash), has_step));
    for (int64_t value = range.first; value <= range.second; value += step) {
      values.set(value);
    }
  }
  return values;
}

absl::StatusOr<std::vector<std::string>> SplitFields(absl::string_view text) {
  std::string tidy = Tidy(text);
  for (const auto& [nickname, fields] : kNicknames) {
    if (tidy == nickname || tidy == nickname.substr(1)) {
      return SplitFields(fields);
    }
  }
  if (absl::StartsWith(tidy, "@")) {
    return Refuse("cron", text,
                  "is not @hourly, @daily, @weekly, @monthly or @yearly");
  }
  absl::StrReplaceAll({{" ,", ","}, {" -", "-"}, {" /", "/"}}, &tidy);
  absl::StrReplaceAll({{", ", ","}, {"- ", "-"}, {"/ ", "/"}}, &tidy);
  std::vector<std::string> fields =
      absl::StrSplit(tidy, ' ', absl::SkipEmpty());
  if (fields.size() == 5) return fields;
  return Refuse("cron", text,
                absl::StrCat("needs 5 fields (minute, hour, day of the month, "
                             "month, day of the week), and has ",
                             fields.size()));
}

bool IsStarred(const std::string& field) { return field.front() == '*'; }

}  // namespace

absl::StatusOr<Cron> Cron::Parse(absl::string_view text) {
  ASSIGN_OR_RETURN(const std::vector<std::string> words, SplitFields(text));
  Cron cron;
  const std::pair<const Field*, Values*> fields[] = {
      {&kMinute, &cron.minutes_},
      {&kHour, &cron.hours_},
      {&kDay, &cron.days_},
      {&kMonth, &cron.months_},
      {&kWeekday, &cron.weekdays_}};
  for (auto word = words.begin(); const auto& [field, values] : fields) {
    const absl::StatusOr<Values> parsed = ParseField(*field, *word++);
    if (!parsed.ok()) return Refuse("cron", text, parsed.status().message());
    *values = *parsed;
  }
  if (cron.weekdays_[kSundayAgain]) cron.weekdays_.set(kSunday);
  cron.is_fixed_ = !IsStarred(words[0]) && !IsStarred(words[1]);
  cron.needs_both_days_ = IsStarred(words[2]) || IsStarred(words[4]);
  if (cron.MatchesSomeDate()) return cron;
  return Refuse("cron", text, "never fires: none of its months has such a day");
}

std::optional<absl::Time> Cron::Next(absl::Time after,
                                     absl::TimeZone zone) const {
  return is_fixed_ ? NextFixed(after, zone) : NextShown(after, zone);
}

// Every date falls on every day of the week in some year.
bool Cron::MatchesSomeDate() const {
  if (!needs_both_days_) return true;
  for (absl::CivilDay day(kLeapYear); day.year() == kLeapYear; ++day) {
    if (months_[day.month()] && days_[day.day()]) return true;
  }
  return false;
}

bool Cron::MatchesDay(absl::CivilDay day) const {
  static_assert(static_cast<int>(absl::Weekday::monday) == 0);
  const bool by_date = days_[day.day()];
  const bool by_weekday =
      weekdays_[(static_cast<int>(absl::GetWeekday(day)) + 1) % 7];
  return needs_both_days_ ? by_date && by_weekday : by_date || by_weekday;
}

std::optional<absl::CivilMinute> Cron::FirstMatch(
    absl::CivilMinute minute) const {
  while (minute.year() <= kLastYear) {
    if (!months_[minute.month()]) {
      minute = absl::CivilMonth(minute) + 1;
    } else if (!MatchesDay(absl::CivilDay(minute))) {
      minute = absl::CivilDay(minute) + 1;
    } else if (!hours_[minute.hour()]) {
      minute = absl::CivilHour(minute) + 1;
    } else if (!minutes_[minute.minute()]) {
      ++minute;
    } else {
      return minute;
    }
  }
  return std::nullopt;
}

std::optional<absl::Time> Cron::NextFixed(absl::Time after,
                                          absl::TimeZone zone) const {
  std::optional<absl::CivilMinute> match = absl::ToCivilMinute(after, zone);
  while ((match = FirstMatch(*match + 1))) {
    const absl::Time time = FirstMomentOf(*match, zone);
    if (time > after) return time;
  }
  return std::nullopt;
}

// Between two changes of the clocks, civil time and real time keep in step.
std::optional<absl::Time> Cron::NextShown(absl::Time after,
                                          absl::TimeZone zone) const {
  absl::Time from = absl::FromUnixSeconds(absl::ToUnixSeconds(after) + 1);
  while (true) {
    const absl::CivilSecond shown = absl::ToCivilSecond(from, zone);
    const auto match = FirstMatch(absl::CivilMinute(shown - 1) + 1);
    if (!match) return std::nullopt;
    absl::TimeZone::CivilTransition change;
    if (!zone.NextTransition(from, &change) || *match < change.from) {
      return from + absl::Seconds(absl::CivilSecond(*match) - shown);
    }
    from += absl::Seconds(change.from - shown);
  }
}

}  // namespace grokd::schedules
