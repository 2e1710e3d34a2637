#include "service/process/keeper/gateway.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "service/process/keeper_protocol.h"

namespace grokd::process {
namespace {

constexpr int kCannotRun = 127;  // As a shell has it.

// Binds what the sandbox could not, and lets its program start. The message
// stays in the channel, for the gateway.
void PrepareListeners(bool waits_for_use) {
  const std::vector<Listener> listeners = ReceiveListeners(MSG_PEEK);
  if (listeners.empty()) _exit(0);
  std::vector<pollfd> watched;
  for (const auto& [fd, note] : listeners) {
    if (note.is_unbound) {
      if (bind(fd.get(), &note.address.any, sizeof note.address) != 0) continue;
      listen(fd.get(), SOMAXCONN);
    }
    watched.push_back({fd.get(), POLLIN});
  }
  send(kGatewayChannelFd, "", 1, MSG_NOSIGNAL);
  if (waits_for_use) poll(watched.data(), watched.size(), -1);
}

[[noreturn]] void BecomeGateway(std::string program, const Fd& journal,
                                const Fd& channel, bool is_lazy) {
  sigset_t blocked;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGTERM);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    dup2(nothing, fd);
  }
  // Each of these sources is above kGatewayFd, or is that.
  dup2(kGatewayFd, kGatewaySettingsFd);
  dup2(journal.get(), kGatewayJournalFd);
  dup2(channel.get(), kGatewayChannelFd);
  closefrom(kGatewayChannelFd + 1);
  prctl(PR_SET_NAME, "gateway");
  // An upgrade may replace the file while this waits.
  const Fd file(open(program.c_str(), O_PATH | O_CLOEXEC));
  if (!file.valid()) _exit(kCannotRun);
  PrepareListeners(is_lazy);
  std::array<char*, 2> argv = {program.data(), nullptr};
  fexecve(file.get(), argv.data(), &argv[1]);
  _exit(kCannotRun);
}

// Its family is AF_UNSPEC if `host` is not an address.
SocketAddress ToAddress(const char* host, const char* port) {
  SocketAddress address{};
  address.v4.sin_port = htons(static_cast<uint16_t>(std::atoi(port)));
  if (inet_pton(AF_INET, host, &address.v4.sin_addr) == 1) {
    address.any.sa_family = AF_INET;
  } else if (inet_pton(AF_INET6, host, &address.v6.sin6_addr) == 1) {
    address.any.sa_family = AF_INET6;
  }
  return address;
}

// The result is not valid if that fails.
Fd ConnectTo(const char* host, const char* port) {
  const SocketAddress address = ToAddress(host, port);
  Fd fd(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (connect(fd.get(), &address.any, sizeof address) != 0) return Fd();
  return fd;
}

// Its descriptor is not valid if the port is taken.
Listener Listen(const char* host, const char* port, int type = SOCK_STREAM) {
  const SocketAddress address = ToAddress(host, port);
  Fd fd(socket(address.any.sa_family, type | SOCK_CLOEXEC, 0));
  if (bind(fd.get(), &address.any, sizeof address) != 0) {
    return errno == EACCES ? Listener{std::move(fd), {address, true}}
                           : Listener{};
  }
  if (type == SOCK_STREAM && listen(fd.get(), SOMAXCONN) != 0) return {};
  return {std::move(fd), {address}};
}

std::string PortOf(const Fd& listener) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return std::to_string(ntohs(address.sin_port));
}

bool SendListeners(const std::list<Listener>& listeners) {
  std::vector<int> fds;
  std::vector<ListenerNote> notes;
  for (const Listener& listener : listeners) {
    if (!listener.fd.valid() || fds.size() == kMaxListeners) continue;
    fds.push_back(listener.fd.get());
    notes.push_back(listener.note);
  }
  const size_t size = fds.size() * sizeof(int);
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxListeners * sizeof(int))>
      control{};
  iovec data{notes.data(), notes.size() * sizeof(ListenerNote)};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = CMSG_SPACE(size)};
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(size);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), fds.data(), size);
  const Fd channel(kGatewayFd);
  if (sendmsg(channel.get(), &message, MSG_NOSIGNAL) < 0) return false;
  char byte = 0;
  return read(channel.get(), &byte, 1) == 1;
}

