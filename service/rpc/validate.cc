#include "service/rpc/validate.h"

#include <algorithm>
#include <climits>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/descriptor.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/terms/hosts.h"
#include "service/terms/rules.h"

namespace grokd::rpc {
namespace {

using google::protobuf::Duration;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Value;

constexpr size_t kMaxNameBytes = 512;
constexpr size_t kMaxCommandBytes = 100 << 10;  // Linux takes 128 KiB.
constexpr size_t kMaxMessageBytes = 64 << 10;
// Linux takes at least 2 MiB in all of a program's arguments.
constexpr int kMaxRules = 512;
constexpr size_t kMaxRuleBytes = 1024;
constexpr size_t kMaxLabels = 64;
constexpr size_t kMaxLabelKeyBytes = 128;
constexpr size_t kMaxLabelValueBytes = 1024;
constexpr int kMaxAllowedHosts = 256;
constexpr size_t kMaxVariables = 128;
constexpr size_t kMaxVariableNameBytes = 128;
constexpr size_t kMaxVariablesBytes = 64 << 10;
// Masking a shorter one would garble ordinary output, and show what it is.
constexpr size_t kMinSecretBytes = 4;

using Variables = google::protobuf::Map<std::string, std::string>;

bool IsNegative(const Message& message, const FieldDescriptor& field) {
  const auto& reflection = *message.GetReflection();
  if (field.message_type() == Duration::descriptor()) {
    Duration duration;
    duration.CopyFrom(reflection.GetMessage(message, &field));
    return FromProto(duration) < absl::ZeroDuration();
  }
  return (field.type() == FieldDescriptor::TYPE_INT32 &&
          reflection.GetInt32(message, &field) < 0) ||
         (field.type() == FieldDescriptor::TYPE_INT64 &&
          reflection.GetInt64(message, &field) < 0);
}

bool IsUnknownEnum(const Message& message, const FieldDescriptor& field) {
  return field.enum_type() != nullptr &&
         field.enum_type()->FindValueByNumber(
             message.GetReflection()->GetEnumValue(message, &field)) == nullptr;
}

absl::StatusOr<std::string> TextOf(const Value& content) {
  if (content.has_string_value()) return content.string_value();
  if (!content.has_list_value()) {
    return InvalidField("messages",
                        "needs content that is a string or a list of blocks");
  }
  std::vector<absl::string_view> texts;
  for (const Value& block : content.list_value().values()) {
    const auto& fields = block.struct_value().fields();
    const auto text = fields.find("text");
    if (text == fields.end() || !text->second.has_string_value()) {
      return InvalidField("messages",
                          "has a block with no text; send pictures in images");
    }
    texts.push_back(text->second.string_value());
  }
  return absl::StrJoin(texts, "\n");
}

absl::Status TakePromptFromMessages(v1::RunRequest& request) {
  if (request.messages().empty()) return absl::OkStatus();
  if (!request.prompt().empty()) {
    return InvalidField("prompt", "cannot go with messages; give one of them");
  }
  for (const auto& message : std::views::reverse(request.messages())) {
    const absl::string_view role = absl::StripAsciiWhitespace(message.role());
    if (!absl::EqualsIgnoreCase(role, "user")) continue;
    ASSIGN_OR_RETURN(*request.mutable_prompt(), TextOf(message.content()));
    request.clear_messages();
    return absl::OkStatus();
  }
  return InvalidField("messages", "has no entry whose role is \"user\"");
}

absl::Status CheckRules(absl::string_view field, const terms::Rules& rules) {
  if (rules.size() > kMaxRules)
    return InvalidField(field, "has more than 512 rules");
  for (const std::string& rule : rules) {
    if (rule.size() <= kMaxRuleBytes) continue;
    return InvalidField(field, "has a rule of more than 1,024 bytes");
  }
  return terms::CheckRules(field, rules);
}

absl::Status CheckLabels(const v1::RunRequest& request) {
  if (request.labels().size() > kMaxLabels) {
    return InvalidField("labels", "has more than 64 entries");
  }
  for (const auto& [key, value] : request.labels()) {
    if (key.empty() || key.size() > kMaxLabelKeyBytes ||
        value.size() > kMaxLabelValueBytes) {
      return InvalidField("labels",
                          "needs keys of 1 to 128 bytes, and values of at most "
                          "1,024");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckNetwork(const v1::Network& network) {
  RETURN_IF_ERROR(CheckFields(network));
  if (network.allowed_hosts().empty()) return absl::OkStatus();
  if (network.mode() == v1::NETWORK_MODE_HOST ||
      network.mode() == v1::NETWORK_MODE_NONE) {
    return InvalidField("network.allowed_hosts",
                        "goes only with NETWORK_MODE_LISTED or _PUBLIC");
  }
  if (network.allowed_hosts_size() > kMaxAllowedHosts) {
    return InvalidField("network.allowed_hosts", "has more than 256 entries");
  }
  for (const std::string& host : network.allowed_hosts()) {
    RETURN_IF_ERROR(terms::CheckAllowedHost(host));
  }
  return absl::OkStatus();
}

bool IsVariableName(absl::string_view name) {
  return !name.empty() && name.size() <= kMaxVariableNameBytes &&
         !absl::ascii_isdigit(name.front()) &&
         std::ranges::all_of(
             name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

// A bad name is not quoted, since it may be a misplaced secret.
absl::Status CheckVariables(absl::string_view field,
                            const Variables& variables) {
  if (variables.size() > kMaxVariables) {
    return InvalidField(field, "has more than 128 entries");
  }
  size_t bytes = 0;
  for (const auto& [name, value] : variables) {
    if (!IsVariableName(name)) {
      return InvalidField(field,
                          "needs names of 1 to 128 letters, digits and "
                          "underscores, with no digit first");
    }
    if (name.starts_with("GROKD_")) {
      return InvalidField(
          field, absl::StrCat("has ", name, ", and GROKD_ is the service's"));
    }
    if (absl::StrContains(value, '\0')) {
      return InvalidField(field, absl::StrCat("has a NUL in ", name));
    }
    bytes += name.size() + value.size();
  }
  if (bytes <= kMaxVariablesBytes) return absl::OkStatus();
  return InvalidField(field, "is over the limit of 64 KiB");
}

// What a turn's request and a job's have in common.
template <typename Request>
absl::Status CheckSharedTerms(const Request& request) {
  RETURN_IF_ERROR(CheckNetwork(request.network()));
  RETURN_IF_ERROR(CheckFields(request.limits()));
  RETURN_IF_ERROR(CheckVariables("env", request.env()));
  RETURN_IF_ERROR(CheckVariables("secrets", request.secrets()));
  for (const auto& [name, value] : request.secrets()) {
    if (value.size() < kMinSecretBytes) {
      return InvalidField("secrets",
                          absl::StrCat("has ", name, ", whose value is under ",
                                       "the 4 bytes that masking needs"));
    }
    if (request.env().contains(name)) {
      return InvalidField("secrets",
                          absl::StrCat("has ", name, ", which is in env too"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckJobTerms(const v1::StartJobRequest& request) {
  return CheckSharedTerms(request);
}

absl::Status CheckFields(const Message& request) {
  const auto& reflection = *request.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(request);
      !unknown.empty()) {
    return InvalidField(absl::StrCat("field ", unknown.field(0).number()),
                        "is unknown to this version of grokd; upgrade it");
  }
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(request, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->is_repeated()) continue;
    if (IsNegative(request, *field)) {
      return InvalidField(field->name(), "is negative");
    }
    if (IsUnknownEnum(request, *field)) {
      return InvalidField(field->name(),
                          "has a value that grokd does not know");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckName(absl::string_view field, absl::string_view name) {
  if (name.size() > kMaxNameBytes) {
    return InvalidField(field, "is over the limit of 512 bytes");
  }
  if (std::ranges::any_of(name, absl::ascii_iscntrl)) {
    return InvalidField(field, "has a control character; it must be printable");
  }
  return absl::OkStatus();
}

absl::Status CheckDirectory(const std::string& cwd) {
  if (cwd.empty() || (cwd.front() == '/' && cwd.size() < PATH_MAX &&
                      !absl::StrContains(cwd, '\0'))) {
    return absl::OkStatus();
  }
  return InvalidField("cwd", absl::StrCat("must be an absolute path, and is ",
                                          JsonString(Head(cwd, 200))));
}

absl::Status CheckTimeout(absl::string_view field, bool is_set,
                          const Duration& timeout) {
  if (!is_set || FromProto(timeout) > absl::ZeroDuration()) {
    return absl::OkStatus();
  }
  return InvalidField(field, "is zero; leave it out for the default");
}

absl::Status CheckCommand(absl::string_view field, absl::string_view command) {
  if (SkipSpace(command).empty()) return InvalidField(field, "is empty");
  if (absl::StrContains(command, '\0')) return InvalidField(field, "has a NUL");
  if (command.size() <= kMaxCommandBytes) return absl::OkStatus();
  return InvalidField(field, "is over the limit of 100 KiB; put it in a file");
}

absl::Status NormalizeRunRequest(v1::RunRequest& request) {
  RETURN_IF_ERROR(TakePromptFromMessages(request));
  if (SkipSpace(request.prompt()).empty()) {
    return InvalidField("prompt", "is empty; give a prompt or messages");
  }
  request.set_model(std::string(absl::StripAsciiWhitespace(request.model())));
  RETURN_IF_ERROR(CheckName("session_id", request.session_id()));
  RETURN_IF_ERROR(CheckName("request_id", request.request_id()));
  RETURN_IF_ERROR(CheckName("model", request.model()));
  request.set_agent(std::string(absl::StripAsciiWhitespace(request.agent())));
  RETURN_IF_ERROR(CheckName("agent", request.agent()));
  RETURN_IF_ERROR(CheckDirectory(request.cwd()));
  RETURN_IF_ERROR(CheckLabels(request));
  RETURN_IF_ERROR(CheckSharedTerms(request));
  RETURN_IF_ERROR(
      CheckTimeout("timeout", request.has_timeout(), request.timeout()));
  RETURN_IF_ERROR(CheckTimeout("idle_timeout", request.has_idle_timeout(),
                               request.idle_timeout()));
  RETURN_IF_ERROR(CheckTimeout("approval_timeout",
                               request.has_approval_timeout(),
                               request.approval_timeout()));
  RETURN_IF_ERROR(CheckRules("allow", request.allow()));
  RETURN_IF_ERROR(CheckRules("deny", request.deny()));
  if (request.ask_approval() && request.always_approve()) {
    return InvalidField("ask_approval", "cannot go with always_approve");
  }
  // So that a retry which spells this out has the same fingerprint.
  if (request.ask_approval()) request.set_always_approve(false);
  return absl::OkStatus();
}

absl::Status NormalizeApproveRequest(v1::ApproveRequest& request) {
  absl::StripAsciiWhitespace(request.mutable_approval_id());
  RETURN_IF_ERROR(CheckName("approval_id", request.approval_id()));
  if (request.decision() == v1::DECISION_UNSPECIFIED) {
    return InvalidField("decision", "is missing");
  }
  if (request.message().size() > kMaxMessageBytes) {
    return InvalidField("message", "is over the limit of 64 KiB");
  }
  if (!request.message().empty() && request.decision() != v1::DECISION_DENY) {
    return InvalidField("message", "goes only with DECISION_DENY");
  }
  return absl::OkStatus();
}

}  // namespace grokd::rpc
