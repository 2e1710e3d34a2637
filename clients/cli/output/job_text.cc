#include "clients/cli/output/job_text.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "clients/cli/ids.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/safe_text.h"
#include "service/base/times.h"

namespace grokd::cli {
namespace {

struct Look {
  const char* verb;
  Style style;
};

Look LookOf(const v1::Job& job) {
  switch (job.state()) {
    case v1::JOB_STATE_RUNNING:
      return {"is still running", Style::kCyan};
    case v1::JOB_STATE_SUCCEEDED:
      return {"succeeded", Style::kGreen};
    case v1::JOB_STATE_CANCELLED:
      return {"was cancelled", Style::kYellow};
    case v1::JOB_STATE_TIMED_OUT:
      return {"timed out", Style::kRed};
    case v1::JOB_STATE_LOST:
      return {"was lost", Style::kRed};
    default:
      return {"failed", Style::kRed};
  }
}

// What follows the job's id in a sentence.
std::string Outcome(const v1::Job& job) {
  std::string text = LookOf(job).verb;
  if (job.has_exit_code()) {
    absl::StrAppend(&text, " with exit code ", job.exit_code());
  }
  absl::StrAppend(&text, " after ", FormatElapsed(FromProto(job.elapsed())));
  if (!job.error().empty()) absl::StrAppend(&text, ": ", OneLine(job.error()));
  return text;
}

const char* Prospect(const v1::Job& job) {
  if (!IsRunning(job)) return "";
  if (job.session_id().empty() || job.notify() == v1::NOTIFY_MANUAL) {
    return " It goes on in the background, and will wake nobody.";
  }
  return " It goes on in the background, and will wake the session when it "
         "ends.";
}

void PrintTail(Output& out, const v1::Job& job, absl::string_view stream,
               const std::string& tail, int64_t total_bytes) {
  if (tail.empty()) return;
  std::string heading = absl::StrCat("--- ", stream);
  if (total_bytes > std::ssize(tail)) {
    absl::StrAppend(&heading, ", the end of ", FormatCount(total_bytes),
                    " bytes; for more: grokctl job logs --all ",
                    ShownId(out, job));
  }
  out.Line(heading + " ---", Style::kDim);
  out.Print(tail);
  out.EndLine();
}

}  // namespace

std::string ShownId(const Output& out, const v1::Job& job) {
  return out.is_terminal() ? ShortId(job.job_id()) : job.job_id();
}

Cell DescribeJobEvent(const Output& out, const v1::Job& job) {
  std::string what = IsRunning(job) ? "started" : Outcome(job);
  if (IsRunning(job) && !job.command().empty()) {
    absl::StrAppend(&what, ": ", OneLine(job.command()));
  }
  return {absl::StrCat("job ", ShownId(out, job), " ", what),
          LookOf(job).style};
}

Row JobRow(const Output& out, const v1::Job& job) {
  const std::string none = "-";
  const std::string& session = job.session_id();
  return {ShownId(out, job),
          {EnumName(job.state()), LookOf(job).style},
          job.has_exit_code() ? absl::StrCat(job.exit_code()) : none,
          job.pid() > 0 ? absl::StrCat(job.pid()) : none,
          FormatElapsed(FromProto(job.elapsed())),
          IsRunning(job) ? FormatElapsed(FromProto(job.since_output())) : none,
          session.empty()     ? none
          : out.is_terminal() ? ShortId(session)
                              : session,
          job.command()};
}

std::vector<std::string> JobHeadings() {
  return {"JOB", "STATE", "EXIT", "PID", "TIME", "QUIET", "SESSION", "COMMAND"};
}

void PrintTails(Output& out, const v1::Job& job) {
  PrintTail(out, job, "stdout", job.stdout_tail(), job.stdout_bytes());
  PrintTail(out, job, "stderr", job.stderr_tail(), job.stderr_bytes());
}

void PrintBothTails(Output& out, const v1::Job& job, const std::string& text) {
  PrintTail(out, job, "stdout and stderr", text,
            job.stdout_bytes() + job.stderr_bytes());
}

void PrintOutcome(Output& out, const v1::Job& job) {
  out.Print(absl::StrCat("Job ", ShownId(out, job), " ", Outcome(job), "."),
            LookOf(job).style);
  out.Line(Prospect(job));
}

}  // namespace grokd::cli
