// A keeper's part in the gateway, which is the one way out of a sandbox.
//
//   keeper --> grokd-gateway <..listeners..
//      |                                  :
//      +-----> sandbox --> grokd-keeper --enter, which becomes the program
//
// The first step in the sandbox listens on the loopback that it finds there,
// and gives the sockets to the gateway. So the gateway accepts inside and
// connects outside, with nothing between. The program does not wait for the
// gateway to start, since its connections wait in the listeners.

#ifndef SERVICE_PROCESS_KEEPER_GATEWAY_H_
#define SERVICE_PROCESS_KEEPER_GATEWAY_H_

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/types.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstring>
#include <vector>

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
  // No port below 1024 can be bound in the sandbox. The keeper's user owns the
  // sandbox's network, and so it is bound outside.
  bool is_unbound = false;
};

struct Listener {
  Fd fd;
  ListenerNote note;
};

// Reads that message from kGatewayChannelFd, with the `flags` of recvmsg. Empty
// if the sandbox was never made.
inline std::vector<Listener> ReceiveListeners(int flags) {
  std::array<ListenerNote, kMaxListeners> notes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxListeners * sizeof(int))>
      control{};
  iovec data{notes.data(), sizeof notes};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  std::vector<Listener> listeners;
  if (recvmsg(kGatewayChannelFd, &message, flags | MSG_CMSG_CLOEXEC) <= 0) {
    return listeners;
  }
  const cmsghdr* const header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return listeners;
  for (size_t i = 0; CMSG_LEN(i * sizeof(int)) < header->cmsg_len; ++i) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
    listeners.push_back({Fd(fd), notes[i]});
  }
  return listeners;
}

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
//
// Loading it takes longer than many a job does. So with `is_lazy` that is put
// off until the first connection.
Gateway StartGateway(const char* keeper, bool is_lazy);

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
