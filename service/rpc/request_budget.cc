#include "service/rpc/request_budget.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"

namespace grokd::rpc {

absl::Status RequestBudget::Claim::Resize(size_t bytes) {
  if (bytes <= kSmallRequestBytes) bytes = 0;
  const size_t others = budget_.claimed_bytes_ - bytes_;
  if (others + bytes > kRequestBudgetBytes) {
    return Error(reason::kOverloaded,
                 absl::StrCat("other large requests fill the ",
                              kRequestBudgetBytes >> 20,
                              " MiB that the service has for them; nothing was "
                              "done, so send this one again in a moment"));
  }
  budget_.claimed_bytes_ = others + bytes;
  bytes_ = bytes;
  return absl::OkStatus();
}

void RequestBudget::Claim::Release() {
  budget_.claimed_bytes_ -= std::exchange(bytes_, 0);
}

Task<absl::Status> RequestBudget::Claim::Decode(
    size_t bytes, google::protobuf::Message& request,
    absl::FunctionRef<absl::Status()> decode) {
  CO_RETURN_IF_ERROR(Resize(bytes));
  if (bytes <= kSmallRequestBytes) co_return decode();
  const TaskMutex::Guard guard = co_await budget_.decoding_.Lock(budget_.loop_);
  size_t decoded_bytes = 0;
  const absl::Status status = co_await budget_.loop_.Offload([&] {
    absl::Status decoded = decode();
    decoded_bytes = request.SpaceUsedLong();
    return decoded;
  });
  CO_RETURN_IF_ERROR(status);
  // Any one request must fit when it is alone.
  co_return Resize(std::clamp(decoded_bytes, bytes, kRequestBudgetBytes));
}

absl::Status TooLargeWithoutCredentials() {
  return InvalidField(
      "request",
      absl::StrCat("is over ", kSmallRequestBytes >> 10,
                   " KiB, the limit of a method that needs no token"));
}

}  // namespace grokd::rpc
