#include "service/sandbox/network.h"

#include <sys/stat.h>

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "service/base/crypto.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/gateway/settings.h"
#include "service/process/keeper/gateway.h"
#include "service/sandbox/sandbox.h"
#include "service/terms/hosts.h"

namespace grokd::sandbox {
namespace {

// The gateway's port in a network of its own. It is below the ephemeral ones.
constexpr const char* kUsualPort = "28471";
constexpr const char* kLoopback = "localhost,127.0.0.1,::1,0.0.0.0";

std::string ShellWord(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

// Programs differ on which case they read.
void SetBoth(process::Environment& environment, const char* name,
             const std::string& value) {
  environment[name] = environment[absl::AsciiStrToUpper(name)] = value;
}

// The operator's proxy must not be asked for the gateway's own port.
void ExemptGateway(process::Environment& environment) {
  std::string exempt = environment["no_proxy"];
  if (exempt.empty()) exempt = environment["NO_PROXY"];
  if (exempt == "*") return;
  SetBoth(environment, "no_proxy",
          absl::StrCat(exempt, exempt.empty() ? "" : ",", "127.0.0.1"));
}

Path ResolverFile(const NetworkTools& tools) {
  return tools.gateway_folder / "resolv.conf";
}

void UseProxy(const NetworkTools& tools, const std::string& token,
              process::Environment& environment) {
  for (const char* name : {"http_proxy", "https_proxy", "all_proxy"}) {
    SetBoth(environment, name,
            absl::StrCat("http://grokd:", token,
                         "@127.0.0.1:", process::kGatewayPortMark));
  }
  SetBoth(environment, "no_proxy", kLoopback);
  environment["NODE_USE_ENV_PROXY"] = std::string("1");
  std::string& path = environment["PATH"];
  path = absl::StrCat(tools.ssh_folder.native(), ":",
                      path.empty() ? "/usr/local/bin:/usr/bin:/bin" : path);
}

// ssh reads no variable for a proxy, and scp and sftp do not look for it on
// PATH.
absl::Status WriteSshWrappers(const NetworkTools& tools) {
  RETURN_IF_ERROR(MakePrivateDirectory(tools.ssh_folder));
  const std::string option = absl::StrCat(
      "ProxyCommand=",
      absl::StrReplaceAll(ShellWord(tools.keeper.native()), {{"%", "%%"}}),
      " --connect %h %p");
  for (const char* name : {"ssh", "scp", "sftp"}) {
    const std::optional<Path> real = FindExecutable(name);
    const Path wrapper = tools.ssh_folder / name;
    if (!real || *real == wrapper) continue;
    const std::string script =
        absl::StrCat("#!/bin/sh\nexec ", ShellWord(real->native()), " -o ",
                     ShellWord(option), " \"$@\"\n");
    if (ReadFile(wrapper).value_or("") != script) {
      RETURN_IF_ERROR(WritePrivateFile(wrapper, script));
    }
    if (chmod(wrapper.c_str(), S_IRWXU) != 0) {
      return SystemError(wrapper.native());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PrepareNetworkTools(const NetworkTools& tools) {
  RETURN_IF_ERROR(MakePrivateDirectory(tools.gateway_folder));
  if (!Exists(ResolverFile(tools))) {
    RETURN_IF_ERROR(
        WritePrivateFile(ResolverFile(tools), "nameserver 127.0.0.1\n"));
  }
  return WriteSshWrappers(tools);
}

void ConnectNetwork(const NetworkTools& tools, const v1::Network& network,
                    const process::Environment& service,
                    const gateway::ModelSettings* model, Sandbox& sandbox,
                    process::Command& command) {
  const v1::NetworkMode mode = network.mode();
  gateway::Settings settings{
      .allows_public = mode == v1::NETWORK_MODE_PUBLIC ||
                       mode == v1::NETWORK_MODE_UNSPECIFIED,
      .allows_nothing = mode == v1::NETWORK_MODE_NONE,
      .environment = service};
  if (model != nullptr) settings.model = *model;
  settings.model.cache_folder = tools.gateway_folder;
  std::vector<std::string> enter = {tools.keeper, "--enter"};
  if (mode == v1::NETWORK_MODE_HOST) {
    if (model == nullptr) return;
    ExemptGateway(command.environment);
    enter.emplace_back("0");
  } else {
    sandbox.IsolateNetwork();
    if (const auto resolver = RealPath("/etc/resolv.conf")) {
      sandbox.ShowReadOnly(ResolverFile(tools), *resolver);
    }
    sandbox.ShowReadOnly(tools.ssh_folder);
    settings.proxy_token = NewSecret();
    UseProxy(tools, settings.proxy_token, command.environment);
    enter.emplace_back(kUsualPort);
    for (const std::string& entry : network.allowed_hosts()) {
      const auto host = terms::HostPattern::Parse(entry);
      if (!host || settings.allows_nothing) continue;
      settings.allowed_hosts.push_back(entry);
      if (host->name.empty() && host->address.is_loopback() &&
          host->port != 0) {
        enter.push_back(host->address.ToString());
        enter.push_back(absl::StrCat(host->port));
      }
    }
  }
  enter.emplace_back("--");
  sandbox.ShowReadOnly(tools.keeper);
  command.argv.insert(command.argv.begin(), enter.begin(), enter.end());
  command.gateway_settings = gateway::Encode(settings);
}

}  // namespace grokd::sandbox
