"""The checker passes a real history, and catches each way of doctoring it."""

import copy

import grpc
import pytest

from harness import api
from harness.schedules import await_run
from robustness.checker import RULES, STALL_BUDGET_BYTES, Guarantee, check
from robustness.history import FEED, Script, Stall, TurnId
from robustness.job_rules import JOB_RULES
from robustness.recorder import Recorder, line, tool_call

DOCTORS = {}


def caught_by(rule):
    return lambda doctor: DOCTORS.setdefault(doctor, rule)


def first(events, kind, turn=1):
    return next(e for e in events if e.HasField(kind) and e.turn == turn)


@caught_by("accepted_turns_are_kept")
def lose_an_accepted_turn(history):
    history.logs["s"] = [event for event in history.logs["s"] if event.turn != 2]


@caught_by("accepted_turns_are_kept")
def give_a_turns_number_to_another_request(history):
    history.accepted.append(("bad", TurnId("s", 1)))


@caught_by("reported_endings_are_kept")
def change_an_ending_after_it_was_reported(history):
    history.endings[0].stop_reason = api.STOP_REASON_INTERRUPTED


@caught_by("shown_events_are_kept")
def lose_an_event_that_was_shown(history):
    history.logs["s"].pop()


@caught_by("shown_events_are_kept")
def change_an_event_that_was_shown(history):
    first(history.logs["s"], "text_delta").text_delta.text = "other"


@caught_by("events_count_from_one")
def leave_a_gap_in_a_log(history):
    del history.logs["s"][3]


@caught_by("events_count_from_one")
def repeat_an_event_to_a_subscriber(history):
    _, seen = history.views[0]
    seen.insert(3, seen[3])


@caught_by("the_feed_agrees_with_the_sessions")
def keep_an_ending_from_the_feed(history):
    feed = history.logs[FEED]
    feed.remove([event for event in feed if event.HasField("turn_finished")][-1])


@caught_by("turns_start_in_order")
def jump_the_queue(history):
    for event in history.logs["s"]:
        event.turn = 3 - event.turn


@caught_by("lines_are_as_written")
def repair_invalid_utf8(history):
    first(history.logs["s"], "raw_bytes").raw = "\ufffd"


@caught_by("lines_are_as_written")
def drop_the_last_line(history):
    history.scripts["good"].lines.append(b"more")


@caught_by("each_turn_ends_once_and_last")
def end_twice(history):
    history.logs["s"].append(history.logs["s"][-1])


@caught_by("each_turn_ends_once_and_last")
def never_end(history):
    history.logs["s"].pop()


@caught_by("each_turn_ends_once_and_last")
def speak_after_the_ending(history):
    history.logs["s"].append(first(history.logs["s"], "text_delta"))


@caught_by("each_tool_ends_once")
def leave_a_tool_open(history):
    history.logs["s"].remove(first(history.logs["s"], "tool_finished"))


@caught_by("nothing_runs_twice")
def rerun_a_turn(history):
    history.launched.append("good")


@caught_by("nothing_runs_twice")
def give_a_retry_its_own_turn(history):
    history.outcomes()["s", 2].request_id = "good"


@caught_by("success_is_earned")
def call_a_failure_a_success(history):
    history.outcomes()["s", 2].state = api.TURN_STATE_SUCCEEDED


@caught_by("success_is_earned")
def call_a_killed_turn_a_success(history):
    history.completed.remove("good")


@caught_by("success_is_earned")
def put_narration_in_the_result(history):
    history.outcomes()["s", 1].result = "Looking.Found."


@caught_by("what_stop_claims_was_stopped")
def claim_to_have_stopped_a_success(history):
    history.stopped.append(TurnId("s", 1))


@caught_by("turns_do_not_overlap")
def start_a_turn_during_another(history):
    history.logs["s"].insert(1, first(history.logs["s"], "turn_started", turn=2))


@caught_by("processes_do_not_overlap")
def start_a_process_beside_another(history):
    history.overlapped.append("bad")


@caught_by("no_process_outlives_its_work")
def leave_an_orphan(history):
    history.survived.append("good")


@caught_by("a_restart_ends_no_turn")
def interrupt_a_turn(history):
    history.outcomes()["s", 2].stop_reason = api.STOP_REASON_INTERRUPTED


@caught_by("a_restart_ends_no_turn")
def fail_a_turn_that_was_to_succeed(history):
    history.outcomes()["s", 1].state = api.TURN_STATE_FAILED


@caught_by("a_restart_ends_no_turn")
def blame_the_store_with_only_interruptions_excused(history):
    history.excused = {api.STOP_REASON_INTERRUPTED}
    history.outcomes()["s", 2].error.kind = api.ERROR_KIND_SERVICE


@caught_by("lines_are_as_written")
def store_a_line_twice(history):
    history.logs["s"].insert(3, first(history.logs["s"], "raw"))


