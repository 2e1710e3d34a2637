// grokctl job.

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/turn_options.h"
#include "clients/cli/commands/work_options.h"
#include "clients/cli/context.h"
#include "clients/cli/ids.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/job_calls.h"
#include "clients/cli/job_monitor.h"
#include "clients/cli/options.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/job_text.h"
#include "clients/cli/output/json.h"
#include "clients/cli/output/safe_text.h"
#include "clients/cli/output/screen.h"
#include "service/base/crypto.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"

namespace grokd::cli {
namespace {

constexpr int kUsualTailLines = 50;
// A tail of 4 KiB is three times as long if none of it is UTF-8.
constexpr int64_t kMaxTailBytes = 12 << 10;

// The ends of both streams, as far back as the job's tails go, in the order in
// which they were written.
absl::StatusOr<std::string> ReadBothTails(const Client& client,
                                          const v1::Job& job) {
  v1::ReadJobOutputRequest request;
  request.set_job_id(job.job_id());
  request.set_stdout_offset(
      std::max<int64_t>(job.stdout_bytes() - std::ssize(job.stdout_tail()), 0));
  request.set_stderr_offset(
      std::max<int64_t>(job.stderr_bytes() - std::ssize(job.stderr_tail()), 0));
  request.set_max_bytes(kMaxTailBytes);
  std::string text;
  RETURN_IF_ERROR(ReadOutput(client, request, {}, [&](const auto& piece) {
    text += ToUtf8(BytesOf(piece));
    return true;
  }));
  return text;
}

void PresentOutput(Output& out, const Client& client, const v1::Job& job) {
  if (!job.stdout_tail().empty() && !job.stderr_tail().empty()) {
    const absl::StatusOr<std::string> both = ReadBothTails(client, job);
    if (both.ok()) return PrintBothTails(out, job, *both);
  }
  PrintTails(out, job);
}

// The outcome comes last, where neither `tail` nor the job's output can hide
// it.
void Present(Context& context, const Client& client, const v1::Job& job,
             bool with_output = true) {
  if (context.json()) return context.PrintJson(job);
  if (with_output) PresentOutput(context.out(), client, job);
  PrintOutcome(context.out(), job);
}

Exit ExitOf(const v1::Job& job) {
  if (IsRunning(job)) return Exit::kStillRunning;
  if (job.exit_code() != 0) return static_cast<Exit>(job.exit_code());
  return job.state() == v1::JOB_STATE_SUCCEEDED ? Exit::kOk : Exit::kFailed;
}

// An agent's token fills in its own session, so it need not name one.
absl::StatusOr<std::string> SessionIfNamed(const Client& client,
                                           const std::string& typed) {
  return typed.empty() ? "" : ResolveSession(client, typed);
}

class RunJob final : public Action {
 public:
  std::vector<Option> Options() override {
    using Request = v1::StartJobRequest;
    const auto add_word = [this](const std::string& word) {
      words_.push_back(word);
      return IsUtf8(word) ? absl::OkStatus()
                          : absl::InvalidArgumentError("is not UTF-8");
    };
    std::vector<Option> options = {
        {.names = "COMMAND",
         .help = "After --, a line for bash, or a program and arguments",
         .set = add_word,
         .repeats = true,
         .required = true},
        SessionOption("-s,--session", session_,
                      "The session to wake; an agent's own by default"),
        Text("-C,--cwd", "DIR", directory_,
             "Run there, and not in the current directory"),
        Field("--yield-after", "DURATION", request_,
              Request::kYieldAfterFieldNumber,
              "Leave it running after this long (10s, at most 60s)"),
        Field("--notify", "WHEN", request_, Request::kNotifyFieldNumber,
              "Whether its end wakes the session"),
        Field("-t,--timeout", "DURATION", request_,
              Request::kTimeoutFieldNumber, "End it after this long"),
        Field("--host", "HOST", request_, Request::kHostFieldNumber,
              "In a cluster, the host to run on"),
        Field("--request-id", "ID", request_, Request::kRequestIdFieldNumber,
              "The same command and id give the same job")};
    std::ranges::move(WorkOptions(request_), std::back_inserter(options));
    return options;
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    request_.set_command(CommandLine());
    ASSIGN_OR_RETURN(*request_.mutable_cwd(), AbsoluteDirectory(directory_));
    ASSIGN_OR_RETURN(*request_.mutable_session_id(),
                     SessionIfNamed(client, session_));
    if (request_.request_id().empty()) request_.set_request_id(NewUuid());
    const auto started = client.Call(&JobStub::StartJob, request_,
                                     {.stop = CatchInterrupt(), .retry = true});
    if (!started.ok() && WasInterrupted()) {
      context.Complain("the job is left running; see grokctl job list");
    }
    RETURN_IF_ERROR(started.status());
    Present(context, client, started->job());
    return ExitOf(started->job());
  }

