#include "service/grok/model_routes.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "boost/json/serialize.hpp"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/gateway/json.h"
#include "service/gateway/settings.h"
#include "service/gateway/unsynced_file.h"
#include "service/grok/config_layers.h"
#include "service/grok/environment.h"
#include "service/process/keeper/gateway.h"
#include "service/sandbox/network.h"

namespace grokd::grok {
namespace {

using gateway::At;
using gateway::Credential;
using gateway::Json;
using gateway::Route;
using gateway::TextAt;
using Node = toml::node_view<const toml::node>;

// The CLI expands variables in its configuration, so the file need not have the
// port or a token, and is the same from turn to turn.
constexpr const char* kUrlVariable = "GROKD_MODEL_URL";
constexpr const char* kKeyVariablePrefix = "GROKD_MODEL_KEY_";
// The public name by which xAI's issuer of sign-ins knows the CLI.
constexpr const char* kUsualClientId = "b1a00492-073a-47ea-816f-4c329264a828";

toml::table& TableAt(toml::table& table, std::string_view key) {
  if (!table[key].is_table()) table.insert_or_assign(key, toml::table());
  return *table[key].as_table();
}

// Whether one of the CLI's own variables holds a secret.
bool IsSecretVariable(const std::string& name) {
  if (!name.starts_with("GROK_") && !name.starts_with("XAI_")) return false;
  return IsNameOfSecret(absl::AsciiStrToLower(name)) || name == "GROK_AUTH" ||
         name == "GROK_AUTH_PATH" || name == "GROK_AUTH_PROVIDER_COMMAND";
}

std::string PercentEncode(absl::string_view text) {
  std::string encoded;
  for (const char c : text) {
    encoded += absl::ascii_isalnum(c) || absl::StrContains("-._~", c)
                   ? std::string(1, c)
                   : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  return encoded;
}

// Moves the servers and credentials of one run from the CLI to the gateway.
class Router {
 public:
  // `all` is every layer of the configuration, and `shown` the scrubbed
  // config.toml.
  Router(const Installation& installation, const toml::table& all,
         toml::table& shown, process::Environment& inside)
      : installation_(installation),
        all_(all),
        shown_(shown),
        inside_(inside) {}

  // Call it once.
  gateway::ModelSettings Run(const Path& program) {
    std::erase_if(inside_, [](const auto& variable) {
      return IsSecretVariable(variable.first);
    });
    TakeHeadersOfOverlay();
    inside_[kUrlVariable] =
        absl::StrCat("http://127.0.0.1:", process::kGatewayPortMark);
    AddSharedCredentials(program);
    AddEndpoints();
    if (const toml::table* models = all_["model"].as_table()) {
      for (const auto& [name, model] : *models) {
        if (!model.is_table()) continue;
        AddModel(*model.as_table(), TableAt(TableAt(shown_, "model"), name));
      }
    }
    if (const toml::table* servers = all_["mcp_servers"].as_table()) {
      for (const auto& [name, server] : *servers) {
        AddMcpServer(name, Node(server));
      }
    }
    return std::move(settings_);
  }

  Path SignInFile() const {
    const std::string path = Variable("GROK_AUTH_PATH");
    return path.empty() ? installation_.home / "auth.json" : Path(path);
  }

  // The text of the auth.json that the CLI is to read.
  std::string ShownSignIn() const { return boost::json::serialize(sign_ins_); }

 private:
  std::string Variable(const std::string& name) const {
    const auto found = installation_.environment.find(name);
    return found == installation_.environment.end() ? "" : found->second;
  }

  // The value of a variable that holds a secret, which is taken from the CLI.
  std::string TakeVariable(Node name) {
    inside_.erase(Text(name));
    return Variable(Text(name));
  }

  // A string, with $NAME, ${NAME}, ${NAME:-DEFAULT} and $$ expanded.
  std::string Text(Node node) const {
    absl::string_view rest =
        node.is_string() ? node.as_string()->get().c_str() : "";
    std::string text;
    while (!rest.empty()) {
      if (absl::ConsumePrefix(&rest, "$$")) {
        text += '$';
      } else if (absl::ConsumePrefix(&rest, "${")) {
        const size_t end = std::min(rest.find('}'), rest.size());
        const std::pair<std::string, std::string> parts =
            absl::StrSplit(rest.substr(0, end), absl::MaxSplits(":-", 1));
        text += Variable(parts.first).empty() ? parts.second
                                              : Variable(parts.first);
        rest = absl::StripPrefix(rest.substr(end), "}");
      } else {
        const auto end = std::find_if(rest.begin() + 1, rest.end(), [](char c) {
          return !absl::ascii_isalnum(c) && c != '_';
        });
        const std::string value =
            rest[0] == '$' ? Variable({rest.begin() + 1, end}) : "";
        text += value.empty() ? std::string(rest.begin(), end) : value;
        rest.remove_prefix(end - rest.begin());
      }
    }
    return text;
  }

  // The configuration wins over the variable.
  std::string Setting(Node node, const char* variable,
                      const std::string& otherwise = "") const {
    if (!Text(node).empty()) return Text(node);
    return Variable(variable).empty() ? otherwise : Variable(variable);
  }

  Node AuthSetting(std::string_view path) const {
    const Node node = all_["auth"].at_path(path);
    return node ? node : all_["grok_com_config"].at_path(path);
  }

  std::string AddCredential(Credential credential) {
    // The configuration may have taken it from a variable of any name.
    std::erase_if(inside_, [&](const auto& variable) {
      return !credential.key.empty() && variable.second == credential.key;
    });
    credential.token = "grokd-" + NewSecret();
    return settings_.credentials.emplace_back(std::move(credential)).token;
  }

  // Which entry of auth.json the CLI uses.
  std::string Scope() const {
    const std::string issuer =
        Setting(AuthSetting("oidc.issuer"), "GROK_OIDC_ISSUER",
                Setting(AuthSetting("oauth2.issuer"), "GROK_OAUTH2_ISSUER",
                        "https://auth.x.ai"));
    const std::string client =
        Setting(AuthSetting("oidc.client_id"), "GROK_OIDC_CLIENT_ID",
                Setting(AuthSetting("oauth2.client_id"),
                        "GROK_OAUTH2_CLIENT_ID", kUsualClientId));
    return absl::StrCat(absl::StripSuffix(issuer, "/"), "::", client);
  }

  void AddSharedCredentials(const Path& program) {
    const Json file = gateway::ParseJson(ReadFile(SignInFile()).value_or(""));
    std::string key = Variable(kKeyVariables[0]);
    if (key.empty()) key = Variable(kKeyVariables[1]);
    if (key.empty()) key = TextAt(At(file, "xai::api_key"), "key");
    if (!key.empty()) {
      shared_.push_back(AddCredential({.key = key}));
      inside_[kKeyVariables[0]] = shared_.back();
    }

    const Json given = gateway::ParseJson(Variable("GROK_AUTH"));
    const std::string scope = Scope();
    const std::string provider = Setting(AuthSetting("auth_provider_command"),
                                         "GROK_AUTH_PROVIDER_COMMAND");
    if (given.is_object()) {
      AddSignIn(given.get_object(), {.key = TextAt(given, "key")});
    } else if (At(file, scope).is_object()) {
      // Listing the models is the least that makes the CLI refresh and save.
      AddSignIn(At(file, scope).get_object(), {.command = {program, "models"},
                                               .sign_in_file = SignInFile(),
                                               .sign_in_scope = scope});
    } else if (key.empty() && !provider.empty()) {
      AddSignIn({{"auth_mode", "external"},
                 {"create_time", "2000-01-01T00:00:00Z"},
                 {"user_id", ""}},
                {.command = {"/bin/sh", "-c", provider}});
    }
  }

  // The CLI still learns whose it is, and that account's terms of privacy.
  void AddSignIn(boost::json::object entry, Credential credential) {
    shared_.push_back(AddCredential(std::move(credential)));
    entry["key"] = shared_.back();
    entry["expires_at"] = "2999-01-01T00:00:00Z";
    for (auto member = entry.begin(); member != entry.end();) {
      const bool is_secret = IsNameOfSecret(std::string(member->key()));
      member = is_secret ? entry.erase(member) : member + 1;
    }
    sign_ins_[Scope()] = std::move(entry);
  }

  void AddHeaders(Node headers, Route& route, bool are_variables = false) {
    if (!headers.is_table()) return;
    for (const auto& [name, value] : *headers.as_table()) {
      const std::string text =
          are_variables ? TakeVariable(Node(value)) : Text(Node(value));
      if (text.empty()) continue;
      route.headers[absl::AsciiStrToLower(name.data())] = text;
    }
  }

  void AddQuery(Node parameters, std::string& url) const {
    if (!parameters.is_table()) return;
    for (const auto& [name, value] : *parameters.as_table()) {
      absl::StrAppend(&url, absl::StrContains(url, '?') ? "&" : "?",
                      PercentEncode(name.data()), "=",
                      PercentEncode(Text(Node(value))));
    }
  }

  void TakeHeadersOfOverlay() {
    Json overlay = gateway::ParseJson(inside_["GROK_CONFIG"]);
    const Json& headers = At(At(overlay, "models"), "extra_headers");
    if (!headers.is_object()) return;
    for (const auto& header : headers.get_object()) {
      const std::string name = header.key();
      overlay_headers_.insert(name, TextAt(headers, name));
    }
    overlay.at("models").get_object().erase("extra_headers");
    inside_["GROK_CONFIG"] = boost::json::serialize(overlay);
  }

  Route NewRoute(const std::string& url) {
    Route route{.url = url, .tokens = shared_};
    AddHeaders(all_["models"]["extra_headers"], route);
    AddHeaders(Node(overlay_headers_), route);
    return route;
  }

  // Returns its URL for the configuration.
  std::string AddRoute(const std::string& name, Route route) {
    settings_.routes[name] = std::move(route);
    return absl::StrCat("${", kUrlVariable, "}/", name);
  }

  // Returns the real URL, which is empty if there is none.
  std::string AddEndpoint(const std::string& name, const char* key,
                          const char* variable, const char* otherwise = "",
                          const char* path = "") {
    std::string url = Setting(all_["endpoints"][key], variable, otherwise);
    if (url.empty()) return url;
    Route route = NewRoute(url);
    route.is_whole_url = *path != '\0';
    AddRoute(name, std::move(route));
    inside_[variable] = absl::StrCat(inside_[kUrlVariable], "/", name, path);
    return url;
  }

  void AddEndpoints() {
    const std::string chat = AddEndpoint("chat", "cli_chat_proxy_base_url",
                                         "GROK_CLI_CHAT_PROXY_BASE_URL",
                                         "https://cli-chat-proxy.grok.com/v1");
    const std::string api =
        AddEndpoint("api", "xai_api_base_url", "GROK_XAI_API_BASE_URL",
                    "https://api.x.ai/v1");
    const std::string models =
        AddEndpoint("models", "models_base_url", "GROK_MODELS_BASE_URL");
    AddEndpoint("list",
                all_["endpoints"]["models_endpoint"] ? "models_endpoint"
                                                     : "models_list_url",
                "GROK_MODELS_LIST_URL", "", "/models");
    usual_url_ = models.empty() ? chat : models;
    usual_api_url_ = models.empty() ? api : "";
  }

  // The first of the model's key, variables and command that gives a secret.
  Credential OwnCredential(const toml::table& model) {
    Credential own{.key = Text(model["api_key"])};
    const auto take = [&](Node name) {
      const std::string value = Variable(Text(name));
      if (std::ranges::count(kKeyVariables, Text(name)) == 0) {
        TakeVariable(name);
      }
      if (own.key.empty()) own.key = value;
    };
    take(model["env_key"]);
    if (const toml::array* names = model["env_key"].as_array()) {
      for (const toml::node& name : *names) take(Node(name));
    }
    const Node helper =
        model["auth_provider"]
            ? all_["auth_provider"][Text(model["auth_provider"])]
            : model["auth"];
    if (!own.key.empty() || !helper["command"].is_string()) return own;
    own.command = {helper["command"].value_or(std::string())};
    if (const toml::array* arguments = helper["args"].as_array()) {
      for (const toml::node& word : *arguments) {
        own.command.push_back(Text(Node(word)));
      }
    } else {
      own.command.insert(own.command.begin(), {"/bin/sh", "-c"});
    }
    own.lifetime_seconds = helper["token_ttl_secs"].value_or(int64_t{0});
    if (const std::string cwd = Text(helper["cwd"]); !cwd.empty()) {
      own.directory =
          cwd.starts_with('~') ? Variable("HOME") + cwd.substr(1) : cwd;
    }
    return own;
  }

  // Makes it the only one for the next route. Returns the token's variable.
  std::string AddOwnCredential(Credential credential, Route& route) {
    std::string variable =
        absl::StrCat(kKeyVariablePrefix, settings_.routes.size());
    route.tokens = {AddCredential(std::move(credential))};
    inside_[variable] = route.tokens[0];
    return variable;
  }

  void AddModel(const toml::table& own, toml::table& shown) {
    const toml::table* const provider =
        all_["model_providers"][Text(own["model_provider"])].as_table();
    toml::table model = provider == nullptr ? toml::table() : *provider;
    if (own["api_key"] || own["env_key"] || own["auth_provider"]) {
      for (const char* key : {"api_key", "env_key", "auth_provider", "auth"}) {
        model.erase(key);
      }
    }
    for (const auto& [key, value] : own) model.insert_or_assign(key, value);
    const toml::table& all = model;

    Credential credential = OwnCredential(all);
    const std::string url = Text(all["base_url"]);
    // As outside, the user's own credential does not go to a provider.
    const bool has_own =
        !credential.key.empty() || !credential.command.empty() ||
        (!url.empty() && (provider != nullptr || shared_.empty()));
    if (!has_own && url.empty() && !all["api_base_url"] &&
        !all["extra_headers"] && !all["env_http_headers"] &&
        !all["query_params"]) {
      return;
    }
    const std::string number = absl::StrCat(settings_.routes.size());
    Route route = NewRoute(url.empty() ? usual_url_ : url);
    AddQuery(all["query_params"], route.url);
    AddHeaders(all["extra_headers"], route);
    AddHeaders(all["env_http_headers"], route, /*are_variables=*/true);
    if (has_own) {
      shown.insert_or_assign("env_key",
                             AddOwnCredential(std::move(credential), route));
    }
    shown.insert_or_assign("base_url", AddRoute("model" + number, route));
    std::string api_url = Text(all["api_base_url"]);
    if (api_url.empty() && url.empty()) api_url = usual_api_url_;
    if (has_own || api_url.empty()) return;
    route.url = api_url;
    AddQuery(all["query_params"], route.url);
    shown.insert_or_assign("api_base_url", AddRoute("api" + number, route));
  }

  // Its URL can be as secret as its headers.
  void AddMcpServer(std::string_view name, Node server) {
    Route route{.is_whole_url = true, .is_mcp = true};
    for (const char* key : kMcpUrlKeys) {
      if (server[key]) route.url = Text(server[key]);
    }
    if (route.url.empty()) return;
    AddHeaders(server["headers"], route);
    const std::string variable = AddOwnCredential(
        {.key = TakeVariable(server["bearer_token_env_var"])}, route);
    toml::table& shown = TableAt(TableAt(shown_, "mcp_servers"), name);
    shown.insert_or_assign(
        "headers", toml::table{{"Authorization",
                                absl::StrCat("Bearer ${", variable, "}")}});
    shown.insert_or_assign(
        "url", AddRoute(absl::StrCat("mcp", settings_.routes.size()), route));
  }

  const Installation& installation_;
  const toml::table& all_;
  toml::table& shown_;
  process::Environment& inside_;
  gateway::ModelSettings settings_;
  std::vector<std::string> shared_;  // The tokens of the key and the sign-in.
  boost::json::object sign_ins_;
  toml::table overlay_headers_;
  // Where a model is that names no server, and where it is with the shared key.
  std::string usual_url_;
  std::string usual_api_url_;
};

// So that `env` does not put the tokens in the events.
void HideTokensFromShells(process::Environment& environment) {
  Json overlay = gateway::ParseJson(environment["GROK_CONFIG"]);
  boost::json::error_code error;
  Json* const excluded =
      overlay.find_pointer("/shell_environment_policy/exclude", error);
  if (excluded == nullptr || !excluded->is_array()) return;
  excluded->get_array().emplace_back(absl::StrCat(kKeyVariablePrefix, "*"));
  environment["GROK_CONFIG"] = boost::json::serialize(overlay);
}

}  // namespace

absl::Status UseGateway(const Installation& installation,
                        const Conversation& conversation,
                        const v1::Network& network, Invocation& run) {
  ASSIGN_OR_RETURN(ConfigLayers layers, ConfigLayers::Read(installation));
  ASSIGN_OR_RETURN(const Path program, FindProgram(installation));
  process::Environment& environment = run.command.environment;
  Router router(installation, layers.all(), layers.shown_config(), environment);
  const Path sign_in = router.SignInFile();
  const gateway::ModelSettings model = router.Run(program);
  // With no such file the CLI would sleep for 100 ms, even if it has a key.
  RETURN_IF_ERROR(gateway::WriteUnsyncedFile(
      Path(environment["GROK_HOME"]) / "auth.json", router.ShownSignIn()));
  if (!IsWithin(sign_in, installation.home)) {
    run.sandbox->Hide(RealPath(sign_in).value_or(sign_in));
  }
  HideTokensFromShells(environment);
  // The CLI's own sandbox cannot be made inside another.
  environment["GROK_SANDBOX"] = std::string("off");
  layers.shown_config().erase("sandbox");
  // The gateway does not pass these on.
  for (const char* name :
       {"GROK_TELEMETRY_ENABLED", "GROK_TELEMETRY_TRACE_UPLOAD",
        "GROK_FEEDBACK_ENABLED"}) {
    environment[name] = std::string("false");
  }
  RETURN_IF_ERROR(layers.Show(installation.AcpFiles(conversation), run));
  sandbox::ConnectNetwork(installation.NetworkTools(), network,
                          installation.environment, &model, *run.sandbox,
                          run.command);
  return absl::OkStatus();
}

}  // namespace grokd::grok
