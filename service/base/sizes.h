// Numbers of bytes, as people write them.

#ifndef SERVICE_BASE_SIZES_H_
#define SERVICE_BASE_SIZES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace grokd {

// Reads "4096", "512M", "1.5 GiB" or "2gb". Each unit is 1,024 of the last.
std::optional<int64_t> ParseSize(absl::string_view text);

// "100 bytes", "512 MiB", "1.5 GiB".
std::string FormatSize(int64_t bytes);

}  // namespace grokd

#endif  // SERVICE_BASE_SIZES_H_
