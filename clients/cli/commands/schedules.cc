// grokctl schedule.

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/goal_options.h"
#include "clients/cli/commands/schedule_options.h"
#include "clients/cli/commands/turn_options.h"
#include "clients/cli/context.h"
#include "clients/cli/ids.h"
#include "clients/cli/options.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/json.h"
#include "clients/cli/output/schedule_text.h"
#include "clients/cli/prompt_input.h"
#include "service/base/status_macros.h"

namespace grokd::cli {
namespace {

using google::protobuf::FieldDescriptor;
using v1::Schedule;

// The service refuses these in a task's options. A task has its own --host.
constexpr absl::string_view kUnfitOptions[] = {
    "--if-busy", "--request-id", "--reset-terms", "--host", "--secret"};

std::string ShownId(const Context& context, const std::string& id) {
  return context.is_interactive() ? ShortId(id) : id;
}

// What `add` and `edit` can say of a task, but for its prompt.
class TaskOptions {
 public:
  std::vector<Option> Options() {
    std::vector<Option> options = timing_.Options();
    std::ranges::move(place_.Options(), std::back_inserter(options));
    options.push_back(Field("--if-missed", "POLICY", task_,
                            Schedule::kIfMissedFieldNumber, "After downtime"));
    options.push_back(Field("--if-overlapping", "POLICY", task_,
                            Schedule::kIfOverlappingFieldNumber,
                            "If the last run goes on"));
    options.push_back(Field("--max-failures", "N", task_,
                            Schedule::kMaxFailuresFieldNumber,
                            "Pause after this many in a row (5); 0 for never"));
    options.push_back(
        Switch("--goal", is_goal_, "Make the prompt a goal's objective"));
    options.push_back(Field("--goal-check", "COMMAND", goal_,
                            v1::ScheduledGoal::kCheckCommandFieldNumber,
                            "A shell command that must succeed"));
    std::ranges::move(GoalLimitOptions("--goal-", limits_),
                      std::back_inserter(options));
    options.push_back(Field("--host", "HOST", task_, Schedule::kHostFieldNumber,
                            "In a cluster, the host that has the directory"));
    for (Option& option : TurnOptions(turn_)) {
      if (absl::c_linear_search(kUnfitOptions, option.names)) continue;
      options.push_back(std::move(option));
    }
    return options;
  }

  absl::StatusOr<Schedule> Task(const Client& client, const std::string& prompt,
                                bool is_new) {
    task_.set_prompt(prompt);
    RETURN_IF_ERROR(timing_.WriteTo(task_));
    RETURN_IF_ERROR(place_.WriteTo(client, task_, is_new));
    task_.mutable_model()->swap(*turn_.mutable_model());
    if (turn_.ByteSizeLong() > 0) *task_.mutable_options() = turn_;
    if (limits_.ByteSizeLong() > 0) *goal_.mutable_limits() = limits_;
    if (is_goal_ || goal_.ByteSizeLong() > 0) *task_.mutable_goal() = goal_;
    return task_;
  }

 private:
  Schedule task_;
  v1::RunRequest turn_;
  bool is_goal_ = false;
  v1::ScheduledGoal goal_;
  v1::GoalLimits limits_;
  TimingOptions timing_;
  PlaceOptions place_;
};

class Add final : public Action {
 public:
  std::vector<Option> Options() override {
    std::vector<Option> options = {
        Required(prompt_.Argument("PROMPT", "", "What to ask")),
        Text("--name", "NAME", name_, "What to call it")};
    std::ranges::move(prompt_.Flags(), std::back_inserter(options));
    std::ranges::move(task_.Options(), std::back_inserter(options));
    return options;
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const std::string prompt, prompt_.Read(context));
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    ASSIGN_OR_RETURN(Schedule task,
                     task_.Task(client, prompt, /*is_new=*/true));
    task.set_schedule_id(name_);
    ASSIGN_OR_RETURN(const auto made, CreateSchedule(client, std::move(task)));
    Confirm(context, made);
    return Exit::kOk;
  }

 private:
  PromptInput prompt_;
  std::string name_;
  TaskOptions task_;
};

class Edit final : public ScheduleAction {
  std::vector<Option> MoreOptions() override {
    std::vector<Option> options = {
        prompt_.Argument("--prompt", "TEXT", "What to ask"),
        Switch("--on-demand", is_on_demand_, "Run it only when asked"),
        Field("--clear", "FIELD", *update_.mutable_update_mask(),
              google::protobuf::FieldMask::kPathsFieldNumber,
              "Such as session_id or options.timeout (repeatable)")};
    std::ranges::move(prompt_.Flags(), std::back_inserter(options));
    std::ranges::move(task_.Options(), std::back_inserter(options));
    return options;
  }

