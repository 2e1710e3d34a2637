#include "service/rpc/grpc_call.h"

#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "grpcpp/security/auth_context.h"
#include "service/rpc/decode.h"
#include "service/rpc/wire_status.h"

namespace grokd::rpc {
namespace {

// Below this, a copy costs less than sharing.
constexpr size_t kMinSharedBytes = 4096;

// gRPC tells the size of a request only when all of it is in memory. So one
// that can be large, and has not arrived after this long, counts as the
// largest.
constexpr absl::Duration kArrivalGrace = absl::Milliseconds(100);

// Whether requests of a type carry a prompt. No other has a use for much room.
bool CanBeLarge(const google::protobuf::Descriptor& type) {
  const std::string& name = type.name();
  return name == "RunRequest" || name == "SetGoalRequest" ||
         name == "CreateScheduleRequest" || name == "UpdateScheduleRequest";
}

// gRPC's "ipv6:%5B::1%5D:80", as PeerOf has it. Empty for a Unix socket.
std::string TcpPeer(absl::string_view uri) {
  if (!absl::ConsumePrefix(&uri, "ipv4:") &&
      !absl::ConsumePrefix(&uri, "ipv6:")) {
    return "";
  }
  std::string peer = absl::StrReplaceAll(uri, {{"%5B", "["}, {"%5D", "]"}});
  if (const size_t zone = peer.find('%'); zone != std::string::npos) {
    peer.erase(zone, peer.find(']') - zone);
  }
  return peer;
}

// Empties `buffer`, so that the request is not in memory twice while parsed.
absl::Status DecodeBuffer(grpc::ByteBuffer& buffer,
                          google::protobuf::Message& request) {
  grpc::Slice bytes;
  const bool is_whole = buffer.DumpToSingleSlice(&bytes).ok();
  buffer.Clear();
  if (!is_whole) return InvalidField("request", "cannot be read");
  return Decode({reinterpret_cast<const char*>(bytes.begin()), bytes.size()},
                request);
}

grpc::Status ToGrpc(const absl::Status& status) {
  const WireStatus wire = ToWire(status);
  return {static_cast<grpc::StatusCode>(wire.code), wire.message, wire.details};
}

grpc::ByteBuffer ToByteBuffer(absl::Cord bytes) {
  if (bytes.size() < kMinSharedBytes) {
    const absl::string_view flat = bytes.Flatten();
    const grpc::Slice slice(flat.data(), flat.size());
    return {&slice, 1};
  }
  std::vector<grpc::Slice> slices;
  for (const absl::string_view chunk : bytes.Chunks()) {
    slices.emplace_back(
        const_cast<char*>(chunk.data()), chunk.size(),
        [](void* owner) { delete static_cast<absl::Cord*>(owner); },
        new absl::Cord(bytes));
  }
  return {slices.data(), slices.size()};
}

absl::string_view ToView(grpc::string_ref text) {
  return {text.data(), text.size()};
}

// gRPC does not say which socket a call came by. It does say which kind of
// credentials the socket has, and the agents' has another kind.
bool IsOwnersSocket(const grpc::ServerContext& context) {
  const auto auth = context.auth_context();
  if (auth == nullptr) return false;
  const auto kinds = auth->FindPropertyValues("transport_security_type");
  return kinds.size() == 1 && kinds.front() == "insecure";
}

void Deliver(Loop& loop, void* tag, bool ok) {
  loop.Post([tag, ok] { static_cast<Completion*>(tag)->Complete(ok); });
}

}  // namespace

void Poll(grpc::CompletionQueue& queue, Loop& loop) {
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) {
    Deliver(loop, tag, ok);
  }
}

Task<bool> GrpcCall::Accept(grpc::AsyncGenericService& service,
                            grpc::ServerCompletionQueue& queue) {
  queue_ = &queue;
  context_.AsyncNotifyWhenDone(&ended_);
  Completion accepted;
  service.RequestCall(&context_, &stream_, &queue, &queue, &accepted);
  co_return co_await accepted;
}

Task<> GrpcCall::Serve(const Methods& methods) {
  loop_.Spawn(AwaitEnd());
  const absl::Status status = co_await Dispatch(methods, context_.method());
  claim_.Release();
  std::optional<absl::Cord> reply = TakeReply();
  Completion finished;
  Start(finished, [&] {
    if (status.ok() && reply) {
      stream_.WriteAndFinish(ToByteBuffer(*std::move(reply)), {},
                             grpc::Status::OK, &finished);
    } else {
      stream_.Finish(ToGrpc(status), &finished);
    }
  });
  co_await finished;
  while (reading_ != nullptr && !reading_->done.is_set()) {
    co_await WaitFor(loop_, kNever, reading_->done);
  }
  while (!is_over_.is_set()) co_await WaitFor(loop_, kNever, is_over_);
}

