#include "service/rpc/peers.h"

#include <functional>
#include <map>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/security/credentials.h"
#include "service/base/crypto.h"
#include "service/rpc/grpc_call.h"
#include "service/rpc/listener.h"
#include "service/rpc/wire_status.h"
#include "service/sessions/sessions.h"

namespace grokd::rpc {
namespace {

namespace tls = grpc::experimental;

constexpr int kFirstReconnectMs = 100;
constexpr int kLongestReconnectMs = 1000;

absl::Status Unreachable(const store::HostRow& host, absl::string_view why) {
  return WithDetail(Error(reason::kHostUnavailable,
                          absl::StrCat("the host ", host.name, " ", why)),
                    "host", host.name);
}

// Accepts one certificate, whoever signed it and whatever names it has.
class PinnedCertificate final : public tls::ExternalCertificateVerifier {
 public:
  explicit PinnedCertificate(std::string pem) : pem_(std::move(pem)) {}

  bool Verify(tls::TlsCustomVerificationCheckRequest* request,
              std::function<void(grpc::Status)> /*callback*/,
              grpc::Status* verdict) override {
    const grpc::string_ref shown = request->peer_cert();
    if (FirstCertificate({shown.data(), shown.size()}) != pem_) {
      *verdict = {grpc::UNAUTHENTICATED, "it showed another's certificate"};
    }
    return true;
  }
  void Cancel(tls::TlsCustomVerificationCheckRequest* /*request*/) override {}

 private:
  const std::string pem_;
};

std::shared_ptr<grpc::ChannelCredentials> Trusting(const std::string& pem) {
  if (pem.empty()) return grpc::InsecureChannelCredentials();
  tls::TlsChannelCredentialsOptions options;
  // gRPC wants roots even if it is not to use them.
  options.set_certificate_provider(
      std::make_shared<tls::StaticDataCertificateProvider>(pem));
  options.watch_root_certs();
  options.set_verify_server_certs(false);
  options.set_check_call_host(false);
  options.set_certificate_verifier(
      tls::ExternalCertificateVerifier::Create<PinnedCertificate>(pem));
  return tls::TlsCredentials(options);
}

std::shared_ptr<grpc::Channel> Connect(const std::string& address,
                                       const std::string& certificate,
                                       absl::Duration patience) {
  const int patience_ms = static_cast<int>(absl::ToInt64Milliseconds(patience));
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, patience_ms / 4);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, patience_ms);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // For all its name, this is how long an attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, patience_ms);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kFirstReconnectMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kLongestReconnectMs);
  // Or a new epoch's channel would inherit the last one's back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // The environment's proxy is for the CLI.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel("dns:///" + address, Trusting(certificate),
                                   arguments);
}

void Introduce(const store::HostRow& host,
               const Peers::ForwardedCall& forwarded,
               grpc::ClientContext& context) {
  const sessions::Requester& requester = forwarded.call.requester();
  context.AddMetadata("authorization", "Bearer " + host.secret);
  context.AddMetadata(kCallerHeader, requester.name);
  if (forwarded.permission == Permission::kWrite) {
    context.AddMetadata(kCanWriteHeader, "true");
  }
  if (!requester.traceparent.empty()) {
    context.AddMetadata("traceparent", requester.traceparent);
  }
  context.set_deadline(absl::ToChronoTime(forwarded.call.deadline()));
  context.set_initial_metadata_corked(true);  // It goes with the request.
}

// What the caller is told of how the call to `host` ended.
absl::Status Interpret(const store::HostRow& host, const grpc::Status& ending) {
  if (ending.ok()) return absl::OkStatus();
  if (ending.error_code() == grpc::DEADLINE_EXCEEDED) {
    return absl::DeadlineExceededError("the call's deadline has passed");
  }
  const std::string address = host.address.value_or("");
  const std::optional<absl::Status> error = FromWire(ending.error_details());
  if (!error) {
    return Unreachable(host, absl::StrCat("does not answer at ", address, ": ",
                                          ending.error_message()));
  }
  if (!absl::IsUnauthenticated(*error)) return *error;
  return Unreachable(
      host, absl::StrCat("is not what answers at ", address, "; unless it has ",
                         "just restarted, check its --listen and --advertise"));
}

Task<> SendRequest(grpc::GenericClientAsyncReaderWriter& stream,
                   const Peers::ForwardedCall& forwarded) {
  const grpc::Slice request(forwarded.request->SerializeAsString());
  if (forwarded.is_large) forwarded.request.reset();
  Completion written;
  stream.StartCall(nullptr);
  stream.WriteLast(grpc::ByteBuffer(&request, 1), {}, &written);
  co_await written;
}

