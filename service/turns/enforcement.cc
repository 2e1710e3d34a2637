#include "service/turns/enforcement.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "service/base/sizes.h"
#include "service/process/frames.h"

namespace grokd::turns {

process::KeeperOptions ToKeeperOptions(const terms::TurnSpec& spec,
                                       const Path& cgroups) {
  const v1::Limits& limits = spec.limits();
  process::KeeperOptions options;
  options.limits = {limits.memory_bytes(), limits.processes(),
                    limits.output_bytes()};
  options.variables.insert(spec.env().begin(), spec.env().end());
  options.cgroups = cgroups;
  return options;
}

absl::Status CheckShell(const terms::TurnSpec& spec,
                        const process::Command& cli) {
  if (!cli.shell.empty() || spec.access() == v1::ACCESS_READ_ONLY ||
      (spec.env().empty() && spec.secrets().empty())) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      "env and secrets need bash or zsh on the service's PATH");
}

// They go as a script on standard input, which is a file in memory.
void ExportVariables(process::Command& command) {
  std::string script;
  for (const process::Environment* each :
       {&command.keeper.variables, &command.keeper.secrets}) {
    for (const auto& [name, value] : *each) {
      absl::StrAppend(&script, "export ", name, "='",
                      absl::StrReplaceAll(value, {{"'", R"('\'')"}}), "'\n");
    }
  }
  if (script.empty()) return;
  command.input = script + "exec \"$@\" </dev/null\n";
  command.argv.insert(command.argv.begin(), {"/bin/sh", "-s", "--"});
}

std::optional<grok::Ending> FindBreach(const Path& folder) {
  const std::string file = ReadFile(folder / process::kBreachFile).value_or("");
  std::string_view bytes = file;
  const auto breach = process::TakeRecord<process::Breach>(bytes);
  if (!breach) return std::nullopt;
  const std::string size = FormatSize(breach->limit);
  switch (breach->kind) {
    case process::Breach::Kind::kMemory:
      return grok::Ending{
          v1::STOP_REASON_MEMORY_LIMIT, v1::ERROR_KIND_LIMIT,
          absl::StrCat("it used more than ", size,
                       " of memory, which is its limits.memory_bytes")};
    case process::Breach::Kind::kProcesses:
      return grok::Ending{
          v1::STOP_REASON_PROCESS_LIMIT, v1::ERROR_KIND_LIMIT,
          absl::StrCat("it had more than ", breach->limit,
                       " processes, which is its limits.processes")};
    case process::Breach::Kind::kOutput:
      return grok::Ending{
          v1::STOP_REASON_OUTPUT_LIMIT, v1::ERROR_KIND_LIMIT,
          absl::StrCat("it wrote more than ", size,
                       " of output, which is its limits.output_bytes")};
  }
  return std::nullopt;
}

}  // namespace grokd::turns
