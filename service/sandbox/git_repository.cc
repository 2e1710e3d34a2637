#include "service/sandbox/git_repository.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "service/sandbox/git_config.h"

namespace grokd::sandbox {
namespace {

constexpr size_t kMaxConfigBytes = 16 << 20;
constexpr size_t kMaxIndexBytes = 1 << 30;

// The mode of a submodule's entry in an index.
constexpr uint32_t kTypeMask = 0170000;
constexpr uint32_t kSubmoduleType = 0160000;

// The path in a file of one line, which is relative to the file's directory.
std::optional<Path> ReadPath(const Path& file, absl::string_view prefix) {
  const std::string text = ReadFileTail(file, 2 * PATH_MAX).value_or("");
  absl::string_view line = text;
  if (text.size() > PATH_MAX || !absl::ConsumePrefix(&line, prefix)) {
    return std::nullopt;
  }
  line = line.substr(0, line.find_last_not_of("\r\n") + 1);
  if (line.empty()) return std::nullopt;
  return RealPath(file.parent_path() / std::string(line));
}

bool IsSubmoduleAt(const Path& git_dir, const Path& top) {
  const auto settings = ParseGitConfig(
      ReadFileTail(git_dir / "config", kMaxConfigBytes).value_or(""));
  return settings && std::ranges::any_of(*settings, [&](const auto& setting) {
           return setting.Key() == "core.worktree" && setting.value &&
                  RealPath(git_dir / *setting.value) == top;
         });
}

// The directory that work in `top` needs, if `git_dir` belongs to `top`.
std::optional<Path> FindCommon(const Path& git_dir, const Path& top) {
  if (IsWithin(git_dir, top) || IsSubmoduleAt(git_dir, top)) return git_dir;
  // Not by its file "commondir", which an agent can write.
  const Path worktrees = git_dir.parent_path();
  Path common = worktrees.parent_path();
  if (worktrees.filename() == "worktrees" && Exists(common / "HEAD") &&
      ReadPath(git_dir / "gitdir", "") == top / ".git") {
    return common;
  }
  return std::nullopt;
}

// Takes a big-endian number from the start of `bytes`.
uint32_t TakeNumber(absl::string_view& bytes, size_t size) {
  uint32_t number = 0;
  for (const char byte : bytes.substr(0, size)) {
    number = number << 8 | static_cast<uint8_t>(byte);
  }
  bytes = absl::ClippedSubstr(bytes, size);
  return number;
}

size_t TakeVarint(absl::string_view& bytes) {
  uint32_t byte = TakeNumber(bytes, 1);
  size_t number = byte & 127;
  while ((byte & 128) != 0) {
    byte = TakeNumber(bytes, 1);
    number = (number + 1) << 7 | (byte & 127);
  }
  return number;
}

// Adds the names of an index's submodules or, with `takes_all`, of all of its
// entries. The format is that of gitformat-index(5).
void AddEntries(absl::string_view bytes, size_t hash_bytes, bool takes_all,
                std::vector<Path>& paths) {
  constexpr size_t kModeOffset = 24;
  constexpr size_t kBytesAfterMode = 12;
  constexpr uint32_t kHasMoreFlags = 0x4000;
  constexpr uint32_t kLengthMask = 0xfff;
  if (!absl::ConsumePrefix(&bytes, "DIRC")) return;
  const bool shares_prefixes = TakeNumber(bytes, 4) == 4;
  std::string name;
  for (uint32_t left = TakeNumber(bytes, 4); left > 0 && !bytes.empty();
       --left) {
    const absl::string_view entry = bytes;
    bytes = absl::ClippedSubstr(bytes, kModeOffset);
    const uint32_t mode = TakeNumber(bytes, 4);
    bytes = absl::ClippedSubstr(bytes, kBytesAfterMode + hash_bytes);
    const uint32_t flags = TakeNumber(bytes, 2);
    if ((flags & kHasMoreFlags) != 0) TakeNumber(bytes, 2);
    const size_t dropped = shares_prefixes ? TakeVarint(bytes) : name.size();
    name.resize(name.size() - std::min(dropped, name.size()));
    const size_t whole = flags & kLengthMask;
    if (whole < kLengthMask && whole < name.size()) return;
    const size_t length = whole == kLengthMask
                              ? std::min(bytes.find('\0'), bytes.size())
                              : whole - name.size();
    name.append(std::string_view(bytes.data(), bytes.size()).substr(0, length));
    const size_t size = entry.size() - bytes.size() + length;
    bytes = absl::ClippedSubstr(
        entry, shares_prefixes ? size + 1 : (size + 8) / 8 * 8);
    if (takes_all || (mode & kTypeMask) == kSubmoduleType) {
      paths.emplace_back(name.c_str());
    }
  }
}

}  // namespace

Repository FindRepository(const Policy& policy, const Path& cwd) {
  Path top = cwd;
  std::error_code error;
  while (!exists(std::filesystem::symlink_status(top / ".git", error))) {
    top = top.parent_path();
    // A home that is a repository of dotfiles is no part of a project.
    if (policy.IsOffLimits(top)) return {};
  }
  const std::optional<Path> git_dir = FollowDotGit(top / ".git");
  const std::optional<Path> common =
      git_dir ? FindCommon(*git_dir, top) : std::nullopt;
  if (!common || !Exists(*common / "objects") ||
      (!IsWithin(*common, cwd) && policy.IsOffLimits(*common))) {
    return {};
  }
  return {top, *git_dir, *common};
}

std::optional<Path> FollowDotGit(const Path& dot_git) {
  return IsDirectory(dot_git) ? RealPath(dot_git)
                              : ReadPath(dot_git, "gitdir: ");
}

std::vector<Path> ListSubmodules(const Path& git_dir) {
  std::vector<Path> paths;
  const auto add = [&](const Path& index, bool takes_all) {
    const std::string bytes = ReadFileTail(index, kMaxIndexBytes).value_or("");
    // An index does not say whether its hashes are SHA-1 or SHA-256. A wrong
    // guess adds only names that lead nowhere.
    for (const size_t hash_bytes : {20, 32}) {
      AddEntries(bytes, hash_bytes, takes_all, paths);
    }
  };
  add(git_dir / "index", /*takes_all=*/false);
  // In a split index, an entry with no name replaces one of the shared index.
  const bool has_unnamed = std::ranges::count(paths, Path()) > 0;
  for (const Path& entry : ListDirectory(git_dir)) {
    if (absl::StartsWith(entry.filename().native(), "sharedindex.")) {
      add(entry, has_unnamed);
    }
  }
  return paths;
}

}  // namespace grokd::sandbox