void PutPortInEnvironment(const std::string& port) {
  for (char** variable = environ; *variable != nullptr; ++variable) {
    // A port is shorter than the mark, so it fits in its place.
    while (char* const mark = std::strstr(*variable, kGatewayPortMark)) {
      const std::string rest = port + (mark + std::strlen(kGatewayPortMark));
      std::memcpy(mark, rest.c_str(), rest.size() + 1);
    }
  }
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(fd, bytes.data(), bytes.size());
    if (size < 0) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

void Copy(int from, int to) {
  std::array<char, 64 << 10> buffer;
  ssize_t size = 0;
  while ((size = read(from, buffer.data(), buffer.size())) > 0 &&
         WriteAll(to, {buffer.data(), static_cast<size_t>(size)})) {
  }
}

// If it fails it says why, and the result is not valid.
Fd OpenTunnel(const std::string& host, const char* port) {
  // It is http://grokd:TOKEN@127.0.0.1:PORT.
  const char* const variable = std::getenv("ALL_PROXY");
  const std::string proxy = variable == nullptr ? "" : variable;
  const std::string user = proxy.substr(0, proxy.find('@'));
  Fd tunnel =
      ConnectTo("127.0.0.1", proxy.substr(proxy.rfind(':') + 1).c_str());
  const bool is_v6 = host.find(':') != host.npos;
  WriteAll(tunnel.get(), "CONNECT " + (is_v6 ? "[" + host + "]" : host) + ":" +
                             port +
                             " HTTP/1.1\r\nProxy-Authorization: Bearer " +
                             user.substr(user.rfind(':') + 1) + "\r\n\r\n");
  std::string head;
  for (char byte = 0;
       !head.ends_with("\r\n\r\n") && read(tunnel.get(), &byte, 1) == 1;) {
    head += byte;
  }
  constexpr std::string_view kAccepted = "HTTP/1.1 200 ";
  if (head.starts_with(kAccepted)) return tunnel;
  head = head.substr(0, head.find('\r'));
  std::fprintf(stderr, "%s\n",
               head.size() > kAccepted.size()
                   ? &head[kAccepted.size()]
                   : "grokd: cannot reach the proxy that ALL_PROXY names");
  return Fd();
}

}  // namespace

Gateway StartGateway(const char* keeper, bool is_lazy) {
  if (fcntl(kGatewayFd, F_GETFD) < 0) return {};
  Fd channel(kGatewayFd);
  // On a full disk there is a network all the same, and no report of it.
  Fd journal(openat(kFolderFd, kJournalFile,
                    O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                    S_IRUSR | S_IWUSR));
  if (!journal.valid()) journal = Fd(open("/dev/null", O_WRONLY | O_CLOEXEC));
  std::array<int, 2> ends = {-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  const Fd outer(ends[0]);
  const Fd inner(ends[1]);
  const std::string path = keeper;
  const pid_t pid = outer.valid() ? fork() : -1;
  if (pid == 0) {
    BecomeGateway(path.substr(0, path.rfind('/')) + "/grokd-gateway", journal,
                  outer, is_lazy);
  }
  // Whatever has happened, the program must not inherit the settings.
  if (dup2(inner.get(), kGatewayFd) < 0) channel = Fd();
  return {pid > 0 ? pid : 0, std::move(channel)};
}

void Enter(char** arguments) {
  const char* const wanted_port = *arguments++;
  std::list<Listener> listeners;
  if (std::string_view(wanted_port) != "0") {
    listeners.push_back(Listen("127.0.0.1", "53", SOCK_DGRAM));
  }
  for (; arguments[0] != nullptr && arguments[1] != nullptr &&
         std::string_view(arguments[0]) != "--";
       arguments += 2) {
    listeners.push_back(Listen(arguments[0], arguments[1]));
  }
  Fd& own = listeners.emplace_front(Listen("127.0.0.1", wanted_port)).fd;
  if (!own.valid()) own = Listen("127.0.0.1", "0").fd;
  if (arguments[0] == nullptr || arguments[1] == nullptr || !own.valid() ||
      !SendListeners(listeners)) {
    std::perror("grokd: cannot reach the sandbox's gateway");
    _exit(kCannotRun);
  }
  PutPortInEnvironment(PortOf(own));
  execv(arguments[1], arguments + 1);
  std::perror(arguments[1]);
  _exit(kCannotRun);
}

int Connect(const char* host, const char* port) {
  // The sandbox's own servers, and the ports that are forwarded to it.
  const std::string_view name = host;
  const bool is_local =
      name == "localhost" || name == "127.0.0.1" || name == "::1";
  const Fd socket = is_local
                        ? ConnectTo(name == "::1" ? host : "127.0.0.1", port)
                        : OpenTunnel(host, port);
  if (!socket.valid()) {
    if (is_local) std::perror(host);
    return 1;
  }
  const pid_t sender = fork();
  if (sender == 0) {
    close(STDOUT_FILENO);
    Copy(STDIN_FILENO, socket.get());
    shutdown(socket.get(), SHUT_WR);
    _exit(0);
  }
  if (sender < 0) return 1;
  Copy(socket.get(), STDOUT_FILENO);
  kill(sender, SIGKILL);
  waitpid(sender, nullptr, 0);
  return 0;
}

}  // namespace grokd::process
