#include "service/grok/model_routes.h"

#include <algorithm>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "boost/json/serialize.hpp"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/gateway/json.h"
#include "service/gateway/settings.h"
#include "service/grok/environment.h"
#include "service/process/keeper/gateway.h"
#include "service/sandbox/network.h"
#include "toml++/toml.h"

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

absl::StatusOr<toml::table> ReadLayer(const Path& path) {
  if (!Exists(path)) return toml::table();
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.native(), " is not TOML, at line ", error.source().begin.line));
  }
}

void Merge(const toml::table& upper, toml::table& lower) {
  for (const auto& [key, value] : upper) {
    if (value.is_table() && lower[key].is_table()) {
      Merge(*value.as_table(), *lower[key].as_table());
    } else {
      lower.insert_or_assign(key, value);
    }
  }
}

toml::table& TableAt(toml::table& table, std::string_view key) {
  if (!table[key].is_table()) table.insert_or_assign(key, toml::table());
  return *table[key].as_table();
}

// Removes, at any depth, all that is a credential or leads to one.
void Scrub(toml::node& node) {
  if (node.is_array()) {
    for (toml::node& element : *node.as_array()) Scrub(element);
  }
  if (!node.is_table()) return;
  for (const char* key :
       {"api_key", "env_key", "extra_headers", "env_http_headers", "base_url",
        "api_base_url", "auth_provider", "auth_provider_command",
        "deployment_key", "management_api_key", "alpha_test_key",
        "trace_upload_credentials", "gcs_service_account_key"}) {
    node.as_table()->erase(key);
  }
  for (auto&& [key, value] : *node.as_table()) {
    if (key != "mcp_servers") Scrub(value);
  }
}

// Moves the servers and credentials of one run from the CLI to the gateway.
class Router {
 public:
  // `all` is every layer of the configuration, and `shown` the user's own.
  Router(const Installation& installation, const toml::table& all,
         toml::table& shown, process::Environment& inside)
      : installation_(installation),
        all_(all),
        shown_(shown),
        inside_(inside) {}

  gateway::ModelSettings Run(const Path& program) && {
    Scrub(shown_);
    for (const char* name : kKeyVariables) inside_.erase(name);
    for (const char* name :
         {"GROK_AUTH", "GROK_AUTH_PROVIDER_COMMAND", "GROK_DEPLOYMENT_KEY"}) {
      inside_.erase(name);
    }
    inside_["GROK_AUTH_PATH"] = installation_.Scratch() / "no-sign-in.json";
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
    return std::move(settings_);
  }

