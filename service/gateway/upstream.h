#ifndef SERVICE_GATEWAY_UPSTREAM_H_
#define SERVICE_GATEWAY_UPSTREAM_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "service/gateway/client.h"
#include "service/gateway/rules.h"

namespace grokd::gateway {

// The operator's proxy for a destination, as the environment names it; or
// empty. Loopback has none.
std::string OperatorProxy(const Destination& destination, bool is_tls);

// How to reach a destination.
struct Way {
  Destination destination;
  std::string proxy;  // Empty for none.
  // If there are any, its name is not resolved again, here or by the proxy.
  std::vector<terms::Address> addresses;
};

// What to do with a response besides passing it on.
struct Filter {
  // May answer the client in the server's place, and returns whether it has.
  std::function<bool(int status)> replace;
  // Sees each piece before the client does.
  std::function<void(absl::string_view)> watch_body;
  // With this a body of status 200 is held until it is whole.
  std::function<void(const Headers&, std::string&)> edit_body;
};

// The outward side of one Client, which keeps its connections for that client's
// next request. All of it blocks.
class Upstream {
 public:
  Upstream();

  // Sends `request` to `url`, and streams the response to `client`. If that
  // breaks off, so does the client's. It follows no redirect.
  void Forward(Client& client, Request request, const std::string& url,
               const Way& way, const Filter& filter = {});

  // A connected socket, which lasts as long as this does.
  absl::StatusOr<int> Connect(const Way& way);

 private:
  absl::Status Perform(const std::string& url, const Way& way);

  const std::unique_ptr<void, void (*)(void*)> curl_;
};

// Copies bytes both ways, until each side has ended or one has failed.
void JoinSockets(int first, int second);

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_UPSTREAM_H_
