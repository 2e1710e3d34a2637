// The network of confined work, be it a turn or a job. Its only way out is its
// gateway, unless its mode is HOST.

#ifndef SERVICE_SANDBOX_NETWORK_H_
#define SERVICE_SANDBOX_NETWORK_H_

#include "absl/status/status.h"
#include "grokd/v1/session.pb.h"
#include "service/base/files.h"
#include "service/process/command.h"

namespace grokd::gateway {
struct ModelSettings;
}  // namespace grokd::gateway

namespace grokd::sandbox {

class Sandbox;

struct NetworkTools {
  Path keeper;
  // Holds an ssh, scp and sftp that send the real ones through the gateway.
  Path ssh_folder;
  // For the gateways, which share it. No sandbox is shown the folder itself.
  Path gateway_folder;
};

// Makes both folders. Blocks.
absl::Status PrepareNetworkTools(const NetworkTools& tools);

// Gives `command`, which is yet to be wrapped in `sandbox`, what `network`
// allows. `service` is the service's own environment, which names the
// operator's proxy. `model` is null for work that calls none.
void ConnectNetwork(const NetworkTools& tools, const v1::Network& network,
                    const process::Environment& service,
                    const gateway::ModelSettings* model, Sandbox& sandbox,
                    process::Command& command);

}  // namespace grokd::sandbox

#endif  // SERVICE_SANDBOX_NETWORK_H_
