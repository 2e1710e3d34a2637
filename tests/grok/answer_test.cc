#include "service/grok/answer.h"

#include "gmock/gmock.h"

namespace grokd::grok {
namespace {

TEST(AfterSearches, NeedsTheStreamToAgreeOnOnlyOneSide) {
  EXPECT_EQ(AfterSearches("A\nB\nC", {{"A", "B"}, "C"}), "C");
  EXPECT_EQ(AfterSearches("A\nC", {{"cut shA"}, "C"}), "C");
  EXPECT_EQ(AfterSearches("A\nB\nC\nD", {{"A", "B"}, "CD"}), "C\nD");
  EXPECT_EQ(AfterSearches("Other", {{"A"}, "C"}), "Other");
}

TEST(AfterSearches, KeepsTextThatNothingFollows) {
  EXPECT_EQ(AfterSearches("A", {{"A"}, ""}), "A");
}

TEST(Unfence, TakesTheOnlyCodeBlock) {
  EXPECT_EQ(Unfence("```json\n{}\n```"), "{}");
  EXPECT_EQ(Unfence("Here:\r\n  ~~~\r\n[1,\n2]\r\n  ~~~\r\nDone."), "[1,\n2]");
  EXPECT_EQ(Unfence("```\n\"```\"\n```\n"), "\"```\"");
}

TEST(Unfence, LeavesTextWithNoBlockOrSeveral) {
  for (const char* text : {"", "{}", "```\n{", "```\n1\n```\n```\n2\n```"}) {
    EXPECT_EQ(Unfence(text), text);
  }
}

}  // namespace
}  // namespace grokd::grok
