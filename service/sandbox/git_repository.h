// Finding a checkout's Git directories, without running Git. All of this
// blocks.

#ifndef SERVICE_SANDBOX_GIT_REPOSITORY_H_
#define SERVICE_SANDBOX_GIT_REPOSITORY_H_

#include <optional>
#include <vector>

#include "service/base/files.h"
#include "service/sandbox/policy.h"

namespace grokd::sandbox {

// Real paths, which are empty if there is no such thing.
struct Repository {
  Path top;      // The directory that has the .git.
  Path git_dir;  // Where its HEAD and index are.
  Path common;   // Where its objects are. It is `git_dir`, or holds it.
};

// The repository that work in `cwd` may commit to. An agent can write a .git
// file that names any directory, so one elsewhere counts only if it names the
// checkout in return, as those of linked worktrees and submodules do.
Repository FindRepository(const Policy& policy, const Path& cwd);

// Where a .git directory, link or file leads, if anywhere.
std::optional<Path> FollowDotGit(const Path& dot_git);

// The paths of the submodules in a Git directory's index, relative to its top.
// `git status` enters each, whether .gitmodules names it or not.
std::vector<Path> ListSubmodules(const Path& git_dir);

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_GIT_REPOSITORY_H_
