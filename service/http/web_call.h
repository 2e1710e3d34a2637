#ifndef SERVICE_HTTP_WEB_CALL_H_
#define SERVICE_HTTP_WEB_CALL_H_

#include <optional>
#include <string>

#include "service/http/connection.h"
#include "service/rpc/incoming_call.h"
#include "service/rpc/request_budget.h"

namespace grokd::http {

// A call that an HTTP request carries. It passes the checks and runs the
// handlers that gRPC's calls do.
class WebCall final : public rpc::IncomingCall {
 public:
  WebCall(Connection& connection, const rpc::Credentials& credentials,
          rpc::RequestBudget& budget)
      : IncomingCall(credentials), connection_(connection), claim_(budget) {}

  // Answers a POST in gRPC-Web's binary format.
  Task<> ServeRpc(const rpc::Methods& methods);

  // Answers a GET with the reply of a method that reads no request.
  Task<> ServePage(const rpc::Methods& pages, absl::string_view content_type);

  std::optional<absl::string_view> Header(
      absl::string_view name) const override {
    return connection_.Header(name);
  }
  Task<absl::StatusOr<bool>> Read(google::protobuf::Message& request) override;
  Flag& cancelled() override {
    claim_.Release();
    return connection_.closed();
  }
  // It is known once the request has been read.
  absl::Time deadline() const override { return deadline_; }

 private:
  Entrance entrance() const override { return Entrance::kNetwork; }
  std::string peer() const override { return connection_.stream().peer(); }
  std::optional<std::string> CertifiedName() const override {
    return connection_.stream().CertifiedName();
  }
  Task<bool> Send(absl::Cord response) override;

  bool has_credentials() const { return !requester().name.empty(); }
  absl::Status AdmitBody(size_t bytes);

  Connection& connection_;
  rpc::RequestBudget::Claim claim_;
  std::optional<std::string> body_;
  absl::string_view unread_;
  absl::Time deadline_ = absl::InfiniteFuture();
};

}  // namespace grokd::http

#endif  // SERVICE_HTTP_WEB_CALL_H_
