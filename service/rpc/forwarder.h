#ifndef SERVICE_RPC_FORWARDER_H_
#define SERVICE_RPC_FORWARDER_H_

#include <memory>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/rpc/call.h"
#include "service/rpc/peers.h"
#include "service/store/store.h"

namespace grokd::rpc {

// Lets any host of a cluster take any call. Use it from the loop.
//
// A method that writes, or is marked AtOwner, is served by the host that owns
// what its request names: see cluster::Route. If that host is away, a unary
// method that only reads is served here, with what the database has.
class Forwarder {
 public:
  // Wraps those of `methods`. It must outlive their calls.
  Forwarder(Loop& loop, store::Store& store, Peers::Options options,
            Methods& methods);

  // Gives the writes that other hosts are serving until `deadline` or `hurry`,
  // since to cancel a Run may stop its turn. Then it ends all that is left.
  Task<> Drain(Deadline deadline, Flag& hurry);

 private:
  Task<absl::Status> Serve(const google::protobuf::MethodDescriptor& descriptor,
                           const Method& local, Call& call);
  Task<absl::Status> ServeAt(const store::HostRow& owner, const Method& local,
                             const Peers::ForwardedCall& forwarded);

  Loop& loop_;
  store::Store& store_;
  const std::unique_ptr<Peers> peers_;
  int open_writes_ = 0;
  Signal write_ended_;
};

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_FORWARDER_H_
