#include "clients/cli/output/transcript.h"

#include <array>
#include <chrono>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "clients/cli/approval_prompt.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/goal_text.h"
#include "clients/cli/output/job_text.h"
#include "clients/cli/output/schedule_text.h"
#include "clients/cli/output/tool_text.h"
#include "clients/cli/output/turn_text.h"
#include "service/base/times.h"

namespace grokd::cli {
namespace {

constexpr std::chrono::milliseconds kFrameTime(100);
constexpr std::array kFrames = {"⠋", "⠙", "⠹", "⠸", "⠼",
                                "⠴", "⠦", "⠧", "⠇", "⠏"};
constexpr absl::string_view kIndent = "    ";

// Whether `event` can come between a message's first delta and its end.
bool MayPrecedeRetraction(const v1::Event& event) {
  return event.has_text_delta() || event.has_thought_delta() ||
         event.has_notice() || event.has_usage() ||
         event.line_case() != v1::Event::LINE_NOT_SET;
}

// Removes the deltas that `message` joins. `events` has no earlier message's.
void DropDeltasOf(const v1::MessageComplete& message,
                  std::vector<v1::Event>& events) {
  const std::string& speaker = message.subagent_id();
  std::erase_if(events, [&](const v1::Event& event) {
    const v1::Delta& delta =
        event.has_text_delta() ? event.text_delta() : event.thought_delta();
    return (event.has_text_delta() || event.has_thought_delta()) &&
           delta.subagent_id() == speaker;
  });
}

}  // namespace

Transcript::Transcript(Output& out, Options options)
    : out_(out), options_(std::move(options)) {
  if (!out.is_terminal()) return;
  ticker_ = std::jthread([this](const std::stop_token& stop) { Tick(stop); });
}

Transcript::~Transcript() {
  ticker_ = {};
  out_.EraseTransient();
  out_.EndLine();
}

absl::Status Transcript::Show(EventStream& events) {
  // Deltas are held while more events have already arrived, so that a replay
  // does not print text whose retraction is next.
  std::vector<v1::Event> held;
  const auto show_held = [&] {
    const std::scoped_lock lock(mutex_);
    for (const v1::Event& event : held) Show(event);
    held.clear();
    if (!events.has_backlog()) out_.Flush();
  };
  for (const v1::Event& event : events) {
    if (event.message_complete().retracted()) {
      DropDeltasOf(event.message_complete(), held);
    }
    held.push_back(event);
    if (!events.has_backlog() || !MayPrecedeRetraction(event)) show_held();
  }
  show_held();
  return events.status();
}

void Transcript::Show(const v1::Event& event) {
  switch (event.kind_case()) {
    case v1::Event::kTurnQueued:
      if (!activity_.empty()) return;  // It waits for the turn on show.
      activity_ = "queued";
      since_ = FromProto(event.time());
      return;
    case v1::Event::kTurnStarted:
      activity_ = "working";
      since_ = FromProto(event.time());
      return ShowPrompt(event.turn_started().prompt());
    case v1::Event::kTextDelta:
      has_had_deltas_ = true;
      return ShowDelta(Block::kText, event.text_delta().text());
    case v1::Event::kThoughtDelta:
      has_had_deltas_ = true;
      return ShowDelta(Block::kThought, event.thought_delta().text());
    case v1::Event::kMessageComplete:
      return ShowMessage(event.message_complete());
    case v1::Event::kToolStarted:
      return BeginCall(event.tool_started());
    case v1::Event::kToolFinished:
      return ShowCallEnd(event.tool_finished());
    case v1::Event::kPlan:
      return ShowPlan(event.plan());
    case v1::Event::kNotice:
      return ShowNotice(event.notice());
    case v1::Event::kCommandFinished:
      return ShowAside(DescribeEnd(event.command_finished()));
    case v1::Event::kApprovalRequested:
      return ShowApproval(event.approval_requested());
    case v1::Event::kJobStarted:
      return ShowAside(DescribeJobEvent(out_, event.job_started()));
    case v1::Event::kJobFinished:
      return ShowAside(DescribeJobEvent(out_, event.job_finished()));
    case v1::Event::kReminderDue:
      return ShowAside({DescribeReminder(event.reminder_due()), Style::kBold});
    case v1::Event::kTurnFinished:
      return ShowEnd(event.turn_finished());
    case v1::Event::kGoalChanged:
      ShowGoal(DescribeChange(goal_, event.goal_changed()));
      goal_ = event.goal_changed();
      return;
    case v1::Event::kGoalCleared:
      return ShowGoal({{"Goal cleared"}});
    default:
      if (!event.has_raw() && !event.has_raw_bytes()) return;
      out_.EndLine();
      return out_.Line(event.has_raw() ? event.raw() : event.raw_bytes());
  }
}

void Transcript::ShowAside(const Cell& line) {
  Begin(Block::kTools);
  last_call_id_.clear();
  out_.Line(line.text, line.style);
}

void Transcript::ShowNotice(const v1::Notice& notice) {
  // The turn's end reports an error.
  if (notice.kind() == v1::NOTICE_KIND_ERROR) return;
  if (!options_.warn || !TellsOfLostWork(notice)) {
    return ShowAside({"! " + OneLine(notice.message()), Style::kYellow});
  }
  Begin(Block::kTools);
  last_call_id_.clear();
  out_.EraseTransient();
  options_.warn(notice);
}

void Transcript::ShowApproval(const v1::Approval& approval) {
  if (!options_.ask) {
    return ShowAside(
        {absl::StrCat("? ", approval.approval_id(),
                      " needs approval: ", DescribeApproval(approval)),
         Style::kYellow});
  }
  Begin(Block::kTools);
  out_.EraseTransient();
  out_.Flush();
  options_.ask(approval);
}

void Transcript::ShowPrompt(const std::string& prompt) {
  if (!options_.shows_history) return;
  Begin(Block::kPrompt);
  for (const absl::string_view line :
       absl::StrSplit(absl::StripAsciiWhitespace(prompt), '\n')) {
    out_.Line(absl::StrCat("> ", line), Style::kBold);
  }
}

void Transcript::ShowMessage(const v1::MessageComplete& message) {
  if (message.retracted()) {
    ShowRetraction();
  } else if (!has_had_deltas_) {
    ShowDelta(Block::kThought, message.thought());
    ShowDelta(Block::kText, message.text());
  }
  has_had_deltas_ = false;
  has_printed_message_ = false;
  filter_ = {};
  out_.EndLine();
}

void Transcript::ShowRetraction() {
  if (!has_printed_message_) return;
  said_.clear();
  ShowAside(
      {"! Disregard the text above: that model call failed, and is made again.",
       Style::kYellow});
}

void Transcript::ShowDelta(Block kind, const std::string& text) {
  if (text.empty()) return;
  const bool is_thought = kind == Block::kThought;
  if (is_thought && !options_.shows_thoughts) return;
  if (!is_thought) said_ += text;
  if (block_ != kind) {
    if (absl::StripAsciiWhitespace(text).empty()) return;
    Begin(kind);
  }
  has_printed_message_ = true;
  out_.Print(filter_.Filter(text), is_thought ? Style::kDim : Style::kPlain);
}

void Transcript::BeginCall(const v1::ToolStarted& call) {
  open_calls_[call.tool_call_id()] = call;
  said_.clear();
  if (call.kind() == "plan") {
    awaits_plan_ = true;
  } else {
    ShowCall(call);
  }
}

// The CLI also ticks items off by itself after the answer, which is no news.
void Transcript::ShowPlan(const v1::Plan& plan) {
  if (!std::exchange(awaits_plan_, false)) return;
  Begin(Block::kTools);
  last_call_id_.clear();
  out_.Line("• plan", Style::kCyan);
  ShowIndented(DescribePlan(plan));
}

void Transcript::ShowGoal(const std::vector<Cell>& lines) {
  if (lines.empty()) return;
  Begin(Block::kGoal);
  for (const Cell& line : lines) out_.Line(line.text, line.style);
}

void Transcript::ShowCall(const v1::ToolStarted& call) {
  Begin(Block::kTools);
  last_call_id_ = call.tool_call_id();
  const std::string name =
      call.kind() == "execute" ? "$ " : "• " + OneLine(call.name()) + " ";
  out_.Print(name, Style::kCyan);
  const size_t room = std::max(out_.columns(), Width(name) + 1) - Width(name);
  out_.Line(Clip(OneLine(SubjectOf(call)), room));
}

void Transcript::ShowCallEnd(const v1::ToolFinished& end) {
  const auto call = open_calls_.extract(end.tool_call_id());
  const std::vector<Cell> lines = DescribeEnd(end);
  if (lines.empty()) return;
  if (call && last_call_id_ != end.tool_call_id()) ShowCall(call.mapped());
  Begin(Block::kTools);
  ShowIndented(lines);
}

void Transcript::ShowIndented(const std::vector<Cell>& lines) {
  for (const Cell& line : lines) {
    PrintClipped(out_, {absl::StrCat(kIndent, line.text), line.style});
  }
}

void Transcript::ShowEnd(const v1::Turn& turn) {
  // The deltas need not add up to the answer, as when a model call is retried.
  if (!absl::StrContains(said_, absl::StripAsciiWhitespace(turn.result()))) {
    Begin(Block::kAnswer);
    out_.Print(turn.result());
  }
  Begin(Block::kSummary);
  PrintSummary(out_, turn);
  if (options_.shows_history && turn.has_error()) {
    out_.Line(turn.error().message(), Style::kRed);
  }
  // A turn that was stopped in the queue ends in the middle of another.
  if (!turn.has_start_time() && activity_ != "queued") return;
  said_.clear();
  activity_ =
      options_.awaits_jobs && AwaitsJobs(turn) ? "waiting for jobs" : "";
  has_had_deltas_ = false;
  has_printed_message_ = false;
}

void Transcript::Begin(Block block) {
  out_.EndLine();
  if (block_ == block) return;
  if (block_ != Block::kNone) out_.Line();
  if (block != Block::kTools) last_call_id_.clear();
  block_ = block;
  filter_ = {};
}

void Transcript::Tick(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (size_t frame = 0; !stop.stop_requested(); ++frame) {
    if (!activity_.empty() && options_.stopping.stop_requested()) {
      out_.EndLine();
      out_.ShowTransient("stopping; press Ctrl-C again to leave now");
    } else if (!activity_.empty()) {
      out_.ShowTransient(absl::StrCat(kFrames[frame % kFrames.size()], " ",
                                      activity_, " · ",
                                      FormatElapsed(absl::Now() - since_)));
    }
    never_.wait_for(lock, stop, kFrameTime, [] { return false; });
  }
}

}  // namespace grokd::cli
