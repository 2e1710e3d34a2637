#ifndef CLIENTS_CLI_OUTPUT_TRANSCRIPT_H_
#define CLIENTS_CLI_OUTPUT_TRANSCRIPT_H_

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "clients/cli/output/output.h"
#include "clients/cli/output/safe_text.h"
#include "clients/cli/output/table.h"
#include "grokd/event_stream.h"

namespace grokd::cli {

// Shows a session's events to a person. On a terminal, a line under them says
// what the agent is doing and for how long the turn has run.
//
// Nothing else may use `out` while it lives.
class Transcript {
 public:
  struct Options {
    // Each turn's prompt and error, which `run` has no need to repeat.
    bool shows_history = false;
    bool shows_thoughts = false;
    // Set once the turn has been asked to stop.
    std::stop_token stopping;
    // Takes over the terminal for a request, which is otherwise only shown.
    std::function<void(const v1::Approval&)> ask;
    // Reports a notice of lost work, which is otherwise only shown.
    std::function<void(const v1::Notice&)> warn;
    // Whether the stream goes on through the wake-ups of a turn's jobs.
    bool awaits_jobs = false;
  };

  Transcript(Output& out, Options options);
  ~Transcript();

  // Shows the stream's events until it ends, and returns its status. Text that
  // the model retracts is left out, or marked as void if it is already printed.
  absl::Status Show(EventStream& events);

 private:
  // Blocks of different kinds have a blank line between them.
  enum class Block {
    kNone,
    kPrompt,
    kThought,
    kText,
    kTools,
    kAnswer,
    kSummary,
    kGoal
  };

  void Show(const v1::Event& event);
  void ShowAside(const Cell& line);
  void ShowNotice(const v1::Notice& notice);
  void ShowApproval(const v1::Approval& approval);
  void ShowPrompt(const std::string& prompt);
  void ShowMessage(const v1::MessageComplete& message);
  void ShowRetraction();
  void ShowDelta(Block kind, const std::string& text);
  void BeginCall(const v1::ToolStarted& call);
  void ShowPlan(const v1::Plan& plan);
  void ShowGoal(const std::vector<Cell>& lines);
  void ShowCall(const v1::ToolStarted& call);
  void ShowCallEnd(const v1::ToolFinished& end);
  void ShowIndented(const std::vector<Cell>& lines);
  void ShowEnd(const v1::Turn& turn);
  void Begin(Block block);
  void Tick(const std::stop_token& stop);

  Output& out_;
  const Options options_;

  std::mutex mutex_;  // Guards `out_` and what follows.
  Block block_ = Block::kNone;
  ControlFilter filter_;
  bool has_had_deltas_ = false;       // In this model response.
  bool has_printed_message_ = false;  // Any of this model response.
  std::string said_;                  // The text since the last tool call.
  std::map<std::string, v1::ToolStarted> open_calls_;
  bool awaits_plan_ = false;
  std::string last_call_id_;  // That of the heading that is lowest on screen.
  std::string activity_;      // Empty between turns.
  absl::Time since_;
  v1::Goal goal_;  // As it was last shown.

  std::condition_variable_any never_;
  std::jthread ticker_;
};

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_OUTPUT_TRANSCRIPT_H_
