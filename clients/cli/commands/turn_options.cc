#include "clients/cli/commands/turn_options.h"

#include <filesystem>
#include <functional>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "clients/cli/commands/work_options.h"
#include "clients/cli/options.h"
#include "clients/cli/output/json.h"
#include "service/base/json_syntax.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/user_input.h"

namespace grokd::cli {
namespace {

using Request = v1::RunRequest;

bool IsInlineJson(const std::string& argument) {
  return absl::StartsWith(SkipSpace(SkipByteOrderMark(argument)), "{");
}

// JSON that is given in place, or as the name of a file.
absl::StatusOr<std::string> ReadJson(const std::string& argument) {
  ASSIGN_OR_RETURN(const std::string json,
                   IsInlineJson(argument) ? argument : ReadInput(argument));
  if (IsUtf8(json)) return std::string(SkipByteOrderMark(json));
  return absl::InvalidArgumentError("is not UTF-8");
}

// An error names the file, if `json` came from one.
absl::Status CheckSyntax(const std::string& argument, const std::string& json) {
  absl::Status syntax = CheckJsonSyntax(json);
  if (syntax.ok()) return syntax;
  return absl::InvalidArgumentError(absl::StrCat(
      IsInlineJson(argument) ? "" : argument + " ", "has ", syntax.message()));
}

absl::Status SetSchema(Request& request, const std::string& argument) {
  ASSIGN_OR_RETURN(const std::string json, ReadJson(argument));
  // As text, since an object would lose the order of its properties.
  request.mutable_output_schema()->set_string_value(json);
  return CheckSyntax(argument, json);
}

absl::Status AddImage(Request& request, const std::string& path) {
  ASSIGN_OR_RETURN(*request.add_images()->mutable_data(), ReadInput(path));
  return absl::OkStatus();
}

absl::Status AddMcpServers(Request& request, const std::string& argument) {
  ASSIGN_OR_RETURN(const std::string json, ReadJson(argument));
  Request read;
  // Other programs' files have more in them, such as each server's "type".
  absl::Status status = FromJson(json, read, /*ignore_unknown_fields=*/true);
  // Only after a failure, as Protobuf forgives slips such as a trailing comma.
  if (!status.ok()) RETURN_IF_ERROR(CheckSyntax(argument, json));
  if (read.mcp_servers().empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(R"(needs {"mcpServers": {NAME: {"command" or "url"}}})",
                     status.ok() ? "" : ": ", status.message()));
  }
  for (const auto& [name, server] : read.mcp_servers()) {
    (*request.mutable_mcp_servers())[name] = server;
  }
  return status;
}

// Makes `option` take a path, or a name that does not begin with "~".
Option WithHomeExpanded(Option option) {
  option.set = [set = option.set](const std::string& text) {
    return set(ExpandHome(text));
  };
  return option;
}

// Makes `option` refuse to go with --approve, which must be listed before it.
Option UnlessApproving(const Request& request, Option option) {
  option.set = [&request, set = option.set](const std::string& text) {
    if (!request.always_approve()) return set(text);
    return absl::InvalidArgumentError("cannot go with --approve");
  };
  return option;
}

}  // namespace

std::vector<Option> TurnOptions(Request& request) {
  const auto field = [&](const char* names, const char* value, int number,
                         const char* help) {
    return Field(names, value, request, number, help);
  };
  const auto bind = [&](auto set) {
    return std::bind_front(set, std::ref(request));
  };
  std::vector<Option> options = {
      field("-m,--model", "MODEL", Request::kModelFieldNumber,
            "The model, which sticks to the session"),
      field("--effort", "LEVEL", Request::kReasoningEffortFieldNumber,
            "Reasoning"),
      field("--reset-terms", "", Request::kResetTermsFieldNumber,
            "Drop the session's restrictions, but for those given here"),
      field("--approve", "", Request::kAlwaysApproveFieldNumber,
            "Run tools without asking, as a new session does"),
      UnlessApproving(
          request, field("--no-approve", "", Request::kAlwaysApproveFieldNumber,
                         "End the turn at a tool call that needs approval")),
      UnlessApproving(request,
                      field("--ask", "", Request::kAskApprovalFieldNumber,
                            "Ask about a tool call that needs approval")),
      field("--approval-timeout", "DURATION",
            Request::kApprovalTimeoutFieldNumber,
            "Deny it if there is no answer in this time (10m)"),
      field("--allow", "RULE", Request::kAllowFieldNumber,
            "Approve calls such as 'Bash(git *)' (repeatable)"),
      field("--deny", "RULE", Request::kDenyFieldNumber,
            "Refuse such calls (repeatable)"),
      field("--trust-folder", "", Request::kTrustFolderFieldNumber,
            "Load the directory's AGENTS.md, hooks and servers"),
      field("-t,--timeout", "DURATION", Request::kTimeoutFieldNumber,
            "The longest that the turn may run (2h)"),
      field("--idle-timeout", "DURATION", Request::kIdleTimeoutFieldNumber,
            "The longest that the agent may be silent (15m)"),
      field("--keep-warm", "DURATION", Request::kKeepWarmFieldNumber,
            "Keep the CLI running this long, for the next turn"),
      field("--max-steps", "N", Request::kMaxStepsFieldNumber,
            "The most model calls"),
      field("--token-budget", "N", Request::kTokenBudgetFieldNumber,
            "End the turn once it has spent this many tokens"),
      WithHomeExpanded(
          field("--agent", "NAME", Request::kAgentFieldNumber,
                "The CLI's agent definition, by name or absolute path")),
      field("--rules", "TEXT", Request::kRulesFieldNumber,
            "Instructions to put before the prompt"),
      {"--image", "FILE", "A picture to show the model (repeatable)",
       bind(AddImage), /*repeats=*/true},
      {"--schema", "FILE|JSON", "A JSON Schema that the answer must match",
       bind(SetSchema)},
      {"--mcp", "FILE|JSON", "MCP servers, as in .mcp.json (repeatable)",
       bind(AddMcpServers), /*repeats=*/true},
      field("--allow-slash-command", "", Request::kAllowSlashCommandFieldNumber,
            "Let a prompt that begins with / be a command"),
      field("--no-runtime-context", "", Request::kRuntimeContextFieldNumber,
            "Do not tell the agent that grokd runs it"),
      field("-l,--label", "KEY=VALUE", Request::kLabelsFieldNumber,
            "Label the session (repeatable)"),
      field("--host", "HOST", Request::kHostFieldNumber,
            "In a cluster, the host for a new session"),
      field("--if-busy", "POLICY", Request::kIfBusyFieldNumber,
            "If the session is busy"),
      field("--request-id", "ID", Request::kRequestIdFieldNumber,
            "Repeating the command then gets the same turn"),
  };
  // They go after --model and --effort.
  const std::vector<Option> shared = WorkOptions(request);
  options.insert(options.begin() + 2, shared.begin(), shared.end());
  return options;
}

absl::StatusOr<std::string> AbsoluteDirectory(const std::string& path) {
  std::error_code error;
  std::string absolute =
      path.empty() ? std::filesystem::current_path(error)
                   : std::filesystem::absolute(ExpandHome(path), error);
  if (error) return absl::ErrnoToStatus(error.value(), "the current directory");
  if (IsUtf8(absolute)) return absolute;
  return absl::InvalidArgumentError("the directory's name is not UTF-8");
}

}  // namespace grokd::cli
