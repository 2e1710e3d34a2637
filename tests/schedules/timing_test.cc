#include "service/schedules/timing.h"

#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace grokd::schedules {
namespace {

using testing::ElementsAre;

absl::TimeZone NewYork() { return FindZone("America/New_York").value(); }

absl::Time At(absl::string_view text) {
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime("%Y-%m-%d %H:%M %Ez", text, &time, nullptr));
  return time;
}

// A Friday. New York's clocks go forward two days later, and back on 11-07.
absl::Time Now() { return At("2027-03-12 12:00 -05:00"); }

std::vector<std::string> Slots(const absl::StatusOr<Timing>& timing, int count,
                               absl::Time after = Now()) {
  if (!timing.ok()) return {std::string(timing.status().message())};
  std::vector<std::string> slots;
  for (auto slot = timing->Next(after); slot && count-- > 0;
       slot = timing->Next(*slot)) {
    slots.push_back(absl::FormatTime("%F %H:%M %Z", *slot, timing->zone()));
  }
  return slots;
}

absl::StatusOr<Timing> Cron(absl::string_view text) {
  return Timing::OfCron(text, NewYork());
}

absl::Status Refusal(const absl::StatusOr<Timing>& timing) {
  return timing.ok() ? timing->First(Now()).status() : timing.status();
}

TEST(CronTest, SpellingsOfOneExpressionAgree) {
  const std::pair<const char*, const char*> same[] = {
      {"0 9 * * 1-5", " 0  9\t* * MON-Fri\r\n"},
      {"0 9 * * 1-5", "00 09 * * monday - friday"},
      {"0 9 * * 1,3", "0\u00a09 * * 1, 3"},
      {"0 0 * * 0", "0 0 * * 7"},
      {"0 0 * * 0,5,6", "0 0 * * fri-sun"},
      {"0 0 * * 0", "@Weekly"},
      {"0 0 * * *", " @daily "},
      {"0 0 * * *", "@midnight"},
      {"0 0 * * *", "daily"},
      {"0 * * * *", "@hourly"},
      {"0 0 1 * *", "@monthly"},
      {"0 0 1 1 *", "@yearly"},
      {"0 0 1 jan *", "@annually"},
      {"0,45 * * * *", "*/45 * * * *"},
      {"5,25,45 1 * * *", "5/20 1 * * *"},
      {"0 0 1 2,5,8 *", "0 0 1 feb-sep/3 *"}};
  for (const auto& [clean, typed] : same) {
    ASSERT_OK(Cron(clean).status());
    EXPECT_EQ(Slots(Cron(typed), 20), Slots(Cron(clean), 20)) << typed;
  }
}

TEST(CronTest, EitherDayWillDoUnlessOneBeginsWithAStar) {
  EXPECT_THAT(Slots(Cron("0 0 13 * mon"), 2),
              ElementsAre("2027-03-13 00:00 EST", "2027-03-15 00:00 EDT"));
  EXPECT_THAT(Slots(Cron("0 0 */2 * mon"), 2),
              ElementsAre("2027-03-15 00:00 EDT", "2027-03-29 00:00 EDT"));
  EXPECT_THAT(Slots(Cron("0 0 31 2 mon"), 1),
              ElementsAre("2028-02-07 00:00 EST"));
  EXPECT_THAT(Slots(Cron("0 0 29 2 */7"), 3),
              ElementsAre("2032-02-29 00:00 EST", "2060-02-29 00:00 EST",
                          "2088-02-29 00:00 EST"));
}

TEST(CronTest, AFixedTimeFiresOnceOnTheDaysWhenClocksChange) {
  EXPECT_THAT(Slots(Cron("15,30 2 * * *"), 4),
              ElementsAre("2027-03-13 02:15 EST", "2027-03-13 02:30 EST",
                          "2027-03-14 03:00 EDT", "2027-03-15 02:15 EDT"));
  EXPECT_THAT(Slots(Cron("30 1 * * *"), 2, At("2027-11-07 00:00 -04:00")),
              ElementsAre("2027-11-07 01:30 EDT", "2027-11-08 01:30 EST"));
  EXPECT_THAT(Slots(Cron("30 1 * * *"), 1, At("2027-11-07 01:10 -05:00")),
              ElementsAre("2027-11-08 01:30 EST"));
}

