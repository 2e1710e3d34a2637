#include "service/gateway/rules.h"

#include <arpa/inet.h>

#include <algorithm>
#include <initializer_list>

#include "absl/strings/str_cat.h"

namespace grokd::gateway {
namespace {

using terms::Address;
using terms::HostPattern;

bool IsIn(const Address& address, std::initializer_list<const char*> ranges) {
  return std::ranges::any_of(ranges, [&](const char* range) {
    return HostPattern::Parse(range)->Covers({.address = address});
  });
}

// The IPv4 address that `address` stands for, or else itself.
Address Unwrap(const Address& address) {
  const bool is_nat64 = IsIn(address, {"[64:ff9b::]/96"});
  if (!is_nat64 && !IsIn(address, {"[2002::]/16"})) return address;
  Address inner = *Address::Parse("0.0.0.0");
  std::copy_n(&address.bytes[is_nat64 ? 12 : 2], 4, &inner.bytes[12]);
  return inner;
}

std::string Remedy(const Destination& destination) {
  return absl::StrCat("add \"", AuthorityOf(destination),
                      "\" to network.allowed_hosts to allow it");
}

}  // namespace

std::optional<Destination> ParseDestination(absl::string_view authority,
                                            uint16_t default_port) {
  const size_t colon = authority.find_last_of(":]");
  const bool has_port = colon != authority.npos && authority[colon] == ':';
  std::string host(authority.substr(0, has_port ? colon : authority.npos));
  if (host.find_first_of("*/ ") != host.npos) return std::nullopt;
  if (in_addr address{}; inet_aton(host.c_str(), &address) != 0) {
    std::array<char, INET_ADDRSTRLEN> text{};
    host = inet_ntop(AF_INET, &address, text.data(), text.size());
  }
  return HostPattern::Parse(has_port
                                ? absl::StrCat(host, authority.substr(colon))
                                : absl::StrCat(host, ":", default_port));
}

std::string HostOf(const Destination& destination) {
  if (!destination.name.empty()) return destination.name;
  const std::string text = destination.address.ToString();
  return destination.address.is_v4() ? text : absl::StrCat("[", text, "]");
}

std::string AuthorityOf(const Destination& destination) {
  return absl::StrCat(HostOf(destination), ":", destination.port);
}

// IANA's special-purpose blocks, multicast, and the one public address at which
// a cloud, Azure, serves its own machines.
bool IsPublic(const Address& address) {
  const Address inner = Unwrap(address);
  if (inner.is_v4()) {
    return !IsIn(inner, {"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10",
                         "127.0.0.0/8", "168.63.129.16", "169.254.0.0/16",
                         "172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24",
                         "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15",
                         "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"});
  }
  return IsIn(inner, {"[2000::]/3"}) &&
         !IsIn(inner, {"[2001::]/23", "[2001:db8::]/32", "[3fff::]/20"});
}

Rules::Rules(const Settings& settings)
    : allows_public_(settings.allows_public),
      allows_nothing_(settings.allows_nothing) {
  for (const std::string& entry : settings.allowed_hosts) {
    if (const auto pattern = HostPattern::Parse(entry)) {
      allowed_.push_back(*pattern);
    }
  }
}

bool Rules::IsListed(const Destination& destination) const {
  return std::ranges::any_of(allowed_, [&](const HostPattern& pattern) {
    return pattern.Covers(destination);
  });
}

std::optional<std::string> Rules::JudgeName(
    const Destination& destination) const {
  if (allows_nothing_) {
    return absl::StrCat(
        "network.mode is NETWORK_MODE_NONE; choose NETWORK_MODE_LISTED and ",
        Remedy(destination));
  }
  if (allows_public_ || IsListed(destination)) return std::nullopt;
  return absl::StrCat("it is not listed; ", Remedy(destination));
}

std::optional<std::string> Rules::JudgeAddress(
    const Destination& destination, const Address& address,
    const std::vector<Address>& own) const {
  if (auto refusal = JudgeName(destination)) return refusal;
  const Destination resolved{.address = address, .port = destination.port};
  const bool is_own = std::ranges::count(own, address) > 0 ||
                      std::ranges::count(own, Unwrap(address)) > 0;
  if (IsListed(resolved) || (IsPublic(address) && !is_own)) return std::nullopt;
  return absl::StrCat(
      destination.name.empty()
          ? "it is "
          : absl::StrCat("it resolves to ", address.ToString(), ", which is "),
      is_own || address.is_loopback() ? "an address of the service's own host; "
                                      : "not a public address; ",
      Remedy(resolved));
}

}  // namespace grokd::gateway
