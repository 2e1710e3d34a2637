#include "service/grok/transcript.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/support/scratch.h"
#include "tests/support/status.h"

namespace grokd::grok {
namespace {

std::string Asked(const std::string& text = "hi") {
  return absl::StrCat(R"({"type":"user","content":[{"type":"text","text":")",
                      text, R"("}],"prompt_index":0})", "\n");
}

std::string Answered(const std::string& text, const std::string& calls = "") {
  return absl::StrCat(R"({"type":"assistant","content":")", text,
                      R"(","tool_calls":[)", calls, "]}\n");
}

class Transcript : public testing::Test {
 protected:
  std::optional<LastExchange> Read(const std::string& history) {
    scratch_.Write("thread/chat_history.jsonl", history);
    return ReadLastExchange(scratch_ / "thread");
  }

  Scratch scratch_;
};

TEST_F(Transcript, GivesTheLastAnswerToTheLatestPrompt) {
  const std::string large(1 << 20, 'x');
  const std::string tool =
      R"({"type":"tool_result","content":")" + large + "\"}\n";
  const std::string reminder =
      R"({"type":"user","prompt_index":1,"synthetic_reason":"task"})"
      "\n";
  const std::pair<std::string, std::string> kCases[] = {
      {Asked() + Answered("old") + Asked() + Answered("new"), "new"},
      {Asked() + Answered("narration", "{}") + tool + Answered(R"(a\né)"),
       "a\né"},
      {Asked() + Answered("answer") + tool + reminder, "answer"},
      {Asked() + Answered(large), large},
      {Asked() + Answered(R"(\"prompt_index\")"), "\"prompt_index\""},
      {Asked() + "not json\n\n" + Answered("answer") + "\xff\n", "answer"},
  };
  for (const auto& [history, answer] : kCases) {
    EXPECT_TRUE(Read(history).value().answer == answer) << answer.substr(0, 20);
  }
}

TEST_F(Transcript, NeverGivesAnEarlierTurnsAnswer) {
  EXPECT_FALSE(Read(Asked() + Answered("old") + Asked()).has_value());
  EXPECT_FALSE(
      Read(Answered("old") + Asked(std::string(1 << 20, 'x'))).has_value());
  EXPECT_FALSE(Read("").has_value());
}

TEST_F(Transcript, HasNoAnswerIfItEndsInToolCalls) {
  const LastExchange exchange =
      Read(Asked() + Answered("narration", "{}")).value();
  EXPECT_TRUE(exchange.ends_in_tool_calls);
  EXPECT_EQ(exchange.answer, "");
}

TEST_F(Transcript, ReportsTheDroppedImagesOfTheLatestPromptAlone) {
  const std::string dropped =
      Asked(R"(<image_dropped_notice>\nImage 1 is broken\n)") + Answered("a");
  EXPECT_EQ(Read(dropped).value().dropped_images, "Image 1 is broken");
  EXPECT_EQ(Read(dropped + Asked() + Answered("b")).value().dropped_images, "");
}

TEST_F(Transcript, HasAPromptOnlyIfTheModelWillSeeOne) {
  const auto has_prompt = [&](const std::string& history) {
    return HasPrompt(
        scratch_.Write("thread/chat_history.jsonl", history).parent_path());
  };
  const std::string preamble = R"({"type":"user","content":"<user_info>"})"
                               "\n";
  EXPECT_FALSE(has_prompt(""));
  scratch_.Write("thread/updates.jsonl",
                 R"({"sessionUpdate":"user_message_chunk"})");
  EXPECT_TRUE(has_prompt(""));
  EXPECT_FALSE(has_prompt(preamble));
  EXPECT_TRUE(has_prompt(preamble + Asked()));
}

TEST_F(Transcript, IsSearchedAcrossThePiecesInWhichItIsRead) {
  for (size_t before = (128 << 10) - 7; before <= (128 << 10) + 1; ++before) {
    const Path file =
        scratch_.Write("file", std::string(before, ' ') + "needle");
    EXPECT_TRUE(TranscriptFileContains(file, "needle").value()) << before;
    EXPECT_FALSE(TranscriptFileContains(file, "needles").value());
  }
}

TEST_F(Transcript, IsNotReadThroughALink) {
  scratch_.Link("thread/chat_history.jsonl",
                scratch_.Write("other", Asked() + Answered("secret")));
  EXPECT_FALSE(ReadLastExchange(scratch_ / "thread").has_value());
  scratch_.Link("sessions/%2Fa/id",
                scratch_.Write("elsewhere/summary.json").parent_path());
  EXPECT_FALSE(FindTranscript(scratch_ / "sessions", {"id", "/a"}).has_value());
}

TEST_F(Transcript, IsFoundByItsEncodedDirectoryOrAHashOfALongOne) {
  const Path sessions = scratch_ / "sessions";
  const Path folder =
      scratch_.Write("sessions/%2Fa%20b%2F%C3%A9-_.~/id/summary.json")
          .parent_path();
  EXPECT_EQ(FindTranscript(sessions, {"id", "/a b/é-_.~"}), folder);
  EXPECT_EQ(FindTranscript(sessions, {"id", "/" + std::string(300, 'x')}),
            folder);
  EXPECT_EQ(FindTranscript(sessions, {"id", "/other"}), std::nullopt);
  ASSERT_OK(RemoveTree(folder / "summary.json"));
  EXPECT_EQ(FindTranscript(sessions, {"id", "/a b/é-_.~"}), std::nullopt);
}

TEST_F(Transcript, IsNotMovedThroughALinkAtItsDestination) {
  const Path folder =
      scratch_.Write("shared/%2Fa/id/summary.json").parent_path();
  const Path victim = scratch_.Write("victim/id/file");
  scratch_.Link("private/%2Fa", scratch_ / "victim");
  ASSERT_OK(MoveTranscript(folder, scratch_ / "private"));
  EXPECT_EQ(FindTranscript(scratch_ / "private", {"id", "/a"}),
            scratch_ / "private/%2Fa/id");
  EXPECT_TRUE(Exists(victim));
}

TEST_F(Transcript, ErasesOnlyItsOwnPromptsFromTheHistory) {
  const std::string own = R"({"session_id":"own","prompt":"secret"})";
  const std::string other =
      "\n"
      R"({"session_id":"other","prompt":"\"session_id\":\"own"})"
      "\n";
  const Path history =
      scratch_.Write("prompt_history.jsonl", own + other + own);
  ASSERT_OK(ErasePromptHistory(scratch_ / "own", {"own"}));
  const std::string blank(own.size(), ' ');
  EXPECT_EQ(ReadFile(history).value(), blank + other + blank);
}

}  // namespace
}  // namespace grokd::grok
