#ifndef SERVICE_RPC_GRPC_CALL_H_
#define SERVICE_RPC_GRPC_CALL_H_

#include <coroutine>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "grpcpp/generic/async_generic_service.h"
#include "service/async/loop.h"
#include "service/rpc/acceptor.h"
#include "service/rpc/incoming_call.h"
#include "service/rpc/request_budget.h"

namespace grokd::rpc {

// The tag of an operation on the completion queue. Start the operation, and
// then await this for whether it succeeded.
class Completion {
 public:
  // Called on the loop.
  void Complete(bool ok) {
    ok_ = ok;
    if (waiter_) waiter_.resume();
  }

  bool await_ready() const { return ok_.has_value(); }
  void await_suspend(std::coroutine_handle<> waiter) { waiter_ = waiter; }
  bool await_resume() const { return ok_ == true; }

 private:
  std::optional<bool> ok_;
  std::coroutine_handle<> waiter_;
};

// Hands each of the queue's Completions to the loop, until the queue is shut
// down. It needs a thread of its own.
void Poll(grpc::CompletionQueue& queue, Loop& loop);

// A call that gRPC carries.
class GrpcCall final : public IncomingCall {
 public:
  // `port` is that of the TCP port, or null if there is none.
  GrpcCall(Loop& loop, const Credentials& credentials, RequestBudget& budget,
           Acceptor* port)
      : IncomingCall(credentials), loop_(loop), port_(port), claim_(budget) {}

  // Waits for a client to make the call. False if the server has shut down.
  Task<bool> Accept(grpc::AsyncGenericService& service,
                    grpc::ServerCompletionQueue& queue);

  // Checks who is calling, runs the method, and returns when gRPC has let go.
  Task<> Serve(const Methods& methods);

  std::optional<absl::string_view> Header(
      absl::string_view name) const override;
  Task<absl::StatusOr<bool>> Read(google::protobuf::Message& request) override;
  absl::Time deadline() const override;
  Flag& cancelled() override {
    claim_.Release();
    return is_over_;
  }

 private:
  Entrance entrance() const override;
  std::string peer() const override { return context_.peer(); }
  std::optional<std::string> CertifiedName() const override;
  Task<bool> Send(absl::Cord response) override;

  // A read, which goes on after its request has been refused.
  struct Reading {
    grpc::ByteBuffer buffer;
    Completion completion;
    Flag done;
  };

  Task<> AwaitEnd();
  Task<> AwaitRead();
  Task<absl::Status> AwaitAnonymousRequest(const std::string& peer);
  Task<absl::Status> AwaitRequest(const google::protobuf::Descriptor& type);
  void Start(Completion& completion, absl::FunctionRef<void()> operation);

  Loop& loop_;
  Acceptor* const port_;
  RequestBudget::Claim claim_;
  std::unique_ptr<Reading> reading_;
  grpc::CompletionQueue* queue_ = nullptr;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  Completion ended_;
  Flag is_over_;
};

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_GRPC_CALL_H_
