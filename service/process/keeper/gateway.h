// A keeper's part in the gateway, which is the one way out of a sandbox.
//
//   keeper --> grokd-gateway <..listeners..
//      |                                  :
//      +-----> sandbox --> grokd-keeper --enter, which becomes the program
//
// The first step in the sandbox listens on the loopback that it finds there,
// and gives the sockets to the gateway. So the gateway accepts inside and
// connects outside, with nothing between. Neither waits for the other to start.

#ifndef SERVICE_PROCESS_KEEPER_GATEWAY_H_
#define SERVICE_PROCESS_KEEPER_GATEWAY_H_

#include <netinet/in.h>
#include <sys/types.h>

#include <csignal>
#include <cstddef>

#include "service/base/fd.h"

namespace grokd::process {

// The descriptors that grokd-gateway is started with. It has no environment.
inline constexpr int kGatewaySettingsFd = 3;
inline constexpr int kGatewayJournalFd = 4;
inline constexpr int kGatewayChannelFd = 5;  // Brings one message of listeners.
inline constexpr size_t kMaxListeners = 253;  // The kernel's limit for that.

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

// That message has one of these for each socket. The gateway's own port is
// first, and a datagram socket is the name server's.
struct ListenerNote {
  SocketAddress address{};  // As the sandbox sees it.
  // No port below 1024 can be bound in the sandbox. The gateway's user owns the
  // sandbox's network, and so the gateway can. It then closes the channel.
  bool is_unbound = false;
};

// Tells the gateway that the program has gone, though its commands may go on.
// SIGTERM tells it to exit.
inline constexpr int kProgramEndedSignal = SIGUSR1;

// In the environment, the first step replaces this with the gateway's port.
inline constexpr const char* kGatewayPortMark = "{grokd-gateway-port}";

struct Gateway {
  pid_t pid = 0;  // 0 if there is none.
  Fd channel;     // It is kGatewayFd, for the program to inherit.
};

// If this keeper has a kGatewayFd, starts the grokd-gateway that is beside it.
// Call it before anything is opened, which could take that number.
Gateway StartGateway(const char* keeper);

// grokd-keeper --enter PORT [ADDRESS PORT]... -- PROGRAM [ARGUMENT...]
//
// The first port is the one that the gateway should have, if it is free. Each
// other is one to forward to the host. A first port of 0 says that the sandbox
// has no network of its own, and so gets no name server.
[[noreturn]] void Enter(char** arguments);

// grokd-keeper --connect HOST PORT
//
// Joins its standard input and output to that port, through the gateway that
// ALL_PROXY names. It is ssh's ProxyCommand.
int Connect(const char* host, const char* port);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_GATEWAY_H_
