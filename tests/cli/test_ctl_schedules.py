"""grokctl schedule, remind, timer, reminders and recap."""

import json
import re

import pytest

from harness.schedules import await_slot, create
from harness.service import eventually


def rows(text):
    return [line.split("\t") for line in text.splitlines()]


def test_a_task_through_its_life(ctl, work):
    ctl.ok("schedule", "add", "say hello; end", "--name", "greet", "-m", "m1", "--max-steps", "3")
    session = ctl.ok("schedule", "run", "greet").strip()
    assert ctl.ok("wait", session) == "hello\n"
    [(number, _, outcome, shown, _, summary)] = rows(ctl.ok("schedule", "runs", "greet"))
    assert (number, outcome, shown, summary) == ("1", "succeeded", session, "hello")

    task = ctl.json("schedule", "edit", "greet", "--every", "2H", "--deny", "Edit")["schedule"]
    assert (task["cwd"], task["model"], task["every"]) == (str(work), "m1", "2h")
    assert (task["options"]["max_steps"], task["options"]["deny"]) == (3, ["Edit"])

    ctl.ok("schedule", "pause", "greet")
    assert rows(ctl.ok("schedule", "list")) == [
        ["greet", "task", "paused", "every 2h", "", "succeeded", "say hello; end"]
    ]
    assert len(ctl.json("schedule", "resume", "greet")["next_times"]) == 5
    task = ctl.json("schedule", "edit", "greet", "--on-demand", "--clear", "model")["schedule"]
    assert (task["model"], "every" in task, "next_time" in task) == ("", False, False)

    assert ctl.ok("schedule", "rm", "greet") == "Deleted greet.\n"
    assert "no schedule" in ctl.refuses(3, "schedule", "show", "greet")


@pytest.mark.parametrize("zone", ["Asia/Tokyo", ":Asia/Tokyo", "/usr/share/zoneinfo/Asia/Tokyo"])
def test_the_zone_is_the_callers(ctl, zone):
    ctl.environment["TZ"] = zone
    times = ctl.ok("schedule", "next", "--cron", "0 9 * * *", "-n", "2").split()
    assert [time[10:] for time in times] == ["T09:00:00+09:00"] * 2
    assert ctl.json("schedule", "add", "end", "--at", "9am")["schedule"]["at"] == times[0]
    other = ctl.json("schedule", "add", "end", "--at", "9am", "--tz", "utc")
    assert other["next_times"][0].endswith("T09:00:00Z")


def test_add_shows_the_next_times_and_an_id_whose_start_will_do(ctl):
    add = ("schedule", "add", "end", "--cron", "0 9 * * mon", "--tz", "Asia/Tokyo")
    assert len(re.findall(r"Mon \S+ 09:00 JST", ctl.shown(*add).screen)) == 5
    piped = ctl(*add)
    assert piped.stderr.count("T09:00:00+09:00") == 5
    made = piped.stdout.strip()
    assert ctl.json("schedule", "show", made[:8].upper())["schedule"]["schedule_id"] == made


def test_a_task_in_a_session_works_in_the_sessions_directory(ctl, service, root):
    service.Run(session_id="s", cwd=str(root), prompt="end")
    assert ctl.json("schedule", "add", "end", "-s", "s")["schedule"]["cwd"] == str(root)


def test_mistakes_are_named(ctl):
    ctl.ok("schedule", "add", "end", "--name", "t")
    assert "only one of" in ctl.refuses(2, "schedule", "add", "x", "--at", "1h", "--every", "1h")
    assert "ambiguous" in ctl.refuses(2, "schedule", "add", "x", "--at", "03/04/2027")
    assert "say what to change" in ctl.refuses(2, "schedule", "edit", "t")
    assert "bare number" in ctl.refuses(2, "timer", "25")


def test_a_timer_can_be_waited_for_and_followed(ctl):
    follower = ctl.spawn("--json", "reminders", "--follow")
    assert ctl.ok("timer", "1s", "Tea", "--wait").endswith("  timer: Tea\n")
    assert json.loads(follower.stdout.readline())["text"] == "Tea"
    assert "timer: Tea" in ctl.ok("events")


def test_the_wait_for_a_timer_ends_when_it_is_deleted(ctl, service):
    waiter = ctl.spawn("timer", "1h", "--wait")
    [timer] = eventually(lambda: service.ListSchedules().schedules)
    ctl.ok("schedule", "rm", timer.schedule_id)
    assert waiter.communicate(timeout=30) == (
        "",
        "grokctl: the timer was deleted before it went off\n",
    )
    assert waiter.returncode == 1


def test_an_interval_can_be_a_word(ctl):
    ctl.ok("schedule", "add", "end", "--every", "Daily")
    assert rows(ctl.ok("schedule", "list"))[0][3] == "daily"


def test_reminders_shows_the_late_and_the_upcoming_as_text(ctl, service):
    ctl.ok("remind", "Rotate the key", "--every", "1d", "--name", "key")
    missed = create(service, kind="SCHEDULE_KIND_REMINDER", prompt="Call\x1b[2J back", at="2s")
    service.kill()
    await_slot(missed)
    service.start()
    service.await_event("", "reminder_due")

    late, upcoming = rows(ctl.ok("reminders"))

    assert late[:3] == [missed.schedule_id, "reminder", "fired late"]
    assert late[4].startswith("Call") and "\x1b" not in late[4]
    assert (upcoming[0], upcoming[2], upcoming[4]) == ("key", "upcoming", "Rotate the key")
    assert ctl.json("reminders", "--since", "0")["fired"] == []


def test_recap_tells_of_this_directory(ctl, service, work):
    ctl.ok("schedule", "add", "say Reviewed; end", "--name", "review")
    ctl.ok("wait", ctl.ok("schedule", "run", "review").strip())
    service.StartJob(cwd=str(work), command="echo built")
    service.Run(prompt="say elsewhere; end")

    screen = ctl.shown("recap").screen

    for pattern in ("1 turn", "succeeded.*Reviewed", "echo built", r"review\s+task\s+succeeded"):
        assert re.search(pattern, screen), screen
    assert "elsewhere" not in screen
    assert ctl.json("recap", "--since", "7d")["total_turns"] == 1
