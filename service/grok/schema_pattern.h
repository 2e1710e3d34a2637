#ifndef SERVICE_GROK_SCHEMA_PATTERN_H_
#define SERVICE_GROK_SCHEMA_PATTERN_H_

#include <memory>

#include "absl/strings/string_view.h"
#include "re2/re2.h"

namespace grokd::grok {

// Compiles a regular expression of a JSON Schema, which has JavaScript's
// syntax. RE2 never backtracks, so the result is null for a pattern that looks
// ahead, looks behind or refers back, as it is for a malformed or huge one.
std::unique_ptr<RE2> CompileSchemaPattern(absl::string_view pattern);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_SCHEMA_PATTERN_H_
