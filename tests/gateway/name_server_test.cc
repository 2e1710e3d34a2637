#include "service/gateway/name_server.h"

#include <string>

#include "absl/strings/escaping.h"
#include "gtest/gtest.h"

namespace grokd::gateway {
namespace {

const std::string kHead = "abcd01000001000000000000";
const std::string kName = "0161047465737400";  // a.test

std::string Answer(const std::string& hex) {
  return absl::BytesToHexString(AnswerQuery(absl::HexStringToBytes(hex)));
}

TEST(NameServerTest, ANameHasThePlaceholderAndNoOtherRecord) {
  EXPECT_EQ(Answer(kHead + kName + "00010001"),
            "abcd81800001000100000000" + kName + "00010001" +
                "c00c000100010000003c0004c0586301");
  EXPECT_EQ(Answer(kHead + kName + "001c0001"),
            "abcd81800001000000000000" + kName + "001c0001");
}

TEST(NameServerTest, ANameWithNoDotDoesNotExist) {
  EXPECT_EQ(Answer(kHead + "01610000010001"),
            "abcd8183000100000000000001610000010001");
}

TEST(NameServerTest, AQueryThatIsCutShortGetsNoAnswer) {
  const std::string query = kHead + kName + "00010001";
  for (size_t size = 0; size < query.size(); size += 2) {
    EXPECT_EQ(Answer(query.substr(0, size)), "") << size;
  }
}

}  // namespace
}  // namespace grokd::gateway
