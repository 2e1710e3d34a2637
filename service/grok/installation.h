#ifndef SERVICE_GROK_INSTALLATION_H_
#define SERVICE_GROK_INSTALLATION_H_

#include <string>

#include "absl/time/time.h"
#include "service/base/files.h"
#include "service/grok/transcript.h"
#include "service/process/command.h"
#include "service/sandbox/policy.h"
#include "service/workspace/directories.h"

namespace grokd::grok {

// Where the CLI and the service keep things. Paths are real.
struct Installation {
  // Where the CLI keeps transcripts.
  Path SharedSessions() const { return home / "sessions"; }

  // What a confined turn sees there instead: its own transcript alone. It is
  // beside the shared one so that a transcript can be renamed between them.
  Path PrivateSessions(const Conversation& conversation) const {
    return home / "grokd" / conversation.id;
  }

  // The files that give a conversation's ACP process its options.
  Path AcpFiles(const Conversation& conversation) const {
    return home / "grokd" / (conversation.id + ".acp");
  }

  // Files that last for one run.
  Path Scratch() const { return data_dir / "run"; }

  // What an agent's tools are given, to reach the service with.
  Path AgentSocket() const { return data_dir / "agent.sock"; }
  Path AgentGrokctl() const { return Scratch() / "bin" / "grokctl"; }

  std::string program;  // A path, or a name to look for on PATH.
  Path home;            // $GROK_HOME.
  Path data_dir;
  // Other gRPC services for agents, as grokctl reads them.
  std::string backends;
  // How long the CLI waits for its own background work before it kills it.
  absl::Duration background_wait = absl::Minutes(1);
  process::Environment environment;
  workspace::Directories directories;
  sandbox::Policy sandbox;
};

// Makes every run call the model with `key`. The CLI would prefer a sign-in,
// and bill that account, so it is shown none. The saved one is left as it is.
void UseOnlyKey(const std::string& key, Installation& installation);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_INSTALLATION_H_
