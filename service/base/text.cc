#include "service/base/text.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "boost/nowide/utf/utf.hpp"
#include "simdjson.h"

namespace grokd {
namespace {

using Utf8 = boost::nowide::utf::utf_traits<char>;

// Unicode's White_Space property beyond ASCII, less U+2000 to U+200A.
constexpr std::array<char32_t, 8> kWideSpaces = {
    0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000};

}  // namespace

bool IsUtf8(absl::string_view bytes) {
  return simdjson::validate_utf8(bytes.data(), bytes.size());
}

std::string ToUtf8(absl::string_view bytes) {
  if (IsUtf8(bytes)) return std::string(bytes);
  std::string text;
  for (const char* next = bytes.begin(); next != bytes.end();) {
    const char* start = next;
    if (Utf8::decode(next, bytes.end()) < boost::nowide::utf::incomplete) {
      text.append(start, next);
    } else {
      // The decoder has also taken the byte that showed the fault.
      text += "\uFFFD";
      next = start + 1;
    }
  }
  return text;
}

absl::string_view WholeCharacters(absl::string_view bytes) {
  for (size_t back = 1; back < Utf8::max_width && back <= bytes.size();
       ++back) {
    const char byte = bytes[bytes.size() - back];
    if (Utf8::is_trail(byte)) continue;
    if (Utf8::trail_length(byte) >= static_cast<int>(back)) {
      bytes.remove_suffix(back);
    }
    break;
  }
  return bytes;
}

absl::string_view FromWholeCharacter(absl::string_view bytes) {
  for (int cut = 1; cut < Utf8::max_width; ++cut) {
    if (!bytes.empty() && Utf8::is_trail(bytes.front())) bytes.remove_prefix(1);
  }
  return bytes;
}

absl::string_view Head(absl::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  return WholeCharacters(text.substr(0, max_bytes));
}

size_t LeadingSpaceBytes(absl::string_view text) {
  if (text.empty()) return 0;
  if (absl::ascii_isspace(text.front())) return 1;
  const char* next = text.begin();
  const char32_t code = Utf8::decode(next, text.end());
  const bool is_space = (code >= 0x2000 && code <= 0x200A) ||
                        std::ranges::count(kWideSpaces, code) > 0;
  return is_space ? next - text.begin() : 0;
}

absl::string_view SkipSpace(absl::string_view text) {
  while (const size_t bytes = LeadingSpaceBytes(text)) {
    text.remove_prefix(bytes);
  }
  return text;
}

std::string JsonString(absl::string_view text) {
  std::string json = "\"";
  for (const char c : ToUtf8(text)) {
    if (c == '"' || c == '\\') {
      json += {'\\', c};
    } else if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&json, "\\u%04x", c);
    } else {
      json += c;
    }
  }
  return json + '"';
}

std::string PercentEncode(absl::string_view bytes, bool (*is_kept)(char)) {
  std::string encoded;
  for (const char c : bytes) {
    if (is_kept(c)) {
      encoded += c;
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

}  // namespace grokd