 private:
  std::string CommandLine() const {
    if (words_.size() == 1) return words_.front();
    return absl::StrJoin(words_, " ", [](std::string* line, const auto& word) {
      *line += ShellWord(word);
    });
  }

  v1::StartJobRequest request_;
  std::vector<std::string> words_;
  std::string session_;
  std::string directory_;
};

class ListJobs final : public Action {
 public:
  std::vector<Option> Options() override {
    return {SessionOption("-s,--session", session_, "Only this session's"),
            Field("--state", "STATE", request_,
                  v1::ListJobsRequest::kStateFieldNumber, "All that are"),
            Switch("-a,--all", wants_all_, "The older ones too")};
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    ASSIGN_OR_RETURN(*request_.mutable_session_id(),
                     SessionIfNamed(client, session_));
    ASSIGN_OR_RETURN(const v1::ListJobsResponse all, Fetch(client));
    if (context.json()) {
      context.PrintJson(all);
    } else if (all.jobs().empty() && context.is_interactive()) {
      context.out().Line("No jobs.");
    } else {
      std::vector<Row> rows;
      for (const v1::Job& job : all.jobs()) {
        rows.push_back(JobRow(context.out(), job));
      }
      PrintTable(context.out(), JobHeadings(), std::move(rows));
    }
    return Exit::kOk;
  }

 private:
  absl::StatusOr<v1::ListJobsResponse> Fetch(const Client& client) const {
    if (!wants_all_ && request_.state() == v1::JOB_STATE_UNSPECIFIED) {
      return RunningAndRecent(client, request_, {.retry = true});
    }
    v1::ListJobsResponse all;
    RETURN_IF_ERROR(
        client.ForEachPage(&JobStub::ListJobs, request_, [&](const auto& page) {
          all.mutable_jobs()->MergeFrom(page.jobs());
          return true;
        }));
    return all;
  }

  v1::ListJobsRequest request_;
  std::string session_;
  bool wants_all_ = false;
};

// An action on the job that its first argument names.
class JobAction : public Action {
 public:
  std::vector<Option> Options() final {
    std::vector<Option> options = MoreOptions();
    options.insert(options.begin(), JobOption(typed_));
    return options;
  }

  absl::StatusOr<Exit> Run(Context& context) final {
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    ASSIGN_OR_RETURN(const v1::Job job, ResolveJob(client, typed_));
    return RunOn(context, client, job);
  }

 private:
  virtual std::vector<Option> MoreOptions() { return {}; }
  virtual absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                                     const v1::Job& job) = 0;

  std::string typed_;
};

class ShowLogs final : public JobAction {
  using Request = v1::ReadJobOutputRequest;
  using Piece = v1::ReadJobOutputResponse;

