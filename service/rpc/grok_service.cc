#include "service/rpc/grok_service.h"

#include <string>
#include <utility>

#include "absl/functional/bind_front.h"
#include "service/base/times.h"
#include "service/metrics/metrics.h"
#include "service/rpc/handlers.h"
#include "service/sessions/queries.h"

namespace grokd::rpc {
namespace {

using sessions::Sessions;

// `detach_jobs` says how long a call waits, so a retry may change it.
Reply<v1::Turn> Accept(Sessions& sessions, Call& call, v1::RunRequest request) {
  request.clear_detach_jobs();
  return sessions.Start(std::move(request), call.requester());
}

Reply<v1::Turn> Wait(Sessions& sessions, jobs::Settler& settler, Call& call,
                     v1::WaitRequest request) {
  CO_RETURN_IF_ERROR(CheckFields(request));
  const Deadline deadline =
      request.has_timeout()
          ? sessions.loop().After(FromProto(request.timeout()))
          : kNever;
  if (request.settled()) {
    co_return co_await settler.Wait(request.session_id(), request.turn(),
                                    deadline, call.cancelled());
  }
  co_return co_await sessions.Wait(request.session_id(), request.turn(),
                                   deadline, call.cancelled());
}

Reply<v1::Turn> Run(Sessions& sessions, jobs::Settler& settler, Call& call,
                    v1::RunRequest request) {
  CO_RETURN_IF_ERROR(CheckFields(request));
  CO_RETURN_IF_ERROR(NormalizeRunRequest(request));
  const Deadline deadline =
      request.has_yield_after()
          ? sessions.loop().After(FromProto(request.yield_after()))
          : kNever;
  const bool can_be_retried = !request.request_id().empty();
  const bool detaches = request.detach_jobs();
  CO_ASSIGN_OR_RETURN(const v1::Turn accepted,
                      co_await Accept(sessions, call, std::move(request)));
  absl::StatusOr<v1::Turn> turn;
  if (detaches) {
    turn = co_await sessions.Wait(accepted.session_id(), accepted.turn(),
                                  deadline, call.cancelled());
  } else {
    turn = co_await settler.Wait(accepted.session_id(), accepted.turn(),
                                 deadline, call.cancelled());
  }
  if (absl::IsCancelled(turn.status()) && !can_be_retried) {
    v1::StopRequest stop;
    stop.set_session_id(accepted.session_id());
    stop.set_turn(accepted.turn());
    (co_await sessions.Stop(stop)).IgnoreError();
  }
  co_return turn;
}

Reply<v1::StartResponse> Start(Sessions& sessions, Call& call,
                               v1::RunRequest request) {
  CO_RETURN_IF_ERROR(NormalizeRunRequest(request));
  CO_ASSIGN_OR_RETURN(const v1::Turn turn,
                      co_await Accept(sessions, call, std::move(request)));
  v1::StartResponse response;
  response.set_session_id(turn.session_id());
  response.set_turn(turn.turn());
  response.set_started(turn.has_start_time());
  response.set_cursor(turn.cursor());
  co_return response;
}

Reply<v1::StopResponse> Stop(Sessions& sessions, Call& /*call*/,
                             v1::StopRequest request) {
  return sessions.Stop(std::move(request));
}

Reply<v1::ApproveResponse> Approve(Sessions& sessions, Call& call,
                                   v1::ApproveRequest request) {
  CO_RETURN_IF_ERROR(NormalizeApproveRequest(request));
  CO_RETURN_IF_ERROR(
      co_await sessions.Approve(std::move(request), call.requester().name));
  co_return v1::ApproveResponse();
}

Reply<v1::StatusResponse> Status(Sessions& sessions, Call& /*call*/,
                                 v1::StatusRequest request) {
  return sessions.Status(std::move(request));
}

Reply<v1::Session> ForkSession(Sessions& sessions, Call& /*call*/,
                               v1::ForkSessionRequest request) {
  CO_RETURN_IF_ERROR(CheckName("new_session_id", request.new_session_id()));
  co_return co_await sessions.Fork(std::move(request));
}

Reply<v1::DeleteSessionResponse> DeleteSession(
    Sessions& sessions, Call& /*call*/, v1::DeleteSessionRequest request) {
  CO_RETURN_IF_ERROR(co_await sessions.Delete(request.session_id()));
  co_return v1::DeleteSessionResponse();
}

Reply<v1::ReadPayloadResponse> ReadPayload(sessions::Payloads& payloads,
                                           Call& /*call*/,
                                           v1::ReadPayloadRequest request) {
  return payloads.Read(std::move(request));
}

Task<absl::Status> Events(store::Store& store, events::EventLog& events,
                          Call& call, v1::EventsRequest request) {
  CO_RETURN_IF_ERROR(CheckFields(request));
  CO_ASSIGN_OR_RETURN(
      const auto subscription,
      co_await sessions::Subscribe(store, events, std::move(request)));
  const metrics::Subscriber counted([&] { return subscription->lag(); });
  while (true) {
    CO_ASSIGN_OR_RETURN(absl::Cord response,
                        co_await subscription->Next(call.cancelled()));
    const bool is_last = subscription->finished();
    CO_RETURN_IF_ERROR(co_await call.Write(std::move(response)));
    if (is_last) co_return absl::OkStatus();
  }
}

}  // namespace

void AddGrokService(Methods& methods, Sessions& sessions,
                    jobs::Settler& settler, sessions::Payloads& payloads,
                    store::Store& store, events::EventLog& events) {
  using enum Permission;
  const auto add = [&](const char* name, Method method) {
    methods[std::string("/grokd.v1.GrokService/") + name] = std::move(method);
  };
  const auto waiting = [&](auto handle) {
    return absl::bind_front(handle, std::ref(sessions), std::ref(settler));
  };
  add("Run", Unary<v1::RunRequest>(kWrite, waiting(Run)));
  add("Start", Command(kWrite, sessions, Start));
  add("Wait",
      ForAgentsToo(AtOwner(Unary<v1::WaitRequest>(kRead, waiting(Wait)))));
  add("Stop", Command(kWrite, sessions, Stop));
  add("Approve", Command(kWrite, sessions, Approve));
  add("ForkSession", Command(kWrite, sessions, ForkSession));
  add("DeleteSession", Command(kWrite, sessions, DeleteSession));
  add("Status", ForAgentsToo(AtOwner(Command(kRead, sessions, Status))));
  add("ListSessions",
      Query<v1::ListSessionsRequest>(
          store, [&sessions](store::Snapshot& snapshot,
                             const v1::ListSessionsRequest& request) {
            return sessions::ListSessions(snapshot, request,
                                          sessions.defaults());
          }));
  add("ListTurns",
      ForAgentsToo(Query<v1::ListTurnsRequest>(store, sessions::ListTurns)));
  add("ReadPayload", ForAgentsToo(Command(kRead, payloads, ReadPayload)));
  add("Events",
      ForAgentsToo(ServerStreaming<v1::EventsRequest>(
          kRead, absl::bind_front(Events, std::ref(store), std::ref(events)))));
}

}  // namespace grokd::rpc
