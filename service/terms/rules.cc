#include "service/terms/rules.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"

namespace grokd::terms {
namespace {

using Tool = Rule::Tool;

constexpr absl::string_view kDomain = "domain:";

// The first name of each tool is the CLI's own. Those in lower case are the
// names that events show.
constexpr std::pair<absl::string_view, Tool> kToolNames[] = {
    {"Bash", Tool::kBash},
    {"Shell", Tool::kBash},
    {"run_terminal_command", Tool::kBash},
    {"run_terminal_cmd", Tool::kBash},
    {"Read", Tool::kRead},
    {"read_file", Tool::kRead},
    {"Edit", Tool::kEdit},
    {"Write", Tool::kEdit},
    {"search_replace", Tool::kEdit},
    {"Grep", Tool::kGrep},
    {"Glob", Tool::kGrep},
    {"MCPTool", Tool::kMcp},
    {"use_tool", Tool::kMcp},
    {"WebFetch", Tool::kWebFetch},
    {"web_fetch", Tool::kWebFetch},
    {"WebSearch", Tool::kWebSearch},
    {"web_search", Tool::kWebSearch},
    {"x_search", Tool::kWebSearch},
};

absl::Status Unenforceable(absl::string_view why) {
  return absl::InvalidArgumentError(why);
}

absl::Status Malformed() {
  return Unenforceable(
      "a rule is Tool, Tool(pattern) or SERVER__TOOL, and the tools are Bash, "
      "Read, Edit, Grep, MCPTool, WebFetch and WebSearch");
}

absl::string_view Unquoted(absl::string_view text) {
  constexpr std::pair<absl::string_view, absl::string_view> kQuotes[] = {
      {"\"", "\""}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}};
  text = absl::StripAsciiWhitespace(text);
  for (const auto& [open, close] : kQuotes) {
    absl::string_view inside = text;
    if (absl::ConsumePrefix(&inside, open) &&
        absl::ConsumeSuffix(&inside, close) &&
        !absl::StrContains(inside, close)) {
      return absl::StripAsciiWhitespace(inside);
    }
  }
  return text;
}

// Outside a path, one star matches anything, and the CLI rejects two.
std::string WithSingleStars(std::string pattern) {
  while (absl::StrReplaceAll({{"**", "*"}}, &pattern) > 0) {
  }
  return pattern;
}

// The CLI matches a command's words, unquoted and joined by single spaces.
std::string CommandPattern(std::string pattern) {
  for (const char quote : {'"', '\''}) {
    if (std::ranges::count(pattern, quote) % 2 == 0) std::erase(pattern, quote);
  }
  absl::string_view prefix = pattern;
  while (absl::ConsumeSuffix(&prefix, ":*")) {
  }
  return WithSingleStars(absl::StrJoin(
      absl::StrSplit(prefix, absl::ByAnyChar(" \t"), absl::SkipEmpty()), " "));
}

// The CLI matches a path that has no "..", "//" or final slash.
absl::StatusOr<std::string> PathPattern(const std::string& pattern) {
  std::vector<absl::string_view> parts;
  if (pattern.starts_with('/')) parts.emplace_back("");
  for (const absl::string_view part :
       absl::StrSplit(pattern, '/', absl::SkipEmpty())) {
    if (part == "..") return Unenforceable("\"..\" would match no path");
    if (part != "**" && absl::StrContains(part, "**")) {
      return Unenforceable("\"**\" must stand alone between slashes");
    }
    if (part != "." || parts.empty()) parts.push_back(part);
  }
  if (pattern.ends_with('/')) parts.emplace_back("**");
  return absl::StrJoin(parts, "/");
}

// The CLI names an MCP tool SERVER__TOOL.
std::string McpPattern(absl::string_view pattern) {
  absl::ConsumePrefix(&pattern, "mcp__");
  const bool is_server =
      !absl::StrContains(pattern, "__") && !absl::StrContains(pattern, '*');
  return WithSingleStars(absl::StrCat(pattern, is_server ? "__*" : ""));
}

// The CLI matches a whole URL, or else a domain and all of its subdomains.
absl::StatusOr<std::string> UrlPattern(absl::string_view pattern) {
  const bool is_domain = absl::ConsumePrefix(&pattern, kDomain);
  pattern = absl::StripAsciiWhitespace(pattern);
  if (!is_domain &&
      (absl::StrContains(pattern, "://") || absl::StartsWith(pattern, "*"))) {
    return WithSingleStars(std::string(pattern));
  }
  if (pattern.empty() || pattern.find_first_of("*?/:") != pattern.npos) {
    return Unenforceable(
        "WebFetch takes domain:example.com, which covers subdomains, or a "
        "whole URL such as https://example.com/*");
  }
  return absl::StrCat(kDomain, pattern);
}

absl::StatusOr<std::string> ReadPattern(Tool tool, std::string pattern) {
  if (tool == Tool::kWebFetch) return UrlPattern(pattern);
  if (absl::StartsWith(pattern, kDomain)) {
    return Unenforceable("only WebFetch takes a domain");
  }
  if (tool == Tool::kBash) return CommandPattern(std::move(pattern));
  if (tool == Tool::kMcp) return McpPattern(pattern);
  if (tool == Tool::kWebSearch) return WithSingleStars(std::move(pattern));
  return PathPattern(pattern);
}

// A glob with an unclosed "[" matches nothing. "[]" does not close one.
bool HasOpenBracket(absl::string_view pattern) {
  for (size_t open = pattern.find('['); open != pattern.npos;) {
    const size_t first = open + (pattern.substr(open + 1, 1) == "!" ? 2 : 1);
    const size_t close = pattern.find(']', first + 1);
    if (close == pattern.npos) return true;
    open = pattern.find('[', close);
  }
  return false;
}

}  // namespace

