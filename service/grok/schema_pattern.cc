#include "service/grok/schema_pattern.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace grokd::grok {
namespace {

constexpr int kMaxProgramBytes = 512 << 10;

// JavaScript's \s and \S, as the insides of a class. RE2's know only ASCII.
constexpr absl::string_view kSpace =
    R"(\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f})"
    R"(\x{3000}\x{feff})";
constexpr absl::string_view kNotSpace =
    R"(\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027})"
    R"(\x{202a}-\x{202e}\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe})"
    R"(\x{ff00}-\x{10ffff})";

absl::string_view Take(absl::string_view& text, size_t bytes) {
  const absl::string_view taken = text.substr(0, bytes);
  text.remove_prefix(taken.size());
  return taken;
}

// Takes an escape from `rest`, which begins after its backslash.
std::string TranslateEscape(absl::string_view& rest, bool is_in_class) {
  const absl::string_view letter = Take(rest, 1);
  if (letter == "s" || letter == "S") {
    const absl::string_view ranges = letter == "s" ? kSpace : kNotSpace;
    return is_in_class ? std::string(ranges) : absl::StrCat("[", ranges, "]");
  }
  if (letter == "u") {
    return absl::StartsWith(rest, "{")
               ? "\\x"
               : absl::StrCat("\\x{", Take(rest, 4), "}");
  }
  if (letter == "c" && !rest.empty() && absl::ascii_isalpha(rest.front())) {
    return absl::StrCat("\\x{", absl::Hex(Take(rest, 1).front() % 32), "}");
  }
  return absl::StrCat("\\", letter);
}

std::string Translate(absl::string_view rest) {
  std::string translated;
  bool is_in_class = false;
  while (!rest.empty()) {
    if (absl::ConsumePrefix(&rest, "\\")) {
      translated += TranslateEscape(rest, is_in_class);
    } else if (!is_in_class && absl::ConsumePrefix(&rest, "(?<")) {
      translated += "(?P<";
    } else {
      if (rest.front() == '[') is_in_class = true;
      if (rest.front() == ']') is_in_class = false;
      absl::StrAppend(&translated, Take(rest, 1));
    }
  }
  return translated;
}

}  // namespace

std::unique_ptr<RE2> CompileSchemaPattern(absl::string_view pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_max_mem(kMaxProgramBytes);
  auto compiled = std::make_unique<RE2>(Translate(pattern), options);
  return compiled->ok() ? std::move(compiled) : nullptr;
}

}  // namespace grokd::grok
