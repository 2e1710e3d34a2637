// Streams that the real CLI wrote, as they are and damaged.
//
// golden/ has each one's typed events, after the number of the line that causes
// them, and then its outcome. GROKD_UPDATE_GOLDEN=1 rewrites those files.

#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "service/base/crypto.h"
#include "service/base/files.h"
#include "service/base/text.h"
#include "service/grok/outcome.h"
#include "tests/grok/translation.h"
#include "tests/support/messages.h"
#include "tests/support/random.h"

namespace grokd::grok {
namespace {

using enum process::Exit::Kind;
using enum v1::ErrorKind;
using enum v1::StopReason;

struct Capture {
  std::string name;
  v1::StopReason reason = STOP_REASON_END_TURN;
  v1::ErrorKind kind = ERROR_KIND_UNSPECIFIED;
  process::Exit exit = {kExited, 0};
};

const Capture kCaptures[] = {
    {"ask_user"},
    {"auth_401", STOP_REASON_ERROR, ERROR_KIND_AUTHENTICATION, {kExited, 1}},
    {"auth_missing",
     STOP_REASON_ERROR,
     ERROR_KIND_AUTHENTICATION,
     {kExited, 1}},
    {"background_poll"},
    {"background_task"},
    {"big_tool_output"},
    {"coding_turn"},
    {"compact"},
    {"file_ops"},
    {"grep"},
    {"long_answer"},
    {"max_tokens", STOP_REASON_MAX_TOKENS, ERROR_KIND_LIMIT, {kExited, 1}},
    {"max_turns", STOP_REASON_MAX_STEPS, ERROR_KIND_LIMIT, {kExited, 1}},
    {"midstream_eof"},
    {"midstream_error",
     STOP_REASON_ERROR,
     ERROR_KIND_MODEL_UNAVAILABLE,
     {kExited, 1}},
    {"midstream_retry"},
    {"permission_cancelled", STOP_REASON_NEEDS_APPROVAL, ERROR_KIND_REFUSED},
    {"permission_denied"},
    {"plain"},
    {"read_image"},
    {"resumed"},
    {"scheduler"},
    {"shell"},
    {"shell_fail"},
    {"sigterm_tool", STOP_REASON_ERROR, ERROR_KIND_CRASH, {kSignaled, 15}},
    {"structured_output"},
    {"structured_output_invalid", STOP_REASON_ERROR, ERROR_KIND_OUTPUT_SCHEMA},
    {"subagent"},
    {"subagent_background"},
    {"thinking"},
    {"todo_plan"},
    {"unicode"},
    {"unknown_model",
     STOP_REASON_ERROR,
     ERROR_KIND_UNKNOWN_MODEL,
     {kExited, 1}},
    {"v105_coding_turn"},
    {"v105_plain"},
};

Path CapturesDirectory() { return Path(GROKD_TESTS_DIR) / "captures"; }

std::string StreamOf(const Capture& capture) {
  return ReadFile(CapturesDirectory() / (capture.name + ".ndjson")).value();
}

// Long text as its ends, its size and a digest.
std::string Abridge(const std::string& text) {
  constexpr size_t kEndBytes = 200;
  if (text.size() <= 4 * kEndBytes) return text;
  return absl::StrFormat(
      "%s ... (%d bytes, %s) ... %s", Head(text, kEndBytes), text.size(),
      absl::BytesToHexString(Sha256(text).substr(0, 4)),
      text.substr(Head(text, text.size() - kEndBytes).size()));
}

// A run of deltas shares a row.
std::string ToGolden(const Translation& translation, const v1::Turn& turn) {
  std::vector<std::string> rows;
  int line = 0;
  v1::Event::KindCase previous = v1::Event::KIND_NOT_SET;
  for (const v1::Event& event : translation.events) {
    if (event.has_raw()) {
      ++line;
    } else if (std::exchange(previous, event.kind_case()) ==
                   event.kind_case() &&
               event.has_text_delta()) {
      absl::StrAppend(&rows.back(), " { ", ToText(event.text_delta()), " }");
    } else {
      rows.push_back(absl::StrCat(line, " ", BodyOf(event)));
    }
  }
  rows.push_back("outcome " + ToText(turn));
  std::string golden;
  for (const std::string& row : rows) golden += Abridge(row) + "\n";
  return golden;
}

TEST(Captures, AreAllListed) {
  std::set<std::string> unlisted;
  for (const Path& path : ListDirectory(CapturesDirectory())) {
    if (path.extension() == ".ndjson") unlisted.insert(path.stem());
  }
  for (const Capture& capture : kCaptures) unlisted.erase(capture.name);
  EXPECT_THAT(unlisted, testing::IsEmpty());
}

TEST(Captures, GiveTheirGoldenEventsAndOutcomes) {
  for (const Capture& capture : kCaptures) {
    SCOPED_TRACE(capture.name);
    const std::string stream = StreamOf(capture);
    const Translation translation = Translate(
        SplitAfterNewlines(stream), {.time_between_reads = absl::Seconds(1)});
    const v1::Turn turn = ToTurn(
        Judge(terms::TurnSpec(), translation.summary, {.exit = capture.exit}));
    EXPECT_EQ(turn.stop_reason(), capture.reason);
    EXPECT_EQ(turn.error().kind(), capture.kind);
    EXPECT_EQ(turn.state(), capture.reason == STOP_REASON_END_TURN
                                ? v1::TURN_STATE_SUCCEEDED
                                : v1::TURN_STATE_FAILED);

    const std::string golden = ToGolden(translation, turn);
    const Path path =
        Path(GROKD_TESTS_DIR) / "grok/golden" / (capture.name + ".txt");
    if (!GetEnv("GROKD_UPDATE_GOLDEN").empty()) std::ofstream(path) << golden;
    EXPECT_EQ(golden, ReadFile(path).value_or("no such file"));
  }
}

TEST(Captures, GiveTheSameEventsInAnyReads) {
  for (const Capture& capture : kCaptures) {
    const std::string stream = StreamOf(capture);
    for (uint64_t seed = 0; seed < 3; ++seed) {
      EXPECT_EQ(CheckInvariants(stream, seed), absl::OkStatus())
          << capture.name << ", seed " << seed;
    }
  }
}

std::vector<std::string> TypedEventsOf(absl::string_view stream) {
  std::vector<std::string> typed;
  for (const v1::Event& event : Translate({stream}).events) {
    if (!event.has_raw()) typed.push_back(BodyOf(event));
  }
  return typed;
}

TEST(Captures, GiveTheSameTypedEventsHoweverTheJsonIsLaidOut) {
  const std::pair<absl::string_view, absl::string_view> kLayouts[] = {
      {"\n", "\r\n"},
      {"\n", "\n\n \n"},
      {"\n{", "\n \t{ "},
      {"}\n", " } \n"},
      {"\n{", "\n{\"new\":{\"type\":\"end\",\"data\":[null]},"},
      {"}\n", ",\"new\":{\"type\":\"end\",\"status\":\"failed\"}}\n"},
      {"\n{\"type\":", "\n{\"type\" : "},
      {"\"data\":", " \"data\" : "},
  };
  for (const Capture& capture : kCaptures) {
    const std::string stream = StreamOf(capture);
    if (stream.size() > 100'000) continue;
    const std::vector<std::string> expected = TypedEventsOf(stream);
    for (const auto& layout : kLayouts) {
      EXPECT_EQ(TypedEventsOf(absl::StrReplaceAll(stream, {layout})), expected)
          << capture.name << " with " << absl::CEscape(layout.second);
    }
  }
}

void Damage(std::string& stream, Random& random) {
  constexpr absl::string_view kScraps[] = {"\n",
                                           "\r\n",
                                           "\n\n",
                                           " ",
                                           "\"",
                                           "\\",
                                           "{",
                                           "}",
                                           "[",
                                           "]",
                                           ",",
                                           ":",
                                           "null",
                                           "-1",
                                           "1e999",
                                           "99999999999999999999",
                                           "\xff",
                                           "\xe2\x82",
                                           "\xed\xa0\x80",
                                           "\\ud800",
                                           "\\udc00",
                                           "\\u0000",
                                           "\\u12",
                                           {"\0", 1},
                                           R"("type":"text",)",
                                           R"("data":null,)",
                                           R"({"type":"text","data":")"};
  const size_t at = random.Below(stream.size());
  // Faults are the most telling next to JSON's punctuation.
  const size_t mark =
      std::min(stream.find(random.Pick("\n\n\":,{}"), at), stream.size() - 1);
  switch (random.Below(5)) {
    case 0:
      stream.insert(at, std::string(random.Pick(kScraps)));
      break;
    case 1:
      stream.insert(mark + 1, std::string(random.Pick(kScraps)));
      break;
    case 2:
      stream.replace(mark, 1, " ");
      break;
    case 3:
      stream.replace(at, random.Skewed(7), "\n");
      break;
    default:
      stream.insert(mark + 1, stream.substr(random.Below(stream.size()),
                                            random.Skewed(10)));
  }
}

// Since one reading is line by line, this also shows that a damaged line never
// changes what its neighbours mean.
TEST(Captures, KeepEveryInvariantWhenDamaged) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    Random random(seed);
    std::string stream = StreamOf(random.Pick(kCaptures)).substr(0, 8000);
    for (size_t n = random.Skewed(6); n > 0; --n) Damage(stream, random);
    const size_t max_line_bytes =
        random.OneIn(4) ? random.Skewed(10) : kMaxLineBytes;
    ASSERT_EQ(CheckInvariants(stream, seed, {max_line_bytes}), absl::OkStatus())
        << "seed " << seed;
  }
}

TEST(Captures, OfAWarmTurnKeepEveryInvariantWhenDamaged) {
  const std::string whole =
      ReadFile(CapturesDirectory() / "acp/approved_turn.ndjson").value();
  const Conditions acp{.is_acp = true};
  EXPECT_EQ(Translate({whole}, acp).summary.last_response, "All done.");
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    std::string stream = whole;
    for (size_t n = seed; n > 0; --n) Damage(stream, random);
    ASSERT_EQ(CheckInvariants(stream, seed, acp), absl::OkStatus())
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace grokd::grok
