#include "service/turns/background_commands.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/events/life_cycle.h"
#include "service/gateway/journal.h"
#include "service/process/job_output.h"
#include "service/process/keeper_folders.h"

namespace grokd::turns {
namespace {

using grok::BackgroundCall;
using process::JobExit;
using process::ShellCommand;

// The CLI itself looks at its commands ten times a second.
constexpr absl::Duration kPollInterval = absl::Milliseconds(50);
constexpr size_t kShownCommandBytes = 1 << 10;

v1::Event Finished(const BackgroundCall& call, const process::Exit& exit) {
  v1::Event event;
  v1::CommandFinished& finished = *event.mutable_command_finished();
  finished.set_tool_call_id(call.tool_call_id);
  finished.set_command(std::string(Head(call.command, kShownCommandBytes)));
  finished.set_failed(!exit.succeeded() || exit.was_cut_short);
  if (const auto code = process::ExitCodeOf(exit))
    finished.set_exit_code(*code);
  return event;
}

v1::Event Killed(absl::string_view command, absl::string_view why) {
  return events::NoticeEvent(v1::NOTICE_KIND_BACKGROUND_KILLED,
                             absl::StrCat("a command was ended ", why, ": ",
                                          Head(command, kShownCommandBytes)));
}

// Moves the command's folder among the jobs', under a new id.
absl::StatusOr<v1::Job> ToJob(const ShellCommand& command,
                              const BackgroundCall* call, const Path& jobs) {
  ASSIGN_OR_RETURN(const Path folder,
                   process::MoveCommand(command.folder, jobs / NewUuid()));
  v1::Job job;
  job.set_job_id(folder.filename());
  job.set_command(command.text);
  job.set_from_shell(true);
  if (call != nullptr) job.set_tool_call_id(call->tool_call_id);
  *job.mutable_start_time() = ToProto(command.start);
  return job;
}

// Whether the agent knows how a command ended, or chose to end it.
bool IsReported(const BackgroundCall& call, const grok::Evidence& evidence) {
  return call.is_reported ||
         (evidence.transcript &&
          evidence.transcript->reported_tasks.contains(call.task_id));
}

}  // namespace

void BackgroundCommands::Restore(const std::vector<std::string>& finished) {
  finished_.insert(finished.begin(), finished.end());
}

Deadline BackgroundCommands::NextPoll(const grok::StreamSummary& stream) const {
  const auto is_pending = [&](const auto& call) { return IsPending(call); };
  return std::ranges::any_of(stream.background_calls, is_pending) ? next_poll_
                                                                  : kNever;
}

Task<std::vector<v1::Event>> BackgroundCommands::Poll(grok::Run& run,
                                                      process::Child& child) {
  const grok::StreamSummary& stream = run.translator().summary();
  const std::vector<v1::Event> events = co_await runtime_.loop.Offload([&] {
    std::vector<v1::Event> ended;
    for (const BackgroundCall& call : stream.background_calls) {
      if (!IsPending(call)) continue;
      const std::optional<JobExit> ending =
          process::ReadExit(process::CommandFolder(child.folder(), call.pid));
      if (ending) ended.push_back(Finished(call, ending->exit));
    }
    return ended;
  });
  for (const v1::Event& event : events) {
    finished_.insert(event.command_finished().tool_call_id());
  }
  const bool should_detach = co_await run.WaitsOnlyForCommands();
  if (should_detach) Detach(stream, child);
  next_poll_ = runtime_.loop.After(kPollInterval);
  co_return events;
}

void BackgroundCommands::Detach(const grok::StreamSummary& stream,
                                process::Child& child) {
  for (const BackgroundCall& call : stream.background_calls) {
    if (!IsPending(call)) continue;
    detached_.insert(call.tool_call_id);
    child.DetachCommand(call.pid);
  }
}

BackgroundCommands::Remains BackgroundCommands::Conclude(
    grok::Run& run, const process::Child& child, const grok::Evidence& evidence,
    bool may_go_on) const {
  Remains remains;
  const grok::StreamSummary& stream = run.translator().summary();
  if (!stream.has_called_tools) return remains;
  const bool cli_has_killed = run.LeftBackgroundWork(evidence.errors);
  for (const ShellCommand& command : process::ListCommands(child.folder())) {
    const auto found = std::ranges::find(
        stream.background_calls, command.folder, [&](const auto& call) {
          return process::CommandFolder(child.folder(), call.pid);
        });
    const BackgroundCall* const call =
        found == stream.background_calls.end() ? nullptr : &*found;
    const std::optional<JobExit>& ending = command.ending;
    const bool was_ended_with_turn =
        ending && ending->cause == JobExit::Cause::kCancelled;
    // Or else the agent killed it, or the subagent that began it has ended.
    const bool has_own_result =
        ending && (!ending->exit.was_cut_short || cli_has_killed);
    const bool is_news =
        call != nullptr && has_own_result && !IsReported(*call, evidence);

    absl::StatusOr<v1::Job> job = absl::AbortedError("with its turn");
    if (may_go_on && !was_ended_with_turn && (!ending || is_news)) {
      job = ToJob(command, call, runtime_.cli.installation().Jobs());
    }
    if (job.ok()) {
      gateway::ShareJournal(child.folder(),
                            runtime_.cli.installation().Jobs() / job->job_id());
      remains.jobs.push_back(*std::move(job));
      continue;
    }
    remains.spent_folders.push_back(command.folder);
    if (call != nullptr && !finished_.contains(call->tool_call_id)) {
      remains.events.push_back(
          Finished(*call, ending.value_or(JobExit()).exit));
    }
    if (!ending || was_ended_with_turn) {
      remains.events.push_back(
          Killed(command.text,
                 absl::IsAborted(job.status())
                     ? "with its turn"
                     : absl::StrCat("because it could not become a job (",
                                    job.status().message(), ")")));
    }
  }
  return remains;
}

}  // namespace grokd::turns
