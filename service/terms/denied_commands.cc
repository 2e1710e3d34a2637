#include "service/terms/denied_commands.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/terms/shell_script.h"

namespace grokd::terms {
namespace {

// These bound the work that one command can cause.
constexpr int kMaxDepth = 6;
constexpr size_t kMaxWrapperWords = 32;
constexpr size_t kMaxDirectories = 32;

// Words that can stand before a command's program.
constexpr absl::string_view kKeywords[] = {
    "!", "{", "do", "elif", "else", "if", "then", "until", "while"};

// Programs that run one of their arguments, as a program or as a script.
constexpr absl::string_view kWrappers[] = {
    "bash", "builtin", "chrt",    "command", "coproc", "dash",     "doas",
    "env",  "eval",    "exec",    "find",    "flock",  "function", "ionice",
    "ksh",  "nice",    "nohup",   "setsid",  "sh",     "stdbuf",   "su",
    "sudo", "time",    "timeout", "trap",    "watch",  "xargs",    "zsh"};

// All that a script and the scripts within it name.
struct Contents {
  std::set<std::string> command_lines;
  std::set<std::string> words;
  std::vector<std::string> entered;  // The operands of `cd`.
  bool is_too_complex = false;
};

std::string BaseName(const std::string& program) {
  return program.substr(program.rfind('/') + 1);
}

void AddScript(absl::string_view text, int depth, Contents& contents);

void AddCommandLine(absl::Span<const std::string> words, Contents& contents) {
  const std::string line = absl::StrJoin(words, " ");
  contents.command_lines.insert(line);
  contents.command_lines.insert(line.substr(words.front().rfind('/') + 1));
}

void AddCommand(absl::Span<const std::string> words, int depth,
                Contents& contents) {
  contents.words.insert(words.begin(), words.end());
  AddCommandLine(words, contents);
  while (!words.empty() && (absl::c_linear_search(kKeywords, words.front()) ||
                            absl::StrContains(words.front(), '='))) {
    words.remove_prefix(1);
  }
  if (words.empty()) return;
  AddCommandLine(words, contents);
  const std::string program = BaseName(words.front());
  if (program == "cd" || program == "pushd") {
    contents.entered.push_back(words.size() == 1 ? "~" : words.back());
  }
  if (!absl::c_linear_search(kWrappers, program)) return;
  // Which argument it runs depends on its options, so any of them may be.
  for (size_t i = 1; i < std::min(words.size(), kMaxWrapperWords); ++i) {
    AddCommandLine(words.subspan(i), contents);
    if (words[i].find_first_of(" \t\n;&|<>(`") != std::string::npos) {
      AddScript(words[i], depth + 1, contents);
    }
  }
}

void AddScript(absl::string_view text, int depth, Contents& contents) {
  if (depth > kMaxDepth) {
    contents.is_too_complex = true;
    return;
  }
  contents.command_lines.emplace(SkipSpace(text));
  const ShellScript script = ParseShellScript(text);
  for (const auto& words : script.commands) AddCommand(words, depth, contents);
  contents.words.insert(script.redirections.begin(), script.redirections.end());
  for (const std::string& body : script.documents) {
    AddScript(body, depth + 1, contents);
  }
}

bool MatchesGlob(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), FNM_NOESCAPE) == 0;
}

// "*" stays within a name, and "**" is any number of names.
bool MatchesPath(const Path& pattern, const Path& path) {
  const std::vector<Path> names(path.begin(), path.end());
  // matched[i] is whether the pattern so far matches the first i names.
  std::vector<bool> matched(names.size() + 1);
  matched[0] = true;
  for (const Path& part : pattern) {
    std::vector<bool> next(matched.size());
    for (size_t i = 0; i < matched.size(); ++i) {
      next[i] = part == "**" ? matched[i] || (i > 0 && next[i - 1])
                             : i > 0 && matched[i - 1] &&
                                   MatchesGlob(part, names[i - 1]);
    }
    matched = std::move(next);
  }
  return matched.back();
}

Path Locate(absl::string_view word, const Path& directory, const Path& home) {
  const bool is_at_home = word == "~" || absl::StartsWith(word, "~/");
  const Path path = is_at_home ? home / absl::StrCat(".", word.substr(1))
                               : directory / std::string(word);
  return (path / "").lexically_normal().parent_path();
}

// Each path that a word may stand for, in any directory that the script enters.
std::set<Path> FindPaths(Contents& contents, const CommandPlace& place) {
  std::vector<Path> directories = {place.cwd};
  for (const std::string& word : contents.entered) {
    directories.push_back(Locate(word, directories.back(), place.home));
    directories.push_back(Locate(word, place.cwd, place.home));
    contents.is_too_complex |= directories.size() > kMaxDirectories;
    if (contents.is_too_complex) return {};
  }
  std::set<Path> paths;
  for (const Path& directory : directories) {
    for (const std::string& word : contents.words) {
      // The second is the value in "--file=PATH".
      for (const std::string& name : {word, word.substr(word.find('=') + 1)}) {
        const Path path = Locate(name, directory, place.home);
        paths.insert(path);
        paths.insert(RealPath(path).value_or(path));
      }
    }
  }
  return paths;
}

bool DeniesCommand(const Rule& rule, const Contents& contents) {
  return std::ranges::any_of(contents.command_lines, [&](const auto& line) {
    return line.starts_with(rule.pattern) || MatchesGlob(rule.pattern, line);
  });
}

bool DeniesPath(const Rule& rule, const std::set<Path>& paths,
                const CommandPlace& place) {
  if (rule.pattern.empty()) return true;
  const bool is_at_home = rule.pattern.starts_with("~/");
  const Path pattern =
      Path(rule.pattern.substr(is_at_home ? 2 : 0)).lexically_normal();
  const Path& base = is_at_home ? place.home : place.session_cwd;
  return std::ranges::any_of(paths, [&](const Path& path) {
    return (!is_at_home && MatchesPath(pattern, path)) ||
           (IsWithin(path, base) &&
            MatchesPath(pattern, path.lexically_relative(base)));
  });
}

absl::Status Denied(absl::string_view why) {
  return Error(reason::kDeniedByRule,
               absl::StrCat("the command was not run: ", why));
}

}  // namespace

absl::Status CheckCommandAllowed(const Rules& deny, absl::string_view command,
                                 const CommandPlace& place) {
  using enum Rule::Tool;
  const bool guards_files = HasRuleFor(deny, kRead) || HasRuleFor(deny, kEdit);
  if (!guards_files && !HasRuleFor(deny, kBash)) return absl::OkStatus();
  Contents contents;
  AddScript(command, 0, contents);
  const std::set<Path> paths =
      guards_files ? FindPaths(contents, place) : std::set<Path>();
  if (contents.is_too_complex) {
    return Denied("it is too deeply nested to check against the deny rules");
  }
  for (const std::string& text : deny) {
    ASSIGN_OR_RETURN(const Rule rule, ParseRule(text));
    const bool is_for_paths = rule.tool == kRead || rule.tool == kEdit;
    if ((rule.tool == kBash && DeniesCommand(rule, contents)) ||
        (is_for_paths && DeniesPath(rule, paths, place))) {
      return Denied("it matches the deny rule " + JsonString(text));
    }
  }
  return absl::OkStatus();
}

}  // namespace grokd::terms
