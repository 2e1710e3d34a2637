#include "service/rpc/listener.h"

#include <arpa/inet.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"

namespace grokd::rpc {
namespace {

constexpr int kMaxPort = 65535;
constexpr int kKeepaliveProbes = 3;
constexpr int kMaxKeepaliveSeconds = 32767;  // The kernel's limit.
constexpr int kSocketType = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

bool IsLoopback(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "[::1]" || absl::EqualsIgnoreCase(host, "localhost");
}

void SetOption(const Fd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

// On Linux each connection has these from the socket that accepts it.
void SetTcpOptions(const Fd& socket, absl::Duration keepalive) {
  const int seconds = static_cast<int>(std::clamp<int64_t>(
      absl::ToInt64Seconds(keepalive), 1, kMaxKeepaliveSeconds));
  SetOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPINTVL,
            std::max(1, seconds / kKeepaliveProbes));
  SetOption(socket, IPPROTO_TCP, TCP_KEEPCNT, kKeepaliveProbes);
}

// An address of either version of IP.
union IpAddress {
  in_port_t& port() {
    return any.sa_family == AF_INET ? v4.sin_port : v6.sin6_port;
  }

  sockaddr_in6 v6;  // The largest, so that `{}` zeroes them all.
  sockaddr_in v4;
  sockaddr any;
};

// The distinct addresses of `host`, as the bytes of each one's sockaddr.
absl::StatusOr<std::set<std::string>> Resolve(absl::string_view host) {
  const std::string name(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &found)) {
    return absl::UnavailableError(gai_strerror(error));
  }
  std::set<std::string> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    addresses.emplace(reinterpret_cast<const char*>(each->ai_addr),
                      each->ai_addrlen);
  }
  freeaddrinfo(found);
  return addresses;
}

}  // namespace

absl::StatusOr<std::string> CheckListener(const Listener& listener,
                                          absl::string_view flag) {
  if (listener.tls_cert.empty() != listener.tls_key.empty() ||
      (listener.tls_cert.empty() && !listener.tls_client_ca.empty())) {
    return absl::InvalidArgumentError(
        "TLS needs both --tls_cert and --tls_key");
  }
  if (listener.address.empty()) return "";
  const size_t colon = listener.address.rfind(':');
  std::string host = listener.address.substr(0, colon);
  int port = 0;
  // gRPC would take "unix:1" for a socket, whose callers need no token.
  if (colon == std::string::npos || host.starts_with("unix") ||
      absl::StrContains(host, '/') ||
      !absl::SimpleAtoi(listener.address.substr(colon + 1), &port) ||
      port < 0 || port > kMaxPort) {
    return absl::InvalidArgumentError(absl::StrCat(
        flag, " must be HOST:PORT, and is \"", listener.address, "\""));
  }
  if (listener.tls_cert.empty() && !listener.allow_plaintext &&
      !IsLoopback(host)) {
    return absl::InvalidArgumentError(absl::StrCat(
        flag, "=", listener.address, " is not a loopback address; give ",
        "--tls_cert and --tls_key, or else --allow_plaintext"));
  }
  return host.empty() ? "[::]" : host;
}

absl::StatusOr<TcpSockets> ListenOnTcp(const Listener& listener,
                                       const std::string& host,
                                       absl::Duration keepalive) {
  ASSIGN_OR_RETURN(const std::set<std::string> addresses, Resolve(host));
  TcpSockets tcp;
  const std::string& text = listener.address;
  if (!absl::SimpleAtoi(text.substr(text.rfind(':') + 1), &tcp.port)) {
    return absl::InvalidArgumentError("the port is not a number");
  }
  absl::Status failure;
  for (const std::string& bytes : addresses) {
    IpAddress address{};
    socklen_t size =
        bytes.copy(reinterpret_cast<char*>(&address), sizeof address);
    address.port() = htons(tcp.port);
    Fd fd(socket(address.any.sa_family, kSocketType, 0));
    if (fd.valid()) SetTcpOptions(fd, keepalive);
    if (fd.valid() && bind(fd.get(), &address.any, size) == 0 &&
        listen(fd.get(), SOMAXCONN) == 0 &&
        getsockname(fd.get(), &address.any, &size) == 0) {
      tcp.port = ntohs(address.port());
      tcp.sockets.push_back(std::move(fd));
      continue;
    }
    // A name such as localhost may have an address that this machine lacks.
    const bool is_lacking = errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL;
    failure = SystemError("bind");
    if (!is_lacking) return failure;
  }
  if (!tcp.sockets.empty()) return tcp;
  if (host == "[::]") return ListenOnTcp(listener, "0.0.0.0", keepalive);
  return failure;
}

void DropStalledPeers(const Fd& socket, absl::Duration limit) {
  limit = std::min(limit, absl::Seconds(kMaxKeepaliveSeconds));
  SetOption(socket, IPPROTO_TCP, TCP_USER_TIMEOUT,
            static_cast<int>(absl::ToInt64Milliseconds(limit)));
}

absl::StatusOr<std::vector<Fd>> ListenOnUnix(const Path& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.native().size() >= sizeof address.sun_path) {
    return absl::InvalidArgumentError(
        absl::StrCat(path.native(),
                     " is too long for a socket; choose a shorter --data_dir"));
  }
  path.native().copy(address.sun_path, sizeof address.sun_path);
  struct stat old{};
  if (stat(path.c_str(), &old) == 0 && S_ISSOCK(old.st_mode)) {
    unlink(path.c_str());
  }
  std::vector<Fd> sockets;
  const Fd& fd = sockets.emplace_back(socket(AF_UNIX, kSocketType, 0));
  if (!fd.valid() ||
      bind(fd.get(), reinterpret_cast<const sockaddr*>(&address),
           sizeof address) != 0 ||
      chmod(path.c_str(), S_IRUSR | S_IWUSR) != 0 ||
      listen(fd.get(), SOMAXCONN) != 0) {
    return SystemError(absl::StrCat("cannot listen on ", path.native()));
  }
  return sockets;
}

std::string PeerOf(int fd) {
  IpAddress peer{};
  socklen_t size = sizeof peer;
  if (getpeername(fd, &peer.any, &size) != 0) return "";
  char host[INET6_ADDRSTRLEN] = {};
  if (peer.any.sa_family == AF_INET) {
    inet_ntop(AF_INET, &peer.v4.sin_addr, host, sizeof host);
  } else if (peer.any.sa_family != AF_INET6) {
    return "";
  } else if (IN6_IS_ADDR_V4MAPPED(&peer.v6.sin6_addr)) {
    inet_ntop(AF_INET, &peer.v6.sin6_addr.s6_addr32[3], host, sizeof host);
  } else {
    inet_ntop(AF_INET6, &peer.v6.sin6_addr, host, sizeof host);
    return absl::StrCat("[", host, "]:", ntohs(peer.port()));
  }
  return absl::StrCat(host, ":", ntohs(peer.port()));
}

uint64_t BytesReceived(int fd) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_bytes_received;
}

}  // namespace grokd::rpc
