#include "clients/cli/output/schedule_text.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/safe_text.h"
#include "service/base/times.h"

namespace grokd::cli {

std::string DescribeTime(const Output& out,
                         const google::protobuf::Timestamp& time,
                         const std::string& zone) {
  absl::TimeZone shown;
  if (zone.empty() || !absl::LoadTimeZone(zone, &shown)) {
    shown = absl::LocalTimeZone();
  }
  const char* format = absl::RFC3339_sec;
  if (out.is_terminal()) {
    format = time.seconds() % 60 == 0 ? "%a %F %H:%M %Z" : "%a %F %T %Z";
  }
  return absl::FormatTime(format, FromProto(time), shown);
}

std::string DescribeTiming(const v1::Schedule& schedule) {
  if (schedule.has_cron()) return "cron " + schedule.cron();
  if (schedule.has_every()) {
    // "daily" and "every 2h" read well as they are.
    const std::string& every = schedule.every();
    return every.ends_with("ly") || every.starts_with("every")
               ? every
               : "every " + every;
  }
  return schedule.has_at() ? "once" : "on demand";
}

Cell StateCell(v1::ScheduleState state) {
  if (state == v1::SCHEDULE_STATE_ACTIVE) return {"active", Style::kGreen};
  return {EnumName(state),
          state == v1::SCHEDULE_STATE_PAUSED ? Style::kYellow : Style::kDim};
}

Cell OutcomeCell(const v1::ScheduleRun& run) {
  Cell cell(EnumName(run.state()));
  if (run.slots() > 1) absl::StrAppend(&cell.text, " ", run.slots());
  if (run.late()) cell.text += " late";
  if (run.state() == v1::RUN_STATE_SUCCEEDED) cell.style = Style::kGreen;
  if (run.state() == v1::RUN_STATE_FAILED) cell.style = Style::kRed;
  if (run.state() == v1::RUN_STATE_SKIPPED) {
    absl::StrAppend(&cell.text, " (", EnumName(run.skip_reason()), ")");
    cell.style = Style::kYellow;
  }
  return cell;
}

const google::protobuf::Timestamp& TimeOf(const v1::ScheduleRun& run) {
  return run.has_slot_time() ? run.slot_time() : run.create_time();
}

std::string DescribeReminder(const v1::ReminderDue& due) {
  return absl::StrCat(EnumName(due.kind()), due.late() ? " (late)" : "",
                      due.text().empty() ? "" : ": ", OneLine(due.text()));
}

std::string DescribePause(const v1::SchedulePaused& pause) {
  return absl::StrCat(pause.schedule_id(),
                      " paused: ", OneLine(pause.reason()));
}

void PrintSchedule(Output& out, const v1::ScheduleResponse& response) {
  const v1::Schedule& schedule = response.schedule();
  const bool is_task = schedule.kind() == v1::SCHEDULE_KIND_TASK;
  std::vector<std::pair<std::string, Cell>> facts = {
      {"Schedule", {schedule.schedule_id(), Style::kBold}},
      {is_task ? "Prompt" : "Text", schedule.prompt()},
      {"State", StateCell(schedule.state())},
      {"Because", schedule.pause_reason()},
      {"Directory", schedule.cwd()},
      {"Session", schedule.session_id()},
      {"Model", schedule.model()},
      {"Access", EnumName(schedule.options().access())},
      {"Agent of", schedule.agent_session_id()},
      {"Last run", OutcomeCell(schedule.last_run())},
      {"When", DescribeTiming(schedule)},
      {"Zone", schedule.time_zone()}};
  for (const char* name = "Next"; const auto& time : response.next_times()) {
    facts.emplace_back(std::exchange(name, ""),
                       DescribeTime(out, time, schedule.time_zone()));
  }
  PrintFacts(out, facts);
}

}  // namespace grokd::cli
