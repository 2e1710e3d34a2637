// grokctl remind, timer and reminders.

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <iterator>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/schedule_options.h"
#include "clients/cli/context.h"
#include "clients/cli/ids.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/options.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/json.h"
#include "clients/cli/output/schedule_text.h"
#include "service/base/status_macros.h"
#include "service/base/times.h"

namespace grokd::cli {
namespace {

constexpr std::chrono::seconds kTimerCheckInterval(1);

EventStream OpenFeed(const Client& client, v1::Until until) {
  v1::EventsRequest request;
  request.set_until(until);
  return client.Events(request, CatchInterrupt());
}

void Announce(Context& context, const v1::ReminderDue& due) {
  if (context.json()) {
    context.PrintJson(due);
    return;
  }
  context.out().Print(DescribeTime(context.out(), due.due_time()) + "  ",
                      Style::kDim);
  context.out().Line(DescribeReminder(due), Style::kBold);
}

std::optional<v1::ReminderDue> FindDue(EventStream& feed,
                                       const std::string& schedule_id) {
  for (const v1::Event& event : feed) {
    if (event.reminder_due().schedule_id() == schedule_id)
      return event.reminder_due();
  }
  return std::nullopt;
}

// Returns true once the schedule is gone, or false once `stop` is set. It has
// to ask, as the feed does not tell of deleted schedules.
bool AwaitDeletion(const Client& client, const std::string& schedule_id,
                   const std::stop_token& stop) {
  v1::ScheduleRequest request;
  request.set_schedule_id(schedule_id);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  while (!stop.stop_requested()) {
    const auto found =
        client.Call(&ScheduleStub::GetSchedule, request, {.stop = stop});
    if (absl::IsNotFound(found.status())) return true;
    never.wait_for(lock, stop, kTimerCheckInterval, [] { return false; });
  }
  return false;
}

// Nothing if the timer is deleted before it goes off.
absl::StatusOr<std::optional<v1::ReminderDue>> AwaitTimer(
    const Client& client, const std::string& schedule_id) {
  const std::stop_token interrupt = CatchInterrupt();
  std::stop_source end_feed;
  const std::stop_callback on_interrupt(interrupt,
                                        [&] { end_feed.request_stop(); });
  const std::jthread watcher([&](const std::stop_token& stop) {
    if (AwaitDeletion(client, schedule_id, stop)) end_feed.request_stop();
  });
  v1::EventsRequest request;
  request.set_until(v1::UNTIL_FOREVER);
  EventStream feed = client.Events(request, end_feed.get_token());
  if (auto due = FindDue(feed, schedule_id)) return due;
  if (interrupt.stop_requested() || !end_feed.stop_requested()) {
    RETURN_IF_ERROR(feed.status());
  }
  // It may have gone off just before it was deleted.
  request.set_after(feed.cursor());
  request.set_until(v1::UNTIL_NOW);
  EventStream rest = client.Events(request, interrupt);
  std::optional<v1::ReminderDue> due = FindDue(rest, schedule_id);
  RETURN_IF_ERROR(rest.status());
  return due;
}

class Remind final : public Action {
 public:
  std::vector<Option> Options() override {
    std::vector<Option> options = {
        Required(Text("TEXT", "", *reminder_.mutable_prompt(), "What to say")),
        Text("--name", "NAME", *reminder_.mutable_schedule_id(),
             "What to call it")};
    std::ranges::move(timing_.Options(), std::back_inserter(options));
    std::ranges::move(place_.Options(), std::back_inserter(options));
    return options;
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    reminder_.set_kind(v1::SCHEDULE_KIND_REMINDER);
    RETURN_IF_ERROR(timing_.WriteTo(reminder_));
    RETURN_IF_ERROR(place_.WriteTo(client, reminder_, /*is_new=*/true));
    ASSIGN_OR_RETURN(const auto made, CreateSchedule(client, reminder_));
    Confirm(context, made);
    return Exit::kOk;
  }

 private:
  v1::Schedule reminder_;
  TimingOptions timing_;
  PlaceOptions place_;
};

class Timer final : public Action {
 public:
  std::vector<Option> Options() override {
    return {Required(
                Text("WHEN", "", *timer_.mutable_at(), "Such as 25m or 18:30")),
            Text("TEXT", "", *timer_.mutable_prompt(), "What to say"),
            Switch("-w,--wait", waits_, "Return when it goes off")};
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    timer_.set_kind(v1::SCHEDULE_KIND_TIMER);
    RETURN_IF_ERROR(PlaceOptions().WriteTo(client, timer_, /*is_new=*/true));
    ASSIGN_OR_RETURN(const auto made, CreateSchedule(client, timer_));
    if (!waits_ || context.is_interactive()) Confirm(context, made);
    if (!waits_) return Exit::kOk;
    context.out().Flush();
    ASSIGN_OR_RETURN(const std::optional<v1::ReminderDue> due,
                     AwaitTimer(client, made.schedule().schedule_id()));
    if (!due) {
      context.Complain("the timer was deleted before it went off");
      return Exit::kFailed;
    }
    Announce(context, *due);
    return Exit::kOk;
  }

