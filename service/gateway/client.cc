#include "service/gateway/client.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "boost/beast/http/buffer_body.hpp"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/status.hpp"
#include "boost/json/serialize.hpp"

namespace grokd::gateway {
namespace {

namespace http = boost::beast::http;

constexpr size_t kReadBytes = 64 << 10;
constexpr size_t kMaxHeadBytes = 48 << 10;
// A connection has a thread, so one that says nothing is not kept for ever.
constexpr int kIdleMs = 120'000;
// How long a refused request gets to finish, so that the refusal is not lost.
constexpr int kLingerMs = 1000;

bool AwaitInput(int socket, int timeout_ms) {
  pollfd watched{socket, POLLIN};
  return poll(&watched, 1, timeout_ms) > 0;
}

}  // namespace

struct Client::Parser : http::request_parser<http::buffer_body> {};

absl::string_view FindHeader(const Headers& headers, absl::string_view name) {
  for (const auto& [key, value] : headers) {
    if (absl::EqualsIgnoreCase(key, name)) return value;
  }
  return "";
}

void EraseHeader(Headers& headers, absl::string_view name) {
  std::erase_if(headers, [&](const auto& header) {
    return absl::EqualsIgnoreCase(header.first, name);
  });
}

bool SendAll(int socket, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

Client::Client(Fd socket) : socket_(std::move(socket)) {}

// Closing a socket that has unread input would reset the connection.
Client::~Client() {
  if (parser_ == nullptr || parser_->is_done()) return;
  shutdown(socket(), SHUT_WR);
  while (AwaitInput(socket(), kLingerMs) && Receive()) received_.clear();
}

std::optional<Request> Client::ReadRequest() {
  if (!std::exchange(is_ready_, false)) return std::nullopt;
  status_ = 0;
  parser_ = std::make_unique<Parser>();
  parser_->header_limit(kMaxHeadBytes);
  parser_->body_limit(std::numeric_limits<uint64_t>::max());
  while (!parser_->is_header_done()) {
    if (!Parse()) return std::nullopt;
  }
  const auto& head = parser_->get();
  Request request{.method = std::string(head.method_string()),
                  .target = std::string(head.target()),
                  .has_body = !parser_->is_done()};
  if (!parser_->chunked()) {
    request.body_bytes = parser_->content_length().value_or(0);
  }
  for (const auto& field : head) {
    request.headers.emplace_back(field.name_string(), field.value());
  }
  if (absl::EqualsIgnoreCase(FindHeader(request.headers, "Expect"),
                             "100-continue")) {
    SendAll(socket(), "HTTP/1.1 100 Continue\r\n\r\n");
  }
  return request;
}

std::optional<size_t> Client::ReadBody(char* buffer, size_t size) {
  auto& body = parser_->get().body();
  body.data = buffer;
  body.size = size;
  while (body.size == size && !parser_->is_done()) {
    if (!Parse()) return std::nullopt;
  }
  return size - body.size;
}

bool Client::BeginResponse(int status, const Headers& headers) {
  const auto reason = http::obsolete_reason(http::int_to_status(status));
  return SendHead(status, {reason.data(), reason.size()}, headers);
}

bool Client::WriteBody(absl::string_view bytes) {
  if (!is_chunked_ || bytes.empty()) return SendAll(socket(), bytes);
  return SendAll(socket(),
                 absl::StrCat(absl::Hex(bytes.size()), "\r\n", bytes, "\r\n"));
}

void Client::EndResponse() {
  is_ready_ = (!is_chunked_ || SendAll(socket(), "0\r\n\r\n")) && !will_close_;
}

void Client::Refuse(int status, absl::string_view text, Headers headers) {
  const std::string reason = absl::StrCat("grokd: ", text);
  const bool is_json = parser_->get().target().starts_with('/');
  const std::string body =
      (is_json ? boost::json::serialize(boost::json::object{{"error", reason}})
               : reason) +
      "\n";
  headers.emplace_back("Content-Type",
                       is_json ? "application/json" : "text/plain");
  headers.emplace_back("Content-Length", absl::StrCat(body.size()));
  SendHead(status, reason, headers);
  if (parser_->get().method() != http::verb::head) WriteBody(body);
  EndResponse();
}

std::string Client::BeginTunnel() {
  SendAll(socket(), "HTTP/1.1 200 Connection established\r\n\r\n");
  return std::move(received_);
}

bool Client::HasHungUp() const {
  pollfd watched{socket(), POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

bool Client::Receive() {
  std::array<char, kReadBytes> buffer;
  ssize_t size = recv(socket(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN && AwaitInput(socket(), kIdleMs)) {
    size = recv(socket(), buffer.data(), buffer.size(), 0);
  }
  if (size > 0) received_.append(buffer.data(), size);
  return size > 0;
}

// Gives the parser what has been received, or receives more if it needs that.
bool Client::Parse() {
  if (received_.empty() && !Receive()) return false;
  boost::beast::error_code error;
  received_.erase(0, parser_->put(boost::asio::const_buffer(received_.data(),
                                                            received_.size()),
                                  error));
  if (error == http::error::need_more) {
    return received_.size() <= kMaxHeadBytes && Receive();
  }
  return !error || error == http::error::need_buffer;
}

bool Client::SendHead(int status, absl::string_view reason,
                      const Headers& headers) {
  constexpr unsigned kHttp11 = 11;
  const auto& request = parser_->get();
  const bool has_known_end = request.method() == http::verb::head ||
                             status == 204 || status == 304 ||
                             !FindHeader(headers, "Content-Length").empty();
  status_ = status;
  is_chunked_ = !has_known_end && request.version() == kHttp11;
  will_close_ = !parser_->is_done() || !parser_->keep_alive() ||
                request.version() != kHttp11;
  std::string head = absl::StrCat("HTTP/1.1 ", status, " ", reason, "\r\n");
  for (const auto& [name, value] : headers) {
    absl::StrAppend(&head, name, ": ", value, "\r\n");
  }
  absl::StrAppend(&head, is_chunked_ ? "Transfer-Encoding: chunked\r\n" : "",
                  will_close_ ? "Connection: close\r\n" : "", "\r\n");
  return SendAll(socket(), head);
}

}  // namespace grokd::gateway
