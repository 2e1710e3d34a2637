#include "service/gateway/proxy.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"

namespace grokd::gateway {
namespace {

using terms::Address;

constexpr uint16_t kHttpPort = 80;
constexpr uint16_t kHttpsPort = 443;

std::optional<Destination> ToDestination(const sockaddr* address) {
  if (address == nullptr) return std::nullopt;
  Destination result{.address = *Address::Parse("0.0.0.0")};
  if (address->sa_family == AF_INET) {
    const auto& v4 = *reinterpret_cast<const sockaddr_in*>(address);
    std::memcpy(&result.address.bytes[12], &v4.sin_addr, sizeof v4.sin_addr);
    result.port = ntohs(v4.sin_port);
  } else if (address->sa_family == AF_INET6) {
    const auto& v6 = *reinterpret_cast<const sockaddr_in6*>(address);
    std::memcpy(&result.address.bytes, &v6.sin6_addr, sizeof v6.sin6_addr);
    result.port = ntohs(v6.sin6_port);
  } else {
    return std::nullopt;
  }
  return result;
}

// Empty if the name has no address.
std::vector<Address> Resolve(const Destination& destination) {
  if (destination.name.empty()) return {destination.address};
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  std::vector<Address> addresses;
  if (getaddrinfo(destination.name.c_str(), nullptr, &hints, &found) != 0) {
    return addresses;
  }
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (const auto result = ToDestination(each->ai_addr)) {
      addresses.push_back(result->address);
    }
  }
  freeaddrinfo(found);
  return addresses;
}

absl::StatusOr<std::vector<Address>> ListOwnAddresses() {
  ifaddrs* found = nullptr;
  if (getifaddrs(&found) != 0) {
    return SystemError("cannot list the addresses of the service's host");
  }
  std::vector<Address> addresses;
  for (const ifaddrs* each = found; each != nullptr; each = each->ifa_next) {
    if (const auto own = ToDestination(each->ifa_addr)) {
      addresses.push_back(own->address);
    }
  }
  freeifaddrs(found);
  return addresses;
}

}  // namespace

void Proxy::Serve(Client& client, Request request, Upstream& upstream) const {
  if (!HasToken(request)) {
    return client.Refuse(407, "use the proxy that HTTPS_PROXY names",
                         {{"Proxy-Authenticate", "Basic realm=\"grokd\""}});
  }
  const bool is_tunnel = request.method == "CONNECT";
  absl::string_view rest = request.target;
  const bool is_http = absl::ConsumePrefix(&rest, "http://");
  const bool is_https = !is_http && absl::ConsumePrefix(&rest, "https://");
  const absl::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  const auto destination = ParseDestination(authority, is_https  ? kHttpsPort
                                                       : is_http ? kHttpPort
                                                                 : 0);
  if (!destination || is_tunnel == (is_http || is_https)) {
    return client.Refuse(400, "the request names no host that can be reached");
  }
  absl::StatusOr<Way> way = FindWay(*destination, is_tunnel || is_https);
  if (!way.ok()) {
    return client.Refuse(absl::IsPermissionDenied(way.status()) ? 403 : 502,
                         way.status().message());
  }
  if (!is_tunnel) {
    // It is made anew, so that libcurl cannot read another host in it.
    const std::string url =
        absl::StrCat(is_https ? "https://" : "http://",
                     AuthorityOf(*destination), rest.substr(authority.size()));
    return upstream.Forward(client, std::move(request), url, *way);
  }
  const absl::StatusOr<int> socket = upstream.Connect(*way);
  if (!socket.ok()) return client.Refuse(502, socket.status().message());
  if (SendAll(*socket, client.BeginTunnel())) {
    JoinSockets(client.socket(), *socket);
  }
}

void Proxy::ForwardPort(const Fd& socket, const sockaddr& address) const {
  const std::optional<Destination> destination = ToDestination(&address);
  if (!destination || !rules_.IsListed(*destination)) return;
  Upstream upstream;
  const absl::StatusOr<int> other = upstream.Connect({*destination});
  if (other.ok()) JoinSockets(socket.get(), *other);
}

bool Proxy::HasToken(const Request& request) const {
  const absl::string_view value =
      FindHeader(request.headers, "Proxy-Authorization");
  std::string given(value.substr(value.find(' ') + 1));
  if (std::string pair; absl::StartsWithIgnoreCase(value, "Basic ") &&
                        absl::Base64Unescape(given, &pair)) {
    given = pair.substr(pair.find(':') + 1);
  }
  return !token_.empty() && DigestsEqual(given, token_);
}

absl::StatusOr<Way> Proxy::FindWay(const Destination& destination,
                                   bool is_tunnel) const {
  if (const auto why = rules_.JudgeName(destination)) {
    return Refuse(destination, *why);
  }
  Way way{destination, OperatorProxy(destination, is_tunnel),
          Resolve(destination)};
  ASSIGN_OR_RETURN(const std::vector<Address> own, ListOwnAddresses());
  for (const Address& address : way.addresses) {
    if (const auto why = rules_.JudgeAddress(destination, address, own)) {
      return Refuse(destination, *why);
    }
  }
  // The operator's proxy may go by names, or be alone in knowing them. It is
  // trusted with those that are listed.
  if (destination.name.empty() ||
      (!way.proxy.empty() && rules_.IsListed(destination))) {
    way.addresses.clear();
  } else if (way.addresses.empty() && !way.proxy.empty()) {
    return Refuse(destination,
                  absl::StrCat("its address cannot be found, and so cannot be "
                               "judged; add \"",
                               destination.name,
                               "\" to network.allowed_hosts to leave it to "
                               "the service's proxy"));
  } else if (way.addresses.empty()) {
    return absl::NotFoundError("cannot resolve " + destination.name);
  }
  // A proxy is given one address, and IPv4 is the likelier to work.
  if (!way.proxy.empty()) {
    std::ranges::stable_partition(way.addresses, &Address::is_v4);
  }
  return way;
}

absl::Status Proxy::Refuse(const Destination& destination,
                           const std::string& why) const {
  const std::string message = absl::StrCat("the sandbox does not allow ",
                                           AuthorityOf(destination), ": ", why);
  journal_.Add(Refusal{destination.name.empty() ? destination.address.ToString()
                                                : destination.name,
                       destination.port, message});
  return absl::PermissionDeniedError(message);
}

}  // namespace grokd::gateway
