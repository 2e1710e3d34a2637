#include "service/terms/shell_script.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace grokd::terms {
namespace {

class Parser {
 public:
  explicit Parser(absl::string_view text) : rest_(text) {}

  ShellScript Parse() && {
    while (!rest_.empty()) Step();
    if (level().is_quoted) script_.is_literal = false;
    while (!levels_.empty()) CloseLevel();
    return std::move(script_);
  }

 private:
  enum class Role { kArgument, kRedirection, kDelimiter };

  // The script itself, or a substitution or subshell within it.
  struct Level {
    char closer = 0;
    bool is_quoted = false;  // Within double quotes.
    ShellScript::Words words;
    std::optional<std::string> word;
    Role role = Role::kArgument;
  };

  Level& level() { return levels_.back(); }

  absl::string_view Take(size_t bytes) {
    const absl::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // Takes the text before `end`, and `end` too.
  absl::string_view TakeUntil(char end) {
    const absl::string_view taken = Take(rest_.find(end));
    if (Take(1).empty()) script_.is_literal = false;
    return taken;
  }

  void Append(absl::string_view text) {
    if (!level().word) level().word.emplace();
    absl::StrAppend(&*level().word, text);
  }

  void Step() {
    const absl::string_view text = Take(1);
    const char c = text.front();
    if (c == '\\') {
      if (const absl::string_view next = Take(1); next != "\n") Append(next);
    } else if (c == '"') {
      level().is_quoted = !level().is_quoted;
      Append("");
    } else if (c == '`' && level().closer == '`') {
      CloseLevel();
    } else if (c == '`' || (c == '$' && absl::ConsumePrefix(&rest_, "("))) {
      OpenLevel(c == '`' ? '`' : ')');
    } else if (level().is_quoted) {
      if (c == '$') script_.is_literal = false;
      Append(text);
    } else {
      StepUnquoted(text);
    }
  }

  void StepUnquoted(absl::string_view text) {
    const char c = text.front();
    if (absl::StrContains("$*?[{~#<>;&|()\n", c)) script_.is_literal = false;
    if (c == '\'') {
      Append(TakeUntil('\''));
    } else if (c == ' ' || c == '\t') {
      EndWord();
    } else if (c == '#' && !level().word) {
      Take(rest_.find('\n'));
    } else if (c == '<' || c == '>') {
      BeginRedirection(c);
    } else if (c == '(') {
      EndCommand();  // In `f() { a; }`, `a` is not an argument of `f`.
      OpenLevel(')');
    } else if (c == ')' && level().closer == ')') {
      CloseLevel();
    } else if (absl::StrContains(";&|)\n", c)) {
      EndCommand();
      if (c == '\n') ReadDocuments();
    } else if (c != '$' || !absl::StartsWith(rest_, "'")) {
      Append(text);
    }
  }

  void BeginRedirection(char c) {
    // A number before the operator is a descriptor.
    if (level().word &&
        std::ranges::all_of(*level().word, absl::ascii_isdigit)) {
      level().word.reset();
    }
    EndWord();
    const absl::string_view more = Take(rest_.find_first_not_of("<>&|-"));
    const bool is_document = c == '<' && (more == "<" || more == "<-");
    level().role = is_document ? Role::kDelimiter : Role::kRedirection;
    if (more == "&-") level().role = Role::kArgument;
  }

  void ReadDocuments() {
    for (const std::string& delimiter : std::exchange(delimiters_, {})) {
      std::string& body = script_.documents.emplace_back();
      while (!rest_.empty()) {
        const absl::string_view line = TakeUntil('\n');
        if (absl::StripAsciiWhitespace(line) == delimiter) break;
        absl::StrAppend(&body, line, "\n");
      }
    }
  }

  void EndWord() {
    if (!level().word) return;
    const Role role = std::exchange(level().role, Role::kArgument);
    std::vector<std::string>& list = role == Role::kArgument ? level().words
                                     : role == Role::kDelimiter
                                         ? delimiters_
                                         : script_.redirections;
    list.push_back(*std::exchange(level().word, std::nullopt));
  }

  void EndCommand() {
    EndWord();
    level().role = Role::kArgument;
    if (level().words.empty()) return;
    script_.commands.push_back(std::exchange(level().words, {}));
  }

  void OpenLevel(char closer) {
    script_.is_literal = false;
    levels_.push_back({closer});
  }

  void CloseLevel() {
    EndCommand();
    levels_.pop_back();
  }

  absl::string_view rest_;
  std::vector<Level> levels_{1};
  std::vector<std::string> delimiters_;  // Of documents that have yet to come.
  ShellScript script_;
};

}  // namespace

ShellScript ParseShellScript(absl::string_view text) {
  return Parser(text).Parse();
}

}  // namespace grokd::terms
