#include "service/rpc/incoming_call.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "service/base/crypto.h"
#include "service/base/log.h"
#include "service/base/text.h"
#include "service/base/traceparent.h"
#include "service/metrics/metrics.h"

namespace grokd::rpc {
namespace {

// How long a call can outlast its token.
constexpr absl::Duration kTokenRecheck = absl::Seconds(1);

absl::string_view WhyRefused(const Call& call, bool is_agent) {
  if (BearerToken(call).empty()) {
    return "the call has no token; send the header \"authorization: Bearer "
           "TOKEN\". The first token is in the service's DATA_DIR/token";
  }
  if (is_agent) {
    return "the token is wrong or has expired; this socket takes only the "
           "token of an agent that is still running";
  }
  return "the token is wrong or has been revoked; the service takes the one in "
         "its DATA_DIR/token, and those in its --tokens_file";
}

}  // namespace

absl::string_view BearerToken(const Call& call) {
  constexpr absl::string_view kScheme = "bearer ";
  const absl::string_view header =
      absl::StripAsciiWhitespace(call.Header("authorization").value_or(""));
  if (!absl::StartsWithIgnoreCase(header, kScheme)) return "";
  return absl::StripLeadingAsciiWhitespace(header.substr(kScheme.size()));
}

Task<absl::Status> IncomingCall::Dispatch(const Methods& methods,
                                          const std::string& path) {
  const auto start = Deadline::clock::now();
  requester_.traceparent = ParseTraceparent(Header("traceparent").value_or(""));
  absl::Status status = co_await RunMethod(methods, path);
  metrics::RecordCall(path, status.code(),
                      absl::FromChrono(Deadline::clock::now() - start));
  co_return status;
}

Task<absl::Status> IncomingCall::RunMethod(const Methods& methods,
                                           const std::string& path) {
  const auto method = methods.find(path);
  permission_ =
      method == methods.end() ? Permission::kRead : method->second.permission;
  CO_RETURN_IF_ERROR(Authorize(permission_));
  if (method == methods.end()) {
    co_return absl::UnimplementedError(
        absl::StrCat("there is no method ", path));
  }
  if (requester_.agent && !method->second.admits_agents) {
    co_return Error(reason::kOutsideScope,
                    "an agent's token cannot call this method");
  }
  CO_RETURN_IF_ERROR(co_await method->second.handler(*this));
  // Run and Wait may reply hours after they were let in.
  co_return SystemClock().HasPassed(next_check_) ? Authorize(permission_)
                                                 : absl::OkStatus();
}

absl::Status IncomingCall::Authorize(Permission permission) {
  if (permission == Permission::kAnyone) return absl::OkStatus();
  const std::optional<Caller> caller = Identify();
  if (!caller) {
    LogInfo("call_refused", {{"peer", peer()}});
    return Error(reason::kNoCredentials,
                 WhyRefused(*this, entrance() == Entrance::kAgentsSocket));
  }
  if (permission == Permission::kWrite && !caller->can_write) {
    return Error(reason::kReadOnlyToken,
                 "this token is read-only; use one that can write");
  }
  requester_.name = caller->name;
  return absl::OkStatus();
}

std::optional<Caller> IncomingCall::Identify() {
  const Entrance way_in = entrance();
  // Only the owner can enter the directory that holds the socket.
  if (way_in == Entrance::kOwnersSocket) return Caller{kLocalCaller};
  if (!Header("authorization")) {
    const std::optional<std::string> name = CertifiedName();
    if (!name) return std::nullopt;
    return Caller{"cert:" + ToUtf8(*name)};
  }
  next_check_ = SystemClock().After(kTokenRecheck);
  const absl::string_view token = BearerToken(*this);
  if (way_in == Entrance::kNetwork) {
    const std::optional<absl::string_view> caller = Header(kCallerHeader);
    if (!caller) return credentials_.tokens.Find(token);
    if (!DigestsEqual(Sha256(token), credentials_.hosts_digest)) {
      return std::nullopt;
    }
    return Caller{ToUtf8(*caller), Header(kCanWriteHeader).has_value()};
  }
  std::optional<sessions::Agent> agent = credentials_.find_agent(token);
  if (!agent) return std::nullopt;
  requester_.agent = agent;
  return Caller{"agent:" + agent->session_id};
}

Task<absl::Status> IncomingCall::Write(absl::Cord response) {
  if (SystemClock().HasPassed(next_check_))
    CO_RETURN_IF_ERROR(Authorize(permission_));
  const bool was_sent = co_await Send(std::move(response));
  co_return was_sent ? absl::OkStatus() : absl::CancelledError();
}

}  // namespace grokd::rpc
