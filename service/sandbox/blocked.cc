#include "service/sandbox/blocked.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "service/base/text.h"
#include "service/sandbox/policy.h"

namespace grokd::sandbox {
namespace {

using enum Rule::Kind;

constexpr size_t kMaxOutputBytes = 16 << 10;
constexpr size_t kMaxLineBytes = 1 << 10;
constexpr size_t kMaxLines = 64;
constexpr size_t kMaxNotices = 5;

bool SaysReadOnly(absl::string_view line) {
  return absl::StrContains(line, "ead-only file system");
}

// That is how Landlock refuses a write.
bool SaysDenied(absl::string_view line) {
  return absl::StrContains(line, "ermission denied");
}

// Whether the service's user could write it outside a sandbox.
bool IsUsersToWrite(Path path) {
  while (!Exists(path) && path.has_relative_path()) path = path.parent_path();
  return access(path.c_str(), W_OK) == 0;
}

bool SaysMissing(absl::string_view line) {
  return absl::StrContains(line, "o such file") ||
         absl::StrContains(line, "not exist") ||
         absl::StrContains(line, "not found");
}

std::vector<Path> FindPaths(absl::string_view line, const Path& cwd) {
  const std::string text =
      absl::StrReplaceAll(line, {{"\u2018", " "}, {"\u2019", " "}});
  std::vector<Path> paths;
  for (absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" \t\r:,'\"`()"))) {
    word = word.substr(0, word.find_last_not_of("./") + 1);
    if (!absl::StrContains(word, '/')) continue;
    paths.push_back((cwd / std::string(word)).lexically_normal());
  }
  // A line begins with the program that complains, which is not the one meant.
  if (paths.size() > 1 && absl::StartsWith(line, "/")) {
    paths.erase(paths.begin());
  }
  return paths;
}

class Explainer {
 public:
  Explainer(const Policy& policy, const Work& work)
      : policy_(policy), work_(work), sandbox_(policy.Describe(work)) {}

  // Empty if the sandbox is not the cause.
  std::string Explain(const Path& path, absl::string_view line) const {
    const bool is_landlock =
        policy_.backend.ok() && policy_.backend->name == kLandlock;
    if (SaysDenied(line) && !(is_landlock && IsUsersToWrite(path))) return "";
    const bool is_write = SaysReadOnly(line) || SaysDenied(line);
    if (IsWithin(path, work_.home()) && !is_write) {
      const Path users =
          policy_.user_home / path.lexically_relative(work_.home());
      if (Exists(path) || !Exists(users)) return "";
      return absl::StrCat("HOME is a private directory in the sandbox, and ",
                          users.native(), " is hidden; ",
                          Remedy(users, "--sandbox_read"), " at that path");
    }
    std::error_code error;
    const Path real = std::filesystem::weakly_canonical(path, error);
    if (error || IsWithin(real, policy_.state)) return "";
    const Rule::Kind kind = sandbox_.KindAt(real);
    if (is_write && kind == kScratch && is_landlock) {
      return absl::StrCat("the sandbox kept ", real.native(),
                          " from being written; temporary files go in $TMPDIR");
    }
    if (is_write && (kind == kReadOnly || kind == kHidden)) {
      return absl::StrCat("the sandbox kept ", real.native(),
                          " from being written; ",
                          Remedy(real, "--sandbox_write"));
    }
    if (is_write || (kind != kHidden && kind != kScratch)) return "";
    if (Exists(real)) {
      return absl::StrCat("the sandbox hides ", real.native(), "; ",
                          Remedy(real, "--sandbox_read"));
    }
    const Path parent = real.parent_path();
    if (kind == kScratch || parent == "/" || !Exists(parent) ||
        IsWithin(work_.cwd, parent)) {
      return "";
    }
    return absl::StrCat("the sandbox hides ", parent.native(), "; ",
                        Remedy(parent, "--sandbox_read or --sandbox_write"));
  }

 private:
  std::string Remedy(const Path& path, absl::string_view flag) const {
    if (work_.access == v1::ACCESS_READ_ONLY && flag == "--sandbox_write") {
      return "ACCESS_READ_ONLY allows no write";
    }
    const auto holds = [&](const Path& root) { return IsWithin(path, root); };
    if (std::ranges::any_of(policy_.hidden, holds) ||
        absl::StrContains(path.native(), "/.git/")) {
      return "only ACCESS_FULL would allow it";
    }
    return absl::StrCat("the service's ", flag, " would allow it");
  }

  const Policy& policy_;
  const Work& work_;
  const Sandbox sandbox_;
};

}  // namespace

void AddFileErrors(absl::string_view output, std::vector<std::string>& lines) {
  output.remove_prefix(output.size() -
                       std::min(output.size(), kMaxOutputBytes));
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    if (lines.size() < kMaxLines &&
        (SaysReadOnly(line) || SaysDenied(line) || SaysMissing(line))) {
      lines.emplace_back(line.substr(0, kMaxLineBytes));
    }
  }
}

std::vector<v1::Event> ExplainBlocked(const Policy& policy, const Work& work,
                                      const std::vector<std::string>& lines) {
  if (lines.empty() || !IsConfined(work.access)) return {};
  const Explainer explainer(policy, work);
  std::set<std::string> messages;
  std::vector<v1::Event> notices;
  for (const std::string& line : lines) {
    for (const Path& path : FindPaths(line, work.cwd)) {
      const std::string message = explainer.Explain(path, line);
      if (message.empty() || !messages.insert(message).second) continue;
      v1::Notice& notice = *notices.emplace_back().mutable_notice();
      notice.set_kind(v1::NOTICE_KIND_SANDBOX_BLOCKED);
      notice.set_message(ToUtf8(message));
      if (notices.size() == kMaxNotices) return notices;
    }
  }
  return notices;
}

}  // namespace grokd::sandbox
