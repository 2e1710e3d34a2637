#ifndef SERVICE_RPC_SERVER_H_
#define SERVICE_RPC_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "service/async/loop.h"
#include "service/base/files.h"
#include "service/rpc/call.h"
#include "service/rpc/credentials.h"
#include "service/rpc/listener.h"
#include "service/rpc/request_budget.h"

namespace grokd::rpc {

// Serves `Methods` over gRPC, on two Unix sockets and perhaps a TCP port.
//
// Every call is a task on the loop, fed by one completion queue. gRPC's other
// two APIs would take a thread for each open call, or answer tens of
// milliseconds late after a pause.
class Server {
 public:
  struct Options {
    Path socket;
    Path agent_socket;
    Listener listener;
    // How often an idle connection is pinged, and how long it has to answer.
    absl::Duration keepalive;
  };

  // `methods`, `credentials` and `budget` must outlive it.
  static absl::StatusOr<std::unique_ptr<Server>> Start(
      Loop& loop, const Options& options, const Methods& methods,
      const Credentials& credentials, RequestBudget& budget);
  virtual ~Server() = default;

  // Begins to serve calls. Until then they wait.
  virtual void Accept() = 0;

  // The TCP address, with the port that was chosen. Empty if there is none.
  virtual const std::string& address() const = 0;

  // Gives open calls a moment to end, and cancels the rest. Await this before
  // destroying the server.
  virtual Task<> Shutdown() = 0;
};

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_SERVER_H_
