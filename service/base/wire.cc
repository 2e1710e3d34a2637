#include "service/base/wire.h"

#include "google/protobuf/wire_format_lite.h"

namespace grokd::wire {

absl::string_view FindField(absl::string_view message, int field) {
  using google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const uint8_t*>(message.data()),
      static_cast<int>(message.size()));
  for (uint32_t tag = input.ReadTag(); tag != BytesTag(field);
       tag = input.ReadTag()) {
    if (!WireFormatLite::SkipField(&input, tag)) return {};
  }
  int size = 0;
  if (!input.ReadVarintSizeAsInt(&size)) return {};
  return message.substr(input.CurrentPosition(), size);
}

}  // namespace grokd::wire
