#include "service/gateway/model_relay.h"

#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "boost/json/serialize.hpp"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/gateway/json.h"
#include "service/gateway/startup_cache.h"
#include "service/gateway/usage_meter.h"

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

// The CLI takes any loopback URL for xAI's chat proxy, and adds that server's
// headers. It would not have sent them to another.
void EraseChatProxyHeaders(const Destination& server, Headers& headers) {
  if (IsOneOf(HostOf(server), {"cli-chat-proxy.grok.com", "127.0.0.1"})) return;
  EraseHeader(headers, "X-XAI-Token-Auth");
  EraseHeader(headers, "x-authenticateresponse");
}

// Removes a member that a catalog may spell in two ways, and returns its text.
std::string Take(Json& model, const char* camel_case, const char* snake_case) {
  std::string text = TextAt(model, camel_case);
  if (text.empty()) text = TextAt(model, snake_case);
  model.get_object().erase(camel_case);
  model.get_object().erase(snake_case);
  return text;
}

}  // namespace

struct ModelRelay::Call {
  Client& client;
  Upstream& upstream;
  Request request;
  Route route;
  std::string url;
  std::string gateway;  // Its host and port, as the sandbox knows them.
  Way way;
  Credential credential;
  std::string secret;
};

bool IsModelCall(absl::string_view method, absl::string_view path) {
  if (method == "POST") {
    return IsInference(path) ||
           IsOneOf(path, {"embeddings", "images/generations", "images/edits",
                          "videos/generations", "tokenize-text"});
  }
  if (method != "GET") return false;
  if (absl::ConsumePrefix(&path, "videos/")) {
    return !path.empty() && std::ranges::all_of(path, [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '_';
    });
  }
  return IsOneOf(path, {"models", "models-v2", "api-key", "settings", "user"});
}

void ModelRelay::Serve(Client& client, Request request, Upstream& upstream) {
  const std::string target = request.target.substr(1);
  const auto [place, query] = SplitAt(target, '?');
  const auto [name, path] = SplitAt(place, '/');
  const std::optional<Route> route = FindRoute(std::string(name));
  if (!route || !(route->is_mcp || IsModelCall(request.method, path))) {
    return client.Refuse(404, "the sandbox can make only a turn's calls");
  }
  Call call{client, upstream, std::move(request), *route,
            UrlOf(*route, path, query)};
  call.gateway = std::string(FindHeader(call.request.headers, "Host"));
  if (const absl::Status status = Authorize(call); !status.ok()) {
    return client.Refuse(401, status.message());
  }
  const absl::StatusOr<Way> way = FindWay(*route);
  if (!way.ok()) {
    return client.Refuse(absl::IsPermissionDenied(way.status()) ? 403 : 502,
                         way.status().message());
  }
  call.way = *way;
  if (route->is_mcp) {
    Forward(call, {});
  } else if (call.request.method == "POST") {
    ForwardAndCount(call, IsInference(path));
  } else if (absl::StartsWith(path, "models") || path == "settings") {
    ForwardAndCache(call, /*is_catalog=*/path != "settings");
  } else {
    Forward(call, {});
  }
}

std::optional<Route> ModelRelay::FindRoute(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = settings_.routes.find(name);
  if (found == settings_.routes.end()) return std::nullopt;
  return found->second;
}

std::optional<Credential> ModelRelay::FindCredential(
    const Route& route, absl::string_view token) const {
  for (const Credential& credential : settings_.credentials) {
    if (!is_closed_ && DigestsEqual(credential.token, token) &&
        std::ranges::count(route.tokens, credential.token) > 0) {
      return credential;
    }
  }
  return std::nullopt;
}

absl::Status ModelRelay::Authorize(Call& call) {
  Headers& headers = call.request.headers;
  const absl::string_view bearer =
      absl::StripPrefix(FindHeader(headers, "Authorization"), "Bearer ");
  const bool is_bearer = !bearer.empty();
  const std::optional<Credential> credential = FindCredential(
      call.route, is_bearer ? bearer : FindHeader(headers, "x-api-key"));
  if (!credential) {
    return absl::UnauthenticatedError(
        "this call has no credential for that model; give the service "
        "XAI_API_KEY or --api_key_file, or run `grok login` as its user");
  }
  call.credential = *credential;
  ASSIGN_OR_RETURN(call.secret, secrets_.Find(*credential));
  const char* const name = is_bearer ? "Authorization" : "x-api-key";
  EraseHeader(headers, name);
  if (!call.secret.empty()) {
    headers.emplace_back(name, (is_bearer ? "Bearer " : "") + call.secret);
  }
  for (const auto& [extra, value] : call.route.headers) {
    EraseHeader(headers, extra);
    headers.emplace_back(extra, value);
  }
  return absl::OkStatus();
}

