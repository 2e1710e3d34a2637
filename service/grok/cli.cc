#include "service/grok/cli.h"

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "service/base/errors.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/grok/acp/run.h"
#include "service/grok/environment.h"
#include "service/grok/headless/run.h"
#include "service/grok/invocation.h"
#include "service/grok/options.h"
#include "service/grok/removal.h"
#include "service/grok/repair.h"
#include "service/grok/search_index.h"

namespace grokd::grok {
namespace {

// The npm launcher unpacks the CLI on its first run, which takes seconds.
constexpr absl::Duration kFirstVersionTimeout = absl::Seconds(20);
constexpr absl::Duration kVersionTimeout = absl::Seconds(3);
constexpr absl::Duration kCommandTimeout = absl::Seconds(60);
constexpr size_t kMaxVersionBytes = 64;

// The version in "grok 1.0.41 (4220f3b224a6)".
std::string ParseVersion(absl::string_view output) {
  for (const absl::string_view word : absl::StrSplit(
           output.substr(0, output.find('\n')), ' ', absl::SkipEmpty())) {
    if (absl::ascii_isdigit(word.front())) {
      return ToUtf8(Head(absl::StripAsciiWhitespace(word), kMaxVersionBytes));
    }
  }
  return "";
}

}  // namespace

Cli::Cli(Loop& loop, process::Supervisor& supervisor, Installation installation)
    : loop_(loop),
      supervisor_(supervisor),
      installation_(std::move(installation)) {}

Task<absl::StatusOr<std::string>> Cli::Version() {
  while (is_asking_version_) co_await WaitFor(loop_, kNever, version_known_);
  CO_ASSIGN_OR_RETURN(const Path program, FindProgram(installation_));
  // The npm launcher runs the binary in the CLI's home.
  const std::string files = absl::StrCat(
      FileVersion(program), " ", FileVersion(installation_.home / "bin/grok"));
  if (files == version_is_of_) co_return version_;

  CO_ASSIGN_OR_RETURN(const process::Command command,
                      Subcommand({"--version"}));
  is_asking_version_ = true;
  const absl::Duration timeout = std::exchange(has_asked_version_, true)
                                     ? kVersionTimeout
                                     : kFirstVersionTimeout;
  const auto output =
      co_await process::Run(loop_, supervisor_, command, timeout);
  version_ = output.ok() ? ParseVersion(output->text) : "";
  version_is_of_ = output.ok() ? files : "";
  is_asking_version_ = false;
  LogInfo("cli_found", {{"version", version_}});
  version_known_.Notify();
  co_return version_;
}

std::unique_ptr<Run> Cli::NewRun(const Conversation& conversation,
                                 const terms::TurnSpec& spec, int turn,
                                 const std::string& version) const {
  const RunContext context{loop_, installation_, conversation,
                           spec,  turn,          version};
  return FormatOf(spec) == v1::LINE_FORMAT_ACP ? acp::NewRun(context)
                                               : headless::NewRun(context);
}

Task<absl::Status> Cli::Fork(Conversation conversation, v1::Access access,
                             std::string fork_id) {
  CO_RETURN_IF_ERROR(co_await loop_.Offload([&] {
    return RepairTranscript(installation_, conversation, /*model=*/"");
  }));
  if (!LocateTranscript(installation_, conversation)) {
    co_return absl::OkStatus();
  }
  CO_ASSIGN_OR_RETURN(const process::Command command,
                      co_await loop_.Offload([&] {
                        return headless::PrepareFork(
                            installation_, conversation, access, fork_id);
                      }));
  CO_ASSIGN_OR_RETURN(
      const process::Output output,
      co_await process::Run(loop_, supervisor_, command, kCommandTimeout));

  const Conversation fork{fork_id, conversation.cwd};
  const std::optional<Path> folder = FindTranscript(
      sandbox::IsConfined(access) ? installation_.PrivateSessions(conversation)
                                  : installation_.SharedSessions(),
      fork);
  if (!folder || !output.exit.succeeded()) {
    co_return Error(
        reason::kCliFailed,
        absl::StrCat("the CLI did not fork the session; it ",
                     process::Describe(output.exit), ": ", output.errors));
  }
  if (!sandbox::IsConfined(access)) co_return absl::OkStatus();
  co_return MoveTranscript(*folder, installation_.PrivateSessions(fork));
}

Task<absl::Status> Cli::Delete(Conversation conversation, std::string source_id,
                               bool is_last_in_cwd) {
  const Remains remains = co_await loop_.Offload(
      [&] { return FindRemains(installation_, conversation, source_id); });
  // First, since only the conversation's own folder says which they are.
  CO_RETURN_IF_ERROR(
      co_await loop_.Offload([&] { return RemoveSubagents(remains); }));
  // Only the CLI can delete a copy that it has synced to the user's account. If
  // it fails, the files here still go.
  const auto command = Subcommand({"sessions", "delete", conversation.id});
  if (!remains.folders.empty() && command.ok()) {
    (co_await process::Run(loop_, supervisor_, *command, kCommandTimeout))
        .IgnoreError();
  }
  CO_RETURN_IF_ERROR(co_await loop_.Offload([&] {
    return RemoveConversation(installation_, conversation, remains,
                              is_last_in_cwd);
  }));
  co_await EraseFromIndex(remains.ids);
  co_return absl::OkStatus();
}

// One at a time, or each would hold a thread while it waited for the lock.
Task<> Cli::EraseFromIndex(const std::set<std::string>& ids) {
  const TaskMutex::Guard guard = co_await erasing_.Lock(loop_);
  const absl::Status status = co_await loop_.Offload([&] {
    return EraseFromSearchIndex(installation_.SharedSessions(), ids);
  });
  // The file is the CLI's cache, and may be locked, damaged or of a new kind.
  if (!status.ok()) {
    LogError("search_index_not_erased", {{"error", status.message()}});
  }
}

absl::StatusOr<process::Command> Cli::Subcommand(
    std::vector<std::string> arguments) const {
  ASSIGN_OR_RETURN(const Path program, FindProgram(installation_));
  arguments.insert(arguments.begin(), program);
  ASSIGN_OR_RETURN(
      process::Environment environment,
      RunEnvironment(installation_.environment, installation_.home, {}));
  return process::Command{std::move(arguments), std::move(environment)};
}

}  // namespace grokd::grok
