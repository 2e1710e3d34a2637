#include "service/grok/tool_lines.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "service/base/buffer.h"
#include "service/base/text.h"
#include "service/grok/line_parts.h"
#include "service/grok/shell_output.h"

namespace grokd::grok {
namespace {

using json::ForEachElement;
using json::ForEachField;
using json::Integer;
using json::Object;
using json::Text;
using json::Value;

// The fields of a call's input that say what the call really is.
struct Input {
  std::string mcp_tool;
  std::string mcp_arguments;
  std::string variant;
  bool is_on_server = false;
  std::string query;
};

Input ParseInput(absl::string_view text) {
  Buffer padded;
  padded.Append(text);
  return ParseDocument<Input>(padded.view(), [](Object object) {
    Input input;
    ForEachField(object, [&](auto key, Value value) {
      if (key == "tool_name") input.mcp_tool = String(value);
      if (key == "variant") input.variant = String(value);
      if (key == "backend") input.is_on_server = json::IsTrue(value);
      if (key == "query") input.query = String(value);
      if (key == "tool_input") {
        input.mcp_arguments = std::string(json::Source(value));
      }
    });
    return input;
  });
}

// ACP's own fields have a title for people, and few kinds.
void ParseToolMeta(Value meta, v1::ToolStarted& call) {
  ForEachField(meta, [&](auto key, Value tool) {
    if (key != "x.ai/tool") return;
    ForEachField(tool, [&](auto key, Value value) {
      if (key == "name") call.set_name(String(value));
      if (key == "kind") call.set_kind(String(value));
    });
  });
}

// The line of each place at which an edit replaced its text.
std::vector<int> ParseEditedLines(Value meta) {
  std::vector<int> lines;
  ForEachField(meta, [&](auto key, Value details) {
    if (key != "details") return;
    ForEachElement(details, [&](Value detail) {
      ForEachField(detail, [&](auto key, Value value) {
        if (key == "new_line") lines.push_back(static_cast<int>(Count(value)));
      });
    });
  });
  return lines;
}

// The CLI gives one diff for a replace_all, however many places it changed.
void AddDiffs(const v1::Diff& diff, const std::vector<int>& lines,
              ToolUpdateLine& update) {
  constexpr size_t kMaxRepeatedBytes = 16 << 20;
  if (lines.size() <= 1 ||
      lines.size() * diff.ByteSizeLong() > kMaxRepeatedBytes) {
    update.diffs.push_back(diff);
    return;
  }
  for (const int line : lines) {
    update.diffs.push_back(diff);
    v1::Location& location = update.locations.emplace_back();
    location.set_path(diff.path());
    location.set_line(line);
  }
}

void ParseContent(Value item, ToolUpdateLine& update) {
  bool is_diff = false;
  v1::Diff diff;
  std::vector<int> lines;
  ForEachField(item, [&](auto key, Value value) {
    if (key == "type") is_diff = Text(value) == "diff";
    if (key == "path") diff.set_path(String(value));
    if (key == "oldText") diff.set_old_text(String(value));
    if (key == "newText") diff.set_new_text(String(value));
    if (key == "_meta") lines = ParseEditedLines(value);
    if (key != "content") return;
    ForEachField(value, [&](auto key, Value value) {
      if (key == "text") absl::StrAppend(&update.output, Text(value));
    });
  });
  if (is_diff) AddDiffs(diff, lines, update);
}

v1::Location ParseLocation(Value item) {
  v1::Location location;
  ForEachField(item, [&](auto key, Value value) {
    if (key == "path") location.set_path(String(value));
    if (key == "line") location.set_line(static_cast<int>(Count(value)));
  });
  return location;
}

// A web search on the server searches, opens a page, or finds text in one.
void ParseSearchAction(Value action, v1::Search& search) {
  ForEachField(action, [&](auto key, Value value) {
    if (key == "query" || key == "pattern") search.set_query(String(value));
    if (key == "url") search.add_sources(String(value));
    if (key != "sources") return;
    ForEachElement(value, [&](Value source) {
      ForEachField(source, [&](auto key, Value value) {
        if (key == "url") search.add_sources(String(value));
      });
    });
  });
}

// The server's web search has an `action`, its search of X an `input`, and the
// CLI's own web search the others.
template <typename Key>
void ParseSearchField(Key key, Value& value, v1::Search& search) {
  if (key == "action") ParseSearchAction(value, search);
  if (key == "query") search.set_query(String(value));
  if (key == "citations") {
    ForEachElement(value, [&](Value url) { search.add_sources(String(url)); });
  }
  if (key == "input") {
    const absl::string_view input = Text(value);
    const std::string query = ParseInput(input).query;
    search.set_query(query.empty() ? std::string(input) : query);
  }
}

// The text inside a result that the CLI has tagged with its variant. It may be
// the state of a background task, or of several, or the outcome of killing one.
std::string ParseTaggedOutput(Value tagged, ToolUpdateLine& update) {
  std::string output;
  std::string task_id;
  bool is_running = false;
  ForEachField(tagged, [&](auto key, Value value) {
    if (key == "task_id") task_id = String(value);
    if (key == "status") is_running = Text(value) == "running";
    if (key == "results") {
      ForEachElement(value, [&](Value result) {
        ForEachField(result, [&](auto key, Value value) {
          if (key == "task_id") update.reported_tasks.push_back(String(value));
          if (key == "status" && Text(value) == "running" &&
              !update.reported_tasks.empty()) {
            update.reported_tasks.pop_back();
          }
        });
      });
    }
    if (key == "content" || key == "output" || key == "OkayOutput" ||
        key == "Error") {
      output = String(value);
    }
  });
  if (!task_id.empty() && !is_running) update.reported_tasks.push_back(task_id);
  return output;
}

// Returns the output of a tool that keeps it here and not in `content`.
std::string ParseRawOutput(Value raw_output, ToolUpdateLine& update) {
  absl::string_view type;
  ShellSnapshot shell;
  std::optional<int64_t> exit_code;
  std::string output;
  BackgroundCall background;
  ForEachField(raw_output, [&](auto key, Value value) {
    if (key == "type") type = Text(value);
    if (type == "BackgroundTaskStarted") {
      if (key == "task_id") background.task_id = String(value);
      if (key == "command") background.command = String(value);
      if (key == "pid") background.pid = static_cast<int>(Count(value));
    }
    if (key == "Content" || key == "Result" || key == "MultiResult" ||
        (key == "output" && json::Is(value, json::Type::object))) {
      output = ParseTaggedOutput(value, update);
    } else if (key == "output") {
      shell.byte_array = json::Source(value);
    }
    if (key == "content") output = String(value);
    if (key == "total_bytes") shell.total_bytes = Count(value);
    if (key == "truncated") shell.truncated = json::IsTrue(value);
    if (key == "timed_out") update.timed_out = json::IsTrue(value);
    if (key == "exit_code") exit_code = Integer(value);
    if (key == "stdout") output = ToUtf8(DecodeBytes(json::Source(value)));
    ParseSearchField(key, value, update.search);
  });
  update.has_changed_plan = type == "Todo";
  if (!background.task_id.empty()) update.background = std::move(background);
  // Only a shell's exit code counts: grep's is 1 when nothing matches.
  if (type == "Bash") {
    update.shell = shell;
    update.exit_code = exit_code;
  }
  return output;
}

ToolUpdateLine::Status ToStatus(absl::string_view status) {
  using enum ToolUpdateLine::Status;
  if (status == "in_progress") return kInProgress;
  if (status == "completed") return kCompleted;
  return status == "failed" ? kFailed : kNone;
}

}  // namespace

v1::ToolStarted ParseToolCall(Object line) {
  v1::ToolStarted call;
  ForEachField(line, [&](auto key, Value value) {
    if (key == "toolCallId") call.set_tool_call_id(String(value));
    if (key == "toolName") call.set_name(String(value));
    if (key == "title" && call.name().empty()) call.set_name(String(value));
    if (key == "kind") call.set_kind(String(value));
    if (key == "rawInput") {
      call.set_input_json(std::string(json::Source(value)));
    }
    if (key == "_meta") ParseToolMeta(value, call);
  });
  return call;
}

void UnwrapMcpCall(v1::ToolStarted& call) {
  Input input = ParseInput(call.input_json());
  // The model chooses the name, and must not pass for a tool of the CLI.
  if (!absl::StrContains(input.mcp_tool, "__")) return;
  call.set_name(std::move(input.mcp_tool));
  call.set_input_json(std::move(input.mcp_arguments));
}

ToolCallLine ParseToolStart(Object line) {
  ToolCallLine call{ParseToolCall(line)};
  v1::ToolStarted& started = call.started;
  if (started.name() == "use_tool") {
    UnwrapMcpCall(started);
  } else if (absl::EndsWith(started.name(), " search:")) {
    const Input input = ParseInput(started.input_json());
    call.is_on_server = input.is_on_server;
    if (input.variant == "WebSearch") started.set_name("web_search");
    if (input.variant == "XSearch") started.set_name("x_search");
  }
  return call;
}

ToolUpdateLine ParseToolUpdate(Object line) {
  ToolUpdateLine update;
  std::string raw_output;
  ForEachField(line, [&](auto key, Value value) {
    if (key == "toolCallId") update.id = Text(value);
    if (key == "status") update.status = ToStatus(Text(value));
    if (key == "rawOutput") raw_output = ParseRawOutput(value, update);
    if (key == "content" &&
        update.status != ToolUpdateLine::Status::kInProgress) {
      ForEachElement(value, [&](Value item) { ParseContent(item, update); });
    }
    if (key != "locations") return;
    ForEachElement(value, [&](Value item) {
      update.locations.push_back(ParseLocation(item));
    });
  });
  if (!raw_output.empty()) update.output = std::move(raw_output);
  return update;
}

}  // namespace grokd::grok
