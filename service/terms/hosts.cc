#include "service/terms/hosts.h"

#include <arpa/inet.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/base/errors.h"

namespace grokd::terms {
namespace {

constexpr size_t kV4Offset = 12;
constexpr int kV4OffsetBits = kV4Offset * 8;
constexpr Address kV4Prefix{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};
constexpr size_t kMaxNameBytes = 253;
constexpr size_t kMaxLabelBytes = 63;

bool SharePrefix(const Address& a, const Address& b, int bits) {
  for (size_t i = 0; bits > 0; ++i, bits -= 8) {
    if ((a.bytes[i] ^ b.bytes[i]) >> std::max(0, 8 - bits) != 0) return false;
  }
  return true;
}

std::optional<int> ParseNumber(absl::string_view text, int most) {
  int number = 0;
  if (!std::ranges::all_of(text, absl::ascii_isdigit) ||
      !absl::SimpleAtoi(text, &number) || number > most) {
    return std::nullopt;
  }
  return number;
}

bool IsLabel(absl::string_view label) {
  return !label.empty() && label.size() <= kMaxLabelBytes &&
         std::ranges::all_of(label, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_';
         });
}

// A resolver reads "127.1" and "0x7f000001" as addresses, so they are no names.
bool IsName(absl::string_view name) {
  const std::vector<absl::string_view> labels = absl::StrSplit(name, '.');
  in_addr address{};
  return name.size() <= kMaxNameBytes && std::ranges::all_of(labels, IsLabel) &&
         !std::ranges::all_of(labels.back(), absl::ascii_isdigit) &&
         inet_aton(std::string(name).c_str(), &address) == 0;
}

// Reads "a.b.c.d" or "[v6]", either of which may be followed by "/bits".
bool ParseRange(absl::string_view text, HostPattern& pattern) {
  const size_t slash = text.find('/');
  absl::string_view host = text.substr(0, slash);
  const bool is_v6 = absl::ConsumePrefix(&host, "[");
  if (is_v6 && !absl::ConsumeSuffix(&host, "]")) return false;
  const std::optional<Address> address = Address::Parse(host);
  if (!address || is_v6 != absl::StrContains(host, ':')) return false;
  pattern.address = *address;
  if (slash == text.npos) return true;
  const auto bits = ParseNumber(text.substr(slash + 1), is_v6 ? 128 : 32);
  if (bits) pattern.prefix_bits = *bits + (is_v6 ? 0 : kV4OffsetBits);
  return bits.has_value();
}

}  // namespace

std::optional<Address> Address::Parse(absl::string_view text) {
  if (absl::StrContains(text, '\0')) return std::nullopt;
  const std::string terminated(text);
  Address address = kV4Prefix;
  if (inet_pton(AF_INET, terminated.c_str(), &address.bytes[kV4Offset]) == 1 ||
      inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) {
    return address;
  }
  return std::nullopt;
}

bool Address::is_v4() const {
  return SharePrefix(*this, kV4Prefix, kV4OffsetBits);
}

bool Address::is_loopback() const {
  return is_v4() ? bytes[kV4Offset] == 127 : *this == Parse("::1");
}

std::string Address::ToString() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6,
                   &bytes[is_v4() ? kV4Offset : 0], text.data(), text.size());
}

std::optional<HostPattern> HostPattern::Parse(absl::string_view text) {
  HostPattern pattern;
  if (const size_t colon = text.find_last_of(":]");
      colon != text.npos && text[colon] == ':') {
    pattern.port = static_cast<uint16_t>(
        ParseNumber(text.substr(colon + 1), UINT16_MAX).value_or(0));
    if (pattern.port == 0) return std::nullopt;
    text = text.substr(0, colon);
  }
  std::string host = absl::AsciiStrToLower(absl::StripSuffix(text, "."));
  if (host == "localhost") host = "127.0.0.1";
  if (ParseRange(host, pattern)) return pattern;
  if (!IsName(absl::StripPrefix(host, "*."))) return std::nullopt;
  pattern.name = host;
  return pattern;
}

bool HostPattern::Covers(const HostPattern& other) const {
  if (port != 0 && port != other.port) return false;
  if (name.empty() != other.name.empty()) return false;
  if (name.empty()) {
    return prefix_bits <= other.prefix_bits &&
           address.is_v4() == other.address.is_v4() &&
           SharePrefix(address, other.address, prefix_bits);
  }
  return name == other.name ||
         (name.starts_with("*.") && other.name.ends_with(name.substr(1)));
}

absl::Status CheckAllowedHost(absl::string_view entry) {
  const auto refuse = [&](absl::string_view problem) {
    return InvalidField(
        "network.allowed_hosts",
        absl::StrCat("has \"", absl::CHexEscape(entry.substr(0, kMaxNameBytes)),
                     "\", which ", problem));
  };
  const std::optional<HostPattern> pattern = HostPattern::Parse(entry);
  if (!pattern) {
    return refuse(
        "is not a name, an address or a range with an optional port, such as "
        "example.com, *.example.com:443, 10.0.0.0/8 or [fd00::1]:5432");
  }
  // The sandbox has a loopback of its own, where each port is forwarded singly.
  if (pattern->name.empty() && pattern->address.is_loopback() &&
      (pattern->port == 0 || pattern->prefix_bits != 128)) {
    return refuse("must be one address and its port, such as 127.0.0.1:5432");
  }
  return absl::OkStatus();
}

bool CoversHost(absl::string_view wider, absl::string_view narrower) {
  const std::optional<HostPattern> outer = HostPattern::Parse(wider);
  const std::optional<HostPattern> inner = HostPattern::Parse(narrower);
  return outer && inner && outer->Covers(*inner);
}

}  // namespace grokd::terms
