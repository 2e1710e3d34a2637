#include "service/grok/instructions.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "service/base/text.h"
#include "service/grok/prompt.h"
#include "service/sandbox/git_repository.h"
#include "service/sandbox/without_links.h"

namespace grokd::grok {
namespace {

constexpr size_t kMaxFileBytes = 64 << 10;

std::string ReadOne(const sandbox::Policy& policy, const Path& top,
                    const Path& file) {
  const std::optional<Path> real = RealPath(file);
  if (!real || !IsWithin(*real, top)) return "";
  // A session's directory may be the user's home, or hold the service's files.
  const auto hides = [&](const Path& hidden) {
    return IsWithin(*real, hidden) && !IsWithin(top, hidden);
  };
  if (std::ranges::any_of(policy.hidden, hides)) return "";
  const std::string text =
      sandbox::ReadWithoutLinks(*real, kMaxFileBytes + 1).value_or("");
  if (SkipSpace(text).empty()) return "";
  return ToUtf8(absl::StrCat(
      "## From ", file.native(), "\n\n", Head(text, kMaxFileBytes),
      text.size() > kMaxFileBytes ? "\n[Read the file for the rest.]" : "",
      "\n"));
}

}  // namespace

std::string ReadInstructions(const Installation& installation,
                             const Conversation& conversation,
                             const terms::TurnSpec& spec) {
  if (spec.trust_folder() || !conversation.takes_instructions) return "";
  const Path& cwd = conversation.cwd;
  Path top = sandbox::FindRepository(installation.sandbox, cwd).top;
  if (top.empty()) top = cwd;
  std::string files;
  for (Path directory = cwd;; directory = directory.parent_path()) {
    files.insert(0,
                 ReadOne(installation.sandbox, top, directory / "AGENTS.md"));
    if (directory == top) break;
  }
  if (files.empty()) return "";
  return absl::StrCat(
      "<project_instructions>\nFollow these where they apply. A deeper file "
      "wins over one above it, and a subdirectory may have its own.\n\n",
      DisarmMentions(files, cwd, Attach::kNone), "</project_instructions>\n\n");
}

}  // namespace grokd::grok
