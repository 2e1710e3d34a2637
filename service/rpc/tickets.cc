#include "service/rpc/tickets.h"

#include <algorithm>
#include <utility>

#include "service/base/crypto.h"

namespace grokd::rpc {

std::string Tickets::Issue(std::string token, Deadline expiry) {
  if (tickets_.size() == kMaxTickets) tickets_.pop_front();
  std::string ticket = NewSecret();
  tickets_.push_back({Sha256(ticket), std::move(token), expiry});
  return ticket;
}

std::optional<std::string> Tickets::Redeem(absl::string_view ticket) {
  const auto found =
      std::ranges::find(tickets_, Sha256(ticket), &Ticket::digest);
  if (found == tickets_.end() || SystemClock().HasPassed(found->expiry))
    return std::nullopt;
  std::string token = std::move(found->token);
  tickets_.erase(found);
  return token;
}

}  // namespace grokd::rpc
