#ifndef SERVICE_GATEWAY_PROXY_H_
#define SERVICE_GATEWAY_PROXY_H_

#include <sys/socket.h>

#include <string>

#include "absl/status/statusor.h"
#include "service/base/fd.h"
#include "service/gateway/client.h"
#include "service/gateway/journal.h"
#include "service/gateway/rules.h"
#include "service/gateway/settings.h"
#include "service/gateway/upstream.h"

namespace grokd::gateway {

// The sandbox's HTTP proxy. It resolves a name once, judges every address, and
// connects to one of those. Any thread may use it, and all of it blocks.
class Proxy {
 public:
  Proxy(const Settings& settings, Journal& journal)
      : token_(settings.proxy_token), rules_(settings), journal_(journal) {}

  // Answers a CONNECT, or a request whose target is an http:// URL.
  void Serve(Client& client, Request request, Upstream& upstream) const;

  // Joins a connection to `address` of the sandbox's loopback with the same
  // address of the host's, if that is listed.
  void ForwardPort(const Fd& socket, const sockaddr& address) const;

  // Whether there are rules to apply, as there are not on the host's network.
  bool is_in_use() const { return !token_.empty(); }

  // What the rules refuse is PERMISSION_DENIED, and goes in the journal.
  absl::StatusOr<Way> FindWay(const Destination& destination,
                              bool is_tunnel) const;

 private:
  bool HasToken(const Request& request) const;
  absl::Status Refuse(const Destination& destination,
                      const std::string& why) const;

  const std::string token_;
  const Rules rules_;
  Journal& journal_;
};

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_PROXY_H_
