#include "service/sandbox/git_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/sandbox/git_config.h"
#include "service/sandbox/without_links.h"

namespace grokd::sandbox {
namespace {

using Role = GitFile::Role;
using Type = GitFile::Type;

constexpr off_t kMaxFileBytes = 16 << 20;
constexpr absl::string_view kFormat = "grokd git 1";
constexpr size_t kHeadFields = 5;
constexpr size_t kFileFields = 4;

// Even a link that leads nowhere is.
bool IsThere(const Path& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0;
}

bool IsPlainDirectory(const Path& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

GitFile Read(const Path& path, Role role) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0) return {role};
  if (S_ISDIR(info.st_mode)) return {role, Type::kDirectory};
  if (std::error_code error; S_ISLNK(info.st_mode)) {
    return {role, Type::kLink, std::filesystem::read_symlink(path, error),
            RealPath(path).value_or("")};
  }
  absl::StatusOr<std::string> contents = ReadWithoutLinks(path, kMaxFileBytes);
  if (!contents.ok() || info.st_size > kMaxFileBytes) {
    return {role, Type::kOther, FileVersion(path)};
  }
  const bool is_program = role == Role::kHook && (info.st_mode & S_IXUSR) != 0;
  return {role, is_program ? Type::kProgram : Type::kFile,
          *std::move(contents)};
}

// Each directory under `root` that has a .git or a HEAD. No link is followed.
std::vector<Path> FindWorkTrees(const Path& root) {
  std::vector<Path> found;
  for (std::vector<std::string> pending = {root}; !pending.empty();) {
    const std::string path = std::move(pending.back());
    pending.pop_back();
    DIR* const directory = opendir(path.c_str());
    if (directory == nullptr) continue;
    while (const dirent* const entry = readdir(directory)) {
      const absl::string_view name = entry->d_name;
      if (name == ".git" || name == "HEAD") found.emplace_back(path);
      if (name == "." || name == ".." || name == ".git" ||
          (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)) {
        continue;
      }
      std::string child = absl::StrCat(path, "/", name);
      if (entry->d_type == DT_DIR || IsPlainDirectory(child)) {
        pending.push_back(std::move(child));
      }
    }
    closedir(directory);
  }
  return found;
}

// Whether a line of a rebase's to-do list runs a command.
bool IsExec(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  return absl::StartsWith(line, "x") || absl::StartsWith(line, "exec");
}

class Scan {
 public:
  Scan(const Path& cwd, const Repository& repository, const GitFiles* earlier)
      : cwd_(cwd), repository_(repository), earlier_(earlier) {}

  GitFiles Run(bool searches) && {
    if (earlier_ != nullptr) UnlockSearch(cwd_);
    AddWorkTree(cwd_);
    if (!repository_.top.empty()) {
      AddGitDirectory(repository_.common);
      if (repository_.top != cwd_) {
        AddSubmodules(repository_.top, repository_.git_dir);
      }
    }
    if (searches)
      std::ranges::for_each(FindWorkTrees(cwd_),
                            [&](const Path& top) { AddWorkTree(top); });
    if (earlier_ != nullptr) AddNamedEarlier();
    return std::move(files_);
  }

 private:
  static void UnlockSearch(const Path& path) {
    if (access(path.c_str(), R_OK | X_OK) != 0) UnlockDirectory(path);
  }

  bool IsWritable(const Path& path) const {
    return IsWithin(path, cwd_) ||
           (!repository_.common.empty() && IsWithin(path, repository_.common));
  }

  std::vector<Path> List(const Path& directory) const {
    if (earlier_ != nullptr) UnlockSearch(directory);
    return ListDirectory(directory);
  }

  // Null if it is missing.
  GitFile* Add(const Path& path, Role role) {
    GitFile file = Read(path, role);
    if (file.type == Type::kMissing) return nullptr;
    return &(files_[path] = std::move(file));
  }

  // Returns whether `path` is a directory. Anything else there is noted.
  bool Enter(const Path& path) {
    if (IsPlainDirectory(path)) return true;
    Add(path, Role::kHook);
    return false;
  }

