#include "service/http/connection.h"

#include <array>
#include <limits>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "boost/beast/http/buffer_body.hpp"
#include "boost/beast/http/empty_body.hpp"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/write.hpp"
#include "service/base/status_macros.h"

namespace grokd::http {
namespace {

namespace beast = boost::beast::http;

// How long a peer has for each of: the handshake and a head, and a body.
constexpr absl::Duration kPatience = absl::Seconds(60);
// Browsers send the cookies of every program on the same host.
constexpr uint32_t kMaxHeadBytes = 32 << 10;
constexpr size_t kPieceBytes = 16 << 10;

// On every response. A page may load nothing but the service's own files.
constexpr std::pair<const char*, const char*> kPolicy[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; "
     "img-src 'self' data:; connect-src 'self'; base-uri 'none'; "
     "form-action 'none'; frame-ancestors 'none'"},
    {"Cache-Control", "no-store"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
};

absl::string_view View(boost::beast::string_view text) {
  return {text.data(), text.size()};
}

std::string Chunk(absl::string_view bytes) {
  return absl::StrCat(absl::Hex(bytes.size()), "\r\n", bytes, "\r\n");
}

}  // namespace

struct Connection::Request {
  Request() {
    parser.header_limit(kMaxHeadBytes);
    parser.body_limit(std::numeric_limits<uint64_t>::max());
  }

  // HTTP/1.0, as proxies speak by default, ends a stream by closing.
  bool has_chunks() const { return parser.get().version() > 10; }

