// What shells and editors leave in the paths and files that people give.

#ifndef SERVICE_BASE_USER_INPUT_H_
#define SERVICE_BASE_USER_INPUT_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "service/base/files.h"

namespace grokd {

// `path` with a leading "~" or "~USER" replaced by that home directory, which a
// shell does not do in "--flag=~/file". It is unchanged if the home is unknown.
std::string ExpandHome(const std::string& path,
                       const std::string& own_home = GetEnv("HOME"));

inline absl::string_view SkipByteOrderMark(absl::string_view text) {
  return absl::StripPrefix(text, "\uFEFF");
}

}  // namespace grokd

#endif  // SERVICE_BASE_USER_INPUT_H_
