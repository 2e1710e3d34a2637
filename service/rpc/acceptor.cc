#include "service/rpc/acceptor.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "boost/asio/io_context.hpp"
#include "boost/asio/posix/stream_descriptor.hpp"
#include "service/async/signal.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/rpc/listener.h"

namespace grokd::rpc {
namespace {

using Socket = boost::asio::posix::stream_descriptor;

// For the store, the log and the like, before the rest is shared out.
constexpr rlim_t kReservedDescriptors = 64;
constexpr rlim_t kShares = 8;
constexpr size_t kMinConnections = 4;

// How long a connection has for its first call before it can be replaced.
constexpr absl::Duration kFirstCallGrace = absl::Seconds(1);
// How often to try again while there is no room or no descriptor.
constexpr absl::Duration kRetryInterval = absl::Milliseconds(100);
// How often to look whether a connection that was shut down has been closed.
constexpr absl::Duration kCloseInterval = absl::Milliseconds(1);
constexpr absl::Duration kLogInterval = absl::Minutes(1);

size_t MaxConnections(Share share) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t shared =
      limit.rlim_cur - std::min(limit.rlim_cur, kReservedDescriptors);
  return std::max<size_t>(shared / kShares * static_cast<rlim_t>(share),
                          kMinConnections);
}

// Zero if `fd` is not a socket.
ino_t SocketInode(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino
                                                             : 0;
}

// gRPC does not say when it closes a connection, and any thread may then reuse
// the descriptor's number. The inode tells whether it is still the same socket.
struct Connection {
  bool IsOpen() const { return SocketInode(fd) == inode; }

  void ShutDown() const {
    // A copy cannot become another socket between the check and its use.
    const Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    if (SocketInode(copy.get()) == inode) shutdown(copy.get(), SHUT_RDWR);
  }

  int fd;
  ino_t inode;
  std::string peer;  // Empty on a Unix socket.
  Deadline safe_until;
  std::list<Connection>* group;
};

// The connections that were accepted, some of which may have closed since.
class Connections {
 public:
  explicit Connections(const Loop& loop) : loop_(loop) {}

  size_t size() const { return by_fd_.size(); }

  void Add(int fd) {
    std::string peer = PeerOf(fd);
    Group& group = peer.empty() ? kept_ : silent_;
    const auto added =
        group.insert(group.end(), {fd, SocketInode(fd), std::move(peer),
                                   loop_.After(kFirstCallGrace), &group});
    by_fd_[fd] = added;
    if (!added->peer.empty()) by_peer_[added->peer] = added;
  }

  void Remove(int fd) {
    const auto node = by_fd_.extract(fd);
    if (node.empty()) return;
    const Group::iterator connection = node.mapped();
    if (Find(connection->peer) == &*connection) {
      by_peer_.erase(connection->peer);
    }
    connection->group->erase(connection);
  }

  void RemoveClosed() {
    std::vector<int> closed;
    for (const auto& [fd, connection] : by_fd_) {
      if (!connection->IsOpen()) closed.push_back(fd);
    }
    for (const int fd : closed) Remove(fd);
  }

  void NoteCall(absl::string_view peer, bool has_credentials) {
    const auto found = by_peer_.find(peer);
    if (found == by_peer_.end() || found->second->group == &kept_) return;
    const Group::iterator connection = found->second;
    Group& group = has_credentials ? kept_ : checkers_;
    group.splice(group.end(), *connection->group, connection);
    connection->group = &group;
  }

  uint64_t AnonymousBytes(absl::string_view peer) const {
    const Connection* connection = Find(peer);
    if (connection == nullptr || connection->group == &kept_) return 0;
    return BytesReceived(connection->fd);
  }

  // The one to give up for a new one. It is from the larger group, so that a
  // flood of either kind does not displace the few of the other.
  std::optional<Connection> ChooseToReplace() const {
    const Group& group =
        silent_.size() >= checkers_.size() ? silent_ : checkers_;
    if (group.empty() || !loop_.HasPassed(group.front().safe_until)) {
      return std::nullopt;
    }
    return group.front();
  }

 private:
  using Group = std::list<Connection>;

  const Connection* Find(absl::string_view peer) const {
    const auto found = by_peer_.find(peer);
    return found == by_peer_.end() ? nullptr : &*found->second;
  }

