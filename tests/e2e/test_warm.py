"""The life of a warm process, with the real CLI. For its turns, see `both_ways`."""

import json
import os
import signal
from itertools import takewhile
from pathlib import Path

import pytest
from grpc import StatusCode

from harness import api
from harness.agent import processes_in, run_tools, succeeded
from harness.client import refused
from harness.model import answer, shell, tool
from harness.paths import MCP_SERVER, NPM_LAUNCHER, REAL_CLI
from harness.service import eventually


@pytest.fixture
def warm(real, work):
    """Runs a turn that keeps the session "s" warm."""
    defaults = {"prompt": "Go", "session_id": "s", "cwd": str(work), "keep_warm": "600s"}
    return lambda **fields: succeeded(real.Run(**defaults | fields))


def pid_of_cli(service):
    """The only relay's descendant that is the CLI."""
    [pid_file] = service.data_dir.glob("relays/*/pid")
    pids = [int(pid_file.read_text())]
    while Path(f"/proc/{(pid := pids.pop(0))}/comm").read_text() != "grok\n":
        pids += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return pid


def launches(service, session_id="s"):
    """How many processes the session's warm turns have started."""
    lines = [event.raw for event in service.events(session_id, view="EVENT_VIEW_RAW")]
    return sum("agentCapabilities" in line for line in lines)


def is_warm(service, session_id="s"):
    return service.Status(session_id=session_id).warm


def notices(service, turn):
    return [n.kind for n in service.events(turn.session_id, "notice", after=turn.cursor)]


@pytest.mark.parametrize(
    ("grok", "access"),
    [(REAL_CLI, "ACCESS_FULL"), (NPM_LAUNCHER, "ACCESS_FULL"), (REAL_CLI, "ACCESS_WORKSPACE")],
    ids=["plain", "behind the npm launcher", "in the sandbox"],
)
def test_one_process_serves_turn_after_turn(launch_real, model, work, grok, access):
    service = launch_real(grok=grok)
    fields = {"session_id": "s", "cwd": str(work), "access": access, "keep_warm": "600s"}
    for n in range(3):
        (ran,) = run_tools(service, model, shell(f"echo {n} >> count; cat count"), **fields)

    assert (ran.output, launches(service), is_warm(service)) == ("0\n1\n2\n", 1, True)
    assert {e.line_format for e in service.events("s", "turn_started")} == {api.LINE_FORMAT_ACP}
    raw = service.events("s", view="EVENT_VIEW_RAW")
    assert {json.loads(event.raw)["jsonrpc"] for event in raw} == {"2.0"}
    service.restart()
    assert processes_in(work) == [] and not is_warm(service)


def test_the_first_process_is_kept_when_the_cli_is_slow_to_unpack(launch_real, root):
    slow = root / "slow-grok"
    slow.write_text(f'#!/bin/sh\nmkdir {root}/unpacked 2>&- && sleep 3.2\nexec {REAL_CLI} "$@"\n')
    slow.chmod(0o755)
    service = launch_real(grok=slow)

    first, second = (service.Run(prompt="Go", session_id="s", keep_warm="600s") for _ in range(2))

    assert first.cli_version == second.cli_version != "" and launches(service) == 1


def test_a_session_moves_between_warm_and_headless_with_its_history(real, model, warm, work):
    for n, keep_warm in enumerate(["600s", "600s", "0s", "600s", "0s"]):
        model.script(answer(f"answer {n}"))
        assert warm(prompt=f"prompt {n}", keep_warm=keep_warm).result == f"answer {n}"
        assert processes_in(work).count("grok") == is_warm(real) == (keep_warm != "0s")

    assert all(f"prompt {n}" in model.heard() and f"answer {n}" in model.heard() for n in range(4))
    assert model.heard().count("<runtime_context>") == 1


def test_the_context_is_heard_once_if_the_process_has_yet_to_save_the_first_prompt(
    warm, model, root
):
    """A stopped turn ends before the CLI has saved its prompt. Here it never does."""
    thread = warm().grok_thread_id
    (history,) = root.glob(f"home/**/{thread}/chat_history.jsonl")
    eventually(lambda: '"type":"assistant"' in history.read_text())
    lines = history.read_text().splitlines(keepends=True)
    history.write_text("".join(takewhile(lambda line: "prompt_index" not in line, lines)))

    warm(prompt="Again")

    assert model.heard().count("<runtime_context>") == 1


def test_a_process_goes_when_its_time_is_up(real, warm, work):
    warm(keep_warm="0.05s")
    eventually(lambda: processes_in(work) == [])
    assert not is_warm(real)


def test_the_process_that_has_been_idle_longest_goes_first(launch_real, work):
    service = launch_real(max_warm_sessions=2)
    for name in "abac":
        succeeded(service.Run(prompt="Go", session_id=name, cwd=str(work), keep_warm="600s"))

    assert [is_warm(service, name) for name in "abc"] == [True, False, True]
    eventually(lambda: processes_in(work).count("grok") == 2)


def test_a_process_that_died_is_replaced(real, model, warm):
    model.script(answer("Hello, Ada."))
    warm(prompt="My name is Ada")
    pid = pid_of_cli(real)
    assert b"stdio" in Path(f"/proc/{pid}/cmdline").read_bytes()
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_warm(real))

    warm()

    assert launches(real) == 2 and "Hello, Ada." in model.heard()


