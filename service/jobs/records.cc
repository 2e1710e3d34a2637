#include "service/jobs/records.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/base/errors.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/events/life_cycle.h"
#include "service/process/job_output.h"
#include "service/process/supervisor.h"
#include "service/turns/enforcement.h"

namespace grokd::jobs {
namespace {

using process::Exit;
using process::JobExit;

constexpr int64_t kShownTailBytes = 4 << 10;
constexpr size_t kBriefCommandBytes = 1 << 10;
constexpr size_t kNoticeCommandBytes = 200;

// How the `error` of a job with an EndReason begins.
constexpr absl::string_view kEndedBecause = "grokd ended it because ";

// What a shell adds to a signal to make an exit code.
constexpr int kSignalBase = 128;

std::string ReadTail(const Path& folder, size_t stream) {
  const process::OutputRange tail =
      process::ReadOutputTail(folder, stream, kShownTailBytes);
  return ToUtf8(tail.offset == 0 ? tail.bytes : FromWholeCharacter(tail.bytes));
}

void End(v1::Job& job, v1::JobState state, absl::Time time) {
  const absl::Time start = FromProto(job.start_time());
  // The clock may have been set back.
  time = std::max(time, start);
  job.set_state(state);
  job.clear_since_output();
  *job.mutable_end_time() = ToProto(time);
  *job.mutable_elapsed() = ToProto(time - start);
}

v1::JobState StateOf(const JobExit& ending) {
  if (ending.cause == JobExit::Cause::kCancelled) {
    return v1::JOB_STATE_CANCELLED;
  }
  if (ending.cause == JobExit::Cause::kTimedOut) return v1::JOB_STATE_TIMED_OUT;
  return ending.exit.succeeded() && !ending.exit.was_cut_short
             ? v1::JOB_STATE_SUCCEEDED
             : v1::JOB_STATE_FAILED;
}

}  // namespace

absl::StatusOr<store::JobRow> RequireJob(store::Snapshot& snapshot,
                                         const std::string& job_id,
                                         const sessions::Requester& requester) {
  if (job_id.empty()) return InvalidField("job_id", "is required");
  std::optional<store::JobRow> row = store::FindJob(snapshot, job_id);
  if (row && (!requester.agent ||
              requester.agent->session_id == row->job.session_id())) {
    return *std::move(row);
  }
  return Error(reason::kNoJob,
               absl::StrCat("job_id ", JsonString(job_id),
                            " names no job; ListJobs shows them"));
}

void AddProgress(const Path& folder, absl::Time now, v1::Job& job) {
  if (!IsRunning(job)) return;
  const process::Progress progress = process::ReadProgress(folder);
  const absl::Time start = FromProto(job.start_time());
  const absl::Time written =
      process::LastWritten(folder, process::kProgressFile).value_or(start);
  job.set_pid(static_cast<int>(progress.pid));
  job.set_stdout_bytes(progress.output_bytes[0]);
  job.set_stderr_bytes(progress.output_bytes[1]);
  *job.mutable_elapsed() = ToProto(now - start);
  *job.mutable_since_output() = ToProto(now - std::max(written, start));
}

void AddTails(const Path& folder, v1::Job& job) {
  if (!IsRunning(job)) return;
  job.set_stdout_tail(ReadTail(folder, 0));
  job.set_stderr_tail(ReadTail(folder, 1));
}

absl::Status WriteEndReason(const Path& folder, const EndReason& reason) {
  return WritePrivateFile(
      folder / process::kReasonFile,
      absl::StrCat(v1::JobState_Name(reason.state), "\n", reason.text));
}

std::optional<EndReason> ReadEndReason(const Path& folder) {
  const std::string contents =
      ReadFile(folder / process::kReasonFile).value_or("");
  const std::pair<std::string, std::string> lines =
      absl::StrSplit(contents, '\n');
  for (const auto state : {v1::JOB_STATE_CANCELLED, v1::JOB_STATE_TIMED_OUT}) {
    if (lines.first == v1::JobState_Name(state)) {
      return EndReason{state, ToUtf8(lines.second)};
    }
  }
  return std::nullopt;
}

void Conclude(const Path& folder, const std::optional<EndReason>& reason,
              absl::Time now, v1::Job& job) {
  AddProgress(folder, now, job);
  AddTails(folder, job);
  const std::optional<JobExit> ending = process::ReadExit(folder);
  if (!ending) {
    job.set_error("its keeper is gone, so how it ended is not known");
    End(job, v1::JOB_STATE_LOST, now);
    return;
  }
  const Exit& exit = ending->exit;
  if (const auto breach = turns::FindBreach(folder)) {
    job.set_stop_reason(breach->reason);
    job.set_error(breach->message);
    End(job, v1::JOB_STATE_FAILED, absl::FromUnixMicros(ending->end_micros));
    return;
  }
  if (exit.kind == Exit::Kind::kExited) {
    job.set_exit_code(exit.code);
  } else if (exit.kind == Exit::Kind::kSignaled) {
    job.set_exit_code(kSignalBase + exit.code);
  } else {
    job.set_error("it " + process::Describe(exit));
  }
  v1::JobState state = StateOf(*ending);
  if (reason && state == v1::JOB_STATE_CANCELLED) {
    state = reason->state;
    job.set_error(absl::StrCat(kEndedBecause, reason->text));
  }
  End(job, state, absl::FromUnixMicros(ending->end_micros));
}

void Fail(const absl::Status& why, absl::Time now, v1::Job& job) {
  job.set_error(
      ToUtf8(absl::StrCat("it could not be started: ", why.message())));
  End(job, v1::JOB_STATE_FAILED, now);
}

std::optional<v1::Event> EndNotice(const v1::Job& job) {
  absl::string_view why = job.error();
  if (!absl::ConsumePrefix(&why, kEndedBecause)) return std::nullopt;
  const absl::string_view command = Head(job.command(), kNoticeCommandBytes);
  return events::NoticeEvent(
      v1::NOTICE_KIND_BACKGROUND_KILLED,
      absl::StrCat("grokd ended ", JsonString(command),
                   command.size() < job.command().size() ? "..." : "", " (job ",
                   job.job_id(), ") because ", why, "; ",
                   job.state() == v1::JOB_STATE_CANCELLED
                       ? "to keep a server or a watcher, start it with "
                         "`grokctl job run --notify manual`"
                       : "for longer work use `grokctl job run`, and for a "
                         "server `grokctl job run --notify manual`"));
}

v1::Job Brief(v1::Job job) {
  job.set_command(std::string(Head(job.command(), kBriefCommandBytes)));
  job.clear_stdout_tail();
  job.clear_stderr_tail();
  return job;
}

}  // namespace grokd::jobs
