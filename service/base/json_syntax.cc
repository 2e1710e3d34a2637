// Unlike Protobuf and simdjson, Boost.JSON tells where a fault is.

#include "service/base/json_syntax.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "boost/json/src.hpp"  // The library's own code, compiled once here.
#include "boost/nowide/utf/utf.hpp"
#include "service/base/text.h"

namespace grokd {
namespace {

constexpr size_t kMaxDepth = 1024;
constexpr size_t kExcerptBytes = 20;

std::string DescribeFault(absl::string_view rest) {
  if (rest.empty()) return "it ends too soon";
  const absl::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
  if (line.empty()) return "unexpected end of the line";
  return absl::StrCat("unexpected text: ", ToUtf8(Head(line, kExcerptBytes)));
}

}  // namespace

absl::Status CheckJsonSyntax(absl::string_view text, int first_line) {
  text = absl::StripTrailingAsciiWhitespace(text);
  boost::json::parse_options options;
  options.max_depth = kMaxDepth;
  boost::json::stream_parser parser({}, options);
  boost::system::error_code error;
  const size_t offset = parser.write(text.data(), text.size(), error);
  if (!error) parser.finish(error);
  if (!error) return absl::OkStatus();

  const absl::string_view before = text.substr(0, offset);
  const absl::string_view line = before.substr(before.rfind('\n') + 1);
  const auto characters = std::ranges::count_if(
      line, boost::nowide::utf::utf_traits<char>::is_lead);
  return absl::InvalidArgumentError(absl::StrCat(
      "invalid JSON at line ", first_line + std::ranges::count(before, '\n'),
      ", column ", characters + 1, ": ", DescribeFault(text.substr(offset))));
}

}  // namespace grokd
