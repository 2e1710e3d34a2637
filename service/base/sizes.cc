#include "service/base/sizes.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace grokd {
namespace {

constexpr absl::string_view kUnits = "KMGT";
constexpr double kStep = 1024;
constexpr double kTooLarge = 0x1p63;

}  // namespace

std::optional<int64_t> ParseSize(absl::string_view text) {
  const std::string upper =
      absl::AsciiStrToUpper(absl::StripAsciiWhitespace(text));
  absl::string_view number = upper;
  if (!absl::ConsumeSuffix(&number, "IB")) absl::ConsumeSuffix(&number, "B");
  if (number.empty()) return std::nullopt;
  double scale = 1;
  if (const size_t unit = kUnits.find(number.back()); unit != kUnits.npos) {
    scale = std::pow(kStep, unit + 1);
    number.remove_suffix(1);
  }
  double count = 0;
  if (!absl::SimpleAtod(number, &count) || std::isnan(count) || count < 0 ||
      count * scale >= kTooLarge) {
    return std::nullopt;
  }
  return static_cast<int64_t>(std::ceil(count * scale));
}

std::string FormatSize(int64_t bytes) {
  auto count = static_cast<double>(bytes);
  size_t steps = 0;
  for (; count >= kStep && steps < kUnits.size(); ++steps) count /= kStep;
  if (steps == 0) return absl::StrCat(bytes, " bytes");
  return absl::StrCat(std::round(count * 10) / 10, " ",
                      kUnits.substr(steps - 1, 1), "iB");
}

}  // namespace grokd
