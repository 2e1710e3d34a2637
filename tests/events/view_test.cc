// From a batch to the bytes that a subscriber is sent.

#include "service/events/view.h"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/events/cut.h"
#include "tests/support/messages.h"
#include "tests/support/random.h"

namespace grokd::events {
namespace {

using Events = std::vector<v1::Event>;

// The whole of `batch` after `cursor`, checking each page's cursor on the way.
Events Receive(BatchView batch, View view, int64_t cursor, int64_t last) {
  Events events;
  for (const Page& page : Render(batch, view, cursor, last)) {
    const v1::EventsResponse response = ParseResponse(page.events);
    for (const v1::Event& event : response.events()) {
      EXPECT_GT(event.sequence(), cursor);
      EXPECT_LE(event.sequence(), page.cursor);
      events.push_back(event);
    }
    EXPECT_LT(page.events.size(), kPageBytes + kMaxPayloadBytes + 100);
    cursor = page.cursor;
  }
  EXPECT_EQ(cursor, last);
  return events;
}

v1::Event RandomEvent(Random& random) {
  const std::string text(random.Skewed(random.OneIn(10) ? 19 : 8) - 1, 'x');
  std::array<v1::Event, 7> events;
  events[0].set_raw(text);
  events[1].set_raw_bytes(text + "\xff");
  events[2].mutable_text_delta()->set_text(text);
  events[3].mutable_thought_delta()->set_text(text);
  events[4].mutable_tool_output()->set_text(text);
  events[5].mutable_message_complete()->set_text(text);
  events[6].mutable_turn_finished()->set_result(text);
  return random.Pick(events);
}

void Add(const v1::Event& event, Batch& batch) {
  if (event.line_case() != v1::Event::LINE_NOT_SET) {
    batch.CopyLines(event.raw() + event.raw_bytes() + "\n");
    batch.CountLine();
  } else if (event.has_text_delta()) {
    Buffer text;
    text.Append(event.text_delta().text());
    batch.AddDelta(v1::Event::kTextDeltaFieldNumber, {text.view()});
  } else {
    batch.Add(event);
  }
}

// Several batches joined column to column, as the store joins them.
struct Log {
  explicit Log(Random& random)
      : first(static_cast<int64_t>(random.Skewed(40))) {
    for (size_t batches = random.Skewed(3); batches > 0; --batches) {
      Batch batch;
      for (size_t reads = random.Skewed(2); reads > 0; --reads) {
        AddRead(batch, random);
      }
      batch.Close();
      records.Append(batch.view().records);
      lines.Append(batch.view().lines);
    }
  }

  void AddRead(Batch& batch, Random& random) {
    const absl::Time time =
        absl::FromUnixNanos(static_cast<int64_t>(random.Skewed(62)) - 1);
    const auto turn = static_cast<int>(random.Below(300));
    batch.Stamp(time, turn);
    for (size_t n = random.Below(8); n > 0; --n) {
      v1::Event event = RandomEvent(random);
      Add(event, batch);
      event.set_sequence(first + std::ssize(events));
      *event.mutable_time() = ToProto(time);
      event.set_turn(turn);
      events.push_back(std::move(event));
    }
  }

  int64_t first;
  Buffer records;
  Buffer lines;
  Events events;
};

bool IsIn(View view, const v1::Event& event) {
  if (event.line_case() != v1::Event::LINE_NOT_SET) return view.lines;
  const bool is_delta = event.has_text_delta() || event.has_thought_delta() ||
                        event.has_tool_output();
  return view.typed && (view.deltas || !is_delta);
}

TEST(View, GivesExactlyItsEventsOfJoinedBatchesFromAnyCursor) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Log log(random);
    const View view{random.OneIn(2), !random.OneIn(4), random.OneIn(2)};
    const int64_t last = log.first - 1 + std::ssize(log.events);
    const int64_t cursor =
        last - static_cast<int64_t>(random.Below(log.events.size() + 1));
    Events expected = log.events;
    std::erase_if(expected, [&](const v1::Event& event) {
      return event.sequence() <= cursor || !IsIn(view, event);
    });
    const Events events = Receive(
        {log.records.view(), log.lines.view(), log.first}, view, cursor, last);
    ASSERT_EQ(events.size(), expected.size());
    for (size_t i = 0; i < events.size(); ++i) {
      ASSERT_EQ(events[i].SerializeAsString(), expected[i].SerializeAsString());
    }
  }
}