  std::vector<Option> MoreOptions() override {
    return {Switch("-f,--follow", follows_, "Go on until the job has ended"),
            Field("-n,--lines", "N", tail_, Request::kTailLinesFieldNumber,
                  "The last N lines of each stream (50)"),
            Switch("-a,--all", wants_all_, "All that is kept"),
            Field("--stream", "STREAM", tail_, Request::kStreamFieldNumber,
                  "Only")};
  }

  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const v1::Job& job) override {
    if (wants_all_ && tail_.has_tail_lines()) {
      return absl::InvalidArgumentError("give only one of --all and --lines");
    }
    tail_.set_job_id(job.job_id());
    rest_.set_job_id(job.job_id());
    rest_.set_stream(tail_.stream());
    rest_.set_follow(follows_);
    rest_.set_max_bytes(INT64_MAX);
    if (!tail_.has_tail_lines()) tail_.set_tail_lines(kUsualTailLines);

    if (tail_.tail_lines() == 0) {
      rest_.set_stdout_offset(job.stdout_bytes());
      rest_.set_stderr_offset(job.stderr_bytes());
    } else if (!wants_all_) {
      RETURN_IF_ERROR(ShowTail(context, client));
    }
    if (!follows_ && !wants_all_) return Exit::kOk;
    const auto show = [&](const Piece& piece) { return Show(context, piece); };
    RETURN_IF_ERROR(ThroughRestarts(
        client, [&] { return ReadOutput(client, rest_, {}, show); }));
    return Exit::kOk;
  }

  // The tail is read whole before it is shown, so that after a restart both
  // streams have an offset to go on from.
  absl::Status ShowTail(Context& context, const Client& client) {
    std::vector<Piece> pieces;
    RETURN_IF_ERROR(ThroughRestarts(client, [&] {
      pieces.clear();
      return ReadOutput(client, tail_, {}, [&](const Piece& piece) {
        pieces.push_back(piece);
        return true;
      });
    }));
    for (const Piece& piece : pieces) Show(context, piece);
    return absl::OkStatus();
  }

  absl::Status ThroughRestarts(const Client& client,
                               absl::FunctionRef<absl::Status()> read) const {
    absl::Status status = read();
    while (absl::IsUnavailable(status) || absl::IsCancelled(status)) {
      // This call waits for the service, or gives up.
      RETURN_IF_ERROR(ResolveJob(client, rest_.job_id()).status());
      status = read();
    }
    return status;
  }

  bool Show(Context& context, const Piece& piece) {
    const bool is_stdout = piece.stream() == v1::OUTPUT_STREAM_STDOUT;
    if (is_stdout) {
      rest_.set_stdout_offset(piece.next_offset());
    } else {
      rest_.set_stderr_offset(piece.next_offset());
    }
    if (context.json()) {
      context.PrintJson(piece);
      return context.out().Flush();
    }
    // A stream that was asked for by name is what the pipe is waiting for.
    const bool is_named = piece.stream() == rest_.stream();
    Output& out = is_stdout || is_named ? context.out() : context.err();
    if (piece.skipped_bytes() > 0) {
      out.EndLine();
      out.Line(absl::StrCat("--- ", FormatCount(piece.skipped_bytes()),
                            " bytes are no longer kept ---"),
               Style::kDim);
    }
    out.Print(filters_[is_stdout ? 0 : 1].Filter(BytesOf(piece)));
    return out.Flush();
  }

  Request tail_;
  Request rest_;
  std::array<ControlFilter, 2> filters_;
  bool follows_ = false;
  bool wants_all_ = false;
};

class WaitForJob final : public JobAction {
  std::vector<Option> MoreOptions() override {
    return {Field("-t,--timeout", "DURATION", request_,
                  v1::WaitJobRequest::kTimeoutFieldNumber,
                  "Exit with 124 after this long (1m, at most 1h)")};
  }

  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const v1::Job& job) override {
    request_.set_job_id(job.job_id());
    ASSIGN_OR_RETURN(const v1::JobResponse waited,
                     client.Call(&JobStub::WaitJob, request_, {.retry = true}));
    Present(context, client, waited.job());
    return ExitOf(waited.job());
  }

  v1::WaitJobRequest request_;
};

