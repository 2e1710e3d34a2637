#include "service/grok/json_writer.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "boost/json/src.hpp"  // The library's own code, compiled once here.
#include "service/grok/options.h"

namespace grokd::grok {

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

// The front matter is YAML, of which JSON is a part.
std::string AgentFile(boost::json::object fields) {
  fields["name"] = "grokd";
  fields["description"] = "grokd";
  return absl::StrCat("---\n", boost::json::serialize(fields), "\n---\n");
}

}  // namespace grokd::grok
