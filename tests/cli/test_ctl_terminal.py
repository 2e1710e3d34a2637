"""What a person at a terminal sees."""

import json
import random
import re
import signal

import pytest
from grokctl import COLOR, emit

from harness import api
from harness.model import answer, shell, tool
from harness.paths import CAPTURES

CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
ATTACK = "A\x1b]0;title\x07\x1b[2J\x9b31m\x9d52;c;eA==\x9c\x1bPq\x1b\\\x1b(0\x1bc\x08\r\x0e\x7fZ"


def test_the_answer_shows_while_the_turn_runs(ctl, work):
    terminal = ctl.on_terminal("run", "await one; say First; await two; say ' second'; end")
    terminal.await_text(r"working · \d")
    (work / "one").touch()
    terminal.await_text("First")
    (work / "two").touch()
    assert terminal.finish() == 0
    summary = r"✓ succeeded · [\d.]+s · session [0-9a-f]{8}, turn 1"
    assert re.fullmatch(f"First second\n\n{summary}\n", terminal.screen)


def test_a_real_turn_shows_its_tools_and_usage(bare, real, model):
    bare.environment["GROKD_ADDRESS"] = real.socket
    model.script({"text": ["Looking."], **shell("seq 9; exit 3")}, answer("It is broken."))
    lines = bare.shown("run", "Why?").lines
    assert lines[:4] == ["Looking.", "", "$ seq 9; exit 3", "    … 4 more lines"]
    assert lines[8] == "    9" and lines[9].startswith("    ✗ exit 3")
    assert lines[-4] == "It is broken."
    assert "2.4k tokens in, 80 out" in lines[-2]
    assert bare.ok("run", "--continue", "Sure?") == "It is broken.\n"
    assert "Why?" in json.dumps(model.requests()[-1])


def test_a_coding_turn_shows_its_plan_and_edits_within_the_width(ctl):
    terminal = ctl.shown("run", f"cat {CAPTURES}/coding_turn.ndjson", columns=30)
    for line in "    [x] Fix add", "• search_replace calc.py", "    + return a + b":
        assert line in terminal.lines
    assert max(len(line) for line in terminal.lines if line.startswith(("$", "•", " "))) == 30


def test_reasoning_shows_only_when_asked_for(ctl):
    prompt = emit("thought", data="Hmm.") + "say Yes.; end"
    assert ctl.shown("run", prompt).lines[0] == "Yes."
    assert ctl.shown("run", "--thoughts", prompt).lines[:3] == ["Hmm.", "", "Yes."]


def test_ctrl_c_stops_the_turn(ctl, service):
    terminal = ctl.on_terminal("run", "-s", "s", "say Working; await never")
    terminal.await_text("Working")
    terminal.type("\x03")
    assert terminal.finish() == -signal.SIGINT
    assert "■ stopped" in terminal.screen
    assert service.Status(session_id="s").session.state == api.TURN_STATE_STOPPED


def test_a_second_ctrl_c_does_not_wait_for_a_service_that_is_gone(ctl, service):
    terminal = ctl.on_terminal("run", "say Working; await never")
    terminal.await_text("Working")
    service.kill()
    terminal.type("\x03")
    terminal.await_text("stopping")
    terminal.type("\x03")
    assert terminal.finish() == -signal.SIGINT
    assert "cannot stop" not in terminal.screen


@pytest.mark.parametrize("variable", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_color_can_be_turned_off(ctl, variable):
    assert COLOR.search(ctl.shown("run", "say hi; end").raw)
    ctl.environment |= variable
    for command in ["run", "say hi; end"], ["sessions"], ["status", "absent"]:
        assert "\x1b" not in ctl.shown(*command).raw


def test_a_table_lines_up_with_wide_characters(ctl, service):
    for name in "日本語", "sixsix":
        service.Run(prompt="end", session_id=name)
    heading, narrow, wide, _ = ctl.shown("sessions", columns=72).lines
    assert heading.index("STATE") == narrow.index("succeeded") == wide.index("succeeded") + 3
    assert len(narrow) == 72 and narrow.endswith("…")


def test_escape_sequences_are_dropped_whole_even_across_deltas(ctl):
    deltas = "".join(emit("text", data=character) for character in ATTACK + "\r\nB\x1b]open\nC")
    assert ctl.shown("run", "-s", "s", deltas + "end").lines[:3] == ["AZ", "B", "C"]
    assert ctl.ok("wait", "s") == "AZ\r\nB\nC\n"
    assert ctl.json("wait", "s")["result"].startswith(ATTACK)


def test_no_control_character_reaches_the_terminal_by_any_command(ctl, service, root):
    seeded = random.Random(5)
    noise = "".join(seeded.choices("\x1b\x1b[]P;0m\x07\x9b\x9d\x90\x85\x08\x7f\n aé", k=600))
    text = ATTACK + noise
    call = {"toolCallId": "1", "toolName": text, "rawInput": {"command": text}}
    output = [{"type": "content", "content": {"type": "text", "text": text}}]
    script = (
        "".join(emit("text", data=text[i : i + 7]) for i in range(0, len(text), 7))
        + emit("thought", data=text)
        + emit("tool_call", **call)
        + emit("tool_call_update", toolCallId="1", status="failed", content=output)
        + emit("tool_call", toolCallId="2", toolName="todo_write", kind="plan")
        + emit("plan", entries=[{"content": text, "status": "pending"}])
        + "printf 'raw \\033[2J \\233 \\302\\233\\n'; "
        + emit("error", message=text)
        + "exit 1 # \x1b[2J"
    )
    name, directory = "s\x9b2J", root / ATTACK
    directory.mkdir()
    ctl.environment["NO_COLOR"] = "1"
    commands = [
        ["run", "--thoughts", "-s", name, "-C", directory, "-l", f"k={ATTACK}", script],
        *([command, name] for command in ("status", "turns", "wait", "events")),
        ["events", name, "--view", "all"],
        ["sessions"],
        ["status", ATTACK],
        ["rpc", "call", "Status", json.dumps({"session_id": name})],
    ]
    for command in commands:
        for mode in [], ["--json"]:
            shown = ctl.shown(*mode, *command, columns=400).raw
            assert not CONTROL.search(shown), command
            assert "AZ" in shown or "\\u001b" in shown, command
    assert not CONTROL.search(ctl.shown("events").raw)
    assert ctl.json("status", name)["session"]["session_id"] == name


def test_a_change_of_only_the_final_newline_is_named(bare, real, model, work):
    bare.environment["GROKD_ADDRESS"] = real.socket
    (work / "last").write_text("a\nb")
    model.script(tool("write", file_path="last", content="a\nb\n"), answer("Done."))
    assert "    + (a final newline)" in bare.shown("run", "Go").lines
