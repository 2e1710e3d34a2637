#include "service/sandbox/git_config.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "service/base/user_input.h"

namespace grokd::sandbox {
namespace {

// What everyday commands write: init, clone, remote, branch, push, submodule,
// worktree and sparse-checkout.
constexpr const char* kHarmless[] = {"user.name",
                                     "user.email",
                                     "author.*",
                                     "committer.*",
                                     "core.repositoryformatversion",
                                     "core.filemode",
                                     "core.bare",
                                     "core.logallrefupdates",
                                     "core.ignorecase",
                                     "core.symlinks",
                                     "core.precomposeunicode",
                                     "core.autocrlf",
                                     "core.eol",
                                     "core.safecrlf",
                                     "core.quotepath",
                                     "core.whitespace",
                                     "core.sparsecheckout",
                                     "core.sparsecheckoutcone",
                                     "core.untrackedcache",
                                     "index.sparse",
                                     "extensions.worktreeconfig",
                                     "extensions.objectformat",
                                     "extensions.refstorage",
                                     "extensions.relativeworktrees",
                                     "branch.*.merge",
                                     "branch.*.rebase",
                                     "branch.*.description",
                                     "remote.*.fetch",
                                     "remote.*.push",
                                     "remote.*.tagopt",
                                     "remote.*.prune",
                                     "remote.*.promisor",
                                     "remote.*.partialclonefilter",
                                     "submodule.active",
                                     "submodule.*.active",
                                     "submodule.*.branch",
                                     "pull.rebase",
                                     "pull.ff",
                                     "push.default",
                                     "push.autosetupremote",
                                     "fetch.prune",
                                     "merge.ff",
                                     "merge.conflictstyle",
                                     "rebase.autostash",
                                     "rerere.enabled",
                                     "init.defaultbranch",
                                     "commit.gpgsign",
                                     "tag.gpgsign",
                                     "gc.auto",
                                     "lfs.repositoryformatversion",
                                     "advice.*",
                                     "color.*"};

// Each holds a remote's name or an address.
constexpr const char* kRemoteChoices[] = {
    "remote.pushdefault", "branch.*.remote", "branch.*.pushremote"};

// "ext::COMMAND" runs a command, and "NAME::ADDRESS" runs git-remote-NAME.
bool IsPlainAddress(absl::string_view address) {
  const size_t colon = address.find(':');
  return !absl::StartsWith(address, "-") &&
         !absl::StartsWith(address, "ext:") &&
         !absl::StartsWith(absl::ClippedSubstr(address, colon), "::");
}

// A URL of one of Git's own protocols, or "HOST:PATH" as scp has it.
bool IsNetworkAddress(absl::string_view address) {
  if (const size_t end = address.find("://"); end != address.npos) {
    const absl::string_view scheme = address.substr(0, end);
    return scheme == "https" || scheme == "http" || scheme == "ssh" ||
           scheme == "git";
  }
  return IsPlainAddress(address) && address.find(':') < address.find('/');
}

bool IsBlank(char c) { return c == ' ' || c == '\t'; }
bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '-'; }

// This follows Git's config.c.
class Parser {
 public:
  explicit Parser(absl::string_view text) : rest_(text) {}

  std::optional<std::vector<GitSetting>> Parse() {
    std::vector<GitSetting> settings;
    while (!rest_.empty()) {
      const char c = Peek();
      if (c == '\n' || IsBlank(c)) {
        Next();
      } else if (c == '#' || c == ';') {
        SkipLine();
      } else if (c == '[') {
        if (!ReadHeader()) return std::nullopt;
      } else {
        if (!absl::ascii_isalpha(c) || !ReadSetting()) return std::nullopt;
        settings.push_back(setting_);
      }
    }
    return settings;
  }

 private:
  // The text seems to end in any number of line breaks.
  char Peek() const { return rest_.empty() ? '\n' : rest_.front(); }
  char Next() {
    const char c = Peek();
    rest_ = absl::ClippedSubstr(rest_, 1);
    return c;
  }
  void SkipBlanks() {
    while (IsBlank(Peek())) Next();
  }
  void SkipLine() {
    while (Peek() != '\n') Next();
  }

  std::string ReadName(bool with_dots) {
    std::string name;
    while (IsNameCharacter(Peek()) || (with_dots && Peek() == '.')) {
      name += absl::ascii_tolower(Next());
    }
    return name;
  }

