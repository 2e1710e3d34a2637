#include "service/grok/translator.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "service/base/text.h"
#include "service/events/cut.h"
#include "tests/grok/translation.h"
#include "tests/support/random.h"

namespace grokd::grok {
namespace {

using Lines = std::vector<std::string>;
using testing::ElementsAre;
using testing::IsEmpty;

// The typed events but whole messages, which CheckInvariants covers.
Lines Typed(const Lines& lines, size_t max_line_bytes = kMaxLineBytes) {
  const std::string stream = absl::StrJoin(lines, "\n") + "\n";
  EXPECT_EQ(CheckInvariants(stream, 1, {max_line_bytes}), absl::OkStatus());
  Lines typed;
  for (const v1::Event& event : Translate({stream}, {max_line_bytes}).events) {
    if (event.kind_case() == v1::Event::KIND_NOT_SET) continue;
    if (!event.has_message_complete()) typed.push_back(BodyOf(event));
  }
  return typed;
}

std::string Text(absl::string_view data) {
  return absl::StrFormat(R"({"type":"text","data":"%s"})", data);
}

std::string Delta(absl::string_view text) {
  return absl::StrFormat(R"(text_delta { text: "%s" })", text);
}

std::string Call(absl::string_view id) {
  return absl::StrFormat(R"({"type":"tool_call","toolCallId":"%s"})", id);
}

std::string Update(absl::string_view id, absl::string_view status,
                   absl::string_view raw_output = "null") {
  return absl::StrFormat(
      R"({"type":"tool_call_update","toolCallId":"%s","status":"%s","rawOutput":%s})",
      id, status, raw_output);
}

std::string Snapshot(absl::string_view status, absl::string_view shown,
                     size_t total_bytes, bool truncated = false) {
  const std::vector<unsigned char> bytes(shown.begin(), shown.end());
  return Update(
      "a", status,
      absl::StrFormat(
          R"({"type":"Bash","output":[%s],"truncated":%s,"total_bytes":%d})",
          absl::StrJoin(bytes, ","), truncated ? "true" : "false",
          total_bytes));
}

TEST(Translator, ReadsADeltaInAnyFormOfJson) {
  const std::pair<std::string, std::string> kCases[] = {
      {R"({"data":"x","type":"text"})", "x"},
      {R"( { "type" : "text" , "data" : "x" } )", "x"},
      {R"({"type":"text","id":{"data":"no"},"data":"x","more":1})", "x"},
      {R"({"type":"te\u0078t","data":"x"})", "x"},
      {Text("x") + "\r", "x"},
      {Text(R"(\"}\\)"), R"(\"}\\)"},
      {Text(R"(\n\t\/\u0000)"), R"(\n\t/\000)"},
      {Text(R"(\u00e9 \ud83d\ude00 é)"), "é 😀 é"},
      {Text("\u2028"), "\u2028"},
      {Text(std::string(300, 'x')), std::string(300, 'x')},
  };
  for (const auto& [line, text] : kCases) {
    EXPECT_THAT(Typed({line}), ElementsAre(Delta(text))) << line;
  }
}

TEST(Translator, KeepsButDoesNotTypeALineThatItCannotRead) {
  const std::string kLines[] = {
      "",
      " ",
      "\r",
      "null",
      "42",
      "[]",
      "{}",
      "\"text\"",
      "not json",
      "{",
      "}",
      "\xff\xfe",
      std::string(3, '\0'),
      std::string(5000, '['),
      R"({"type":null})",
      R"({"type":"new_kind","data":"x"})",
      R"({"type":"text"})",
      R"({"type":"text","data":null})",
      R"({"type":"text","data":7})",
      R"({"type":"text","data":"cut)",
      R"({"type":"text","data":"cut\"})",
      R"({"type":"text","data":"cut")",
      R"({"type":"tool_call","toolCallId":"a","rawInput":{"x":)",
      R"({"type":"tool_call_update","toolCallId":null})",
      "{\"type\":\"text\",\n\"data\":\"broken across lines\"}",
      Text("raw\nnewline"),
      Text("raw\ttab"),
      Text("\xc3"),
      Text("\xed\xa0\x80"),
      Text(R"(\ud800)"),
      Text(R"(\udc00)"),
      Text(R"(\ud800\u0041)"),
      Text(R"(\x41)"),
      Text(R"(\u12)"),
  };
  for (const std::string& line : kLines) {
    EXPECT_THAT(Typed({Text("a"), line, Text("b")}),
                ElementsAre(Delta("a"), Delta("b")))
        << line;
  }
}

TEST(Translator, TakesNoSecondEventFromObjectsGluedOnOneLine) {
  EXPECT_THAT(Typed({Text("a") + Text("b"), Text("c")}),
              testing::AnyOf(ElementsAre(Delta("a"), Delta("c")),
                             ElementsAre(Delta("c"))));
}

TEST(Translator, ReadsNullsAsEmpty) {
  EXPECT_THAT(
      Typed({
          R"({"type":"plan","entries":[null,{"content":null,"status":"new"}]})",
          R"({"type":"usage","usage":null})",
          R"({"type":"usage","usage":{"input_tokens":null,"output_tokens":2}})",
          R"({"type":"available_commands","tools":null})",
          R"({"type":"tool_call","toolCallId":"a","toolName":null,"rawInput":null})",
          R"({"type":"tool_call_update","toolCallId":"a","status":"completed","content":[null],"locations":null})",
          R"({"type":"error","message":null,"usage":null})",
      }),
      ElementsAre("plan { entries { } entries { } }", "usage { }",
                  "usage { output_tokens: 2 total_tokens: 2 }",

                  R"(tool_started { tool_call_id: "a" })",
                  R"(tool_finished { tool_call_id: "a" duration { } })",
                  "notice { kind: NOTICE_KIND_ERROR }"));
}

TEST(Translator, ReadsALastLineThatHasNoNewline) {
  const Translation translation =
      Translate({R"({"type":"end",)", R"("stopReason":"end_turn"})"});
  EXPECT_TRUE(translation.summary.is_at_end);
  EXPECT_EQ(translation.summary.final_line.value().stop_reason, "end_turn");
}

TEST(Translator, GivesNothingForAnEmptyStream) {
  EXPECT_THAT(Translate({""}).events, IsEmpty());
}

TEST(Translator, CutsALineOnlyWhenItIsOverTheLimit) {
  const std::string fits = Text("abc");
  EXPECT_THAT(Typed({fits, fits + "  ", fits}, fits.size()),
              ElementsAre(Delta("abc"),
                          "notice { kind: NOTICE_KIND_LINE_CUT message: "
                          "\"the last 2 bytes of a line were not kept\" }",
                          Delta("abc")));
}

TEST(Translator, GoesOnAfterALineOf70Megabytes) {
  const std::string piece(1'000'000, 'x');
  Reads reads(70, piece);
  reads.insert(reads.begin(), R"({"type":"text","data":")");
  reads.emplace_back("\"}\n{\"type\":\"text\",\"data\":\"after\"}\n");
  const std::vector<v1::Event> events = Translate(reads).events;
  ASSERT_EQ(events.size(), 5);
  EXPECT_TRUE(events[0].truncated());
  EXPECT_EQ(events[0].raw().size(), events::kMaxPayloadBytes);
  EXPECT_EQ(events[1].notice().kind(), v1::NOTICE_KIND_LINE_CUT);
  EXPECT_EQ(events[3].text_delta().text(), "after");
  EXPECT_EQ(events[4].message_complete().text(), "after");
}

TEST(Translator, FinishesEachStartedToolOnce) {
  constexpr absl::string_view kStatuses[] = {"pending", "in_progress",
                                             "completed", "failed"};
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    std::string stream;
    for (size_t n = random.Skewed(5); n > 0; --n) {
      const std::string id = absl::StrCat(random.Below(4));
      stream += random.OneIn(3) ? Call(id) : Update(id, random.Pick(kStatuses));
      stream += '\n';
    }
    ASSERT_EQ(CheckInvariants(stream, seed), absl::OkStatus()) << stream;
  }
}