  absl::Status RunOn(Context& context, const Client& client,
                     const v1::ScheduleRequest& request) override {
    Schedule& changes = *update_.mutable_schedule();
    ASSIGN_OR_RETURN(const std::string prompt, prompt_.Read(context));
    ASSIGN_OR_RETURN(changes, task_.Task(client, prompt, /*is_new=*/false));
    AddPaths(changes, "");
    if (is_on_demand_) {
      if (changes.when_case() != Schedule::WHEN_NOT_SET) {
        return absl::InvalidArgumentError(
            "--on-demand cannot go with --cron, --every or --at");
      }
      for (const char* path : {"cron", "every", "at"}) {
        update_.mutable_update_mask()->add_paths(path);
      }
    }
    if (update_.update_mask().paths().empty()) {
      return absl::InvalidArgumentError(
          "say what to change; see grokctl schedule edit --help");
    }
    changes.set_schedule_id(request.schedule_id());
    ASSIGN_OR_RETURN(const auto edited,
                     client.Call(&ScheduleStub::UpdateSchedule, update_));
    Confirm(context, edited);
    return absl::OkStatus();
  }

  // Names each option of a turn or goal by itself, so that the others stay.
  void AddPaths(const google::protobuf::Message& message,
                absl::string_view prefix) {
    std::vector<const FieldDescriptor*> fields;
    message.GetReflection()->ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      if (field->message_type() == v1::RunRequest::descriptor()) {
        AddPaths(update_.schedule().options(), "options.");
      } else if (field->message_type() == v1::Limits::descriptor()) {
        AddPaths(update_.schedule().options().limits(), "options.limits.");
      } else if (field->message_type() == v1::Network::descriptor() &&
                 update_.schedule().options().network().mode() ==
                     v1::NETWORK_MODE_UNSPECIFIED) {
        AddPaths(update_.schedule().options().network(), "options.network.");
      } else if (field->message_type() == v1::GoalLimits::descriptor()) {
        AddPaths(update_.schedule().goal().limits(), "goal.limits.");
      } else if (field->message_type() == v1::ScheduledGoal::descriptor() &&
                 update_.schedule().goal().ByteSizeLong() > 0) {
        AddPaths(update_.schedule().goal(), "goal.");
      } else {
        update_.mutable_update_mask()->add_paths(
            absl::StrCat(prefix, field->name()));
      }
    }
  }

  v1::UpdateScheduleRequest update_;
  PromptInput prompt_;
  bool is_on_demand_ = false;
  TaskOptions task_;
};

class List final : public Action {
 public:
  std::vector<Option> Options() override {
    using Request = v1::ListSchedulesRequest;
    return {
        Field("--state", "STATE", request_, Request::kStateFieldNumber, "Only"),
        Field("--kind", "KIND", request_, Request::kKindFieldNumber, "Only"),
        Text("-C,--cwd", "DIR", directory_, "Only in this directory"),
        Count("-n,--limit", limit_, "Only the newest N")};
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    if (!directory_.empty()) {
      ASSIGN_OR_RETURN(*request_.mutable_cwd(), AbsoluteDirectory(directory_));
    }
    ASSIGN_OR_RETURN(const auto all, ListSchedules(client, request_, limit_));
    if (context.json()) {
      context.PrintJson(all);
    } else if (all.schedules().empty() && context.is_interactive()) {
      context.out().Line("No schedules.");
    } else {
      Print(context, all);
    }
    return Exit::kOk;
  }

 private:
  static void Print(Context& context, const v1::ListSchedulesResponse& all) {
    std::vector<Row> rows;
    for (const Schedule& schedule : all.schedules()) {
      rows.push_back({ShownId(context, schedule.schedule_id()),
                      EnumName(schedule.kind()), StateCell(schedule.state()),
                      DescribeTiming(schedule),
                      schedule.has_next_time()
                          ? DescribeTime(context.out(), schedule.next_time(),
                                         schedule.time_zone())
                          : "",
                      OutcomeCell(schedule.last_run()), schedule.prompt()});
    }
    PrintTable(context.out(),
               {"SCHEDULE", "KIND", "STATE", "WHEN", "NEXT", "LAST", "PROMPT"},
               std::move(rows));
  }

  v1::ListSchedulesRequest request_;
  std::string directory_;
  int limit_ = 0;
};

// Makes a call that can be repeated, and shows the schedule.
template <auto kMethod>
class CallAndShow final : public ScheduleAction {
  absl::Status RunOn(Context& context, const Client& client,
                     const v1::ScheduleRequest& request) override {
    ASSIGN_OR_RETURN(const v1::ScheduleResponse response,
                     client.Call(kMethod, request, {.retry = true}));
    if (context.json()) {
      context.PrintJson(response);
    } else {
      PrintSchedule(context.out(), response);
    }
    return absl::OkStatus();
  }
};

class RunNow final : public ScheduleAction {
  absl::Status RunOn(Context& context, const Client& client,
                     const v1::ScheduleRequest& request) override {
    ASSIGN_OR_RETURN(const v1::RunScheduleResponse response,
                     client.Call(&ScheduleStub::RunSchedule, request));
    const v1::ScheduleRun& run = response.run();
    if (run.state() == v1::RUN_STATE_FAILED) {
      return absl::FailedPreconditionError(run.summary());
    }
    if (context.json()) {
      context.PrintJson(response);
    } else if (run.turn() == 0) {
      context.err().Line(
          absl::StrCat("Run ", run.run(), " is ", EnumName(run.state()), "."));
    } else {
      context.out().Line(run.session_id());
      if (!context.is_interactive()) return absl::OkStatus();
      context.out().Line("Watch it with: grokctl events " +
                             ShellWord(ShortId(run.session_id())),
                         Style::kDim);
    }
    return absl::OkStatus();
  }
};

