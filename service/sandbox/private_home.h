// The HOME of confined work. All of this blocks.

#ifndef SERVICE_SANDBOX_PRIVATE_HOME_H_
#define SERVICE_SANDBOX_PRIVATE_HOME_H_

#include <array>

#include "absl/status/status.h"
#include "service/base/files.h"
#include "service/sandbox/policy.h"

namespace grokd::sandbox {

// What a private home has a link to, in the user's. None holds a credential.
inline constexpr std::array kSharedWithHome = {
    ".agents/skills",         ".claude/CLAUDE.md", ".claude/agents",
    ".claude/commands",       ".claude/rules",     ".claude/skills",
    ".cursor/rules",          ".cursor/skills",    ".config/git/ignore",
    ".config/git/attributes", ".tool-versions"};

// The part of the user's Git configuration that the home's .gitconfig includes.
inline Path IdentityFile(const Work& work) { return work.folder / "gitconfig"; }

// The sandbox's /etc/passwd. ssh and Java, among others, take the home from
// there and not from HOME.
inline Path UsersFile(const Work& work) { return work.folder / "passwd"; }

// Makes the home if there is none, and brings those two files up to date. It
// never touches a home that exists, which the agent may have filled with links.
absl::Status PrepareHome(const Policy& policy, const Work& work);

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_PRIVATE_HOME_H_
