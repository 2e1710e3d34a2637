#include "clients/cli/output/terms_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "clients/cli/output/format.h"
#include "google/protobuf/text_format.h"
#include "service/base/sizes.h"
#include "service/base/times.h"

namespace grokd::cli {
namespace {

namespace proto = google::protobuf;
using proto::FieldDescriptor;

std::vector<const FieldDescriptor*> SetFields(const proto::Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

std::string DescribeField(const proto::Message& message,
                          const FieldDescriptor* field);

std::string DescribeMessage(const proto::Message& message) {
  const proto::Descriptor& type = *message.GetDescriptor();
  if (&type == proto::Duration::descriptor()) {
    proto::Duration duration;
    duration.CopyFrom(message);
    return absl::FormatDuration(FromProto(duration));
  }
  if (type.map_key() != nullptr) {
    return absl::StrCat(DescribeField(message, type.map_key()), "=",
                        DescribeField(message, type.map_value()));
  }
  std::vector<std::string> members;
  for (const FieldDescriptor* field : SetFields(message)) {
    members.push_back(absl::StrCat(
        absl::StrReplaceAll(field->name(), {{"_bytes", ""}, {"_", " "}}), ": ",
        DescribeField(message, field)));
  }
  return absl::StrJoin(members, "; ");
}

// `index` is -1 for a field that does not repeat.
std::string DescribeValue(const proto::Message& message,
                          const FieldDescriptor* field, int index) {
  const proto::Reflection& values = *message.GetReflection();
  const bool repeats = field->is_repeated();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return DescribeMessage(
          repeats ? values.GetRepeatedMessage(message, field, index)
                  : values.GetMessage(message, field));
    case FieldDescriptor::CPPTYPE_ENUM:
      return EnumName(*field->enum_type(),
                      repeats
                          ? values.GetRepeatedEnumValue(message, field, index)
                          : values.GetEnumValue(message, field));
    case FieldDescriptor::CPPTYPE_STRING:
      return repeats ? values.GetRepeatedString(message, field, index)
                     : values.GetString(message, field);
    default:
      if (!repeats && field->type() == FieldDescriptor::TYPE_INT64 &&
          absl::EndsWith(field->name(), "_bytes")) {
        return FormatSize(values.GetInt64(message, field));
      }
      std::string text;
      proto::TextFormat::PrintFieldValueToString(message, field, index, &text);
      return text;
  }
}

std::string DescribeField(const proto::Message& message,
                          const FieldDescriptor* field) {
  if (!field->is_repeated()) return DescribeValue(message, field, -1);
  const int count = message.GetReflection()->FieldSize(message, field);
  std::vector<std::string> values;
  values.reserve(count);
  for (int i = 0; i < count; ++i) {
    values.push_back(DescribeValue(message, field, i));
  }
  if (field->is_map()) std::ranges::sort(values);
  return absl::StrJoin(values, ", ");
}

}  // namespace

std::vector<std::pair<std::string, Cell>> DescribeTerms(
    const v1::Terms& terms) {
  std::vector<std::pair<std::string, Cell>> facts;
  for (const FieldDescriptor* field : SetFields(terms)) {
    std::string name = absl::StrReplaceAll(field->name(), {{"_", " "}});
    name.front() = absl::ascii_toupper(name.front());
    facts.emplace_back(name, DescribeField(terms, field));
  }
  return facts;
}

}  // namespace grokd::cli