  beast::request_parser<beast::buffer_body> parser;
  boost::system::error_code error;
  std::array<char, kPieceBytes> piece;
  bool has_response = false;
};

Connection::Connection(Loop& loop, std::unique_ptr<Stream> stream)
    : loop_(loop), stream_(std::move(stream)) {}

Connection::~Connection() = default;

Task<bool> Connection::NextRequest() {
  if (request_ != nullptr) co_await FinishRequest();
  is_idle_ = true;
  if (!is_last_) {
    const bool has_request = co_await ReadHead();
    if (has_request) co_return true;
  }
  Close();
  while (is_reading_) co_await WaitFor(loop_, kNever, read_);
  co_return false;
}

Task<bool> Connection::ReadHead() {
  const std::shared_ptr<void> timer = LimitTime();
  if (request_ == nullptr) {
    const bool is_secure = co_await stream_->Handshake();
    if (!is_secure) co_return false;
  }
  request_ = std::make_unique<Request>();
  const bool has_head = co_await Parse();
  is_idle_ = false;
  is_last_ |= !has_head || !request_->parser.keep_alive();
  if (request_->error) {
    const Response refusal{
        .code = Code::kBadRequest,
        .body = absl::StrCat(request_->error.message(),
                             "; this port speaks HTTP/1.1\n")};
    co_await Respond(refusal);
  }
  co_return has_head;
}

// Takes one step: the head, or some of the body.
Task<bool> Connection::Parse() {
  boost::system::error_code error;
  while (!closed_.is_set()) {
    if (!input_.empty()) {
      input_.erase(0, request_->parser.put(boost::asio::buffer(input_), error));
      if (!error || error == beast::error::need_buffer) co_return true;
      if (error == beast::error::need_more && input_.size() > kMaxHeadBytes) {
        error = beast::error::header_limit;
      }
      if (error != beast::error::need_more) {
        request_->error = error;
        break;
      }
    }
    co_await Fill();
  }
  co_return false;
}

// Reads more input, or waits for the read that is under way.
Task<> Connection::Fill() {
  if (is_reading_) {
    while (is_reading_) co_await WaitFor(loop_, kNever, read_);
    co_return;
  }
  is_reading_ = true;
  std::array<char, kPieceBytes> buffer;
  const size_t bytes = co_await stream_->ReadSome(absl::MakeSpan(buffer));
  input_.append(buffer.data(), bytes);
  if (bytes == 0) Close();
  is_reading_ = false;
  read_.Notify();
}

Task<absl::StatusOr<absl::string_view>> Connection::ReadBodyPiece() {
  auto& body = request_->parser.get().body();
  body.data = request_->piece.data();
  body.size = kPieceBytes;
  const bool has_piece = co_await Parse();
  if (has_piece) {
    co_return absl::string_view(request_->piece.data(),
                                kPieceBytes - body.size);
  }
  is_last_ = true;
  co_return absl::InvalidArgumentError("the request's body is malformed");
}

Task<absl::StatusOr<std::string>> Connection::ReadBody(
    absl::FunctionRef<absl::Status(size_t)> admit) {
  const std::shared_ptr<void> timer = LimitTime();
  const size_t announced = request_->parser.content_length().value_or(0);
  CO_RETURN_IF_ERROR(admit(announced));
  std::string body;
  body.reserve(announced);
  while (!request_->parser.is_done()) {
    CO_ASSIGN_OR_RETURN(const absl::string_view piece,
                        co_await ReadBodyPiece());
    const size_t size = body.size() + piece.size();
    if (size > announced) CO_RETURN_IF_ERROR(admit(size));
    body.append(piece.data(), piece.size());
  }
  if (input_.empty()) loop_.Spawn(Fill());  // To notice if the peer goes.
  co_return body;
}

// Closing with input unread would reset the connection, and lose the response.
Task<> Connection::FinishRequest() {
  const std::shared_ptr<void> timer = LimitTime();
  bool can_read = !request_->error;
  while (can_read && !request_->parser.is_done()) {
    const absl::StatusOr<absl::string_view> piece = co_await ReadBodyPiece();
    can_read = piece.ok();
  }
}

absl::string_view Connection::method() const {
  return View(request_->parser.get().method_string());
}

absl::string_view Connection::path() const {
  const absl::string_view target = View(request_->parser.get().target());
  return target.substr(0, target.find('?'));
}

std::optional<absl::string_view> Connection::Header(
    absl::string_view name) const {
  const auto& head = request_->parser.get();
  const auto [first, end] = head.equal_range({name.data(), name.size()});
  if (first == end) return std::nullopt;
  return View(first->value());
}

Task<> Connection::Respond(const Response& response) {
  std::string bytes = Head(response, response.body.size());
  if (method() != "HEAD") bytes += response.body;
  co_await Send(std::move(bytes));
}

Task<bool> Connection::RespondInPart(const Response& part) {
  return Send(Part(part));
}

Task<> Connection::RespondLastPart(const Response& part) {
  if (request_->has_response) {
    std::string bytes = Part(part);
    if (request_->has_chunks()) bytes += Chunk("");
    co_await Send(std::move(bytes));
  } else {
    co_await Respond(part);
  }
}

std::string Connection::Part(const Response& part) {
  return absl::StrCat(request_->has_response ? "" : Head(part, std::nullopt),
                      request_->has_chunks() ? Chunk(part.body) : part.body);
}

std::string Connection::Head(const Response& response,
                             std::optional<size_t> length) {
  request_->has_response = true;
  beast::response<beast::empty_body> head;
  head.version(request_->parser.get().version());
  head.result(static_cast<unsigned>(response.code));
  head.set(beast::field::content_type, std::string(response.content_type));
  for (const auto& [name, value] : kPolicy) head.set(name, value);
  for (const auto& [name, value] : response.headers) head.set(name, value);
  if (length) {
    head.content_length(*length);
  } else if (request_->has_chunks()) {
    head.chunked(true);
  } else {
    is_last_ = true;
  }
  head.keep_alive(!is_last_);
  return (std::ostringstream() << head.base()).str();
}

Task<bool> Connection::Send(std::string bytes) {
  const bool was_sent = co_await stream_->Write(bytes);
  if (!was_sent) Close();
  co_return was_sent;
}

std::shared_ptr<void> Connection::LimitTime() {
  return loop_.At(loop_.After(kPatience), [this] { Close(); });
}

void Connection::Close() {
  stream_->Close();
  closed_.Set();
}

void Connection::CloseWhenIdle() {
  is_last_ = true;
  if (is_idle_) Close();
}

}  // namespace grokd::http