// Fails if the caller does.
Task<absl::Status> PassOnResponses(grpc::GenericClientAsyncReaderWriter& stream,
                                   const Peers::ForwardedCall& forwarded) {
  while (true) {
    grpc::ByteBuffer buffer;
    Completion read;
    stream.Read(&buffer, &read);
    const bool has_response = co_await read;
    if (!has_response) co_return absl::OkStatus();
    grpc::Slice bytes;
    if (!buffer.DumpToSingleSlice(&bytes).ok()) {
      co_return absl::InternalError("a host's response cannot be read");
    }
    absl::Cord response(absl::string_view(
        reinterpret_cast<const char*>(bytes.begin()), bytes.size()));
    if (forwarded.method.server_streaming()) {
      CO_RETURN_IF_ERROR(co_await forwarded.call.Write(std::move(response)));
    } else {
      forwarded.call.Reply(std::move(response));
    }
  }
}

class GrpcPeers final : public Peers {
 public:
  GrpcPeers(Loop& loop, Options options) : loop_(loop), options_(options) {}
  ~GrpcPeers() override {
    links_.clear();
    queue_.Shutdown();
    poller_.join();
  }

  Task<absl::Status> Relay(const store::HostRow& host,
                           const ForwardedCall& forwarded) override {
    if (closed_.is_set()) co_return Draining();
    CO_ASSIGN_OR_RETURN(const auto channel, ChannelTo(host));
    const auto outgoing = std::make_shared<Outgoing>();
    Introduce(host, forwarded, outgoing->context);
    const auto stream = grpc::GenericStub(channel).PrepareCall(
        &outgoing->context,
        absl::StrCat("/", forwarded.method.service()->full_name(), "/",
                     forwarded.method.name()),
        &queue_);
    // Asking for `cancelled` gives back the budget, which a large request needs
    // until it has been sent.
    Call& call = forwarded.call;
    loop_.Spawn(
        CancelWith(forwarded.is_large ? never_ : call.cancelled(), outgoing));
    co_await SendRequest(*stream, forwarded);
    if (forwarded.is_large) loop_.Spawn(CancelWith(call.cancelled(), outgoing));
    const absl::Status relayed = co_await PassOnResponses(*stream, forwarded);
    if (!relayed.ok()) outgoing->context.TryCancel();
    grpc::Status ending;
    Completion finished;
    stream->Finish(&ending, &finished);
    co_await finished;
    outgoing->ended.Set();

    CO_RETURN_IF_ERROR(relayed);
    if (ending.error_code() == grpc::CANCELLED) {
      if (call.cancelled().is_set()) co_return absl::CancelledError();
      if (closed_.is_set()) co_return Draining();
    }
    co_return Interpret(host, ending);
  }

  void Close() override { closed_.Set(); }

 private:
  struct Link {
    std::string secret;  // Each epoch has its own.
    std::shared_ptr<grpc::Channel> channel;
  };
  struct Outgoing {
    grpc::ClientContext context;
    Flag ended;
  };

  absl::StatusOr<std::shared_ptr<grpc::Channel>> ChannelTo(
      const store::HostRow& host) {
    if (!host.is_live) {
      links_.erase(host.name);
      return Unreachable(host, "is down; start it, or call MoveHost");
    }
    if (!host.address) return Unreachable(host, "is starting; call again");
    if (host.address->empty()) {
      return Unreachable(host, "has no TCP port; give it --listen");
    }
    if (host.certificate.empty() &&
        !CheckListener({.address = *host.address,
                        .allow_plaintext = options_.allow_plaintext})
             .ok()) {
      return Unreachable(host,
                         "has no TLS; give it --tls_cert and --tls_key, or "
                         "else give every host --allow_plaintext");
    }
    Link& link = links_[host.name];
    if (link.secret != host.secret) {
      link = {host.secret,
              Connect(*host.address, host.certificate, options_.patience)};
    }
    return link.channel;
  }

  // `cancelled` lasts only until `outgoing` has ended.
  Task<> CancelWith(Flag& cancelled, std::shared_ptr<Outgoing> outgoing) {
    if (!cancelled.is_set()) {
      co_await WaitFor(loop_, kNever, outgoing->ended, cancelled, closed_);
    }
    if (!outgoing->ended.is_set()) outgoing->context.TryCancel();
  }

  Loop& loop_;
  const Options options_;
  std::map<std::string, Link> links_;
  Flag closed_;
  Flag never_;
  grpc::CompletionQueue queue_;
  std::thread poller_{[this] { Poll(queue_, loop_); }};
};

}  // namespace

std::unique_ptr<Peers> Peers::Create(Loop& loop, Options options) {
  return std::make_unique<GrpcPeers>(loop, options);
}

}  // namespace grokd::rpc
