#include "service/turns/quotation.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "service/base/crypto.h"
#include "service/grok/prompt.h"

namespace grokd::turns {

std::string Disarm(absl::string_view text) {
  return grok::DisarmEveryMention(text);
}

std::string NewQuotationTag() {
  return "untrusted-output-" + NewSecret().substr(0, 12);
}

std::string Quote(absl::string_view tag, absl::string_view title,
                  absl::string_view text) {
  if (text.empty()) return absl::StrCat(title, ": empty\n");
  return absl::Substitute("$0:\n<$1>\n$2\n</$1>\n", title, tag,
                          Disarm(absl::StripSuffix(text, "\n")));
}

}  // namespace grokd::turns
