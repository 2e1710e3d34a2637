#include "service/grok/headless/run.h"

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "boost/json/value_from.hpp"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/grok/instructions.h"
#include "service/grok/invocation.h"
#include "service/grok/json_writer.h"
#include "service/grok/options.h"
#include "service/grok/prompt.h"

namespace grokd::grok::headless {
namespace {

// The prompt goes on standard input, because the npm launcher passes on no
// other descriptor.
constexpr const char* kStandardInput = "/dev/stdin";

// These report success and then do nothing, in a run that exits.
constexpr absl::string_view kSchedulerTools =
    "scheduler_create,scheduler_delete,scheduler_list";

// When the CLI has waited for its background work it kills all of it, so it
// waits this much longer than the service does before it detaches the commands.
constexpr absl::Duration kTimeToDetach = absl::Seconds(2);

Path McpAgentPath(const Installation& installation,
                  const Conversation& conversation) {
  return installation.Scratch() / (conversation.id + ".md");
}

// The CLI reads a prompt file as blocks only if its name ends in ".json".
absl::StatusOr<Path> PromptPath(const Installation& installation,
                                const terms::TurnSpec& spec) {
  const bool is_json = !spec.images().empty();
  if (sandbox::IsConfined(spec.access())) {
    return Path(is_json ? "/run/prompt.json" : "/run/prompt.txt");
  }
  if (!is_json) return Path(kStandardInput);
  Path link = installation.Scratch() / "prompt.json";
  if (symlink(kStandardInput, link.c_str()) != 0 && errno != EEXIST) {
    return SystemError(link.native());
  }
  return link;
}

// All of a run's command but the flags that name its conversation.
absl::StatusOr<Invocation> Prepare(const Installation& installation,
                                   const Conversation& conversation,
                                   const terms::TurnSpec& spec,
                                   const ToolLinks& links) {
  ASSIGN_OR_RETURN(Invocation run,
                   BeginInvocation(installation, conversation, spec, links));
  ASSIGN_OR_RETURN(const Path prompt, PromptPath(installation, spec));
  // --verbatim keeps a long prompt whole. A shared leader process would run the
  // tools outside the keeper's tree.
  run.AddArguments(
      {"--output-format", "streaming-json", "--prompt-file", prompt,
       "--verbatim", "--no-leader",
       absl::StrCat("--background-wait-timeout=",
                    absl::ToInt64Seconds(installation.background_wait +
                                         kTimeToDetach))});
  ASSIGN_OR_RETURN(const std::vector<std::string> options,
                   OptionFlags(spec, installation.environment));
  run.AddArguments(options);
  std::string& input = run.command.input;
  const bool is_first_prompt = IsFirstPrompt(installation, conversation);
  input = ComposePrompt(spec, conversation.cwd, is_first_prompt,
                        is_first_prompt
                            ? ReadInstructions(installation, conversation, spec)
                            : "");
  if (!spec.images().empty()) {
    input = boost::json::serialize(PromptBlocks(input, spec));
  }
  if (run.sandbox) run.sandbox->PutInputAt(prompt);
  if (!spec.mcp_servers().empty()) {
    const Path agent = McpAgentPath(installation, conversation);
    RETURN_IF_ERROR(WritePrivateFile(agent, McpAgentFile(spec)));
    run.AddArguments({"--agent", agent});
    if (run.sandbox) run.sandbox->ShowReadOnly(agent);
  }
  return run;
}

// It cannot be spoken to, so most of a Run has nothing to do.
class HeadlessRun final : public Run {
 public:
  explicit HeadlessRun(const RunContext& context)
      : Run(context, v1::LINE_FORMAT_STREAMING_JSON) {}

  absl::StatusOr<Launch> PrepareLaunch(const ToolLinks& links) override {
    ASSIGN_OR_RETURN(Invocation run,
                     Prepare(context_.installation, context_.conversation,
                             context_.spec, links));
    // The CLI refuses a new session whose folder exists, and tries to download
    // a resumed one whose folder does not.
    run.AddArguments(
        {run.resumes ? "--resume" : "--session-id", context_.conversation.id});
    Launch launch{.resumes = run.resumes};
    ASSIGN_OR_RETURN(launch.command, std::move(run).Finish());
    return launch;
  }

  std::string PrepareReuse() override { return ""; }
  void PrepareResume(bool /*is_reused*/, bool /*resumes*/) override {}
  void Begin(Process& /*process*/) override {}
  Deadline Advance() override { return kNever; }
  std::vector<PermissionRequest> TakePermissionRequests() override {
    return {};
  }
  void Allow(const std::string& /*request_id*/) override {}
  void Deny(const std::string& /*request_id*/,
            const std::string& /*message*/) override {}
  bool IsWaiting() const override { return false; }
  bool IsOver() const override { return false; }
  Task<bool> IsReusable() override { co_return false; }
  bool MayHaveBegun() const override { return true; }

