#include "service/rpc/tickets.h"

#include "gtest/gtest.h"

namespace grokd::rpc {
namespace {

TEST(Tickets, EachGivesItsOwnTokenOnce) {
  Tickets tickets;
  const std::string first = tickets.Issue("one", kNever);
  const std::string second = tickets.Issue("two", kNever);
  EXPECT_EQ(tickets.Redeem(""), std::nullopt);
  EXPECT_EQ(tickets.Redeem(second), "two");
  EXPECT_EQ(tickets.Redeem(second), std::nullopt);
  EXPECT_EQ(tickets.Redeem(first), "one");
}

TEST(Tickets, Expire) {
  Tickets tickets;
  const std::string ticket =
      tickets.Issue("one", SystemClock().After(-absl::Seconds(1)));
  EXPECT_EQ(tickets.Redeem(ticket), std::nullopt);
}

TEST(Tickets, TheOldestGivesWay) {
  Tickets tickets;
  const std::string first = tickets.Issue("one", kNever);
  const std::string second = tickets.Issue("two", kNever);
  for (size_t i = 1; i < Tickets::kMaxTickets; ++i) tickets.Issue("", kNever);
  EXPECT_EQ(tickets.Redeem(first), std::nullopt);
  EXPECT_EQ(tickets.Redeem(second), "two");
}

}  // namespace
}  // namespace grokd::rpc
