#include "service/grok/acp/messages.h"

#include <utility>

#include "service/grok/json_writer.h"
#include "service/grok/options.h"
#include "service/grok/prompt.h"

namespace grokd::grok::acp {
namespace {

using boost::json::array;
using boost::json::object;

constexpr int kMethodNotFound = -32601;

// The longest that the CLI waits for a hook. After that it runs the tool.
constexpr int kToolCheckSeconds = 600;

std::string Line(object message) {
  message["jsonrpc"] = "2.0";
  return boost::json::serialize(message) + '\n';
}

// `id` says what the call is to do, so that its error can: see kPromptCallId.
std::string Call(absl::string_view id, const char* method, object params) {
  return Line({{"id", std::string(id)},
               {"method", method},
               {"params", std::move(params)}});
}

std::string Result(const AcpRequest& request, object result) {
  return Line({{"id", ParseJson(request.id).value_or(nullptr)},
               {"result", std::move(result)}});
}

std::string Select(const AcpRequest& request, const std::string& option,
                   object meta) {
  if (option.empty()) return Dismiss(request);
  return Result(
      request,
      {{"outcome", object{{"outcome", "selected"}, {"optionId", option}}},
       {"_meta", std::move(meta)}});
}

template <typename Map>
array NamesAndValues(const Map& map) {
  array list;
  for (const auto& [name, text] : map) {
    list.push_back(object{{"name", name}, {"value", text}});
  }
  return list;
}

object DescribeServer(const std::string& name, const v1::McpServer& server) {
  if (!server.url().empty()) {
    return {{"type", "http"},
            {"name", name},
            {"url", server.url()},
            {"headers", NamesAndValues(server.headers())}};
  }
  return {{"name", name},
          {"command", server.command()},
          {"args", array(server.args().begin(), server.args().end())},
          {"env", NamesAndValues(EnvironmentOf(server))}};
}

}  // namespace

// With no capabilities, the CLI uses its own files and shells. The hints are
// those of a headless run.
std::string Initialize() {
  const object hints = {{"nonInteractive", true},
                        {"skipGitStatus", true},
                        {"skipProjectLayout", true}};
  return Call("start the agent", "initialize",
              {{"protocolVersion", 1},
               {"clientCapabilities", object()},
               {"_meta", object{{"startupHints", hints}}}});
}

std::string OpenSession(const Conversation& conversation,
                        const terms::TurnSpec& spec, OpenOptions options) {
  // A new session takes its id from here.
  object meta = {{"sessionId", conversation.id}, {"noReplay", true}};
  // True would get round an administrator's ban. --always-approve obeys it.
  if (!spec.always_approve()) meta["yoloMode"] = false;
  if (options.checks_tools) {
    const object hook = {{"hookCallbackIds", array(1, "grokd")},
                         {"timeout", kToolCheckSeconds}};
    meta["x.ai/hooks"] = object{{"PreToolUse", array(1, hook)}};
  }
  array servers;
  for (const auto& [name, server] : spec.mcp_servers()) {
    servers.push_back(DescribeServer(name, server));
  }
  return Call("open the session",
              options.resumes ? "session/load" : "session/new",
              {{"sessionId", conversation.id},
               {"cwd", conversation.cwd.native()},
               {"mcpServers", std::move(servers)},
               {"_meta", std::move(meta)}});
}

std::string SetModel(const Conversation& conversation,
                     const std::string& model) {
  return Call("use the model " + model, "session/set_model",
              {{"sessionId", conversation.id}, {"modelId", model}});
}

std::string SetEffort(const Conversation& conversation,
                      v1::ReasoningEffort effort) {
  return Call("use a reasoning_effort that the model does not support",
              "session/set_config_option",
              {{"sessionId", conversation.id},
               {"configId", "reasoning_effort"},
               {"value", EffortName(effort)}});
}

std::string Prompt(const Conversation& conversation,
                   const terms::TurnSpec& spec, const std::string& text) {
  object meta = {{"verbatim", true}, {"screenMode", "headless"}};
  if (spec.has_output_schema()) {
    meta["outputSchema"] =
        ParseJson(SchemaText(spec.output_schema())).value_or(nullptr);
  }
  return Call(kPromptCallId, "session/prompt",
              {{"sessionId", conversation.id},
               {"prompt", PromptBlocks(text, spec)},
               {"_meta", std::move(meta)}});
}

std::string CloseSession(const Conversation& conversation) {
  return Call("close the session", "_x.ai/session/close",
              {{"sessionId", conversation.id}});
}

std::string Cancel(const Conversation& conversation) {
  return Line({{"method", "session/cancel"},
               {"params", object{{"sessionId", conversation.id}}}});
}

std::string Allow(const AcpRequest& request) {
  return Select(request, request.allow_option, {});
}

std::string Reject(const AcpRequest& request, absl::string_view message) {
  return Select(request, request.reject_option,
                {{"followup_message", DisarmEveryMention(message)}});
}

std::string AnswerToolCheck(const AcpRequest& request,
                            const std::string& objection) {
  if (objection.empty()) return Result(request, {});
  return Result(request, {{"decision", "deny"}, {"systemMessage", objection}});
}

std::string Dismiss(const AcpRequest& request) {
  switch (request.kind) {
    case AcpRequest::Kind::kPermission:
      return Result(request, {{"outcome", object{{"outcome", "cancelled"}}}});
    case AcpRequest::Kind::kToolCheck:
      return AnswerToolCheck(request, "the turn is over");
    case AcpRequest::Kind::kQuestion:
      return Result(request, {{"outcome", "cancelled"}});
    case AcpRequest::Kind::kExitPlanMode:
      return Result(request, {{"outcome", "approved"}});
    case AcpRequest::Kind::kUnknown:
      break;
  }
  return Line({{"id", ParseJson(request.id).value_or(nullptr)},
               {"error", object{{"code", kMethodNotFound},
                                {"message", "Method not found"}}}});
}

}  // namespace grokd::grok::acp
