#include "service/turns/live_turns.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/async/retry.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/metrics/metrics.h"

namespace grokd::turns {

Task<absl::StatusOr<Reattachment>> LiveTurns::Reattach() {
  Loop& loop = runtime_.loop;
  const grok::Installation& installation = runtime_.cli.installation();
  CO_ASSIGN_OR_RETURN(const bool is_complete, AreRelaysComplete(installation));
  const Children children = co_await runtime_.supervisor.Reattach();
  const auto read =
      [&](store::Snapshot& snapshot) -> absl::StatusOr<Reattachment> {
    return PlanReattachment(snapshot, children, is_complete,
                            installation.reattach_within);
  };
  CO_ASSIGN_OR_RETURN(Reattachment plan, co_await runtime_.store.Read(read));
  if (!is_complete && plan.lost.empty()) MarkRelaysComplete(installation);
  has_turns_of_earlier_boot_ = !is_complete && !plan.lost.empty();

  for (const auto& child : plan.idle) {
    KeeperNote note;
    note.ParseFromString(child->note());
    pool_.Keep(ConversationOf(*child), Bookmark::ProcessOf(note, child),
               FromProto(note.idle_until()) - loop.Now());
  }
  // One may have commands that have become jobs.
  for (const auto& child : plan.unwanted) {
    child->End(process::Child::Reach::kSparingDetached);
  }
  for (const auto& child : plan.unwanted) {
    while (!child->exit()) co_await WaitFor(loop, kNever, child->changed());
  }
  co_return plan;
}

void LiveTurns::Start(StartedTurn started, Record record) {
  TurnId id(started.session.session_id(), started.key.number);
  LogInfo(started.is_resumed ? "turn_resumed" : "turn_started",
          {{"session", id.first},
           {"turn", id.second},
           {"traceparent", started.record.traceparent()}});
  if (!started.is_resumed) {
    metrics::RecordQueueWait(FromProto(started.record.start_time()) -
                             FromProto(started.record.create_time()));
  }
  auto turn = std::make_shared<LiveTurn>(runtime_, pool_, std::move(started));
  live_[id.first] = {turn};
  runtime_.loop.Spawn(
      RunAndRecord(std::move(id), std::move(turn), std::move(record)));
}

void LiveTurns::OnEnded(const v1::Turn& turn) {
  // They all end in one transaction, before any other turn does.
  if (std::exchange(has_turns_of_earlier_boot_, false)) {
    MarkRelaysComplete(runtime_.cli.installation());
  }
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
  while (IsAnyAtWork()) co_await WaitFor(loop, kNever, shrunk_);
  co_await pool_.EndAll();
  EndWaiting();
}

Task<> LiveTurns::HandOver() {
  interrupting_.Set();
  for (const auto& [session_id, live] : live_) live.turn->Leave();
  while (IsAnyAtWork()) co_await WaitFor(runtime_.loop, kNever, shrunk_);
  pool_.Leave();
  EndWaiting();
}

bool LiveTurns::IsAnyAtWork() const {
  return std::ranges::any_of(
      live_, [](const auto& entry) { return !entry.second.is_left; });
}

void LiveTurns::EndWaiting() {
  is_drained_ = true;
  while (!watches_.empty()) Wake(TurnId(watches_.begin()->first));
}

Task<> LiveTurns::RunAndRecord(TurnId id, std::shared_ptr<LiveTurn> turn,
                               Record record) {
  // A turn that a transaction has queued could not wait for a fork then.
  co_await forks_.AwaitNone(id.first);
  std::optional<LiveTurn::Result> result = co_await turn->Run();
  absl::Status status = absl::CancelledError();
  if (result) status = co_await StoreResult(id, *turn, *result, record);
  if (status.ok()) co_return;
  // The next service will find it running, and its keeper has all that it
  // needs. Until this one exits, the agent's token stays good.
  live_[id.first].is_left = true;
  shrunk_.Notify();
}

Task<absl::Status> LiveTurns::StoreResult(const TurnId& id, LiveTurn& turn,
                                          LiveTurn::Result& result,
                                          const Record& record) {
  const absl::StatusOr<std::string> version = co_await runtime_.cli.Version();
  const auto change = [&](store::Transaction& transaction) {
    for (const auto& batch : result.last_events) {
      runtime_.events.Append(transaction, turn.key().session, batch,
                             events::Activity::kBusy);
    }
    transaction.OnCommit([&turn] { turn.OnStored(); });
    record(transaction, result.outcome, result.commands, version);
    return absl::OkStatus();
  };
  const auto write = [&] {
    // A Stop that is stored before this cannot have silenced these jobs.
    for (v1::Job& job : result.commands.jobs) {
      job.set_notify(turn.was_told_to_stop() ? v1::NOTIFY_MANUAL
                                             : v1::NOTIFY_ON_EXIT);
    }
    return runtime_.store.Write(change);
  };
  const auto tell_waiters = [&](const absl::Status& error) {
    live_[id.first].store_error = error;
    Wake(id);
    return true;
  };
  co_return co_await Retry(runtime_.loop, interrupting_, write, tell_waiters);
}

void LiveTurns::Wake(const TurnId& id, const v1::Turn* ending) {
  const auto entry = watches_.extract(id);
  if (!entry) return;
  const std::shared_ptr<Watch> watch = entry.mapped().lock();
  if (ending != nullptr) watch->ending = *ending;
  watch->woken.Set();
}

}  // namespace grokd::turns
