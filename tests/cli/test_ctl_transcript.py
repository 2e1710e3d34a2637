"""Retractions, searches and background commands in a transcript."""

import pytest


@pytest.fixture
def ctl(bare, recorder):
    bare.environment["GROKD_ADDRESS"] = recorder.address
    return bare


def delta(text, **fields):
    return {"text_delta": {"text": text, **fields}}


def message(text, **fields):
    return {"message_complete": {"text": text, **fields}}


KEPT = [delta("Looking."), message("Looking.")]
RETRIED = [message("It is 1.2", retracted=True), delta("It is 1.3."), message("It is 1.3.")]


def test_text_that_is_retracted_after_it_was_printed_is_called_void(ctl, recorder):
    recorder.script_turn(delta("It is 1.2"), *RETRIED, result="It is 1.3.")
    lines = [line for line in ctl.shown("run", "Which?").lines if line]
    assert (lines[0], lines[2]) == ("It is 1.2", "It is 1.3.")
    assert lines[1].startswith("! Disregard the text above")


@pytest.mark.parametrize("deltas", [[], [delta("It is"), delta(" 1.2"), {"usage": {}}]])
def test_a_replay_leaves_retracted_text_out(ctl, recorder, deltas):
    recorder.script_turn(*KEPT, *deltas, *RETRIED, result="It is 1.3.", at_once=True)
    assert ctl.ok("events", "s").splitlines()[:3] == ["Looking.", "It is 1.3.", ""]


def test_a_subagents_retraction_spares_the_agents_text(ctl, recorder):
    void = [delta("Void", subagent_id="a"), message("Void", subagent_id="a", retracted=True)]
    recorder.script_turn(KEPT[0], *void, KEPT[1], at_once=True)
    assert ctl.ok("events", "s").splitlines()[:2] == ["Looking.", ""]


def test_a_search_shows_its_query_and_sources(ctl, recorder):
    search = {"query": "zlib release", "sources": ["https://a.example/", "https://b.example/"]}
    recorder.script_turn(
        {"tool_started": {"tool_call_id": "1", "name": "web_search"}},
        {"tool_finished": {"tool_call_id": "1", "search": search}},
    )
    assert ctl.shown("run", "Which?").lines[:4] == [
        "• web_search",
        "    searched for: zlib release",
        "    https://a.example/",
        "    https://b.example/",
    ]


def test_a_command_in_the_background_is_no_success_until_it_has_ended(ctl, recorder):
    call = {"tool_call_id": "1"}
    recorder.script_turn(
        {"tool_started": {**call, "kind": "execute", "input_json": '{"command": "make"}'}},
        {"tool_finished": {**call, "in_background": True, "duration": "15s"}},
        {"command_finished": {**call, "command": "make", "failed": True, "exit_code": 2}},
        {"command_finished": {"command": "ls", "exit_code": 0}},
    )
    assert ctl.ok("events", "s").splitlines()[:4] == [
        "$ make",
        "    … running in the background",
        "✗ exit 2 in the background: make",
        "✓ done in the background: ls",
    ]


def test_a_terminal_gets_a_notice_of_lost_work_once_and_as_a_complaint(ctl, recorder):
    notice = {"kind": "NOTICE_KIND_BACKGROUND_KILLED", "message": "ended npm start"}
    recorder.script_turn({"turn": 0, "notice": notice})
    assert [line for line in ctl.shown("run", "Go").lines if "npm" in line] == [
        "grokctl: ended npm start"
    ]
