#include "service/schedules/moment.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/schedules/words.h"
#include "service/schedules/zones.h"

namespace grokd::schedules {
namespace {

using Parts = std::vector<absl::string_view>;

constexpr size_t kDateLength = sizeof("2027-06-15") - 1;
constexpr size_t kYearDigits = 4;
constexpr size_t kLongestZoneAbbreviation = 5;
constexpr int kMonthsInYear = 12;
constexpr int kMostYearsBetweenLeapDays = 8;
constexpr int kMaxOffsetHours = 14;

constexpr absl::string_view kFillers[] = {"at", "on", "of", "the"};
constexpr absl::string_view kOrdinalSuffixes[] = {"st", "nd", "rd", "th"};

// What the words of a moment say, in whatever order they came.
struct Phrase {
  std::optional<int> seconds;     // The time of day.
  std::optional<int> days_ahead;  // "today" or "tomorrow".
  std::optional<absl::Weekday> weekday;
  std::optional<int> month;  // Only if it is given by name.
  Parts numbers;             // The rest of the date.
  std::optional<absl::TimeZone> zone;
  std::optional<absl::string_view> zone_abbreviation;
  bool has_stray_word = false;
};

struct Date {
  std::optional<int> year;
  int month = 0;
  int day = 0;
};

absl::Status Problem(absl::string_view words) {
  return absl::InvalidArgumentError(words);
}

absl::Status NotATime() {
  return Problem(
      "is not a time; try 10m, 18:30, 6:30pm, \"tomorrow 9:00\" or "
      "\"2027-06-15 09:00\"");
}

absl::Status AmbiguousDate() {
  return Problem(
      "has an ambiguous date; write it as YYYY-MM-DD, or as in 5 Jan 2027");
}

// "18:30", "18:30:15", "6:30pm", "6.30pm", "6pm" or "noon", as seconds into the
// day.
std::optional<int> ParseTimeOfDay(absl::string_view text) {
  if (text == "noon") text = "12:00";
  if (text == "midnight") text = "0:00";
  const bool is_pm = absl::ConsumeSuffix(&text, "pm");
  const bool has_half = is_pm || absl::ConsumeSuffix(&text, "am");
  const Parts parts =
      absl::StrSplit(text, absl::ByAnyChar(has_half ? ":." : ":"));
  if (parts.size() > 3 || (parts.size() == 1 && !has_half)) return std::nullopt;
  const std::optional<int> hour = ParseNumber(parts[0]);
  if (!hour || *hour > 23 || (has_half && (*hour == 0 || *hour > 12))) {
    return std::nullopt;
  }
  int seconds = has_half ? *hour % 12 + (is_pm ? 12 : 0) : *hour;
  for (size_t i = 1; i < 3; ++i) {
    const absl::string_view part = i < parts.size() ? parts[i] : "00";
    const std::optional<int> value = ParseNumber(part);
    if (!value || part.size() != 2 || *value > 59) return std::nullopt;
    seconds = seconds * 60 + *value;
  }
  return seconds;
}

// "utc", "gmt", "z", "+02:00", "-0500", "utc+2" or "europe/paris".
std::optional<absl::TimeZone> ParseZone(absl::string_view word) {
  if (word == "utc" || word == "gmt" || word == "z") return absl::UTCTimeZone();
  if (absl::StrContains(word, '/') && absl::ascii_isalpha(word.front())) {
    const absl::StatusOr<absl::TimeZone> zone = FindZone(word);
    return zone.ok() ? std::optional(*zone) : std::nullopt;
  }
  if (!absl::ConsumePrefix(&word, "utc")) absl::ConsumePrefix(&word, "gmt");
  const bool is_west = absl::ConsumePrefix(&word, "-");
  if (!is_west && !absl::ConsumePrefix(&word, "+")) return std::nullopt;
  std::string clock(word);
  if (clock.size() <= 2) clock += "00";
  if (!absl::StrContains(clock, ':')) clock.insert(clock.end() - 2, ':');
  const std::optional<int> seconds = ParseTimeOfDay(clock);
  if (!seconds || *seconds > kMaxOffsetHours * 60 * 60) return std::nullopt;
  return absl::FixedTimeZone(is_west ? -*seconds : *seconds);
}

// False if `slot` is taken, as a moment says each thing once.
template <typename T>
bool Fill(std::optional<T>& slot, T value) {
  return !std::exchange(slot, value).has_value();
}

// A month's name, or a number such as "5" or "5th".
bool AddDatePart(absl::string_view part, Phrase& phrase) {
  if (const auto month = ParseMonth(part)) return Fill(phrase.month, *month);
  for (const absl::string_view suffix : kOrdinalSuffixes) {
    if (absl::ConsumeSuffix(&part, suffix)) break;
  }
  if (!ParseNumber(part)) return false;
  phrase.numbers.push_back(part);
  return true;
}

// A date or a piece of one: "jan", "5th", "5-jan-2027", "15/01/2027".
bool AddDateWord(absl::string_view word, Phrase& phrase) {
  const Parts parts = absl::StrSplit(word, absl::ByAnyChar("-/."));
  // "9.30" and "9-10" are more likely to be times than dates.
  if (parts.size() == 2 && !absl::StrContains(word, '/') &&
      std::ranges::all_of(parts, [](auto part) { return !ParseMonth(part); })) {
    return false;
  }
  return std::ranges::all_of(
      parts, [&](absl::string_view part) { return AddDatePart(part, phrase); });
}

// False if the word has no place in the phrase.
bool AddWord(absl::string_view word, Phrase& phrase) {
  absl::ConsumeSuffix(&word, ".");
  if (absl::c_linear_search(kFillers, word)) return true;
  if (word == "today") return Fill(phrase.days_ahead, 0);
  if (word == "tomorrow") return Fill(phrase.days_ahead, 1);
  if (const auto day = ParseWeekday(word)) {
    return Fill(phrase.weekday, static_cast<absl::Weekday>((*day + 6) % 7));
  }
  if (const auto seconds = ParseTimeOfDay(absl::StripSuffix(word, "z"))) {
    return Fill(phrase.seconds, *seconds) &&
           (!absl::EndsWith(word, "z") || AddWord("z", phrase));
  }
  if (const auto zone = ParseZone(word)) return Fill(phrase.zone, *zone);
  if (AddDateWord(word, phrase)) return true;
  return phrase.seconds && word.size() <= kLongestZoneAbbreviation &&
         std::ranges::all_of(word, absl::ascii_isalpha) &&
         Fill(phrase.zone_abbreviation, word);
}

// The day and the month come in either order, so only their values can tell.
absl::StatusOr<Date> OrderDayAndMonth(std::optional<int> year, int first,
                                      int second) {
  if (first != second && std::max(first, second) <= kMonthsInYear) {
    return AmbiguousDate();
  }
  return Date{year, std::min(first, second), std::max(first, second)};
}

absl::StatusOr<Date> ReadDate(const Phrase& phrase) {
  std::optional<int> year;
  std::vector<int> others;
  for (const absl::string_view digits : phrase.numbers) {
    const int number = ParseNumber(digits).value_or(0);
    if (digits.size() == kYearDigits && !year) {
      year = number;
    } else {
      others.push_back(number);
    }
  }
  const size_t needed = phrase.month ? 1 : 2;
  // Any of the numbers in "15/01/27" or "5 jan 27" may be the year.
  if (!year && others.size() == needed + 1) return AmbiguousDate();
  if (others.size() != needed) return NotATime();
  if (phrase.month) return Date{year, *phrase.month, others[0]};
  if (phrase.numbers.front().size() == kYearDigits) {
    return Date{year, others[0], others[1]};
  }
  return OrderDayAndMonth(year, others[0], others[1]);
}

// The days that the phrase may mean, earliest first. There is at least one.
absl::StatusOr<std::vector<absl::CivilDay>> PossibleDays(const Phrase& phrase,
                                                         absl::CivilDay today) {
  if (!phrase.month && phrase.numbers.empty()) {
    if (phrase.days_ahead) return std::vector{today + *phrase.days_ahead};
    if (!phrase.weekday) return std::vector{today, today + 1};
    const absl::CivilDay first = absl::NextWeekday(today - 1, *phrase.weekday);
    return std::vector{first, first + 7};
  }
  if (phrase.days_ahead) return NotATime();
  ASSIGN_OR_RETURN(const Date date, ReadDate(phrase));
  const absl::civil_year_t first = date.year ? *date.year : today.year();
  const auto last = date.year ? first : first + kMostYearsBetweenLeapDays;
  std::vector<absl::CivilDay> days;
  for (absl::civil_year_t year = first; year <= last; ++year) {
    const absl::CivilDay day(year, date.month, date.day);
    if (day.month() == date.month && day.day() == date.day) days.push_back(day);
  }
  if (days.empty()) return Problem("has a date that does not exist");
  return days;
}

// A weekday or a zone's abbreviation must agree with the rest of the phrase.
// Abbreviations are not looked up, since CST and IST each name several zones.
absl::Status CheckAgreement(const Phrase& phrase, absl::Time time,
                            absl::TimeZone zone) {
  const absl::TimeZone::CivilInfo local = zone.At(time);
  if (phrase.weekday && absl::GetWeekday(local.cs) != *phrase.weekday) {
    return Problem(absl::StrCat("names the wrong day of the week; ",
                                absl::FormatTime("%F is a %A", time, zone)));
  }
  if (phrase.zone_abbreviation &&
      !absl::EqualsIgnoreCase(*phrase.zone_abbreviation, local.zone_abbr)) {
    return Problem(absl::StrCat(
        "has ", Quoted(*phrase.zone_abbreviation), " where the zone is ",
        local.zone_abbr,
        "; name another as UTC, an offset such as -05:00, or Europe/Paris"));
  }
  return absl::OkStatus();
}

std::optional<absl::Time> ParseWithOffset(absl::string_view text) {
  if (text.empty() || !absl::ascii_isdigit(text.front()) ||
      text.find('-') != 4) {
    return std::nullopt;
  }
  for (const char* format : {"%Y-%m-%d %H:%M:%E*S %Ez", "%Y-%m-%d %H:%M %Ez"}) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr)) return time;
  }
  return std::nullopt;
}

