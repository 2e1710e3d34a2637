#include "service/grok/options.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/json_util.h"
#include "service/base/errors.h"
#include "service/base/json_syntax.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/grok/environment.h"
#include "service/grok/prompt.h"
#include "service/sandbox/policy.h"
#include "simdjson.h"

namespace grokd::grok {
namespace {

// Linux takes 128 KiB in one argument.
constexpr size_t kMaxSchemaBytes = 120 << 10;
constexpr size_t kMaxMcpServers = 64;
constexpr int kMaxImages = 64;

absl::Status CheckSchema(const google::protobuf::Value& schema) {
  if (schema.ByteSizeLong() > 8 * kMaxSchemaBytes ||
      SchemaText(schema).size() > kMaxSchemaBytes) {
    return InvalidField("output_schema", "is over the limit of 120 KiB");
  }
  simdjson::dom::parser parser;
  const std::string text = SchemaText(schema);
  if (parser.parse(text).is_object()) return absl::OkStatus();
  const absl::Status syntax = CheckJsonSyntax(text);
  return InvalidField(
      "output_schema",
      syntax.ok()
          ? "must be a JSON object"
          : absl::StrCat("must be a JSON object, and has ", syntax.message()));
}

bool IsServerName(absl::string_view name) {
  return !name.empty() && !absl::StrContains(name, "__") &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '_' || c == '-';
         });
}

absl::Status CheckMcpServers(const terms::TurnSpec& spec) {
  if (spec.mcp_servers().size() > kMaxMcpServers) {
    return InvalidField("mcp_servers", "has more than 64 servers");
  }
  for (const auto& [name, server] : spec.mcp_servers()) {
    if (!IsServerName(name)) {
      return InvalidField("mcp_servers",
                          "needs names of letters, digits, - and single _");
    }
    const bool is_program = !server.command().empty() && server.url().empty() &&
                            server.headers().empty();
    const bool is_remote = !server.url().empty() && server.command().empty() &&
                           server.args().empty() && server.env().empty();
    if (!is_program && !is_remote) {
      return InvalidField(absl::StrCat("mcp_servers[", name, "]"),
                          "needs command (with args and env), or else url "
                          "(with headers)");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckImages(const terms::TurnSpec& spec) {
  if (spec.images_size() > kMaxImages) {
    return InvalidField("images", "has more than 64 images");
  }
  for (int i = 0; i < spec.images_size(); ++i) {
    if (!MediaTypeOf(spec.images(i)).empty()) continue;
    return InvalidField(absl::StrCat("images[", i, "]"),
                        "is not a PNG, JPEG, GIF or WebP file");
  }
  return absl::OkStatus();
}

}  // namespace

bool IsReadOnlyTool(absl::string_view name) {
  return std::ranges::any_of(kReadOnlyTools,
                             [&](const char* tool) { return name == tool; });
}

absl::Status CheckOptions(const terms::TurnSpec& spec) {
  if (spec.has_output_schema()) {
    RETURN_IF_ERROR(CheckSchema(spec.output_schema()));
  }
  if (IsSlashCommand(spec) &&
      (!spec.rules().empty() || !spec.images().empty())) {
    return InvalidField("allow_slash_command",
                        "cannot go with rules or images");
  }
  if (spec.agent().find('/') != 0 && absl::StrContains(spec.agent(), '/')) {
    return InvalidField("agent", "must be a name or an absolute path");
  }
  if (spec.access() == v1::ACCESS_READ_ONLY && !spec.mcp_servers().empty()) {
    return InvalidField(
        "mcp_servers",
        "cannot be used by a read-only turn, since their tools could write");
  }
  RETURN_IF_ERROR(CheckMcpServers(spec));
  return CheckImages(spec);
}

// A headless run takes MCP servers only as a part of an agent's definition.
v1::LineFormat FormatOf(const terms::TurnSpec& spec) {
  const bool needs_acp = spec.ask_approval() ||
                         FromProto(spec.keep_warm()) > absl::ZeroDuration() ||
                         (!spec.agent().empty() && !spec.mcp_servers().empty());
  return needs_acp ? v1::LINE_FORMAT_ACP : v1::LINE_FORMAT_STREAMING_JSON;
}

terms::Rules DenyRules(const terms::TurnSpec& spec) {
  terms::Rules rules = spec.deny();
  const v1::NetworkMode mode = spec.network().mode();
  if (sandbox::IsConfined(spec.access()) &&
      (mode == v1::NETWORK_MODE_LISTED || mode == v1::NETWORK_MODE_NONE)) {
    rules.Add(terms::ToString({terms::Rule::Tool::kWebSearch}));
  }
  return rules;
}

absl::StatusOr<std::vector<terms::Rule>> ExpandRules(
    const terms::Rules& rules, const process::Environment& environment) {
  const auto home = environment.find("HOME");
  std::vector<terms::Rule> expanded;
  for (const std::string& text : rules) {
    ASSIGN_OR_RETURN(const terms::Rule rule, terms::ParseRule(text));
    expanded.push_back(rule);
    if (rule.is_for_files() && rule.pattern.starts_with("~/") &&
        home != environment.end()) {
      expanded.push_back(
          {rule.tool, Path(home->second) / rule.pattern.substr(2)});
    }
  }
  return expanded;
}

std::string SchemaText(const google::protobuf::Value& schema) {
  if (schema.has_string_value()) return schema.string_value();
  std::string json;
  return google::protobuf::util::MessageToJsonString(schema, &json).ok() ? json
                                                                         : "";
}

std::string EffortName(v1::ReasoningEffort effort) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::ReasoningEffort_Name(effort), "REASONING_EFFORT_"));
}

std::map<std::string, std::string> EnvironmentOf(const v1::McpServer& server) {
  std::map<std::string, std::string> environment(server.env().begin(),
                                                 server.env().end());
  for (const char* key : kKeyVariables) environment.emplace(key, "");
  return environment;
}

absl::string_view MediaTypeOf(const v1::Image& image) {
  const absl::string_view data = image.data();
  if (absl::StartsWith(data, "\x89PNG\r\n\x1a\n")) return "image/png";
  if (absl::StartsWith(data, "\xff\xd8\xff")) return "image/jpeg";
  if (absl::StartsWith(data, "GIF8")) return "image/gif";
  const bool is_webp = absl::StartsWith(data, "RIFF") &&
                       absl::ClippedSubstr(data, 8, 4) == "WEBP";
  return is_webp ? "image/webp" : "";
}

}  // namespace grokd::grok
