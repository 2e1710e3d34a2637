// What a line of the CLI says, in either format. The comments name the types of
// streaming JSON.

#ifndef SERVICE_GROK_STREAM_LINE_H_
#define SERVICE_GROK_STREAM_LINE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "grokd/v1/event.pb.h"

namespace grokd::grok {

// `text` or `thought`.
struct DeltaLine {
  bool is_thought = false;
  absl::string_view text;  // In the parser's buffer, which is padded.
};

// `tool_call`.
struct ToolCallLine {
  v1::ToolStarted started;
  // Whether the model's server runs it, in the middle of a model response.
  bool is_on_server = false;
};

// A shell command's output so far, or the end of it.
struct ShellSnapshot {
  absl::string_view byte_array;  // As JSON: "[104,105]".
  int64_t total_bytes = 0;
  bool truncated = false;
};

// A shell command that a tool call has left running.
struct BackgroundCall {
  std::string tool_call_id;
  std::string task_id;
  std::string command;
  int pid = 0;
  // Whether the agent has since read its result, or killed it.
  bool is_reported = false;
};

// `tool_call_update`.
struct ToolUpdateLine {
  enum class Status { kNone, kInProgress, kCompleted, kFailed };

  absl::string_view id;
  Status status = Status::kNone;
  std::optional<ShellSnapshot> shell;
  std::optional<int> exit_code;
  bool timed_out = false;
  std::string output;  // Left empty while in progress.
  std::vector<v1::Diff> diffs;
  std::vector<v1::Location> locations;
  v1::Search search;  // It means nothing unless the tool is a search.
  bool has_changed_plan = false;
  std::optional<BackgroundCall> background;
  std::vector<std::string> reported_tasks;  // The call told of their ends.
};

// `end` or `error`, one of which is the last line of a run that is not killed.
struct FinalLine {
  bool is_error = false;
  std::string stop_reason;
  std::string message;
  std::optional<v1::Usage> usage;
  bool usage_is_incomplete = false;
  bool reached_max_steps = false;  // A headless run has a line for this.
  std::optional<int> steps;
  std::string structured_output;  // As JSON.
  std::string structured_output_error;
};

// `available_commands`.
struct ToolListLine {
  std::vector<absl::string_view> tools;
};

// std::monostate is a line of an unknown type, or one that is not JSON.
using StreamLine =
    std::variant<std::monostate, DeltaLine, ToolCallLine, ToolUpdateLine,
                 v1::Plan, v1::Usage, v1::Notice, FinalLine, ToolListLine>;

}  // namespace grokd::grok

#endif  // SERVICE_GROK_STREAM_LINE_H_