absl::StatusOr<absl::Time> ParseCivil(std::string text, absl::Time now,
                                      absl::TimeZone zone) {
  absl::StrReplaceAll({{"a.m.", "am"}, {"p.m.", "pm"}, {",", " "}}, &text);
  text += ' ';
  absl::StrReplaceAll({{" am ", "am "}, {" pm ", "pm "}}, &text);
  Phrase phrase;
  for (const auto word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (!AddWord(word, phrase)) phrase.has_stray_word = true;
  }
  zone = phrase.zone.value_or(zone);
  ASSIGN_OR_RETURN(const std::vector<absl::CivilDay> days,
                   PossibleDays(phrase, absl::ToCivilDay(now, zone)));
  if (phrase.has_stray_word) return NotATime();
  if (!phrase.seconds) {
    const bool names_day =
        phrase.days_ahead || phrase.weekday || !phrase.numbers.empty();
    return names_day ? Problem("needs a time of day, as in 9:00") : NotATime();
  }
  absl::Time time;
  for (const absl::CivilDay day : days) {
    time = FirstMomentOf(absl::CivilSecond(day) + *phrase.seconds, zone);
    if (time > now) break;
  }
  RETURN_IF_ERROR(CheckAgreement(phrase, time, zone));
  return time;
}

absl::StatusOr<absl::Time> ParseTidy(std::string text, absl::Time now,
                                     absl::TimeZone zone) {
  if (!text.empty() && text.find_first_not_of("0123456789.") == text.npos &&
      text.find('.') == text.rfind('.')) {
    return Problem("is a bare number; add a unit, as in 10m, or write 10:00");
  }
  if (const auto delay = ParseDuration(absl::StripPrefix(text, "in "))) {
    return now + *delay;
  }
  if (text.size() > kDateLength && text[4] == '-' && text[7] == '-' &&
      text[kDateLength] == 't') {
    text[kDateLength] = ' ';
  }
  if (const auto time = ParseWithOffset(text)) return *time;
  return ParseCivil(std::move(text), now, zone);
}

}  // namespace

absl::StatusOr<absl::Time> ParseMoment(absl::string_view text, absl::Time now,
                                       absl::TimeZone zone) {
  absl::StatusOr<absl::Time> time = ParseTidy(Tidy(text), now, zone);
  if (!time.ok()) return Refuse("at", text, time.status().message());
  if (IsInRange(*time)) return time;
  return Refuse("at", text,
                *time < now ? "is in the past"
                            : absl::StrCat("is after the year ", kLastYear));
}

}  // namespace grokd::schedules