std::string Repeat(absl::string_view text, size_t bytes) {
  std::string repeated(text);
  while (repeated.size() < bytes) repeated += repeated;
  return std::string(Head(repeated, bytes));
}

// What a subscriber is sent of one line or typed event.
v1::Event Send(const v1::Event& event) {
  Batch batch;
  batch.Stamp(absl::UnixEpoch(), 1);
  Add(event, batch);
  batch.Close();
  return Receive(batch.view(), {.lines = true}, 0, 1).at(0);
}

TEST(Cut, CutsALineOnlyWhenItIsOverTheLimit) {
  v1::Event line;
  line.set_raw(std::string(kMaxPayloadBytes, 'x'));
  EXPECT_FALSE(Send(line).truncated());
  line.set_raw(Repeat("€", 2 * kMaxPayloadBytes));
  EXPECT_TRUE(Send(line).truncated());
  EXPECT_TRUE(Send(line).raw() == Repeat("€", kMaxPayloadBytes));
  line.set_raw_bytes(std::string(2 * kMaxPayloadBytes, '\xff'));
  EXPECT_EQ(Send(line).raw_bytes().size(), kMaxPayloadBytes);
}

TEST(Cut, SharesTheLossAmongHugeTextsAndKeepsShortOnes) {
  auto event = FromText<v1::Event>(
      "tool_finished { tool_call_id: 'id' diffs { path: 'small' new_text: 'x' }"
      " diffs { path: 'large' } }");
  v1::Diff& large = *event.mutable_tool_finished()->mutable_diffs(1);
  large.set_old_text(Repeat("€", 30 << 20));
  large.set_new_text(Repeat("😀", 30 << 20));
  const v1::Event cut = Send(event);
  EXPECT_TRUE(cut.truncated());
  EXPECT_EQ(cut.tool_finished().tool_call_id(), "id");
  ASSERT_EQ(cut.tool_finished().diffs_size(), 2);
  EXPECT_EQ(cut.tool_finished().diffs(0).new_text(), "x");
  EXPECT_EQ(cut.tool_finished().diffs(1).path(), "large");
  EXPECT_GT(cut.tool_finished().diffs(1).old_text().size(),
            kMaxPayloadBytes / 4);
  EXPECT_GT(cut.tool_finished().diffs(1).new_text().size(),
            kMaxPayloadBytes / 4);
}

// Dropping one entry for each pass over the list would never finish.
TEST(Cut, KeepsTheStartOfAHugeList) {
  v1::Event event;
  for (int i = 0; i < 300'000; ++i) {
    event.mutable_plan()->add_entries()->set_content(absl::StrCat(i));
  }
  const v1::Plan plan = Send(event).plan();
  ASSERT_GT(plan.entries_size(), 50'000);
  EXPECT_EQ(plan.entries(50'000).content(), "50000");
}

TEST(Cut, MakesAnyEventFitInWholeCharacters) {
  constexpr absl::string_view kCharacters[] = {"a", "é", "€", "😀"};
  for (uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto text = [&] {
      return Repeat(random.Pick(kCharacters), random.Skewed(21));
    };
    v1::Event event;
    v1::ToolFinished& finished = *event.mutable_tool_finished();
    finished.set_output(text());
    while (event.ByteSizeLong() <= kMaxPayloadBytes || !random.OneIn(8)) {
      finished.add_diffs()->set_new_text(text());
      finished.add_locations()->set_path(text());
    }
    // Parsing refuses a string that is not UTF-8.
    const v1::Event cut = Send(event);
    EXPECT_TRUE(cut.truncated());
    EXPECT_LE(cut.ByteSizeLong(), kMaxPayloadBytes);
    EXPECT_TRUE(
        absl::StartsWith(finished.output(), cut.tool_finished().output()));
  }
}

TEST(Cut, FlagsAResultThatWasCut) {
  v1::Event event;
  v1::Turn& turn = *event.mutable_turn_finished();
  SetCutResult(turn, std::string(kMaxPayloadBytes, 'x'));
  EXPECT_FALSE(turn.truncated());
  turn.set_result(Repeat("€", 2 * kMaxPayloadBytes));
  EXPECT_TRUE(Send(event).turn_finished().truncated());
  SetCutResult(turn, turn.result());
  EXPECT_TRUE(turn.truncated());
  EXPECT_TRUE(turn.result() == Repeat("€", kMaxPayloadBytes));
}

}  // namespace
}  // namespace grokd::events
