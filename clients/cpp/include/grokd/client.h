// A client for grokd.

#ifndef GROKD_CLIENT_H_
#define GROKD_CLIENT_H_

#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "grokd/errors.h"
#include "grokd/event_stream.h"
#include "grokd/settings.h"
#include "grokd/v1/grok_service.pb.h"

namespace grpc {
class ChannelInterface;
class ClientContext;
}  // namespace grpc

namespace grokd {

struct CallOptions {
  // Cancels the call, which then returns CANCELLED.
  std::stop_token stop;
  // Whether to call again while the service is unavailable. Set it only if a
  // second call would do no harm.
  bool retry = false;
};

// Calls block, and any thread may make them. Copies share one connection.
// Unless a method says otherwise, it rides out a restart of the service.
class Client {
 public:
  // A unary method of a generated stub.
  template <typename Stub, typename Request, typename Response>
  using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&,
                                        Response*);

  // Checks the settings and reads their files. The first call connects.
  static absl::StatusOr<Client> Connect(
      const ClientSettings& settings = ClientSettings::FromEnvironment());

  // These three go on through the wake-ups that the turn's jobs cause, unless
  // the request has `detach_jobs`.

  // Runs a turn, and returns the last one at the end or after `yield_after`.
  // `stop` stops the turn, and gives CANCELLED once its processes are gone.
  absl::StatusOr<v1::Turn> Run(v1::RunRequest request,
                               const std::stop_token& stop = {}) const;

  // Runs a turn to its end, and asks `decide` about each tool call that needs
  // approval. `stop` stops the turn.
  absl::StatusOr<v1::Turn> RunAsking(
      v1::RunRequest request,
      absl::FunctionRef<v1::Decision(const v1::Approval&)> decide,
      const std::stop_token& stop = {}) const;

  // Runs a turn and gives its events, with a `turn_finished` for each turn.
  // `stop` stops the turn, and so does destroying the stream before its end.
  EventStream Stream(v1::RunRequest request,
                     const std::stop_token& stop = {}) const;

  // Starts a turn, with a random `request_id` if it has none.
  absl::StatusOr<v1::StartResponse> Start(v1::RunRequest request) const;

  // These four watch, and never stop a turn.
  absl::StatusOr<v1::Turn> Wait(v1::WaitRequest request,
                                const std::stop_token& stop = {}) const;
  EventStream Events(v1::EventsRequest request,
                     const std::stop_token& stop = {}) const;
  // The events of one turn of `request`'s session; 0 is the newest. `after`
  // may be left at 0, and `until` is ignored.
  EventStream Follow(v1::EventsRequest request, int turn,
                     const std::stop_token& stop = {}) const;
  // The same, and then those of its jobs and wake-ups, as Stream gives them.
  EventStream FollowSettled(v1::EventsRequest request, int turn,
                            const std::stop_token& stop = {}) const;

  // Retried only if it names its turn, or it might hit the next one.
  absl::StatusOr<v1::StopResponse> Stop(const v1::StopRequest& request) const;

  // Answers a request for approval. False if it no longer waits: it has
  // expired, or was answered by another caller or an earlier attempt.
  absl::StatusOr<bool> Approve(const v1::ApproveRequest& request) const;

  absl::StatusOr<v1::StatusResponse> Status(
      const std::string& session_id) const;

  // These two are not retried.
  absl::StatusOr<v1::Session> ForkSession(
      const v1::ForkSessionRequest& request) const;
  absl::Status DeleteSession(const std::string& session_id) const;

  // These two go through every page, until `visit` returns false.
  absl::Status ForEachSession(v1::ListSessionsRequest request,
                              absl::FunctionRef<bool(v1::Session)> visit) const;
  absl::Status ForEachTurn(v1::ListTurnsRequest request,
                           absl::FunctionRef<bool(v1::Turn)> visit) const;

  // Calls a unary method of any service, given its .grpc.pb.h:
  //   client.Call(&v1::GrokService::Stub::Status, request)
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(Method<Stub, Request, Response> method,
                                const Request& request,
                                const CallOptions& options = {}) const {
    Stub stub(channel());
    Response response;
    absl::Status status = Invoke(options, [&](grpc::ClientContext& context) {
      return FromGrpc((stub.*method)(&context, request, &response));
    });
    if (!status.ok()) return status;
    return response;
  }

  // Gives `visit` each response of a List method, until it returns false.
  template <typename Stub, typename Request, typename Response, typename Visit>
  absl::Status ForEachPage(Method<Stub, Request, Response> method,
                           Request request, Visit visit) const {
    do {
      absl::StatusOr<Response> page = Call(method, request, {.retry = true});
      if (!page.ok()) return page.status();
      request.set_page_token(page->next_page_token());
      if (!visit(*page)) break;
    } while (!request.page_token().empty());
    return absl::OkStatus();
  }

  // For any generated stub. It adds the token to each call.
  const std::shared_ptr<grpc::ChannelInterface>& channel() const;

  // "unix:PATH" or "HOST:PORT".
  const std::string& address() const;

 private:
  friend class EventStream;
  struct Connection;

  explicit Client(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}

  absl::Status Invoke(
      const CallOptions& options,
      absl::FunctionRef<absl::Status(grpc::ClientContext&)> attempt) const;

  // Stops a turn that its caller has given up. CANCELLED if that worked.
  absl::Status Abandon(const std::string& session_id, int turn) const;

  std::shared_ptr<Connection> connection_;
};

}  // namespace grokd

#endif  // GROKD_CLIENT_H_
