#include "service/grok/installation.h"

#include <unistd.h>

#include <cstdio>
#include <set>

#include "service/base/errors.h"
#include "service/base/status_macros.h"

namespace grokd::grok {
namespace {

// Replaces `path` in one step, since a turn may be using it. `make_link` is
// link or symlink.
absl::Status ReplaceLink(decltype(symlink) make_link, const Path& target,
                         const Path& path) {
  RETURN_IF_ERROR(MakePrivateDirectory(path.parent_path()));
  const Path draft = path.native() + ".new";
  unlink(draft.c_str());
  if (make_link(target.c_str(), draft.c_str()) != 0 ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    return SystemError(path.native());
  }
  return absl::OkStatus();
}

}  // namespace

// A run's file and its keeper's folder are both named after its conversation.
absl::Status PrepareScratch(const Installation& installation) {
  std::set<Path> in_use = {"bin", "gateway", "prompt", "ssh"};
  for (const Path& relay : ListDirectory(installation.Relays())) {
    in_use.insert(relay.stem());
  }
  for (const Path& entry : ListDirectory(installation.Scratch())) {
    if (!in_use.contains(entry.stem()) &&
        entry != installation.sandbox.empty_file) {
      RETURN_IF_ERROR(RemoveTree(entry));
    }
  }
  RETURN_IF_ERROR(MakePrivateDirectory(installation.Scratch()));
  if (!Exists(installation.sandbox.empty_file)) {
    RETURN_IF_ERROR(WritePrivateFile(installation.sandbox.empty_file, ""));
  }
  RETURN_IF_ERROR(sandbox::PrepareNetworkTools(installation.NetworkTools()));
  return ReplaceLink(symlink, installation.keeper.parent_path() / "grokctl",
                     installation.AgentGrokctl());
}

absl::Status LinkAgentSocket(const Installation& installation) {
  return ReplaceLink(link, installation.AgentSocket(),
                     installation.AgentSocketLink());
}

// The CLI's setting for this, `[auth] preferred_method`, is not among those
// that it takes from the environment.
void UseOnlyKey(const std::string& key, Installation& installation) {
  process::Environment& environment = installation.environment;
  environment["XAI_API_KEY"] = key;
  environment["GROK_AUTH_PATH"] = installation.Scratch() / "no-sign-in.json";
  environment.erase("GROK_AUTH");
  environment.erase("GROK_AUTH_PROVIDER_COMMAND");
}

}  // namespace grokd::grok