def test_stop_keeps_the_process_and_ends_its_tool(real, model, warm, work):
    warm()
    model.script(shell("echo begun; sleep 300"), answer("Back."))
    real.Start(prompt="Take your time", session_id="s", keep_warm="600s")
    real.await_event("s", "tool_output")

    assert real.Stop(session_id="s").stopped

    assert "sleep" not in processes_in(work)
    assert warm().result == "Back." and launches(real) == 1


def test_stop_kills_a_process_that_does_not_answer(real, model, work):
    model.script(shell("touch begun; sleep 300"))
    real.Start(prompt="Go", session_id="s", cwd=str(work), keep_warm="600s")
    eventually((work / "begun").exists)
    os.kill(pid_of_cli(real), signal.SIGSTOP)

    assert real.Stop(session_id="s").stopped

    assert processes_in(work) == [] and not is_warm(real)


@pytest.mark.parametrize(
    "change",
    [
        {"model": "scripted-b"},
        {"access": "ACCESS_FULL"},
        {"limits": {"processes": 99}},
        {"network": {"mode": "NETWORK_MODE_NONE"}},
    ],
)
def test_a_change_of_terms_gets_another_process(real, model, warm, change):
    warm(prompt="My name is Ada")
    warm(**change)
    warm()

    assert launches(real) == 2 and "My name is Ada" in model.heard()
    assert model.requests()[-1]["model"] == change.get("model", "scripted")


def test_a_process_that_approved_everything_does_not_serve_a_turn_that_may_not(
    real, model, warm, work
):
    warm()
    model.script(shell("echo x > f"))

    turn = real.Run(prompt="Go", session_id="s", keep_warm="600s", always_approve=False)

    assert turn.stop_reason == api.STOP_REASON_NEEDS_APPROVAL and not (work / "f").exists()


@pytest.mark.parametrize(
    "option",
    [
        {"access": "ACCESS_READ_ONLY"},
        {"deny": ["Bash"]},
        {"allow": ["Edit"]},
        {"max_steps": 5},
        {"reasoning_effort": "REASONING_EFFORT_LOW", "model": "scripted-reasoning"},
        {"mcp_servers": {"echo": {"command": "python3", "args": [str(MCP_SERVER)]}}},
        {"prompt": "/context", "allow_slash_command": True},
    ],
    ids=lambda option: next(iter(option)),
)
def test_every_option_runs_warm_and_can_ask(real, warm, option):
    warm()

    turns = [warm(**option), warm(ask_approval=True, **option)]

    assert [turn.line_format for turn in turns] == [api.LINE_FORMAT_ACP] * 2
    assert [notices(real, turn) for turn in turns] == [[], []]


def test_a_fork_a_deletion_and_ctrl_c_each_end_the_process(real, model, warm, work):
    warm(prompt="Shared past")
    real.ForkSession(session_id="s", new_session_id="fork")
    assert processes_in(work) == []

    warm(session_id="fork")
    assert "Shared past" in model.heard()
    real.DeleteSession(session_id="fork")
    assert processes_in(work) == []

    warm()
    real.interrupt()
    assert processes_in(work) == []


def test_the_agents_token_is_good_only_during_a_turn(real, model, warm):
    model.script(shell("printf %s $GROKD_TOKEN"), answer("Done."))
    warm()
    agent = real.as_agent(real.events("s", "tool_finished")[0].output)
    assert is_warm(real)
    with refused(StatusCode.UNAUTHENTICATED):
        agent.Status(session_id="s")

    model.script(shell("echo begun; sleep 300"))
    turn = real.Start(prompt="Go", session_id="s", keep_warm="600s")
    real.await_event("s", "tool_output", after=turn.cursor)

    assert agent.Status(session_id="s").session.live


def test_a_configured_mcp_server_stays_and_its_key_is_not_stored(real, root, warm, work):
    (root / "home/.grok/config.toml").write_text(
        f'[mcp_servers.echo]\ncommand = "python3"\nargs = ["{MCP_SERVER}"]\n'
        'env = { KEY = "open-sesame" }\n'
    )
    for _ in range(3):
        warm()

    assert is_warm(real) and "python3" in processes_in(work)
    assert not [e for e in real.events("s", view="EVENT_VIEW_RAW") if "open-sesame" in e.raw]


def test_a_retry_is_labelled(real, model, warm):
    model.script({"text": ["Hello wor"], "then": "cut"}, answer("Hello world"))

    assert notices(real, warm()) == [api.NOTICE_KIND_RETRY]
    assert [m.text for m in real.events("s", "message_complete")] == ["Hello wor", "Hello world"]


def test_a_subagent_is_labelled(real, model, warm):
    spawn = tool("spawn_subagent", prompt="SURVEY", description="Survey", background=False)
    model.script(spawn, answer("Parent."), routes={"SURVEY": [shell("true"), answer("Child.")]})

    assert warm().result == "Parent."

    began, ended = real.events("s", "notice")
    child = began.subagent_id
    assert (began.kind, ended.kind) == (
        api.NOTICE_KIND_SUBAGENT_STARTED,
        api.NOTICE_KIND_SUBAGENT_FINISHED,
    )
    assert child and ended.subagent_id == child
    for kind in ("text_delta", "message_complete"):
        said = [(e.text, e.subagent_id) for e in real.events("s", kind)]
        assert said == [("Child.", child), ("Parent.", "")]
    assert [call.subagent_id for call in real.events("s", "tool_started")] == ["", child]


def test_a_task_in_the_clis_own_scheduler_ends_with_the_turn(real, model, warm, work):
    model.script(tool("scheduler_create", interval="1m", prompt="Again"), answer("Done."))

    assert notices(real, warm()) == [api.NOTICE_KIND_BACKGROUND_KILLED]
    assert processes_in(work) == []
