#include "service/grok/acp/line.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "service/events/usage.h"
#include "service/grok/json.h"
#include "service/grok/line_parts.h"
#include "service/grok/tool_lines.h"

namespace grokd::grok {
namespace {

using json::ForEachField;
using json::Object;
using json::Text;
using json::Value;

// A line's method is within this many bytes of its start.
constexpr size_t kEnvelopeBytes = 80;

template <typename Visit>
void IfObject(Value value, Visit visit) {
  if (json::Is(value, json::Type::object)) visit(value.get_object().value());
}

// The text of one field. The object can then be read again, but for that field.
std::string Peek(Object& object, const char* name) {
  auto field = object[name];
  // Any other error must throw: the parser cannot be used after it.
  std::string text =
      field.error() == simdjson::NO_SUCH_FIELD ? "" : String(field.value());
  object.reset().value();
  return text;
}

StreamLine ParseChunk(Object update, bool is_thought) {
  absl::string_view text;
  ForEachField(update, [&](auto key, Value content) {
    if (key != "content") return;
    ForEachField(content, [&](auto key, Value value) {
      if (key == "text") text = Text(value);
    });
  });
  if (text.empty()) return {};
  return DeltaLine{is_thought, text};
}

// A failure that is final comes again as the prompt's error.
StreamLine ParseRetry(Object update) {
  if (Peek(update, "type") != "retrying") return {};
  v1::Notice notice;
  notice.set_kind(v1::NOTICE_KIND_RETRY);
  notice.set_message("calling the model again: " + Peek(update, "reason"));
  return notice;
}

void ParseSubagent(Object update, bool has_begun, AcpLine& line) {
  v1::Notice notice;
  notice.set_subagent_id(Peek(update, "child_session_id"));
  if (has_begun) {
    notice.set_kind(v1::NOTICE_KIND_SUBAGENT_STARTED);
    notice.set_message("a subagent began: " + Peek(update, "description"));
  } else {
    notice.set_kind(v1::NOTICE_KIND_SUBAGENT_FINISHED);
    notice.set_message("a subagent ended: " + Peek(update, "status"));
  }
  (has_begun ? line.begun_work : line.ended_work) = notice.subagent_id();
  line.content = std::move(notice);
}

StreamLine ParseTools(Object update) {
  StreamLine line;
  ForEachField(update, [&](auto key, Value value) {
    if (key != "_meta") return;
    IfObject(value, [&](Object meta) { line = ParseToolList(meta); });
  });
  return line;
}

StreamLine ParseContent(const std::string& type, Object update) {
  if (type == "agent_message_chunk") return ParseChunk(update, false);
  if (type == "agent_thought_chunk") return ParseChunk(update, true);
  if (type == "tool_call_update") return ParseToolUpdate(update);
  if (type == "tool_call") return ParseToolStart(update);
  if (type == "response_completed") return ParseUsage(update);
  if (type == "plan") return ParsePlan(update);
  if (type == "available_commands_update") return ParseTools(update);
  if (type == "retry_state") return ParseRetry(update);
  return ParseNotice(type, update);
}

void ParseUpdate(Object update, AcpLine& line) {
  const std::string type = Peek(update, "sessionUpdate");
  if (type == "subagent_spawned" || type == "subagent_finished") {
    ParseSubagent(update, type == "subagent_spawned", line);
  } else if (type == "task_backgrounded") {
    line.begun_work = Peek(update, "task_id");
  } else if (type == "task_completed") {
    line.ended_work =
        String(update.at_pointer("/task_snapshot/task_id").value());
  } else {
    line.content = ParseContent(type, update);
  }
}

// A command, an edit or an MCP call whose subject is not where it is expected
// is unknown. To grant such a tool by its name would grant all that it can do.
terms::Action ParseAction(const v1::ToolStarted& call) {
  using enum terms::Action::Kind;
  simdjson::dom::parser parser;
  const auto input = parser.parse(call.input_json());
  const auto action = [&](terms::Action::Kind kind, const char* field) {
    std::string_view subject;
    return input[field].get(subject) == simdjson::SUCCESS
               ? terms::Action{kind, std::string(subject)}
               : terms::Action();
  };
  const std::string& kind = call.kind();
  if (kind == "execute" || kind == "monitor")
    return action(kCommand, "command");
  if (kind == "edit" || kind == "write") return action(kEdit, "file_path");
  if (kind == "read") return action(kRead, "target_file");
  if (call.name() == "use_tool") return action(kMcpTool, "tool_name");
  if (call.name() == "web_fetch") return action(kFetch, "url");
  return {kTool, call.name()};
}

void ParseApproval(Object call, AcpRequest& request) {
  v1::Approval& approval = request.approval;
  // ParseToolCall reads the title too, and one parser has no room to read a
  // long text twice.
  ForEachField(call, [&](auto key, Value value) {
    if (key != "title") return;
    simdjson::dom::parser parser;
    std::string_view title;
    const absl::string_view source = json::Source(value);
    if (parser.parse(source.data(), source.size()).get(title) ==
        simdjson::SUCCESS) {
      approval.set_title(std::string(title));
    }
  });
  call.reset().value();
  v1::ToolStarted started = ParseToolCall(call);
  // A grant goes by the CLI's name for the tool, which the model cannot choose.
  request.action = ParseAction(started);
  if (started.name() == "use_tool") UnwrapMcpCall(started);
  approval.set_tool_call_id(started.tool_call_id());
  approval.set_name(started.name());
  approval.set_kind(started.kind());
  approval.set_input_json(std::move(*started.mutable_input_json()));
}

AcpRequest::Kind KindOf(absl::string_view method) {
  using enum AcpRequest::Kind;
  if (method == "session/request_permission") return kPermission;
  if (method == "_x.ai/hooks/run") return kToolCheck;
  if (method == "_x.ai/ask_user_question") return kQuestion;
  return method == "_x.ai/exit_plan_mode" ? kExitPlanMode : kUnknown;
}

// An entry of the list of sessions, which the CLI sends as each prompt begins.
void ParseSessionEntry(Value entry, AcpLine& line) {
  ForEachField(entry, [&](auto key, Value value) {
    if (key == "sessionId") line.thread_id = String(value);
    if (key == "yolo") line.approves_all = json::IsTrue(value);
  });
}

void ParseOption(Value option, AcpRequest& request) {
  std::string id;
  absl::string_view kind;
  ForEachField(option, [&](auto key, Value value) {
    if (key == "optionId") id = String(value);
    if (key == "kind") kind = Text(value);
  });
  // Of the kind "allow_once", this one also approves all that comes later.
  if (id == "enable-always-approve") return;
  if (kind == "allow_once") request.allow_option = id;
  if (kind == "reject_once") request.reject_option = id;
}

void ParseParams(Value params, AcpLine& line) {
  AcpRequest* const asked = line.request ? &*line.request : nullptr;
  ForEachField(params, [&](auto key, Value value) {
    if (key == "sessionId") line.thread_id = String(value);
    if (key == "update") {
      IfObject(value, [&](Object update) { ParseUpdate(update, line); });
    }
    if (asked != nullptr && key == "toolCall") {
      IfObject(value, [&](Object call) { ParseApproval(call, *asked); });
    }
    if (asked != nullptr && key == "toolName") asked->tool_name = String(value);
    if (key == "upserted") {
      json::ForEachElement(value,
                           [&](Value item) { ParseSessionEntry(item, line); });
    }
    if (asked != nullptr && key == "options") {
      json::ForEachElement(value,
                           [&](Value item) { ParseOption(item, *asked); });
    }
  });
}

// Here the input tokens include those of the cache.
void ParseTotals(Value totals, FinalLine& last) {
  v1::Usage usage;
  int64_t input = 0;
  ForEachField(totals, [&](auto key, Value value) {
    if (key == "inputTokens") input = Count(value);
    if (key == "outputTokens") usage.set_output_tokens(Count(value));
    if (key == "reasoningTokens") usage.set_reasoning_tokens(Count(value));
    if (key == "cachedReadTokens") {
      usage.set_cache_read_input_tokens(Count(value));
    }
    if (key == "cacheCreationTokens") {
      usage.set_cache_creation_input_tokens(Count(value));
    }
    if (key == "costUsdTicks" && json::Is(value, json::Type::number)) {
      events::SetCost(usage, Count(value));
    }
    if (key == "numTurns") last.steps = static_cast<int>(Count(value));
    if (key == "usageIsIncomplete") {
      last.usage_is_incomplete |= json::IsTrue(value);
    }
  });
  const int64_t cached =
      usage.cache_read_input_tokens() + usage.cache_creation_input_tokens();
  usage.set_input_tokens(std::max<int64_t>(input - cached, 0));
  usage.set_total_tokens(usage.input_tokens() + cached + usage.output_tokens());
  last.usage = std::move(usage);
}

FinalLine ParseResult(Value result) {
  FinalLine last;
  ForEachField(result, [&](auto key, Value value) {
    if (key == "stopReason") last.stop_reason = String(value);
    if (key != "_meta") return;
    ForEachField(value, [&](auto key, Value value) {
      if (key == "usage") ParseTotals(value, last);
      // A response that was under way is not counted.
      if (key == "cancellationCategory") {
        const absl::string_view category = Text(value);
        last.usage_is_incomplete |= category == "MidTurnAbort";
        last.reached_max_steps = category == "max_turns_reached";
      }
      if (key == "structuredOutput") {
        last.structured_output = std::string(json::Source(value));
      }
      if (key == "structuredOutputError") {
        last.structured_output_error = String(value);
      }
    });
  });
  return last;
}

// An error's `data` has what the turn had spent, if it had spent anything.
FinalLine ParseErrorData(Object data) {
  FinalLine last;
  ForEachField(data, [&](auto key, Value value) {
    if (key == "promptUsage") ParseTotals(value, last);
  });
  return last;
}

FinalLine ParseError(const std::string& call_id, Value error) {
  std::string message;
  std::string data;
  FinalLine last;
  ForEachField(error, [&](auto key, Value value) {
    if (key == "message") message = String(value);
    if (key != "data") return;
    if (json::Is(value, json::Type::string)) {
      data = String(value);
    } else {
      const absl::string_view source = json::Source(value);
      data = std::string(source);
      if (!source.empty()) last = ParseDocument(source, ParseErrorData);
    }
  });
  const bool is_set_up = !call_id.empty() && call_id != kPromptCallId;
  last.is_error = true;
  last.message = absl::StrCat(is_set_up ? "cannot " + call_id + ": " : "",
                              message, data.empty() ? "" : ": ", data);
  return last;
}

AcpLine ParseMessage(Object message) {
  AcpLine line;
  std::string method;
  std::string id;
  ForEachField(message, [&](auto key, Value value) {
    if (key == "method") method = String(value);
    if (key == "id") id = std::string(json::Source(value));
  });
  message.reset().value();
  const std::string call_id = id.empty() ? "" : Peek(message, "id");
  if (!method.empty() && !id.empty()) {
    line.request = {.id = id, .kind = KindOf(method)};
  }
  line.has_started_servers = method == "_x.ai/mcp_initialized";
  ForEachField(message, [&](auto key, Value value) {
    if (key == "params") ParseParams(value, line);
    if (key == "error") line.content = ParseError(call_id, value);
    if (key != "result") return;
    line.is_reply = call_id != kPromptCallId;
    if (!line.is_reply) line.content = ParseResult(value);
  });
  return line;
}

}  // namespace

AcpLine ParseAcpLine(absl::string_view line) {
  return ParseDocument(line, ParseMessage);
}

bool ListsServers(absl::string_view line) {
  return absl::StrContains(line.substr(0, kEnvelopeBytes),
                           R"("method":"_x.ai/mcp/servers_updated")");
}

}  // namespace grokd::grok
