#include "service/sandbox/git_guard.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <iterator>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/sandbox/git_config.h"
#include "service/sandbox/git_files.h"
#include "service/sandbox/without_links.h"

namespace grokd::sandbox {
namespace {

using Role = GitFile::Role;
using Type = GitFile::Type;
using Settings = std::vector<GitSetting>;

constexpr size_t kMaxListedBytes = 4 << 10;
constexpr size_t kMaxListedKeys = 20;
constexpr absl::string_view kMark = ".undone-";

// Held while a record's folder gains or loses a file.
std::mutex records_mutex;

// A folder for each guarded directory has a file for each piece of work that
// can write there, all with the same record. Work has one for its directory,
// and one for its repository, which other worktrees share.
Path RecordsOf(const Policy& policy, const Path& directory) {
  return policy.state / "git" /
         absl::BytesToHexString(Sha256(directory.native()));
}

std::optional<GitRecord> ReadRecord(const Path& file) {
  return ParseGitRecord(ReadFile(file).value_or(""));
}

// Gives the work the record that other work has in `folder`, if any has.
bool ShareRecord(const Path& folder, const std::string& work_id) {
  if (Exists(folder / work_id)) return true;
  return std::ranges::any_of(ListDirectory(folder), [&](const Path& other) {
    const absl::StatusOr<std::string> bytes = ReadFile(other);
    return bytes.ok() && ParseGitRecord(*bytes) &&
           WriteWithoutLinks(folder / work_id, *bytes).ok();
  });
}

// The record that the work has in `folder`, or can share there.
std::optional<GitRecord> JoinRecord(const Path& folder,
                                    const std::string& work_id) {
  const std::lock_guard lock(records_mutex);
  if (!ShareRecord(folder, work_id)) return std::nullopt;
  return ReadRecord(folder / work_id);
}

absl::Status SaveRecord(const Path& folder, const std::string& work_id,
                        const GitRecord& record) {
  const std::lock_guard lock(records_mutex);
  if (ShareRecord(folder, work_id)) return absl::OkStatus();
  RETURN_IF_ERROR(MakePrivateDirectory(folder));
  return WriteWithoutLinks(folder / work_id, Serialize(record));
}

void DropRecord(const Path& file) {
  const std::lock_guard lock(records_mutex);
  unlink(file.c_str());
  rmdir(file.parent_path().c_str());
}

// The record of a directory, with what that of its repository says instead
// about the repository's own files.
std::optional<GitRecord> LoadRecord(const Policy& policy, const Path& cwd,
                                    const std::string& work_id) {
  std::optional<GitRecord> record =
      ReadRecord(RecordsOf(policy, cwd) / work_id);
  if (!record || record->repository.common.empty()) return record;
  const Path& common = record->repository.common;
  const auto shared = ReadRecord(RecordsOf(policy, common) / work_id);
  if (!shared) return record;
  const auto is_shared = [&](const auto& entry) {
    return entry.first != common && IsWithin(entry.first, common);
  };
  std::erase_if(record->files, is_shared);
  std::ranges::copy_if(shared->files,
                       std::inserter(record->files, record->files.end()),
                       is_shared);
  return record;
}

// Compares a checkout with its record, and puts back what must not change.
class Undo {
 public:
  explicit Undo(const GitRecord& record) : record_(record) {}

  // Returns a description of each change.
  std::vector<std::string> Run(bool searches) && {
    RestoreDotGit();
    for (const auto& [path, file] : ScanGitFiles(
             record_.cwd, record_.repository, &record_.files, searches)) {
      const GitFile before = Before(path);
      if (file == before || file.type == Type::kMissing ||
          IsHarmlessChange(path, file)) {
        continue;
      }
      if (file.role == Role::kConfig) {
        CleanConfig(path, file, before);
      } else {
        // With the same text, it is a link on its way that has changed.
        const bool is_diverted =
            file.type == before.type && file.contents == before.contents;
        Replace(path, is_diverted ? GitFile() : before, "");
      }
    }
    return std::move(changes_);
  }

 private:
  GitFile Before(const Path& path) const {
    const auto found = record_.files.find(path);
    return found == record_.files.end() ? GitFile() : found->second;
  }

  bool IsScanned(const Path& path) const {
    const Path& common = record_.repository.common;
    return IsWithin(path, record_.cwd) ||
           (!common.empty() && IsWithin(path, common));
  }

