// The files of a checkout that can make Git run a program. All of this blocks.

#ifndef SERVICE_SANDBOX_GIT_FILES_H_
#define SERVICE_SANDBOX_GIT_FILES_H_

#include <map>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "service/base/files.h"
#include "service/sandbox/git_repository.h"

namespace grokd::sandbox {

struct GitFile {
  // The characters are stored.
  enum class Role : char {
    kDotGit = 'g',
    kCommonDir = 'd',
    kConfig = 'c',
    kHook = 'h',       // Or a link where Git expects a directory.
    kHooksPath = 'p',  // A directory that core.hooksPath names.
    kWorktree = 'w',   // A linked worktree's Git directory.
  };
  enum class Type : char {
    kMissing = '-',
    kFile = 'f',
    kProgram = 'x',
    kLink = 'l',
    kDirectory = 'd',
    kOther = '?',  // Such as a file that is too long, or cannot be read.
  };

  friend bool operator==(const GitFile&, const GitFile&) = default;

  Role role = Role::kHook;
  Type type = Type::kMissing;
  std::string contents;  // Or a link's text.
  // The directory that it leads to, or a worktree's own .git file.
  std::string target;
};

using GitFiles = std::map<Path, GitFile>;

// Those that work in `cwd` can write: of its repository with all worktrees and
// submodules, and, if it `searches` the whole of `cwd`, of any other there.
//
// A first scan also takes the files that the configuration names. A later one,
// which cannot trust the configuration, takes those of the `earlier` scan, and
// opens up any of Git's directories that the agent has locked.
GitFiles ScanGitFiles(const Path& cwd, const Repository& repository,
                      const GitFiles* earlier = nullptr, bool searches = true);

// Lets the owner list and change a directory.
void UnlockDirectory(const Path& path);

// What the service keeps while work runs.
struct GitRecord {
  Path cwd;
  Repository repository;
  GitFiles files;
};

std::string Serialize(const GitRecord& record);
// Nothing if the bytes are cut short, as they may be after a loss of power.
std::optional<GitRecord> ParseGitRecord(absl::string_view bytes);

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_GIT_FILES_H_
