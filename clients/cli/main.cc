// grokctl: the command line for grokd.

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/match.h"
#include "clients/cli/context.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/output/json.h"
#include "clients/cli/parse.h"
#include "service/base/status_macros.h"

namespace grokd::cli {
namespace {

std::string ErrorJson(const absl::Status& error) {
  std::vector<std::pair<std::string, std::string>> metadata;
  for (const auto& [key, value] : ErrorMetadata(error)) {
    metadata.emplace_back(key, Quoted(value));
  }
  return JsonObject({{"code", Quoted(absl::StatusCodeToString(error.code()))},
                     {"reason", Quoted(ErrorReason(error))},
                     {"message", Quoted(error.message())},
                     {"metadata", JsonObject(metadata)}});
}

// What to do about an error, where its own message cannot know.
std::string Advice(const absl::Status& error) {
  if (absl::StartsWith(error.message(), "cannot reach grokd at unix:")) {
    return "Start it with: grokctl daemon install";
  }
  if (ErrorReason(error) == "SESSION_BUSY") {
    return "See --if-busy, grokctl wait and grokctl stop.";
  }
  if (ErrorReason(error) == "FIXED_BY_SESSION") {
    return "With --resume, a session goes on in its own directory.";
  }
  return "";
}

Exit Report(Context& context, const absl::Status& error) {
  if (context.json()) {
    context.out().Line(JsonObject({{"error", ErrorJson(error)}}));
  }
  context.Complain(error.message());
  context.err().Print(Advice(error), Style::kDim);
  context.err().EndLine();
  // The turn ran, and did not settle.
  if (ErrorMetadata(error).contains("job_ids")) return Exit::kFailed;
  return absl::IsInvalidArgument(error) ? Exit::kUsage : Exit::kError;
}

absl::StatusOr<Exit> Run(Context& context, int argc, char** argv) {
  ASSIGN_OR_RETURN(const auto action, Parse(Root(), context, argc, argv));
  return action ? action->Run(context) : Exit::kOk;
}

Exit Main(Context& context, int argc, char** argv) {
  absl::StatusOr<Exit> exit = Run(context, argc, argv);
  if (!exit.ok() && !(WasInterrupted() && absl::IsCancelled(exit.status()))) {
    exit = Report(context, exit.status());
  }
  if (!context.out().Flush()) {
    context.Complain("cannot write to standard output");
    exit = Exit::kError;
  }
  DieIfInterrupted();
  return exit.value_or(Exit::kError);
}

}  // namespace
}  // namespace grokd::cli

int main(int argc, char** argv) {
  // Or a socket would take the place of a closed standard input, and be read.
  if (fcntl(STDIN_FILENO, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  grokd::cli::Context context;
  // Shutting gRPC down would take longer than most commands do.
  std::_Exit(static_cast<int>(grokd::cli::Main(context, argc, argv)));
}
