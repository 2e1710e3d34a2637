#include "clients/cli/commands/work_options.h"

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "clients/cli/options.h"
#include "service/base/sizes.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/user_input.h"

namespace grokd::cli {
namespace {

using Variables = google::protobuf::Map<std::string, std::string>;

// Like Field, for a field of the message that `part` makes when it is needed.
template <typename Part>
Option FieldOf(const std::function<Part*()>& part, const char* names,
               const char* value, int number, const char* help) {
  Part unused;
  Option option = Field(names, value, unused, number, help);
  option.set = [=](const std::string& text) {
    return Field(names, value, *part(), number, help).set(text);
  };
  return option;
}

Option Size(const char* names, std::function<void(int64_t)> set,
            const char* help) {
  return {names, "SIZE", help, [set = std::move(set)](const std::string& text) {
            const std::optional<int64_t> size = ParseSize(text);
            if (!size) {
              return absl::InvalidArgumentError(absl::StrCat(
                  "needs a size, such as 512M or 8G, not \"", text, "\""));
            }
            set(*size);
            return absl::OkStatus();
          }};
}

absl::Status Set(Variables& variables, const std::string& name,
                 absl::string_view value) {
  if (!IsUtf8(name) || !IsUtf8(value)) {
    return absl::InvalidArgumentError("is not UTF-8");
  }
  variables[name] = std::string(value);
  return absl::OkStatus();
}

absl::Status CopyOwn(Variables& variables, const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  if (value != nullptr) return Set(variables, name, value);
  return absl::InvalidArgumentError(
      absl::StrCat("names ", name, ", which is not exported here"));
}

absl::Status AddVariable(Variables& env, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == text.npos) return CopyOwn(env, text);
  return Set(env, text.substr(0, equals), text.substr(equals + 1));
}

absl::Status AddSecret(Variables& secrets, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == text.npos) return CopyOwn(secrets, text);
  if (text[equals + 1] != '@') {
    return absl::InvalidArgumentError(
        "takes NAME or NAME=@FILE, and no value, which other users could read");
  }
  ASSIGN_OR_RETURN(const std::string file, ReadInput(text.substr(equals + 2)));
  absl::string_view value = SkipByteOrderMark(file);
  if (absl::ConsumeSuffix(&value, "\n")) absl::ConsumeSuffix(&value, "\r");
  return Set(secrets, text.substr(0, equals), value);
}

template <typename Request>
std::vector<Option> OptionsOf(Request& request) {
  const std::function network = [&] { return request.mutable_network(); };
  const std::function limits = [&] { return request.mutable_limits(); };
  return {
      Field("--access", "ACCESS", request, Request::kAccessFieldNumber,
            "What it may touch"),
      FieldOf(network, "--network", "MODE", v1::Network::kModeFieldNumber,
              "What it can reach, if it is confined"),
      FieldOf(network, "--allow-host", "HOST",
              v1::Network::kAllowedHostsFieldNumber,
              "Such as '*.example.com' or 127.0.0.1:5432 (repeatable)"),
      Size(
          "--max-memory",
          [limits](int64_t size) { limits()->set_memory_bytes(size); },
          "End it if its processes use more, such as 4G"),
      FieldOf(limits, "--max-processes", "N", v1::Limits::kProcessesFieldNumber,
              "Or if it has more at once"),
      Size(
          "--max-output",
          [limits](int64_t size) { limits()->set_output_bytes(size); },
          "Or if it writes more"),
      {"-e,--env", "NAME[=VALUE]",
       "A variable for commands, which is stored (repeatable)",
       std::bind_front(AddVariable, std::ref(*request.mutable_env())),
       /*repeats=*/true},
      {"--secret", "NAME[=@FILE]",
       "One that is masked and not stored, from here or a file (repeatable)",
       std::bind_front(AddSecret, std::ref(*request.mutable_secrets())),
       /*repeats=*/true}};
}

}  // namespace

std::vector<Option> WorkOptions(v1::RunRequest& request) {
  return OptionsOf(request);
}

std::vector<Option> WorkOptions(v1::StartJobRequest& request) {
  return OptionsOf(request);
}

}  // namespace grokd::cli
