// The supervisor's part in calls on sockets.
//
// It makes each socket and keeps a copy, on which it makes the calls that lead
// somewhere: a container does not let it take a descriptor from a process. It
// drops the copy once the socket listens or is connected.
//
// A Unix socket can connect to a path that the sandbox may read, and to the
// sandbox's own abstract names. In a network of its own, a TCP socket is tied
// to the loopback device and can connect only to the sandbox's own listeners.
// The port that it binds stands for a free real one, so sandboxes neither clash
// with each other nor take a port at which the host's programs expect another.

#ifndef SERVICE_SANDBOX_LANDLOCK_SOCKET_CALLS_H_
#define SERVICE_SANDBOX_LANDLOCK_SOCKET_CALLS_H_

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "service/base/fd.h"
#include "service/sandbox/landlock/call.h"
#include "service/sandbox/landlock/view.h"

namespace grokd::sandbox::landlock {

struct Address {
  // These two are for IPv4 and IPv6, whose ports are at the same place.
  in_port_t& port() { return v4.sin_port; }
  in6_addr Host() const;  // IPv4 is mapped.

  union {
    sockaddr_storage storage{};
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
    sockaddr_un local;
  };
  socklen_t size = sizeof storage;
};

class SocketCalls {
 public:
  SocketCalls(const View& view, bool has_own_network);

  // Returns false, with no answer, if the call is of another kind.
  bool Answer(const Call& call);

 private:
  struct Socket {
    Fd copy;  // A listener has none, or it could never be closed.
    ino_t inode = 0;
    int family = 0;
    int type = 0;
    std::optional<Address> name;  // As the sandbox knows it.
    in_port_t real_port = 0;
    bool takes_both_families = false;
  };

  void Create(const Call& call);
  void Bind(const Call& call);
  void Listen(const Call& call);
  void Connect(const Call& call);
  void GetName(const Call& call);

  // These return 0 or an errno.
  int BindPort(Socket& socket, Address address);
  int RoutePort(const Socket& socket, Address& address);
  int RouteUnix(const Call& call, const Socket& socket, Address& address,
                Fd& file);
  int FinishConnect(ino_t inode, int error);

  bool IsMapped(const Socket& socket) const;
  Socket* FindHeld(const Call& call);
  Socket* FindListener(const Call& call);
  Socket* FindListenerAt(Address address);
  void ForgetClosedListeners();
  void DropUnusedCopies();

  const View& view_;
  const bool has_own_network_;
  // It has an entry for each listener for as long as that is open anywhere.
  const Fd epoll_;

  std::mutex mutex_;  // A connect that blocks has a thread of its own.
  std::map<ino_t, Socket> held_;
  size_t drop_copies_at_ = 0;
  std::map<uint64_t, Socket> listeners_;  // By their data in `epoll_`.
  uint64_t last_listener_ = 0;
};

}  // namespace grokd::sandbox::landlock

#endif  // SERVICE_SANDBOX_LANDLOCK_SOCKET_CALLS_H_
