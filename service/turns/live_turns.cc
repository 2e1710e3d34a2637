#include "service/turns/live_turns.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "service/async/retry.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/times.h"
#include "service/metrics/metrics.h"

namespace grokd::turns {

void LiveTurns::Start(StartedTurn started, Record record) {
  TurnId id(started.session.session_id(), started.key.number);
  LogInfo("turn_started", {{"session", id.first},
                           {"turn", id.second},
                           {"traceparent", started.record.traceparent()}});
  metrics::RecordQueueWait(FromProto(started.record.start_time()) -
                           FromProto(started.record.create_time()));
  auto turn = std::make_shared<LiveTurn>(runtime_, pool_, std::move(started));
  live_[id.first] = {turn};
  runtime_.loop.Spawn(
      RunAndRecord(std::move(id), std::move(turn), std::move(record)));
}

void LiveTurns::OnEnded(const v1::Turn& turn) {
  LogInfo("turn_finished",
          {{"session", turn.session_id()},
           {"turn", turn.turn()},
           {"caller", turn.caller()},
           {"stop_reason", v1::StopReason_Name(turn.stop_reason())},
           {"total_tokens", turn.usage().total_tokens()},
           {"traceparent", turn.traceparent()}});
  metrics::RecordTurnEnd(turn);
  if (turn.has_start_time()) live_.erase(turn.session_id());
  shrunk_.Notify();
  Wake({turn.session_id(), turn.turn()}, &turn);
}

int LiveTurns::Stop(const std::string& session_id, int number) {
  const std::shared_ptr<LiveTurn> turn = Find(session_id);
  if (turn == nullptr || (number != 0 && number != turn->key().number)) {
    return 0;
  }
  turn->Stop({v1::STOP_REASON_STOPPED});
  return turn->key().number;
}

std::shared_ptr<LiveTurn> LiveTurns::Find(const std::string& session_id) const {
  CheckOnLoop();
  const auto live = live_.find(session_id);
  return live == live_.end() ? nullptr : live->second.turn;
}

std::optional<Agent> LiveTurns::FindAgent(absl::string_view token) const {
  const std::string digest = Sha256(token);
  for (const auto& [session_id, live] : live_) {
    if (auto agent = live.turn->FindAgent(digest)) return agent;
  }
  return std::nullopt;
}

std::shared_ptr<LiveTurns::Watch> LiveTurns::WatchTurn(const TurnId& id) {
  std::weak_ptr<Watch>& entry = watches_[id];
  if (std::shared_ptr<Watch> shared = entry.lock()) return shared;
  std::shared_ptr<Watch> watch(new Watch, [this, id](const Watch* unwatched) {
    // Once it has been woken, the entry is a later watch's.
    if (!unwatched->woken.is_set()) watches_.erase(id);
    delete unwatched;
  });
  entry = watch;
  return watch;
}

absl::Status LiveTurns::ObstacleToWaiting(const TurnId& id) const {
  absl::Status obstacle;
  if (const auto live = live_.find(id.first); live != live_.end()) {
    obstacle = live->second.store_error;
  }
  if (is_drained_) obstacle = Draining();
  return WithDetail(WithDetail(obstacle, "session_id", id.first), "turn",
                    absl::StrCat(id.second));
}

Task<> LiveTurns::Drain(Deadline deadline, Flag& hurry) {
  Loop& loop = runtime_.loop;
  while (!live_.empty() && !loop.HasPassed(deadline) && !hurry.is_set()) {
    co_await WaitFor(loop, deadline, shrunk_, hurry);
  }
  interrupting_.Set();
  for (const auto& [session_id, live] : live_) {
    live.turn->Stop({v1::STOP_REASON_INTERRUPTED, v1::ERROR_KIND_SERVICE,
                     "the service shut down during the turn"});
  }
  while (!live_.empty()) co_await WaitFor(loop, kNever, shrunk_);
  co_await pool_.EndAll();
  is_drained_ = true;
  while (!watches_.empty()) Wake(TurnId(watches_.begin()->first));
}

Task<> LiveTurns::RunAndRecord(TurnId id, std::shared_ptr<LiveTurn> turn,
                               Record record) {
  // A turn that a transaction has queued could not wait for a fork then.
  co_await forks_.AwaitNone(id.first);
  const LiveTurn::Result result = co_await turn->Run();
  const absl::StatusOr<std::string> version = co_await runtime_.cli.Version();
  const auto change = [&](store::Transaction& transaction) {
    for (const auto& batch : result.last_events) {
      runtime_.events.Append(transaction, turn->key().session, batch,
                             events::Activity::kBusy);
    }
    record(transaction, result.outcome, version);
    return absl::OkStatus();
  };
  const auto write = [&] { return runtime_.store.Write(change); };
  const auto tell_waiters = [&](const absl::Status& error) {
    live_[id.first].store_error = error;
    Wake(id);
    return true;
  };
  const absl::Status status =
      co_await Retry(runtime_.loop, interrupting_, write, tell_waiters);
  if (status.ok()) co_return;
  // The next start will find it running, and end it as interrupted.
  live_.erase(id.first);
  shrunk_.Notify();
}

void LiveTurns::Wake(const TurnId& id, const v1::Turn* ending) {
  const auto entry = watches_.extract(id);
  if (!entry) return;
  const std::shared_ptr<Watch> watch = entry.mapped().lock();
  if (ending != nullptr) watch->ending = *ending;
  watch->woken.Set();
}

}  // namespace grokd::turns