TEST(Translator, FailsAShellCallByItsExitCodeButNotASearch) {
  const std::pair<std::string, bool> kCases[] = {
      {R"({"type":"Bash","exit_code":0})", false},
      {R"({"type":"Bash","exit_code":3})", true},
      {R"({"exit_code":-1,"type":"Bash"})", true},
      {R"({"type":"Bash","exit_code":0,"timed_out":true})", true},
      {R"({"type":"GrepSearch","exit_code":1})", false},
  };
  for (const auto& [raw_output, failed] : kCases) {
    const v1::ToolFinished finished =
        Translate({Call("a"), "\n", Update("a", "completed", raw_output)})
            .events.back()
            .tool_finished();
    EXPECT_EQ(finished.tool_call_id(), "a");
    EXPECT_EQ(finished.failed(), failed) << raw_output;
  }
}

TEST(ShellOutput, HoldsBackACharacterUntilItIsWhole) {
  EXPECT_THAT(
      Typed({Snapshot("in_progress", "a\xe2", 2),
             Snapshot("in_progress", "a\xe2\x82", 3),
             Snapshot("in_progress", "a€", 4),
             Snapshot("completed", "a€\xe2", 5)}),
      ElementsAre(testing::StartsWith("tool_started"),
                  R"(tool_output { tool_call_id: "a" text: "a" })",
                  R"(tool_output { tool_call_id: "a" text: "€" })",
                  "tool_output { tool_call_id: \"a\" text: \"\uFFFD\" }",
                  testing::StartsWith("tool_finished")));
}

