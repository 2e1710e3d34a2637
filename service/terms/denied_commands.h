#ifndef SERVICE_TERMS_DENIED_COMMANDS_H_
#define SERVICE_TERMS_DENIED_COMMANDS_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "service/base/files.h"
#include "service/terms/rules.h"

namespace grokd::terms {

// Where a command runs. All are real paths.
struct CommandPlace {
  Path cwd;
  Path session_cwd;  // What a rule's relative pattern starts from.
  Path home;         // What "~" stands for.
};

// Applies `deny` rules to a command that the CLI never sees, as it does not see
// that of a job. Like the CLI it judges the text, and it errs towards refusing:
//
// - A Bash rule applies to each command of the script, also behind a wrapper
//   such as `env` or `xargs`, or inside `bash -c` or a substitution.
// - A Read or Edit rule applies to each word that could be a path, whatever the
//   program would do with it. So one with no pattern refuses every command.
//
// Blocks.
absl::Status CheckCommandAllowed(const Rules& deny, absl::string_view command,
                                 const CommandPlace& place);

}  // namespace grokd::terms

#endif  // SERVICE_TERMS_DENIED_COMMANDS_H_
