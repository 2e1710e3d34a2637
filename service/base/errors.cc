#include "service/base/errors.h"

#include <cerrno>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace grokd {
namespace {

constexpr absl::string_view kReasonPayload = "grokd/reason";
constexpr absl::string_view kDetailPayload = "grokd/detail/";

}  // namespace

absl::Status Error(Reason reason, absl::string_view message) {
  absl::Status status(reason.code, message);
  status.SetPayload(kReasonPayload, absl::Cord(reason.name));
  return status;
}

absl::Status InvalidField(absl::string_view field, absl::string_view problem) {
  return WithDetail(
      Error(reason::kInvalidField, absl::StrCat(field, " ", problem)), "field",
      field);
}

absl::Status Draining() {
  return Error(reason::kDraining,
               "the service is shutting down; call again when it is back, with "
               "the same request_id or from the last cursor");
}

absl::Status WithDetail(absl::Status status, absl::string_view key,
                        absl::string_view value) {
  status.SetPayload(absl::StrCat(kDetailPayload, key), absl::Cord(value));
  return status;
}

std::string ReasonOf(const absl::Status& status) {
  const auto reason = status.GetPayload(kReasonPayload);
  return reason ? std::string(*reason)
                : absl::StatusCodeToString(status.code());
}

std::map<std::string, std::string> DetailsOf(const absl::Status& status) {
  std::map<std::string, std::string> details;
  status.ForEachPayload([&](absl::string_view key, const absl::Cord& value) {
    if (absl::ConsumePrefix(&key, kDetailPayload)) details.emplace(key, value);
  });
  return details;
}

absl::Status SystemError(absl::string_view what) {
  return absl::ErrnoToStatus(errno, what);
}

}  // namespace grokd
