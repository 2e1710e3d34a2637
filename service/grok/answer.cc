#include "service/grok/answer.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace grokd::grok {

// The stream may differ from the transcript on either side of the searches,
// because of a retry or a subagent. So it is enough that one side agrees.
absl::string_view AfterSearches(absl::string_view joined,
                                const SearchedResponse& response) {
  if (response.after.empty()) return joined;
  if (absl::EndsWith(joined, response.after)) {
    return joined.substr(joined.size() - response.after.size());
  }
  absl::string_view rest = joined;
  for (const std::string& text : response.before) {
    if (absl::ConsumePrefix(&rest, text)) absl::ConsumePrefix(&rest, "\n");
  }
  return rest.empty() ? joined : rest;
}

// No line of JSON can begin as a fence does, since a string holds no newline.
absl::string_view Unfence(absl::string_view text) {
  std::vector<absl::string_view> fences;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripLeadingAsciiWhitespace(line);
    if (absl::StartsWith(line, "```") || absl::StartsWith(line, "~~~")) {
      fences.push_back(line);
    }
  }
  if (fences.size() == 2) {
    const size_t start = fences[0].data() + fences[0].size() - text.data();
    text = text.substr(start, fences[1].data() - text.data() - start);
  }
  return absl::StripAsciiWhitespace(text);
}

}  // namespace grokd::grok