  void AddWorkTree(const Path& top) {
    const Path dot_git = top / ".git";
    // Git takes any directory that looks like a bare repository for one.
    const bool may_be_bare =
        IsThere(top / "HEAD") &&
        (Exists(top / "objects") || Exists(top / "commondir"));
    if ((!may_be_bare && !IsThere(dot_git)) || RealPath(top) != top ||
        !IsWithin(top, cwd_) || !work_trees_.insert(top).second) {
      return;
    }
    if (may_be_bare) AddGitDirectory(top);
    GitFile* const file = Add(dot_git, Role::kDotGit);
    const std::optional<Path> git_dir = FollowDotGit(dot_git);
    if (file == nullptr || !git_dir) return;
    file->target = *git_dir;
    if (!IsWritable(*git_dir)) return;
    AddGitDirectory(*git_dir);
    AddSubmodules(top, *git_dir);
  }

  void AddSubmodules(const Path& top, const Path& git_dir) {
    for (const Path& name : ListSubmodules(git_dir)) {
      if (!name.empty()) AddWorkTree(RealPath(top / name).value_or(top));
    }
  }

  void AddGitDirectory(const Path& git_dir) {
    if (!git_dirs_.insert(git_dir).second) return;
    if (earlier_ != nullptr) UnlockSearch(git_dir);
    AddConfig(git_dir / "config");
    AddConfig(git_dir / "config.worktree");
    if (GitFile* const file = Add(git_dir / "commondir", Role::kCommonDir)) {
      const std::string name(absl::StripSuffix(file->contents, "\n"));
      file->target = RealPath(git_dir / name).value_or("");
    }
    AddHooks(git_dir / "hooks");
    AddToDoList(git_dir / "rebase-merge/git-rebase-todo");
    AddToDoList(git_dir / "sequencer/todo");
    AddModules(git_dir / "modules");
    if (!Enter(git_dir / "worktrees")) return;
    for (const Path& worktree : List(git_dir / "worktrees")) {
      if (!Enter(worktree)) continue;
      files_[worktree] = {Role::kWorktree, Type::kDirectory, "",
                          Read(worktree / "gitdir", Role::kHook).contents};
      AddGitDirectory(worktree);
    }
  }

  // One that `git rebase --continue` would take a command from is as a hook.
  void AddToDoList(const Path& path) {
    if (!Enter(path.parent_path())) return;
    GitFile file = Read(path, Role::kHook);
    const std::vector<absl::string_view> lines =
        absl::StrSplit(file.contents, '\n');
    if (file.type == Type::kMissing ||
        (file.type == Type::kFile && std::ranges::none_of(lines, IsExec))) {
      return;
    }
    files_[path] = std::move(file);
  }

  // A submodule's name may have slashes in it.
  void AddModules(const Path& directory) {
    if (!Enter(directory)) return;
    const std::vector<Path> entries = List(directory);
    if (directory.filename() != "modules" && Exists(directory / "HEAD")) {
      return AddGitDirectory(directory);
    }
    for (const Path& entry : entries) {
      if (IsDirectory(entry)) AddModules(entry);
    }
  }

  // A hook may run all the scripts in a folder beside it.
  void AddHooks(const Path& directory) {
    const GitFile* const file = Add(directory, Role::kHook);
    if (file == nullptr || file->type != Type::kDirectory) return;
    for (const Path& hook : List(directory)) {
      if (hook.extension() != ".sample") AddHooks(hook);
    }
  }

  // It may hold a project's other scripts too. No hook's name has a dot.
  void AddHooksPath(const Path& directory) {
    const bool is_there = AddParents(directory) && Enter(directory);
    files_.emplace(directory, GitFile{Role::kHooksPath});
    if (!is_there) return;
    for (const Path& hook : List(directory)) {
      if (!absl::StrContains(hook.filename().native(), '.')) Enter(hook);
    }
  }

  // Returns whether all that lead to `path` are directories.
  bool AddParents(const Path& path) {
    const Path parent = path.parent_path();
    return !IsWritable(parent) || (AddParents(parent) && Enter(parent));
  }

