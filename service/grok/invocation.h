// What the commands of both protocols have in common. All of this blocks.

#ifndef SERVICE_GROK_INVOCATION_H_
#define SERVICE_GROK_INVOCATION_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "service/grok/installation.h"
#include "service/grok/transcript.h"
#include "service/process/command.h"
#include "service/sandbox/sandbox.h"
#include "turn_spec.pb.h"

namespace grokd::grok {

// A command that runs the CLI on a conversation, while it is being built.
struct Invocation {
  void AddArguments(const std::vector<std::string>& arguments);

  // The command, in its sandbox if it has one.
  absl::StatusOr<process::Command> Finish() &&;

  process::Command command;
  std::optional<sandbox::Sandbox> sandbox;
  sandbox::Backend backend;
  bool resumes = false;  // Whether the conversation has a transcript.
  Path config;  // The config.toml that the CLI is shown. It may not exist.
};

// How an agent's tools reach the service. Both are empty if it runs no tools.
struct ToolLinks {
  std::string token;
  Path relay;  // The folder that the CLI's keeper will have.
};

// Checks the directory, repairs the transcript, puts it where the run will look
// for it, and returns a command that has no arguments yet.
absl::StatusOr<Invocation> BeginInvocation(const Installation& installation,
                                           const Conversation& conversation,
                                           const terms::TurnSpec& spec,
                                           const ToolLinks& links);

// The real path of the CLI, or an error that says how to install it.
absl::StatusOr<Path> FindProgram(const Installation& installation);

// The conversation's folder, whether its last run was confined or not.
std::optional<Path> LocateTranscript(const Installation& installation,
                                     const Conversation& conversation);

// Whether the next prompt will be the first that the model sees. A transcript
// can be there without one: the CLI saves it before it saves the prompt, which
// a stop can prevent, and it keeps a slash command from the model.
bool IsFirstPrompt(const Installation& installation,
                   const Conversation& conversation);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_INVOCATION_H_
