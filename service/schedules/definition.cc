#include "service/schedules/definition.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/util/field_mask_util.h"
#include "service/base/errors.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/times.h"
#include "service/schedules/timing.h"
#include "service/schedules/words.h"
#include "service/terms/resolve.h"

namespace grokd::schedules {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::util::FieldMaskUtil;

constexpr size_t kMaxScheduleBytes = 1 << 20;
constexpr size_t kMaxReminderBytes = 4 << 10;

bool IsEditable(const FieldDescriptor& field) {
  return field.number() == v1::Schedule::kGoalFieldNumber ||
         (field.number() >= v1::Schedule::kPromptFieldNumber &&
          field.number() <= v1::Schedule::kMaxFailuresFieldNumber);
}

absl::Status CheckTaskOptions(const v1::RunRequest& options) {
  const absl::string_view misplaced =
      terms::FindMisplaced(options, terms::kInSchedules);
  if (misplaced.empty()) return absl::OkStatus();
  if (misplaced == "secrets") {
    return InvalidField("options",
                        "cannot have secrets, since a schedule is stored");
  }
  const bool is_in_schedule = v1::Schedule::descriptor()->FindFieldByName(
                                  std::string(misplaced)) != nullptr;
  return InvalidField(
      "options",
      absl::StrCat("cannot have ", misplaced,
                   is_in_schedule ? "; set that in the schedule itself"
                                  : ", which is about one call"));
}

absl::Status CheckReminder(const v1::Schedule& schedule) {
  const bool is_timer = schedule.kind() == v1::SCHEDULE_KIND_TIMER;
  if (!schedule.model().empty() || schedule.options().ByteSizeLong() > 0) {
    return InvalidField(schedule.model().empty() ? "options" : "model",
                        "is for tasks; a reminder or timer runs no agent");
  }
  if (schedule.has_goal()) return InvalidField("goal", "is for tasks");
  if (is_timer && !schedule.has_at()) {
    return InvalidField("at", "is needed, as a timer fires once");
  }
  if (schedule.when_case() == v1::Schedule::WHEN_NOT_SET) {
    return InvalidField("at", "or cron or every is needed for a reminder");
  }
  if (!is_timer && SkipSpace(schedule.prompt()).empty()) {
    return InvalidField("prompt", "is empty; give the reminder's text");
  }
  if (schedule.prompt().size() > kMaxReminderBytes) {
    return InvalidField("prompt", "is over a reminder's limit of 4 KiB");
  }
  return absl::OkStatus();
}

bool HasSameTiming(const v1::Schedule& a, const v1::Schedule& b) {
  return a.when_case() == b.when_case() && a.cron() == b.cron() &&
         a.every() == b.every() && a.at() == b.at() &&
         (!a.has_cron() || a.time_zone() == b.time_zone());
}

}  // namespace

absl::Status Edit(v1::Schedule& schedule, const v1::Schedule& changes,
                  google::protobuf::FieldMask mask) {
  std::vector<const FieldDescriptor*> fields;
  for (const std::string& path : mask.paths()) {
    if (!FieldMaskUtil::GetFieldDescriptors(v1::Schedule::descriptor(), path,
                                            &fields) ||
        fields.empty() || !IsEditable(*fields.front())) {
      return Refuse("update_mask", path, "is not a field that can be changed");
    }
  }
  if (mask.paths().empty()) {
    v1::Schedule::GetReflection()->ListFields(changes, &fields);
    for (const FieldDescriptor* field : fields) {
      if (IsEditable(*field)) mask.add_paths(std::string(field->name()));
    }
  }
  FieldMaskUtil::MergeOptions options;
  options.set_replace_message_fields(true);
  options.set_replace_repeated_fields(true);
  FieldMaskUtil::MergeMessageTo(changes, mask, options, &schedule);
  return absl::OkStatus();
}

absl::Status CheckShape(const v1::Schedule& schedule) {
  if (schedule.ByteSizeLong() > kMaxScheduleBytes) {
    return InvalidField("schedule", "is over the limit of 1 MiB");
  }
  return IsTask(schedule) ? CheckTaskOptions(schedule.options())
                          : CheckReminder(schedule);
}

absl::Status Plan(v1::Schedule& schedule, const v1::Schedule& before,
                  absl::Time now) {
  ASSIGN_OR_RETURN(const Timing timing, Timing::Of(schedule, now));
  schedule.set_time_zone(timing.zone().name());
  if (schedule.has_cron()) schedule.set_cron(Tidy(schedule.cron()));
  if (schedule.has_every()) schedule.set_every(Tidy(schedule.every()));
  if (const auto moment = timing.moment();
      moment && schedule.at() != before.at()) {
    schedule.set_at(absl::FormatTime(*moment, timing.zone()));
  }
  if (HasSameTiming(schedule, before)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::optional<absl::Time> first, timing.First(now));
  if (schedule.state() != v1::SCHEDULE_STATE_PAUSED) {
    SetNextSlot(schedule, first);
  }
  return absl::OkStatus();
}

void SetNextSlot(v1::Schedule& schedule, std::optional<absl::Time> slot) {
  const bool is_on_demand = schedule.when_case() == v1::Schedule::WHEN_NOT_SET;
  schedule.set_state(slot || is_on_demand ? v1::SCHEDULE_STATE_ACTIVE
                                          : v1::SCHEDULE_STATE_DONE);
  schedule.clear_next_time();
  if (slot) *schedule.mutable_next_time() = ToProto(*slot);
}

v1::RunRequest ToRequest(const v1::Schedule& schedule) {
  v1::RunRequest request = schedule.options();
  request.set_prompt(schedule.prompt());
  request.set_cwd(schedule.cwd());
  request.set_session_id(schedule.session_id());
  request.set_model(schedule.model());
  if (schedule.session_id().empty()) {
    (*request.mutable_labels())["schedule"] = schedule.schedule_id();
  }
  return request;
}

v1::SetGoalRequest ToGoalRequest(const v1::Schedule& schedule) {
  v1::SetGoalRequest request;
  request.set_session_id(schedule.session_id());
  request.set_cwd(schedule.cwd());
  request.set_objective(schedule.prompt());
  request.set_check_command(schedule.goal().check_command());
  *request.mutable_limits() = schedule.goal().limits();
  v1::RunRequest& options = *request.mutable_options();
  options = ToRequest(schedule);
  options.clear_session_id();
  options.clear_cwd();
  options.clear_prompt();
  return request;
}

}  // namespace grokd::schedules