TEST(CronTest, EveryFewMinutesKeepsItsRhythmForAYearInAnyZone) {
  for (const char* zone : {"America/New_York", "Australia/Lord_Howe",
                           "America/Santiago", "Asia/Kathmandu"}) {
    const Timing timing = *Timing::OfCron("*/15 * * * *", *FindZone(zone));
    for (absl::Time slot = Now(); slot < Now() + absl::Hours(366 * 24);
         slot += absl::Minutes(15)) {
      ASSERT_EQ(timing.Next(slot), slot + absl::Minutes(15)) << zone;
    }
  }
}

TEST(CronTest, AFixedTimeFiresOnceOnEachDayOfAYearInAnyZone) {
  Random random(7);
  for (const char* name : {"America/New_York", "Australia/Lord_Howe",
                           "America/Santiago", "America/Havana"}) {
    const absl::TimeZone zone = *FindZone(name);
    for (int hour = 0; hour < 24; ++hour) {
      const std::string text = std::to_string(random.Below(60)) + " " +
                               std::to_string(hour) + " * * *";
      const Timing timing = *Timing::OfCron(text, zone);
      absl::Time slot = *timing.Next(Now());
      for (int days = 0; days < 366; ++days) {
        const absl::CivilDay day = absl::ToCivilDay(slot, zone);
        slot = *timing.Next(slot);
        ASSERT_EQ(absl::ToCivilDay(slot, zone), day + 1) << name << " " << text;
      }
    }
  }
}

TEST(CronTest, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> faults[] = {
      {"", "needs 5 fields"},
      {"0 0 9 * * *", "and has 6"},
      {"60 * * * *", "\"60\" in its minute, which must be from 0 to 59"},
      {"0 24 * * *", "in its hour"},
      {"0 0 0 * *", "in its day of the month"},
      {"0 0 * smarch *", "in its month"},
      {"0 0 * * 8", "in its day of the week"},
      {"0 22-2 * * *", "runs backwards"},
      {"*/0 * * * *", "step must be 1 or more"},
      {"1,,2 * * * *", "in its minute"},
      {"99999999999 * * * *", "in its minute"},
      {"@reboot", "is not @hourly"},
      {"0 0 31 2 *", "never fires"},
      {"0 0 31 apr,jun */2", "never fires"},
      {"* 2 8-14 3 */7", "never fires in America/New_York"}};
  for (const auto& [text, words] : faults) {
    EXPECT_THAT(Refusal(Cron(text)), Says(words)) << text;
  }
}

TEST(EveryTest, IsATrueIntervalThroughAChangeOfTheClocks) {
  EXPECT_THAT(Slots(Timing::OfEvery(" 45 M", NewYork()), 3,
                    At("2027-03-14 01:00 -05:00")),
              ElementsAre("2027-03-14 01:45 EST", "2027-03-14 03:30 EDT",
                          "2027-03-14 04:15 EDT"));
  EXPECT_THAT(Slots(Timing::OfEvery("day", NewYork()), 2),
              ElementsAre("2027-03-13 12:00 EST", "2027-03-14 13:00 EDT"));
}

TEST(EveryTest, CanBeAWord) {
  const std::pair<const char*, int> hours[] = {
      {"hourly", 1},        {" Daily", 24},  {"every day", 24},
      {"every 2 hours", 2}, {"weekly", 168}, {"fortnightly", 336}};
  for (const auto& [text, count] : hours) {
    const absl::StatusOr<Timing> timing = Timing::OfEvery(text, NewYork());
    ASSERT_OK(timing.status());
    EXPECT_EQ(timing->Next(Now()), Now() + absl::Hours(count)) << text;
  }
  for (const char* text : {"monthly", "yearly", "monday", "biweekly"}) {
    EXPECT_THAT(Refusal(Timing::OfEvery(text, NewYork())), Says("use cron"))
        << text;
  }
}

