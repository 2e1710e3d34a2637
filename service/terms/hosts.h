// The entries of `network.allowed_hosts`:
//
//   example.com        that name, on any port
//   *.example.com      every name below it, and not the name itself
//   10.1.2.3           an address; IPv6 is written [fd00::1]
//   10.0.0.0/8         a range of addresses
//   example.com:443    any of these, on one port
//   127.0.0.1:5432     a port of the host's own loopback, or localhost:5432

#ifndef SERVICE_TERMS_HOSTS_H_
#define SERVICE_TERMS_HOSTS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace grokd::terms {

// An IP address. IPv4 is held as IPv6 maps it, ::ffff:a.b.c.d, so the two
// spellings of one address are equal.
struct Address {
  // Takes only the standard notations, with no brackets.
  static std::optional<Address> Parse(absl::string_view text);

  bool is_v4() const;
  bool is_loopback() const;
  std::string ToString() const;

  bool operator==(const Address&) const = default;

  std::array<uint8_t, 16> bytes{};
};

// One entry, or one destination, which is an entry that covers only itself.
struct HostPattern {
  static std::optional<HostPattern> Parse(absl::string_view text);

  // Whether this allows all that `other` does. Nothing is resolved, so a name
  // never covers an address, nor an address a name.
  bool Covers(const HostPattern& other) const;

  // In lower case, and with no final dot. A wildcard keeps its "*.". Empty if
  // this is an address or a range.
  std::string name;
  Address address;
  int prefix_bits = 128;
  uint16_t port = 0;  // 0 is any.
};

// Refuses text that is not an entry, and says what one looks like.
absl::Status CheckAllowedHost(absl::string_view entry);

// Whether the entry `wider` allows all that the entry `narrower` does. False if
// either is not an entry.
bool CoversHost(absl::string_view wider, absl::string_view narrower);

}  // namespace grokd::terms

#endif  // SERVICE_TERMS_HOSTS_H_
