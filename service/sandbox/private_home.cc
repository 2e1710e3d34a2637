#include "service/sandbox/private_home.h"

#include <fnmatch.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/user_input.h"
#include "service/sandbox/git_config.h"
#include "service/sandbox/git_repository.h"
#include "service/sandbox/without_links.h"

namespace grokd::sandbox {
namespace {

constexpr int kMaxIncludeDepth = 10;  // As in Git.
constexpr size_t kMaxUserBytes = 4096;

// Who commits, and what decides the bytes of a commit. The rest of the user's
// configuration may hold tokens, or name programs and keys that are hidden.
constexpr const char* kSharedSettings[] = {
    "user.name",          "user.email",
    "author.*",           "committer.*",
    "core.eol",           "core.autocrlf",
    "pull.rebase",        "pull.ff",
    "push.default",       "push.autosetupremote",
    "init.defaultbranch", "filter.lfs.*",
    "safe.directory"};

// Whether a setting includes a file for work in `git_dir`.
bool IsIncluded(const GitSetting& setting, const Path& git_dir,
                const Path& user_home) {
  if (setting.Key() == "include.path") return true;
  if (!setting.Matches("includeif.*.path")) return false;
  absl::string_view condition = *setting.subsection;
  const bool ignores_case = absl::ConsumePrefix(&condition, "gitdir/i:");
  if (!ignores_case && !absl::ConsumePrefix(&condition, "gitdir:")) {
    return false;
  }
  std::string pattern = ExpandHome(std::string(condition), user_home);
  if (!pattern.starts_with('/')) pattern = "*/" + pattern;
  if (absl::EndsWith(condition, "/")) pattern += '*';
  return fnmatch(pattern.c_str(), git_dir.c_str(),
                 ignores_case ? FNM_CASEFOLD : 0) == 0;
}

void AddSharedSettings(const Path& file, const Path& git_dir,
                       const Path& user_home, int depth,
                       std::vector<GitSetting>& shared) {
  const auto settings = ParseGitConfig(ReadFile(file).value_or(""));
  if (!settings || depth > kMaxIncludeDepth) return;
  for (const GitSetting& setting : *settings) {
    const auto matches = [&](const char* key) { return setting.Matches(key); };
    if (std::ranges::any_of(kSharedSettings, matches)) {
      shared.push_back(setting);
    } else if (setting.value && IsIncluded(setting, git_dir, user_home)) {
      AddSharedSettings(
          file.parent_path() / ExpandHome(*setting.value, user_home), git_dir,
          user_home, depth + 1, shared);
    }
  }
}

absl::Status WriteIdentity(const Policy& policy, const Work& work) {
  const Path found = FindRepository(policy, work.cwd).git_dir;
  std::vector<GitSetting> shared;
  for (const Path& file : policy.user_git_configs) {
    AddSharedSettings(file, found.empty() ? work.cwd / ".git" : found,
                      policy.user_home, /*depth=*/0, shared);
  }
  const std::string text = FormatGitConfig(shared);
  if (ReadFile(IdentityFile(work)).value_or("") == text) {
    return absl::OkStatus();
  }
  return WriteWithoutLinks(IdentityFile(work), text);
}

// The first entry for a user wins. The machine's own may be in a directory
// service, which the sandbox cannot reach.
absl::Status WriteUsers(const Work& work) {
  std::array<char, kMaxUserBytes> buffer;
  passwd entry{};
  passwd* user = nullptr;
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &user);
  const std::string text =
      absl::StrCat(user ? user->pw_name : "grokd", ":x:", geteuid(), ":",
                   getegid(), ":", user ? user->pw_gecos : "", ":",
                   work.home().native(), ":", user ? user->pw_shell : "/bin/sh",
                   "\n", ReadFile("/etc/passwd").value_or(""));
  if (ReadFile(UsersFile(work)).value_or("") == text) return absl::OkStatus();
  return WriteWithoutLinks(UsersFile(work), text);
}

absl::Status Fill(const Policy& policy, const Work& work, const Path& home) {
  RETURN_IF_ERROR(MakePrivateDirectory(home));
  for (const char* name : kSharedWithHome) {
    const Path target = policy.user_home / name;
    if (policy.user_home.empty() || !Exists(target)) continue;
    const Path link = home / name;
    RETURN_IF_ERROR(MakePrivateDirectory(link.parent_path()));
    if (symlink(target.c_str(), link.c_str()) != 0) {
      return SystemError(link.native());
    }
  }
  // Python finds the packages of `pip install --user` through HOME.
  for (const Path& python : ListDirectory(policy.user_home / ".local/lib")) {
    const Path packages = python / "site-packages";
    if (!IsDirectory(packages)) continue;
    const Path own = home / packages.lexically_relative(policy.user_home);
    RETURN_IF_ERROR(MakePrivateDirectory(own));
    RETURN_IF_ERROR(WriteWithoutLinks(own / "user.pth", packages.native()));
  }
  return WriteWithoutLinks(
      home / ".gitconfig",
      FormatGitConfig({{.section = "include",
                        .name = "path",
                        .value = IdentityFile(work).native()}}));
}

}  // namespace

absl::Status PrepareHome(const Policy& policy, const Work& work) {
  if (!Exists(work.home())) {
    // A turn and a job may both be the first.
    const Path draft = work.folder / NewUuid();
    absl::Status status = Fill(policy, work, draft);
    if (status.ok() && std::rename(draft.c_str(), work.home().c_str()) != 0 &&
        !Exists(work.home())) {
      status = SystemError(work.home().native());
    }
    status.Update(RemoveTree(draft));
    RETURN_IF_ERROR(status);
  }
  RETURN_IF_ERROR(WriteUsers(work));
  return WriteIdentity(policy, work);
}

}  // namespace grokd::sandbox
