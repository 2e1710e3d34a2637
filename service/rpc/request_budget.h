#ifndef SERVICE_RPC_REQUEST_BUDGET_H_
#define SERVICE_RPC_REQUEST_BUDGET_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "service/async/loop.h"
#include "service/async/task_mutex.h"

namespace grokd::rpc {

// A request of up to this size is not counted, and is decoded on the loop.
inline constexpr size_t kSmallRequestBytes = 128 << 10;

// What all larger requests may take together.
inline constexpr size_t kRequestBudgetBytes = 128 << 20;

// The memory of the large requests that are arriving or being stored, over gRPC
// and gRPC-Web together. Use it from the loop.
class RequestBudget {
 public:
  // One call's part of the budget, which is nothing at first.
  class Claim {
   public:
    explicit Claim(RequestBudget& budget) : budget_(budget) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { Release(); }

    // Makes the claim that of a request of `bytes`. If there is no room, fails
    // with kOverloaded and leaves the claim as it was.
    absl::Status Resize(size_t bytes);
    void Release();

    // Claims room for a request of `bytes`, and calls `decode` to fill
    // `request`. For a large request that happens on another thread, and the
    // claim then grows to the decoded size if that is more.
    Task<absl::Status> Decode(size_t bytes, google::protobuf::Message& request,
                              absl::FunctionRef<absl::Status()> decode);

   private:
    RequestBudget& budget_;
    size_t bytes_ = 0;
  };

  explicit RequestBudget(Loop& loop) : loop_(loop) {}

 private:
  Loop& loop_;
  size_t claimed_bytes_ = 0;
  // Large requests are decoded one at a time, so that only one is in memory in
  // several forms.
  TaskMutex decoding_;
};

// The refusal of a large request to a method that needs no credentials. Such
// callers get none of the budget.
absl::Status TooLargeWithoutCredentials();

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_REQUEST_BUDGET_H_
