#ifndef SERVICE_RPC_LISTENER_H_
#define SERVICE_RPC_LISTENER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "service/base/fd.h"
#include "service/base/files.h"

namespace grokd::rpc {

// The TCP port, and how it is guarded.
struct Listener {
  std::string address;  // HOST:PORT. Empty for none.
  Path tls_cert;
  Path tls_key;
  Path tls_client_ca;
  bool allow_plaintext = false;
};

// Refuses a listener that is malformed, or that would send tokens over a
// network in the clear without having been told to. Returns its host.
absl::StatusOr<std::string> CheckListener(const Listener& listener,
                                          absl::string_view flag = "--listen");

// Listening sockets, which do not block.
struct TcpSockets {
  std::vector<Fd> sockets;  // One for each address of the host.
  int port = 0;             // The one that was chosen, if 0 was asked for.
};

// Listens on `host`, as CheckListener gave it, at the listener's port. "[::]"
// takes IPv4 too. Connections have TCP's keepalive, which probes a peer that is
// silent for `keepalive` and gives it as long to answer.
absl::StatusOr<TcpSockets> ListenOnTcp(const Listener& listener,
                                       const std::string& host,
                                       absl::Duration keepalive);

// Has the kernel drop a connection of `socket` whose peer takes no data for
// `limit`. gRPC's pings cannot find such a peer, since they wait behind the
// data.
void DropStalledPeers(const Fd& socket, absl::Duration limit);

// Listens on a socket of mode 0600, in place of any that is at `path`.
absl::StatusOr<std::vector<Fd>> ListenOnUnix(const Path& path);

// The other end of a TCP connection, as "127.0.0.1:80" or "[::1]:80". Empty for
// any other descriptor.
std::string PeerOf(int fd);

// How many bytes a TCP connection has received.
uint64_t BytesReceived(int fd);

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_LISTENER_H_
