#include "service/sessions/ledger.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/events/cut.h"
#include "service/events/life_cycle.h"
#include "service/events/usage.h"
#include "service/grok/options.h"
#include "service/sandbox/git_guard.h"
#include "service/sessions/lookup.h"
#include "service/store/tables/queue_table.h"
#include "service/terms/resolve.h"
#include "service/turns/recovery.h"

namespace grokd::sessions {
namespace {

using store::SessionRow;
using store::Transaction;

// Inserts the session's next turn.
v1::Turn NewTurn(Transaction& transaction, Admitted& admitted,
                 const std::string& request_id, const Origin& origin) {
  SessionRow& row = admitted.row;
  row.session.set_num_turns(row.session.num_turns() + 1);
  v1::Turn turn;
  turn.set_session_id(row.session.session_id());
  turn.set_turn(row.session.num_turns());
  turn.set_num_turns(row.session.num_turns());
  turn.set_state(v1::TURN_STATE_QUEUED);
  turn.set_grok_thread_id(row.session.grok_thread_id());
  turn.set_request_id(request_id);
  turn.set_caller(origin.caller);
  turn.set_wake_chain(origin.wake_chain);
  turn.set_traceparent(origin.traceparent);
  turn.set_access(admitted.spec.access());
  turn.set_cursor(transaction.logs().Last(row.key));
  *turn.mutable_create_time() = ToProto(transaction.now());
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
  *session.mutable_update_time() = ToProto(transaction.now());
  store::SaveSession(transaction, row);
}

}  // namespace

absl::StatusOr<v1::Turn> Ledger::Accept(Transaction& transaction,
                                        v1::RunRequest request,
                                        const Origin& origin,
                                        const std::string& cli_version) {
  ASSIGN_OR_RETURN(std::optional<SessionRow> session,
                   FindSessionOf(transaction, request));
  const bool is_busy = session && IsBusy(session->session);
  std::vector<int> replaced;
  if (is_busy) {
    const v1::IfBusy if_busy =
        ChooseIfBusy(transaction, *session, request.if_busy());
    if (if_busy == v1::IF_BUSY_REJECT) {
      return SessionBusy(session->session, "set if_busy");
    }
    if (if_busy == v1::IF_BUSY_INTERRUPT) {
      replaced = store::ListQueued(transaction, session->key);
      transaction.OnCommit(
          [this, id = request.session_id()] { live_turns_.Stop(id, 0); });
    }
  }
  const bool must_wait = is_busy || !HasFreeSlot(transaction);
  if (must_wait && store::CountQueued(transaction) - std::ssize(replaced) >=
                       policy_.max_queued_turns) {
    return Error(reason::kQueueFull, absl::StrCat("the queue is full, at ",
                                                  policy_.max_queued_turns,
                                                  " turns; try again later"));
  }

  const std::string request_id = request.request_id();
  ASSIGN_OR_RETURN(Admitted admitted,
                   Admit(transaction, runtime_, std::move(session),
                         std::move(request), origin));
  if (must_wait) {
    v1::Turn turn = Enqueue(transaction, admitted, request_id, origin);
    StopQueued(transaction, admitted.row.key, replaced);
    return turn;
  }
  v1::Turn turn = NewTurn(transaction, admitted, request_id, origin);
  Begin(transaction, admitted.row, turn, std::move(admitted.spec), cli_version);
  return turn;
}

absl::StatusOr<v1::Turn> Ledger::Submit(Transaction& transaction,
                                        v1::RunRequest request,
                                        const Origin& origin) {
  ASSIGN_OR_RETURN(std::optional<SessionRow> session,
                   FindSessionOf(transaction, request));
  absl::StatusOr<Admitted> admitted;
  transaction.Attempt([&](Transaction& part) {
    admitted =
        Admit(part, runtime_, std::move(session), std::move(request), origin);
    return admitted.ok();
  });
  RETURN_IF_ERROR(admitted.status());
  RequestStart(transaction);
  return Enqueue(transaction, *admitted, /*request_id=*/"", origin);
}

absl::StatusOr<Admitted> Ledger::OpenSession(Transaction& transaction,
                                             v1::RunRequest request,
                                             const Origin& origin) {
  ASSIGN_OR_RETURN(std::optional<SessionRow> session,
                   FindSessionOf(transaction, request));
  ASSIGN_OR_RETURN(Admitted admitted,
                   Admit(transaction, runtime_, std::move(session),
                         std::move(request), origin));
  store::SaveSession(transaction, admitted.row);
  return admitted;
}

void Ledger::StartQueued(Transaction& transaction,
                         const std::string& cli_version) {
  while (HasFreeSlot(transaction)) {
    const std::optional<store::TurnKey> key = store::NextToStart(transaction);
    if (!key) return;
    SessionRow row = store::GetSession(transaction, key->session);
    v1::Turn turn = store::GetTurn(transaction, *key);
    CountQueued(row.session, -1);
    terms::TurnSpec spec = store::TakeQueued(transaction, *key);
    // An earlier version may have queued it, without the defaults.
    spec.DiscardUnknownFields();
    terms::FillDefaults(spec, runtime_.defaults);
    Begin(transaction, row, turn, std::move(spec), cli_version);
  }
}

void Ledger::Stop(Transaction& transaction, StopCall& call,
                  const std::vector<int>& queued) {
  for (Hook* hook : hooks_) hook->OnStop(transaction, call);
  StopQueued(transaction, call.session, queued);
}

void Ledger::StopTurn(Transaction& transaction, const turns::TurnId& id) {
  const std::optional<SessionRow> row =
      store::FindSession(transaction, id.first);
  if (!row) return;
  StopCall call{row->key, id.second};
  Stop(transaction, call, {id.second});
  transaction.OnCommit([this, id] { live_turns_.Stop(id.first, id.second); });
}

void Ledger::FinishInterrupted(Transaction& transaction,
                               const std::vector<store::TurnKey>& turns) {
  for (const store::TurnKey key : turns) {
    // This is rare, and holds up other writes while it lists the directory.
    for (const v1::Event& notice : sandbox::UndoGitChanges(
             runtime_.sandbox, store::GetSession(transaction, key.session)
                                   .session.grok_thread_id())) {
      Announce(transaction, key.session, notice);
    }
    Finish(transaction, key,
           turns::ConcludeInterrupted(transaction, runtime_.events, key));
  }
}

void Ledger::TakeOver(Transaction& transaction,
                      const store::Unfinished& unfinished) {
  FinishInterrupted(transaction, unfinished.turns);
  RequestStart(transaction);
  for (Hook* hook : hooks_) hook->OnTakeOver(transaction, unfinished);
}

void Ledger::Announce(Transaction& transaction, store::SessionKey session,
                      const v1::Event& event) {
  if (session == 0) {
    AppendToFeed(transaction, {}, 0, event);
  } else {
    Append(transaction, store::GetSession(transaction, session), 0, event);
  }
  for (Hook* hook : hooks_) hook->OnAnnounced(transaction, session, event);
}

absl::Status Ledger::Delete(Transaction& transaction, const SessionRow& row) {
  for (Hook* hook : hooks_) RETURN_IF_ERROR(hook->OnDelete(transaction, row));
  store::DiscardSession(transaction, row);
  store::DeleteTurns(transaction, row.key);
  runtime_.events.Delete(transaction, row.key,
                         NoSuchSession(row.session.session_id()));
  v1::Event event;
  event.mutable_session_deleted();
  AppendToFeed(transaction, row.session, 0, std::move(event));
  return absl::OkStatus();
}

bool Ledger::HasFreeSlot(store::Snapshot& snapshot) const {
  return !is_paused_ && store::CountRunning(snapshot) < policy_.max_live_turns;
}

// If the only turn in the way is one that gives way, the new turn follows it if
// it is running, and replaces it if it is queued.
v1::IfBusy Ledger::ChooseIfBusy(store::Snapshot& snapshot,
                                const SessionRow& busy,
                                v1::IfBusy asked) const {
  if (asked == v1::IF_BUSY_REJECT || asked == v1::IF_BUSY_INTERRUPT) {
    return asked;
  }
  const v1::IfBusy otherwise =
      asked == v1::IF_BUSY_QUEUE ? asked : v1::IF_BUSY_REJECT;
  const bool is_live = busy.session.live();
  if (busy.session.queued_turns() != (is_live ? 0 : 1)) return otherwise;
  std::vector<int> unfinished = store::ListQueued(snapshot, busy.key);
  for (const store::TurnKey key : store::ListRunning(snapshot)) {
    if (key.session == busy.key) unfinished.push_back(key.number);
  }
  const auto gives_way = [&](const Hook* hook) {
    return hook->GivesWay(store::GetTurn(snapshot, {busy.key, unfinished[0]}));
  };
  if (unfinished.empty() || std::ranges::none_of(hooks_, gives_way)) {
    return otherwise;
  }
  return is_live ? v1::IF_BUSY_QUEUE : v1::IF_BUSY_INTERRUPT;
}

v1::Turn Ledger::Enqueue(Transaction& transaction, Admitted& admitted,
                         const std::string& request_id, const Origin& origin) {
  SessionRow& row = admitted.row;
  v1::Turn turn = NewTurn(transaction, admitted, request_id, origin);
  store::AddQueued(transaction, {row.key, turn.turn()}, PartyOf(origin.caller),
                   admitted.spec);
  CountQueued(row.session, +1);
  v1::Event event;
  event.mutable_turn_queued()->set_caller(origin.caller);
  SaveState(transaction, row, turn);
  Append(transaction, row, turn.turn(), std::move(event),
         admitted.spec.prompt());
  return turn;
}

void Ledger::Begin(Transaction& transaction, SessionRow& row, v1::Turn& turn,
                   terms::TurnSpec spec, const std::string& cli_version) {
  const store::TurnKey key{row.key, turn.turn()};
  turn.set_state(v1::TURN_STATE_RUNNING);
  turn.set_cli_version(cli_version);
  turn.set_line_format(grok::FormatOf(spec));
  *turn.mutable_start_time() = ToProto(transaction.now());
  store::UpdateTurn(transaction, row.key, turn);
  turns::StoreRunning(transaction, key, PartyOf(turn.caller()), spec);
  row.session.set_live(true);

  v1::Event event;
  v1::TurnStarted& started = *event.mutable_turn_started();
  started.set_caller(turn.caller());
  started.set_cwd(row.session.cwd());
  started.set_model(spec.model());
  started.set_access(spec.access());
  started.set_cli_version(cli_version);
  started.set_line_format(turn.line_format());
  SaveState(transaction, row, turn);
  Append(transaction, row, turn.turn(), std::move(event), spec.prompt());

  transaction.OnCommit(
      [this, key,
       begun = turns::StartedTurn{key, row.session, std::move(spec),
                                  turn}]() mutable {
        live_turns_.Start(std::move(begun), RecorderOf(key));
      });
}

turns::LiveTurns::Record Ledger::RecorderOf(store::TurnKey key) {
  return [this, key](Transaction& transaction, const grok::Outcome& outcome,
                     const turns::LeftCommands& commands,
                     const absl::StatusOr<std::string>& version) {
    for (Hook* hook : hooks_) {
      hook->OnCommandsLeft(transaction, key.session, commands);
    }
    Finish(transaction, key, outcome);
    if (version.ok()) {
      StartQueued(transaction, *version);
    } else {
      RequestStart(transaction);
    }
  };
}

void Ledger::Finish(Transaction& transaction, store::TurnKey key,
                    const grok::Outcome& outcome) {
  SessionRow row = store::GetSession(transaction, key.session);
  row.session.set_live(false);
  events::AddUsage(*row.session.mutable_usage(), outcome.fields.usage());
  store::RemoveRunning(transaction, key.session);
  End(transaction, std::move(row), key.number, outcome);
}

// A hook may queue or stop other turns, so each is looked at afresh.
void Ledger::StopQueued(Transaction& transaction, store::SessionKey session,
                        const std::vector<int>& numbers) {
  for (const int number : numbers) {
    const std::optional<v1::Turn> turn =
        store::FindTurn(transaction, {session, number});
    if (!turn || turn->state() != v1::TURN_STATE_QUEUED) continue;
    store::TakeQueued(transaction, {session, number});
    SessionRow row = store::GetSession(transaction, session);
    CountQueued(row.session, -1);
    End(transaction, std::move(row), number,
        grok::ToOutcome({v1::STOP_REASON_STOPPED}));
  }
}

void Ledger::End(Transaction& transaction, SessionRow row, int number,
                 const grok::Outcome& outcome) {
  v1::Turn turn = store::GetTurn(transaction, {row.key, number});
  turn.MergeFrom(outcome.fields);
  turn.set_num_turns(row.session.num_turns());
  turn.set_end_cursor(transaction.logs().Last(row.key) + 1);
  *turn.mutable_end_time() = ToProto(transaction.now());
  for (Hook* hook : hooks_) hook->OnTurnEnding(transaction, row.key, turn);
  SaveState(transaction, row, turn);

  // The event keeps the result whole, for ReadPayload.
  v1::Event event;
  *event.mutable_turn_finished() = turn;
  Append(transaction, row, number, std::move(event), outcome.result.view());
  events::SetCutResult(turn, outcome.result.view());
  store::UpdateTurn(transaction, row.key, turn);

  transaction.OnCommit([this, turn] { live_turns_.OnEnded(turn); });
  for (Hook* hook : hooks_) hook->OnTurnEnded(transaction, row.key, turn);
}

void Ledger::RequestStart(Transaction& transaction) {
  transaction.OnCommit([this] { needs_start_.Set(); });
}

void Ledger::Append(Transaction& transaction, const SessionRow& row, int turn,
                    v1::Event event, absl::string_view text) {
  runtime_.events.Append(transaction, row.key,
                         events::ToBatch(transaction.now(), turn, event, text),
                         ToActivity(IsBusy(row.session)));
  AppendToFeed(transaction, row.session, turn, std::move(event));
}

void Ledger::AppendToFeed(Transaction& transaction, const v1::Session& session,
                          int turn, v1::Event event) {
  if (event.session_id().empty()) event.set_session_id(session.session_id());
  runtime_.events.Append(
      transaction, store::kFeed,
      events::ToFeedBatch(transaction.now(), turn, std::move(event)),
      ToActivity(store::HasUnfinishedTurn(transaction)));
}

}  // namespace grokd::sessions
