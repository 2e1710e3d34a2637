#ifndef SERVICE_HTTP_SERVER_H_
#define SERVICE_HTTP_SERVER_H_

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "service/http/connection.h"
#include "service/http/options.h"
#include "service/http/port.h"
#include "service/rpc/call.h"
#include "service/rpc/credentials.h"
#include "service/rpc/request_budget.h"
#include "service/store/store.h"

namespace grokd::http {

// Serves the console's files, /metrics, and every method over gRPC-Web.
class Server {
 public:
  Server(Loop& loop, Options options, const rpc::Methods& methods,
         const rpc::Credentials& credentials, rpc::RequestBudget& budget,
         store::Store& store);

  // Takes the port, if there is to be one. Requests wait until Accept.
  absl::Status Listen(absl::Duration keepalive);
  void Accept();

  // Gives open requests a moment to end, and cuts off the rest.
  Task<> Shutdown();

  // The port's own URL, and the one to give a browser. Empty if there is no
  // port.
  std::string url() const { return port_ == nullptr ? "" : port_->url(); }
  std::string public_url() const;

 private:
  Task<> Serve(std::unique_ptr<Stream> stream);
  Task<> Answer(Connection& connection);
  std::optional<Response> RefuseStranger(const Connection& connection) const;
  bool IsOwnName(absl::string_view host) const;

  Loop& loop_;
  const Options options_;
  const rpc::Methods& methods_;
  const rpc::Credentials& credentials_;
  rpc::RequestBudget& budget_;
  rpc::Methods metrics_;
  std::unique_ptr<Port> port_;
  std::list<Connection> connections_;
  Signal connection_closed_;
};

}  // namespace grokd::http

#endif  // SERVICE_HTTP_SERVER_H_
