// The usual kinds of Option. What they write to must outlive them.

#ifndef CLIENTS_CLI_OPTIONS_H_
#define CLIENTS_CLI_OPTIONS_H_

#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "clients/cli/command.h"

namespace google::protobuf {
class Message;
}

namespace grokd::cli {

// Sets a field of a request, which is read as its type says: text, a count,
// a duration, an enum's value, a map's KEY=VALUE, or a repeated text. A bool's
// flag sets it, or clears it if the flag begins with "--no-". Help lists an
// enum's values after `help`.
Option Field(std::string names, std::string value,
             google::protobuf::Message& request, int number, std::string help);

Option Text(std::string names, std::string value, std::string& target,
            std::string help);
Option Count(std::string names, int& target, std::string help);
Option Duration(std::string names, absl::Duration& target, std::string help);
Option Switch(std::string names, bool& target, std::string help);

inline Option Required(Option option) {
  option.required = true;
  return option;
}

// The contents of a file or pipe, or of standard input for "-". A leading "~"
// is the home directory. `before_read` is called before each read, which may
// block.
absl::StatusOr<std::string> ReadInput(
    const std::string& path, absl::FunctionRef<void()> before_read = [] {});

// Splits KEY=VALUE, and trims both.
absl::StatusOr<std::pair<std::string, std::string>> SplitPair(
    const std::string& text);

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_OPTIONS_H_
