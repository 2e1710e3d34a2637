// Finding the answer in the text of the model's last response.

#ifndef SERVICE_GROK_ANSWER_H_
#define SERVICE_GROK_ANSWER_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace grokd::grok {

// The text of a model response during which the model's server searched.
struct SearchedResponse {
  std::vector<std::string> before;  // What came before each search.
  std::string after;                // What followed the last.
};

// The transcript joins all of a response's text. This is the part of `joined`
// that follows the last search, or all of it if nothing does.
absl::string_view AfterSearches(absl::string_view joined,
                                const SearchedResponse& response);

// The content of the Markdown code block in `text`. Unless it has exactly one,
// all of `text`. Either is without the white space around it.
absl::string_view Unfence(absl::string_view text);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_ANSWER_H_