  const Loop& loop_;
  Group silent_;    // Have had no call let in. The oldest is first.
  Group checkers_;  // Only calls that anyone may make. The longest idle first.
  Group kept_;      // Have shown credentials, or are on a Unix socket.
  absl::flat_hash_map<int, Group::iterator> by_fd_;
  absl::flat_hash_map<std::string, Group::iterator> by_peer_;
};

class LimitedAcceptor final : public Acceptor {
 public:
  LimitedAcceptor(Loop& loop, std::string address, std::vector<Fd> sockets,
                  Share share)
      : loop_(loop),
        address_(std::move(address)),
        max_connections_(MaxConnections(share)) {
    for (Fd& socket : sockets) {
      sockets_.emplace_back(loop.context(), socket.Release());
    }
  }

  void Start(std::function<void(Fd)> serve) override {
    serve_ = std::move(serve);
    for (Socket& socket : sockets_) loop_.Spawn(AcceptFrom(socket));
  }

  Task<> Close() override {
    closed_.Set();
    while (tasks_ > 0) co_await WaitFor(loop_, kNever, task_ended_);
    sockets_.clear();
  }

  void NoteCall(absl::string_view peer, bool has_credentials) override {
    connections_.NoteCall(peer, has_credentials);
  }

  uint64_t AnonymousBytes(absl::string_view peer) const override {
    return connections_.AnonymousBytes(peer);
  }

 private:
  Task<> AcceptFrom(Socket& socket) {
    ++tasks_;
    while (!closed_.is_set()) {
      const auto readable = std::make_shared<Signal>();
      socket.async_wait(Socket::wait_read,
                        [readable](auto /*error*/) { readable->Notify(); });
      co_await WaitFor(loop_, kNever, *readable, closed_);
      co_await MakeRoom();
      if (!closed_.is_set()) co_await AcceptOne(socket);
    }
    --tasks_;
    task_ended_.Notify();
  }

  Task<> AcceptOne(Socket& socket) {
    Fd connection(accept4(socket.native_handle(), nullptr, nullptr,
                          SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (connection.valid()) {
      connections_.Remove(connection.get());  // An earlier one of that number.
      connections_.Add(connection.get());
      serve_(std::move(connection));
    } else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
      const absl::Status error = SystemError("accept");
      if (IsTimeTo(next_failure_log_, kLogInterval)) {
        LogError("cannot_accept",
                 {{"address", address_}, {"error", error.message()}});
      }
      co_await WaitFor(loop_, loop_.After(kRetryInterval), closed_);
    }
  }

  Task<> MakeRoom() {
    while (!closed_.is_set() && IsFull()) {
      if (IsTimeTo(next_limit_log_, kLogInterval)) {
        LogError("connections_at_limit",
                 {{"address", address_},
                  {"limit", static_cast<int64_t>(max_connections_)}});
      }
      const std::optional<Connection> old = connections_.ChooseToReplace();
      if (old) {
        co_await Evict(*old);
      } else {
        co_await WaitFor(loop_, loop_.After(kRetryInterval), closed_);
      }
    }
  }

  bool IsFull() {
    // This takes a system call for each connection.
    if (connections_.size() >= max_connections_ &&
        IsTimeTo(next_sweep_, kRetryInterval)) {
      connections_.RemoveClosed();
    }
    return connections_.size() >= max_connections_;
  }

  // Waits for the descriptor to be closed, or a flood would be accepted faster
  // than that happens.
  Task<> Evict(const Connection& old) {
    connections_.Remove(old.fd);
    const Deadline deadline = loop_.After(kRetryInterval);
    while (old.IsOpen() && !loop_.HasPassed(deadline)) {
      old.ShutDown();
      co_await WaitFor(loop_, loop_.After(kCloseInterval));
    }
  }

  // True at most once in each `interval`.
  bool IsTimeTo(Deadline& next, absl::Duration interval) const {
    if (!loop_.HasPassed(next)) return false;
    next = loop_.After(interval);
    return true;
  }

  Loop& loop_;
  const std::string address_;
  const size_t max_connections_;
  std::list<Socket> sockets_;
  std::function<void(Fd)> serve_;
  Connections connections_{loop_};
  Deadline next_sweep_;
  Deadline next_limit_log_;
  Deadline next_failure_log_;
  Flag closed_;
  int tasks_ = 0;
  Signal task_ended_;
};

}  // namespace

std::unique_ptr<Acceptor> Acceptor::Create(Loop& loop, std::string address,
                                           std::vector<Fd> sockets,
                                           Share share) {
  return std::make_unique<LimitedAcceptor>(loop, std::move(address),
                                           std::move(sockets), share);
}

}  // namespace grokd::rpc
