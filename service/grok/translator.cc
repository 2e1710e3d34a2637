#include "service/grok/translator.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <variant>

#include "absl/functional/bind_front.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/base/text.h"
#include "service/events/life_cycle.h"
#include "service/events/usage.h"
#include "service/grok/headless/delta_run.h"
#include "service/grok/headless/line.h"

namespace grokd::grok {
namespace {

// A response that never ends is completed in pieces of this size.
constexpr size_t kMaxMessageBytes = 64 << 20;

// The buffer of an ordinary message is kept for the next.
constexpr size_t kMaxKeptBytes = 64 << 10;

// The CLI waits some two seconds before it calls the model again.
constexpr absl::Duration kShortestRetryPause = absl::Seconds(1);

void Reset(Buffer& message) {
  if (message.size() > kMaxKeptBytes) message = Buffer();
  message.Clear();
}

v1::Notice MaxStepsNotice() {
  return events::NoticeEvent(v1::NOTICE_KIND_MAX_STEPS,
                             "the agent reached its limit of steps")
      .notice();
}

int FieldOf(DeltaLine delta) {
  return delta.is_thought ? v1::Event::kThoughtDeltaFieldNumber
                          : v1::Event::kTextDeltaFieldNumber;
}

}  // namespace

void Translator::Feed(absl::string_view bytes, absl::Time now,
                      events::Batch& out) {
  Begin(now, out);
  splitter_.Feed(bytes, absl::bind_front(&Translator::OnLines, this));
}

void Translator::Finish(absl::Time now, events::Batch& out) {
  Begin(now, out);
  splitter_.Finish(absl::bind_front(&Translator::OnLines, this));
  CompleteMessage();
  while (!subagent_messages_.empty()) {
    CompleteMessageOf(subagent_messages_.begin()->first);
  }
  tool_calls_.Interrupt(now, out);
  summary_.last_tool_failure = tool_calls_.last_failure();
  summary_.file_errors = tool_calls_.file_errors();
}

std::vector<v1::Event> Translator::ReleaseMessage(absl::string_view answer) {
  if (!held_message_) return {};
  std::vector<v1::Event> events(1);
  v1::MessageComplete& held = *events[0].mutable_message_complete();
  held = *std::exchange(held_message_, std::nullopt);
  absl::string_view surplus = held.text();
  if (answer.empty() || !absl::ConsumeSuffix(&surplus, answer) ||
      absl::StripAsciiWhitespace(surplus).empty()) {
    return events;
  }
  held.set_retracted(true);
  const std::string text(answer);
  events.emplace_back().mutable_text_delta()->set_text(text);
  events.emplace_back().mutable_message_complete()->set_text(text);
  return events;
}

void Translator::Begin(absl::Time now, events::Batch& out) {
  now_ = now;
  out_ = &out;
  out.Stamp(now, turn_);
}

void Translator::OnLines(absl::string_view lines, size_t dropped_bytes) {
  if (lines_to_skip_ > 0) lines = Skip(lines);
  if (lines.empty()) return;
  const absl::Duration pause = now_ - std::exchange(last_line_at_, now_);
  has_paused_ |=
      watches_pauses_ && !text_.empty() && pause >= kShortestRetryPause;
  if (is_acp_ && dropped_bytes == 0) return OnAcpLines(lines);
  lines = out_->CopyLines(lines);
  if (dropped_bytes > 0) {
    CountLine();
    out_->Add(
        events::NoticeEvent(v1::NOTICE_KIND_LINE_CUT,
                            absl::StrCat("the last ", dropped_bytes,
                                         " bytes of a line were not kept")));
    return;
  }
  while (!lines.empty()) {
    const DeltaRun run = ParseDeltaRun(lines);
    if (!run.deltas.empty()) CompleteHeldMessage();
    for (const DeltaLine delta : run.deltas) {
      CountLine();
      On(delta);
    }
    size_t used = run.deltas.empty() ? 0 : run.lines.size();
    while (used == 0 || used < run.lines.size()) {
      used += OnFirstLine(lines.substr(used));
    }
    lines.remove_prefix(used);
  }
}

size_t Translator::OnFirstLine(absl::string_view lines) {
  const absl::string_view line = lines.substr(0, lines.find('\n'));
  StreamLine content = ParseLine(line);
  if (std::holds_alternative<DeltaLine>(content)) CompleteHeldMessage();
  CountLine();
  std::visit([this](auto& parsed) { On(std::move(parsed)); }, content);
  return line.size() + 1;
}

void Translator::CountLine() {
  out_->CountLine();
  ++lines_;
  summary_.is_at_end = false;
}

// Returns the rest.
absl::string_view Translator::Skip(absl::string_view lines) {
  while (lines_to_skip_ > 0 && !lines.empty()) {
    const absl::string_view line = lines.substr(0, lines.find('\n') + 1);
    if (!is_acp_ || !ListsServers(line)) --lines_to_skip_;
    lines.remove_prefix(line.size());
  }
  return lines;
}

void Translator::OnAcpLines(absl::string_view lines) {
  while (!lines.empty()) {
    absl::string_view text = lines.substr(0, lines.find('\n') + 1);
    lines.remove_prefix(text.size());
    if (ListsServers(text)) continue;
    text = out_->CopyLines(text);
    CountLine();
    AcpLine line = ParseAcpLine(text.substr(0, text.size() - 1));
    Track(line);
    if (line.thread_id.empty() || line.thread_id == thread_id_) {
      acp_.approves_all = line.approves_all.value_or(acp_.approves_all);
      std::visit([this](auto& parsed) { On(std::move(parsed)); }, line.content);
    } else {
      OnSubagent(line.thread_id, std::move(line.content));
    }
  }
}

void Translator::Track(AcpLine& line) {
  if (line.request) acp_requests_.push_back(*std::move(line.request));
  if (line.is_reply) ++acp_.replies;
  acp_.has_started_servers |= line.has_started_servers;
  if (!line.begun_work.empty()) {
    acp_.open_work.insert(line.begun_work);
    acp_.may_wake = true;
  }
  acp_.open_work.erase(line.ended_work);
  if (const auto* call = std::get_if<ToolCallLine>(&line.content)) {
    const std::string& name = call->started.name();
    acp_.has_scheduled |= name == "scheduler_create";
    acp_.may_wake |= acp_.has_scheduled || name == "workflow";
  }
}

// Subagents speak at the same time as their parent, and not for it.
void Translator::OnSubagent(const std::string& id, StreamLine line) {
  if (const auto* delta = std::get_if<DeltaLine>(&line)) {
    v1::Delta label;
    label.set_subagent_id(id);
    out_->AddWithTexts(FieldOf(*delta), label,
                       {{v1::Delta::kTextFieldNumber, delta->text}});
    v1::MessageComplete& message = subagent_messages_[id];
    std::string& text = *(delta->is_thought ? message.mutable_thought()
                                            : message.mutable_text());
    absl::StrAppend(&text, delta->text);
    if (text.size() >= kMaxMessageBytes) CompleteMessageOf(id);
  } else if (auto* call = std::get_if<ToolCallLine>(&line)) {
    CompleteMessageOf(id);
    call->started.set_subagent_id(id);
    StartCall(std::move(call->started));
  } else if (auto* update = std::get_if<ToolUpdateLine>(&line)) {
    UpdateCall(std::move(*update));
  } else if (auto* usage = std::get_if<v1::Usage>(&line)) {
    CompleteMessageOf(id);
    CountResponse(std::move(*usage));
  } else if (auto* notice = std::get_if<v1::Notice>(&line)) {
    CompleteMessageOf(id, notice->kind() == v1::NOTICE_KIND_RETRY);
    if (notice->subagent_id().empty()) notice->set_subagent_id(id);
    AddNotice(std::move(*notice));
  }
}

void Translator::CompleteMessageOf(const std::string& subagent_id,
                                   bool retracted) {
  auto message = subagent_messages_.extract(subagent_id);
  if (!message) return;
  v1::Event event;
  *event.mutable_message_complete() = std::move(message.mapped());
  event.mutable_message_complete()->set_subagent_id(message.key());
  event.mutable_message_complete()->set_retracted(retracted);
  out_->Add(event);
}

inline void Translator::On(DeltaLine delta) {
  out_->AddDelta(FieldOf(delta), {delta.text});
  Buffer& message = delta.is_thought ? thought_ : text_;
  message.Commit(
      events::Copy({delta.text}, message.Reserve(delta.text.size())));
  if (message.size() >= kMaxMessageBytes) CompleteMessage();
}

void Translator::On(ToolCallLine call) {
  CompleteHeldMessage();
  if (!call.is_on_server || !has_searched_) summary_.searched = {};
  has_searched_ = call.is_on_server;
  if (has_searched_ && !text_.empty()) {
    summary_.searched.before.emplace_back(text_.view());
  }
  CompleteMessage();
  summary_.last_response.clear();
  StartCall(std::move(call.started));
}

void Translator::On(ToolUpdateLine update) {
  if (update.has_changed_plan &&
      update.status == ToolUpdateLine::Status::kCompleted) {
    ++plans_due_;
  }
  UpdateCall(std::move(update));
}

void Translator::StartCall(v1::ToolStarted started) {
  summary_.has_called_tools = true;
  summary_.has_spawned_subagent |= started.kind() == "task";
  if (started.kind() == "monitor") {
    summary_.monitors.push_back(started.input_json());
  }
  tool_calls_.Start(std::move(started), now_, *out_);
}

void Translator::UpdateCall(ToolUpdateLine update) {
  std::vector<BackgroundCall>& calls = summary_.background_calls;
  if (update.background) {
    calls.push_back(*update.background);
    calls.back().tool_call_id = std::string(update.id);
  }
  for (const std::string& task_id : update.reported_tasks) {
    for (BackgroundCall& call : calls)
      call.is_reported |= call.task_id == task_id;
  }
  tool_calls_.Update(std::move(update), now_, *out_);
}

// After the last response the CLI sends a plan that no tool call made. To stop
// its own spinners, it shows the steps that are in progress as completed.
void Translator::On(v1::Plan plan) {
  if (plans_due_ > 0) {
    --plans_due_;
  } else if (summary_.responses > 0) {
    return;
  }
  v1::Event event;
  *event.mutable_plan() = std::move(plan);
  out_->Add(event);
}

// A usage line closes each model response, even one with no text.
void Translator::On(v1::Usage usage) {
  ++acp_.steps;
  summary_.last_response.clear();
  if (std::exchange(has_searched_, false)) {
    summary_.searched.after = std::string(text_.view());
  }
  CompleteHeldMessage();
  if (has_paused_) HoldMessage();
  CompleteMessage();
  CountResponse(std::move(usage));
}

void Translator::CountResponse(v1::Usage usage) {
  ++summary_.responses;
  events::AddUsage(summary_.usage, usage);
  v1::Event event;
  *event.mutable_usage() = std::move(usage);
  out_->Add(event);
}

void Translator::On(v1::Notice notice) {
  if (notice.kind() == v1::NOTICE_KIND_RETRY) {
    CompleteMessage(/*retracted=*/true);
    summary_.last_response.clear();
    has_searched_ = false;
  }
  summary_.reached_max_steps |= notice.kind() == v1::NOTICE_KIND_MAX_STEPS;
  AddNotice(std::move(notice));
}

void Translator::AddNotice(v1::Notice notice) {
  summary_.has_compacted |=
      notice.kind() == v1::NOTICE_KIND_COMPACTION_STARTED ||
      notice.kind() == v1::NOTICE_KIND_COMPACTION_COMPLETED ||
      notice.kind() == v1::NOTICE_KIND_COMPACTION_FAILED;
  v1::Event event;
  *event.mutable_notice() = std::move(notice);
  out_->Add(event);
}

void Translator::On(FinalLine last) {
  CompleteMessage();
  if (last.reached_max_steps) On(MaxStepsNotice());
  if (last.is_error) {
    out_->Add(events::NoticeEvent(v1::NOTICE_KIND_ERROR, last.message));
  }
  summary_.final_line = std::move(last);
  summary_.is_at_end = true;
}

void Translator::On(ToolListLine list) {
  if (!summary_.tools) summary_.tools.emplace();
  // The CLI repeats the same list with each response.
  if (std::ranges::equal(list.tools, last_tool_list_, std::equal_to())) return;
  last_tool_list_ =
      std::vector<std::string>(list.tools.begin(), list.tools.end());
  summary_.tools->insert(last_tool_list_.begin(), last_tool_list_.end());
}

void Translator::CompleteMessage(bool retracted) {
  if (text_.empty() && thought_.empty()) return;
  using Message = v1::MessageComplete;
  Message label;
  label.set_retracted(retracted);
  out_->AddWithTexts(v1::Event::kMessageCompleteFieldNumber, label,
                     {{Message::kTextFieldNumber, text_.view()},
                      {Message::kThoughtFieldNumber, thought_.view()}});
  summary_.last_response = std::string(text_.view());
  Reset(text_);
  Reset(thought_);
  has_paused_ = false;
}

void Translator::HoldMessage() {
  summary_.last_response = std::string(text_.view());
  held_message_.emplace();
  held_message_->set_text(summary_.last_response);
  held_message_->set_thought(std::string(thought_.view()));
  Reset(text_);
  Reset(thought_);
  has_paused_ = false;
}

void Translator::CompleteHeldMessage() {
  if (!held_message_) return;
  for (const v1::Event& event : ReleaseMessage("")) out_->Add(event);
}

}  // namespace grokd::grok
