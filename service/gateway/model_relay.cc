#include "service/gateway/model_relay.h"

#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"

namespace grokd::gateway {
namespace {

using Halves = std::pair<absl::string_view, absl::string_view>;

Halves SplitAt(absl::string_view text, char separator) {
  return absl::StrSplit(text, absl::MaxSplits(separator, 1));
}

bool IsOneOf(absl::string_view text, std::initializer_list<const char*> list) {
  return std::ranges::count(list, text) > 0;
}

bool IsInference(absl::string_view path) {
  return IsOneOf(path, {"chat/completions", "responses", "messages"});
}

// A route's own query stays, as some servers have their version there.
std::string UrlOf(const Route& route, absl::string_view path,
                  absl::string_view query) {
  if (route.is_whole_url) return route.url;
  const auto [base, own_query] = SplitAt(route.url, '?');
  return absl::StrCat(absl::StripSuffix(base, "/"), "/", path,
                      own_query.empty() && query.empty() ? "" : "?", own_query,
                      own_query.empty() || query.empty() ? "" : "&", query);
}

std::optional<Way> WayTo(absl::string_view url) {
  const bool is_tls = absl::ConsumePrefix(&url, "https://");
  if (!is_tls && !absl::ConsumePrefix(&url, "http://")) return std::nullopt;
  url = url.substr(0, url.find_first_of("/?"));
  const auto destination =
      ParseDestination(url.substr(url.rfind('@') + 1), is_tls ? 443 : 80);
  if (!destination) return std::nullopt;
  return Way{*destination, OperatorProxy(*destination, is_tls)};
}

// The CLI takes any loopback URL for xAI's chat proxy, and adds that server's
// headers. It would not have sent them to another.
void EraseChatProxyHeaders(const Destination& server, Headers& headers) {
  if (IsOneOf(HostOf(server), {"cli-chat-proxy.grok.com", "127.0.0.1"})) return;
  EraseHeader(headers, "X-XAI-Token-Auth");
  EraseHeader(headers, "x-authenticateresponse");
}

}  // namespace

bool IsModelCall(absl::string_view method, absl::string_view path) {
  if (method == "POST") {
    return IsInference(path) ||
           IsOneOf(path, {"embeddings", "images/generations", "images/edits",
                          "videos/generations"});
  }
  if (method != "GET") return false;
  if (absl::ConsumePrefix(&path, "videos/")) {
    return !path.empty() && std::ranges::all_of(path, [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '_';
    });
  }
  return IsOneOf(path, {"models", "models-v2", "api-key", "settings", "user",
                        "subagents/bundle", "bundle/archive"});
}

void ModelRelay::Serve(Client& client, Request request,
                       Upstream& upstream) const {
  const std::string target = request.target.substr(1);
  const auto [place, query] = SplitAt(target, '?');
  const auto [name, path] = SplitAt(place, '/');
  const auto found = settings_.routes.find(std::string(name));
  if (found == settings_.routes.end() || !IsModelCall(request.method, path)) {
    return client.Refuse(404, "the sandbox can make only a turn's calls");
  }
  const Route& route = found->second;
  if (const absl::Status status = Authorize(route, request.headers);
      !status.ok()) {
    return client.Refuse(401, status.message());
  }
  const std::optional<Way> way = WayTo(route.url);
  if (!way)
    return client.Refuse(502, "the model's base URL is not an HTTP URL");

  const std::string host(FindHeader(request.headers, "Host"));
  Filter filter;
  if (IsInference(path)) {
    EraseChatProxyHeaders(way->destination, request.headers);
  } else if (absl::StartsWith(path, "models")) {
    filter.edit_body = [&](std::string& body) { PointAtGateway(host, body); };
    EraseHeader(request.headers, "Accept-Encoding");
  }
  upstream.Forward(client, std::move(request), UrlOf(route, path, query), *way,
                   filter);
}

absl::Status ModelRelay::Authorize(const Route& route, Headers& headers) const {
  const absl::string_view bearer =
      absl::StripPrefix(FindHeader(headers, "Authorization"), "Bearer ");
  const bool is_bearer = !bearer.empty();
  const absl::string_view token =
      is_bearer ? bearer : FindHeader(headers, "x-api-key");
  const auto credential = std::ranges::find_if(
      settings_.credentials,
      [&](const Credential& each) { return DigestsEqual(each.token, token); });
  if (is_closed_ || credential == settings_.credentials.end() ||
      std::ranges::count(route.tokens, credential->token) == 0) {
    return absl::UnauthenticatedError(
        "this call has no credential for that model; give the service "
        "XAI_API_KEY or --api_key_file, or run `grok login` as its user");
  }
  ASSIGN_OR_RETURN(const std::string secret, secrets_.Find(*credential));
  const char* const name = is_bearer ? "Authorization" : "x-api-key";
  EraseHeader(headers, name);
  if (!secret.empty()) {
    headers.emplace_back(name, is_bearer ? "Bearer " + secret : secret);
  }
  for (const auto& [extra, value] : route.headers) {
    EraseHeader(headers, extra);
    headers.emplace_back(extra, value);
  }
  return absl::OkStatus();
}

// A list of models can give each its own base URL, to which the CLI would go.
void ModelRelay::PointAtGateway(const std::string& host,
                                std::string& catalog) const {
  for (const char* name : kSharedRoutes) {
    const auto route = settings_.routes.find(name);
    if (route == settings_.routes.end()) continue;
    const absl::string_view url = absl::StripSuffix(route->second.url, "/");
    const std::string inside = absl::StrCat("\"http://", host, "/", name, "\"");
    absl::StrReplaceAll({{absl::StrCat("\"", url, "\""), inside},
                         {absl::StrCat("\"", url, "/\""), inside}},
                        &catalog);
  }
}

}  // namespace grokd::gateway
