#ifndef SERVICE_RPC_PEERS_H_
#define SERVICE_RPC_PEERS_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "service/async/loop.h"
#include "service/rpc/call.h"
#include "service/store/tables/host_table.h"

namespace grokd::rpc {

// Makes calls to the other hosts on callers' behalf. Use it from the loop.
//
// The database vouches for both ends. It holds each host's certificate, which
// is the only one accepted from that host, and a secret of its present epoch,
// which is the token that it accepts from the others.
class Peers {
 public:
  struct Options {
    // A host that is silent for about this long is given up on.
    absl::Duration patience;
    // Whether a host without TLS may be called at other than loopback.
    bool allow_plaintext = false;
  };

  // A call whose one request has been read, and who may make it.
  struct ForwardedCall {
    const google::protobuf::MethodDescriptor& method;
    Permission permission;
    // A large one is dropped when the call gives back its part of the
    // RequestBudget. It is then null, and the call cannot be served again.
    std::unique_ptr<google::protobuf::Message>& request;
    bool is_large;
    Call& call;
  };

  static std::unique_ptr<Peers> Create(Loop& loop, Options options);
  // No Relay may be under way.
  virtual ~Peers() = default;

  // Has `host` serve the call, and passes on its responses and its status. If
  // it cannot be reached, or is lost midway, that is HOST_UNAVAILABLE.
  virtual Task<absl::Status> Relay(const store::HostRow& host,
                                   const ForwardedCall& forwarded) = 0;

  // Ends every Relay, now and later, as DRAINING.
  virtual void Close() = 0;
};

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_PEERS_H_
