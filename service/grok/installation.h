#ifndef SERVICE_GROK_INSTALLATION_H_
#define SERVICE_GROK_INSTALLATION_H_

#include <string>

#include "absl/time/time.h"
#include "service/base/files.h"
#include "service/grok/transcript.h"
#include "service/process/command.h"
#include "service/process/keeper_folders.h"
#include "service/sandbox/network.h"
#include "service/sandbox/policy.h"
#include "service/workspace/directories.h"

namespace grokd::grok {

// Where the CLI and the service keep things. Paths are real.
struct Installation {
  // Where the CLI keeps transcripts.
  Path SharedSessions() const { return home / "sessions"; }

  // What a confined turn has instead: its own transcript alone. It is
  // beside the shared one so that a transcript can be renamed between them.
  Path PrivateSessions(const Conversation& conversation) const {
    return home / "grokd" / conversation.id;
  }

  // The files that give a conversation's ACP process its options.
  Path AcpFiles(const Conversation& conversation) const {
    return home / "grokd" / (conversation.id + ".acp");
  }

  // The folders of keepers.
  Path Relays() const { return process::RelaysIn(data_dir); }
  Path Jobs() const { return data_dir / "jobs"; }

  // Files that last for one run, which can outlive the service.
  Path Scratch() const { return data_dir / "run"; }

  // What an agent's tools are given, to reach the service with.
  Path AgentSocket() const { return data_dir / "agent.sock"; }
  // A hard link to that, in a folder of its own. A sandbox that was shown the
  // socket itself would keep the old one after a restart.
  Path AgentSocketLink() const { return data_dir / "agent" / "sock"; }
  Path AgentGrokctl() const { return Scratch() / "bin" / "grokctl"; }

  // What confined work needs to reach its gateway.
  sandbox::NetworkTools NetworkTools() const {
    return {keeper, Scratch() / "ssh", Scratch() / "gateway"};
  }

  std::string program;  // A path, or a name to look for on PATH.
  Path home;            // $GROK_HOME.
  Path data_dir;
  Path keeper;  // grokd-keeper, which is also the CLI's shell.
  // Other gRPC services for agents, as grokctl reads them.
  std::string backends;
  // How long subagents and monitors get after the agent's answer, and how long
  // a server in the background may be idle.
  absl::Duration background_wait = absl::Minutes(1);
  // How long a turn goes on with no service.
  absl::Duration reattach_within = absl::Minutes(2);
  process::Environment environment;
  workspace::Directories directories;
  sandbox::Policy sandbox;
};

// Makes what Scratch always holds, and removes what is left of runs that are
// gone. Those that an earlier service handed over may be using the rest.
absl::Status PrepareScratch(const Installation& installation);

// Call it once the agents' socket exists.
absl::Status LinkAgentSocket(const Installation& installation);

// Makes every run call the model with `key`. The CLI would prefer a sign-in,
// and bill that account, so it is shown none. The saved one is left as it is.
void UseOnlyKey(const std::string& key, Installation& installation);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_INSTALLATION_H_
