// The rules of `allow` and `deny`, such as "Bash(git *)".
//
// The CLI accepts many spellings that then match nothing, so that a rule fails
// open. ParseRule reads such a spelling as what it plainly means, or refuses
// it.

#ifndef SERVICE_TERMS_RULES_H_
#define SERVICE_TERMS_RULES_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/repeated_ptr_field.h"

namespace grokd::terms {

using Rules = google::protobuf::RepeatedPtrField<std::string>;

struct Rule {
  enum class Tool { kBash, kRead, kEdit, kGrep, kMcp, kWebFetch, kWebSearch };

  bool operator==(const Rule&) const = default;

  bool is_for_files() const {
    return tool == Tool::kRead || tool == Tool::kEdit || tool == Tool::kGrep;
  }

  Tool tool = Tool::kBash;
  std::string pattern;  // A glob. Empty matches every call of the tool.
};

// An error's message goes on from the rule, as in `"X", but ...`.
absl::StatusOr<Rule> ParseRule(absl::string_view text);

// The spelling that the CLI enforces, and that ParseRule reads back the same.
std::string ToString(const Rule& rule);

// Refuses a rule that cannot be enforced. `field` names the list in the error.
absl::Status CheckRules(absl::string_view field, const Rules& rules);

// Whether `rules` has `rule`, in any spelling.
bool HasRule(const Rules& rules, const std::string& rule);

// Whether any of `rules` is for `tool`.
bool HasRuleFor(const Rules& rules, Rule::Tool tool);

}  // namespace grokd::terms

#endif  // SERVICE_TERMS_RULES_H_