  Path SignInFile() const {
    const std::string path = Variable("GROK_AUTH_PATH");
    return path.empty() ? installation_.home / "auth.json" : Path(path);
  }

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
    credential.token = "grokd-" + NewSecret();
    return settings_.credentials.emplace_back(std::move(credential)).token;
  }

  // The entry of the file that belongs to the issuer in use; or empty.
  std::string FindScope(const Json& file) const {
    const std::string issuer =
        Setting(AuthSetting("oidc.issuer"), "GROK_OIDC_ISSUER",
                Setting(AuthSetting("oauth2.issuer"), "GROK_OAUTH2_ISSUER",
                        "https://auth.x.ai"));
    const std::string client = Setting(
        AuthSetting("oidc.client_id"), "GROK_OIDC_CLIENT_ID",
        Setting(AuthSetting("oauth2.client_id"), "GROK_OAUTH2_CLIENT_ID"));
    const std::string prefix =
        absl::StrCat(absl::StripSuffix(issuer, "/"), "::", client);
    if (!file.is_object()) return "";
    for (const auto& entry : file.get_object()) {
      if (entry.key().starts_with(prefix)) return entry.key();
    }
    return "";
  }

  void AddSharedCredentials(const Path& program) {
    const Json file = gateway::ParseJson(ReadFile(SignInFile()).value_or(""));
    std::string key = Variable(kKeyVariables[0]);
    if (key.empty()) key = Variable(kKeyVariables[1]);
    if (key.empty()) key = TextAt(At(file, "xai::api_key"), "key");
    if (!key.empty()) {
      shared_.push_back(inside_[kKeyVariables[0]] =
                            AddCredential({.key = key}));
    }

    const Json given = gateway::ParseJson(Variable("GROK_AUTH"));
    const std::string scope = FindScope(file);
    const std::string provider = Setting(AuthSetting("auth_provider_command"),
                                         "GROK_AUTH_PROVIDER_COMMAND");
    if (given.is_object()) {
      AddSignIn(given.get_object(), {.key = TextAt(given, "key")});
    } else if (At(file, scope).is_object()) {
      // Listing the models is the least that makes the CLI refresh and save.
      AddSignIn(
          At(file, scope).get_object(),
          {.command = {"env", "GROK_DISABLE_AUTOUPDATER=1", program, "models"},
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
    entry.erase("refresh_token");
    inside_["GROK_AUTH"] = boost::json::serialize(entry);
  }

  void AddHeaders(Node headers, Route& route, bool are_variables = false) {
    if (!headers.is_table()) return;
    for (const auto& [name, value] : *headers.as_table()) {
      const std::string text =
          are_variables ? TakeVariable(Node(value)) : Text(Node(value));
      if (!text.empty())
        route.headers[absl::AsciiStrToLower(name.data())] = text;
    }
  }

  Route NewRoute(const std::string& url) {
    Route route{.url = url, .tokens = shared_};
    AddHeaders(all_["models"]["extra_headers"], route);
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
    const Node configured = all_["endpoints"][key];
    std::string url = Setting(configured, variable, otherwise);
    if (url.empty()) return url;
    Route route = NewRoute(url);
    route.is_whole_url = *path != '\0';
    const std::string shown = AddRoute(name, std::move(route)) + path;
    inside_[variable] = absl::StrCat(inside_[kUrlVariable], "/", name, path);
    if (configured) TableAt(shown_, "endpoints").insert_or_assign(key, shown);
    return url;
  }

  void AddEndpoints() {
    const std::string chat = AddEndpoint(
        gateway::kChatProxyRoute, "cli_chat_proxy_base_url",
        "GROK_CLI_CHAT_PROXY_BASE_URL", "https://cli-chat-proxy.grok.com/v1");
    const std::string api =
        AddEndpoint(gateway::kApiRoute, "xai_api_base_url",
                    "GROK_XAI_API_BASE_URL", "https://api.x.ai/v1");
    const std::string models = AddEndpoint(
        gateway::kModelsRoute, "models_base_url", "GROK_MODELS_BASE_URL");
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
      if (std::ranges::count(kKeyVariables, Text(name)) == 0)
        TakeVariable(name);
      if (own.key.empty()) own.key = value;
    };
    take(model["env_key"]);
    if (const toml::array* names = model["env_key"].as_array()) {
      for (const toml::node& name : *names) take(Node(name));
    }
    const Node helper = all_["auth_provider"][Text(model["auth_provider"])];
    if (!own.key.empty() || !helper["command"].is_string()) return own;
    own.command = {helper["command"].value_or(std::string())};
    if (const toml::array* arguments = helper["args"].as_array()) {
      for (const toml::node& word : *arguments)
        own.command.push_back(Text(Node(word)));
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

  void AddModel(const toml::table& own, toml::table& shown) {
    const toml::table* const provider =
        all_["model_providers"][Text(own["model_provider"])].as_table();
    toml::table model = provider == nullptr ? toml::table() : *provider;
    if (own["api_key"] || own["env_key"] || own["auth_provider"]) {
      for (const char* key : {"api_key", "env_key", "auth_provider"})
        model.erase(key);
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
        !all["extra_headers"] && !all["env_http_headers"]) {
      return;
    }
    const std::string number = absl::StrCat(settings_.routes.size());
    Route route = NewRoute(url.empty() ? usual_url_ : url);
    AddHeaders(all["extra_headers"], route);
    AddHeaders(all["env_http_headers"], route, /*are_variables=*/true);
    if (has_own) {
      const std::string variable = kKeyVariablePrefix + number;
      route.tokens = {inside_[variable] = AddCredential(std::move(credential))};
      shown.insert_or_assign("env_key", variable);
    }
    shown.insert_or_assign("base_url", AddRoute("model" + number, route));
    std::string api_url = Text(all["api_base_url"]);
    if (api_url.empty() && url.empty()) api_url = usual_api_url_;
    if (has_own || api_url.empty()) return;
    route.url = api_url;
    shown.insert_or_assign("api_base_url", AddRoute("api" + number, route));
  }

  const Installation& installation_;
  const toml::table& all_;
  toml::table& shown_;
  process::Environment& inside_;
  gateway::ModelSettings settings_;
  std::vector<std::string> shared_;  // The tokens of the key and the sign-in.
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
  excluded->get_array().emplace_back("GROK_AUTH");
  excluded->get_array().emplace_back(absl::StrCat(kKeyVariablePrefix, "*"));
  environment["GROK_CONFIG"] = boost::json::serialize(overlay);
}

absl::Status ShowConfig(const toml::table& config, const Path& file,
                        Invocation& run) {
  std::ostringstream text;
  text << config << '\n';
  if (ReadFile(file).value_or("") != text.str()) {
    RETURN_IF_ERROR(MakePrivateDirectory(file.parent_path()));
    RETURN_IF_ERROR(WritePrivateFile(file, text.str()));
  }
  run.sandbox->ShowReadOnly(file, run.config);
  run.config = file;
  return absl::OkStatus();
}

}  // namespace

absl::Status UseGateway(const Installation& installation,
                        const Conversation& conversation,
                        const v1::Network& network, Invocation& run) {
  const Path& home = installation.home;
  const Path system = "/etc/grok";
  toml::table all;
  toml::table shown;
  for (const Path& file :
       {system / "managed_config.toml", home / "managed_config.toml",
        home / "config.toml", home / "requirements.toml",
        system / "requirements.toml"}) {
    ASSIGN_OR_RETURN(toml::table layer, ReadLayer(file));
    Merge(layer, all);
    if (file.filename() == "config.toml") shown = std::move(layer);
  }
  ASSIGN_OR_RETURN(const Path program, FindProgram(installation));
  process::Environment& environment = run.command.environment;
  Router router(installation, all, shown, environment);
  const Path sign_in = router.SignInFile();
  const gateway::ModelSettings model = std::move(router).Run(program);
  if (!IsWithin(sign_in, home)) {
    run.sandbox->Hide(RealPath(sign_in).value_or(sign_in));
  }
  HideTokensFromShells(environment);
  // The CLI's own sandbox cannot be made inside another.
  environment["GROK_SANDBOX"] = std::string("off");
  shown.erase("sandbox");
  // The gateway does not pass these on.
  for (const char* name :
       {"GROK_TELEMETRY_ENABLED", "GROK_TELEMETRY_TRACE_UPLOAD",
        "GROK_FEEDBACK_ENABLED"}) {
    environment[name] = std::string("false");
  }
  if (!shown.empty() || Exists(run.config)) {
    RETURN_IF_ERROR(ShowConfig(
        shown, installation.AcpFiles(conversation) / "config.toml", run));
  }
  sandbox::ConnectNetwork(installation.NetworkTools(), network,
                          installation.environment, &model, *run.sandbox,
                          run.command);
  return absl::OkStatus();
}

}  // namespace grokd::grok
