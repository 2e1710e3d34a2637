#ifndef SERVICE_GATEWAY_CLIENT_H_
#define SERVICE_GATEWAY_CLIENT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "service/base/fd.h"

namespace grokd::gateway {

using Headers = std::vector<std::pair<std::string, std::string>>;

// The value of the first header of that name, in any case; or empty.
absl::string_view FindHeader(const Headers& headers, absl::string_view name);
void EraseHeader(Headers& headers, absl::string_view name);

struct Request {
  std::string method;
  std::string target;
  Headers headers;
  bool has_body = false;
  std::optional<uint64_t> body_bytes;  // Absent if it comes in chunks.
};

// One HTTP/1 connection from the sandbox. All of it blocks.
class Client {
 public:
  explicit Client(Fd socket);
  ~Client();

  // The head of the next request. Nothing if the connection is at its end, as
  // it is after a response that was not finished.
  std::optional<Request> ReadRequest();

  // More of the request's body: 0 bytes at its end, and nothing after a fault.
  std::optional<size_t> ReadBody(char* buffer, size_t size);

  // A response is BeginResponse, any number of WriteBody, and EndResponse. They
  // choose the framing: of `headers`, only Content-Length may speak of it.
  bool BeginResponse(int status, const Headers& headers);
  bool WriteBody(absl::string_view bytes);
  void EndResponse();
  bool has_begun_response() const { return status_ != 0; }
  int status() const { return status_; }

  // All of a response of the gateway's own. `text` is its reason as well as its
  // body, since most programs show only one of the two. For a call of a model
  // it is JSON, or the CLI would not show it.
  void Refuse(int status, absl::string_view text, Headers headers = {});

  // Accepts a CONNECT, and returns the bytes that have already followed it.
  std::string BeginTunnel();

  bool HasHungUp() const;
  int socket() const { return socket_.get(); }

 private:
  struct Parser;

  bool Receive();
  bool Parse();
  bool SendHead(int status, absl::string_view reason, const Headers& headers);

  const Fd socket_;
  std::unique_ptr<Parser> parser_;
  std::string received_;
  int status_ = 0;
  bool is_chunked_ = false;
  bool will_close_ = false;
  bool is_ready_ = true;  // For another request.
};

// Returns whether all of `bytes` was sent.
bool SendAll(int socket, absl::string_view bytes);

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_CLIENT_H_
