#include "service/rpc/console_service.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "grokd/v1/console_service.pb.h"
#include "service/base/times.h"
#include "service/rpc/activity.h"
#include "service/rpc/handlers.h"
#include "service/rpc/incoming_call.h"

namespace grokd::rpc {
namespace {

constexpr absl::Duration kTicketLife = absl::Minutes(5);

Reply<v1::CreateSignInLinkResponse> CreateSignInLink(
    Console& console, Call& call, v1::CreateSignInLinkRequest /*request*/) {
  v1::CreateSignInLinkResponse response;
  response.set_url(console.url());
  if (response.url().empty()) {
    co_return Error(reason::kNoConsole,
                    "the service has no console; start it with "
                    "--http=127.0.0.1:8080 or GROKD_HTTP=127.0.0.1:8080");
  }
  std::string token(BearerToken(call));
  if (token.empty() && call.requester().name == kLocalCaller) {
    CO_ASSIGN_OR_RETURN(token, console.tokens.ReadOwners());
  }
  if (!token.empty()) {
    absl::StrAppend(response.mutable_url(), "/#ticket=",
                    console.tickets.Issue(std::move(token),
                                          SystemClock().After(kTicketLife)));
    *response.mutable_expire_time() = ToProto(absl::Now() + kTicketLife);
  }
  co_return response;
}

Reply<v1::SignInResponse> SignIn(Console& console, Call& /*call*/,
                                 v1::SignInRequest request) {
  std::optional<std::string> token = console.tickets.Redeem(request.ticket());
  if (!token) {
    co_return Error(reason::kNoCredentials,
                    "this sign-in link has been used or has expired; "
                    "`grokctl console` prints another");
  }
  v1::SignInResponse response;
  response.set_token(*std::move(token));
  co_return response;
}

}  // namespace

void AddConsoleService(Methods& methods, Console& console,
                       store::Store& store) {
  methods["/grokd.v1.ConsoleService/CreateSignInLink"] =
      Command(Permission::kRead, console, CreateSignInLink);
  methods["/grokd.v1.ConsoleService/SignIn"] =
      Command(Permission::kAnyone, console, SignIn);
  methods["/grokd.v1.ConsoleService/GetActivity"] =
      Query<v1::GetActivityRequest>(store, GetActivity);
}

}  // namespace grokd::rpc
