#include "clients/cli/prompt_input.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "clients/cli/context.h"
#include "clients/cli/options.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/user_input.h"

namespace grokd::cli {
namespace {

constexpr absl::Duration kPipePatience = absl::Seconds(3);

// Whether standard input has data, or has ended, within kPipePatience.
bool AwaitInput() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  const auto milliseconds = absl::ToInt64Milliseconds(kPipePatience);
  return poll(&input, 1, static_cast<int>(milliseconds)) > 0;
}

// Not a terminal or /dev/null.
bool InputIsPipeOrFile() {
  struct stat info{};
  return fstat(STDIN_FILENO, &info) == 0 &&
         (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode) ||
          S_ISREG(info.st_mode));
}

absl::StatusOr<std::string> ReadText(Context& context, bool reports_stall) {
  const auto before_read = [&] {
    if (!reports_stall || AwaitInput()) return;
    reports_stall = false;
    context.Complain(
        "waiting for the end of standard input, which joins the prompt; "
        "--no-stdin leaves it out");
  };
  ASSIGN_OR_RETURN(const std::string bytes, ReadInput("-", before_read));
  if (!IsUtf8(bytes)) {
    context.Complain(
        "standard input has bytes that are not UTF-8; each is sent as U+FFFD");
  }
  return ToUtf8(SkipByteOrderMark(bytes));
}

}  // namespace

Option PromptInput::Argument(std::string names, std::string value,
                             std::string help) {
  return Text(std::move(names), std::move(value), argument_,
              std::move(help) + ", or - for standard input alone");
}

std::vector<Option> PromptInput::Flags() {
  return {Switch("--stdin", waits_for_input_,
                 "Wait for piped input, however slow it is to begin"),
          Switch("--no-stdin", ignores_input_,
                 "Do not add piped input to the prompt")};
}

absl::StatusOr<std::string> PromptInput::Read(Context& context) const {
  if (ignores_input_ && (waits_for_input_ || argument_ == "-")) {
    return absl::InvalidArgumentError(
        "--no-stdin cannot go with --stdin or the prompt -");
  }
  if (argument_ == "-") return ReadText(context, /*reports_stall=*/false);
  if (argument_.empty() && waits_for_input_) {
    return absl::InvalidArgumentError("--stdin needs a prompt to add to");
  }
  if (argument_.empty() || !HasInput(context)) return argument_;
  ASSIGN_OR_RETURN(const std::string input,
                   ReadText(context, /*reports_stall=*/!waits_for_input_));
  if (SkipSpace(input).empty()) return argument_;
  return absl::StrCat(argument_, "\n\n", input);
}

bool PromptInput::HasInput(Context& context) const {
  if (waits_for_input_) return true;
  if (ignores_input_ || !InputIsPipeOrFile()) return false;
  if (AwaitInput()) return true;
  context.Complain(absl::StrCat(
      "nothing came on standard input in ", absl::FormatDuration(kPipePatience),
      ", so the prompt goes without it; give --stdin to wait for a slow "
      "program, or --no-stdin not to wait"));
  return false;
}

}  // namespace grokd::cli
