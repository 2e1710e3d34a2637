#include "service/grok/environment.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "service/base/status_macros.h"
#include "service/grok/config.h"
#include "service/grok/options.h"
#include "service/terms/rules.h"

namespace grokd::grok {
namespace {

using google::protobuf::ListValue;
using google::protobuf::Struct;
using google::protobuf::Value;

// Where an administrator puts the configuration of all users.
constexpr const char* kSystemDirectory = "/etc/grok";

// The user's own overlay on the CLI's configuration.
absl::StatusOr<Struct> ReadOverlay(process::Environment& environment) {
  const auto inline_json = environment.extract("GROK_CONFIG");
  if (inline_json &&
      !absl::StripAsciiWhitespace(inline_json.mapped()).empty()) {
    return ParseJsonConfig(inline_json.mapped(), "GROK_CONFIG");
  }
  const auto path = environment.find("GROK_CONFIG_PATH");
  return path == environment.end() ? Struct() : ReadConfig(path->second);
}

Struct& ShellPolicy(Struct& config) {
  return *(*config.mutable_fields())["shell_environment_policy"]
              .mutable_struct_value();
}

ListValue& Patterns(Struct& policy, const char* name) {
  return *(*policy.mutable_fields())[name].mutable_list_value();
}

bool Matches(const ListValue& patterns, const std::string& name) {
  return std::ranges::any_of(patterns.values(), [&](const Value& pattern) {
    return fnmatch(pattern.string_value().c_str(), name.c_str(),
                   FNM_CASEFOLD) == 0;
  });
}

// What the CLI's layers of configuration say about a shell's environment.
struct ShellRules {
  // Its shell_environment_policy. `exclude` has the patterns of every layer,
  // where the CLI takes only the last one's, and the model's key.
  Struct policy;
  // Whether a layer that ranks above the overlay sets `exclude`.
  bool is_exclude_pinned = false;
};

absl::StatusOr<ShellRules> ReadShellRules(const Struct& overlay,
                                          const Path& home) {
  const Path system = kSystemDirectory;
  ShellRules rules;
  ListValue excluded;
  const auto add_layer = [&](Struct config) {
    excluded.MergeFrom(Patterns(ShellPolicy(config), "exclude"));
    rules.policy.MergeFrom(ShellPolicy(config));
  };
  for (const Path& file :
       {system / "managed_config.toml", home / "managed_config.toml",
        home / "config.toml"}) {
    ASSIGN_OR_RETURN(Struct config, ReadConfig(file));
    add_layer(std::move(config));
  }
  add_layer(overlay);
  for (const Path& directory : {home, system}) {
    ASSIGN_OR_RETURN(Struct config,
                     ReadConfig(directory / "requirements.toml"));
    rules.is_exclude_pinned |= ShellPolicy(config).fields().contains("exclude");
    add_layer(std::move(config));
  }
  for (const char* key : kKeyVariables) {
    excluded.add_values()->set_string_value(key);
  }
  Patterns(rules.policy, "exclude") = std::move(excluded);
  return rules;
}

// Restates a policy's two shorthands as patterns. Returns what it inherits.
ListValue Expand(Struct& policy) {
  auto& fields = *policy.mutable_fields();
  if (const Value& ignores = fields["ignore_default_excludes"];
      ignores.has_bool_value() && !ignores.bool_value()) {
    for (const char* secret : {"*KEY*", "*SECRET*", "*TOKEN*"}) {
      Patterns(policy, "exclude").add_values()->set_string_value(secret);
    }
  }
  ListValue inherited;
  const std::string inherit = fields["inherit"].string_value();
  if (inherit == "core") {
    for (const char* name : {"PATH", "SHELL", "TMPDIR", "TEMP", "TMP", "HOME",
                             "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "USER"}) {
      inherited.add_values()->set_string_value(name);
    }
  } else if (inherit != "none") {
    inherited.add_values()->set_string_value("*");
  }
  return inherited;
}

process::Environment Filter(process::Environment environment, Struct policy) {
  const ListValue inherited = Expand(policy);
  const ListValue only = Patterns(policy, "include_only");
  const ListValue& excluded = Patterns(policy, "exclude");
  std::erase_if(environment, [&](const auto& variable) {
    const std::string& name = variable.first;
    return !Matches(inherited, name) || Matches(excluded, name) ||
           (!only.values().empty() && !Matches(only, name));
  });
  return environment;
}

// Names all that a shell may have, for when the key cannot be excluded.
ListValue ListVisible(const process::Environment& environment, Struct policy) {
  // The service's own variables are added later. With them the list is never
  // empty, which would mean "all".
  std::set<std::string> names = {"GROKD_*"};
  for (const auto& [name, value] : Filter(environment, policy)) {
    names.insert(name);
  }
  const Struct& set = (*policy.mutable_fields())["set"].struct_value();
  for (const auto& [name, value] : set.fields()) names.insert(name);
  ListValue list;
  for (const std::string& name : names)
    list.add_values()->set_string_value(name);
  return list;
}

// What the CLI sets in every tool shell, whatever the policy, so that no
// command waits for an editor, a pager or a password. The CLI goes on to force
// colours and progress bars, which would only clutter a job's log.
process::Environment NonInteractiveVariables() {
  return {{"AWS_PAGER", ""},
          {"CI", "true"},
          {"FORCE_COLOR", "0"},
          {"GH_PAGER", "cat"},
          {"GIT_EDITOR", "true"},
          {"GIT_PAGER", "cat"},
          {"GIT_SEQUENCE_EDITOR", "true"},
          {"GIT_TERMINAL_PROMPT", "0"},
          {"GPG_TTY", ""},
          {"GROK_AGENT", "1"},
          {"MANPAGER", "cat"},
          {"NO_COLOR", "1"},
          {"PAGER", "cat"},
          {"SYSTEMD_PAGER", "cat"},
          {"TERM", "dumb"}};
}

void RemoveOwnSettings(process::Environment& environment) {
  std::erase_if(environment, [](const auto& variable) {
    return variable.first.starts_with("GROKD_");
  });
}

}  // namespace

absl::StatusOr<process::Environment> RunEnvironment(
    process::Environment service, const Path& home,
    const terms::TurnSpec& spec) {
  process::Environment environment = std::move(service);
  RemoveOwnSettings(environment);
  environment["GROK_DISABLE_AUTOUPDATER"] = std::string("1");
  // The agent then hears of a background command's end with its next tool
  // result. Otherwise it would hear only after its answer, when the CLI exits.
  environment["GROK_AUTO_WAKE"] = std::string("0");
  // The name is inverted: 0 turns off the check, and so trusts the folder.
  if (spec.trust_folder()) {
    environment["GROK_FOLDER_TRUST"] = std::string("0");
  } else {
    environment.erase("GROK_FOLDER_TRUST");
  }

  // No rule sees a search that the model's server makes. With that turned off,
  // the agent searches through a tool of the CLI, which rules do see.
  if (spec.access() == v1::ACCESS_READ_ONLY ||
      terms::HasRuleFor(DenyRules(spec), terms::Rule::Tool::kWebSearch)) {
    environment["GROK_BACKEND_SEARCH"] = std::string("0");
  }

  ASSIGN_OR_RETURN(Struct overlay, ReadOverlay(environment));
  ASSIGN_OR_RETURN(ShellRules rules, ReadShellRules(overlay, home));
  if (rules.is_exclude_pinned) {
    Patterns(ShellPolicy(overlay), "include_only") =
        ListVisible(environment, rules.policy);
  }
  ListValue& excluded = Patterns(ShellPolicy(overlay), "exclude");
  excluded = Patterns(rules.policy, "exclude");
  // Only in its log does the CLI say that it has ignored the reasoning effort
  // or the agent, or killed its background work.
  std::string& log_filter = environment["RUST_LOG"];
  if (log_filter.empty()) excluded.add_values()->set_string_value("RUST_LOG");
  absl::StrAppend(&log_filter, log_filter.empty() ? "" : ",",
                  "xai_grok_pager::headless=warn",
                  spec.agent().empty() ? "" : ",xai_grok_shell::agent=warn");
  if (!google::protobuf::util::MessageToJsonString(overlay,
                                                   &environment["GROK_CONFIG"])
           .ok()) {
    return absl::InternalError("cannot write GROK_CONFIG");
  }
  return environment;
}

absl::StatusOr<process::Environment> ShellEnvironment(
    process::Environment service, const Path& home) {
  RemoveOwnSettings(service);
  ASSIGN_OR_RETURN(const Struct overlay, ReadOverlay(service));
  ASSIGN_OR_RETURN(ShellRules rules, ReadShellRules(overlay, home));
  // Of two values for one name, the one that is here first stays.
  process::Environment shell = NonInteractiveVariables();
  const ListValue only = Patterns(rules.policy, "include_only");
  const Struct& set = (*rules.policy.mutable_fields())["set"].struct_value();
  for (const auto& [name, value] : set.fields()) {
    if (only.values().empty() || Matches(only, name)) {
      shell.emplace(name, value.string_value());
    }
  }
  shell.merge(Filter(std::move(service), std::move(rules.policy)));
  return shell;
}

}  // namespace grokd::grok
