#include "service/grok/outcome.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "service/base/text.h"
#include "service/events/usage.h"
#include "service/terms/resolve.h"
#include "tests/grok/translation.h"
#include "tests/support/messages.h"

namespace grokd::grok {
namespace {

using testing::HasSubstr;
using enum process::Exit::Kind;
using enum v1::ErrorKind;
using enum v1::StopReason;

constexpr process::Exit kClean = {kExited, 0};

std::string Line(absl::string_view type, absl::string_view fields) {
  return absl::StrCat(R"({"type":")", type, R"(",)", fields, "}\n");
}

std::string Text(absl::string_view text) {
  return Line("text", R"("data":)" + JsonString(text));
}

std::string Usage(int tokens) {
  return Line("usage",
              absl::StrCat(R"("usage":{"input_tokens":)", tokens, "}"));
}

std::string End(absl::string_view reason = "end_turn") {
  return Line("end", R"("stopReason":)" + JsonString(reason));
}

std::string EndWith(const std::string& fields) {
  return Line("end", R"("stopReason":"end_turn",)" + fields);
}

std::string ErrorLine(absl::string_view message) {
  return Line("error", R"("message":)" + JsonString(message));
}

std::string Tools(const std::string& list) {
  return Line("available_commands", R"("tools":)" + list);
}

std::string FailedTool(const std::string& why) {
  return Line(
      "tool_call_update",
      R"("toolCallId":"a","status":"failed","content":[{"content":{"text":)" +
          JsonString(why) + "}}]");
}

v1::Turn Judged(const std::string& stream, Evidence evidence = {kClean},
                const std::string& options = "") {
  auto spec = FromText<terms::TurnSpec>(options);
  terms::FillDefaults(spec, {.access = v1::ACCESS_FULL});
  const StreamSummary summary = Translate({stream}).summary;
  evidence.breach = FindForbiddenTool(spec, summary);
  if (!evidence.breach)
    evidence.breach = FindBreach(spec, summary, evidence.errors);
  return ToTurn(Judge(spec, summary, evidence));
}

TEST(Outcome, ReadsTheStopReasonsOfOldAndNewVersions) {
  const std::pair<const char*, v1::StopReason> kCases[] = {
      {"end_turn", STOP_REASON_END_TURN},
      {"EndTurn", STOP_REASON_END_TURN},
      {"max_tokens", STOP_REASON_MAX_TOKENS},
      {"MaxTokens", STOP_REASON_MAX_TOKENS},
      {"max_turn_requests", STOP_REASON_MAX_STEPS},
      {"MaxTurnRequests", STOP_REASON_MAX_STEPS},
      {"refusal", STOP_REASON_REFUSAL},
      {"Refusal", STOP_REASON_REFUSAL},
      {"cancelled", STOP_REASON_ERROR},
      {"Cancelled", STOP_REASON_ERROR},
      {"something_new", STOP_REASON_ERROR},
      {"", STOP_REASON_ERROR},
  };
  for (const auto& [written, reason] : kCases) {
    const v1::Turn turn = Judged(Text("answer") + End(written));
    EXPECT_EQ(turn.stop_reason(), reason) << written;
    EXPECT_EQ(turn.has_error(), reason != STOP_REASON_END_TURN) << written;
    EXPECT_EQ(turn.error().kind() != ERROR_KIND_UNSPECIFIED, turn.has_error());
    EXPECT_EQ(turn.result(), "answer") << written;
  }
}

TEST(Outcome, IsAFailureThatNamesItsCauseUnlessAllTheEvidenceAgrees) {
  struct Case {
    std::string stream;
    Evidence evidence;
    std::string request;
    v1::ErrorKind kind;
    std::string words;
  };
  const std::string read_only = "access: ACCESS_READ_ONLY";
  const Case kCases[] = {
      {Text("a"), {kClean}, "", ERROR_KIND_CRASH, "status 0 before it said"},
      {R"({"type":"end","stopReason":"end_turn")",
       {kClean},
       "",
       ERROR_KIND_CRASH,
       "before it said"},
      {End(),
       {{kExited, 1}, "oops\n"},
       "",
       ERROR_KIND_CRASH,
       "status 1 after it ended the turn: oops"},
      {End(), {{kSignaled, 11}}, "", ERROR_KIND_CRASH, "signal 11"},
      {End(), {{kLost}}, "", ERROR_KIND_CRASH, "keeper was killed"},
      {End() + ErrorLine("Internal error: late"),
       {kClean},
       "",
       ERROR_KIND_CRASH,
       "late"},
      {"", {{kNotStarted, ENOENT}}, "", ERROR_KIND_LAUNCH, "No such file"},
      {"",
       {{kExited, 1}, "bwrap: no namespace"},
       "",
       ERROR_KIND_LAUNCH,
       "no namespace"},
      {"",
       {{kExited, 2}, "bad\nUsage: grok"},
       "",
       ERROR_KIND_INVALID_REQUEST,
       "bad"},
      {"", {{kExited, 1}, "a\xff"}, "", ERROR_KIND_CRASH, "a\uFFFD"},
      {End(),
       {kClean},
       "output_schema {}",
       ERROR_KIND_OUTPUT_SCHEMA,
       "no structured output"},
      {End(),
       {.exit = kClean, .transcript = {{.ends_in_tool_calls = true}}},
       "",
       ERROR_KIND_NO_ANSWER,
       "before the agent had answered"},
      {End(),
       {.exit = kClean, .transcript = {{.dropped_images = "too small"}}},
       "images {}",
       ERROR_KIND_INVALID_REQUEST,
       "too small"},
      {End(),
       {kClean, "it does not support reasoning effort"},
       "reasoning_effort: REASONING_EFFORT_LOW",
       ERROR_KIND_INVALID_REQUEST,
       "reasoning_effort"},
      {EndWith(R"("structuredOutputError":"invalid output schema: 5")"),
       {kClean},
       "output_schema {}",
       ERROR_KIND_INVALID_REQUEST,
       "schema: 5"},
      {Usage(6) + Usage(5) + End(),
       {kClean},
       "token_budget: 10",
       ERROR_KIND_LIMIT,
       "spent 11 tokens"},
      {Text("a") + End(),
       {kClean},
       read_only,
       ERROR_KIND_CONFINEMENT,
       "did not say which tools"},
      {Usage(1),
       {kClean},
       read_only,
       ERROR_KIND_CONFINEMENT,
       "did not say which tools"},
      {Tools(R"(["write"])") + Tools(R"(["grep"])") + End(),
       {kClean},
       read_only,
       ERROR_KIND_CONFINEMENT,
       "the tool write"},
      {FailedTool("User cancelled it") + End("cancelled"),
       {kClean},
       "",
       ERROR_KIND_REFUSED,
       "needed approval"},
      {FailedTool("no file") + End("cancelled"),
       {kClean},
       "always_approve: false",
       ERROR_KIND_REFUSED,
       "needed approval"},
      {FailedTool("no file") + End("cancelled"),
       {kClean},
       "",
       ERROR_KIND_NO_ANSWER,
       "\"cancelled\""},
  };
  for (const Case& test : kCases) {
    const v1::Turn turn = Judged(test.stream, test.evidence, test.request);
    EXPECT_EQ(turn.state(), v1::TURN_STATE_FAILED) << test.words;
    EXPECT_EQ(turn.error().kind(), test.kind) << test.words;
    EXPECT_THAT(turn.error().message(), HasSubstr(test.words));
  }
}

TEST(Outcome, IsASuccessAtTheEdgeOfEachRule) {
  for (const v1::Turn& turn : {
           Judged(End(), {{kSignaled, 15, /*was_cut_short=*/true}}),
           Judged(End() + "noise\n", {kClean, "a warning"}),
           Judged(Usage(10) + End(), {kClean}, "token_budget: 10"),
           Judged(Tools(R"(["grep","read_file"])") + Usage(1) + End(), {kClean},
                  "access: ACCESS_READ_ONLY"),
       }) {
    EXPECT_EQ(turn.state(), v1::TURN_STATE_SUCCEEDED) << ToText(turn);
  }
}

TEST(Outcome, IsWhatTheServiceImposedWhateverTheStreamSays) {
  const v1::Turn turn = Judged(
      Text("a") + End(), {.exit = kClean, .imposed = {{STOP_REASON_STOPPED}}});
  EXPECT_EQ(
      ToText(turn),
      "state: TURN_STATE_STOPPED stop_reason: STOP_REASON_STOPPED usage { }");
}

TEST(Outcome, ClassifiesAnErrorAndSaysWhetherARetryMayHelp) {
  const std::tuple<const char*, v1::ErrorKind, bool> kCases[] = {
      {"API error (status 400 Bad Request): no", ERROR_KIND_INVALID_REQUEST,
       false},
      {"API error (status 400 Bad Request): Incorrect API key",
       ERROR_KIND_AUTHENTICATION, false},
      {"API error (status 403 Forbidden)", ERROR_KIND_AUTHENTICATION, false},
      {"API error (status 429 Too Many Requests)", ERROR_KIND_RATE_LIMIT, true},
      {"API error (status 503 Service Unavailable)",
       ERROR_KIND_MODEL_UNAVAILABLE, true},
      {"--effort: unknown effort level", ERROR_KIND_INVALID_REQUEST, false},
      {"slow_down: try later", ERROR_KIND_RATE_LIMIT, true},
      {"Internal error: no luck at port 4290", ERROR_KIND_CRASH, true},
      {"Try again soon", ERROR_KIND_RATE_LIMIT, true},
      {"Ask a team admin to purchase more credits for higher limits",
       ERROR_KIND_RATE_LIMIT, true},
      {"You ran out of credits", ERROR_KIND_QUOTA, false},
      {"Internal error: stream error (a): The prompt is too long",
       ERROR_KIND_INVALID_REQUEST, false},
      {"Internal error: No response from model for 600s",
       ERROR_KIND_MODEL_UNAVAILABLE, true},
      {"Invalid params: no", ERROR_KIND_INVALID_REQUEST, false},
      {"Couldn't create session: no", ERROR_KIND_LAUNCH, false},
      {"cannot open the session: Internal error", ERROR_KIND_LAUNCH, false},
      {"", ERROR_KIND_CRASH, true},
  };
  for (const auto& [message, kind, retryable] : kCases) {
    const v1::TurnError error =
        Judged(ErrorLine(message), {{kExited, 1}}).error();
    EXPECT_EQ(error.kind(), kind) << message;
    EXPECT_EQ(error.retryable(), retryable) << message;
  }
}

TEST(Outcome, TakesTheAnswerFromTheTranscriptOrElseTheLastResponse) {
  const std::string narration = Text("I will look.") + Usage(1) +
                                Line("tool_call", R"("toolCallId":"a")");
  const std::string stream =
      narration + Text("Hel") + Text("Hello") + Usage(1) + End();
  EXPECT_EQ(
      Judged(stream, {.exit = kClean, .transcript = {{"Hello"}}}).result(),
      "Hello");
  EXPECT_EQ(Judged(stream).result(), "HelHello");
  EXPECT_EQ(Judged(narration + End()).result(), "");
  EXPECT_EQ(Judged(narration + Text("half")).result(), "");
}

std::string Nested(int depth) {
  std::string json = "1";
  for (int i = 0; i < depth; ++i) json = absl::StrCat(R"({"a":)", json, "}");
  return json;
}

TEST(Outcome, GivesStructuredOutputAsAValueOnlyIfAClientCanReadIt) {
  const std::pair<std::string, bool> kCases[] = {
      {"[1, 2]", true},      {"false", true},
      {Nested(30), true},    {Nested(31), false},
      {Nested(5000), false}, {JsonString(std::string(256 << 10, 'x')), false},
  };
  for (const auto& [json, is_a_value] : kCases) {
    SCOPED_TRACE(json.size());
    v1::EventsResponse response;
    v1::Turn& turn = *response.add_events()->mutable_turn_finished();
    turn = Judged(EndWith(R"("structuredOutput":)" + json), {kClean},
                  "output_schema {}");
    EXPECT_TRUE(turn.result() == json);
    EXPECT_EQ(turn.has_structured_output(), is_a_value);
    EXPECT_TRUE(response.ParseFromString(response.SerializeAsString()));
  }
}

TEST(Outcome, ReportsUsageAndSaysWhenMoreMayHaveBeenSpent) {
  const std::string five = "input_tokens: 5 total_tokens: 5";
  const std::string reported = R"("usage":{"input_tokens":5})";
  const std::pair<std::string, std::string> kCases[] = {
      {Usage(2) + Usage(3) + End(), five},
      {Usage(2) + EndWith(reported), five},
      {Usage(5), five + " incomplete: true"},
      {Usage(5) + EndWith(R"("usage":{},"usage_is_incomplete":true)"),
       five + " incomplete: true"},
      {EndWith(reported + R"(,"total_cost_usd_ticks":2500000000)"),
       five + " cost_usd_ticks: 2500000000 cost_usd: 0.25"},
      {Usage(5) + EndWith(R"("total_cost_usd_ticks":0)"),
       five + " cost_usd_ticks: 0 cost_usd: 0"},
      {ErrorLine("Not signed in"), ""},
      {Text("cut sh") + ErrorLine("reqwest error"), "incomplete: true"},
      {ErrorLine("max_tokens_truncation"), "incomplete: true"},
  };
  for (const auto& [stream, usage] : kCases) {
    EXPECT_EQ(ToText(Judged(stream).usage()), usage) << stream;
  }
}

TEST(Usage, HasACostOnlyIfEveryPartThatSpentAnythingHasOne) {
  const std::string priced = "total_tokens: 1 cost_usd_ticks: 7";
  const std::tuple<std::string, std::string, int64_t> kCases[] = {
      {priced, priced, 14},
      {"", priced, 7},
      {priced, "", 7},
      {"", "", -1},
      {"total_tokens: 1", priced, -1},
      {priced, "total_tokens: 1", -1},
      {priced, "incomplete: true", -1},
  };
  for (const auto& [first, second, ticks] : kCases) {
    auto total = FromText<v1::Usage>(first);
    events::AddUsage(total, FromText<v1::Usage>(second));
    EXPECT_EQ(total.has_cost_usd() || total.has_cost_usd_ticks()
                  ? total.cost_usd_ticks()
                  : -1,
              ticks)
        << first << " + " << second;
  }
}

}  // namespace
}  // namespace grokd::grok