  void AddConfig(const Path& path) {
    if (files_.contains(path)) return;
    const GitFile* const file = Add(path, Role::kConfig);
    if (file == nullptr || earlier_ != nullptr) return;
    const auto settings = ParseGitConfig(file->contents);
    if (!settings) return;
    for (const GitSetting& setting : *settings) {
      const std::string value(
          absl::StripSuffix(setting.value.value_or(""), "/"));
      if (value.empty()) continue;
      if (setting.Key() == "core.hookspath") {
        const Path hooks = (repository_.top / value).lexically_normal();
        if (IsWritable(hooks) && hooks.has_filename()) AddHooksPath(hooks);
      } else if (setting.Matches("include*.path")) {
        const Path included = (path.parent_path() / value).lexically_normal();
        if (IsWritable(included)) AddIncluded(included);
      }
    }
  }

  void AddIncluded(const Path& path) {
    if (AddParents(path)) AddConfig(path);
    files_.emplace(path, GitFile{Role::kConfig});
  }

  void AddNamedEarlier() {
    for (const auto& [path, file] : *earlier_) {
      if (!IsWritable(path)) continue;
      if (file.role == Role::kHooksPath) AddHooksPath(path);
      if (file.role == Role::kConfig) AddIncluded(path);
    }
  }

  const Path& cwd_;
  const Repository& repository_;
  const GitFiles* const earlier_;
  std::set<Path> work_trees_;
  std::set<Path> git_dirs_;
  GitFiles files_;
};

void AppendField(absl::string_view field, std::string& bytes) {
  absl::StrAppend(&bytes, field.size(), ":", field);
}

}  // namespace

GitFiles ScanGitFiles(const Path& cwd, const Repository& repository,
                      const GitFiles* earlier, bool searches) {
  return Scan(cwd, repository, earlier).Run(searches);
}

void UnlockDirectory(const Path& path) {
  const absl::StatusOr<Fd> directory = OpenDirectoryWithoutLinks(path);
  struct stat info{};
  if (!directory.ok() || fstat(directory->get(), &info) != 0 ||
      (info.st_mode & S_IRWXU) == S_IRWXU) {
    return;
  }
  // fchmod does not take a descriptor of this kind.
  chmod(absl::StrCat("/proc/self/fd/", directory->get()).c_str(),
        info.st_mode | S_IRWXU);
}

std::string Serialize(const GitRecord& record) {
  std::string bytes;
  const auto& [top, git_dir, common] = record.repository;
  for (const Path& path : {record.cwd, top, git_dir, common}) {
    AppendField(path.native(), bytes);
  }
  for (const auto& [path, file] : record.files) {
    const std::string kind = {static_cast<char>(file.role),
                              static_cast<char>(file.type)};
    for (const std::string* field :
         {&path.native(), &kind, &file.contents, &file.target}) {
      AppendField(*field, bytes);
    }
  }
  AppendField(kFormat, bytes);
  return bytes;
}

std::optional<GitRecord> ParseGitRecord(absl::string_view bytes) {
  std::vector<std::string> fields;
  while (!bytes.empty()) {
    const size_t colon = bytes.find(':');
    size_t size = 0;
    if (colon == absl::string_view::npos ||
        !absl::SimpleAtoi(bytes.substr(0, colon), &size)) {
      return std::nullopt;
    }
    fields.emplace_back(bytes.substr(colon + 1, size));
    bytes.remove_prefix(colon + 1 + fields.back().size());
  }
  if (fields.size() < kHeadFields || fields.back() != kFormat) {
    return std::nullopt;
  }
  GitRecord record{fields[0], {fields[1], fields[2], fields[3]}};
  for (size_t i = kHeadFields - 1; i + kFileFields < fields.size();
       i += kFileFields) {
    const std::string& kind = fields[i + 1];
    if (kind.size() != 2) return std::nullopt;
    record.files[fields[i]] = {Role{kind[0]}, Type{kind[1]},
                               std::move(fields[i + 2]), fields[i + 3]};
  }
  return record;
}

}  // namespace grokd::sandbox
