#include "service/grok/json_writer.h"

#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "boost/json/parse.hpp"
#include "service/grok/options.h"

namespace grokd::grok {
namespace {

constexpr size_t kMaxJsonDepth = 1024;

// JSON is YAML, once the characters are escaped that YAML forbids or takes for
// the end of a line.
std::string ToYaml(const std::string& json) {
  std::vector<std::pair<std::string, std::string>> escapes = {
      {"\x7f", "\\x7f"},     {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"},
      {"\ufeff", "\\ufeff"}, {"\ufffe", "\\ufffe"}, {"\uffff", "\\uffff"}};
  for (int code = 0x80; code < 0xa0; ++code) {
    escapes.emplace_back(std::string{'\xc2', static_cast<char>(code)},
                         absl::StrCat("\\x", absl::Hex(code)));
  }
  return absl::StrReplaceAll(json, escapes);
}

}  // namespace

std::optional<boost::json::value> ParseJson(absl::string_view text) {
  boost::json::parse_options options;
  options.max_depth = kMaxJsonDepth;
  boost::system::error_code error;
  boost::json::value value =
      boost::json::parse({text.data(), text.size()}, error, {}, options);
  if (error) return std::nullopt;
  return value;
}

boost::json::array PromptBlocks(const std::string& text,
                                const terms::TurnSpec& spec) {
  boost::json::array blocks;
  blocks.push_back({{"type", "text"}, {"text", text}});
  for (const v1::Image& image : spec.images()) {
    blocks.push_back({{"type", "image"},
                      {"mimeType", std::string(MediaTypeOf(image))},
                      {"data", absl::Base64Escape(image.data())}});
  }
  return blocks;
}

std::string AgentFile(boost::json::object fields) {
  fields["name"] = "grokd";
  fields["description"] = "grokd";
  return absl::StrCat("---\n", ToYaml(boost::json::serialize(fields)),
                      "\n---\n");
}

}  // namespace grokd::grok
