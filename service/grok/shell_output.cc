#include "service/grok/shell_output.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/text.h"

namespace grokd::grok {
namespace {

constexpr absl::string_view kGapMarker = "\n\n... (output truncated) ...\n\n";

// Places in a text, which the compiler works on at once, and those in pairs.
constexpr size_t kPlaces = 16;
using Places = uint8_t __attribute__((vector_size(kPlaces)));
using Pairs = uint16_t __attribute__((vector_size(kPlaces)));

// The places, and room before them for a number's three digits.
constexpr size_t kWindowChars = 3 + kPlaces;

// Writes the numbers that end just before one of the window's places, up to
// `out`, and returns where they begin. It may write one byte before that.
// Whether a number has two digits or three cannot be predicted, so this does
// not branch: it works out a value for every place, and keeps the right ones.
char* DecodeWindow(const char* window, char* out) {
  const auto digits_at = [&](size_t start) {
    Places chars;
    std::memcpy(&chars, window + start, sizeof(chars));
    return chars - '0';
  };
  const Places hundreds = digits_at(0) < 10 ? digits_at(0) * 100 : 0;
  const Places tens = digits_at(1) < 10 ? digits_at(1) * 10 + hundreds : 0;
  const auto is_end = digits_at(2) < 10 && digits_at(3) >= 10;
  // At most one number ends in a pair of places.
  const auto both = std::bit_cast<Pairs>(is_end ? tens + digits_at(2) : 0);
  const Pairs values = both | both >> 8;
  const auto steps = std::bit_cast<Pairs>(is_end) != 0;  // True is -1.
  for (int pair = kPlaces / 2 - 1; pair >= 0; --pair) {
    out[-1] = static_cast<char>(values[pair]);
    out += steps[pair];
  }
  return out;
}

}  // namespace

std::string DecodeBytes(absl::string_view byte_array, size_t max_bytes) {
  const size_t wanted = std::min(max_bytes, byte_array.size() / 2);
  std::string bytes(kPlaces + wanted, '\0');
  char* const limit = &bytes[kPlaces];
  char* start = limit + wanted;
  for (; byte_array.size() >= kWindowChars && start > limit;
       byte_array.remove_suffix(kPlaces)) {
    start = DecodeWindow(byte_array.end() - kWindowChars, start);
  }
  if (start > limit) {
    std::array<char, kWindowChars> first{};
    std::ranges::copy_backward(byte_array, first.end());
    start = DecodeWindow(first.data(), start);
  }
  bytes.erase(0, std::max(start, limit) - bytes.data());
  return bytes;
}

void ShellOutput::Update(const ShellSnapshot& snapshot, bool is_final,
                         Sink sink) {
  const int64_t total = snapshot.total_bytes;
  if (total > seen_bytes_ && is_final && snapshot.truncated) {
    const std::string bytes = DecodeBytes(snapshot.byte_array);
    absl::string_view tail = bytes;
    if (const size_t gap = tail.find(kGapMarker); gap != std::string::npos) {
      Advance(tail.substr(0, gap), static_cast<int64_t>(gap), sink);
      tail.remove_prefix(gap + kGapMarker.size());
    }
    Advance(tail, total, sink);
  } else if (total > seen_bytes_) {
    Advance(DecodeBytes(snapshot.byte_array, total - seen_bytes_), total, sink);
  }
  if (is_final && !partial_character_.empty()) {
    sink(ToUtf8(std::exchange(partial_character_, "")), 0);
  }
}

void ShellOutput::Advance(absl::string_view bytes, int64_t end, Sink sink) {
  if (end <= seen_bytes_) return;
  const int64_t unseen = end - std::exchange(seen_bytes_, end);
  int64_t skipped = unseen - static_cast<int64_t>(bytes.size());
  if (skipped > 0) {
    skipped += static_cast<int64_t>(partial_character_.size());
    partial_character_.clear();
  } else {
    bytes.remove_prefix(-std::exchange(skipped, 0));
  }
  const std::string joined = absl::StrCat(partial_character_, bytes);
  const absl::string_view whole = WholeCharacters(joined);
  partial_character_ = joined.substr(whole.size());
  if (!whole.empty() || skipped > 0) sink(ToUtf8(whole), skipped);
}

}  // namespace grokd::grok