// The lines that the CLI writes as `output` grows by seeded steps: all of it
// while that fits `window`, then a tail, and at last a head and a tail.
std::string Snapshots(absl::string_view output, size_t window, Random& random) {
  std::string stream;
  for (size_t total = 0; total < output.size(); total += random.Skewed(7)) {
    const size_t shown =
        total <= window
            ? total
            : total - Head(output, total - window + random.Below(window / 2))
                          .size();
    stream += Snapshot("in_progress", output.substr(total - shown, shown),
                       total, shown < total) +
              "\n";
  }
  if (output.size() <= window) {
    return stream + Snapshot("completed", output, output.size());
  }
  const absl::string_view head = Head(output, window / 2);
  const absl::string_view tail =
      output.substr(Head(output, output.size() - window / 2).size());
  return stream +
         Snapshot(
             "completed",
             absl::StrCat(head, "\n\n... (output truncated) ...\n\n", tail),
             output.size(), /*truncated=*/true);
}

TEST(ShellOutput, AccountsForEveryByteAsTextOrAsSkipped) {
  constexpr absl::string_view kCharacters[] = {"a", "b", "\n", "é", "€", "😀"};
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::string output;
    for (size_t n = random.Skewed(9); n > 0; --n) {
      absl::StrAppend(&output, random.Pick(kCharacters));
    }
    const size_t window = 16 + random.Below(400);
    size_t offset = 0;
    for (const v1::Event& event :
         Translate({Snapshots(output, window, random)}).events) {
      const v1::ToolOutput& more = event.tool_output();
      // No step is so long that it passes through half of this window.
      ASSERT_TRUE(window <= 300 || more.skipped_bytes() == 0);
      offset += more.skipped_bytes();
      ASSERT_EQ(more.text(), output.substr(offset, more.text().size()));
      offset += more.text().size();
    }
    ASSERT_EQ(offset, output.size());
  }
}

TEST(Translator, RetractsTheTextOfASubagentsRetriedCallAndNotItsParents) {
  const auto update = [](absl::string_view thread, absl::string_view fields) {
    return absl::StrCat(R"({"method":"m","params":{"sessionId":")", thread,
                        R"(","update":{"sessionUpdate":)", fields, "}}}\n");
  };
  const char* chunk = R"("agent_message_chunk","content":{"text":"a"})";
  const std::string stream =
      update(kThreadId, chunk) + update("child", chunk) +
      update("child", R"("retry_state","type":"retrying")");
  Lines messages;
  for (const v1::Event& event : Translate({stream}, {.is_acp = true}).events) {
    if (event.has_message_complete()) messages.push_back(BodyOf(event));
  }
  EXPECT_THAT(
      messages,
      ElementsAre(
          R"(message_complete { text: "a" subagent_id: "child" retracted: true })",
          R"(message_complete { text: "a" })"));
}

TEST(Translator, LetsNoMcpCallPassForAToolOfTheCli) {
  EXPECT_THAT(
      Typed(
          {R"({"type":"tool_call","toolCallId":"a","toolName":"use_tool","rawInput":{"tool_name":"grep"}})"})
          .front(),
      testing::HasSubstr(R"(name: "use_tool")"));
}

}  // namespace
}  // namespace grokd::grok