absl::StatusOr<Rule> ParseRule(absl::string_view text) {
  if (text.find_first_of(absl::string_view(",\0", 2)) != text.npos) {
    return Unenforceable("the CLI would split it at a comma or NUL");
  }
  text = Unquoted(text);
  const size_t open = text.find('(');
  const absl::string_view name =
      absl::StripAsciiWhitespace(text.substr(0, open));
  const auto* known = std::ranges::find_if(kToolNames, [&](const auto& each) {
    return absl::EqualsIgnoreCase(name, each.first);
  });
  Rule rule{Tool::kMcp};
  absl::string_view pattern = name;
  if (known != std::end(kToolNames)) {
    rule.tool = known->second;
    pattern = open == text.npos ? ")" : text.substr(open + 1);
    if (!absl::ConsumeSuffix(&pattern, ")")) return Malformed();
  } else if (open != text.npos || !absl::StrContains(name, "__") ||
             name == "mcp__") {
    return Malformed();
  }
  pattern = Unquoted(pattern);
  if (pattern.empty() || pattern == "*") return rule;
  ASSIGN_OR_RETURN(
      rule.pattern,
      ReadPattern(rule.tool,
                  absl::StrReplaceAll(
                      pattern, {{"\\(", "("}, {"\\)", ")"}, {"\\\\", "\\"}})));
  if (HasOpenBracket(rule.pattern)) {
    return Unenforceable("its \"[\" is not closed; write \"[[]\" for one");
  }
  if (rule.pattern == "*") rule.pattern.clear();
  return rule;
}

std::string ToString(const Rule& rule) {
  const absl::string_view name =
      std::ranges::find(kToolNames, rule.tool,
                        &std::pair<absl::string_view, Tool>::second)
          ->first;
  if (rule.pattern.empty()) return std::string(name);
  return absl::StrCat(
      name, "(",
      absl::StrReplaceAll(rule.pattern,
                          {{"(", "\\("}, {")", "\\)"}, {"\\", "\\\\"}}),
      ")");
}

absl::Status CheckRules(absl::string_view field, const Rules& rules) {
  for (const std::string& text : rules) {
    const absl::Status status = ParseRule(text).status();
    if (status.ok()) continue;
    return InvalidField(field, absl::StrCat("has ", JsonString(text), ", but ",
                                            status.message()));
  }
  return absl::OkStatus();
}

bool HasRule(const Rules& rules, const std::string& rule) {
  if (std::ranges::find(rules, rule) != rules.end()) return true;
  const absl::StatusOr<Rule> wanted = ParseRule(rule);
  return wanted.ok() && std::ranges::any_of(rules, [&](const auto& text) {
           return ParseRule(text) == wanted;
         });
}

bool HasRuleFor(const Rules& rules, Tool tool) {
  return std::ranges::any_of(rules, [&](const std::string& text) {
    const absl::StatusOr<Rule> rule = ParseRule(text);
    return rule.ok() && rule->tool == tool;
  });
}

}  // namespace grokd::terms