 private:
  v1::Schedule timer_;
  bool waits_ = false;
};

class ShowReminders final : public Action {
 public:
  std::vector<Option> Options() override {
    return {Duration("--since", period_, "How far to look back (24h)"),
            Switch("-f,--follow", follows_,
                   "Show only those that go off, and wait for more")};
  }

  absl::StatusOr<Exit> Run(Context& context) override {
    ASSIGN_OR_RETURN(const Client client, context.Connect());
    const absl::Time since = absl::Now() - period_;
    EventStream feed =
        OpenFeed(client, follows_ ? v1::UNTIL_FOREVER : v1::UNTIL_NOW);
    for (const v1::Event& event : feed) {
      if (!event.has_reminder_due() || FromProto(event.time()) < since)
        continue;
      if (follows_) {
        Announce(context, event.reminder_due());
        if (!context.out().Flush()) break;
      } else {
        fired_.push_back(event.reminder_due());
      }
    }
    RETURN_IF_ERROR(feed.status());
    if (follows_) return Exit::kOk;
    RETURN_IF_ERROR(FindUpcoming(client));
    if (context.json()) {
      context.out().Line(JsonObject({{"fired", ToJsonArray(fired_)},
                                     {"upcoming", ToJsonArray(upcoming_)}}));
    } else {
      Print(context.out());
    }
    return Exit::kOk;
  }

 private:
  template <typename Message>
  static std::string ToJsonArray(const std::vector<Message>& messages) {
    std::vector<std::string> elements;
    std::ranges::transform(messages, std::back_inserter(elements), ToJson);
    return JsonArray(elements);
  }

  absl::Status FindUpcoming(const Client& client) {
    v1::ListSchedulesRequest request;
    request.set_state(v1::SCHEDULE_STATE_ACTIVE);
    for (const auto kind :
         {v1::SCHEDULE_KIND_REMINDER, v1::SCHEDULE_KIND_TIMER}) {
      request.set_kind(kind);
      ASSIGN_OR_RETURN(const auto found, ListSchedules(client, request));
      std::ranges::copy(found.schedules(), std::back_inserter(upcoming_));
    }
    std::ranges::sort(upcoming_, {}, [](const v1::Schedule& schedule) {
      return FromProto(schedule.next_time());
    });
    return absl::OkStatus();
  }

  void Print(Output& out) const {
    const auto shown = [&](const std::string& id) {
      return out.is_terminal() ? ShortId(id) : id;
    };
    std::vector<Row> rows;
    rows.reserve(fired_.size() + upcoming_.size());
    for (const v1::ReminderDue& due : fired_) {
      rows.push_back({shown(due.schedule_id()), EnumName(due.kind()),
                      due.late() ? Cell("fired late", Style::kYellow)
                                 : Cell("fired", Style::kGreen),
                      DescribeTime(out, due.due_time()), due.text()});
    }
    for (const v1::Schedule& next : upcoming_) {
      rows.push_back({shown(next.schedule_id()), EnumName(next.kind()),
                      Cell("upcoming"), DescribeTime(out, next.next_time()),
                      next.prompt()});
    }
    if (rows.empty() && out.is_terminal()) {
      out.Line("No reminders or timers.");
    } else {
      PrintTable(out, {"SCHEDULE", "KIND", "STATE", "DUE", "TEXT"},
                 std::move(rows));
    }
  }

  absl::Duration period_ = absl::Hours(24);
  bool follows_ = false;
  std::vector<v1::ReminderDue> fired_;
  std::vector<v1::Schedule> upcoming_;
};

}  // namespace

std::vector<Command> ReminderCommands() {
  return {{"remind",
           "Set a reminder, which runs no agent",
           {"grokctl remind \"Rotate the key\" --at 'friday 9am'",
            "grokctl remind \"Stand up\" --every 45m"},
           Make<Remind>},
          {"timer",
           "Set a timer",
           {"grokctl timer 25m", "grokctl timer 3m Tea --wait"},
           Make<Timer>},
          {"reminders",
           "Show the reminders and timers that went off, or will",
           {"grokctl reminders", "grokctl reminders --follow --since 0"},
           Make<ShowReminders>}};
}

}  // namespace grokd::cli
