#ifndef SERVICE_GROK_TRANSLATOR_H_
#define SERVICE_GROK_TRANSLATOR_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "service/base/buffer.h"
#include "service/events/batch.h"
#include "service/grok/acp/line.h"
#include "service/grok/answer.h"
#include "service/grok/line_splitter.h"
#include "service/grok/stream_line.h"
#include "service/grok/tool_calls.h"

namespace grokd::grok {

// What a stream has said of its turn as a whole.
struct StreamSummary {
  std::optional<FinalLine> final_line;
  // Whether nothing has followed `final_line`.
  bool is_at_end = false;
  bool reached_max_steps = false;
  // The number of model responses, and their tokens.
  int responses = 0;
  v1::Usage usage;
  // Every tool that the CLI has said that it has. Unset until it has said.
  std::optional<std::set<std::string>> tools;
  // The text of the latest model response, unless tool calls followed it.
  std::string last_response;
  // The latest response with a search on the server, on the same condition.
  SearchedResponse searched;
  // Whether the CLI called the model to compact a conversation.
  bool has_compacted = false;
  std::string last_tool_failure;
  // What failed tools said of files that were missing or read-only.
  std::vector<std::string> file_errors;
  std::vector<BackgroundCall> background_calls;
  // The inputs of the calls that began monitors, which are commands too.
  std::vector<std::string> monitors;
  bool has_spawned_subagent = false;
  bool has_called_tools = false;
};

// What ACP lines have told their client, beyond events.
struct AcpState {
  size_t replies = 0;  // To calls other than the prompt.
  int steps = 0;       // The model's responses, less those to subagents.
  bool approves_all = false;
  bool has_started_servers = false;
  // Background commands and subagents that have not ended.
  std::set<std::string> open_work;
  // Whether the turn began anything that may wake the agent with no prompt.
  bool may_wake = false;
  bool has_scheduled = false;
};

// Turns one run's standard output into events: every line as it is, and after
// each the typed events that it causes.
//
// It is pure. It does no I/O and reads no clock, no input is an error, and how
// the bytes are divided among calls makes no difference to the events. The time
// between calls matters only to ReleaseMessage.
class Translator {
 public:
  explicit Translator(int turn, size_t max_line_bytes = kMaxLineBytes)
      : turn_(turn), splitter_(max_line_bytes) {}

  // For a turn in `format`, of the conversation that the CLI calls `thread_id`.
  // Its caller must call ReleaseMessage after Finish.
  Translator(int turn, v1::LineFormat format, std::string thread_id)
      : turn_(turn),
        is_acp_(format == v1::LINE_FORMAT_ACP),
        watches_pauses_(!is_acp_),
        thread_id_(std::move(thread_id)) {}

  void Feed(absl::string_view bytes, absl::Time now, events::Batch& out);

  // Ends the stream: completes an open message and finishes open tool calls.
  void Finish(absl::Time now, events::Batch& out);

  // A headless stream does not mark a retry: the text pauses and starts again.
  // So a message that paused is completed only when more of the turn follows,
  // or else here, where the transcript's `answer` can tell. If that is only the
  // end of the message, this retracts the message and gives the answer anew.
  std::vector<v1::Event> ReleaseMessage(absl::string_view answer);

  // For a stream that is taken up again, some way back: drops the next `count`
  // lines, which have been fed before.
  void SkipLines(int64_t count) { lines_to_skip_ = count; }
  // How many lines have become events, up to where the stream now is.
  int64_t lines() const { return lines_ - lines_to_skip_; }

  const StreamSummary& summary() const { return summary_; }
  const AcpState& acp() const { return acp_; }
  std::vector<AcpRequest> TakeAcpRequests() {
    return std::exchange(acp_requests_, {});
  }
  bool is_mid_line() const { return splitter_.is_mid_line(); }

 private:
  void Begin(absl::Time now, events::Batch& out);
  void OnLines(absl::string_view lines, size_t dropped_bytes);
  // Returns the size of the line, with its newline.
  size_t OnFirstLine(absl::string_view lines);
  void CountLine();
  absl::string_view Skip(absl::string_view lines);
  void OnAcpLines(absl::string_view lines);
  void Track(AcpLine& line);
  void OnSubagent(const std::string& id, StreamLine line);
  void CompleteMessageOf(const std::string& subagent_id,
                         bool retracted = false);

  void On(std::monostate /*unknown*/) {}
  void On(DeltaLine delta);
  void On(ToolCallLine call);
  void On(ToolUpdateLine update);
  void On(v1::Plan plan);
  void On(v1::Usage usage);
  void On(v1::Notice notice);
  void On(FinalLine last);
  void On(ToolListLine list);

  void StartCall(v1::ToolStarted started);
  void UpdateCall(ToolUpdateLine update);
  void CountResponse(v1::Usage usage);
  void AddNotice(v1::Notice notice);
  void CompleteMessage(bool retracted = false);
  void HoldMessage();
  void CompleteHeldMessage();

  const int turn_;
  const bool is_acp_ = false;
  const bool watches_pauses_ = false;
  const std::string thread_id_;
  LineSplitter splitter_;
  int64_t lines_ = 0;
  int64_t lines_to_skip_ = 0;
  absl::Time last_line_at_;
  ToolCalls tool_calls_;
  Buffer text_;
  Buffer thought_;
  bool has_paused_ = false;  // Of the message in `text_` and `thought_`.
  std::optional<v1::MessageComplete> held_message_;
  // Whether the server has searched during the response that is under way.
  bool has_searched_ = false;
  // Tool calls that have changed the plan, and whose `plan` line is yet to
  // come.
  int plans_due_ = 0;
  std::vector<std::string> last_tool_list_;
  StreamSummary summary_;
  AcpState acp_;
  std::vector<AcpRequest> acp_requests_;
  std::map<std::string, v1::MessageComplete> subagent_messages_;

  // The arguments of the call in progress.
  absl::Time now_;
  events::Batch* out_ = nullptr;
};

}  // namespace grokd::grok

#endif  // SERVICE_GROK_TRANSLATOR_H_
