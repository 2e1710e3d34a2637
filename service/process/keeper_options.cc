#include "service/process/keeper_options.h"

#include <fcntl.h>
#include <poll.h>

#include <cstdint>
#include <optional>

#include "service/process/frames.h"
#include "service/process/sockets.h"

namespace grokd::process {
namespace {

constexpr int kMemoPatienceMs = 1000;

void AddText(std::string& bytes, std::string_view text) {
  bytes += BytesOf(static_cast<uint32_t>(text.size()));
  bytes += text;
}

std::string TakeText(std::string_view& bytes) {
  const uint32_t size = TakeRecord<uint32_t>(bytes).value_or(0);
  std::string text(bytes.substr(0, size));
  bytes.remove_prefix(text.size());
  return text;
}

// An empty name ends the list.
void AddVariables(std::string& bytes, const Environment& variables) {
  for (const auto& [name, value] : variables) {
    AddText(bytes, name);
    AddText(bytes, value);
  }
  AddText(bytes, "");
}

Environment TakeVariables(std::string_view& bytes) {
  Environment variables;
  for (std::string name; !(name = TakeText(bytes)).empty();) {
    variables[name] = TakeText(bytes);
  }
  return variables;
}

}  // namespace

std::string KeeperOptions::Encode() const {
  std::string bytes(BytesOf(limits));
  AddVariables(bytes, variables);
  AddVariables(bytes, secrets);
  AddText(bytes, memo_socket);
  AddText(bytes, memo);
  AddText(bytes, cgroups);
  return bytes;
}

KeeperOptions KeeperOptions::Decode(std::string_view bytes) {
  KeeperOptions options;
  options.limits = TakeRecord<Limits>(bytes).value_or(Limits());
  options.variables = TakeVariables(bytes);
  options.secrets = TakeVariables(bytes);
  options.memo_socket = TakeText(bytes);
  options.memo = TakeText(bytes);
  options.cgroups = TakeText(bytes);
  return options;
}

std::string FetchMemo(const std::string& socket) {
  const size_t slash = socket.rfind('/');
  const Fd folder(open(socket.substr(0, slash).c_str(), O_PATH | O_CLOEXEC));
  const Fd keeper = ConnectIn(folder.get(), &socket[slash + 1]);
  std::string memo;
  pollfd input{keeper.get(), POLLIN, 0};
  while (keeper.valid() && poll(&input, 1, kMemoPatienceMs) > 0) {
    const std::optional<std::string_view> more = ReadSome(keeper.get());
    if (!more) return memo;
    memo += *more;
  }
  return "";
}

}  // namespace grokd::process
