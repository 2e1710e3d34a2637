#include "service/sessions/ledger.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/events/cut.h"
#include "service/grok/options.h"
#include "service/grok/usage.h"
#include "service/sessions/lookup.h"
#include "service/sessions/requester.h"
#include "service/store/queue_table.h"

namespace grokd::sessions {
namespace {

using store::SessionRow;
using store::Transaction;

std::shared_ptr<const events::Batch> ToBatch(int turn, const v1::Event& event,
                                             absl::string_view result = {}) {
  auto batch = std::make_shared<events::Batch>();
  batch->Stamp(absl::Now(), turn);
  if (result.empty()) {
    batch->Add(event);
  } else {
    batch->AddWithTexts(v1::Event::kTurnFinishedFieldNumber,
                        event.turn_finished(),
                        {{v1::Turn::kResultFieldNumber, result}});
  }
  batch->Close();
  return batch;
}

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
  }
  return event;
}

// Inserts the session's next turn.
v1::Turn NewTurn(Transaction& transaction, SessionRow& row,
                 const v1::RunRequest& request, const Origin& origin) {
  row.session.set_num_turns(row.session.num_turns() + 1);
  v1::Turn turn;
  turn.set_session_id(row.session.session_id());
  turn.set_turn(row.session.num_turns());
  turn.set_num_turns(row.session.num_turns());
  turn.set_state(v1::TURN_STATE_QUEUED);
  turn.set_grok_thread_id(row.session.grok_thread_id());
  turn.set_request_id(request.request_id());
  turn.set_caller(origin.caller);
  turn.set_wake_chain(origin.wake_chain);
  turn.set_traceparent(origin.traceparent);
  turn.set_access(request.access());
  turn.set_cursor(transaction.logs().Last(row.key));
  *turn.mutable_create_time() = ToProto(absl::Now());
  store::InsertTurn(transaction, row.key, turn, origin.fingerprint);
  return turn;
}

// Whose share of the queue a caller uses. Each token and certificate has its
// own, but the turns that jobs start have one between them, as do those of any
// other part of the service.
absl::string_view PartyOf(absl::string_view caller) {
  constexpr size_t kMaxIndexedBytes = 1024;
  const absl::string_view kind = caller.substr(0, caller.find(':'));
  return kind == "token" || kind == "cert" ? caller.substr(0, kMaxIndexedBytes)
                                           : kind;
}

void CountQueued(v1::Session& session, int change) {
  session.set_queued_turns(session.queued_turns() + change);
}

// Saves the session as it is after a step of `turn`.
void SaveState(Transaction& transaction, SessionRow& row,
               const v1::Turn& turn) {
  v1::Session& session = row.session;
  session.set_state(turn.state());
  if (session.queued_turns() > 0) session.set_state(v1::TURN_STATE_QUEUED);
  if (session.live()) session.set_state(v1::TURN_STATE_RUNNING);
  *session.mutable_update_time() = ToProto(absl::Now());
  store::SaveSession(transaction, row);
}

}  // namespace

std::shared_ptr<const events::Batch> ToFeedBatch(int turn, v1::Event event) {
  return ToBatch(turn, WithoutConversation(std::move(event)));
}

absl::StatusOr<v1::Turn> Ledger::Accept(Transaction& transaction,
                                        SessionRow row, v1::RunRequest request,
                                        const Origin& origin,
                                        const std::string& cli_version) {
  store::SaveTerms(transaction, row.key, TermsOf(request));
  if (!IsBusy(row.session) && HasFreeSlot(transaction)) {
    v1::Turn turn = NewTurn(transaction, row, request, origin);
    Begin(transaction, row, turn, std::move(request), cli_version);
    return turn;
  }
  const std::vector<int> replaced =
      request.if_busy() == v1::IF_BUSY_INTERRUPT
          ? store::ListQueued(transaction, row.key)
          : std::vector<int>();
  v1::Turn turn = Enqueue(transaction, row, request, origin);
  StopQueued(transaction, row.key, replaced);
  if (store::CountQueued(transaction) <= policy_.max_queued_turns) return turn;
  return Error(reason::kQueueFull,
               absl::StrCat("the queue is full, at ", policy_.max_queued_turns,
                            " turns; try again later"));
}

v1::Turn Ledger::Enqueue(Transaction& transaction, SessionRow& row,
                         const v1::RunRequest& request, const Origin& origin) {
  v1::Turn turn = NewTurn(transaction, row, request, origin);
  store::AddQueued(transaction, {row.key, turn.turn()}, PartyOf(origin.caller),
                   request);
  CountQueued(row.session, +1);
  v1::Event event;
  event.mutable_turn_queued()->set_prompt(request.prompt());
  event.mutable_turn_queued()->set_caller(origin.caller);
  SaveState(transaction, row, turn);
  Append(transaction, row, turn.turn(), std::move(event));
  return turn;
}

void Ledger::StartQueued(Transaction& transaction,
                         const std::string& cli_version) {
  while (HasFreeSlot(transaction)) {
    const std::optional<store::TurnKey> key = store::NextToStart(transaction);
    if (!key) return;
    SessionRow row = store::GetSession(transaction, key->session);
    v1::Turn turn = store::GetTurn(transaction, *key);
    CountQueued(row.session, -1);
    Begin(transaction, row, turn, store::TakeQueued(transaction, *key),
          cli_version);
  }
}

