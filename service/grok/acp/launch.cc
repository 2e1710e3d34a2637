#include "service/grok/acp/launch.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/digest.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/grok/config.h"
#include "service/grok/invocation.h"
#include "service/grok/json_writer.h"
#include "service/grok/options.h"

namespace grokd::grok::acp {
namespace {

constexpr const char* kConfigFile = "config.toml";

Path StandInHome(const Installation& installation,
                 const Conversation& conversation) {
  return installation.AcpFiles(conversation) / "home";
}

bool IsLink(const Path& path) {
  std::error_code error;
  return std::filesystem::is_symlink(path, error);
}

// Fills `stand_in` with a link to each entry of `home` but its config.toml.
absl::Status LinkEntries(const Path& home, const Path& stand_in) {
  for (const Path& entry : ListDirectory(stand_in)) {
    if (IsLink(entry)) unlink(entry.c_str());
  }
  for (const Path& entry : ListDirectory(home)) {
    const Path link = stand_in / entry.filename();
    if (entry.filename() == kConfigFile || entry.filename() == "grokd")
      continue;
    if (symlink(entry.c_str(), link.c_str()) != 0 && errno != EEXIST) {
      return SystemError(link.native());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ConfigAdditions> AdditionsFor(const RunContext& context) {
  const terms::TurnSpec& spec = context.spec;
  const process::Environment& environment = context.installation.environment;
  ConfigAdditions additions;
  ASSIGN_OR_RETURN(additions.allow, ExpandRules(spec.allow(), environment));
  ASSIGN_OR_RETURN(additions.deny, ExpandRules(DenyRules(spec), environment));
  if (!spec.agent().starts_with('/')) additions.agent = spec.agent();
  if (spec.access() == v1::ACCESS_READ_ONLY && !CanUseProfile(spec)) {
    // The check of each call is a hook, and the CLI's hooks fail open.
    using enum terms::Rule::Tool;
    for (const auto tool : {kBash, kEdit, kMcp, kWebFetch, kWebSearch}) {
      additions.deny.push_back({tool});
    }
  }
  return additions;
}

// The CLI reads rules only from the config.toml in its home, which other
// sessions share. A sandbox shows it another file there. An unconfined process
// gets a stand-in for the home, in which all else is a link to the real one.
absl::Status AddConfig(const RunContext& context, Invocation& run) {
  ASSIGN_OR_RETURN(const ConfigAdditions additions, AdditionsFor(context));
  if (additions.empty()) return absl::OkStatus();
  const Installation& installation = context.installation;
  const Path& home = installation.home;
  const Path stand_in = StandInHome(installation, context.conversation);
  ASSIGN_OR_RETURN(const std::string config,
                   ExtendConfig(run.config, additions));
  RETURN_IF_ERROR(MakePrivateDirectory(stand_in));
  RETURN_IF_ERROR(WritePrivateFile(stand_in / kConfigFile, config));
  if (run.sandbox) {
    run.config = stand_in / kConfigFile;
    return absl::OkStatus();
  }
  // A crash may have kept the last turn from doing this.
  SaveHomeChanges(installation, context.conversation);
  if (!Exists(installation.SharedSessions())) {
    RETURN_IF_ERROR(MakePrivateDirectory(installation.SharedSessions()));
  }
  run.command.environment["GROK_HOME"] = stand_in;
  // A sign-in is saved by a rename, and its old token is void at once.
  run.command.environment.emplace("GROK_AUTH_PATH", home / "auth.json");
  return LinkEntries(home, stand_in);
}

// It is a file, since the CLI would keep a profile that `session/new` gave it
// for all of the conversation's later turns.
absl::Status AddProfile(const RunContext& context, Invocation& run) {
  const terms::TurnSpec& spec = context.spec;
  if (spec.agent().starts_with('/')) {
    run.AddArguments({"--agent-profile=" + spec.agent()});
  }
  if (!NeedsProfile(spec) || !CanUseProfile(spec)) return absl::OkStatus();
  boost::json::object profile;
  if (spec.max_steps() > 0) profile["maxTurns"] = spec.max_steps();
  if (spec.access() == v1::ACCESS_READ_ONLY) {
    using boost::json::array;
    profile["tools"] = array(kReadOnlyTools.begin(), kReadOnlyTools.end());
    profile["disallowedTools"] = array(kMcpTools.begin(), kMcpTools.end());
  }
  const Path path =
      context.installation.AcpFiles(context.conversation) / "profile.md";
  RETURN_IF_ERROR(MakePrivateDirectory(path.parent_path()));
  RETURN_IF_ERROR(WritePrivateFile(path, AgentFile(std::move(profile))));
  run.AddArguments({"--agent-profile=" + path.native()});
  if (run.sandbox) run.sandbox->ShowReadOnly(path);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Launch> PrepareProcess(const RunContext& context,
                                      const ToolLinks& links) {
  const terms::TurnSpec& spec = context.spec;
  ASSIGN_OR_RETURN(
      Invocation run,
      BeginInvocation(context.installation, context.conversation, spec, links));
  // Without either flag, the user's config.toml would decide. Only one of the
  // two belongs to the subcommand.
  if (spec.always_approve()) {
    run.AddArguments({"agent", "--no-leader", "--always-approve"});
  } else {
    run.AddArguments({"--permission-mode=default", "agent", "--no-leader"});
  }
  if (!spec.model().empty()) run.AddArguments({"--model=" + spec.model()});
  RETURN_IF_ERROR(AddProfile(context, run));
  RETURN_IF_ERROR(AddConfig(context, run));
  run.AddArguments({"stdio"});
  run.command.is_interactive = true;
  Launch launch{.description = DescribeProcess(context),
                .resumes = run.resumes};
  ASSIGN_OR_RETURN(launch.command, std::move(run).Finish());
  return launch;
}

std::string DescribeProcess(const RunContext& context) {
  // These go with each prompt, or the service applies them. A change to any
  // other field, a new one included, needs a new process.
  terms::TurnSpec spec = context.spec;
  spec.clear_prompt();
  spec.clear_images();
  spec.clear_rules();
  spec.clear_output_schema();
  spec.clear_runtime_context();
  spec.clear_allow_slash_command();
  spec.clear_reasoning_effort();
  spec.clear_keep_warm();
  spec.clear_ask_approval();
  spec.clear_approval_timeout();
  spec.clear_timeout();
  spec.clear_idle_timeout();
  spec.clear_token_budget();
  spec.set_trust_folder(spec.trust_folder());
  // A process stays in its directory when another takes that name.
  struct stat directory{};
  stat(context.conversation.cwd.c_str(), &directory);
  spec.set_cwd(absl::StrCat(directory.st_dev, " ", directory.st_ino));
  return context.cli_version + Digest(spec);
}

void SaveHomeChanges(const Installation& installation,
                     const Conversation& conversation) {
  for (const Path& entry :
       ListDirectory(StandInHome(installation, conversation))) {
    const Path real = installation.home / entry.filename();
    // Another process may hold the real lock, or be about to rename the file.
    const bool must_stay = entry.filename() == kConfigFile ||
                           entry.extension() == ".tmp" ||
                           (entry.extension() == ".lock" && Exists(real));
    if (IsLink(entry) || must_stay) continue;
    if (std::rename(entry.c_str(), real.c_str()) == 0) {
      std::ignore = symlink(real.c_str(), entry.c_str());
    }
  }
}

}  // namespace grokd::grok::acp
