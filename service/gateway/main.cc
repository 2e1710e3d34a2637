// grokd-gateway is the one way out of a sandbox: a proxy that applies the rules
// of its network, and a relay that holds the model's key. A keeper starts it,
// outside the sandbox: see process/keeper/gateway.h.
//
// It serves one turn or job, which has few connections, so each has a thread.

#include <curl/curl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "service/base/files.h"
#include "service/gateway/model_relay.h"
#include "service/gateway/name_server.h"
#include "service/gateway/proxy.h"
#include "service/process/keeper/gateway.h"

namespace grokd::gateway {
namespace {

// Further connections wait in the listener's queue.
constexpr int kMaxConnections = 512;
constexpr int kFullRecheckMs = 20;

using process::Listener;

// One that could not be bound would always seem to have a connection waiting.
bool IsUnbound(const Listener& listener) {
  process::SocketAddress address{};
  socklen_t size = sizeof address;
  getsockname(listener.fd.get(), &address.any, &size);
  return address.v4.sin_port == 0;
}

bool IsDatagramSocket(int socket) {
  int type = 0;
  socklen_t size = sizeof type;
  getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size);
  return type == SOCK_DGRAM;
}

class Gateway {
 public:
  explicit Gateway(const Settings& settings)
      : journal_(Fd(process::kGatewayJournalFd)),
        proxy_(settings, journal_),
        relay_(settings.model, proxy_, secrets_, journal_) {}

  [[noreturn]] void Run(const std::vector<Listener>& listeners) {
    // Until now SIGTERM has ended this at once. SIGPIPE is never read.
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, process::kProgramEndedSignal);
    sigset_t blocked = handled;
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    const Fd signals(signalfd(-1, &handled, SFD_CLOEXEC));

    std::vector<pollfd> watched = {{signals.get(), POLLIN}};
    for (const Listener& each : listeners)
      watched.push_back({each.fd.get(), POLLIN});
    while (true) {
      const bool is_full = connections_ >= kMaxConnections;
      const size_t count = is_full ? 1 : watched.size();
      if (poll(watched.data(), count, is_full ? kFullRecheckMs : -1) <= 0) {
        continue;
      }
      if (watched[0].revents != 0) OnSignal(signals);
      for (size_t i = 1; i < count; ++i) {
        if (watched[i].revents != 0) Accept(listeners[i - 1], i > 1);
      }
    }
  }

 private:
  void OnSignal(const Fd& signals) {
    signalfd_siginfo info{};
    if (read(signals.get(), &info, sizeof info) <= 0) return;
    relay_.Close();
    if (info.ssi_signo != SIGTERM) return;
    secrets_.Close();
    _exit(0);
  }

  void Accept(const Listener& listener, bool is_forwarded) {
    if (IsDatagramSocket(listener.fd.get()))
      return ServeQuery(listener.fd.get());
    Fd socket(accept4(listener.fd.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket.valid()) {
      poll(nullptr, 0, kFullRecheckMs);  // Descriptors may have run out.
      return;
    }
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    ++connections_;
    try {
      std::thread([this, &listener, is_forwarded,
                   socket = std::move(socket)]() mutable {
        if (is_forwarded) {
          proxy_.ForwardPort(socket, listener.note.address.any);
        } else {
          Serve(std::move(socket));
        }
        --connections_;
      }).detach();
    } catch (const std::system_error&) {
      --connections_;
    }
  }

  void Serve(Fd socket) {
    Upstream upstream;
    Client client(std::move(socket));
    while (std::optional<Request> request = client.ReadRequest()) {
      if (request->target.starts_with('/')) {
        relay_.Serve(client, *std::move(request), upstream);
      } else {
        proxy_.Serve(client, *std::move(request), upstream);
      }
    }
  }

  Journal journal_;
  Secrets secrets_;
  const Proxy proxy_;
  ModelRelay relay_;
  std::atomic<int> connections_ = 0;
};

int Main() {
  const std::optional<Settings> settings = DecodeSettings(
      ReadFile(absl::StrCat("/proc/self/fd/", process::kGatewaySettingsFd))
          .value_or(""));
  if (!settings) {
    std::fputs("grokd-gateway is a part of grokd, which starts it.\n", stderr);
    return 2;
  }
  close(process::kGatewaySettingsFd);
  // `pkill -9 grokd` must leave the gateways, as it does the keepers.
  prctl(PR_SET_NAME, "gateway");
  for (const auto& [name, value] : settings->environment) {
    setenv(name.c_str(), value.c_str(), /*overwrite=*/1);
  }
  curl_global_init(CURL_GLOBAL_DEFAULT);
  std::vector<Listener> listeners = process::ReceiveListeners(0);
  close(process::kGatewayChannelFd);
  std::erase_if(listeners, IsUnbound);
  if (listeners.empty()) return 1;
  Gateway(*settings).Run(listeners);
}

}  // namespace
}  // namespace grokd::gateway

int main() { return grokd::gateway::Main(); }