void Ledger::Finish(Transaction& transaction, store::TurnKey key,
                    const grok::Outcome& outcome) {
  SessionRow row = store::GetSession(transaction, key.session);
  row.session.set_live(false);
  grok::AddUsage(*row.session.mutable_usage(), outcome.fields.usage());
  store::RemoveRunning(transaction, key.session);
  End(transaction, std::move(row), key.number, outcome);
}

void Ledger::StopQueued(Transaction& transaction, store::SessionKey session,
                        const std::vector<int>& numbers) {
  for (const int number : numbers) {
    store::TakeQueued(transaction, {session, number});
    // Read each time, since a dependent may have queued another turn.
    SessionRow row = store::GetSession(transaction, session);
    CountQueued(row.session, -1);
    End(transaction, std::move(row), number,
        grok::ToOutcome({v1::STOP_REASON_STOPPED}));
  }
}

void Ledger::NoteStop(Transaction& transaction, store::SessionKey session,
                      int turn) {
  for (Dependent* dependent : dependents_) {
    dependent->OnStop(transaction, session, turn);
  }
}

void Ledger::Announce(Transaction& transaction, store::SessionKey session,
                      v1::Event event) {
  if (session == 0) {
    AppendToFeed(transaction, {}, 0, std::move(event));
  } else {
    Append(transaction, store::GetSession(transaction, session), 0,
           std::move(event));
  }
}

absl::Status Ledger::Delete(Transaction& transaction, const SessionRow& row) {
  for (Dependent* dependent : dependents_) {
    RETURN_IF_ERROR(dependent->OnDelete(transaction, row));
  }
  store::DiscardSession(transaction, row);
  store::DeleteTurns(transaction, row.key);
  events_.Delete(transaction, row.key, NoSuchSession(row.session.session_id()));
  v1::Event event;
  event.mutable_session_deleted();
  AppendToFeed(transaction, row.session, 0, std::move(event));
  return absl::OkStatus();
}

bool Ledger::HasFreeSlot(store::Snapshot& snapshot) const {
  return !is_paused_ && store::CountRunning(snapshot) < policy_.max_live_turns;
}

void Ledger::Begin(Transaction& transaction, SessionRow& row, v1::Turn& turn,
                   v1::RunRequest request, const std::string& cli_version) {
  const store::TurnKey key{row.key, turn.turn()};
  turn.set_state(v1::TURN_STATE_RUNNING);
  turn.set_cli_version(cli_version);
  turn.set_line_format(grok::FormatOf(request));
  *turn.mutable_start_time() = ToProto(absl::Now());
  store::UpdateTurn(transaction, row.key, turn);
  store::AddRunning(transaction, key, PartyOf(turn.caller()));
  row.session.set_live(true);

  v1::Event event;
  v1::TurnStarted& started = *event.mutable_turn_started();
  started.set_prompt(request.prompt());
  started.set_caller(turn.caller());
  started.set_cwd(row.session.cwd());
  started.set_model(request.model());
  started.set_access(request.access());
  started.set_cli_version(cli_version);
  started.set_line_format(turn.line_format());
  SaveState(transaction, row, turn);
  Append(transaction, row, turn.turn(), std::move(event));
  transaction.OnCommit(
      [this, begun = StartedTurn{key, row.session, std::move(request),
                                 cli_version, turn}]() mutable {
        observer_.OnStarted(std::move(begun));
      });
}

void Ledger::End(Transaction& transaction, SessionRow row, int number,
                 const grok::Outcome& outcome) {
  v1::Turn turn = store::GetTurn(transaction, {row.key, number});
  turn.MergeFrom(outcome.fields);
  turn.set_num_turns(row.session.num_turns());
  turn.set_end_cursor(transaction.logs().Last(row.key) + 1);
  *turn.mutable_end_time() = ToProto(absl::Now());
  SaveState(transaction, row, turn);

  // The event keeps the result whole, for ReadPayload.
  v1::Event event;
  *event.mutable_turn_finished() = turn;
  Append(transaction, row, number, std::move(event), outcome.result.view());
  events::SetCutResult(turn, outcome.result.view());
  store::UpdateTurn(transaction, row.key, turn);
  transaction.OnCommit([this, turn] { observer_.OnEnded(turn); });
  for (Dependent* dependent : dependents_) {
    dependent->OnTurnEnded(transaction, row.key, turn);
  }
}

void Ledger::Append(Transaction& transaction, const SessionRow& row, int turn,
                    v1::Event event, absl::string_view result) {
  events_.Append(transaction, row.key, ToBatch(turn, event, result),
                 ToActivity(IsBusy(row.session)));
  AppendToFeed(transaction, row.session, turn, std::move(event));
}

void Ledger::AppendToFeed(Transaction& transaction, const v1::Session& session,
                          int turn, v1::Event event) {
  if (event.session_id().empty()) event.set_session_id(session.session_id());
  events_.Append(transaction, store::kFeed, ToFeedBatch(turn, std::move(event)),
                 ToActivity(store::HasUnfinishedTurn(transaction)));
}

}  // namespace grokd::sessions
