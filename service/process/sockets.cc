#include "service/process/sockets.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstdio>

namespace grokd::process {
namespace {

constexpr int kFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

// `join` is bind or connect.
Fd Open(int folder, const char* name, decltype(connect) join) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::snprintf(address.sun_path, sizeof address.sun_path,
                "/proc/self/fd/%d/%s", folder, name);
  Fd fd(socket(AF_UNIX, SOCK_STREAM | kFlags, 0));
  if (!fd.valid() || join(fd.get(), reinterpret_cast<sockaddr*>(&address),
                          sizeof address) == 0) {
    return fd;
  }
  const int error = errno;
  fd = Fd();
  errno = error;
  return fd;
}

}  // namespace

Fd ListenIn(int folder, const char* name) {
  Fd listener = Open(folder, name, bind);
  if (listener.valid()) listen(listener.get(), SOMAXCONN);
  return listener;
}

Fd ConnectIn(int folder, const char* name) {
  return Open(folder, name, connect);
}

Fd Accept(int listener) {
  return Fd(accept4(listener, nullptr, nullptr, kFlags));
}

}  // namespace grokd::process
