// These only classify addresses. Nothing here connects to one.

#include "service/gateway/rules.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "service/gateway/model_relay.h"

namespace grokd::gateway {
namespace {

using terms::Address;
using testing::HasSubstr;

std::string Judge(const Settings& settings, const char* authority,
                  const char* address) {
  return Rules(settings)
      .JudgeAddress(*ParseDestination(authority, 0), *Address::Parse(address),
                    {*Address::Parse("3000::1")})
      .value_or("allowed");
}

TEST(RulesTest, OnlyAddressesOfTheInternetArePublic) {
  for (const char* text : {"0.0.0.0",
                           "10.1.2.3",
                           "100.64.0.1",
                           "127.9.9.9",
                           "169.254.169.254",
                           "172.31.255.255",
                           "192.168.0.1",
                           "224.0.0.1",
                           "255.255.255.255",
                           "::",
                           "::1",
                           "::10.0.0.1",
                           "::ffff:10.0.0.1",
                           "64:ff9b::a00:1",
                           "64:ff9b:1::1",
                           "2002:7f00:1::",
                           "2001::1",
                           "fd00::1",
                           "fe80::1",
                           "ff02::1"}) {
    EXPECT_FALSE(IsPublic(*Address::Parse(text))) << text;
  }
  for (const char* text :
       {"11.0.0.1", "100.128.0.0", "172.32.0.0", "3000::2", "::ffff:11.0.0.1",
        "64:ff9b::b00:1", "2002:b00:1::"}) {
    EXPECT_TRUE(IsPublic(*Address::Parse(text))) << text;
  }
}

TEST(RulesTest, EverySpellingOfAnAddressIsThatAddress) {
  for (const char* text : {"127.1", "2130706433", "0x7f.1", "0177.0.0.1",
                           "[::ffff:7f00:1]", "LocalHost."}) {
    EXPECT_EQ(AuthorityOf(ParseDestination(text, 80).value()), "127.0.0.1:80");
  }
  for (const char* text :
       {"", "a@b:1", "*.a:1", "a:0", "a:65536", "a\tb:1", "a"}) {
    EXPECT_FALSE(ParseDestination(text, 0)) << text;
  }
}

TEST(RulesTest, AListedNameNeedsAPublicOrListedAddress) {
  const Settings listed{.allowed_hosts = {"*.a.test", "10.1.0.0/16:443"}};
  EXPECT_EQ(Judge(listed, "x.a.test:443", "3000::2"), "allowed");
  EXPECT_EQ(Judge(listed, "x.a.test:443", "10.1.2.3"), "allowed");
  EXPECT_THAT(Judge(listed, "x.a.test:80", "10.1.2.3"),
              HasSubstr("add \"10.1.2.3:80\""));
  EXPECT_THAT(Judge(listed, "a.test:443", "3000::2"), HasSubstr("not listed"));
  EXPECT_THAT(Judge(listed, "xa.test:443", "3000::2"), HasSubstr("not listed"));
}

TEST(RulesTest, TheHostsOwnAddressIsNotPublic) {
  EXPECT_EQ(Judge({.allows_public = true}, "a.test:1", "3000::2"), "allowed");
  EXPECT_THAT(Judge({.allows_public = true}, "a.test:1", "3000::1"),
              HasSubstr("own host"));
}

TEST(RulesTest, AnEntryCoversOnlyNarrowerOnes) {
  EXPECT_TRUE(terms::CoversHost("*.a.test", "*.b.a.test:1"));
  EXPECT_TRUE(terms::CoversHost("10.0.0.0/8", "10.1.0.0/16"));
  EXPECT_FALSE(terms::CoversHost("10.1.0.0/16", "10.0.0.0/8"));
  EXPECT_FALSE(terms::CoversHost("a.test:1", "a.test"));
  EXPECT_FALSE(terms::CoversHost("[::]/0", "10.0.0.1"));
  EXPECT_FALSE(terms::CheckAllowedHost("localhost").ok());
}

TEST(RulesTest, OnlyATurnsCallsAreRelayed) {
  EXPECT_TRUE(IsModelCall("POST", "responses"));
  EXPECT_FALSE(IsModelCall("GET", "billing"));
  EXPECT_FALSE(IsModelCall("GET", "videos/../billing"));
}

}  // namespace
}  // namespace grokd::gateway