  // Without its own, the next turn would be given a repository further up.
  void RestoreDotGit() {
    const Path path = record_.cwd / ".git";
    const GitFile before = Before(path);
    struct stat info{};
    if (before.type == Type::kMissing || !IsDirectory(record_.cwd)) return;
    if (lstat(path.c_str(), &info) != 0 ||
        S_ISDIR(info.st_mode) != (before.type == Type::kDirectory)) {
      Replace(path, before, "");
    }
  }

  bool IsHarmlessChange(const Path& path, const GitFile& file) const {
    const Path directory = path.parent_path();
    switch (file.role) {
      case Role::kDotGit:
        // What it leads to has been scanned.
        return file.type == Type::kDirectory ||
               (file.type == Type::kFile && IsScanned(file.target) &&
                !absl::StrContains(file.contents, "/proc/") &&
                (directory != record_.cwd ||
                 Before(path).type == Type::kMissing));
      case Role::kCommonDir:
        return file.type == Type::kFile &&
               directory.parent_path().filename() == "worktrees" &&
               file.target == directory.parent_path().parent_path() &&
               !record_.files.contains(path) && IsScanned(file.target);
      case Role::kHook:
        return file.type == Type::kDirectory ||
               absl::StrContains(path.filename().native(), kMark);
      case Role::kConfig:
        return false;
      case Role::kHooksPath:
      case Role::kWorktree:
        return true;
    }
    return false;
  }

  // Moves the settings that must not change out of `settings`.
  Settings TakeGuarded(const Path& config, const GitSettingJudge& judge,
                       Settings& settings) const {
    const auto is_harmless = [&](const GitSetting& setting) {
      // `git submodule` sets this.
      if (setting.Key() != "core.worktree" || !setting.value) {
        return judge.IsHarmless(setting);
      }
      const Path top = config.parent_path() / *setting.value;
      return absl::StrContains(config.native(), "/modules/") &&
             IsWithin(RealPath(top).value_or(top.lexically_normal()),
                      record_.cwd);
    };
    const auto rest = std::ranges::stable_partition(settings, is_harmless);
    Settings guarded(rest.begin(), rest.end());
    settings.erase(rest.begin(), rest.end());
    return guarded;
  }

  void CleanConfig(const Path& path, const GitFile& file, GitFile before) {
    std::optional<Settings> now = ParseGitConfig(file.contents);
    std::optional<Settings> then = ParseGitConfig(before.contents);
    if (file.type != Type::kFile || !now || !then ||
        (before.type != Type::kFile && before.type != Type::kMissing)) {
      return Replace(path, before, "");
    }
    const GitSettingJudge judge(*then, *now);
    const Settings guarded_now = TakeGuarded(path, judge, *now);
    const Settings guarded_then = TakeGuarded(path, judge, *then);
    if (guarded_now == guarded_then) return;
    std::set<std::string> keys;
    for (const Settings* side : {&guarded_now, &guarded_then}) {
      for (const GitSetting& setting : *side) {
        if (std::ranges::count(guarded_now, setting) !=
            std::ranges::count(guarded_then, setting)) {
          keys.insert(setting.Key());
        }
        if (keys.size() >= kMaxListedKeys) break;
      }
    }
    // Or else the old text will do, and keeps its comments.
    if (*now != *then) {
      now->insert(now->end(), guarded_then.begin(), guarded_then.end());
      before = {Role::kConfig, Type::kFile, FormatGitConfig(*now)};
    }
    Replace(path, before, absl::StrJoin(keys, ", "));
  }

  void Replace(const Path& path, const GitFile& file, std::string detail) {
    if (const absl::Status status = Put(path, file); !status.ok()) {
      detail = absl::StrCat("NOT UNDONE: ", status.message());
    }
    changes_.push_back(
        absl::StrCat(path.native(), detail.empty() ? "" : " (" + detail + ")"));
  }

  static absl::Status Put(const Path& path, const GitFile& file) {
    UnlockDirectory(path.parent_path());
    ASSIGN_OR_RETURN(const Fd parent,
                     OpenDirectoryWithoutLinks(path.parent_path()));
    const int at = parent.get();
    const std::string name = path.filename();
    const std::string aside =
        absl::StrCat(name.substr(0, 200), kMark, NewUuid().substr(0, 8));
    if (renameat(at, name.c_str(), at, aside.c_str()) != 0 && errno != ENOENT) {
      return SystemError(path.native());
    }
    if (file.type == Type::kFile || file.type == Type::kProgram) {
      return WriteWithoutLinks(path, file.contents,
                               file.type == Type::kProgram ? 0777 : 0666);
    }
    if ((file.type == Type::kLink &&
         symlinkat(file.contents.c_str(), at, name.c_str()) != 0) ||
        (file.type == Type::kDirectory &&
         mkdirat(at, name.c_str(), 0777) != 0)) {
      return SystemError(path.native());
    }
    return absl::OkStatus();
  }