TEST(EveryTest, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> faults[] = {
      {"30", "bare number"},      {"0m", "too short"},
      {"999ms", "too short"},     {"-5m", "not an interval"},
      {"", "not an interval"},    {"1 month", "not an interval"},
      {"1.5", "not an interval"}, {"99999999999999999999w", "never fires"}};
  for (const auto& [text, words] : faults) {
    EXPECT_THAT(Refusal(Timing::OfEvery(text, NewYork())), Says(words)) << text;
  }
}

TEST(AtTest, ReadsWhatPeopleType) {
  const std::pair<const char*, const char*> moments[] = {
      {"10m", "2027-03-12 12:10 EST"},
      {" In 1H 30 min ", "2027-03-12 13:30 EST"},
      {"18:30", "2027-03-12 18:30 EST"},
      {"6:30pm", "2027-03-12 18:30 EST"},
      {"at 6:30 P.M.", "2027-03-12 18:30 EST"},
      {"9:00", "2027-03-13 09:00 EST"},
      {"12pm", "2027-03-13 12:00 EST"},
      {"12am", "2027-03-13 00:00 EST"},
      {"midnight", "2027-03-13 00:00 EST"},
      {"today 23:59:59", "2027-03-12 23:59 EST"},
      {"Tomorrow  9:00\r\n", "2027-03-13 09:00 EST"},
      {"9 am tomorrow", "2027-03-13 09:00 EST"},
      {"friday at 5pm", "2027-03-12 17:00 EST"},
      {"fri 9:00", "2027-03-19 09:00 EDT"},
      {"sunday 2:30", "2027-03-14 03:00 EDT"},
      {"2027-06-15 09:00", "2027-06-15 09:00 EDT"},
      {"2027/6/5 noon", "2027-06-05 12:00 EDT"},
      {"2027-06-15T09:00", "2027-06-15 09:00 EDT"},
      {"Jan 5 2028 9:00", "2028-01-05 09:00 EST"},
      {"5 January 2028 09:00", "2028-01-05 09:00 EST"},
      {"January 5th, 2028 at 9 a.m.", "2028-01-05 09:00 EST"},
      {"9am on the 5th of Jan. 2028", "2028-01-05 09:00 EST"},
      {"05-Jan-2028 09:00", "2028-01-05 09:00 EST"},
      {"2028 Jan 5 9:00", "2028-01-05 09:00 EST"},
      {"Jan 5 9am", "2028-01-05 09:00 EST"},
      {"Wed Jan  5 09:00:00 EST 2028", "2028-01-05 09:00 EST"},
      {"Wed, 05 Jan 2028 14:00:00 GMT", "2028-01-05 09:00 EST"},
      {"Wed, 05 Jan 2028 15:00:00 +0100", "2028-01-05 09:00 EST"},
      {"2028-01-05 14:00 UTC", "2028-01-05 09:00 EST"},
      {"2028-01-05 16:00 UTC+2", "2028-01-05 09:00 EST"},
      {"2028-01-05 19:30 GMT+5:30", "2028-01-05 09:00 EST"},
      {"5 Jan 2028 6:00 -08:00", "2028-01-05 09:00 EST"},
      {"2028-01-05 15:00 Europe/Paris", "2028-01-05 09:00 EST"},
      {"15/01/2028 09:00", "2028-01-15 09:00 EST"},
      {"1/15/2028 9:00 AM", "2028-01-15 09:00 EST"},
      {"15.01.2028, 09:00", "2028-01-15 09:00 EST"},
      {"15-01-2028 9:00", "2028-01-15 09:00 EST"},
      {"15/1 9:00", "2028-01-15 09:00 EST"},
      {"05/05/2027 9:00", "2027-05-05 09:00 EDT"},
      {"Sept 1 6.30pm", "2027-09-01 18:30 EDT"},
      {"Feb 29 noon", "2028-02-29 12:00 EST"},
      {"18:00 UTC", "2027-03-12 13:00 EST"},
      {"tomorrow 9:00 Asia/Tokyo", "2027-03-13 19:00 EST"},
      {"2027-11-07 01:30", "2027-11-07 01:30 EDT"},
      {"2027-06-15T09:00:00Z", "2027-06-15 05:00 EDT"},
      {"2027-06-15t09:00:00.25z", "2027-06-15 05:00 EDT"},
      {"2027-06-15 09:00+02:00", "2027-06-15 03:00 EDT"}};
  for (const auto& [text, moment] : moments) {
    EXPECT_THAT(Slots(Timing::OfAt(text, Now(), NewYork()), 2),
                ElementsAre(moment))
        << text;
  }
}

