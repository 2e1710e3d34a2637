// Where confined work may connect. Nothing here resolves or connects.

#ifndef SERVICE_GATEWAY_RULES_H_
#define SERVICE_GATEWAY_RULES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "service/gateway/settings.h"
#include "service/terms/hosts.h"

namespace grokd::gateway {

// One name or address, and one port.
using Destination = terms::HostPattern;

// Reads the "host:port" of a request. It takes all the spellings of an address
// that a resolver would, such as "127.1". A `default_port` of 0 is none.
std::optional<Destination> ParseDestination(absl::string_view authority,
                                            uint16_t default_port);

// As a URL has it, with IPv6 in brackets.
std::string HostOf(const Destination& destination);
std::string AuthorityOf(const Destination& destination);

// Whether an address is one of the Internet at large. One that stands for an
// IPv4 address, by NAT64 or 6to4, is judged as that.
bool IsPublic(const terms::Address& address);

// Each method that judges returns why it refuses, or nothing.
class Rules {
 public:
  explicit Rules(const Settings& settings);

  bool IsListed(const Destination& destination) const;

  // A name that this refuses must not be resolved, since a query is a message.
  std::optional<std::string> JudgeName(const Destination& destination) const;

  // `address` is the destination's, or one that its name resolves to. `own` are
  // this host's, which count as private.
  std::optional<std::string> JudgeAddress(
      const Destination& destination, const terms::Address& address,
      const std::vector<terms::Address>& own) const;

 private:
  const bool allows_public_;
  const bool allows_nothing_;
  std::vector<terms::HostPattern> allowed_;
};

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_RULES_H_
