#include "service/terms/grants.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "service/terms/shell_script.h"

namespace grokd::terms {
namespace {

constexpr size_t kMaxSubjectBytes = 4096;

// No option of these runs a program or destroys work, so any arguments are the
// same kind of act.
constexpr absl::string_view kSafeWithAnyOption[] = {"git add", "git commit"};

// These build or test the project, whichever part of it their operands name.
// Some of their options run any program, so only common ones are covered.
constexpr absl::string_view kSafeWithCommonOptions[] = {
    "cargo build", "cargo check", "cargo clippy", "cargo test", "go build",
    "go test",     "go vet",      "npm test",     "pnpm test",  "yarn test"};
constexpr absl::string_view kCommonOptions[] = {"--",
                                                "--all-features",
                                                "--all-targets",
                                                "--lib",
                                                "--locked",
                                                "--nocapture",
                                                "--package",
                                                "--quiet",
                                                "--release",
                                                "--verbose",
                                                "--workspace",
                                                "-count",
                                                "-p",
                                                "-q",
                                                "-race",
                                                "-run",
                                                "-short",
                                                "-v"};

bool IsOperandOrCommonOption(absl::string_view word) {
  return !absl::StartsWith(word, "-") ||
         absl::c_linear_search(kCommonOptions, word.substr(0, word.find('=')));
}

// The program and subcommand where that is safe, and otherwise all of it.
std::string Generalize(absl::string_view command) {
  command = absl::StripAsciiWhitespace(command);
  const ShellScript script = ParseShellScript(command);
  if (!script.is_literal || script.commands.size() != 1 ||
      script.commands.front().size() < 2) {
    return std::string(command);
  }
  const absl::Span<const std::string> words = script.commands.front();
  const std::string verb = absl::StrCat(words[0], " ", words[1]);
  const bool is_safe =
      absl::c_linear_search(kSafeWithAnyOption, verb) ||
      (absl::c_linear_search(kSafeWithCommonOptions, verb) &&
       std::ranges::all_of(words.subspan(2), IsOperandOrCommonOption));
  return is_safe ? verb + " *" : std::string(command);
}

// A tool expands "~", and the kernel follows a link before a "..".
std::string Absolute(const std::string& path, const Path& cwd) {
  if (path.starts_with('~')) return path;
  const Path whole = cwd / path;
  return absl::StrContains(path, "..") ? whole : whole.lexically_normal();
}

}  // namespace

std::string GrantFor(const Action& action, const Path& cwd) {
  const std::string& subject = action.subject;
  if (subject.empty() || subject.size() > kMaxSubjectBytes) return "";
  switch (action.kind) {
    case Action::Kind::kCommand:
      return absl::StrCat("Bash(", Generalize(subject), ")");
    case Action::Kind::kMcpTool:
      return absl::StrCat("MCPTool(", subject, ")");
    case Action::Kind::kEdit:
      return absl::StrCat("Edit(", Absolute(subject, cwd), ")");
    case Action::Kind::kRead:
      return absl::StrCat("Read(", Absolute(subject, cwd), ")");
    case Action::Kind::kFetch:
      return absl::StrCat("WebFetch(", subject, ")");
    case Action::Kind::kTool:
      return subject;
    case Action::Kind::kUnknown:
      break;
  }
  return "";
}

}  // namespace grokd::terms
