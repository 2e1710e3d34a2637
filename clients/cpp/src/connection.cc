#include "clients/cpp/src/connection.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "clients/cpp/src/endpoint.h"
#include "grpcpp/client_context.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/support/client_interceptor.h"
#include "service/base/status_macros.h"

namespace grokd {
namespace {

namespace intercept = grpc::experimental;

constexpr int kMinPauseMs = 50;
constexpr int kMaxPauseMs = 1000;
constexpr int kMinReconnectMs = 100;  // The least that gRPC takes.
constexpr int kKeepaliveMs = 30'000;

// gRPC's own call credentials are dropped on a channel without TLS.
class BearerToken final : public intercept::ClientInterceptorFactoryInterface {
 public:
  explicit BearerToken(const std::string& token) : header_("Bearer " + token) {}

  intercept::Interceptor* CreateClientInterceptor(
      intercept::ClientRpcInfo* /*call*/) override {
    return new AddHeader(header_);
  }

 private:
  class AddHeader final : public intercept::Interceptor {
   public:
    explicit AddHeader(const std::string& header) : header_(header) {}

    void Intercept(intercept::InterceptorBatchMethods* batch) override {
      if (batch->QueryInterceptionHookPoint(
              intercept::InterceptionHookPoints::PRE_SEND_INITIAL_METADATA)) {
        batch->GetSendInitialMetadata()->emplace("authorization", header_);
      }
      batch->Proceed();
    }

   private:
    const std::string& header_;
  };

  const std::string header_;
};

// A target is a URI, and a path may hold what a URI gives meaning to.
std::string Target(const std::string& address) {
  if (!address.starts_with("unix:")) return "dns:///" + address;
  return absl::StrReplaceAll(
      address, {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}, {"//", "/"}});
}

std::shared_ptr<grpc::ChannelInterface> OpenChannel(
    const internal::Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kMinReconnectMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kMaxPauseMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  std::vector<std::unique_ptr<intercept::ClientInterceptorFactoryInterface>>
      interceptors;
  if (!endpoint.token.empty()) {
    interceptors.push_back(std::make_unique<BearerToken>(endpoint.token));
  }
  return intercept::CreateCustomChannelWithInterceptors(
      Target(endpoint.address),
      endpoint.uses_tls
          ? grpc::SslCredentials(
                {endpoint.ca_pem, endpoint.key_pem, endpoint.cert_pem})
          : grpc::InsecureChannelCredentials(),
      arguments, std::move(interceptors));
}

// A service that shuts down cancels the calls that are left. One that is
// overloaded refuses a request before it does anything with it.
bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ||
         ErrorReason(status) == "OVERLOADED";
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const ClientSettings& settings) {
  ASSIGN_OR_RETURN(const internal::Endpoint endpoint,
                   internal::ResolveEndpoint(settings));
  auto connection = std::make_shared<Connection>();
  connection->channel = OpenChannel(endpoint);
  connection->address = endpoint.address;
  connection->patience = settings.patience;
  connection->first_patience = settings.first_patience;
  return Client(std::move(connection));
}

const std::shared_ptr<grpc::ChannelInterface>& Client::channel() const {
  return connection_->channel;
}

const std::string& Client::address() const { return connection_->address; }

absl::Status Client::Invoke(
    const CallOptions& options,
    absl::FunctionRef<absl::Status(grpc::ClientContext&)> attempt) const {
  Connection::Retries retries(*connection_);
  while (true) {
    grpc::ClientContext context;
    const std::stop_callback cancel(options.stop, [&] { context.TryCancel(); });
    if (auto end = retries.Conclude(attempt(context), options)) return *end;
  }
}

void Client::Connection::Retries::Reset() {
  connection_.has_answered = true;
  failing_since_.reset();
  pause_ = absl::ZeroDuration();
}

std::optional<absl::Status> Client::Connection::Retries::Conclude(
    const absl::Status& attempt, const CallOptions& options) {
  if (!IsTransient(attempt)) {
    Reset();
    return attempt;
  }
  if (options.stop.stop_requested()) {
    return absl::CancelledError("the call was cancelled");
  }
  if (!ErrorReason(attempt).empty()) connection_.has_answered = true;
  if (!failing_since_) failing_since_ = absl::Now();
  const absl::Duration patience = connection_.has_answered
                                      ? connection_.patience
                                      : connection_.first_patience;
  if (!options.retry || absl::Now() - *failing_since_ >= patience) {
    return Explain(attempt);
  }
  Pause(options.stop);
  return std::nullopt;
}

absl::Status Client::Connection::Retries::Explain(
    const absl::Status& failure) const {
  if (!ErrorReason(failure).empty()) return failure;
  absl::string_view cause = failure.message();
  const size_t last = cause.rfind(": ");
  // gRPC wraps the system's words in several layers of its own.
  if (absl::StartsWith(cause, "failed to connect") &&
      last != absl::string_view::npos) {
    cause.remove_prefix(last + 2);
  }
  return absl::UnavailableError(
      absl::StrCat("cannot reach grokd at ", connection_.address, ": ", cause));
}

void Client::Connection::Retries::Pause(const std::stop_token& stop) {
  const absl::Duration step = absl::Milliseconds(kMinPauseMs);
  pause_ = std::clamp(2 * pause_, step, absl::Milliseconds(kMaxPauseMs));
  for (auto left = pause_; left >= step && !stop.stop_requested();
       left -= step) {
    // A channel that nobody waits on takes seconds to see that it can connect.
    const absl::Time until = absl::Now() + step;
    connection_.channel->WaitForConnected(absl::ToChronoTime(until));
    absl::SleepFor(until - absl::Now());
  }
}

}  // namespace grokd
