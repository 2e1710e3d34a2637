#include "service/grok/invocation.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/grok/background_tasks.h"
#include "service/grok/confinement.h"
#include "service/grok/environment.h"
#include "service/grok/model_routes.h"
#include "service/grok/repair.h"
#include "service/sandbox/git_guard.h"

namespace grokd::grok {
namespace {

// Lets the agent's tools call the service as that agent.
void GrantAccess(const Installation& installation, const std::string& token,
                 Invocation& run) {
  process::Environment& environment = run.command.environment;
  Path socket = installation.AgentSocket();
  if (run.sandbox) {
    socket = installation.AgentSocketLink();
    run.sandbox->ShowReadOnly(socket.parent_path());
    run.sandbox->ShowReadOnly(installation.AgentGrokctl());
  }
  environment["GROKD_ADDRESS"] = "unix:" + socket.native();
  environment["GROKD_TOKEN"] = token;
  if (!installation.backends.empty()) {
    environment["GROKD_BACKENDS"] = installation.backends;
  }
  std::string& path = environment["PATH"];
  path = absl::StrCat(installation.AgentGrokctl().parent_path().native(), ":",
                      path.empty() ? "/usr/local/bin:/usr/bin:/bin" : path);
}

// The shell that the CLI would choose, which must be called bash or zsh.
std::optional<Path> FindShell(process::Environment environment) {
  const std::string name =
      absl::StrContains(environment["SHELL"], "zsh") ? "zsh" : "bash";
  for (const Path& shell :
       {Path(environment["GROK_SHELL"]), Path(environment["SHELL"]),
        FindExecutable(name).value_or(Path()), Path("/bin") / name}) {
    if (shell.is_absolute() && shell.filename() == name &&
        FindExecutable(shell)) {
      return shell;
    }
  }
  return std::nullopt;
}

// Has the CLI run its commands through its keeper.
void ReplaceShell(const Installation& installation, const Path& relay,
                  Invocation& run) {
  const std::optional<Path> shell = FindShell(installation.environment);
  if (!shell) return;
  const Path folder = relay / process::kShellFolder;
  run.command.shell = *shell;
  run.command.environment["GROK_SHELL"] = folder / shell->filename();
  if (!run.sandbox) return;
  run.sandbox->ShowReadOnly(folder);
  run.sandbox->ShowReadOnly(installation.keeper);
}

// The CLI prefers a file in its directory to the agent of that name, which
// would let a checkout supply the agent, and the programs that it starts.
absl::Status CheckAgentName(const std::string& agent, const Path& cwd) {
  const Path impostor = cwd / agent;
  if (agent.starts_with('/') || !Exists(impostor) || IsDirectory(impostor)) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "the CLI would take the file ", impostor.native(),
      " for the agent; give the absolute path of the agent's file"));
}

// Puts the transcript where this run will look. Returns whether there is one.
absl::StatusOr<bool> PlaceTranscript(const Installation& installation,
                                     const Conversation& conversation,
                                     bool is_confined) {
  Path here = installation.SharedSessions();
  Path elsewhere = installation.PrivateSessions(conversation);
  if (is_confined) {
    std::swap(here, elsewhere);
    RETURN_IF_ERROR(MakePrivateDirectory(here));
  }
  if (FindTranscript(here, conversation)) return true;
  const std::optional<Path> folder = FindTranscript(elsewhere, conversation);
  if (!folder) return false;
  RETURN_IF_ERROR(MoveTranscript(*folder, here));
  return true;
}

}  // namespace

void Invocation::AddArguments(const std::vector<std::string>& arguments) {
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
}

absl::StatusOr<process::Command> Invocation::Finish() && {
  if (!sandbox) return std::move(command);
  RETURN_IF_ERROR(LinkConfig(config, command.environment["GROK_HOME"]));
  if (Exists(config)) sandbox->ShowReadOnly(config);
  return sandbox->Wrap(backend, std::move(command));
}

absl::StatusOr<Invocation> BeginInvocation(const Installation& installation,
                                           const Conversation& conversation,
                                           const terms::TurnSpec& spec,
                                           const ToolLinks& links) {
  const Path& cwd = conversation.cwd;
  const bool is_confined = sandbox::IsConfined(spec.access());
  ASSIGN_OR_RETURN(const Path program, FindProgram(installation));
  RETURN_IF_ERROR(installation.directories.Prepare(cwd));
  RETURN_IF_ERROR(CheckAgentName(spec.agent(), cwd));
  RETURN_IF_ERROR(installation.sandbox.CheckConfinable(installation.directories,
                                                       cwd, spec.access()));
  Invocation run{{.argv = {program}, .directory = cwd}};
  RETURN_IF_ERROR(RepairTranscript(installation, conversation, spec.model()));
  ASSIGN_OR_RETURN(run.resumes,
                   PlaceTranscript(installation, conversation, is_confined));
  if (const auto folder = LocateTranscript(installation, conversation)) {
    RETURN_IF_ERROR(CloseBackgroundTasks(*folder));
  }

  process::Environment& environment = run.command.environment;
  const sandbox::Work work = WorkOf(installation, conversation, spec.access());
  ASSIGN_OR_RETURN(
      environment,
      RunEnvironment(is_confined ? ConfinedVariables(installation, work)
                                 : installation.environment,
                     installation.home, spec));
  environment["PWD"] = cwd;
  if (is_confined) {
    if (!links.token.empty()) {
      RETURN_IF_ERROR(sandbox::GuardGit(installation.sandbox, work));
    }
    ASSIGN_OR_RETURN(run.sandbox, Confine(installation, program, work, spec));
    run.backend = *installation.sandbox.backend;
  }
  if (!links.token.empty() && spec.access() != v1::ACCESS_READ_ONLY) {
    GrantAccess(installation, links.token, run);
    ReplaceShell(installation, links.relay, run);
  }
  run.config = installation.home / "config.toml";
  if (is_confined) {
    RETURN_IF_ERROR(
        UseGateway(installation, conversation, spec.network(), run));
  }
  return run;
}

absl::StatusOr<Path> FindProgram(const Installation& installation) {
  if (auto path = FindExecutable(installation.program)) return *std::move(path);
  return Error(reason::kNoCli,
               absl::StrCat("the Grok CLI \"", installation.program,
                            "\" was not found; install it (npm install -g "
                            "@xai-official/grok), or start grokd with --grok"));
}

std::optional<Path> LocateTranscript(const Installation& installation,
                                     const Conversation& conversation) {
  if (auto shared =
          FindTranscript(installation.SharedSessions(), conversation)) {
    return shared;
  }
  return FindTranscript(installation.PrivateSessions(conversation),
                        conversation);
}

bool IsFirstPrompt(const Installation& installation,
                   const Conversation& conversation) {
  const std::optional<Path> folder =
      LocateTranscript(installation, conversation);
  return !folder || !HasPrompt(*folder);
}

}  // namespace grokd::grok