absl::StatusOr<Way> ModelRelay::FindWay(const Route& route) const {
  absl::string_view url = route.url;
  const bool is_tls = absl::ConsumePrefix(&url, "https://");
  const bool is_http = is_tls || absl::ConsumePrefix(&url, "http://");
  url = url.substr(0, url.find_first_of("/?"));
  const auto destination =
      ParseDestination(url.substr(url.rfind('@') + 1), is_tls ? 443 : 80);
  if (!is_http || !destination) {
    return absl::InvalidArgumentError(
        "the CLI's configuration gives this server a URL that is not HTTP");
  }
  if (route.is_mcp && proxy_.is_in_use()) {
    return proxy_.FindWay(*destination, is_tls);
  }
  return Way{*destination, OperatorProxy(*destination, is_tls)};
}

// Outside, the CLI would renew a rejected credential and try again. Here it is
// told of a passing fault, which makes it try again too.
void ModelRelay::Forward(Call& call, Filter filter) {
  filter.replace = [&](int status) {
    if (status != 401 || !secrets_.Renew(call.credential, call.secret)) {
      return false;
    }
    call.client.Refuse(503, "the credential has been renewed; try again",
                       {{"Retry-After", "0"}});
    return true;
  };
  call.upstream.Forward(call.client, std::move(call.request), call.url,
                        call.way, filter);
}

void ModelRelay::ForwardAndCount(Call& call, bool is_inference) {
  Headers& headers = call.request.headers;
  if (is_inference) EraseChatProxyHeaders(call.way.destination, headers);
  EraseHeader(headers, "Accept-Encoding");
  UsageMeter meter;
  bool is_counted = false;
  // The count is there before the CLI can end the turn.
  const auto count = [&] {
    if (meter.has_usage() && !std::exchange(is_counted, true)) {
      journal_.Add(meter.usage());
    }
  };
  Forward(call, {.watch_body = [&](absl::string_view bytes) {
            if (meter.Read(bytes)) count();
          }});
  meter.Finish();
  count();
  // The CLI knows of a call that it has itself given up.
  if (is_inference && !is_counted && call.client.status() == 200 &&
      !call.client.HasHungUp()) {
    journal_.AddUncounted();
  }
}

void ModelRelay::ForwardAndCache(Call& call, bool is_catalog) {
  const StartupCache cache(settings_.cache_folder, call.url, call.secret);
  const auto to_show = [&](const std::string& json) {
    return is_catalog ? RouteCatalog(call, json) : json;
  };
  // When the CLI asks again, it wants to know of a change.
  const bool is_first =
      !(is_catalog ? has_got_catalog_ : has_got_settings_).exchange(true);
  if (const auto cached = is_first ? cache.Find() : std::nullopt) {
    Headers headers = {{"Content-Type", "application/json"}};
    if (!cached->etag.empty()) headers.emplace_back("ETag", cached->etag);
    if (call.client.BeginResponse(200, headers) &&
        call.client.WriteBody(to_show(cached->json))) {
      call.client.EndResponse();
    }
    return;
  }
  const auto edit = [&](const Headers& headers, std::string& body) {
    if (!ParseJson(body).is_object()) return;
    cache.Save({std::string(FindHeader(headers, "ETag")), body});
    body = to_show(body);
  };
  EraseHeader(call.request.headers, "Accept-Encoding");
  Forward(call, {.edit_body = edit});
}

// A catalog can give a model its own servers, which become routes. The CLI does
// not use a key that it finds there.
std::string ModelRelay::RouteCatalog(const Call& call,
                                     const std::string& json) {
  Json catalog = ParseJson(json);
  if (!At(catalog, "data").is_array()) return json;
  const std::lock_guard lock(mutex_);
  for (Json& model : catalog.at("data").get_array()) {
    if (!model.is_object()) continue;
    Take(model, "apiKey", "api_key");
    for (const auto& [camel_case, member] :
         {std::pair{"baseUrl", "base_url"}, {"apiBaseUrl", "api_base_url"}}) {
      const std::string url = Take(model, camel_case, member);
      if (url.empty()) continue;
      const std::string name = absl::StrCat("listed", settings_.routes.size());
      settings_.routes[name] = {.url = url,
                                .tokens = call.route.tokens,
                                .headers = call.route.headers};
      model.get_object()[member] =
          absl::StrCat("http://", call.gateway, "/", name);
    }
  }
  return boost::json::serialize(catalog);
}

}  // namespace grokd::gateway
