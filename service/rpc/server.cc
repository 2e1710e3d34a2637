#include "service/rpc/server.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "service/rpc/acceptor.h"
#include "service/rpc/grpc_call.h"
#include "service/rpc/library_logs.h"

namespace grokd::rpc {
namespace {

constexpr absl::Duration kShutdownGrace = absl::Seconds(1);

// gRPC cancels new calls when too many wait to be asked for.
constexpr int kCallsAskedFor = 16;

// gRPC does not report that it cannot use the credentials of connections that
// it is handed.
bool AreTlsFilesValid(const Listener& listener) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> owner(
      SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const tls = owner.get();
  // Or OpenSSL would ask on the terminal for an encrypted key's password.
  SSL_CTX_set_default_passwd_cb(tls, [](char*, int, int, void*) { return 0; });
  const bool are_valid =
      SSL_CTX_use_certificate_chain_file(tls, listener.tls_cert.c_str()) == 1 &&
      SSL_CTX_use_PrivateKey_file(tls, listener.tls_key.c_str(),
                                  SSL_FILETYPE_PEM) == 1 &&
      SSL_CTX_check_private_key(tls) == 1 &&
      (listener.tls_client_ca.empty() ||
       SSL_CTX_load_verify_file(tls, listener.tls_client_ca.c_str()) == 1);
  ERR_clear_error();
  return are_valid;
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> TcpCredentials(
    const Listener& listener) {
  if (listener.tls_cert.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls;
  auto& pair = tls.pem_key_cert_pairs.emplace_back();
  ASSIGN_OR_RETURN(pair.private_key, ReadFile(listener.tls_key));
  ASSIGN_OR_RETURN(pair.cert_chain, ReadFile(listener.tls_cert));
  if (!listener.tls_client_ca.empty()) {
    ASSIGN_OR_RETURN(tls.pem_root_certs, ReadFile(listener.tls_client_ca));
    // Not required: health checks and callers with tokens have none.
    tls.client_certificate_request =
        GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  if (!listener.address.empty() && !AreTlsFilesValid(listener)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot listen on ", listener.address,
        ": a TLS file is not valid PEM, or the key is not the certificate's"));
  }
  return grpc::SslServerCredentials(tls);
}

void Configure(grpc::ServerBuilder& builder, absl::Duration keepalive) {
  const int keepalive_ms = static_cast<int>(
      absl::ToInt64Milliseconds(std::min(keepalive, absl::Hours(24))));
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  // By default each call may send 4 MiB or more before it is read, and so
  // before it can be refused. Without the probe that is 64 KiB.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // By default a client that pings through a long, silent Run is thrown out.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

class GrpcServer final : public Server {
 public:
  GrpcServer(Loop& loop, const Methods& methods, const Credentials& credentials,
             RequestBudget& budget)
      : loop_(loop),
        methods_(methods),
        credentials_(credentials),
        budget_(budget) {}

  ~GrpcServer() override {
    for (const Path& socket : socket_files_) unlink(socket.c_str());
  }

  absl::Status Listen(const Options& options) {
    grpc::ServerBuilder builder;
    Configure(builder, options.keepalive);
    RETURN_IF_ERROR(AddSocket(builder, options.socket, Share::kOwner,
                              grpc::InsecureServerCredentials()));
    RETURN_IF_ERROR(AddSocket(builder, options.agent_socket, Share::kAgents,
                              grpc::experimental::LocalServerCredentials(UDS)));
    RETURN_IF_ERROR(AddPort(builder, options));
    builder.RegisterAsyncGenericService(&service_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::InternalError("cannot start gRPC");
    poller_ = std::thread([this] { Poll(*queue_, loop_); });
    return absl::OkStatus();
  }

  void Accept() override {
    for (int i = 0; i < kCallsAskedFor; ++i) loop_.Spawn(AcceptCalls());
    for (const Endpoint& endpoint : endpoints_) {
      endpoint.acceptor->Start([&endpoint](Fd connection) {
        grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters
            parameters;
        parameters.fd = connection.Release();
        endpoint.grpc->HandleNewConnection(&parameters);
      });
    }
  }

  const std::string& address() const override { return address_; }

  Task<> Shutdown() override {
    for (const Endpoint& endpoint : endpoints_) {
      co_await endpoint.acceptor->Close();
    }
    co_await loop_.Offload([&] {
      server_->Shutdown(absl::ToChronoTime(absl::Now() + kShutdownGrace));
      return true;
    });
    while (open_calls_ > 0) co_await WaitFor(loop_, kNever, call_closed_);
    queue_->Shutdown();
    poller_.join();
  }

 private:
  // An address whose connections we accept, and hand to gRPC.
  struct Endpoint {
    std::unique_ptr<Acceptor> acceptor;
    std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> grpc;
  };
  using Security = std::shared_ptr<grpc::ServerCredentials>;

  void AddEndpoint(grpc::ServerBuilder& builder,
                   std::unique_ptr<Acceptor> acceptor, Security security) {
    using Type = grpc::ServerBuilder::experimental_type::ExternalConnectionType;
    endpoints_.push_back({std::move(acceptor),
                          builder.experimental().AddExternalConnectionAcceptor(
                              Type::FROM_FD, std::move(security))});
  }

  absl::Status AddSocket(grpc::ServerBuilder& builder, const Path& path,
                         Share share, Security security) {
    ASSIGN_OR_RETURN(std::vector<Fd> sockets, ListenOnUnix(path));
    socket_files_.push_back(path);
    AddEndpoint(builder,
                Acceptor::Create(loop_, path, std::move(sockets), share),
                std::move(security));
    return absl::OkStatus();
  }

  absl::Status AddPort(grpc::ServerBuilder& builder, const Options& options) {
    const Listener& listener = options.listener;
    ASSIGN_OR_RETURN(const std::string host, CheckListener(listener));
    ASSIGN_OR_RETURN(Security security, TcpCredentials(listener));
    if (listener.address.empty()) return absl::OkStatus();
    // As in other gRPC servers, either wildcard takes both versions of IP.
    absl::StatusOr<TcpSockets> tcp = ListenOnTcp(
        listener, host == "0.0.0.0" ? "[::]" : host, options.keepalive);
    if (!tcp.ok()) {
      return absl::UnavailableError(absl::StrCat(
          "cannot listen on ", listener.address, ": ", tcp.status().message()));
    }
    for (const Fd& socket : tcp->sockets) {
      DropStalledPeers(socket, options.keepalive);
    }
    address_ = absl::StrCat(host, ":", tcp->port);
    AddEndpoint(builder,
                Acceptor::Create(loop_, address_, std::move(tcp->sockets),
                                 Share::kGrpcPort),
                std::move(security));
    port_ = endpoints_.back().acceptor.get();
    return absl::OkStatus();
  }

  Task<> AcceptCalls() {
    ++open_calls_;
    while (true) {
      auto call =
          std::make_unique<GrpcCall>(loop_, credentials_, budget_, port_);
      const bool was_accepted = co_await call->Accept(service_, *queue_);
      if (!was_accepted) break;
      loop_.Spawn(Serve(std::move(call)));
    }
    Close();
  }

  Task<> Serve(std::unique_ptr<GrpcCall> call) {
    ++open_calls_;
    co_await call->Serve(methods_);
    call.reset();
    Close();
  }

  void Close() {
    if (--open_calls_ == 0) call_closed_.Notify();
  }

  Loop& loop_;
  const Methods& methods_;
  const Credentials& credentials_;
  RequestBudget& budget_;
  std::vector<Endpoint> endpoints_;
  std::vector<Path> socket_files_;
  Acceptor* port_ = nullptr;  // That of the TCP port, if there is one.
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::thread poller_;
  std::string address_;
  int open_calls_ = 0;  // Those that are being waited for, too.
  Signal call_closed_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(
    Loop& loop, const Options& options, const Methods& methods,
    const Credentials& credentials, RequestBudget& budget) {
  CaptureLibraryLogs();
  // Debian's Abseil checks each of gRPC's locks for cycles unless told not to.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  auto server =
      std::make_unique<GrpcServer>(loop, methods, credentials, budget);
  RETURN_IF_ERROR(server->Listen(options));
  return server;
}

}  // namespace grokd::rpc
