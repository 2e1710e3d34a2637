#include "service/rpc/forwarder.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "service/cluster/routing.h"
#include "service/rpc/credentials.h"
#include "service/rpc/request_budget.h"

namespace grokd::rpc {
namespace {

using google::protobuf::Message;
using google::protobuf::MethodDescriptor;

// Two hosts can be asked at once for the same new session or `request_id`. The
// one that loses finds the owner on its second look.
constexpr int kMaxRoutings = 3;

const MethodDescriptor& Describe(const std::string& path) {
  return *google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
      absl::StrReplaceAll(path.substr(1), {{"/", "."}}));
}

std::unique_ptr<Message> NewRequest(const MethodDescriptor& method) {
  auto* factory = google::protobuf::MessageFactory::generated_factory();
  return std::unique_ptr<Message>(
      factory->GetPrototype(method.input_type())->New());
}

// A call whose request has been read, as if it had not been.
class Rewound final : public Call {
 public:
  explicit Rewound(const Peers::ForwardedCall& forwarded)
      : forwarded_(forwarded), call_(forwarded.call) {}

  Task<absl::StatusOr<bool>> Read(Message& request) override {
    if (std::exchange(is_read_, true)) co_return false;
    request.CopyFrom(*forwarded_.request);
    co_return true;
  }

  absl::Status Authorize(Permission permission) override {
    return call_.Authorize(permission);
  }
  std::optional<absl::string_view> Header(
      absl::string_view name) const override {
    return call_.Header(name);
  }
  Task<absl::Status> Write(absl::Cord response) override {
    return call_.Write(std::move(response));
  }
  void Reply(absl::Cord response) override { call_.Reply(std::move(response)); }
  const sessions::Requester& requester() const override {
    return call_.requester();
  }
  absl::Time deadline() const override { return call_.deadline(); }
  Flag& cancelled() override {
    if (forwarded_.is_large) forwarded_.request.reset();
    return call_.cancelled();
  }

 private:
  const Peers::ForwardedCall& forwarded_;
  Call& call_;
  bool is_read_ = false;
};

Task<absl::Status> ServeHere(const Method& local,
                             const Peers::ForwardedCall& forwarded) {
  Rewound call(forwarded);
  co_return co_await local.handler(call);
}

}  // namespace

Forwarder::Forwarder(Loop& loop, store::Store& store, Peers::Options options,
                     Methods& methods)
    : loop_(loop), store_(store), peers_(Peers::Create(loop, options)) {
  for (auto& [path, method] : methods) {
    if (method.permission != Permission::kWrite && !method.is_at_owner) {
      continue;
    }
    method.handler = [this, &descriptor = Describe(path),
                      local = method](Call& call) {
      // An agent reaches only what is on its own host.
      const bool stays = call.requester().agent || call.Header(kCallerHeader);
      return stays ? local.handler(call) : Serve(descriptor, local, call);
    };
  }
}

Task<> Forwarder::Drain(Deadline deadline, Flag& hurry) {
  while (open_writes_ > 0 && !loop_.HasPassed(deadline) && !hurry.is_set()) {
    co_await WaitFor(loop_, deadline, write_ended_, hurry);
  }
  peers_->Close();
}

Task<absl::Status> Forwarder::Serve(const MethodDescriptor& descriptor,
                                    const Method& local, Call& call) {
  std::unique_ptr<Message> request = NewRequest(descriptor);
  CO_ASSIGN_OR_RETURN(const bool has_request, co_await call.Read(*request));
  if (!has_request) co_return InvalidField("request", "is missing");
  const Peers::ForwardedCall forwarded{
      descriptor, local.permission, request,
      request->ByteSizeLong() > kSmallRequestBytes, call};
  for (int routings = 1;; ++routings) {
    const cluster::Destination owner =
        co_await cluster::Route(store_, *request);
    absl::Status status;
    if (absl::IsUnavailable(owner.status())) {
      // A turn can be stopped from memory, while the database is away. But "not
      // found" may mean only "not here".
      status = co_await ServeHere(local, forwarded);
      co_return status.ok() ? status : owner.status();
    }
    CO_RETURN_IF_ERROR(owner.status());
    if (const std::optional<store::HostRow>& host = *owner) {
      status = co_await ServeAt(*host, local, forwarded);
    } else {
      status = co_await ServeHere(local, forwarded);
    }
    if (!store::IsMisrouted(status) || request == nullptr ||
        routings == kMaxRoutings) {
      co_return status;
    }
  }
}

Task<absl::Status> Forwarder::ServeAt(const store::HostRow& owner,
                                      const Method& local,
                                      const Peers::ForwardedCall& forwarded) {
  const bool writes = local.permission == Permission::kWrite;
  if (writes) ++open_writes_;
  absl::Status relayed = co_await peers_->Relay(owner, forwarded);
  if (writes && --open_writes_ == 0) write_ended_.Notify();
  // A stream may have begun.
  if (writes || forwarded.method.server_streaming() ||
      forwarded.request == nullptr || !absl::IsUnavailable(relayed)) {
    co_return relayed;
  }
  absl::Status stored = co_await ServeHere(local, forwarded);
  co_return store::IsMisrouted(stored) ? relayed : stored;
}

}  // namespace grokd::rpc
