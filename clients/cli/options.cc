#include "clients/cli/options.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "clients/cli/output/format.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "service/base/errors.h"
#include "service/base/fd.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/base/user_input.h"

namespace grokd::cli {
namespace {

using google::protobuf::EnumDescriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr size_t kMaxInputBytes = 16 << 20;  // The most that a request holds.
constexpr size_t kReadBytes = 64 << 10;
constexpr absl::Duration kLongestDuration = absl::Hours(24 * 365 * 100);

absl::Status Needs(absl::string_view what, const std::string& text) {
  return absl::InvalidArgumentError(
      absl::StrCat("needs ", what, ", not \"", text, "\""));
}

absl::Status CheckText(const std::string& text) {
  if (IsUtf8(text)) return absl::OkStatus();
  return absl::InvalidArgumentError("is not UTF-8");
}

template <typename Integer>
absl::StatusOr<Integer> ParseCount(const std::string& text) {
  Integer count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= 0) return count;
  return Needs(absl::StrCat("a whole number from 0 to ",
                            std::numeric_limits<Integer>::max()),
               text);
}

// The names of all values but the first, which is UNSPECIFIED.
std::vector<std::string> Choices(const EnumDescriptor& type) {
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i) {
    names.push_back(EnumName(type, type.value(i)->number()));
  }
  return names;
}

absl::StatusOr<int> ParseEnum(const EnumDescriptor& type,
                              const std::string& text) {
  const std::string typed = absl::StrReplaceAll(
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(text)),
      {{"_", "-"}, {" ", "-"}});
  for (int i = 1; i < type.value_count(); ++i) {
    const int number = type.value(i)->number();
    if (typed == EnumName(type, number)) return number;
  }
  return Needs("one of " + absl::StrJoin(Choices(type), ", "), text);
}

absl::StatusOr<absl::Duration> ReadDuration(const std::string& text) {
  const auto duration = ParseDuration(text);
  if (duration && *duration <= kLongestDuration) return *duration;
  return Needs("a duration, such as 90s or 1h30m", text);
}

absl::Status SetEntry(Message& entry, const std::string& text) {
  ASSIGN_OR_RETURN(const auto pair, SplitPair(text));
  const auto& type = *entry.GetDescriptor();
  entry.GetReflection()->SetString(&entry, type.map_key(), pair.first);
  entry.GetReflection()->SetString(&entry, type.map_value(), pair.second);
  return absl::OkStatus();
}

absl::Status SetField(Message& request, const FieldDescriptor* field,
                      const std::string& text) {
  RETURN_IF_ERROR(CheckText(text));
  const auto& reflection = *request.GetReflection();
  if (field->is_map()) {
    return SetEntry(*reflection.AddMessage(&request, field), text);
  }
  if (field->message_type() != nullptr) {
    ASSIGN_OR_RETURN(const absl::Duration duration, ReadDuration(text));
    reflection.MutableMessage(&request, field)->CopyFrom(ToProto(duration));
  } else if (field->is_repeated()) {
    reflection.AddString(&request, field, text);
  } else if (field->enum_type() != nullptr) {
    ASSIGN_OR_RETURN(const int number, ParseEnum(*field->enum_type(), text));
    reflection.SetEnumValue(&request, field, number);
  } else if (field->type() == FieldDescriptor::TYPE_INT32) {
    ASSIGN_OR_RETURN(const int32_t count, ParseCount<int32_t>(text));
    reflection.SetInt32(&request, field, count);
  } else if (field->type() == FieldDescriptor::TYPE_INT64) {
    ASSIGN_OR_RETURN(const int64_t count, ParseCount<int64_t>(text));
    reflection.SetInt64(&request, field, count);
  } else {
    reflection.SetString(&request, field, text);
  }
  return absl::OkStatus();
}

}  // namespace

Option Field(std::string names, std::string value, Message& request, int number,
             std::string help) {
  const FieldDescriptor* field =
      request.GetDescriptor()->FindFieldByNumber(number);
  Option option{std::move(names), std::move(value), std::move(help)};
  option.repeats = field->is_repeated();
  const bool truth = !option.names.starts_with("--no-");
  option.set = [&request, field, truth](const std::string& text) {
    if (field->type() != FieldDescriptor::TYPE_BOOL) {
      return SetField(request, field, text);
    }
    request.GetReflection()->SetBool(&request, field, truth);
    return absl::OkStatus();
  };
  if (const EnumDescriptor* type = field->enum_type()) {
    absl::StrAppend(&option.help, ": ", absl::StrJoin(Choices(*type), ", "));
    option.complete = [type](auto&, auto&) { return Choices(*type); };
  }
  return option;
}

Option Text(std::string names, std::string value, std::string& target,
            std::string help) {
  return {std::move(names), std::move(value), std::move(help),
          [&target](const std::string& text) {
            // Most likely a shell variable that was not set.
            if (text.empty()) return absl::InvalidArgumentError("is empty");
            target = text;
            return CheckText(text);
          }};
}

Option Count(std::string names, int& target, std::string help) {
  return {std::move(names), "N", std::move(help),
          [&target](const std::string& text) {
            ASSIGN_OR_RETURN(target, ParseCount<int>(text));
            return absl::OkStatus();
          }};
}

Option Duration(std::string names, absl::Duration& target, std::string help) {
  return {std::move(names), "DURATION", std::move(help),
          [&target](const std::string& text) {
            ASSIGN_OR_RETURN(target, ReadDuration(text));
            return absl::OkStatus();
          }};
}

Option Switch(std::string names, bool& target, std::string help) {
  return {std::move(names), "", std::move(help),
          [&target](const std::string& /*text*/) {
            target = true;
            return absl::OkStatus();
          }};
}

absl::StatusOr<std::string> ReadInput(const std::string& path,
                                      absl::FunctionRef<void()> before_read) {
  // Opening /dev/stdin anew would leave a file's contents to join the prompt.
  const bool is_stdin = path == "-" || path == "/dev/stdin";
  const Fd file(is_stdin ? dup(STDIN_FILENO)
                         : open(ExpandHome(path).c_str(), O_RDONLY));
  const std::string name = is_stdin ? "standard input" : path;
  if (!file.valid()) return SystemError("cannot read " + name);
  std::string contents;
  std::array<char, kReadBytes> block{};
  while (contents.size() <= kMaxInputBytes) {
    before_read();
    const ssize_t bytes = read(file.get(), block.data(), block.size());
    if (bytes < 0) return SystemError("cannot read " + name);
    if (bytes == 0) return contents;
    contents.append(block.data(), bytes);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("cannot send ", name, ", which is over 16 MiB"));
}

absl::StatusOr<std::pair<std::string, std::string>> SplitPair(
    const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) return Needs("KEY=VALUE", text);
  std::pair pair(text.substr(0, equals), text.substr(equals + 1));
  absl::StripAsciiWhitespace(&pair.first);
  absl::StripAsciiWhitespace(&pair.second);
  if (pair.first.empty()) return Needs("KEY=VALUE", text);
  return pair;
}

}  // namespace grokd::cli
