#include "service/process/supervisor.h"

#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/status_macros.h"

namespace grokd::process {
namespace {

constexpr size_t kKeptOutputBytes = 64 << 10;

}  // namespace

Task<absl::StatusOr<Output>> Run(Loop& loop, Supervisor& supervisor,
                                 const Command& command,
                                 absl::Duration timeout) {
  CO_ASSIGN_OR_RETURN(const std::shared_ptr<Child> child,
                      supervisor.Start(command, {}));
  const auto timer = loop.At(loop.After(timeout),
                             [&] { child->End(Child::Reach::kEverything); });
  std::string text;
  while (!child->done()) {
    const absl::string_view bytes = child->Read();
    absl::StrAppend(&text, bytes.substr(0, kKeptOutputBytes - text.size()));
    if (!child->exit()) co_await WaitFor(loop, kNever, child->changed());
  }
  child->Release();
  co_return Output{*child->exit(), std::move(text), child->errors()};
}

std::optional<int> ExitCodeOf(const Exit& exit) {
  constexpr int kSignalBase = 128;
  if (exit.kind == Exit::Kind::kExited) return exit.code;
  if (exit.kind == Exit::Kind::kSignaled) return kSignalBase + exit.code;
  return std::nullopt;
}

std::string Describe(const Exit& exit) {
  switch (exit.kind) {
    case Exit::Kind::kExited:
      return absl::StrCat("exited with status ", exit.code);
    case Exit::Kind::kSignaled:
      return absl::StrCat("was killed by signal ", exit.code, " (",
                          strsignal(exit.code), ")");
    case Exit::Kind::kNotStarted:
      return absl::StrCat("could not be started: ", std::strerror(exit.code));
    case Exit::Kind::kLost:
      break;
  }
  return "was ended because its keeper was killed";
}

}  // namespace grokd::process
