// Putting text that no caller wrote, such as a command's output, in a prompt.

#ifndef SERVICE_TURNS_QUOTATION_H_
#define SERVICE_TURNS_QUOTATION_H_

#include <string>

#include "absl/strings/string_view.h"

namespace grokd::turns {

// `text`, changed so that no "@path" in it attaches a file.
std::string Disarm(absl::string_view text);

// A tag that whoever wrote a text cannot know, and so cannot close.
std::string NewQuotationTag();

// `text`, disarmed, under a title and inside `tag`.
std::string Quote(absl::string_view tag, absl::string_view title,
                  absl::string_view text);

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_QUOTATION_H_
