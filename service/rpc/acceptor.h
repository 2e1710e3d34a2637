#ifndef SERVICE_RPC_ACCEPTOR_H_
#define SERVICE_RPC_ACCEPTOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "service/async/loop.h"
#include "service/base/fd.h"

namespace grokd::rpc {

// How many eighths of the process's descriptors each way in may hold. The other
// two are for turns and jobs.
enum class Share { kGrpcPort = 2, kHttpPort = 1, kOwner = 2, kAgents = 1 };

// Accepts the connections of one address, up to a limit. gRPC's own listener
// has no limit, and stops for good when it once finds no descriptor free.
//
// At the limit, a new TCP connection replaces an old one that has never shown
// credentials. If there is none, or on a Unix socket, it waits for one to
// close. Use this from the loop.
class Acceptor {
 public:
  // `sockets` are listening. `address` is for the log.
  static std::unique_ptr<Acceptor> Create(Loop& loop, std::string address,
                                          std::vector<Fd> sockets, Share share);
  virtual ~Acceptor() = default;

  // Gives each connection to `serve`, which closes it when it sees fit. One
  // that is replaced is shut down, and so looks as if its peer had closed it.
  virtual void Start(std::function<void(Fd)> serve) = 0;

  // Stops listening. If it was started, await this before destroying it.
  virtual Task<> Close() = 0;

  // Records that a call was let in on the TCP connection from `peer`, which is
  // as PeerOf gives it.
  virtual void NoteCall(absl::string_view peer, bool has_credentials) = 0;

  // How many bytes that connection has received, or 0 if it has shown
  // credentials.
  virtual uint64_t AnonymousBytes(absl::string_view peer) const = 0;
};

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_ACCEPTOR_H_
