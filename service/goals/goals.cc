#include "service/goals/goals.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/async/retry.h"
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

Goals::Reply Goals::Set(v1::SetGoalRequest request, std::string caller) {
  CO_RETURN_IF_ERROR(co_await runtime_.loop.Offload(
      [&] { return workspace::ResolveDirectory(*request.mutable_cwd()); }));
  const absl::StatusOr<std::string> version = co_await runtime_.cli.Version();
  CO_RETURN_IF_ERROR(version.status());
  if (sessions_.is_draining()) co_return Draining();
  const sessions::Origin origin{sessions::Origin::Kind::kCaller,
                                std::move(caller)};
  co_return co_await runtime_.store.Write([&](Transaction& transaction) {
    return driver_.Set(transaction, request, origin);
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
  if (sessions_.is_draining()) co_return Draining();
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
  absl::Duration wait;
  const auto expire = [&](Transaction& transaction) {
    std::optional<GoalRow> row = store::FindMostUrgentGoal(transaction);
    const absl::Time now = transaction.now();
    if (!row) {
      wait = absl::InfiniteDuration();
    } else if (const auto halt = FindExhaustion(row->goal, now)) {
      driver_.Pause(transaction, *row, *halt);
      wait = absl::ZeroDuration();
    } else {
      wait = std::min(DeadlineOf(row->goal).value_or(now) - now, kLongestWait);
    }
    return absl::OkStatus();
  };
  const auto write = [&] { return runtime_.store.Write(expire); };
  Loop& loop = runtime_.loop;
  Flag& has_new_deadline = driver_.has_new_deadline();
  while (!stop.is_set()) {
    has_new_deadline.Clear();
    (co_await Retry(loop, stop, write, AnyError)).IgnoreError();
    if (has_new_deadline.is_set() || stop.is_set()) continue;
    co_await WaitFor(loop, loop.After(wait), has_new_deadline, stop);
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
  if (!goal.has_activity()) co_await AwaitEnd(before);
  co_return goal;
}

// The goal ignores how it ends, so a failure to wait is no failure of the call.
Task<> Goals::AwaitEnd(v1::GoalActivity activity) {
  Flag never;
  if (!activity.job_id().empty()) {
    const sessions::Requester service;
    (co_await jobs_.Cancel(activity.job_id(), service)).IgnoreError();
  } else if (activity.turn() > 0) {
    (co_await sessions_.Wait(activity.session_id(), activity.turn(), kNever,
                             never))
        .IgnoreError();
  }
}

}  // namespace grokd::goals
