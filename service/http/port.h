// TCP connections, with or without TLS, as tasks on the loop.

#ifndef SERVICE_HTTP_PORT_H_
#define SERVICE_HTTP_PORT_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "service/async/loop.h"
#include "service/rpc/listener.h"

namespace grokd::http {

// One read and one write may be under way at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  // Comes first. With no TLS it does nothing.
  virtual Task<bool> Handshake() = 0;

  // Gives how many bytes were read, which is 0 once the stream has ended.
  virtual Task<size_t> ReadSome(absl::Span<char> buffer) = 0;
  virtual Task<bool> Write(absl::string_view bytes) = 0;

  // Makes every operation fail, those under way too.
  virtual void Close() = 0;

  // Records that a call was let in: see rpc::Acceptor.
  virtual void NoteCall(bool has_credentials) = 0;

  virtual std::string peer() const = 0;
  // The name in the peer's certificate, if it sent one. TLS has verified it.
  virtual std::optional<std::string> CertifiedName() = 0;
};

class Port {
 public:
  // A peer that is silent for `keepalive` is probed, and has as long to answer.
  static absl::StatusOr<std::unique_ptr<Port>> Open(
      Loop& loop, const rpc::Listener& listener, absl::Duration keepalive);
  virtual ~Port() = default;

  // Gives each connection to `serve`, until the port is closed.
  virtual void Accept(std::function<void(std::unique_ptr<Stream>)> serve) = 0;
  virtual Task<> Close() = 0;

  // As "https://HOST:PORT", with the port that was chosen.
  virtual const std::string& url() const = 0;

  // Whether the port has a certificate, and it is for `name`.
  virtual bool IsCertifiedAs(absl::string_view name) = 0;
};

}  // namespace grokd::http

#endif  // SERVICE_HTTP_PORT_H_