// Most reads and writes complete as they start. Taking that completion here
// spares waking the poller, only for it to wake the loop.
void GrpcCall::Start(Completion& completion,
                     absl::FunctionRef<void()> operation) {
  void* tag = nullptr;
  bool ok = false;
  if (queue_->DoThenAsyncNext(operation, &tag, &ok,
                              gpr_inf_past(GPR_CLOCK_MONOTONIC)) !=
      grpc::CompletionQueue::GOT_EVENT) {
    return;
  }
  if (tag == &completion) {
    completion.Complete(ok);
  } else {
    Deliver(loop_, tag, ok);
  }
}

Task<> GrpcCall::AwaitEnd() {
  co_await ended_;
  is_over_.Set();
}

std::optional<absl::string_view> GrpcCall::Header(
    absl::string_view name) const {
  const auto [first, end] =
      context_.client_metadata().equal_range({name.data(), name.size()});
  if (first == end) return std::nullopt;
  return ToView(first->second);
}

absl::Time GrpcCall::deadline() const {
  return absl::FromChrono(context_.deadline());
}

IncomingCall::Entrance GrpcCall::entrance() const {
  if (!context_.peer().starts_with("unix:")) return Entrance::kNetwork;
  return IsOwnersSocket(context_) ? Entrance::kOwnersSocket
                                  : Entrance::kAgentsSocket;
}

std::optional<std::string> GrpcCall::CertifiedName() const {
  // TLS has already refused a certificate that the client CA did not sign.
  const auto auth = context_.auth_context();
  if (auth == nullptr || auth->FindPropertyValues("x509_pem_cert").empty()) {
    return std::nullopt;
  }
  auto names = auth->FindPropertyValues("x509_common_name");
  if (names.empty()) names = auth->GetPeerIdentity();
  return std::string(names.empty() ? "" : ToView(names.front()));
}

Task<absl::StatusOr<bool>> GrpcCall::Read(google::protobuf::Message& request) {
  const bool has_credentials = !requester().name.empty();
  const std::string tcp_peer = port_ == nullptr ? "" : TcpPeer(peer());
  if (!tcp_peer.empty()) port_->NoteCall(tcp_peer, has_credentials);

  reading_ = std::make_unique<Reading>();
  Start(reading_->completion,
        [&] { stream_.Read(&reading_->buffer, &reading_->completion); });
  loop_.Spawn(AwaitRead());
  if (!has_credentials && !tcp_peer.empty()) {
    CO_RETURN_IF_ERROR(co_await AwaitAnonymousRequest(tcp_peer));
  }
  CO_RETURN_IF_ERROR(co_await AwaitRequest(*request.GetDescriptor()));
  const std::unique_ptr<Reading> read = std::move(reading_);
  const bool has_request = co_await read->completion;
  if (!has_request) co_return false;

  const size_t bytes = read->buffer.Length();
  if (!has_credentials && bytes > kSmallRequestBytes) {
    co_return TooLargeWithoutCredentials();
  }
  const auto decode = [&] { return DecodeBuffer(read->buffer, request); };
  CO_RETURN_IF_ERROR(co_await claim_.Decode(bytes, request, decode));
  co_return true;
}

Task<> GrpcCall::AwaitRead() {
  // Named, since GCC 12 loses the operand's temporaries in a sanitized build.
  Completion& completion = reading_->completion;
  co_await completion;
  reading_->done.Set();
}

// The kernel's count shows a large request before gRPC has all of it.
Task<absl::Status> GrpcCall::AwaitAnonymousRequest(const std::string& peer) {
  const uint64_t limit = port_->AnonymousBytes(peer) + kSmallRequestBytes;
  while (!reading_->done.is_set()) {
    if (port_->AnonymousBytes(peer) > limit) {
      co_return TooLargeWithoutCredentials();
    }
    co_await WaitFor(loop_, loop_.After(kArrivalGrace), reading_->done);
  }
  co_return absl::OkStatus();
}

Task<absl::Status> GrpcCall::AwaitRequest(
    const google::protobuf::Descriptor& type) {
  Flag& done = reading_->done;
  if (!done.is_set() && CanBeLarge(type)) {
    co_await WaitFor(loop_, loop_.After(kArrivalGrace), done);
    if (!done.is_set()) CO_RETURN_IF_ERROR(claim_.Resize(kMaxRequestBytes));
  }
  while (!done.is_set()) co_await WaitFor(loop_, kNever, done);
  co_return absl::OkStatus();
}

Task<bool> GrpcCall::Send(absl::Cord response) {
  Completion written;
  Start(written,
        [&] { stream_.Write(ToByteBuffer(std::move(response)), &written); });
  co_return co_await written;
}

}  // namespace grokd::rpc
