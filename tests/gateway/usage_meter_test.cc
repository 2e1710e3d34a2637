#include "service/gateway/usage_meter.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace grokd::gateway {
namespace {

using testing::ElementsAre;

// The body comes one byte at a time.
std::vector<int64_t> Count(const std::string& body) {
  UsageMeter meter;
  for (const char& byte : body) meter.Read({&byte, 1});
  meter.Finish();
  if (!meter.has_usage()) return {};
  const Usage usage = meter.usage();
  return {usage.input,          usage.output,    usage.cache_read,
          usage.cache_creation, usage.reasoning, usage.cost_usd_ticks};
}

TEST(UsageMeterTest, TakesTheLastOfChatCompletionsRunningTotals) {
  EXPECT_THAT(Count(R"(: comment
data: {"usage":{"prompt_tokens":10,"completion_tokens":1}}

data: {"usage":{"prompt_tokens":10,"completion_tokens":5,)"
                    R"("prompt_tokens_details":{"cached_tokens":4}}})"
                    "\r\n\r\ndata: [DONE]\n\n"),
              ElementsAre(6, 5, 4, 0, 0, 0));
}

TEST(UsageMeterTest, JoinsBothEndsOfAMessage) {
  EXPECT_THAT(Count(R"(event: message_start
data: {"message":{"usage":{"input_tokens":7,"output_tokens":1,)"
                    R"("cache_read_input_tokens":3,)"
                    R"("cache_creation_input_tokens":2}}}

event: message_delta
data: {"usage":{"output_tokens":9}}
)"),
              ElementsAre(7, 9, 3, 2, 0, 0));
}

TEST(UsageMeterTest, ReadsAResponseThatIsNoStream) {
  EXPECT_THAT(Count(R"({
    "usage": {"input_tokens": 3, "output_tokens": 2, "cost_in_usd_ticks": 50,
              "output_tokens_details": {"reasoning_tokens": 1}}
  })"),
              ElementsAre(3, 2, 0, 0, 1, 50));
}

TEST(UsageMeterTest, WhatTheModelSaysIsNoUsage) {
  EXPECT_THAT(Count(R"(data: {"delta":"\"usage\":{\"input_tokens\":3}"})"),
              ElementsAre());
  EXPECT_THAT(Count(R"(data: {"usage":{"input_tokens":3)"), ElementsAre());
}

TEST(UsageMeterTest, KnowsTheLastEvent) {
  UsageMeter meter;
  EXPECT_FALSE(meter.Read("data: {\"usage\":{\"input_tokens\":1}}\n\n"));
  EXPECT_TRUE(meter.Read("data: {\"type\":\"message_stop\"}\n\n"));
}

}  // namespace
}  // namespace grokd::gateway
