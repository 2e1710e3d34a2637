#include "service/events/life_cycle.h"

#include <utility>

#include "service/base/text.h"

namespace grokd::events {
namespace {

void ClearTexts(v1::Goal& goal) {
  goal.clear_objective();
  goal.clear_check_command();
  goal.clear_pause_detail();
  goal.clear_criteria();
  goal.clear_steps();
  goal.clear_summary();
  goal.clear_check();
  goal.clear_verdict();
  goal.clear_tally();
}

v1::Event WithoutConversation(v1::Event event) {
  if (event.has_turn_queued()) event.mutable_turn_queued()->clear_prompt();
  if (event.has_turn_started()) event.mutable_turn_started()->clear_prompt();
  if (event.has_turn_finished()) {
    event.mutable_turn_finished()->clear_result();
    event.mutable_turn_finished()->clear_structured_output();
  }
  if (event.has_job_started()) event.mutable_job_started()->clear_command();
  if (event.has_job_finished()) event.mutable_job_finished()->clear_command();
  if (event.has_goal_changed()) ClearTexts(*event.mutable_goal_changed());
  if (event.has_goal_cleared()) ClearTexts(*event.mutable_goal_cleared());
  if (event.has_goal_at_rest()) ClearTexts(*event.mutable_goal_at_rest());
  if (!event.run_finished().session_id().empty()) {
    event.mutable_run_finished()->clear_summary();
  }
  if (event.has_approval_requested()) {
    event.mutable_approval_requested()->clear_title();
    event.mutable_approval_requested()->clear_input_json();
    event.mutable_approval_requested()->clear_grant();
  }
  return event;
}

}  // namespace

v1::Event NoticeEvent(v1::NoticeKind kind, absl::string_view message) {
  v1::Event event;
  event.mutable_notice()->set_kind(kind);
  event.mutable_notice()->set_message(ToUtf8(message));
  return event;
}

std::shared_ptr<const Batch> ToBatch(absl::Time time, int turn,
                                     const v1::Event& event,
                                     absl::string_view text) {
  auto batch = std::make_shared<Batch>();
  batch->Stamp(time, turn);
  if (text.empty()) {
    batch->Add(event);
  } else if (event.has_turn_queued()) {
    batch->AddWithTexts(v1::Event::kTurnQueuedFieldNumber, event.turn_queued(),
                        {{v1::TurnQueued::kPromptFieldNumber, text}});
  } else if (event.has_turn_started()) {
    batch->AddWithTexts(v1::Event::kTurnStartedFieldNumber,
                        event.turn_started(),
                        {{v1::TurnStarted::kPromptFieldNumber, text}});
  } else {
    batch->AddWithTexts(v1::Event::kTurnFinishedFieldNumber,
                        event.turn_finished(),
                        {{v1::Turn::kResultFieldNumber, text}});
  }
  batch->Close();
  return batch;
}

std::shared_ptr<const Batch> ToFeedBatch(absl::Time time, int turn,
                                         v1::Event event) {
  return ToBatch(time, turn, WithoutConversation(std::move(event)));
}

}  // namespace grokd::events
