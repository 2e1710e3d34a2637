#include "clients/cli/commands/schedule_options.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "clients/cli/commands/turn_options.h"
#include "clients/cli/context.h"
#include "clients/cli/ids.h"
#include "clients/cli/options.h"
#include "clients/cli/output/schedule_text.h"
#include "service/base/files.h"
#include "service/base/status_macros.h"

namespace grokd::cli {
namespace {

constexpr int kMaxMatches = 100;

absl::StatusOr<std::vector<std::string>> IdsWithPrefix(
    const Client& client, const std::string& prefix) {
  v1::ListSchedulesRequest request;
  request.set_schedule_id_prefix(prefix);
  ASSIGN_OR_RETURN(const auto found,
                   ListSchedules(client, request, kMaxMatches));
  std::vector<std::string> ids;
  for (const v1::Schedule& schedule : found.schedules()) {
    ids.push_back(schedule.schedule_id());
  }
  return ids;
}

std::vector<std::string> CompleteSchedule(Context& context,
                                          const std::string& typed) {
  context.settings().first_patience = absl::ZeroDuration();
  const absl::StatusOr<Client> client = context.Connect();
  if (!client.ok()) return {};
  return IdsWithPrefix(*client, typed).value_or(std::vector<std::string>());
}

// The schedule that is called `typed`, or else the only one whose generated id
// begins with it.
absl::StatusOr<std::string> ResolveSchedule(const Client& client,
                                            const std::string& typed) {
  v1::ScheduleRequest request;
  request.set_schedule_id(typed);
  absl::Status exact =
      client.Call(&ScheduleStub::GetSchedule, request, {.retry = true})
          .status();
  if (exact.ok()) return typed;
  const std::string trimmed(absl::StripAsciiWhitespace(typed));
  if (!absl::IsNotFound(exact) || trimmed.empty()) return exact;
  if (trimmed != typed) return ResolveSchedule(client, trimmed);
  ASSIGN_OR_RETURN(std::vector<std::string> ids,
                   IdsWithPrefix(client, absl::AsciiStrToLower(typed)));
  std::erase_if(ids, [](const std::string& id) { return !IsGenerated(id); });
  if (ids.empty()) return exact;
  if (ids.size() == 1) return ids.front();
  return absl::InvalidArgumentError(absl::StrCat(
      "\"", typed, "\" is ambiguous; it begins ", ids[0], " and ", ids[1]));
}

}  // namespace

std::vector<Option> TimingOptions::Options() {
  return {
      Text("--cron", "FIELDS", cron_, "Such as '0 9 * * mon-fri' or @daily"),
      Text("--every", "DURATION", every_,
           "Such as 45m, 1d or weekly, from now"),
      Text("--at", "WHEN", at_,
           "Once: 10m, 6:30pm, 'tomorrow 9:00', '2027-06-15 09:00'"),
      Text("--tz", "ZONE", zone_, "Such as Europe/Paris, if not yours")};
}

std::vector<Option> PlaceOptions::Options() {
  return {Text("-C,--cwd", "DIR", directory_,
               "That directory, and not the current one"),
          SessionOption("-s,--session", session_, "Always in this session")};
}

absl::Status PlaceOptions::WriteTo(const Client& client, v1::Schedule& schedule,
                                   bool is_new) const {
  bool has_directory = !is_new;
  if (!session_.empty()) {
    const absl::StatusOr<std::string> found = ResolveSession(client, session_);
    // A short name may begin a generated id by chance.
    const bool exists =
        found.ok() && (*found == session_ || session_.size() >= kShortIdLength);
    schedule.set_session_id(exists ? *found : session_);
    has_directory |= exists;
  }
  if (has_directory && directory_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(*schedule.mutable_cwd(), AbsoluteDirectory(directory_));
  return absl::OkStatus();
}

std::string LocalZoneName() {
  std::string zone(absl::StripPrefix(GetEnv("TZ"), ":"));
  if (!zone.empty() && !zone.starts_with('/')) return zone;
  const Path file = zone.empty() ? "/etc/localtime" : zone;
  std::error_code error;
  const Path link = std::filesystem::read_symlink(file, error);
  zone = error ? file : link;
  constexpr absl::string_view kFolder = "zoneinfo/";
  if (const size_t folder = zone.rfind(kFolder.data());
      folder != std::string::npos) {
    return std::string(absl::StripPrefix(
        absl::string_view(zone).substr(folder + kFolder.size()), "posix/"));
  }
  zone = ReadFile("/etc/timezone").value_or("UTC");
  absl::StripAsciiWhitespace(&zone);
  return zone;
}

absl::StatusOr<v1::ListSchedulesResponse> ListSchedules(
    const Client& client, const v1::ListSchedulesRequest& request, int limit) {
  v1::ListSchedulesResponse all;
  const auto add = [&](v1::ListSchedulesResponse& page) {
    for (v1::Schedule& schedule : *page.mutable_schedules()) {
      *all.add_schedules() = std::move(schedule);
      if (all.schedules_size() == limit) return false;
    }
    return true;
  };
  RETURN_IF_ERROR(
      client.ForEachPage(&ScheduleStub::ListSchedules, request, add));
  return all;
}

absl::StatusOr<v1::ScheduleResponse> CreateSchedule(const Client& client,
                                                    v1::Schedule schedule) {
  if (schedule.time_zone().empty()) schedule.set_time_zone(LocalZoneName());
  v1::CreateScheduleRequest request;
  *request.mutable_schedule() = std::move(schedule);
  return client.Call(&ScheduleStub::CreateSchedule, request);
}

void Confirm(Context& context, const v1::ScheduleResponse& response) {
  const v1::Schedule& schedule = response.schedule();
  if (context.json()) {
    context.PrintJson(response);
  } else if (context.is_interactive()) {
    PrintSchedule(context.out(), response);
  } else {
    context.out().Line(schedule.schedule_id());
    for (const auto& time : response.next_times()) {
      context.err().Line(
          "next: " + DescribeTime(context.err(), time, schedule.time_zone()));
    }
  }
}

std::vector<Option> ScheduleAction::Options() {
  Option name = Text("SCHEDULE", "", typed_, "A name, or the start of an id");
  name.complete = CompleteSchedule;
  std::vector<Option> options = MoreOptions();
  options.insert(options.begin(), Required(std::move(name)));
  return options;
}

absl::StatusOr<Exit> ScheduleAction::Run(Context& context) {
  ASSIGN_OR_RETURN(const Client client, context.Connect());
  v1::ScheduleRequest request;
  ASSIGN_OR_RETURN(*request.mutable_schedule_id(),
                   ResolveSchedule(client, typed_));
  RETURN_IF_ERROR(RunOn(context, client, request));
  return Exit::kOk;
}

}  // namespace grokd::cli
