#include "service/rpc/health.h"

#include <string>
#include <utility>

#include "health.pb.h"

namespace grokd::rpc {
namespace {

using Request = grpc::health::v1::HealthCheckRequest;
using Response = grpc::health::v1::HealthCheckResponse;

constexpr absl::Duration kWatchInterval = absl::Seconds(5);

struct Health {
  Task<Response> Of(const Request& request) const {
    const std::string prefix = "/" + request.service() + "/";
    const auto method = methods.lower_bound(prefix);
    const bool is_known =
        request.service().empty() ||
        (method != methods.end() && method->first.starts_with(prefix));
    Response response;
    response.set_status(Response::SERVICE_UNKNOWN);
    if (!is_known) co_return response;
    bool is_writable = false;
    if (!draining.is_set()) is_writable = co_await probe.IsWritable();
    response.set_status(is_writable && !draining.is_set()
                            ? Response::SERVING
                            : Response::NOT_SERVING);
    co_return response;
  }

  const Methods& methods;
  store::WriteProbe& probe;
  Flag& draining;
};

}  // namespace

void AddHealthService(Methods& methods, Loop& loop, store::WriteProbe& probe,
                      Flag& draining) {
  const Health health{methods, probe, draining};
  methods["/grpc.health.v1.Health/Check"] = Unary<Request>(
      Permission::kAnyone,
      [health](Call&, Request request) -> Task<absl::StatusOr<Response>> {
        Response response = co_await health.Of(request);
        if (response.status() != Response::SERVICE_UNKNOWN) co_return response;
        co_return absl::NotFoundError("there is no such service");
      });

  methods["/grpc.health.v1.Health/Watch"] = ServerStreaming<Request>(
      Permission::kAnyone,
      [&, health](Call& call, Request request) -> Task<absl::Status> {
        int last_sent = -1;
        while (true) {
          const Response response = co_await health.Of(request);
          if (draining.is_set() || call.cancelled().is_set()) {
            call.Reply(Encode(response));
            co_return absl::OkStatus();
          }
          if (std::exchange(last_sent, response.status()) !=
              response.status()) {
            CO_RETURN_IF_ERROR(co_await call.Write(Encode(response)));
          }
          if (draining.is_set() || call.cancelled().is_set()) continue;
          co_await WaitFor(loop, loop.After(kWatchInterval), draining,
                           call.cancelled());
        }
      });
}

}  // namespace grokd::rpc
