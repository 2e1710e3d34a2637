#include "service/grok/confinement.h"

#include <unistd.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "service/base/errors.h"
#include "service/base/status_macros.h"

namespace grokd::grok {
namespace {

// What is shown of the CLI's home. The rest is other sessions' transcripts,
// worktrees, logs and memories, the sign-in, and the tokens of MCP servers.
constexpr const char* kConfiguration[] = {"config.toml",
                                          "managed_config.toml",
                                          "requirements.toml",
                                          "trusted_folders.toml",
                                          "sandbox.toml",
                                          "lsp.json",
                                          "mcp_preferences.json",
                                          "agent_id",
                                          "AGENTS.md",
                                          "rules",
                                          "skills",
                                          "commands",
                                          "agents",
                                          "personas",
                                          "roles",
                                          "workflows",
                                          "hooks",
                                          "hooks-paths",
                                          "plugins",
                                          "installed-plugins",
                                          "bundled",
                                          "docs",
                                          "downloads"};

Path PrivateCliHome(const sandbox::Work& work) { return work.folder / "grok"; }

absl::Status Link(const Path& target, const Path& link) {
  if (symlink(target.c_str(), link.c_str()) == 0 || errno == EEXIST) {
    return absl::OkStatus();
  }
  return SystemError(link.native());
}

// The npm launcher needs the packages around it.
Path InstallationRoot(const Path& program) {
  Path root;
  for (const Path& part : program) {
    root /= part;
    if (part == "node_modules") break;
  }
  return root;
}

absl::Status AddCliHome(const Installation& installation,
                        const sandbox::Work& work, sandbox::Sandbox& sandbox) {
  const Path home = PrivateCliHome(work);
  // Subagents' worktrees last as long as the session.
  RETURN_IF_ERROR(MakePrivateDirectory(home / "worktrees"));
  sandbox.ShowReadOnly(home);
  if (work.access == v1::ACCESS_WORKSPACE) {
    sandbox.ShowWritable(home / "worktrees", home / "worktrees");
  }
  const Path sessions = installation.PrivateSessions({work.id});
  RETURN_IF_ERROR(Link(sessions, home / "sessions"));
  sandbox.ShowWritable(sessions, sessions);
  for (const Path name : kConfiguration) {
    const Path entry = installation.home / name;
    const bool is_there = Exists(entry);
    if (is_there) sandbox.ShowReadOnly(entry);
    // A run may be shown this one where the user has none.
    if (is_there || name == "config.toml") {
      RETURN_IF_ERROR(Link(entry, home / name));
    }
  }
  // The CLI unpacks programs in these. What one turn leaves there, a later one
  // with less access must not run.
  RETURN_IF_ERROR(MakePrivateDirectory(home / "vendor"));
  sandbox.Add({sandbox::Rule::Kind::kScratch, home / "vendor"});
  const Path bin = installation.home / "bin";
  RETURN_IF_ERROR(Link(bin, home / "bin"));
  if (Exists(bin / "grok")) sandbox.ShowReadOnly(bin);
  return absl::OkStatus();
}

// Shows a file that the caller or the operator has named, unless the agent
// could have put a link in its place.
void ShowNamed(const Installation& installation, const Path& path,
               const sandbox::Work& work, sandbox::Sandbox& sandbox) {
  const std::optional<Path> real = RealPath(path);
  if (!path.is_absolute() || !real || installation.sandbox.IsOffLimits(*real)) {
    return;
  }
  for (Path part = path; part != part.root_path(); part = part.parent_path()) {
    if (IsWithin(RealPath(part).value_or(part), work.cwd)) return;
  }
  std::vector<sandbox::Rule> rules;
  AddWithLink(sandbox::Rule::Kind::kReadOnly, path, rules);
  for (sandbox::Rule& rule : rules) sandbox.Add(std::move(rule));
}

}  // namespace

sandbox::Work WorkOf(const Installation& installation,
                     const Conversation& conversation, v1::Access access) {
  return {conversation.id, conversation.cwd, access,
          installation.sandbox.FolderOf(conversation.id)};
}

process::Environment ConfinedVariables(const Installation& installation,
                                       const sandbox::Work& work) {
  process::Environment variables =
      installation.sandbox.Variables(installation.environment, work.home());
  for (const auto& [name, value] : installation.environment) {
    if (name.starts_with("GROK_") || name.starts_with("XAI_") ||
        name == "RUST_LOG") {
      variables[name] = value;
    }
  }
  variables["GROK_HOME"] = PrivateCliHome(work);
  // The CLI takes hooks and MCP servers from HOME, where a turn with more
  // access may have left some.
  if (work.access == v1::ACCESS_READ_ONLY) variables["HOME"] = "/tmp";
  return variables;
}

absl::StatusOr<sandbox::Sandbox> Confine(const Installation& installation,
                                         const Path& program,
                                         const sandbox::Work& work,
                                         const terms::TurnSpec& spec) {
  ASSIGN_OR_RETURN(sandbox::Sandbox sandbox,
                   installation.sandbox.Confine(work));
  sandbox.ShowReadOnly(InstallationRoot(program));
  RETURN_IF_ERROR(AddCliHome(installation, work, sandbox));
  ShowNamed(installation, spec.agent(), work, sandbox);
  if (const auto bundle = installation.environment.find("GROK_EXTRA_CA_BUNDLE");
      bundle != installation.environment.end()) {
    ShowNamed(installation, bundle->second, work, sandbox);
  }
  return sandbox;
}

absl::Status LinkConfig(const Path& config, const Path& private_cli_home) {
  const Path link = private_cli_home / "config.toml";
  unlink(link.c_str());
  return Link(config, link);
}

}  // namespace grokd::grok
