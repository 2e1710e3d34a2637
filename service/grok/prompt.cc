#include "service/grok/prompt.h"

#include <climits>
#include <filesystem>
#include <system_error>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/base/text.h"
#include "service/terms/rules.h"

namespace grokd::grok {
namespace {

constexpr absl::string_view kZeroWidthSpace = "\u200B";

constexpr char kRuntimeContext[] = {
#include "runtime_context.inc"
    0};
constexpr char kGrokctlContext[] = {
#include "grokctl_context.inc"
    0};
constexpr char kSandboxContext[] = {
#include "sandbox_context.inc"
    0};

// A read-only turn has no shell to run grokctl in.
std::string RuntimeContext(v1::Access access) {
  return absl::StrCat("<runtime_context>\n", kRuntimeContext,
                      access == v1::ACCESS_READ_ONLY ? "" : kGrokctlContext,
                      access == v1::ACCESS_WORKSPACE ? kSandboxContext : "",
                      "</runtime_context>\n\n");
}

// Takes "12" or "L12" from the end of `text`, and `separator` before it.
bool ConsumeLineNumber(absl::string_view& text, absl::string_view separator) {
  const size_t last = text.find_last_not_of("0123456789");
  if (last + 1 == text.size()) return false;
  text = text.substr(0, last + 1);
  absl::ConsumeSuffix(&text, "L");
  return absl::ConsumeSuffix(&text, separator);
}

// A mention may end in a range of lines, as in "main.cc:10-20".
absl::string_view WithoutLineRange(absl::string_view word) {
  absl::string_view path = word;
  return ConsumeLineNumber(path, "-") && ConsumeLineNumber(path, ":") ? path
                                                                      : word;
}

size_t EndOfWord(absl::string_view text, size_t start) {
  while (start < text.size() && LeadingSpaceBytes(text.substr(start)) == 0) {
    ++start;
  }
  return start;
}

// A path that is missing here may yet be there for the CLI, if it goes through
// a link such as /proc/self. So a link that leads out counts as a file does.
bool IsForbidden(absl::string_view mention, const Path& cwd, Attach attach) {
  if (mention.empty() || mention.size() >= PATH_MAX) return false;
  const Path path = cwd / std::string(mention);
  if (const std::optional<Path> real = RealPath(path)) {
    return !IsDirectory(*real) &&
           (attach == Attach::kNone || !IsWithin(*real, cwd));
  }
  Path prefix;
  for (const Path& part : path) {
    prefix /= part;
    std::error_code error;
    const auto status = std::filesystem::symlink_status(prefix, error);
    if (error) return false;
    if (!std::filesystem::is_symlink(status)) continue;
    const std::optional<Path> target = RealPath(prefix);
    if (!target || !IsWithin(*target, cwd)) return true;
  }
  return false;
}

// This follows the CLI: a mention is an "@" that does not follow a letter,
// digit or underscore, and runs to the next white space.
std::string DisarmOnce(
    absl::string_view text,
    absl::FunctionRef<bool(absl::string_view)> is_forbidden) {
  std::string disarmed;
  size_t copied = 0;
  size_t word_end = 0;
  size_t path_end = 0;
  for (size_t at = text.find('@'); at != absl::string_view::npos;
       at = text.find('@', at + 1)) {
    if (at > 0 && (absl::ascii_isalnum(text[at - 1]) || text[at - 1] == '_')) {
      continue;
    }
    if (at >= word_end) {
      word_end = EndOfWord(text, at);
      path_end = at + WithoutLineRange(text.substr(at, word_end - at)).size();
    }
    absl::string_view path = text.substr(at + 1, path_end - at - 1);
    absl::ConsumePrefix(&path, "@");
    if (!is_forbidden(path)) continue;
    absl::StrAppend(&disarmed, text.substr(copied, at + 1 - copied),
                    kZeroWidthSpace);
    copied = at + 1;
  }
  absl::StrAppend(&disarmed, text.substr(copied));
  return disarmed;
}

}  // namespace

bool IsSlashCommand(const terms::TurnSpec& spec) {
  return spec.allow_slash_command() &&
         absl::StartsWith(SkipSpace(spec.prompt()), "/");
}

// A stranger's checkout can hold a link whose name is what disarming makes.
// This ends, because names are of limited length.
std::string DisarmMentions(absl::string_view text, const Path& cwd,
                           Attach attach) {
  const auto is_forbidden = [&](absl::string_view path) {
    return IsForbidden(path, cwd, attach);
  };
  std::string disarmed = DisarmOnce(text, is_forbidden);
  for (size_t before = text.size(); disarmed.size() != before;) {
    before = disarmed.size();
    disarmed = DisarmOnce(disarmed, is_forbidden);
  }
  return disarmed;
}

std::string DisarmEveryMention(absl::string_view text) {
  return DisarmOnce(text, [](absl::string_view path) { return !path.empty(); });
}

std::string ComposePrompt(const terms::TurnSpec& spec, const Path& cwd,
                          bool is_first_prompt,
                          absl::string_view instructions) {
  std::string text;
  if (!IsSlashCommand(spec)) {
    if (is_first_prompt && spec.runtime_context()) {
      text = RuntimeContext(spec.access());
    }
    if (is_first_prompt) absl::StrAppend(&text, instructions);
    // The CLI's own --rules is ignored on a resume, and lost with a new model.
    if (!spec.rules().empty()) {
      absl::StrAppend(&text, "<rules>\n", spec.rules(), "\n</rules>\n\n");
    }
    if (text.empty() && absl::StartsWith(SkipSpace(spec.prompt()), "/")) {
      text = std::string(kZeroWidthSpace);
    }
  }
  // The CLI attaches a file whatever the rules say.
  const bool guards_files =
      terms::HasRuleFor(spec.deny(), terms::Rule::Tool::kRead);
  return DisarmMentions(text + spec.prompt(), cwd,
                        guards_files ? Attach::kNone : Attach::kWithinCwd);
}

}  // namespace grokd::grok