@caught_by("lines_are_as_written")
def lose_what_the_model_said_through_the_real_cli(history):
    history.scripts["good"] = Script(None, "Found.", text="Looking.Thinking.Found.")


@caught_by("each_line_is_translated_once")
def repeat_a_delta(history):
    again = copy.deepcopy(first(history.logs["s"], "text_delta"))
    again.ClearField("line")
    history.logs["s"].insert(3, again)


@caught_by("each_line_is_translated_once")
def complete_a_message_without_its_beginning(history):
    first(history.logs["s"], "message_complete").message_complete.text = "ing."


@caught_by("each_line_is_translated_once")
def lose_a_usage(history):
    first(history.logs["s"], "usage").ClearField("usage")


@caught_by("each_line_is_translated_once")
def lose_a_tool_call(history):
    first(history.logs["s"], "tool_started").ClearField("tool_started")


@caught_by("each_command_runs_once")
def run_a_command_twice(history):
    history.ran.append("asking.first")


@caught_by("each_command_runs_once")
def skip_a_command(history):
    history.ran.remove("asking.last")


@caught_by("each_command_runs_once")
def run_a_command_that_was_denied(history):
    history.ran += history.scripts["asking"].denied


@caught_by("each_approval_is_asked_once")
def ask_again_under_another_id(history):
    again = copy.deepcopy(first(history.logs["a"], "approval_requested"))
    again.approval_requested.approval_id = "1.9"
    history.logs["a"].insert(-1, again)


@caught_by("each_approval_is_asked_once")
def announce_an_approval_twice(history):
    history.logs[FEED] += 2 * [first(history.logs["a"], "approval_requested")]


@caught_by("decisions_are_kept")
def change_a_decision(history):
    first(history.logs["a"], "approval_resolved").approval_resolved.decision = api.DECISION_DENY


@caught_by("a_stall_is_cheap_and_delays_no_one")
def queue_events_for_a_stalled_subscriber(history):
    history.stalls.append(Stall(memory_growth_bytes=STALL_BUDGET_BYTES + 1, others_finished=True))


@caught_by("a_stall_is_cheap_and_delays_no_one")
def wait_for_a_stalled_subscriber(history):
    history.stalls.append(Stall(memory_growth_bytes=0, others_finished=False))


@caught_by("strangers_are_refused")
def let_a_stranger_in(history):
    history.strangers.append(grpc.StatusCode.OK)


@caught_by("each_slot_is_recorded_once")
def lose_a_slot(history):
    history.timetables[0].runs.pop(0)


@caught_by("each_slot_is_recorded_once")
def run_a_slot_twice(history):
    history.timetables[0].runs.append(history.timetables[0].runs[-1])


@caught_by("each_run_ends_as_its_one_turn_did")
def start_a_scheduled_turn_off_the_record(history):
    history.timetables[0].runs.clear()


@caught_by("each_run_ends_as_its_one_turn_did")
def leave_a_run_open(history):
    history.timetables[0].runs[0].ClearField("end_time")


@pytest.fixture
def history(launch):
    recorder = Recorder(launch(listen="127.0.0.1:0"))
    steps = [
        line("text", data="Looking."),
        line("usage", usage={}),
        tool_call("call"),
        line("tool_call_update", toolCallId="call", status="completed"),
        b"\xff",
        line("text", data="Found."),
    ]
    await_run(recorder.service, recorder.schedule([], interval_ms=1000), api.RUN_STATE_SUCCEEDED)
    recorder.see_through(recorder.start(recorder.asking_request("a", "asking", pause=0)))
    recorder.run(recorder.request("s", "good", steps, "Found."))
    recorder.run(recorder.request("s", "bad", [], None, last_line=b"no end"))
    recorder.subscribe("s")()
    recorder.knock()
    return recorder.finish()


def test_a_true_history_passes_and_each_doctored_one_is_caught(history):
    assert check(history) == []
    for doctor, rule in DOCTORS.items():
        doctored = copy.deepcopy(history)
        doctor(doctored)
        assert rule in {breach.rule for breach in check(doctored)}, doctor.__name__


def test_every_guarantee_has_a_rule_and_every_rule_a_doctored_history():
    assert {guarantee for guarantee, _ in [*RULES, *JOB_RULES]} == set(Guarantee)
    assert {rule.__name__ for _, rule in RULES} == set(DOCTORS.values())


def test_the_recorder_sees_a_process_that_a_service_would_have_left(service):
    recorder = Recorder(service)
    steps = [line("text", data="up"), "sleep 300"]
    recorder.start(recorder.request("s", "first", steps, None))
    service.await_event("s", "text_delta")
    # To the service this is another session, but its process takes the lock of "s".
    recorder.run(recorder.request("s", "second", [], "") | {"session_id": "other"})

    assert recorder.is_alive("first")
    recorder.stop("s")
    assert not recorder.is_alive("first")
    assert recorder.finish().overlapped == ["second"]
