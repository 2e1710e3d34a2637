// UTF-8, which every protobuf `string` must be.

#ifndef SERVICE_BASE_TEXT_H_
#define SERVICE_BASE_TEXT_H_

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace grokd {

bool IsUtf8(absl::string_view bytes);

// `bytes` with U+FFFD in place of whatever is not UTF-8.
std::string ToUtf8(absl::string_view bytes);

// `bytes` less a character that is cut off at its end.
absl::string_view WholeCharacters(absl::string_view bytes);

// `bytes` less a character that is cut off at its start.
absl::string_view FromWholeCharacter(absl::string_view bytes);

// The start of `text`, in at most `max_bytes` and whole characters.
absl::string_view Head(absl::string_view text, size_t max_bytes);

// The length of the Unicode white space character that `text` begins with, or
// 0 if it begins with none.
size_t LeadingSpaceBytes(absl::string_view text);

// `text` from its first character that is not Unicode white space.
absl::string_view SkipSpace(absl::string_view text);

// `text` as a JSON string, quotes included.
std::string JsonString(absl::string_view text);

// `bytes` with %XX in place of each that is not `is_kept`.
std::string PercentEncode(absl::string_view bytes, bool (*is_kept)(char));

}  // namespace grokd

#endif  // SERVICE_BASE_TEXT_H_
