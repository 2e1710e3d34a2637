#ifndef SERVICE_HTTP_CONNECTION_H_
#define SERVICE_HTTP_CONNECTION_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "service/async/signal.h"
#include "service/http/port.h"

namespace grokd::http {

enum class Code {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kUnsupportedMediaType = 415,
  kMisdirectedRequest = 421,
  kUnavailable = 503,
};

struct Response {
  Code code = Code::kOk;
  absl::string_view content_type = "text/plain; charset=utf-8";
  std::string body;
  std::vector<std::pair<const char*, const char*>> headers;
};

// The requests of one HTTP/1 connection, in turn. Beast parses them.
class Connection {
 public:
  Connection(Loop& loop, std::unique_ptr<Stream> stream);
  ~Connection();

  // Waits for the head of the next request. False if there will be none, and
  // only then may the connection be destroyed.
  Task<bool> NextRequest();

  absl::string_view method() const;
  // The target less its query.
  absl::string_view path() const;
  std::optional<absl::string_view> Header(absl::string_view name) const;

  // A body that nobody asks for, as a stranger's, takes no memory. `admit` is
  // given its size before that much is kept, and may refuse it. A body in
  // chunks is admitted again as it grows.
  Task<absl::StatusOr<std::string>> ReadBody(
      absl::FunctionRef<absl::Status(size_t)> admit);

  // Sends the whole of a response.
  Task<> Respond(const Response& response);

  // Sends a response in parts. Only the first part's head counts. False if the
  // peer has gone.
  Task<bool> RespondInPart(const Response& part);
  Task<> RespondLastPart(const Response& part);

  // Set when the connection ends. After ReadBody that is noticed at once.
  Flag& closed() { return closed_; }

  void Close();
  // Lets the request under way finish, and takes no other.
  void CloseWhenIdle();

  Stream& stream() { return *stream_; }

 private:
  struct Request;

  Task<bool> ReadHead();
  Task<bool> Parse();
  Task<absl::StatusOr<absl::string_view>> ReadBodyPiece();
  Task<> FinishRequest();
  Task<> Fill();
  Task<bool> Send(std::string bytes);
  std::string Head(const Response& response, std::optional<size_t> length);
  std::string Part(const Response& part);
  [[nodiscard]] std::shared_ptr<void> LimitTime();

  Loop& loop_;
  const std::unique_ptr<Stream> stream_;
  std::unique_ptr<Request> request_;
  std::string input_;  // Read, and not yet parsed.
  bool is_reading_ = false;
  bool is_idle_ = true;
  bool is_last_ = false;
  Signal read_;
  Flag closed_;
};

}  // namespace grokd::http

#endif  // SERVICE_HTTP_CONNECTION_H_