class Remove final : public ScheduleAction {
  absl::Status RunOn(Context& context, const Client& client,
                     const v1::ScheduleRequest& request) override {
    RETURN_IF_ERROR(
        client.Call(&ScheduleStub::DeleteSchedule, request).status());
    const std::string& id = request.schedule_id();
    context.out().Line(context.json()
                           ? JsonObject({{"schedule_id", Quoted(id)}})
                           : absl::StrCat("Deleted ", id, "."));
    return absl::OkStatus();
  }
};

class ListRuns final : public ScheduleAction {
  std::vector<Option> MoreOptions() override {
    return {Count("-n,--limit", limit_, "Only the newest N")};
  }

  absl::Status RunOn(Context& context, const Client& client,
                     const v1::ScheduleRequest& request) override {
    v1::ListScheduleRunsRequest list;
    list.set_schedule_id(request.schedule_id());
    v1::ListScheduleRunsResponse all;
    const auto add = [&](v1::ListScheduleRunsResponse& page) {
      for (v1::ScheduleRun& run : *page.mutable_runs()) {
        *all.add_runs() = std::move(run);
        if (all.runs_size() == limit_) return false;
      }
      return true;
    };
    RETURN_IF_ERROR(
        client.ForEachPage(&ScheduleStub::ListScheduleRuns, list, add));
    if (context.json()) {
      context.PrintJson(all);
      return absl::OkStatus();
    }
    std::vector<Row> rows;
    for (const v1::ScheduleRun& run : all.runs()) {
      rows.push_back({absl::StrCat(run.run()),
                      DescribeTime(context.out(), TimeOf(run)),
                      OutcomeCell(run), ShownId(context, run.session_id()),
                      absl::StrCat(run.usage().total_tokens()), run.summary()});
    }
    PrintTable(context.out(),
               {"RUN", "TIME", "OUTCOME", "SESSION", "TOKENS", "SUMMARY"},
               std::move(rows));
    return absl::OkStatus();
  }

  int limit_ = 0;
};

class Next final : public Action {
 public:
  std::vector<Option> Options() override {
    std::vector<Option> options = timing_.Options();
    options.push_back(Field("-n,--count", "N", request_,
                            v1::PreviewScheduleRequest::kCountFieldNumber,
                            "How many times to show (5)"));
    return options;
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    RETURN_IF_ERROR(timing_.WriteTo(request_));
    if (request_.time_zone().empty()) request_.set_time_zone(LocalZoneName());
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    ASSIGN_OR_RETURN(
        const v1::PreviewScheduleResponse preview,
        client.Call(&ScheduleStub::PreviewSchedule, request_, {.retry = true}));
    if (context.json()) {
      context.PrintJson(preview);
      return Exit::kOk;
    }
    for (const auto& time : preview.times()) {
      context.out().Line(
          DescribeTime(context.out(), time, preview.time_zone()));
    }
    return Exit::kOk;
  }

 private:
  v1::PreviewScheduleRequest request_;
  TimingOptions timing_;
};

}  // namespace

std::vector<Command> ScheduleCommands() {
  std::vector<Command> subcommands = {
      {"add",
       "Make a task",
       {"grokctl schedule add \"Review open pull requests\" --cron '0 9 * * "
        "mon-fri'",
        "grokctl schedule add \"Update the changelog\" --name changelog"},
       Make<Add>},
      {"list",
       "List tasks, reminders and timers",
       {"grokctl schedule list -C . --state active"},
       Make<List>},
      {"show",
       "Show one, with its next times",
       {"grokctl schedule show changelog"},
       Make<CallAndShow<&ScheduleStub::GetSchedule>>},
      {"edit",
       "Change one",
       {"grokctl schedule edit changelog --every 1d --access workspace"},
       Make<Edit>},
      {"run", "Run one now", {"grokctl schedule run changelog"}, Make<RunNow>},
      {"pause",
       "Stop one from firing",
       {"grokctl schedule pause changelog"},
       Make<CallAndShow<&ScheduleStub::PauseSchedule>>},
      {"resume",
       "Let one fire again",
       {"grokctl schedule resume changelog"},
       Make<CallAndShow<&ScheduleStub::ResumeSchedule>>},
      {"rm",
       "Delete one and its history",
       {"grokctl schedule rm changelog"},
       Make<Remove>},
      {"runs",
       "List one's runs and skipped slots",
       {"grokctl schedule runs changelog -n 10"},
       Make<ListRuns>},
      {"next",
       "Show when a timing would fire",
       {"grokctl schedule next --cron '30 2 * * *' --tz Europe/Paris"},
       Make<Next>}};
  return {{"schedule",
           "Run turns at set times",
           {"grokctl schedule add \"Check the deploy\" --at 6:30pm",
            "grokctl schedule list"},
           nullptr,
           std::move(subcommands)}};
}

}  // namespace grokd::cli
