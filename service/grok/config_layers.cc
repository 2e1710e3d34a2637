#include "service/grok/config_layers.h"

#include <fnmatch.h>

#include <algorithm>
#include <initializer_list>
#include <sstream>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/status_macros.h"
#include "service/gateway/unsynced_file.h"

namespace grokd::grok {
namespace {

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

template <typename Predicate>
void EraseIf(toml::table& table, Predicate predicate) {
  for (auto entry = table.begin(); entry != table.end();) {
    if (predicate(entry->first.str(), entry->second)) {
      entry = table.erase(entry);
    } else {
      ++entry;
    }
  }
}

bool IsForGateway(std::string_view key, const toml::node& value) {
  for (const char* name :
       {"base_url", "api_base_url", "auth_provider", "auth_provider_command",
        "extra_headers", "env_http_headers", "query_params",
        "cli_chat_proxy_base_url", "xai_api_base_url", "models_base_url",
        "models_list_url", "models_endpoint"}) {
    if (key == name) return true;
  }
  // A provider's `auth` is a command, unlike the one at the top.
  if (value.is_table()) {
    return key == "auth" && value.as_table()->contains("command");
  }
  return IsNameOfSecret(key) && (value.is_string() || value.is_array());
}

// Removes the "user:password@" of a URL.
void ErasePassword(std::string& text) {
  const size_t scheme = text.find("://");
  if (scheme == text.npos) return;
  const size_t begin = scheme + 3;
  const size_t at = text.rfind('@', text.find('/', begin));
  if (at != text.npos && text.find(':', begin) < at) {
    text.erase(begin, at + 1 - begin);
  }
}

// A program that runs in the sandbox can keep no secret from the agent, and any
// of its variables may be one.
void ScrubMcpServer(const sandbox::Policy& policy, toml::table& server) {
  for (const char* key : kMcpUrlKeys) server.erase(key);
  server.erase("headers");
  server.erase("bearer_token_env_var");
  toml::table* const variables = server["env"].as_table();
  if (variables == nullptr) return;
  EraseIf(*variables, [&](std::string_view name, const toml::node&) {
    return std::ranges::none_of(
        policy.passed_variables, [&](const std::string& pattern) {
          return fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
        });
  });
}

// It goes to any depth, since a file can hold patches for certain versions.
void Scrub(const sandbox::Policy& policy, toml::node& node) {
  if (node.is_string()) ErasePassword(node.as_string()->get());
  if (node.is_array()) {
    for (toml::node& element : *node.as_array()) Scrub(policy, element);
  }
  if (!node.is_table()) return;
  toml::table& table = *node.as_table();
  EraseIf(table, IsForGateway);
  if (toml::table* const servers = table["mcp_servers"].as_table()) {
    for (auto&& [name, server] : *servers) {
      if (server.is_table()) ScrubMcpServer(policy, *server.as_table());
    }
  }
  for (auto&& [key, value] : table) {
    // The user means the agent to have these variables.
    if (key != "env" && key != "shell_environment_policy") Scrub(policy, value);
  }
}

absl::Status WriteCopy(const toml::table& table, const Path& file) {
  std::ostringstream text;
  text << table << '\n';
  if (ReadFile(file).value_or("") == text.str()) return absl::OkStatus();
  RETURN_IF_ERROR(MakePrivateDirectory(file.parent_path()));
  return gateway::WriteUnsyncedFile(file, text.str());
}

}  // namespace

bool IsNameOfSecret(std::string_view name) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{
          "_key", "_token", "_secret", "_password", "_headers", "_credentials"},
      [&](const char* end) { return name.ends_with(end); });
}

absl::StatusOr<ConfigLayers> ConfigLayers::Read(
    const Installation& installation) {
  const Path& home = installation.home;
  const Path system = "/etc/grok";
  ConfigLayers layers;
  for (const Path& file :
       {system / "managed_config.toml", home / "managed_config.toml",
        home / "config.toml", home / "requirements.toml",
        system / "requirements.toml"}) {
    ASSIGN_OR_RETURN(const toml::table layer, ReadLayer(file));
    Merge(layer, layers.all_);
    Copy copy{file, layer};
    Scrub(installation.sandbox, copy.table);
    if (file.filename() == "config.toml") {
      layers.config_ = std::move(copy);
    } else if (copy.table != layer) {
      layers.others_.push_back(std::move(copy));
    }
  }
  return layers;
}

absl::Status ConfigLayers::Show(const Path& folder, Invocation& run) const {
  for (size_t i = 0; i < others_.size(); ++i) {
    const Path file = folder / absl::StrCat("layer", i, ".toml");
    RETURN_IF_ERROR(WriteCopy(others_[i].table, file));
    // In the system's directory, a link is shown as it is.
    const Path& original = others_[i].original;
    const bool is_system = IsWithin(original, "/etc");
    run.sandbox->ShowReadOnly(
        file, is_system ? RealPath(original).value_or(original) : original);
  }
  if (config_.table.empty() && !Exists(config_.original)) {
    return absl::OkStatus();
  }
  run.config = folder / "config.toml";
  RETURN_IF_ERROR(WriteCopy(config_.table, run.config));
  run.sandbox->ShowReadOnly(run.config, config_.original);
  return absl::OkStatus();
}

}  // namespace grokd::grok
