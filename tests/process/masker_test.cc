#include "service/process/keeper/masker.h"

#include <string>
#include <string_view>

#include "gmock/gmock.h"

namespace grokd::process {
namespace {

// The result must be the same for reads of every size.
void ExpectMasked(const Environment& secrets, std::string_view text,
                  const std::string& expected) {
  for (size_t step = 1; step <= text.size(); ++step) {
    Masker masker(secrets);
    std::string masked;
    for (size_t at = 0; at < text.size(); at += step) {
      masked += masker.Mask(text.substr(at, step));
    }
    masked += masker.Finish();
    EXPECT_EQ(masked, expected) << "in reads of " << step;
  }
}

TEST(Masker, ReplacesEachValueHoweverTheStreamIsCut) {
  ExpectMasked({{"A", "hunter2"}, {"B", "two\nlines"}},
               "hunthunter2hunter2, two\nlines; hunter",
               "hunt[secret A][secret A], [secret B]; hunter");
}

TEST(Masker, ShowsNoPartOfValuesThatOverlap) {
  ExpectMasked({{"A", "abcd"}, {"B", "cdef"}, {"C", "abcdXY"}},
               "abcdef abcdXY abcdX", "[secret A] [secret C] [secret A]X");
  ExpectMasked({{"A", "abab"}}, "-ababab-", "-[secret A]-");
}

TEST(Masker, HoldsBackOnlyWhatCouldBeginASecret) {
  const Environment secrets = {{"A", "hunter2"}};
  Masker masker(secrets);
  EXPECT_EQ(masker.Mask("ready> "), "ready> ");
  EXPECT_EQ(masker.Mask("a hun"), "a ");
  EXPECT_EQ(masker.Mask("k"), "hunk");
}

}  // namespace
}  // namespace grokd::process
