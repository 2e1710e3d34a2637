#include "service/base/sizes.h"

#include "gmock/gmock.h"

namespace grokd {
namespace {

TEST(Sizes, AreReadInAnyUsualSpelling) {
  EXPECT_EQ(ParseSize("4096"), 4096);
  EXPECT_EQ(ParseSize("512M"), 512 << 20);
  EXPECT_EQ(ParseSize(" 1.5 GiB"), 1536 << 20);
  EXPECT_EQ(ParseSize("2kb"), 2048);
  for (const char* bad : {"", "G", "-1", "nan", "inf", "1X", "9999999999T"}) {
    EXPECT_EQ(ParseSize(bad), std::nullopt) << bad;
  }
}

TEST(Sizes, AreWrittenInTheLargestUnit) {
  EXPECT_EQ(FormatSize(100), "100 bytes");
  EXPECT_EQ(FormatSize(512 << 20), "512 MiB");
  EXPECT_EQ(FormatSize(1536 << 20), "1.5 GiB");
}

}  // namespace
}  // namespace grokd
