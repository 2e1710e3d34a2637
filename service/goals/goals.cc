#include "service/goals/goals.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/sessions/admission.h"
#include "service/sessions/lookup.h"
#include "service/sessions/paging.h"

namespace grokd::goals {
namespace {

using store::GoalRow;
using store::Transaction;

// A timer does not count the time for which the machine sleeps.
constexpr absl::Duration kLongestWait = absl::Minutes(1);
constexpr absl::Duration kStoreRetryInterval = absl::Milliseconds(500);

absl::StatusOr<GoalRow> RequireGoal(store::Snapshot& snapshot,
                                    const std::string& session_id) {
  ASSIGN_OR_RETURN(const store::SessionRow session,
                   sessions::RequireSession(snapshot, session_id));
  if (auto row = store::FindGoal(snapshot, session.key)) return *std::move(row);
  return Error(reason::kNoGoal,
               absl::StrCat("session ", JsonString(session_id),
                            " has no goal; SetGoal gives it one"));
}

absl::Status CheckUnfinished(const v1::Goal& goal) {
  if (goal.state() != v1::GOAL_STATE_COMPLETE) return absl::OkStatus();
  return Error(reason::kGoalComplete,
               "the goal is complete; SetGoal gives the session a new one");
}

}  // namespace

absl::StatusOr<v1::ListGoalsResponse> ListGoals(
    store::Snapshot& snapshot, const v1::ListGoalsRequest& request) {
  ASSIGN_OR_RETURN(sessions::Pager pager,
                   sessions::Pager::Open(request.page_size(),
                                         request.page_token(), INT64_MAX));
  v1::ListGoalsResponse response;
  store::ScanGoals(snapshot, request.under_way(), pager.position(),
                   [&](store::SessionKey session, v1::Goal goal) {
                     if (!pager.Admit(session, goal)) return false;
                     *response.add_goals() = std::move(goal);
                     return true;
                   });
  response.set_next_page_token(pager.NextPageToken());
  return response;
}

Goals::Goals(const sessions::Runtime& runtime, sessions::Sessions& sessions,
             jobs::Jobs& jobs)
    : runtime_(runtime),
      sessions_(sessions),
      jobs_(jobs),
      driver_(sessions, jobs, runtime.cli.installation(), *this) {}

Goals::Reply Goals::Set(v1::SetGoalRequest request, std::string caller) {
  CO_RETURN_IF_ERROR(co_await runtime_.loop.Offload(
      [&] { return sessions::ResolveDirectory(*request.mutable_cwd()); }));
  const absl::StatusOr<std::string> version = co_await runtime_.cli.Version();
  CO_RETURN_IF_ERROR(version.status());
  if (sessions_.is_draining()) co_return sessions::Draining();
  co_return co_await runtime_.store.Write([&](Transaction& transaction) {
    return driver_.Set(transaction, request, caller);
  });
}

Goals::Reply Goals::Get(std::string session_id) {
  CO_ASSIGN_OR_RETURN(
      GoalRow row, co_await runtime_.store.Read([&](store::Snapshot& snapshot) {
        return RequireGoal(snapshot, session_id);
      }));
  co_return std::move(row.goal);
}

Goals::Reply Goals::Pause(std::string session_id) {
  const auto pause = [&](Transaction& transaction, GoalRow& row) {
    driver_.Pause(transaction, row,
                  {v1::GOAL_PAUSE_REASON_REQUESTED, "a caller paused it"});
    return CheckUnfinished(row.goal);
  };
  co_return co_await Apply(session_id, pause);
}

Goals::Reply Goals::Resume(std::string session_id) {
  if (sessions_.is_draining()) co_return sessions::Draining();
  const auto resume = [&](Transaction& transaction, GoalRow& row) {
    absl::Status status = CheckUnfinished(row.goal);
    driver_.Resume(transaction, row);
    return status;
  };
  co_return co_await Apply(session_id, resume);
}

Goals::Reply Goals::Clear(std::string session_id) {
  const auto clear = [&](Transaction& transaction, GoalRow& row) {
    driver_.Clear(transaction, row);
    row.goal.clear_activity();
    return absl::OkStatus();
  };
  co_return co_await Apply(session_id, clear);
}

Task<> Goals::KeepTime(Flag& stop) {
  // Gives how long there is to wait.
  const auto expire =
      [&](Transaction& transaction) -> absl::StatusOr<absl::Duration> {
    std::optional<GoalRow> row = store::FindMostUrgentGoal(transaction);
    if (!row) return absl::InfiniteDuration();
    const absl::Time now = absl::Now();
    if (const std::optional<Halt> halt = FindExhaustion(row->goal, now)) {
      driver_.Pause(transaction, *row, *halt);
      return absl::ZeroDuration();
    }
    return std::min(DeadlineOf(row->goal).value_or(now) - now, kLongestWait);
  };
  while (!stop.is_set()) {
    has_new_deadline_ = false;
    const absl::StatusOr<absl::Duration> wait =
        co_await runtime_.store.Write(expire);
    if (has_new_deadline_ || stop.is_set()) continue;
    co_await WaitFor(runtime_.loop, After(wait.value_or(kStoreRetryInterval)),
                     new_deadline_, stop);
  }
}

Goals::Reply Goals::Apply(const std::string& session_id, Change change) {
  v1::GoalActivity before;
  const auto apply = [&](Transaction& transaction) -> absl::StatusOr<v1::Goal> {
    RETURN_IF_ERROR(
        sessions::RequireOwnSession(transaction, session_id).status());
    ASSIGN_OR_RETURN(GoalRow row, RequireGoal(transaction, session_id));
    before = row.goal.activity();
    RETURN_IF_ERROR(change(transaction, row));
    return std::move(row.goal);
  };
  CO_ASSIGN_OR_RETURN(v1::Goal goal, co_await runtime_.store.Write(apply));
  if (!goal.has_activity()) co_await End(before);
  co_return goal;
}

// If this fails, the turn or job runs to its end, and the goal ignores it.
Task<> Goals::End(v1::GoalActivity activity) {
  if (!activity.job_id().empty()) {
    const sessions::Requester service;
    (co_await jobs_.Cancel(activity.job_id(), service)).IgnoreError();
  } else if (activity.turn() > 0) {
    v1::StopRequest request;
    request.set_session_id(activity.session_id());
    request.set_turn(activity.turn());
    (co_await sessions_.Stop(request)).IgnoreError();
  }
}

void Goals::OnAbandoned(v1::GoalActivity activity) {
  runtime_.loop.Spawn(End(std::move(activity)));
}

void Goals::OnNewDeadline() {
  has_new_deadline_ = true;
  new_deadline_.Notify();
}

}  // namespace grokd::goals
