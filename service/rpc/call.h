// What a handler sees of a call, whatever carries it.

#ifndef SERVICE_RPC_CALL_H_
#define SERVICE_RPC_CALL_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "google/protobuf/message.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/sessions/requester.h"

namespace grokd::rpc {

// Who may call a method.
enum class Permission { kAnyone, kRead, kWrite };

class Call {
 public:
  // Fails unless the caller has `permission`. The method's own is checked
  // before its handler runs.
  virtual absl::Status Authorize(Permission permission) = 0;

  // A header of the request, by its name in lower case. It lasts as long as the
  // call. Of several with one name, this is the first.
  virtual std::optional<absl::string_view> Header(
      absl::string_view name) const = 0;

  // Reads the next request. False when there are no more. A large one fails
  // with kOverloaded if the RequestBudget has no room for it.
  virtual Task<absl::StatusOr<bool>> Read(
      google::protobuf::Message& request) = 0;

  // Sends an encoded response, and waits until there is room for another. Fails
  // if the caller has gone, or is no longer allowed in.
  virtual Task<absl::Status> Write(absl::Cord response) = 0;

  // Sets a last response, to go out with the status if that is OK.
  virtual void Reply(absl::Cord response) = 0;

  virtual const sessions::Requester& requester() const = 0;

  // When the caller will stop waiting, if it has said.
  virtual absl::Time deadline() const { return absl::InfiniteFuture(); }

  // Set when the caller has gone away. A handler asks for this when it begins
  // to wait, so asking also gives back the request's part of the RequestBudget.
  // Store or drop a large request first.
  virtual Flag& cancelled() = 0;

 protected:
  ~Call() = default;
};

struct Method {
  Permission permission;
  std::function<Task<absl::Status>(Call&)> handler;
  bool admits_agents = false;
  bool is_at_owner = false;
};

// Marks a read that needs more than the store has, such as a job's files. In a
// cluster it goes to the owner, as every write does: see Forwarder.
inline Method AtOwner(Method method) {
  method.is_at_owner = true;
  return method;
}

// Lets agents call a method. They are kept to their own session if the request
// has a `session_id`. Any other limit is the handler's to set.
inline Method ForAgentsToo(Method method) {
  method.admits_agents = true;
  return method;
}

// By path, such as "/grokd.v1.GrokService/Run".
using Methods = std::map<std::string, Method>;

inline absl::Cord Encode(const google::protobuf::MessageLite& message) {
  return absl::Cord(message.SerializeAsString());
}

// A method that takes one request. `handle(call, request)` gives a
// Task<Status>.
template <typename Request, typename Handle>
Method ServerStreaming(Permission permission, Handle handle) {
  return {permission, [handle](Call& call) -> Task<absl::Status> {
            Request request;
            CO_ASSIGN_OR_RETURN(const bool has_request,
                                co_await call.Read(request));
            if (!has_request) co_return InvalidField("request", "is missing");
            if constexpr (requires { request.mutable_session_id(); }) {
              if (call.requester().agent) {
                CO_RETURN_IF_ERROR(sessions::KeepToOwnSession(
                    call.requester(), *request.mutable_session_id()));
              }
            }
            co_return co_await handle(call, std::move(request));
          }};
}

// The same, where the Task gives a StatusOr of the one response.
template <typename Request, typename Handle>
Method Unary(Permission permission, Handle handle) {
  return ServerStreaming<Request>(
      permission, [handle](Call& call, Request request) -> Task<absl::Status> {
        CO_ASSIGN_OR_RETURN(const auto response,
                            co_await handle(call, std::move(request)));
        call.Reply(Encode(response));
        co_return absl::OkStatus();
      });
}

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_CALL_H_