TEST(AtTest, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> faults[] = {
      {"10", "bare number"},
      {" 1.5 ", "bare number"},
      {"03/04/2027", "ambiguous"},
      {"03/04/2027 09:00", "ambiguous"},
      {"9am 3.4.2027", "ambiguous"},
      {"3/4 9:00", "ambiguous"},
      {"01/02/2028 9:00", "ambiguous"},
      {"15/01/28 9:00", "ambiguous"},
      {"5 Jan 28 9:00", "ambiguous"},
      {"15/13/2028 9:00", "does not exist"},
      {"Feb 30 9:00", "does not exist"},
      {"Jan 5 2028", "needs a time of day"},
      {"Mon Jan 5 2028 9:00", "2028-01-05 is a Wednesday"},
      {"Jan 5 2028 9:00 CST", "where the zone is EST"},
      {"Jan 2028 9:00", "is not a time"},
      {"tomorrow Jan 5 9:00", "is not a time"},
      {"next friday 9:00", "is not a time"},
      {"9:00-10:00", "is not a time"},
      {"9:00 10:00", "is not a time"},
      {"9:00 Mars/Olympus", "is not a time"},
      {"2027-02-30 09:00", "does not exist"},
      {"2027-02-30T09:00:00Z", "does not exist"},
      {"2027-06-15", "needs a time of day"},
      {"tomorrow", "needs a time of day"},
      {"tomorrow 9", "is not a time"},
      {"24:00", "is not a time"},
      {"13pm", "is not a time"},
      {"9:5", "is not a time"},
      {"9:60", "is not a time"},
      {"", "is not a time"},
      {"infinite-future", "is not a time"},
      {"today 9:00", "in the past: 2027-03-12 09:00:00 EST"},
      {"2020-01-01T00:00:00Z", "in the past"},
      {"1066-10-14 9:00", "in the past"},
      {"0s", "in the past"},
      {"99999999999999999999w", "after the year"}};
  for (const auto& [text, words] : faults) {
    EXPECT_THAT(Refusal(Timing::OfAt(text, Now(), NewYork())), Says(words))
        << text;
  }
}

TEST(ZoneTest, IsAnIanaNameInAnyCaseAndNeverAPath) {
  EXPECT_EQ(FindZone(" europe/PARIS ")->name(), "Europe/Paris");
  EXPECT_EQ(FindZone("")->name(), "UTC");
  for (const char* name : {"Mars/Olympus", "Europe", "localtime", "zone.tab",
                           "/usr/share/zoneinfo/UTC", "Europe/../UTC"}) {
    EXPECT_THAT(FindZone(name).status(), Says("not an IANA time zone")) << name;
  }
}

TEST(OvertakenTest, LeavesTheNewestSlotThatHasCome) {
  for (const auto& timing :
       {Cron("*/10 * * * *"), Timing::OfEvery("10m", NewYork())}) {
    EXPECT_EQ(timing->Overtaken(Now(), Now() + absl::Minutes(9)).count, 0);
    const Timing::Slots slots =
        timing->Overtaken(Now(), Now() + absl::Minutes(30));
    EXPECT_EQ(slots.count, 3);
    EXPECT_EQ(slots.last, Now() + absl::Minutes(20));
  }
}

}  // namespace
}  // namespace grokd::schedules
