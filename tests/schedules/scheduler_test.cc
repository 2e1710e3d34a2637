// Reminders in a real store, under a clock that the test sets.

#include "service/schedules/scheduler.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "service/base/times.h"
#include "service/schedules/schedules.h"
#include "tests/support/random.h"
#include "tests/support/world.h"

namespace grokd::schedules {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

absl::Status AnyTurn(v1::RunRequest& /*request*/) { return absl::OkStatus(); }

class SchedulerTest : public testing::Test {
 protected:
  void Create(const std::string& fields) {
    v1::Schedule schedule;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
        "schedule_id: 'r' kind: SCHEDULE_KIND_REMINDER prompt: 'x' " + fields,
        &schedule));
    ASSERT_OK(world_.Await(schedules_.Create(schedule, {}, AnyTurn)).status());
  }

  void Pause() { ASSERT_OK(world_.Await(schedules_.Pause("r", {})).status()); }
  void Resume() {
    ASSERT_OK(world_.Await(schedules_.Resume("r", {})).status());
  }

  void Move(absl::Duration by, absl::Time awake_since = absl::InfinitePast()) {
    world_.clock.Jump(by);
    const Flag never;
    ASSERT_OK(world_.Await(schedules_.scheduler().FireDue(never, awake_since)));
  }

  std::vector<v1::ScheduleRun> Runs() {
    std::vector<v1::ScheduleRun> runs;
    EXPECT_OK(world_.Await(world_.store->Read([&](store::Snapshot& snapshot) {
      store::ScanRuns(snapshot, 1, INT64_MAX, [&](const v1::ScheduleRun& run) {
        runs.insert(runs.begin(), run);
        return true;
      });
      return absl::OkStatus();
    })));
    return runs;
  }

  // Each entry as its slot in UTC, and what came of it.
  std::vector<std::string> Story() {
    std::vector<std::string> story;
    for (const v1::ScheduleRun& run : Runs()) {
      std::string& entry = story.emplace_back(absl::FormatTime(
          "%d %H:%M", FromProto(run.slot_time()), absl::UTCTimeZone()));
      if (run.late()) entry += " late";
      if (run.skip_reason() == v1::SKIP_REASON_MISSED) {
        absl::StrAppend(&entry, " missed ", run.slots());
      }
    }
    return story;
  }

  World world_;
  Schedules& schedules_ = world_.core->schedules;
  const absl::Time start_ = world_.clock.Now();
};

TEST_F(SchedulerTest, FiresAtTheSlotAndNotBefore) {
  Create("at: '10m'");
  Move(absl::Minutes(10) - absl::Microseconds(1));
  EXPECT_THAT(Story(), IsEmpty());
  Move(absl::Microseconds(1));
  Move(absl::Hours(1));
  EXPECT_THAT(Story(), ElementsAre("06 00:10"));
}

TEST_F(SchedulerTest, FiresOnceInARepeatedHour) {
  Create("cron: '30 1 * * *' time_zone: 'America/New_York'");
  for (int steps = 0; steps < 3 * 48; ++steps) Move(absl::Minutes(30));
  EXPECT_THAT(Story(), ElementsAre("06 05:30", "07 05:30", "08 06:30"));
}

TEST_F(SchedulerTest, AJumpForwardCatchesUpOnceAndRecordsTheRest) {
  Create("every: '1h'");
  Move(absl::Minutes(5 * 60 + 10));
  Move(absl::Minutes(50));
  EXPECT_THAT(Story(),
              ElementsAre("06 01:00 missed 4", "06 05:00 late", "06 06:00"));
}

TEST_F(SchedulerTest, CanSkipAllThatWasMissed) {
  Create("cron: '@hourly' if_missed: IF_MISSED_SKIP");
  Move(absl::Hours(1) + absl::Seconds(59));
  Move(absl::Hours(1) + absl::Seconds(2));
  Move(absl::Minutes(59),
       /*awake_since=*/world_.clock.Now() + absl::Minutes(59));
  EXPECT_THAT(Story(), ElementsAre("06 01:00", "06 02:00 missed 1",
                                   "06 03:00 missed 1"));
}

TEST_F(SchedulerTest, AJumpBackRepeatsNoSlotEvenIfItIsPlannedAnew) {
  Create("cron: '@hourly'");
  Move(absl::Hours(1));
  Move(-absl::Minutes(30));
  Pause();
  Resume();
  Move(absl::Minutes(30));
  Move(absl::Hours(1));
  EXPECT_THAT(Story(), ElementsAre("06 01:00", "06 02:00"));
}

TEST_F(SchedulerTest, AYearOfMinutesIsCountedInFull) {
  Create("cron: '* * * * *'");
  Move(absl::Hours(365 * 24));
  int64_t slots = 0;
  for (const v1::ScheduleRun& run : Runs()) slots += run.slots();
  EXPECT_EQ(slots, 365 * 24 * 60);
  EXPECT_EQ(Runs().back().state(), v1::RUN_STATE_DELIVERED);
}

TEST_F(SchedulerTest, HasNoSlotsWhilePausedButKeepsOneThatCameBefore) {
  Create("cron: '@hourly'");
  world_.clock.Jump(absl::Hours(1));
  Pause();
  Move(absl::Minutes(150));
  Resume();
  Move(absl::Minutes(30));
  EXPECT_THAT(Story(), ElementsAre("06 01:00", "06 04:00"));
}

TEST_F(SchedulerTest, AnOnlySlotThatPassesDuringAPauseIsMissed) {
  Create("at: '1h'");
  Pause();
  Move(absl::Hours(2));
  EXPECT_THAT(Story(), IsEmpty());
  Resume();
  Move(absl::ZeroDuration());
  EXPECT_THAT(Story(), ElementsAre("06 01:00 late"));
}

TEST_F(SchedulerTest, KeepsTheNewestThousandRuns) {
  Create("every: '1m'");
  for (int steps = 0; steps < 501; ++steps) Move(absl::Minutes(2));
  EXPECT_EQ(Runs().size(), 1000);
  EXPECT_EQ(Runs().front().run(), 3);
}

TEST_F(SchedulerTest, EachSlotIsAccountedForOnceWhateverTheClockDoes) {
  Create("cron: '*/10 * * * *' time_zone: 'America/New_York'");
  Random random(1);
  absl::Time latest = world_.clock.Now();
  for (int steps = 0; steps < 300; ++steps) {
    const absl::Duration jump = absl::Seconds(random.Skewed(15));
    Move(random.OneIn(4) ? -jump : jump);
    latest = std::max(latest, world_.clock.Now());
  }
  absl::Time expected = start_ + absl::Minutes(10);
  for (const v1::ScheduleRun& run : Runs()) {
    ASSERT_EQ(FromProto(run.slot_time()), expected);
    expected += run.slots() * absl::Minutes(10);
  }
  EXPECT_GT(expected, latest);
  EXPECT_LE(expected, latest + absl::Minutes(10));
}

}  // namespace
}  // namespace grokd::schedules
