#include "service/grok/shell_output.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "tests/support/random.h"

namespace grokd::grok {
namespace {

TEST(DecodeBytes, GivesTheEndOfAnyArrayHoweverItIsSpaced) {
  constexpr absl::string_view kSeparators[] = {",", ", ", " ,\t  "};
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<size_t> numbers(random.Skewed(9) - 1);
    for (size_t& number : numbers) number = random.Skewed(8) - 1;
    const std::string bytes(numbers.begin(), numbers.end());
    const std::string array = absl::StrCat(
        "[", absl::StrJoin(numbers, random.Pick(kSeparators)), "]");
    const size_t wanted = random.Skewed(9) - 1;

    ASSERT_EQ(DecodeBytes(array), bytes) << array;
    ASSERT_EQ(DecodeBytes(array, wanted),
              bytes.substr(bytes.size() - std::min(wanted, bytes.size())))
        << array;
  }
}

}  // namespace
}  // namespace grokd::grok
