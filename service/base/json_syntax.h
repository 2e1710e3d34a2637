#ifndef SERVICE_BASE_JSON_SYNTAX_H_
#define SERVICE_BASE_JSON_SYNTAX_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace grokd {

// INVALID_ARGUMENT, with the line and column of the first fault, unless `text`
// is one JSON value. `first_line` is the number of the line that it begins on.
absl::Status CheckJsonSyntax(absl::string_view text, int first_line = 1);

}  // namespace grokd

#endif  // SERVICE_BASE_JSON_SYNTAX_H_