  const GitRecord& record_;
  std::vector<std::string> changes_;
};

void Pin(Rule::Kind kind, const Path& path, Sandbox& sandbox) {
  if (RealPath(path) == path) sandbox.Add({kind, path, path, true});
}

// Only what the record has is mounted. Anything newer may be the agent's, which
// could swap it for a link just as the mount is made.
void PinRecorded(const Work& work, const GitRecord& record, Sandbox& sandbox) {
  using enum Rule::Kind;
  const auto& [top, git_dir, common] = record.repository;
  if (common.parent_path() == work.cwd) Pin(kWritable, common, sandbox);
  if (top == work.cwd && common != top / ".git") {
    Pin(kReadOnly, top / ".git", sandbox);
  }
  // The agent can rename a directory between the two.
  if (IsWithin(common, work.cwd) && common.parent_path() != work.cwd) return;
  if (const auto hooks = record.files.find(common / "hooks");
      hooks != record.files.end() && hooks->second.type == Type::kDirectory) {
    Pin(kReadOnly, hooks->first, sandbox);
  }
  // Other worktrees are out of sight, so `git worktree prune` would drop them.
  bool has_others = false;
  for (const auto& [path, file] : record.files) {
    if (file.role != Role::kWorktree || path == git_dir ||
        path.parent_path() != common / "worktrees" ||
        IsWithin(file.target, work.cwd) || IsWithin(file.target, work.folder)) {
      continue;
    }
    Pin(kReadOnly, path, sandbox);
    has_others = true;
  }
  if (has_others) Pin(kWritable, common / "worktrees", sandbox);
}

}  // namespace

absl::Status GuardGit(const Policy& policy, const Work& work) {
  if (work.access != v1::ACCESS_WORKSPACE) return absl::OkStatus();
  const Path folder = RecordsOf(policy, work.cwd);
  std::optional<GitRecord> record = JoinRecord(folder, work.id);
  if (!record) {
    GitRecord fresh{work.cwd, FindRepository(policy, work.cwd)};
    fresh.files = ScanGitFiles(work.cwd, fresh.repository);
    RETURN_IF_ERROR(SaveRecord(folder, work.id, fresh));
    // Other work may have saved one during the scan.
    record = ReadRecord(folder / work.id).value_or(fresh);
  }
  const Path& common = record->repository.common;
  if (common.empty()) return absl::OkStatus();
  return SaveRecord(RecordsOf(policy, common), work.id, *record);
}

void ShowRepository(const Policy& policy, const Work& work, Sandbox& sandbox) {
  const std::optional<GitRecord> record = LoadRecord(policy, work.cwd, work.id);
  const Repository repository =
      record ? record->repository : FindRepository(policy, work.cwd);
  const auto& [top, git_dir, common] = repository;
  if (top.empty() || RealPath(common) != common) return;
  // Or Git would take the rest of the checkout for deleted.
  if (top != work.cwd) sandbox.ShowReadOnly(top);
  if (!IsWithin(common, work.cwd)) {
    sandbox.Add({record ? Rule::Kind::kWritable : Rule::Kind::kReadOnly, common,
                 common});
  }
  if (record) PinRecorded(work, *record, sandbox);
}

std::vector<v1::Event> UndoGitChanges(const Policy& policy,
                                      const std::string& work_id,
                                      bool has_run_tools) {
  std::vector<Path> files;
  std::vector<std::string> changes;
  for (const Path& folder : ListDirectory(policy.state / "git")) {
    if (!Exists(folder / work_id)) continue;
    files.push_back(folder / work_id);
    std::optional<GitRecord> record = ReadRecord(files.back());
    if (!record || RecordsOf(policy, record->cwd) != folder) continue;
    record = LoadRecord(policy, record->cwd, work_id);
    if (record) changes = Undo(*record).Run(has_run_tools);
  }
  std::ranges::for_each(files, DropRecord);
  if (changes.empty()) return {};
  v1::Event event;
  event.mutable_notice()->set_kind(v1::NOTICE_KIND_GIT_CHANGE_UNDONE);
  event.mutable_notice()->set_message(absl::StrCat(
      "Git could have run these changes outside the sandbox, so they were "
      "undone: ",
      Head(ToUtf8(absl::StrJoin(changes, ", ")), kMaxListedBytes),
      ". Each changed file is kept as NAME.undone-ID. Only ACCESS_FULL allows "
      "such a change"));
  return {event};
}

}  // namespace grokd::sandbox
