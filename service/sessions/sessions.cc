#include "service/sessions/sessions.h"

#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "service/async/retry.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/sessions/forks.h"
#include "service/sessions/lookup.h"
#include "service/sessions/queries.h"
#include "service/store/log/compression.h"
#include "service/store/tables/host_table.h"
#include "service/store/tables/queue_table.h"

namespace grokd::sessions {
namespace {

using store::SessionRow;
using store::Transaction;

// Other writes wait while a request is stored. So larger ones than this are
// stored one at a time, and other writes go between them.
constexpr size_t kLargeRequestBytes = 512 << 10;

// The queued turns that a Stop is meant for.
std::vector<int> QueuedTargets(store::Snapshot& snapshot, const SessionRow& row,
                               const v1::StopRequest& request) {
  std::vector<int> queued = store::ListQueued(snapshot, row.key);
  if (request.clear_queue() || queued.empty()) return queued;
  const int head = row.session.live() ? 0 : queued.front();
  const int target = request.turn() == 0 ? head : request.turn();
  std::erase_if(queued, [&](int number) { return number != target; });
  return queued;
}

}  // namespace

Task<absl::Status> Sessions::Recover() {
  co_await runtime_.secrets->Recover();
  CO_ASSIGN_OR_RETURN(turns::Reattachment plan,
                      co_await live_turns_.Reattach());
  CO_RETURN_IF_ERROR(
      co_await runtime_.store.Write([&](Transaction& transaction) {
        ledger_.FinishInterrupted(transaction, plan.lost);
        return absl::OkStatus();
      }));
  for (const auto& child : plan.unwanted) child->Release();
  for (turns::StartedTurn& turn : plan.resumed) {
    const store::TurnKey key = turn.key;
    live_turns_.Start(std::move(turn), ledger_.RecorderOf(key));
  }
  co_return absl::OkStatus();
}

Task<> Sessions::KeepQueueMoving() {
  Flag& needs_start = ledger_.needs_start();
  const auto start = [&] { return StartQueued(); };
  while (!is_draining()) {
    needs_start.Clear();
    const LogNewErrors log("cannot_run_turns");
    (co_await Retry(runtime_.loop, draining_, start, log)).IgnoreError();
    if (needs_start.is_set() || is_draining()) continue;
    co_await WaitFor(runtime_.loop, kNever, needs_start, draining_);
  }
}

// With no CLI the queue is left as it is, and not failed turn by turn.
Task<absl::Status> Sessions::StartQueued() {
  CO_ASSIGN_OR_RETURN(const std::string version,
                      co_await runtime_.cli.Version());
  co_return co_await runtime_.store.Write([&](Transaction& transaction) {
    ledger_.StartQueued(transaction, version);
    return absl::OkStatus();
  });
}

Task<absl::StatusOr<v1::Turn>> Sessions::Start(v1::RunRequest request,
                                               Requester requester) {
  Origin origin{.kind = Origin::Kind::kCaller,
                .caller = std::move(requester.name),
                .traceparent = std::move(requester.traceparent)};
  // A retry gets its turn whatever has gone wrong since, so these wait.
  absl::Status obstacle = co_await runtime_.loop.Offload([&] {
    origin.fingerprint = Fingerprint(request);
    return workspace::ResolveDirectory(*request.mutable_cwd());
  });
  const absl::StatusOr<std::string> version = co_await runtime_.cli.Version();
  obstacle.Update(version.status());
  TaskMutex::Guard guard;
  store::Precompressed prompt;
  if (request.ByteSizeLong() > kLargeRequestBytes) {
    guard = co_await storing_large_.Lock(runtime_.loop);
    prompt = co_await runtime_.loop.Offload(
        [&] { return store::Precompressed(request.prompt()); });
  }
  co_await live_turns_.forks().AwaitNone(request.session_id());
  if (is_draining()) obstacle = Draining();

  turns::Secrets& secrets = *runtime_.secrets;
  const std::string handle = secrets.Take(*request.mutable_secrets());
  absl::StatusOr<v1::Turn> turn = co_await runtime_.store.Write(
      [&](Transaction& transaction) -> absl::StatusOr<v1::Turn> {
        ASSIGN_OR_RETURN(
            std::optional<v1::Turn> retried,
            FindRetried(transaction, request.request_id(), origin.fingerprint));
        if (retried) return *std::move(retried);
        RETURN_IF_ERROR(obstacle);
        ledger_.StartQueued(transaction, *version);
        const store::Precompressed::Use use(prompt);
        return ledger_.Accept(transaction, std::move(request), origin,
                              *version);
      });
  if (turn.ok()) {
    secrets.KeepFor(handle, turn->session_id(), turn->turn());
  } else {
    secrets.Forget(handle);
  }
  co_return turn;
}

Task<absl::StatusOr<v1::Turn>> Sessions::Wait(std::string session_id,
                                              int number, Deadline deadline,
                                              Flag& cancelled) {
  const auto read = [&](store::Snapshot& snapshot) -> absl::StatusOr<v1::Turn> {
    ASSIGN_OR_RETURN(const SessionRow row,
                     RequireSession(snapshot, session_id));
    ASSIGN_OR_RETURN(v1::Turn turn, RequireTurn(snapshot, row, number));
    if (HasEnded(turn)) return turn;
    RETURN_IF_ERROR(store::RequireHere(snapshot, row.session.host()));
    return turn;
  };
  Loop& loop = runtime_.loop;
  while (!cancelled.is_set()) {
    // Watching before reading leaves no gap for the ending to fall in.
    const turns::TurnId id(session_id, number);
    const auto watch = live_turns_.WatchTurn(id);
    absl::StatusOr<v1::Turn> turn = co_await runtime_.store.Read(read);
    if (watch->ending) co_return *watch->ending;
    if (!turn.ok() || HasEnded(*turn) || loop.HasPassed(deadline))
      co_return turn;

    const bool watched_wrong_turn = std::exchange(number, turn->turn()) == 0;
    if (watched_wrong_turn || watch->woken.is_set()) continue;
    CO_RETURN_IF_ERROR(live_turns_.ObstacleToWaiting(id));
    if (cancelled.is_set()) break;
    co_await WaitFor(loop, deadline, watch->woken, cancelled);
    // The store may not have it any more, if the session was deleted at once.
    if (watch->ending) co_return *watch->ending;
  }
  co_return absl::CancelledError();
}

// The running turn is stopped first, and from memory, so that it can be stopped
// even when the store cannot be written.
Task<absl::StatusOr<v1::StopResponse>> Sessions::Stop(v1::StopRequest request) {
  const std::string& session_id = request.session_id();
  std::set<int> running = {live_turns_.Stop(session_id, request.turn())};
  const bool looks_in_queue = running.contains(0) || request.clear_queue();

  StopCall call{.turn = request.turn()};
  std::vector<int> queued;
  const auto stop = [&](Transaction& transaction) -> absl::Status {
    ASSIGN_OR_RETURN(const SessionRow row,
                     RequireOwnSession(transaction, session_id));
    if (request.turn() > row.session.num_turns()) {
      return RequireTurn(transaction, row, request.turn()).status();
    }
    call.session = row.key;
    if (looks_in_queue) queued = QueuedTargets(transaction, row, request);
    ledger_.Stop(transaction, call, queued);
    return absl::OkStatus();
  };
  CO_RETURN_IF_ERROR(co_await runtime_.store.Write(stop));
  // It may have left the queue while this call was on its way.
  if (looks_in_queue)
    running.insert(live_turns_.Stop(session_id, request.turn()));
  running.erase(0);

  std::set<int> stopped(queued.begin(), queued.end());
  Flag never;
  for (const int number : running) {
    CO_ASSIGN_OR_RETURN(const v1::Turn turn,
                        co_await Wait(session_id, number, kNever, never));
    if (turn.state() == v1::TURN_STATE_STOPPED) stopped.insert(number);
  }
  for (const turns::TurnId& id : call.other_turns) {
    const absl::StatusOr<v1::Turn> turn =
        co_await Wait(id.first, id.second, kNever, never);
    if (id.first == session_id && turn.ok() &&
        turn->state() == v1::TURN_STATE_STOPPED) {
      stopped.insert(id.second);
    }
  }
  v1::StopResponse response;
  response.set_stopped(!stopped.empty() || call.has_stopped_other_work);
  response.mutable_turns()->Add(stopped.begin(), stopped.end());
  co_return response;
}

Task<absl::Status> Sessions::Approve(v1::ApproveRequest request,
                                     std::string caller) {
  const auto turn = live_turns_.Find(request.session_id());
  if (turn == nullptr) co_return turns::NotPending(request.approval_id());
  co_return co_await turn->Approve(std::move(request), std::move(caller));
}

Task<absl::StatusOr<v1::StatusResponse>> Sessions::Status(
    v1::StatusRequest request) {
  const auto read = [&](store::Snapshot& snapshot) {
    return GetStatus(snapshot, request, runtime_.defaults);
  };
  CO_ASSIGN_OR_RETURN(v1::StatusResponse response,
                      co_await runtime_.store.Read(read));
  response.set_warm(
      live_turns_.pool().Has(response.session().grok_thread_id()));
  const auto turn = live_turns_.Find(request.session_id());
  if (turn == nullptr) co_return response;
  std::vector<v1::Approval> pending = co_await turn->ListApprovals();
  for (v1::Approval& approval : pending) {
    *response.add_pending_approvals() = std::move(approval);
  }
  co_return response;
}

Task<absl::StatusOr<v1::Session>> Sessions::Fork(
    v1::ForkSessionRequest request) {
  turns::Forks& forks = live_turns_.forks();
  co_await forks.Begin(request.session_id());
  const absl::Cleanup end = [&] { forks.End(request.session_id()); };
  if (is_draining()) co_return Draining();
  co_return co_await ForkMarkedSession(runtime_, live_turns_.pool(),
                                       housekeeper_, request);
}

Task<absl::Status> Sessions::Delete(std::string session_id) {
  co_await live_turns_.forks().AwaitNone(session_id);
  const auto discard =
      [&](Transaction& transaction) -> absl::StatusOr<SessionRow> {
    ASSIGN_OR_RETURN(SessionRow row,
                     RequireIdleSession(transaction, session_id));
    RETURN_IF_ERROR(ledger_.Delete(transaction, row));
    return row;
  };
  CO_ASSIGN_OR_RETURN(const SessionRow row,
                      co_await runtime_.store.Write(discard));
  LogInfo("session_deleted", {{"session", session_id}});
  co_return co_await housekeeper_.RemoveFiles(row);
}

Task<> Sessions::Drain(Deadline deadline, Flag& hurry) {
  co_await StopTakingTurns();
  co_await live_turns_.Drain(deadline, hurry);
}

Task<> Sessions::HandOver() {
  co_await StopTakingTurns();
  co_await live_turns_.HandOver();
}

Task<> Sessions::StopTakingTurns() {
  draining_.Set();
  ledger_.Pause();
  // Lets the writes that are under way, which may start turns, take effect.
  (co_await runtime_.store.Write([](Transaction&) {
    return absl::OkStatus();
  })).IgnoreError();
}

}  // namespace grokd::sessions