// A job that had ended by itself is shown in full, since an agent has now been
// handed its result.
absl::StatusOr<v1::Job> Control(
    Context& context, const Client& client, const v1::Job& job,
    Client::Method<JobStub, v1::JobRequest, v1::JobResponse> method) {
  v1::JobRequest request;
  request.set_job_id(job.job_id());
  ASSIGN_OR_RETURN(const v1::JobResponse response,
                   client.Call(method, request, {.retry = true}));
  const v1::Job& now = response.job();
  Present(context, client, now,
          !IsRunning(now) && now.state() != v1::JOB_STATE_CANCELLED);
  return now;
}

class ReleaseJob final : public JobAction {
  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const v1::Job& job) override {
    RETURN_IF_ERROR(
        Control(context, client, job, &JobStub::ReleaseJob).status());
    return Exit::kOk;
  }
};

class CancelJob final : public JobAction {
  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const v1::Job& job) override {
    ASSIGN_OR_RETURN(const v1::Job now,
                     Control(context, client, job, &JobStub::CancelJob));
    return IsRunning(now) ? Exit::kStillRunning : Exit::kOk;
  }
};

class DeleteJob final : public JobAction {
  absl::StatusOr<Exit> RunOn(Context& context, const Client& client,
                             const v1::Job& job) override {
    v1::JobRequest request;
    request.set_job_id(job.job_id());
    RETURN_IF_ERROR(client.Call(&JobStub::DeleteJob, request).status());
    context.out().Line(context.json()
                           ? JsonObject({{"job_id", Quoted(job.job_id())}})
                           : absl::StrCat("Deleted ", job.job_id(), "."));
    return Exit::kOk;
  }
};

class WatchJobs final : public Action {
 public:
  std::vector<Option> Options() override {
    return {SessionOption("-s,--session", session_, "Only this session's")};
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    if (context.json() || !Screen::IsAvailable()) {
      return absl::InvalidArgumentError(
          "job watch needs a terminal, and has no JSON; see grokctl job list");
    }
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    v1::ListJobsRequest filter;
    ASSIGN_OR_RETURN(*filter.mutable_session_id(),
                     SessionIfNamed(client, session_));
    RETURN_IF_ERROR(MonitorJobs(context.out(), client, filter));
    return Exit::kOk;
  }

 private:
  std::string session_;
};

}  // namespace

std::vector<Command> JobCommands() {
  return {{"job",
           "Run shell commands that outlive turns",
           {"grokctl job run -- make test", "grokctl job watch"},
           nullptr,
           {{"run",
             "Run a command here, and leave it running if it is slow",
             {"grokctl job run -- make test",
              "grokctl job run --timeout 30m -- 'make && make test'",
              "grokctl job run --notify manual --yield-after 2s -- npm start"},
             Make<RunJob>},
            {"list",
             "List running and recent jobs, newest first",
             {"grokctl job list", "grokctl job list -s nightly --state failed"},
             Make<ListJobs>},
            {"logs",
             "Show the end of a job's output",
             {"grokctl job logs 3fa2 -f",
              "grokctl job logs 3fa2 --all --stream stderr | grep error"},
             Make<ShowLogs>},
            {"wait",
             "Wait for a job, and print its result",
             {"grokctl job wait 3fa2 --timeout 10m"},
             Make<WaitForJob>},
            {"release",
             "End the waits for a job, which goes on",
             {"grokctl job release 3fa2"},
             Make<ReleaseJob>},
            {"cancel",
             "End a job and all that it started",
             {"grokctl job cancel 3fa2"},
             Make<CancelJob>},
            {"delete",
             "Delete a job that has ended, and its output",
             {"grokctl job delete 3fa2"},
             Make<DeleteJob>},
            {"watch",
             "Monitor jobs on the whole terminal",
             {"grokctl job watch", "grokctl job watch -s nightly"},
             Make<WatchJobs>}}}};
}

}  // namespace grokd::cli
