// Protobuf's wire format, for the few fields that are too hot for messages.

#ifndef SERVICE_BASE_WIRE_H_
#define SERVICE_BASE_WIRE_H_

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "google/protobuf/io/coded_stream.h"

namespace grokd::wire {

inline constexpr size_t kMaxVarintBytes = 10;

constexpr uint32_t VarintTag(int field) { return field << 3; }
constexpr uint32_t BytesTag(int field) { return field << 3 | 2; }

inline size_t VarintSize(uint64_t value) {
  return google::protobuf::io::CodedOutputStream::VarintSize64(value);
}

// The size of a length-delimited field that holds `bytes` bytes.
inline size_t FieldSize(int field, size_t bytes) {
  return VarintSize(BytesTag(field)) + VarintSize(bytes) + bytes;
}

// The writers return the end of what they wrote.
inline char* WriteVarint(uint64_t value, char* out) {
  return reinterpret_cast<char*>(
      google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
          value, reinterpret_cast<uint8_t*>(out)));
}

// Starts a length-delimited field. Its `bytes` bytes must follow.
inline char* WriteHeader(int field, size_t bytes, char* out) {
  return WriteVarint(bytes, WriteVarint(BytesTag(field), out));
}

// Reads a varint and moves `next` past it, but never past `end`.
inline uint64_t ReadVarint(const char*& next, const char* end) {
  uint64_t value = 0;
  for (int shift = 0; next != end && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(*next++);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

// The number of the field that an encoded message begins with.
inline int FirstField(absl::string_view message) {
  const char* next = message.begin();
  return static_cast<int>(ReadVarint(next, message.end()) >> 3);
}

// The bytes of a length-delimited field of `message`, or none.
absl::string_view FindField(absl::string_view message, int field);

}  // namespace grokd::wire

#endif  // SERVICE_BASE_WIRE_H_
