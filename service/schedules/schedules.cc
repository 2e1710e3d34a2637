#include "service/schedules/schedules.h"

#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"
#include "service/schedules/agent_scope.h"
#include "service/schedules/definition.h"
#include "service/schedules/queries.h"
#include "service/schedules/timing.h"
#include "service/schedules/words.h"
#include "service/sessions/admission.h"
#include "service/sessions/lookup.h"
#include "service/store/tables/host_table.h"

namespace grokd::schedules {
namespace {

using store::ScheduleRow;
using store::Transaction;

constexpr int64_t kMaxSchedulesOfAgent = 100;

// A schedule with only what can never change, that runs on demand.
v1::Schedule NewSchedule(const v1::Schedule& asked,
                         const sessions::Requester& requester, absl::Time now) {
  v1::Schedule schedule;
  schedule.set_schedule_id(asked.schedule_id().empty() ? NewUuid()
                                                       : asked.schedule_id());
  schedule.set_kind(asked.kind() == v1::SCHEDULE_KIND_UNSPECIFIED
                        ? v1::SCHEDULE_KIND_TASK
                        : asked.kind());
  schedule.set_state(v1::SCHEDULE_STATE_ACTIVE);
  schedule.set_caller(requester.name);
  if (requester.agent) {
    schedule.set_agent_session_id(requester.agent->session_id);
  }
  *schedule.mutable_create_time() = ToProto(now);
  return schedule;
}

absl::Status CheckRoom(store::Snapshot& snapshot,
                       const v1::Schedule& schedule) {
  if (store::FindSchedule(snapshot, schedule.schedule_id())) {
    return Error(reason::kScheduleExists,
                 absl::StrCat("schedule_id ", Quoted(schedule.schedule_id()),
                              " is taken; choose another, or edit that one"));
  }
  if (!schedule.agent_session_id().empty() &&
      store::CountSchedulesOfAgent(snapshot, schedule.agent_session_id()) >=
          kMaxSchedulesOfAgent) {
    return Error(reason::kTooManySchedules,
                 absl::StrCat("an agent may have ", kMaxSchedulesOfAgent,
                              " schedules; delete one first"));
  }
  return absl::OkStatus();
}

}  // namespace

Schedules::Reply Schedules::Create(v1::Schedule asked, Requester requester,
                                   CheckTurn check) {
  CO_RETURN_IF_ERROR(co_await ResolveDirectory(asked));
  const v1::Schedule blank = NewSchedule(asked, requester, loop_.Now());
  co_return co_await store_.Write(
      [&](Transaction& transaction) -> absl::StatusOr<v1::ScheduleResponse> {
        RETURN_IF_ERROR(CheckRoom(transaction, blank));
        ScheduleRow row{.schedule = blank};
        row.schedule.set_host(asked.host());
        RETURN_IF_ERROR(Edit(row.schedule, asked, {}));
        RETURN_IF_ERROR(
            Admit(transaction, row.schedule, blank, requester, check));
        return Save(transaction, row);
      });
}

Schedules::Reply Schedules::Update(v1::UpdateScheduleRequest request,
                                   Requester requester, CheckTurn check) {
  CO_RETURN_IF_ERROR(co_await ResolveDirectory(*request.mutable_schedule()));
  const v1::Schedule& changes = request.schedule();
  const auto edit = [&](Transaction& transaction, ScheduleRow& row) {
    if (changes.kind() != v1::SCHEDULE_KIND_UNSPECIFIED &&
        changes.kind() != row.schedule.kind()) {
      return InvalidField("kind", "cannot change; make another schedule");
    }
    if (!changes.host().empty() && changes.host() != row.schedule.host()) {
      return InvalidField("host", "cannot change; make another schedule");
    }
    const v1::Schedule before = row.schedule;
    RETURN_IF_ERROR(Edit(row.schedule, changes, request.update_mask()));
    return Admit(transaction, row.schedule, before, requester, check);
  };
  co_return co_await Modify(changes.schedule_id(), requester, edit);
}

Schedules::Reply Schedules::Pause(std::string schedule_id,
                                  Requester requester) {
  const auto pause = [&](Transaction& transaction, ScheduleRow& row) {
    runner_.Pause(transaction, row);
    return absl::OkStatus();
  };
  co_return co_await Modify(schedule_id, requester, pause);
}

Schedules::Reply Schedules::Resume(std::string schedule_id,
                                   Requester requester) {
  const auto resume = [&](Transaction& transaction,
                          ScheduleRow& row) -> absl::Status {
    v1::Schedule& schedule = row.schedule;
    if (schedule.state() != v1::SCHEDULE_STATE_PAUSED) return absl::OkStatus();
    RETURN_IF_ERROR(KeepWithinScope(schedule, requester));
    ASSIGN_OR_RETURN(const Timing timing,
                     Timing::Of(schedule, transaction.now()));
    // An only slot that has passed meanwhile counts as missed.
    SetNextSlot(schedule, timing.moment() ? timing.moment()
                                          : timing.Next(transaction.now()));
    schedule.clear_pause_reason();
    schedule.clear_failures();
    return absl::OkStatus();
  };
  co_return co_await Modify(schedule_id, requester, resume);
}

Task<absl::StatusOr<v1::ScheduleRun>> Schedules::RunNow(std::string schedule_id,
                                                        Requester requester) {
  v1::ScheduleRun run;
  const auto start = [&](Transaction& transaction,
                         ScheduleRow& row) -> absl::Status {
    RETURN_IF_ERROR(KeepWithinScope(row.schedule, requester));
    ASSIGN_OR_RETURN(run, runner_.RunNow(transaction, row));
    return absl::OkStatus();
  };
  const auto saved = co_await Modify(schedule_id, requester, start);
  CO_RETURN_IF_ERROR(saved.status());
  co_return run;
}

Task<absl::Status> Schedules::Delete(std::string schedule_id,
                                     Requester requester) {
  co_return co_await store_.Write(
      [&](Transaction& transaction) -> absl::Status {
        ASSIGN_OR_RETURN(const ScheduleRow row,
                         RequireSchedule(transaction, schedule_id, requester));
        RETURN_IF_ERROR(store::RequireHere(transaction, row.schedule.host()));
        store::DeleteSchedule(transaction, row.key);
        return absl::OkStatus();
      });
}

Schedules::Reply Schedules::Modify(const std::string& schedule_id,
                                   const Requester& requester, Change change) {
  co_return co_await store_.Write(
      [&](Transaction& transaction) -> absl::StatusOr<v1::ScheduleResponse> {
        ASSIGN_OR_RETURN(ScheduleRow row,
                         RequireSchedule(transaction, schedule_id, requester));
        RETURN_IF_ERROR(store::RequireHere(transaction, row.schedule.host()));
        // A slot that came before the change must not be lost to it.
        while (runner_.Fire(transaction, row)) {
        }
        RETURN_IF_ERROR(change(transaction, row));
        return Save(transaction, row);
      });
}

absl::Status Schedules::Admit(Transaction& transaction, v1::Schedule& schedule,
                              const v1::Schedule& before,
                              const Requester& requester, CheckTurn check) {
  RETURN_IF_ERROR(CheckShape(schedule));
  RETURN_IF_ERROR(KeepWithinScope(schedule, requester));
  RETURN_IF_ERROR(Plan(schedule, before, transaction.now()));
  const auto session = store::FindSession(transaction, schedule.session_id());
  RETURN_IF_ERROR(session ? sessions::CheckHost(transaction, session->session,
                                                schedule.host())
                          : store::RequireHere(transaction, schedule.host()));
  if (session && schedule.cwd().empty()) {
    schedule.set_cwd(session->session.cwd());
  }
  if (!IsTask(schedule)) {
    if (session || schedule.session_id().empty()) return absl::OkStatus();
    return sessions::NoSuchSession(schedule.session_id());
  }
  v1::RunRequest request = ToRequest(schedule);
  RETURN_IF_ERROR(check(request));
  schedule.set_model(request.model());
  return runner_.Rehearse(transaction, schedule);
}

v1::ScheduleResponse Schedules::Save(Transaction& transaction,
                                     ScheduleRow& row) {
  store::SaveSchedule(transaction, row);
  if (row.schedule.has_next_time()) {
    transaction.OnCommit([this, due = FromProto(row.schedule.next_time())] {
      scheduler_.Expect(due);
    });
  }
  return Describe(transaction, row);
}

Task<absl::Status> Schedules::ResolveDirectory(v1::Schedule& schedule) {
  co_return co_await loop_.Offload(
      [&] { return workspace::ResolveDirectory(*schedule.mutable_cwd()); });
}

}  // namespace grokd::schedules