  // A command that is detached seems to end, and the CLI tells the agent so
  // unless it then exits. The stream does not say when other work has ended.
  Task<bool> WaitsOnlyForCommands() override {
    Loop& loop = context_.loop;
    if (other_work_ends_at_ == kNever) {
      const bool has_answered = co_await loop.Offload([&] {
        const std::optional<Path> folder =
            LocateTranscript(context_.installation, context_.conversation);
        return folder && HasEndedTurn(*folder);
      });
      if (!has_answered) co_return false;
      other_work_ends_at_ = loop.After(context_.installation.background_wait);
    }
    co_return loop.HasPassed(other_work_ends_at_) ||
        (!stream().has_spawned_subagent && stream().monitors.empty());
  }

  // After its final line, the CLI only saves the conversation and exits.
  bool Cancel() override {
    if (!std::exchange(is_cancelled_, true))
      was_cancelled_at_end_ = stream().is_at_end;
    return was_cancelled_at_end_;
  }

  bool WasCutShort(const process::Exit& exit) const override {
    return exit.was_cut_short && !(was_cancelled_at_end_ && stream().is_at_end);
  }

  std::optional<Ending> FindBreach(absl::string_view errors) const override {
    if (auto breach = FindForbiddenTool(context_.spec, stream())) return breach;
    return grok::FindBreach(context_.spec, stream(), errors);
  }

  bool LeftBackgroundWork(absl::string_view errors) const override {
    return absl::StrContains(errors, "killing background work");
  }

 private:
  void CleanUp() override {
    unlink(McpAgentPath(context_.installation, context_.conversation).c_str());
  }

  bool is_cancelled_ = false;
  bool was_cancelled_at_end_ = false;
  Deadline other_work_ends_at_ = kNever;
};

}  // namespace

std::unique_ptr<Run> NewRun(const RunContext& context) {
  return std::make_unique<HeadlessRun>(context);
}

// Only a run can fork, so this runs a slash command that changes nothing.
absl::StatusOr<process::Command> PrepareFork(const Installation& installation,
                                             const Conversation& conversation,
                                             v1::Access access,
                                             const std::string& fork_id) {
  terms::TurnSpec spec;
  spec.set_prompt("/context");
  spec.set_allow_slash_command(true);
  spec.set_access(access);
  spec.mutable_network()->set_mode(v1::NETWORK_MODE_NONE);
  ASSIGN_OR_RETURN(Invocation run, Prepare(installation, conversation, spec,
                                           /*links=*/{}));
  run.AddArguments(
      {"--resume", conversation.id, "--fork-session", "--session-id", fork_id});
  return std::move(run).Finish();
}

// A caller's text always follows "=", so that it cannot be taken for a flag.
absl::StatusOr<std::vector<std::string>> OptionFlags(
    const terms::TurnSpec& spec, const process::Environment& environment) {
  std::vector<std::string> flags;
  const auto add = [&](const auto&... parts) {
    flags.push_back(absl::StrCat(parts...));
  };
  // Without either, the user's config.toml would decide.
  add(spec.always_approve() ? "--always-approve" : "--permission-mode=default");
  if (!spec.model().empty()) add("--model=", spec.model());
  if (!spec.agent().empty()) add("--agent=", spec.agent());
  if (spec.max_steps() > 0) add("--max-turns=", spec.max_steps());
  if (spec.has_output_schema()) {
    add("--json-schema=", SchemaText(spec.output_schema()));
  }
  if (spec.reasoning_effort() != v1::REASONING_EFFORT_UNSPECIFIED) {
    add("--reasoning-effort=", EffortName(spec.reasoning_effort()));
  }
  ASSIGN_OR_RETURN(const auto allow, ExpandRules(spec.allow(), environment));
  ASSIGN_OR_RETURN(const auto deny, ExpandRules(DenyRules(spec), environment));
  for (const terms::Rule& rule : allow) add("--allow=", ToString(rule));
  for (const terms::Rule& rule : deny) add("--deny=", ToString(rule));
  if (spec.access() == v1::ACCESS_READ_ONLY) {
    add("--tools=", absl::StrJoin(kReadOnlyTools, ","));
    add("--disallowed-tools=", absl::StrJoin(kMcpTools, ","));
  } else {
    add("--disallowed-tools=", kSchedulerTools);
  }
  return flags;
}

std::string McpAgentFile(const terms::TurnSpec& spec) {
  using boost::json::value_from;
  boost::json::array servers;
  for (const auto& [name, server] : spec.mcp_servers()) {
    boost::json::object entry;
    if (server.url().empty()) {
      entry[name] = {{"command", server.command()},
                     {"args", boost::json::array(server.args().begin(),
                                                 server.args().end())},
                     {"env", value_from(EnvironmentOf(server))}};
    } else {
      const std::map<std::string, std::string> headers(server.headers().begin(),
                                                       server.headers().end());
      entry[name] = {{"url", server.url()}, {"headers", value_from(headers)}};
    }
    servers.push_back(std::move(entry));
  }
  return AgentFile({{"mcpServers", std::move(servers)}});
}

}  // namespace grokd::grok::headless
