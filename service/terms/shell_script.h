#ifndef SERVICE_TERMS_SHELL_SCRIPT_H_
#define SERVICE_TERMS_SHELL_SCRIPT_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace grokd::terms {

// What rules and grants need to know of a bash script. Nothing is expanded, so
// this says what the text names, and not all that the script could do.
struct ShellScript {
  using Words = std::vector<std::string>;

  // The unquoted words of each simple command, those in substitutions included.
  std::vector<Words> commands;
  // The targets of redirections.
  std::vector<std::string> redirections;
  // The bodies of here-documents, which a command may run.
  std::vector<std::string> documents;
  // Whether it is one command of literal words, with no operator, substitution,
  // glob or open quote.
  bool is_literal = true;
};

// Any text gives a result, in linear time.
ShellScript ParseShellScript(absl::string_view text);

}  // namespace grokd::terms

#endif  // SERVICE_TERMS_SHELL_SCRIPT_H_
