#include "service/grok/config.h"

#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/json_util.h"
#include "service/base/status_macros.h"
#include "toml++/toml.h"

namespace grokd::grok {
namespace {

using google::protobuf::Struct;

absl::StatusOr<toml::table> ReadToml(const Path& path) {
  if (!Exists(path)) return toml::table();
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.native(), " is not TOML, at line ", error.source().begin.line));
  }
}

// The member `key`, which is replaced by an empty one if it is not a T.
template <typename T>
T& Member(toml::table& table, const char* key) {
  if (table.get_as<T>(key) == nullptr) table.insert_or_assign(key, T());
  return *table.get_as<T>(key);
}

// The CLI expands variables in every string of the file.
std::string Literal(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"$", "$$"}});
}

toml::table ToTable(const char* action, const terms::Rule& rule) {
  const std::string tool = absl::AsciiStrToLower(terms::ToString({rule.tool}));
  toml::table table{{"action", action},
                    {"tool", tool == "mcptool" ? "mcp" : tool}};
  absl::string_view pattern = rule.pattern;
  if (absl::ConsumePrefix(&pattern, "domain:")) {
    table.insert("pattern_mode", "domain");
  }
  if (!pattern.empty()) table.insert("pattern", Literal(pattern));
  return table;
}

// Rules are tables in `rules`, or strings in `allow`, `deny` and `ask`. The CLI
// ignores the tables if there are strings, so this adds the form that is there.
void AddRules(const ConfigAdditions& additions, toml::table& permission) {
  const bool has_tables =
      permission["rules"].is_array() && !permission["allow"].is_array() &&
      !permission["deny"].is_array() && !permission["ask"].is_array();
  for (const auto& [action, rules] : {std::pair("allow", &additions.allow),
                                      std::pair("deny", &additions.deny)}) {
    for (const terms::Rule& rule : *rules) {
      if (has_tables) {
        Member<toml::array>(permission, "rules")
            .push_back(ToTable(action, rule));
      } else {
        Member<toml::array>(permission, action)
            .push_back(Literal(ToString(rule)));
      }
    }
  }
}

}  // namespace

absl::StatusOr<Struct> ParseJsonConfig(const std::string& json,
                                       absl::string_view source) {
  Struct config;
  if (google::protobuf::util::JsonStringToMessage(json, &config).ok()) {
    return config;
  }
  return absl::FailedPreconditionError(
      absl::StrCat(source, " is not a JSON object"));
}

absl::StatusOr<Struct> ReadConfig(const Path& path) {
  if (!Exists(path)) return Struct();
  if (path.extension() == ".json") {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
    return ParseJsonConfig(text, path.native());
  }
  ASSIGN_OR_RETURN(const toml::table config, ReadToml(path));
  std::ostringstream json;
  json << toml::json_formatter(config);
  return ParseJsonConfig(json.str(), path.native());
}

absl::StatusOr<std::string> ExtendConfig(const Path& path,
                                         const ConfigAdditions& additions) {
  ASSIGN_OR_RETURN(toml::table config, ReadToml(path));
  AddRules(additions, Member<toml::table>(config, "permission"));
  if (!additions.agent.empty()) {
    auto& agent = Member<toml::table>(config, "agent");
    agent.insert_or_assign("name", Literal(additions.agent));
    agent.erase("definition");  // It would win over the name.
  }
  std::ostringstream text;
  text << config << '\n';
  return text.str();
}

}  // namespace grokd::grok
