// What the service tells a gateway. It is never stored. A gateway of another
// build, as during an upgrade, exits unless it can read all of it.

#ifndef SERVICE_GATEWAY_SETTINGS_H_
#define SERVICE_GATEWAY_SETTINGS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace grokd::gateway {

// A secret that the gateway holds, and the token that stands for it in the
// sandbox. The secret is the first of these that there is: a sign-in, what
// `command` prints, and `key`. With none, calls go out with no credential.
struct Credential {
  std::string token;
  std::string key;
  std::vector<std::string> command;  // With a sign-in, what refreshes it.
  std::string directory = "/";       // Where the command runs.
  int64_t lifetime_seconds = 0;      // Of what it prints, unless that says.
  std::string sign_in_file;
  std::string sign_in_scope;  // Which entry of that file.
};

// A server of models or of MCP tools, which the CLI knows as
// http://GATEWAY/NAME.
struct Route {
  std::string url;
  bool is_whole_url = false;  // Or else the call's path is added to it.
  bool is_mcp = false;  // It takes any call, if the network's rules allow it.
  std::vector<std::string> tokens;  // Of the credentials that it may be sent.
  std::map<std::string, std::string> headers;  // For each call.
};

struct ModelSettings {
  std::vector<Credential> credentials;
  std::map<std::string, Route> routes;  // By name.
  std::string cache_folder;             // See startup_cache.h.
};

struct Settings {
  std::string proxy_token;  // Empty if it is no proxy.
  bool allows_public = false;
  bool allows_nothing = false;
  std::vector<std::string> allowed_hosts;
  ModelSettings model;
  // The service's, for the operator's proxy and roots, and for commands.
  std::map<std::string, std::string> environment;
};

std::string Encode(const Settings& settings);
std::optional<Settings> DecodeSettings(absl::string_view text);

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_SETTINGS_H_