  bool ReadHeader() {
    Next();
    setting_ = {.section = ReadName(/*with_dots=*/false)};
    if (Peek() == '.') {
      Next();
      setting_.subsection = ReadName(/*with_dots=*/true);
    } else if (IsBlank(Peek())) {
      SkipBlanks();
      if (Next() != '"') return false;
      std::string& subsection = setting_.subsection.emplace();
      for (char c = Next(); c != '"'; c = Next()) {
        if (c == '\\') c = Next();
        if (c == '\n') return false;
        subsection += c;
      }
    }
    return Next() == ']';
  }

  bool ReadSetting() {
    setting_.name = ReadName(/*with_dots=*/false);
    setting_.value.reset();
    SkipBlanks();
    const char c = Next();
    return !setting_.section.empty() &&
           (c == '\n' || (c == '=' && ReadValue(setting_.value.emplace())));
  }

  bool ReadValue(std::string& value) {
    bool is_quoted = false;
    std::string blanks;
    for (char c = Next(); c != '\n'; c = Next()) {
      if (!is_quoted && IsBlank(c)) {
        if (!value.empty()) blanks += c;
        continue;
      }
      if (!is_quoted && (c == '#' || c == ';')) {
        SkipLine();
        continue;
      }
      value += std::exchange(blanks, "");
      if (c == '"') {
        is_quoted = !is_quoted;
      } else if (c != '\\') {
        value += c;
      } else if (c = Next(); c != '\n') {
        const size_t escape = absl::string_view("ntb\\\"").find(c);
        if (escape == absl::string_view::npos) return false;
        value += "\n\t\b\\\""[escape];
      }
    }
    return !is_quoted;
  }

  absl::string_view rest_;
  GitSetting setting_;
};

std::string Quoted(absl::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(text,
                          {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
      "\"");
}

}  // namespace

std::string GitSetting::Key() const {
  return absl::StrCat(section, ".", subsection ? *subsection + "." : "", name);
}

bool GitSetting::Matches(const char* pattern) const {
  return fnmatch(pattern, Key().c_str(), 0) == 0;
}

std::optional<std::vector<GitSetting>> ParseGitConfig(absl::string_view text) {
  const std::string lines =
      absl::StrReplaceAll(SkipByteOrderMark(text), {{"\r\n", "\n"}});
  if (absl::StrContains(lines, '\0') || absl::StrContains(lines, '\r')) {
    return std::nullopt;
  }
  return Parser(lines).Parse();
}

std::string FormatGitConfig(const std::vector<GitSetting>& settings) {
  std::string text;
  std::string last_header;
  for (const auto& [section, subsection, name, value] : settings) {
    const std::string header = absl::StrCat(
        "[", section, subsection ? absl::StrCat(" ", Quoted(*subsection)) : "",
        "]\n");
    if (header != last_header) text += last_header = header;
    absl::StrAppend(&text, "\t", name, value ? " = " + Quoted(*value) : "",
                    "\n");
  }
  return text;
}

GitSettingJudge::GitSettingJudge(const std::vector<GitSetting>& before,
                                 const std::vector<GitSetting>& after) {
  for (const GitSetting& setting : before) {
    if (setting.Matches("remote.*.url")) {
      old_remotes_.insert(setting.subsection.value_or(""));
    }
  }
  for (const GitSetting& setting : after) {
    if (setting.Matches("remote.*.url") &&
        IsNetworkAddress(setting.value.value_or(""))) {
      network_remotes_.insert(setting.subsection.value_or(""));
    }
  }
}

// A push to a folder runs that folder's hooks, and Git takes the name of a
// remote that has no address for a folder's. So no remote may lose its address.
bool GitSettingJudge::IsHarmless(const GitSetting& setting) const {
  const auto matches = [&](const char* key) { return setting.Matches(key); };
  const std::string value = setting.value.value_or("");
  if (matches("remote.*.url") || matches("remote.*.pushurl")) {
    return IsNetworkAddress(value) &&
           network_remotes_.contains(setting.subsection.value_or(""));
  }
  if (std::ranges::any_of(kRemoteChoices, matches)) {
    return value == "." || IsNetworkAddress(value) ||
           old_remotes_.contains(value) || network_remotes_.contains(value);
  }
  if (matches("submodule.*.url")) return IsPlainAddress(value);
  return std::ranges::any_of(kHarmless, matches);
}

}  // namespace grokd::sandbox
