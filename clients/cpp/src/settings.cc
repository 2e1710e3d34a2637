#include "grokd/settings.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "clients/cpp/src/endpoint.h"
#include "clients/cpp/src/error_info.h"
#include "service/base/status_macros.h"

namespace grokd {
namespace {

using internal::BadSetting;
using internal::Endpoint;

constexpr char kAddress[] = "GROKD_ADDRESS";
constexpr char kToken[] = "GROKD_TOKEN";
constexpr char kTokenFile[] = "GROKD_TOKEN_FILE";
constexpr char kCaFile[] = "GROKD_CA_FILE";
constexpr char kClientCert[] = "GROKD_CLIENT_CERT";
constexpr char kClientKey[] = "GROKD_CLIENT_KEY";

constexpr std::pair<const char*, std::string ClientSettings::*> kVariables[] = {
    {kAddress, &ClientSettings::address},
    {kToken, &ClientSettings::token},
    {kTokenFile, &ClientSettings::token_file},
    {kCaFile, &ClientSettings::ca_file},
    {kClientCert, &ClientSettings::client_cert},
    {kClientKey, &ClientSettings::client_key},
};

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string ExpandHome(absl::string_view path) {
  const std::string home = Variable("HOME");
  if (home.empty() || !absl::StartsWith(path, "~/")) return std::string(path);
  return absl::StrCat(home, path.substr(1));
}

// The file's text, less a byte-order mark. Empty if `path` is.
absl::StatusOr<std::string> ReadSetting(const char* variable,
                                        const std::string& path) {
  if (path.empty()) return "";
  std::ostringstream contents;
  if (contents << std::ifstream(ExpandHome(path)).rdbuf()) {
    return std::string(absl::StripPrefix(contents.str(), "\uFEFF"));
  }
  return BadSetting(
      variable, absl::StrCat("names ", path, ", which is empty or unreadable"));
}

absl::StatusOr<std::string> ReadPem(const char* variable,
                                    const std::string& path) {
  ASSIGN_OR_RETURN(std::string pem, ReadSetting(variable, path));
  if (path.empty() || absl::StrContains(pem, "-----BEGIN ")) return pem;
  return BadSetting(variable,
                    absl::StrCat("names ", path, ", which is not PEM"));
}

absl::StatusOr<std::string> ReadToken(const ClientSettings& settings) {
  std::string token = settings.token;
  if (token.empty()) {
    ASSIGN_OR_RETURN(token, ReadSetting(kTokenFile, settings.token_file));
    absl::StripAsciiWhitespace(&token);
  }
  if (std::ranges::all_of(token, absl::ascii_isprint)) return token;
  return BadSetting(settings.token.empty() ? kTokenFile : kToken,
                    "must hold one line of printable ASCII");
}

bool IsIp(int family, absl::string_view text) {
  in6_addr parsed{};
  return inet_pton(family, std::string(text).c_str(), &parsed) == 1;
}

bool IsHost(absl::string_view host) {
  if (absl::ConsumePrefix(&host, "[")) {
    return absl::ConsumeSuffix(&host, "]") && IsIp(AF_INET6, host);
  }
  return !host.empty() && std::ranges::all_of(host, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-._", c);
  });
}

bool IsPort(absl::string_view text) {
  int port = 0;
  return std::ranges::all_of(text, absl::ascii_isdigit) &&
         absl::SimpleAtoi(text, &port) && port > 0 && port <= UINT16_MAX;
}

bool IsLoopback(absl::string_view host) {
  return host == "localhost" || host == "[::1]" ||
         (absl::StartsWith(host, "127.") && IsIp(AF_INET, host));
}

absl::StatusOr<Endpoint> AtSocket(absl::string_view path) {
  if (path.empty()) return BadSetting(kAddress, "names no socket");
  return Endpoint{.address = "unix:" + ExpandHome(path)};
}

absl::StatusOr<Endpoint> AtHost(const std::string& address, bool has_pem) {
  const std::string lower = absl::AsciiStrToLower(address);
  absl::string_view rest = lower;
  const bool is_https = absl::ConsumePrefix(&rest, "https://");
  const bool is_http = !is_https && absl::ConsumePrefix(&rest, "http://");
  absl::ConsumeSuffix(&rest, "/");
  const size_t colon = rest.rfind(':');
  const absl::string_view host = rest.substr(0, colon);
  if (colon == absl::string_view::npos || !IsHost(host) ||
      !IsPort(rest.substr(colon + 1))) {
    return BadSetting(kAddress,
                      "must be unix:PATH, HOST:PORT, https://HOST:PORT or "
                      "http://HOST:PORT");
  }
  if (is_http && has_pem) {
    return BadSetting(kAddress,
                      "begins with http://, but a CA or certificate is set");
  }
  return Endpoint{
      .address = std::string(rest),
      .uses_tls = is_https || has_pem || (!is_http && !IsLoopback(host))};
}

absl::StatusOr<Endpoint> Locate(const ClientSettings& settings) {
  const std::string& address = settings.address;
  if (address.empty()) {
    const std::string directory = DefaultDataDirectory();
    if (!directory.empty()) return AtSocket(directory + "/grokd.sock");
    return BadSetting(kAddress, "is needed, as HOME is not set");
  }
  if (address.starts_with('/') || address.starts_with('.') ||
      address.starts_with("~/")) {
    return AtSocket(address);
  }
  if (absl::StartsWithIgnoreCase(address, "unix:")) {
    return AtSocket(
        absl::StripPrefix(address.substr(address.find(':') + 1), "//"));
  }
  return AtHost(address,
                !settings.ca_file.empty() || !settings.client_cert.empty());
}

}  // namespace

ClientSettings ClientSettings::FromEnvironment() {
  ClientSettings settings;
  for (const auto& [name, field] : kVariables) settings.*field = Variable(name);
  return settings;
}

std::string DefaultDataDirectory() {
  const std::string state = Variable("XDG_STATE_HOME");
  if (state.starts_with('/')) return state + "/grokd";
  const std::string home = Variable("HOME");
  return home.empty() ? "" : home + "/.local/state/grokd";
}

absl::StatusOr<Endpoint> internal::ResolveEndpoint(ClientSettings settings) {
  for (const auto& [name, field] : kVariables) {
    absl::StripAsciiWhitespace(&(settings.*field));
  }
  if (settings.client_cert.empty() != settings.client_key.empty()) {
    return BadSetting(kClientCert,
                      absl::StrCat("and ", kClientKey, " must both be set"));
  }
  ASSIGN_OR_RETURN(Endpoint endpoint, Locate(settings));
  ASSIGN_OR_RETURN(endpoint.token, ReadToken(settings));
  ASSIGN_OR_RETURN(endpoint.ca_pem, ReadPem(kCaFile, settings.ca_file));
  ASSIGN_OR_RETURN(endpoint.cert_pem,
                   ReadPem(kClientCert, settings.client_cert));
  ASSIGN_OR_RETURN(endpoint.key_pem, ReadPem(kClientKey, settings.client_key));
  return endpoint;
}

}  // namespace grokd
