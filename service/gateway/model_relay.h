#ifndef SERVICE_GATEWAY_MODEL_RELAY_H_
#define SERVICE_GATEWAY_MODEL_RELAY_H_

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "service/gateway/client.h"
#include "service/gateway/journal.h"
#include "service/gateway/proxy.h"
#include "service/gateway/secrets.h"
#include "service/gateway/settings.h"
#include "service/gateway/upstream.h"

namespace grokd::gateway {

// Whether the CLI needs that call to run a turn. `path` follows a base URL, and
// has no query. The rest of an account, such as its billing and its stored
// conversations, stays out of the sandbox's reach.
bool IsModelCall(absl::string_view method, absl::string_view path);

// Passes the CLI's calls on to their servers, with the real credential in the
// place of the sandbox's token. Any thread may use it.
class ModelRelay {
 public:
  ModelRelay(ModelSettings settings, const Proxy& proxy, Secrets& secrets,
             Journal& journal)
      : proxy_(proxy),
        secrets_(secrets),
        journal_(journal),
        settings_(std::move(settings)) {}

  // Answers a request whose target is /ROUTE/PATH. Blocks.
  void Serve(Client& client, Request request, Upstream& upstream);

  // Makes the tokens void, once the CLI has gone.
  void Close() { is_closed_ = true; }

 private:
  struct Call;

  std::optional<Route> FindRoute(const std::string& name);
  std::optional<Credential> FindCredential(const Route& route,
                                           absl::string_view token) const;
  absl::Status Authorize(Call& call);
  absl::StatusOr<Way> FindWay(const Route& route) const;

  void Forward(Call& call, Filter filter);
  void ForwardAndCount(Call& call, bool is_inference);
  void ForwardAndCache(Call& call, bool is_catalog);
  std::string RouteCatalog(const Call& call, const std::string& json);

  const Proxy& proxy_;
  Secrets& secrets_;
  Journal& journal_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<bool> has_got_catalog_ = false;
  std::atomic<bool> has_got_settings_ = false;

  std::mutex mutex_;  // For the routes, to which a catalog can add.
  ModelSettings settings_;
};

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_MODEL_RELAY_H_
