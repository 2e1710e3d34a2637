#include "service/http/port.h"

#include <openssl/x509v3.h>

#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/ssl.hpp"
#include "boost/asio/write.hpp"
#include "service/base/status_macros.h"
#include "service/rpc/acceptor.h"

namespace grokd::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// Runs an operation of Asio's, which `start(handler)` begins. Gives how many
// bytes it moved, or nothing if it failed.
template <typename Start>
Task<std::optional<size_t>> Perform(Start start) {
  struct Operation : std::suspend_always {
    void await_suspend(std::coroutine_handle<> task) {
      start([this, task](error_code error, size_t bytes = 0) {
        if (!error) result = bytes;
        task.resume();
      });
    }

    Start& start;
    std::optional<size_t> result;
  };
  Operation operation{{}, start};
  co_await operation;
  co_return operation.result;
}

std::string CommonName(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return "";
  const ASN1_STRING* name =
      X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(name)),
          static_cast<size_t>(ASN1_STRING_length(name))};
}

class TcpStream final : public Stream {
 public:
  TcpStream(tcp::socket socket, std::optional<asio::ssl::context>& tls,
            rpc::Acceptor& acceptor)
      : socket_(std::move(socket)),
        acceptor_(acceptor),
        peer_(rpc::PeerOf(socket_.native_handle())) {
    if (tls) tls_.emplace(socket_, *tls);
  }

  Task<bool> Handshake() override {
    if (!tls_) co_return true;
    const std::optional<size_t> done = co_await Perform([&](auto handler) {
      tls_->async_handshake(asio::ssl::stream_base::server, handler);
    });
    co_return done.has_value();
  }

  Task<size_t> ReadSome(absl::Span<char> buffer) override {
    const auto into = asio::buffer(buffer.data(), buffer.size());
    const std::optional<size_t> bytes = co_await Perform([&](auto handler) {
      tls_ ? tls_->async_read_some(into, handler)
           : socket_.async_read_some(into, handler);
    });
    co_return bytes.value_or(0);
  }

  Task<bool> Write(absl::string_view bytes) override {
    const auto from = asio::buffer(bytes.data(), bytes.size());
    const std::optional<size_t> done = co_await Perform([&](auto handler) {
      tls_ ? asio::async_write(*tls_, from, handler)
           : asio::async_write(socket_, from, handler);
    });
    co_return done.has_value();
  }

  void Close() override {
    error_code ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value)
  }

  void NoteCall(bool has_credentials) override {
    acceptor_.NoteCall(peer_, has_credentials);
  }

  std::string peer() const override { return peer_; }

  std::optional<std::string> CertifiedName() override {
    const X509* certificate =
        tls_ ? SSL_get0_peer_certificate(tls_->native_handle()) : nullptr;
    if (certificate == nullptr) return std::nullopt;
    return CommonName(certificate);
  }

 private:
  tcp::socket socket_;
  rpc::Acceptor& acceptor_;
  const std::string peer_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
};

// The rules of the gRPC port. Throws if a file cannot be used.
asio::ssl::context TlsContext(const rpc::Listener& listener) {
  asio::ssl::context tls(asio::ssl::context::tls_server);
  SSL_CTX* const native = tls.native_handle();
  SSL_CTX_set_min_proto_version(native, TLS1_2_VERSION);
  tls.use_certificate_chain_file(listener.tls_cert);
  tls.use_private_key_file(listener.tls_key, asio::ssl::context::pem);
  if (!listener.tls_client_ca.empty()) {
    tls.load_verify_file(listener.tls_client_ca);
    tls.set_verify_mode(asio::ssl::verify_peer);
    // So that a browser offers only the certificates that would do.
    SSL_CTX_set_client_CA_list(
        native, SSL_load_client_CA_file(listener.tls_client_ca.c_str()));
    // Without one, OpenSSL fails each attempt to resume a session.
    constexpr unsigned char kContext[] = "grokd";
    SSL_CTX_set_session_id_context(native, kContext, sizeof kContext);
  }
  return tls;
}

class TcpPort final : public Port {
 public:
  // Throws if a TLS file cannot be used.
  TcpPort(Loop& loop, const rpc::Listener& listener, const std::string& host,
          rpc::TcpSockets tcp)
      : loop_(loop) {
    if (!listener.tls_cert.empty()) tls_.emplace(TlsContext(listener));
    url_ = absl::StrCat(tls_ ? "https://" : "http://", host, ":", tcp.port);
    acceptor_ = rpc::Acceptor::Create(loop, url_, std::move(tcp.sockets),
                                      rpc::Share::kHttpPort);
  }

  void Accept(std::function<void(std::unique_ptr<Stream>)> serve) override {
    acceptor_->Start([this, serve = std::move(serve)](Fd connection) {
      tcp::socket socket(loop_.context());
      error_code error;
      // Reading and writing do not depend on the version of IP.
      // NOLINTNEXTLINE(bugprone-unused-return-value)
      socket.assign(tcp::v6(), connection.get(), error);
      if (error) return;
      std::ignore = connection.Release();
      serve(std::make_unique<TcpStream>(std::move(socket), tls_, *acceptor_));
    });
  }

  Task<> Close() override { return acceptor_->Close(); }

  const std::string& url() const override { return url_; }

  bool IsCertifiedAs(absl::string_view name) override {
    return tls_ && !name.empty() &&
           X509_check_host(SSL_CTX_get0_certificate(tls_->native_handle()),
                           name.data(), name.size(), 0, nullptr) == 1;
  }

 private:
  Loop& loop_;
  std::unique_ptr<rpc::Acceptor> acceptor_;
  std::optional<asio::ssl::context> tls_;
  std::string url_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Port>> Port::Open(Loop& loop,
                                                 const rpc::Listener& listener,
                                                 absl::Duration keepalive) {
  ASSIGN_OR_RETURN(const std::string host,
                   rpc::CheckListener(listener, "--http"));
  const auto failure = [&](absl::string_view cause) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve --http=", listener.address, ": ", cause));
  };
  auto tcp = rpc::ListenOnTcp(listener, host, keepalive);
  if (!tcp.ok()) return failure(tcp.status().message());
  try {
    return std::make_unique<TcpPort>(loop, listener, host, *std::move(tcp));
  } catch (const boost::system::system_error& error) {
    return failure(error.code().message());
  }
}

}  // namespace grokd::http
