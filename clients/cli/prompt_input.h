#ifndef CLIENTS_CLI_PROMPT_INPUT_H_
#define CLIENTS_CLI_PROMPT_INPUT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cli/command.h"

namespace grokd::cli {

// A prompt from the command line, joined by what is piped to standard input.
//
// A pipe from a slow program looks the same as one that nobody will write to,
// as under ssh. So a pipe has a few seconds to give its first byte, and is then
// read to its end. Standard error tells of a pipe that is passed over.
class PromptInput {
 public:
  // The option that takes the prompt, and the flags about standard input.
  Option Argument(std::string names, std::string value, std::string help);
  std::vector<Option> Flags();

  // Empty if no prompt was given.
  absl::StatusOr<std::string> Read(Context& context) const;

 private:
  bool HasInput(Context& context) const;

  std::string argument_;
  bool waits_for_input_ = false;
  bool ignores_input_ = false;
};

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_PROMPT_INPUT_H_
