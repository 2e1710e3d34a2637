// Checking a value against a JSON Schema of draft 4, 6, 7, 2019-09 or, if its
// "$schema" does not say, 2020-12. "format" is only an annotation.
//
// The CLI checks an answer that is plain JSON. This is for the answers that it
// could not parse, and so did not check.

#ifndef SERVICE_GROK_SCHEMA_H_
#define SERVICE_GROK_SCHEMA_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace grokd::grok {

// Both arguments are JSON. The error is:
//   DATA_LOSS         if `value` is not JSON;
//   INVALID_ARGUMENT  if it does not match, with the place and the keyword;
//   UNIMPLEMENTED     if it cannot be told. The check then takes too long, or
//                     meets a pattern that needs backtracking, or a reference
//                     that is not a JSON pointer such as "#/$defs/a".
absl::Status CheckAgainstSchema(absl::string_view value,
                                absl::string_view schema);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_SCHEMA_H_
