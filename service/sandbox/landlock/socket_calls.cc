#include "service/sandbox/landlock/socket_calls.h"

#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <set>
#include <system_error>
#include <thread>
#include <utility>

#include "service/sandbox/landlock/paths.h"

namespace grokd::sandbox::landlock {
namespace {

constexpr size_t kSpareCopies = 64;
constexpr int kBindAttempts = 8;
constexpr size_t kV4Offset = 12;  // In a mapped address.

int ErrorOf(int result) { return result == 0 ? 0 : errno; }

bool IsV4(const in6_addr& host) { return IN6_IS_ADDR_V4MAPPED(&host); }

bool IsWildcard(const in6_addr& host) {
  return IN6_IS_ADDR_UNSPECIFIED(&host) ||
         (IsV4(host) && host.s6_addr32[3] == INADDR_ANY);
}

bool IsLocal(const in6_addr& host) {
  return IsWildcard(host) || IN6_IS_ADDR_LOOPBACK(&host) ||
         (IsV4(host) && host.s6_addr[kV4Offset] == IN_LOOPBACKNET);
}

bool IsOn(const Fd& socket, int level, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(socket.get(), level, option, &value, &size);
  return value != 0;
}

Address NameOfSocket(const Fd& socket) {
  Address name;
  getsockname(socket.get(), &name.any, &name.size);
  return name;
}

// The second and third arguments of bind and connect.
std::optional<Address> ReadAddress(const Call& call) {
  Address address;
  address.size = call.Int(2);
  if (address.size >= sizeof address.storage ||
      !call.Read(1, &address.storage, address.size)) {
    return std::nullopt;
  }
  return address;
}

// A port that no socket has at `address`, or 0 with errno set.
in_port_t FindFreePort(Address address) {
  const Fd trial(socket(address.any.sa_family, SOCK_STREAM, 0));
  address.port() = 0;
  if (bind(trial.get(), &address.any, address.size) != 0) return 0;
  return NameOfSocket(trial).port();
}

ino_t InodeOfSocket(const struct stat& status) {
  return S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

in6_addr Address::Host() const {
  if (any.sa_family == AF_INET6) return v6.sin6_addr;
  in6_addr mapped{};
  mapped.s6_addr16[5] = UINT16_MAX;
  mapped.s6_addr32[3] = v4.sin_addr.s_addr;
  return mapped;
}

SocketCalls::SocketCalls(const View& view, bool has_own_network)
    : view_(view),
      has_own_network_(has_own_network),
      epoll_(epoll_create1(0)) {}

bool SocketCalls::Answer(const Call& call) {
  const std::lock_guard lock(mutex_);
  switch (call.number()) {
    case SYS_socket:
      Create(call);
      return true;
    case SYS_bind:
      Bind(call);
      return true;
    case SYS_listen:
      Listen(call);
      return true;
    case SYS_connect:
      Connect(call);
      return true;
    case SYS_getsockname:
      GetName(call);
      return true;
    default:
      return false;
  }
}

void SocketCalls::Create(const Call& call) {
  const int family = call.Int(0);
  const int type = call.Int(1) & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
  const int protocol = call.Int(2);
  // It lists the interfaces, and with no capability can change nothing.
  if (family == AF_NETLINK && protocol == NETLINK_ROUTE) return call.Continue();
  if (family == AF_UNIX) {
    if (type != SOCK_STREAM && type != SOCK_SEQPACKET) return call.Fail(EACCES);
  } else if (family != AF_INET && family != AF_INET6) {
    return call.Fail(EAFNOSUPPORT);
  } else if (has_own_network_) {
    if (type != SOCK_STREAM) return call.Fail(EACCES);
    if (protocol != 0 && protocol != IPPROTO_TCP) {
      return call.Fail(EPROTONOSUPPORT);
    }
  }
  if (held_.size() >= drop_copies_at_ + kSpareCopies) DropUnusedCopies();
  Socket made{Fd(socket(family, call.Int(1), protocol)), 0, family, type};
  // It takes a capability to change the device again.
  if (!made.copy.valid() ||
      (IsMapped(made) && setsockopt(made.copy.get(), SOL_SOCKET,
                                    SO_BINDTODEVICE, "lo", sizeof "lo") != 0)) {
    return call.Fail(errno);
  }
  const ino_t inode = made.inode = StatusOf(made.copy).st_ino;
  call.ReturnFile(made.copy, (call.Int(1) & SOCK_CLOEXEC) != 0);
  held_[inode] = std::move(made);
}

// Landlock judges a Unix socket's path. A caller that slips in a TCP socket
// can never listen on it, since Listen then finds that it cannot bind it.
void SocketCalls::Bind(const Call& call) {
  Socket* const socket = FindHeld(call);
  if (socket != nullptr && IsMapped(*socket)) {
    const std::optional<Address> address = ReadAddress(call);
    return call.Fail(address ? BindPort(*socket, *address) : EINVAL);
  }
  // The copy of a socket that has been closed may still have the address.
  if (held_.size() > 1) DropUnusedCopies();
  call.Continue();
}

int SocketCalls::BindPort(Socket& socket, Address address) {
  if (address.any.sa_family != socket.family) return EAFNOSUPPORT;
  if (!IsLocal(address.Host())) return EADDRNOTAVAIL;
  if (address.port() != 0 && FindListenerAt(address) != nullptr &&
      !IsOn(socket.copy, SOL_SOCKET, SO_REUSEPORT)) {
    return EADDRINUSE;
  }
  // With port 0, the socket would give up its port if it were shut down, and
  // still count as the listener there.
  Address real = address;
  int error = EADDRINUSE;
  for (int i = 0; i < kBindAttempts && error == EADDRINUSE; ++i) {
    real.port() = FindFreePort(address);
    if (real.port() == 0) return errno;
    error = ErrorOf(bind(socket.copy.get(), &real.any, real.size));
  }
  if (error != 0) return error;
  socket.name = NameOfSocket(socket.copy);
  if (address.port() != 0) socket.name->port() = address.port();
  socket.real_port = real.port();
  socket.takes_both_families = socket.family == AF_INET6 &&
                               !IsV4(address.Host()) &&
                               !IsOn(socket.copy, IPPROTO_IPV6, IPV6_V6ONLY);
  return 0;
}

void SocketCalls::Listen(const Call& call) {
  Socket* const socket = FindHeld(call);
  if (socket == nullptr) return call.Fail(FindListener(call) ? 0 : EINVAL);
  if (IsMapped(*socket) && !socket->name) {
    Address anywhere;
    anywhere.any.sa_family = socket->family;
    if (const int error = BindPort(*socket, anywhere)) return call.Fail(error);
  }
  epoll_event entry{.data = {.u64 = ++last_listener_}};
  if (listen(socket->copy.get(), call.Int(1)) != 0 ||
      epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket->copy.get(), &entry) != 0) {
    return call.Fail(errno);
  }
  if (socket->family == AF_UNIX) socket->name = NameOfSocket(socket->copy);
  socket->copy = Fd();
  listeners_[last_listener_] = std::move(held_.extract(socket->inode).mapped());
  ForgetClosedListeners();
  call.Return(0);
}

void SocketCalls::Connect(const Call& call) {
  const Socket* const socket = FindHeld(call);
  if (socket == nullptr) return call.Fail(EISCONN);
  std::optional<Address> address = ReadAddress(call);
  if (!address) return call.Fail(EINVAL);
  Fd file;
  int error = 0;
  if (socket->family == AF_UNIX) {
    error = RouteUnix(call, *socket, *address, file);
  } else if (has_own_network_) {
    error = RoutePort(*socket, *address);
  }
  if (error != 0) return call.Fail(error);

  // A caller that clears O_NONBLOCK meanwhile stalls only its own sandbox.
  const int copy = socket->copy.get();
  if ((fcntl(copy, F_GETFL) & O_NONBLOCK) != 0) {
    error = ErrorOf(connect(copy, &address->any, address->size));
    return call.Fail(FinishConnect(socket->inode, error));
  }
  try {
    std::thread([this, call, inode = socket->inode, own = Fd(dup(copy)),
                 to = *address, file = std::move(file)]() mutable {
      const int result = ErrorOf(connect(own.get(), &to.any, to.size));
      own = Fd();
      const std::lock_guard lock(mutex_);
      call.Fail(FinishConnect(inode, result));
    }).detach();
  } catch (const std::system_error&) {
    call.Fail(EAGAIN);
  }
}

// A datagram socket can be connected again.
int SocketCalls::FinishConnect(ino_t inode, int error) {
  const auto found = held_.find(inode);
  if ((error == 0 || error == EINPROGRESS) && found != held_.end() &&
      found->second.type != SOCK_DGRAM) {
    held_.erase(found);
  }
  return error;
}

int SocketCalls::RoutePort(const Socket& socket, Address& address) {
  if (address.any.sa_family != socket.family) return EAFNOSUPPORT;
  if (!IsLocal(address.Host())) return ENETUNREACH;
  if (IsWildcard(address.Host())) {
    const uint32_t loopback = htonl(INADDR_LOOPBACK);
    if (socket.family == AF_INET) {
      address.v4.sin_addr.s_addr = loopback;
    } else {
      address.v6.sin6_addr.s6_addr32[3] =
          IsV4(address.Host()) ? loopback : htonl(1);
    }
  }
  const Socket* const listener = FindListenerAt(address);
  if (listener == nullptr) return ECONNREFUSED;
  address.port() = listener->real_port;
  return 0;
}

// A path is replaced by that of `file`, which no rename can lead elsewhere.
int SocketCalls::RouteUnix(const Call& call, const Socket& socket,
                           Address& address, Fd& file) {
  if (address.any.sa_family != AF_UNIX) return EINVAL;
  if (address.local.sun_path[0] == '\0') {
    ForgetClosedListeners();
    // Each type of socket has its own abstract names.
    const auto is_there = [&](const auto& entry) {
      const Socket& listener = entry.second;
      return listener.family == AF_UNIX && listener.type == socket.type &&
             listener.name->size == address.size &&
             std::memcmp(&listener.name->any, &address.any, address.size) == 0;
    };
    return std::ranges::any_of(listeners_, is_there) ? 0 : ECONNREFUSED;
  }
  // The storage is longer than what was read into it, so the path has an end.
  file = call.Find(AT_FDCWD, reinterpret_cast<const char*>(&address.storage) +
                                 offsetof(sockaddr_un, sun_path));
  if (!file.valid()) return errno;
  const std::string real = RealPathOf(file);
  if (view_.At(real).access == Access::kNone) return ENOENT;
  address = {};
  address.local.sun_family = AF_UNIX;
  NameOf(file).copy(address.local.sun_path, sizeof address.local.sun_path - 1);
  address.size = sizeof address.local;
  return 0;
}

void SocketCalls::GetName(const Call& call) {
  if (!has_own_network_) return call.Continue();
  Socket* socket = FindHeld(call);
  if (socket == nullptr) socket = FindListener(call);
  if (socket == nullptr || !IsMapped(*socket) || !socket->name) {
    return call.Continue();
  }
  Address& name = *socket->name;
  socklen_t room = 0;
  const bool is_done = call.Read(2, &room, sizeof room) &&
                       call.Write(1, &name.any, std::min(room, name.size)) &&
                       call.Write(2, &name.size, sizeof name.size);
  call.Fail(is_done ? 0 : EFAULT);
}

bool SocketCalls::IsMapped(const Socket& socket) const {
  return has_own_network_ && socket.family != AF_UNIX;
}

// These two go by the call's first argument.
SocketCalls::Socket* SocketCalls::FindHeld(const Call& call) {
  const auto found =
      held_.find(InodeOfSocket(StatusOf(call.Find(call.Int(0)))));
  return found == held_.end() ? nullptr : &found->second;
}

SocketCalls::Socket* SocketCalls::FindListener(const Call& call) {
  const ino_t inode = InodeOfSocket(StatusOf(call.Find(call.Int(0))));
  for (auto& [id, listener] : listeners_) {
    if (listener.inode == inode) return &listener;
  }
  return nullptr;
}

// An accepted socket shows the real port, so that leads to the listener too.
SocketCalls::Socket* SocketCalls::FindListenerAt(Address address) {
  ForgetClosedListeners();
  const in6_addr host = address.Host();
  Socket* by_real_port = nullptr;
  for (auto& [id, listener] : listeners_) {
    if (!IsMapped(listener)) continue;
    const in6_addr own = listener.name->Host();
    const bool takes_family =
        IsV4(own) == IsV4(host) || listener.takes_both_families;
    if (!IN6_ARE_ADDR_EQUAL(&own, &host) &&
        !(IsWildcard(own) && takes_family)) {
      continue;
    }
    if (listener.name->port() == address.port()) return &listener;
    if (listener.real_port == address.port()) by_real_port = &listener;
  }
  return by_real_port;
}

void SocketCalls::ForgetClosedListeners() {
  constexpr std::string_view kLabel = " data:";
  constexpr int kHexadecimal = 16;
  const std::string entries =
      ReadText("/proc/self/fdinfo/" + std::to_string(epoll_.get()));
  std::set<uint64_t> open;
  for (size_t at = 0; (at = entries.find(kLabel, at)) != entries.npos;) {
    at += kLabel.size();
    open.insert(std::strtoull(&entries[at], nullptr, kHexadecimal));
  }
  std::erase_if(listeners_,
                [&](const auto& entry) { return !open.contains(entry.first); });
}

void SocketCalls::DropUnusedCopies() {
  std::set<ino_t> used;
  for (const std::string& path : ListDescriptors("fd")) {
    struct stat status{};
    if (stat(path.c_str(), &status) == 0) used.insert(InodeOfSocket(status));
  }
  std::erase_if(held_,
                [&](const auto& entry) { return !used.contains(entry.first); });
  drop_copies_at_ = 2 * held_.size();
}

}  // namespace grokd::sandbox::landlock
