#ifndef CLIENTS_CLI_JSON_SYNTAX_H_
#define CLIENTS_CLI_JSON_SYNTAX_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace grokd::cli {

// INVALID_ARGUMENT, with the line and column of the first fault, unless `text`
// is one JSON value. `first_line` is the number of the line that it begins on.
absl::Status CheckJsonSyntax(absl::string_view text, int first_line = 1);

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_JSON_SYNTAX_H_
