#ifndef SERVICE_GATEWAY_MODEL_RELAY_H_
#define SERVICE_GATEWAY_MODEL_RELAY_H_

#include <atomic>
#include <string>

#include "absl/strings/string_view.h"
#include "service/gateway/client.h"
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
  ModelRelay(const ModelSettings& settings, Secrets& secrets)
      : settings_(settings), secrets_(secrets) {}

  // Answers a request whose target is /ROUTE/PATH. Blocks.
  void Serve(Client& client, Request request, Upstream& upstream) const;

  // Makes the tokens void, once the CLI has gone.
  void Close() { is_closed_ = true; }

 private:
  absl::Status Authorize(const Route& route, Headers& headers) const;
  void PointAtGateway(const std::string& host, std::string& catalog) const;

  const ModelSettings& settings_;
  Secrets& secrets_;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_MODEL_RELAY_H_
