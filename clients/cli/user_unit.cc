#include "clients/cli/user_unit.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"

namespace grokd::cli {
namespace {

constexpr char kUnit[] = R"(%s[Unit]
Description=Runs the Grok CLI as a gRPC service

[Service]
Type=exec
ExecStart=%s
EnvironmentFile=%s
# Running turns and jobs must outlive a restart.
KillMode=process
# One greedy command must not take the service down with it.
OOMPolicy=continue
Restart=on-failure
RestartSec=2

[Install]
WantedBy=default.target
)";

absl::Status CheckOneLine(absl::string_view what, const std::string& text) {
  if (IsUtf8(text) && std::ranges::none_of(text, absl::ascii_iscntrl)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat(what, " must be one line of printable UTF-8"));
}

std::string Quote(const std::string& text) {
  return absl::StrCat(
      "\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string WithoutSpecifiers(const std::string& text) {
  return absl::StrReplaceAll(text, {{"%", "%%"}});
}

}  // namespace

absl::StatusOr<std::string> UnitText(const std::vector<std::string>& command,
                                     const Path& environment_file) {
  std::string line = ":";  // Turns off the expansion of $NAME.
  for (const std::string& word : command) {
    RETURN_IF_ERROR(CheckOneLine("each of grokd's arguments", word));
    absl::StrAppend(&line, WithoutSpecifiers(Quote(word)), " ");
  }
  line.pop_back();
  RETURN_IF_ERROR(CheckOneLine("the data directory", environment_file));
  // systemd takes this one as a pattern.
  const std::string pattern = absl::StrReplaceAll(
      environment_file.native(),
      {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  return absl::StrFormat(kUnit, kUnitMark, line, WithoutSpecifiers(pattern));
}

absl::StatusOr<std::string> EnvironmentText(
    const process::Environment& variables) {
  std::string text;
  for (const auto& [name, value] : variables) {
    const bool is_name = std::ranges::all_of(
        name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
    if (!is_name) {
      return absl::InvalidArgumentError(
          absl::StrCat("\"", name, "\" is not the name of a variable"));
    }
    RETURN_IF_ERROR(CheckOneLine(name, value));
    absl::StrAppend(&text, name, "=", Quote(value), "\n");
  }
  return text;
}

}  // namespace grokd::cli
