#include "service/http/web_call.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "boost/endian/conversion.hpp"
#include "service/base/text.h"
#include "service/rpc/decode.h"
#include "service/rpc/wire_status.h"

namespace grokd::http {
namespace {

constexpr absl::string_view kContentType = "application/grpc-web+proto";

// A frame is one of these, a length of four bytes, and that many bytes.
enum class Frame : unsigned char { kMessage = 0, kTrailers = 0x80 };
constexpr size_t kPrefixBytes = 5;

void AppendFrame(Frame kind, const absl::Cord& bytes, std::string& out) {
  unsigned char prefix[kPrefixBytes] = {static_cast<unsigned char>(kind)};
  boost::endian::store_big_u32(prefix + 1, bytes.size());
  out.reserve(out.size() + kPrefixBytes + bytes.size());
  out.append(std::begin(prefix), std::end(prefix));
  for (const absl::string_view chunk : bytes.Chunks()) {
    out.append(chunk.data(), chunk.size());
  }
}

absl::StatusOr<absl::string_view> TakeMessage(absl::string_view& frames) {
  const auto* prefix = reinterpret_cast<const unsigned char*>(frames.data());
  if (frames.size() >= kPrefixBytes && Frame{prefix[0]} == Frame::kMessage) {
    const size_t size = boost::endian::load_big_u32(prefix + 1);
    const absl::string_view message = frames.substr(kPrefixBytes, size);
    frames.remove_prefix(kPrefixBytes + message.size());
    if (message.size() == size) return message;
  }
  return InvalidField("request", "is not a whole, uncompressed gRPC-Web frame");
}

// As gRPC's protocol has it, which leaves spaces alone.
bool IsPlainInMessage(char c) { return absl::ascii_isprint(c) && c != '%'; }

// A number and a unit, as in "1500m".
absl::StatusOr<absl::Duration> ParseTimeout(absl::string_view header) {
  constexpr std::pair<absl::string_view, absl::Duration> kUnits[] = {
      {"H", absl::Hours(1)},        {"M", absl::Minutes(1)},
      {"S", absl::Seconds(1)},      {"m", absl::Milliseconds(1)},
      {"u", absl::Microseconds(1)}, {"n", absl::Nanoseconds(1)}};
  for (const auto& [letter, unit] : kUnits) {
    absl::string_view digits = header;
    uint32_t count = 0;
    if (absl::ConsumeSuffix(&digits, letter) &&
        absl::SimpleAtoi(digits, &count)) {
      return count * unit;
    }
  }
  return InvalidField("grpc-timeout",
                      "must be a number and one of H, M, S, m, u and n");
}

absl::Cord Trailers(const absl::Status& status) {
  const rpc::WireStatus wire = rpc::ToWire(status);
  if (status.ok()) return absl::Cord("grpc-status: 0\r\n");
  return absl::Cord(absl::StrCat(
      "grpc-status: ", wire.code, "\r\n",  //
      "grpc-message: ", PercentEncode(wire.message, IsPlainInMessage),
      "\r\n",  //
      "grpc-status-details-bin: ", absl::Base64Escape(wire.details), "\r\n"));
}

Response Frames() {
  // Or nginx would hold a stream's events back.
  return {.content_type = kContentType,
          .headers = {{"X-Accel-Buffering", "no"}}};
}

}  // namespace

Task<> WebCall::ServeRpc(const rpc::Methods& methods) {
  // No form on another site can send this type.
  const absl::string_view type = Header("content-type").value_or("");
  if (!absl::EqualsIgnoreCase(type, kContentType) &&
      !absl::EqualsIgnoreCase(type, "application/grpc-web")) {
    const Response refusal{
        .code = Code::kUnsupportedMediaType,
        .body = absl::StrCat("a POST must be ", kContentType, "\n")};
    co_return co_await connection_.Respond(refusal);
  }
  const std::string path(connection_.path());
  const absl::Status status = co_await Dispatch(methods, path);
  claim_.Release();
  const std::optional<absl::Cord> reply = TakeReply();
  Response last = Frames();
  if (status.ok() && reply) AppendFrame(Frame::kMessage, *reply, last.body);
  AppendFrame(Frame::kTrailers, Trailers(status), last.body);
  co_await connection_.RespondLastPart(last);
}

Task<> WebCall::ServePage(const rpc::Methods& pages,
                          absl::string_view content_type) {
  const std::string path(connection_.path());
  const absl::Status status = co_await Dispatch(pages, path);
  Response response{.body = absl::StrCat(status.message(), "\n")};
  if (status.ok()) {
    connection_.stream().NoteCall(has_credentials());
    response.content_type = content_type;
    response.body = std::string(TakeReply().value_or(absl::Cord()));
  } else if (absl::IsUnauthenticated(status)) {
    response.code = Code::kUnauthorized;
    response.headers = {{"WWW-Authenticate", "Bearer"}};
  } else {
    response.code = Code::kUnavailable;
  }
  co_await connection_.Respond(response);
}

Task<absl::StatusOr<bool>> WebCall::Read(google::protobuf::Message& request) {
  if (!body_) {
    connection_.stream().NoteCall(has_credentials());
    if (const auto header = Header("grpc-timeout")) {
      CO_ASSIGN_OR_RETURN(const absl::Duration timeout, ParseTimeout(*header));
      deadline_ = absl::Now() + timeout;
    }
    const auto admit = [this](size_t bytes) { return AdmitBody(bytes); };
    CO_ASSIGN_OR_RETURN(body_, co_await connection_.ReadBody(admit));
    unread_ = *body_;
  }
  if (unread_.empty()) co_return false;
  CO_ASSIGN_OR_RETURN(const absl::string_view message, TakeMessage(unread_));
  const auto decode = [&] { return rpc::Decode(message, request); };
  const size_t bytes = body_->size() - kPrefixBytes;
  const absl::Status status = co_await claim_.Decode(bytes, request, decode);
  // The call may go on for hours. A large body is taken to be one request.
  if (bytes > rpc::kSmallRequestBytes) unread_ = {};
  if (unread_.empty()) std::string().swap(*body_);
  CO_RETURN_IF_ERROR(status);
  co_return true;
}

absl::Status WebCall::AdmitBody(size_t bytes) {
  bytes -= std::min(bytes, kPrefixBytes);
  if (bytes > rpc::kMaxRequestBytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the request is over ", rpc::kMaxRequestBytes >> 20, " MiB"));
  }
  if (!has_credentials() && bytes > rpc::kSmallRequestBytes) {
    return rpc::TooLargeWithoutCredentials();
  }
  return claim_.Resize(bytes);
}

Task<bool> WebCall::Send(absl::Cord response) {
  Response part = Frames();
  AppendFrame(Frame::kMessage, response, part.body);
  co_return co_await connection_.RespondInPart(part);
}

}  // namespace grokd::http
