#include "service/grok/tool_calls.h"

#include <algorithm>
#include <utility>

#include "service/base/text.h"
#include "service/base/times.h"
#include "service/sandbox/blocked.h"

namespace grokd::grok {
namespace {

using Status = ToolUpdateLine::Status;

constexpr size_t kMaxFailureBytes = 1024;

v1::ToolFinished ToFinished(absl::string_view tool, ToolUpdateLine update) {
  v1::ToolFinished finished;
  // The CLI calls a command completed whatever its exit code.
  finished.set_failed(update.status == Status::kFailed || update.timed_out ||
                      update.exit_code.value_or(0) != 0);
  if (update.exit_code) finished.set_exit_code(*update.exit_code);
  finished.set_in_background(update.background.has_value());
  finished.set_output(std::move(update.output));
  for (v1::Diff& diff : update.diffs) *finished.add_diffs() = std::move(diff);
  if (tool == "web_search" || tool == "x_search") {
    *finished.mutable_search() = std::move(update.search);
  }
  return finished;
}

}  // namespace

void ToolCalls::Start(v1::ToolStarted started, absl::Time now,
                      events::Batch& out) {
  const auto [known, is_new] =
      index_by_id_.try_emplace(started.tool_call_id(), calls_.size());
  if (!is_new) {
    Interrupt(calls_[std::exchange(known->second, calls_.size())], now, out);
  }
  calls_.push_back({started.tool_call_id(), started.name(), now});
  v1::Event event;
  *event.mutable_tool_started() = std::move(started);
  out.Add(event);
}

void ToolCalls::Update(ToolUpdateLine update, absl::Time now,
                       events::Batch& out) {
  if (update.id.empty()) return;
  if (!index_by_id_.contains(update.id)) {
    // Its first line was unreadable, or too long to keep.
    v1::ToolStarted started;
    started.set_tool_call_id(std::string(update.id));
    Start(std::move(started), now, out);
  }
  Call& call = calls_[index_by_id_.at(update.id)];
  const bool is_final =
      update.status == Status::kCompleted || update.status == Status::kFailed;
  if (!update.locations.empty()) call.locations = std::move(update.locations);
  if (update.shell) {
    call.output.Update(*update.shell, is_final,
                       [&](absl::string_view text, int64_t skipped_bytes) {
                         v1::ToolOutput output;
                         output.set_tool_call_id(call.id);
                         output.set_skipped_bytes(skipped_bytes);
                         out.AddWithTexts(
                             v1::Event::kToolOutputFieldNumber, output,
                             {{v1::ToolOutput::kTextFieldNumber, text}});
                       });
  }
  if (!is_final || !call.is_open) return;
  if (update.status == Status::kFailed) {
    last_failure_ = update.output.empty()
                        ? "a tool failed"
                        : std::string(Head(update.output, kMaxFailureBytes));
  }
  v1::ToolFinished finished = ToFinished(call.name, std::move(update));
  if (finished.failed())
    sandbox::AddFileErrors(finished.output(), file_errors_);
  Finish(call, std::move(finished), now, out);
}

void ToolCalls::Interrupt(absl::Time now, events::Batch& out) {
  for (Call& call : calls_) Interrupt(call, now, out);
}

void ToolCalls::Interrupt(Call& call, absl::Time now, events::Batch& out) {
  if (!call.is_open) return;
  v1::ToolFinished finished;
  finished.set_failed(true);
  finished.set_interrupted(true);
  Finish(call, std::move(finished), now, out);
}

void ToolCalls::Finish(Call& call, v1::ToolFinished finished, absl::Time now,
                       events::Batch& out) {
  call.is_open = false;
  finished.set_tool_call_id(call.id);
  finished.set_name(call.name);
  for (v1::Location& location : std::exchange(call.locations, {})) {
    *finished.add_locations() = std::move(location);
  }
  *finished.mutable_duration() =
      ToProto(std::max(now - call.start, absl::ZeroDuration()));
  const std::string output = std::exchange(*finished.mutable_output(), "");
  out.AddWithTexts(v1::Event::kToolFinishedFieldNumber, finished,
                   {{v1::ToolFinished::kOutputFieldNumber, output}});
}

}  // namespace grokd::grok
