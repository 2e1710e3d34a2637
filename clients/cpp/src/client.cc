#include "grokd/client.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "clients/cpp/src/payloads.h"
#include "google/protobuf/util/time_util.h"
#include "grokd/v1/grok_service.grpc.pb.h"
#include "service/base/status_macros.h"

namespace grokd {
namespace {

using google::protobuf::util::TimeUtil;
using Stub = v1::GrokService::Stub;

// A long wait is made of short ones, so that each answer renews our patience.
constexpr absl::Duration kLongestWait = absl::Seconds(15);

std::string NewRequestId() {
  std::random_device random;
  std::string id;
  for (int word = 0; word < 4; ++word) {
    absl::StrAppend(&id, absl::Hex(random(), absl::kZeroPad8));
  }
  return id;
}

absl::Duration ToDuration(const google::protobuf::Duration& duration) {
  return absl::Seconds(duration.seconds()) +
         absl::Nanoseconds(duration.nanos());
}

}  // namespace

absl::StatusOr<v1::Turn> Client::Run(v1::RunRequest request,
                                     const std::stop_token& stop) const {
  if (stop.stop_requested()) return absl::CancelledError("no turn was started");
  v1::WaitRequest wait;
  wait.set_settled(!request.detach_jobs());
  if (request.has_yield_after()) {
    *wait.mutable_timeout() = request.yield_after();
  }
  ASSIGN_OR_RETURN(const v1::StartResponse started, Start(std::move(request)));
  wait.set_session_id(started.session_id());
  wait.set_turn(started.turn());
  absl::StatusOr<v1::Turn> turn = Wait(std::move(wait), stop);
  if (turn.ok() || !stop.stop_requested()) return turn;
  return Abandon(started.session_id(), started.turn());
}

absl::StatusOr<v1::Turn> Client::RunAsking(
    v1::RunRequest request,
    absl::FunctionRef<v1::Decision(const v1::Approval&)> decide,
    const std::stop_token& stop) const {
  request.set_ask_approval(true);
  v1::WaitRequest wait;
  wait.set_settled(!request.detach_jobs());
  EventStream events = Stream(std::move(request), stop);
  for (const v1::Event& event : events) {
    if (!event.has_approval_requested()) continue;
    v1::ApproveRequest answer;
    answer.set_session_id(events.session_id());
    answer.set_approval_id(event.approval_requested().approval_id());
    answer.set_decision(decide(event.approval_requested()));
    RETURN_IF_ERROR(Approve(answer).status());
  }
  RETURN_IF_ERROR(events.status());
  wait.set_session_id(events.session_id());
  wait.set_turn(events.turn());
  return Wait(std::move(wait), stop);
}

absl::StatusOr<bool> Client::Approve(const v1::ApproveRequest& request) const {
  absl::Status status = Call(&Stub::Approve, request, {.retry = true}).status();
  if (status.ok() || ErrorReason(status) == "APPROVAL_NOT_PENDING")
    return status.ok();
  return status;
}

// It takes no stop token: a caller that left halfway could orphan the turn.
absl::StatusOr<v1::StartResponse> Client::Start(v1::RunRequest request) const {
  if (request.request_id().empty()) request.set_request_id(NewRequestId());
  return Call(&Stub::Start, request, {.retry = true});
}

absl::StatusOr<v1::Turn> Client::Wait(v1::WaitRequest request,
                                      const std::stop_token& stop) const {
  absl::Duration left = request.has_timeout() ? ToDuration(request.timeout())
                                              : absl::InfiniteDuration();
  const absl::Time deadline = absl::Now() + left;
  const bool settles = request.settled();
  while (true) {
    // Which turn is the newest is found first, as a retry might find another.
    const bool is_named = request.turn() != 0;
    const absl::Duration slice =
        std::min(left, is_named ? kLongestWait : absl::ZeroDuration());
    request.set_settled(settles && is_named);
    *request.mutable_timeout() =
        TimeUtil::NanosecondsToDuration(absl::ToInt64Nanoseconds(slice));
    ASSIGN_OR_RETURN(v1::Turn turn,
                     Call(&Stub::Wait, request, {.stop = stop, .retry = true}));
    left = deadline - absl::Now();
    if (!is_named) request.set_turn(turn.turn());
    if (request.settled() == settles &&
        (turn.has_end_time() || left <= absl::ZeroDuration())) {
      RETURN_IF_ERROR(internal::MakeWhole(*this, turn, stop));
      return turn;
    }
    left = std::max(left, absl::ZeroDuration());
  }
}

absl::StatusOr<v1::StopResponse> Client::Stop(
    const v1::StopRequest& request) const {
  return Call(&Stub::Stop, request,
              {.retry = request.turn() != 0 && !request.clear_queue()});
}

absl::Status Client::Abandon(const std::string& session_id, int turn) const {
  v1::StopRequest request;
  request.set_session_id(session_id);
  request.set_turn(turn);
  RETURN_IF_ERROR(Stop(request).status());
  return absl::CancelledError("the turn was stopped");
}

absl::StatusOr<v1::StatusResponse> Client::Status(
    const std::string& session_id) const {
  v1::StatusRequest request;
  request.set_session_id(session_id);
  ASSIGN_OR_RETURN(v1::StatusResponse response,
                   Call(&Stub::Status, request, {.retry = true}));
  if (response.has_last_turn()) {
    RETURN_IF_ERROR(
        internal::MakeWhole(*this, *response.mutable_last_turn(), {}));
  }
  return response;
}

absl::StatusOr<v1::Session> Client::ForkSession(
    const v1::ForkSessionRequest& request) const {
  return Call(&Stub::ForkSession, request);
}

absl::Status Client::DeleteSession(const std::string& session_id) const {
  v1::DeleteSessionRequest request;
  request.set_session_id(session_id);
  return Call(&Stub::DeleteSession, request).status();
}

absl::Status Client::ForEachSession(
    v1::ListSessionsRequest request,
    absl::FunctionRef<bool(v1::Session)> visit) const {
  return ForEachPage(&Stub::ListSessions, std::move(request), [&](auto& page) {
    return std::ranges::all_of(*page.mutable_sessions(), [&](auto& session) {
      return visit(std::move(session));
    });
  });
}

absl::Status Client::ForEachTurn(
    v1::ListTurnsRequest request,
    absl::FunctionRef<bool(v1::Turn)> visit) const {
  absl::Status fetched;
  const auto visit_whole = [&](v1::Turn& turn) {
    fetched = internal::MakeWhole(*this, turn, {});
    return fetched.ok() && visit(std::move(turn));
  };
  RETURN_IF_ERROR(
      ForEachPage(&Stub::ListTurns, std::move(request), [&](auto& page) {
        return std::ranges::all_of(*page.mutable_turns(), visit_whole);
      }));
  return fetched;
}

}  // namespace grokd
