#include "clients/cli/host.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "clients/cli/options.h"
#include "service/base/fd.h"
#include "service/base/user_input.h"
#include "service/process/spawn.h"

namespace grokd::cli {
namespace {

using Words = std::vector<std::string>;

std::optional<pid_t> ListenerOf(const Path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (connect(connection.get(), reinterpret_cast<sockaddr*>(&address),
              sizeof address) != 0 ||
      getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) !=
          0) {
    return std::nullopt;
  }
  return peer.pid;
}

std::pair<std::string, std::string> SplitAtEquals(const std::string& text) {
  return absl::StrSplit(text, absl::MaxSplits('=', 1));
}

// Abseil takes -name and --name, with the value after "=" or as the next word.
void AddFlags(const Words& words, process::Environment& variables) {
  for (size_t i = 1; i < words.size(); ++i) {
    const size_t dashes = words[i].find_first_not_of('-');
    if (dashes == 0 || dashes == std::string::npos) continue;
    auto [name, value] = SplitAtEquals(words[i].substr(dashes));
    if (!absl::StrContains(words[i], '=') && i + 1 < words.size()) {
      value = words[i + 1];
    }
    variables["GROKD_" + absl::AsciiStrToUpper(name)] = value;
  }
}

}  // namespace

absl::Status Ping(const Client& client) {
  v1::ListSessionsRequest request;
  request.set_page_size(1);
  return client.ForEachSession(request, [](const auto&) { return false; });
}

std::optional<ServiceSettings> ServiceSettings::OfListener(const Path& socket) {
  const std::optional<pid_t> pid = ListenerOf(socket);
  if (!pid) return std::nullopt;
  const Path process = absl::StrCat("/proc/", *pid);
  const auto environment = ReadInput(process / "environ");
  const auto command = ReadInput(process / "cmdline");
  if (!environment.ok() || !command.ok()) return std::nullopt;
  ServiceSettings settings;
  settings.directory_ = process / "cwd";
  for (const std::string& entry : Words(absl::StrSplit(*environment, '\0'))) {
    settings.variables_.insert(SplitAtEquals(entry));
  }
  AddFlags(absl::StrSplit(*command, '\0'), settings.variables_);
  return settings;
}

ServiceSettings ServiceSettings::OfThisProcess() {
  ServiceSettings settings;
  settings.variables_ = process::CurrentEnvironment();
  return settings;
}

std::string ServiceSettings::Get(const std::string& name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? "" : found->second;
}

std::optional<Path> ServiceSettings::FindProgram(
    const std::string& name) const {
  if (absl::StrContains(name, '/')) {
    return FindExecutable(directory_ / ExpandHome(name, Get("HOME")));
  }
  for (const std::string& entry :
       Words(absl::StrSplit(Get("PATH"), ':', absl::SkipEmpty()))) {
    if (auto found = FindExecutable(directory_ / entry / name)) return found;
  }
  return std::nullopt;
}

}  // namespace grokd::cli
