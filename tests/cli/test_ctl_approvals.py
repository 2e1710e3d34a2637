"""--ask, --keep-warm and approve, with the real CLI."""

import signal

import pytest
from grokctl import GROKCTL

from harness.model import answer, shell


@pytest.fixture
def ctl(bare, real):
    bare.environment["GROKD_ADDRESS"] = real.socket
    return bare


def test_run_asks_on_the_terminal_until_it_gets_an_answer(ctl, model, work):
    model.script(shell("echo 1 > one # \x9dhidden\x9c"), shell("echo 2 > two"))
    terminal = ctl.on_terminal("run", "--ask", "Go")
    terminal.await_text(r"\? run_terminal_command .*one # .u009dhidden.*\n.*Allow\?")
    terminal.type("perhaps\n")
    terminal.await_text(r"perhaps\n.*Allow\?")
    terminal.type(" Yes \n")
    terminal.await_text(r"two.*\n.*Allow\?")
    terminal.type("n\n")

    assert terminal.finish() == 1
    assert [file.name for file in work.iterdir()] == ["one"]


def test_it_asks_when_its_output_is_redirected_and_a_grant_holds(ctl, model, work):
    model.script(shell("echo 1 >> one"), shell("echo 1 >> one"), answer("Done."))
    terminal = ctl.on_terminal("-c", 'echo Go | "$0" run --ask - > out', GROKCTL, program="sh")
    terminal.await_text(r"Allow\?")
    terminal.type("a\n")

    assert terminal.finish() == 0
    assert (work / "out").read_text() == "Done.\n" and (work / "one").read_text() == "1\n1\n"


def test_ctrl_c_at_the_question_stops_the_turn(ctl, model, work):
    model.script(shell("echo 1 > one"))
    terminal = ctl.on_terminal("run", "--ask", "Go")
    terminal.await_text(r"Allow\?")
    terminal.type("\x03")

    assert terminal.finish() == -signal.SIGINT
    assert "■ stopped" in terminal.screen and list(work.iterdir()) == []


def test_without_a_terminal_another_command_answers(ctl, real, model, work):
    assert "needs a terminal" in ctl("run", "--ask", "Go", start_new_session=True).stderr
    model.script(shell("echo 1 > one"), answer("Done."))
    ctl.ok("start", "-s", "s", "--ask", "--keep-warm", "10m", "Go")
    real.await_event("s", "approval_requested")
    assert "1.1 run_terminal_command" in ctl.ok("status", "s")

    ctl.ok("approve", "s", "1.1")

    assert ctl.ok("wait", "s") == "Done.\n" and (work / "one").exists()
    assert "no longer waits" in ctl("approve", "s", "1.1").stderr
    assert real.Status(session_id="s").warm
