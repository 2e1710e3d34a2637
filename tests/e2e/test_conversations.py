"""Resuming, repairing and forking the real CLI's conversations."""

import time

import pytest
from grpc import StatusCode

from harness import api
from harness.agent import succeeded
from harness.client import refused
from harness.model import answer, shell
from harness.service import eventually

pytestmark = pytest.mark.usefixtures("both_ways")

ACCESSES = ["ACCESS_FULL", "ACCESS_WORKSPACE"]


def test_a_conversation_goes_on_after_a_restart(real, model):
    first = real.Run(prompt="My name is Ada", session_id="s")
    real.restart()

    second = succeeded(real.Run(prompt="Who am I?", session_id="s"))

    assert (second.turn, second.grok_thread_id) == (2, first.grok_thread_id)
    assert "My name is Ada" in model.heard()
    assert model.heard().count("<runtime_context>") == 1


@pytest.mark.parametrize("reason", ["STOP_REASON_STOPPED", "STOP_REASON_INTERRUPTED"])
def test_a_conversation_goes_on_after_a_turn_that_was_cut_short(real, model, reason):
    model.script(shell("echo begun; sleep 300"), answer("Back."))
    real.Start(prompt="Take your time", session_id="s")
    real.await_event("s", "tool_output")

    if reason == "STOP_REASON_STOPPED":
        real.Stop(session_id="s")
    else:
        real.interrupt()
        real.start()

    assert real.Wait(session_id="s").stop_reason == getattr(api, reason)
    assert [(t.failed, t.interrupted) for t in real.events("s", "tool_finished")] == [(True, True)]
    assert succeeded(real.Run(prompt="Go on", session_id="s")).result == "Back."
    assert "Take your time" in model.heard()


def test_a_session_goes_on_after_a_first_turn_killed_at_any_early_moment(real, model):
    real.Run(prompt="The first run in a new home is slower")
    start = time.monotonic()
    real.Run(prompt="This one shows how long a turn takes")
    duration = time.monotonic() - start
    for tenths in range(10):
        session_id = real.Start(prompt="Killed early").session_id
        time.sleep(duration * tenths / 10)
        real.Stop(session_id=session_id)

        succeeded(real.Run(prompt="Again", session_id=session_id, timeout="60s"))


@pytest.mark.parametrize("access", ACCESSES)
def test_the_context_reaches_the_model_once_after_a_first_turn_stopped_early(
    real, model, root, access
):
    for attempt in range(4):
        session_id = real.Start(prompt="Stopped early", access=access).session_id
        thread = real.Status(session_id=session_id).session.grok_thread_id
        eventually(lambda thread=thread: list(root.glob(f"home/**/{thread}/summary.json")))
        time.sleep(attempt * 0.01)
        real.Stop(session_id=session_id)

        for _ in range(2):
            succeeded(real.Run(prompt="Again", session_id=session_id))
            assert model.heard().count("<runtime_context>") == 1


def test_the_context_reaches_the_model_after_a_first_turn_that_was_a_slash_command(real, model):
    real.Run(prompt="/context", session_id="s", allow_slash_command=True)

    succeeded(real.Run(prompt="Hello", session_id="s"))

    assert model.heard().count("<runtime_context>") == 1


def test_a_session_that_began_without_the_context_is_not_given_it_later(real, model):
    real.Run(prompt="Hello", session_id="s", runtime_context=False)
    real.Run(prompt="Again", session_id="s")
    assert "<runtime_context>" not in model.heard()
    model.script(answer("<summary>" + "The user said hello. " * 50 + "</summary>"))
    real.Run(prompt="/compact", session_id="s", allow_slash_command=True)

    succeeded(real.Run(prompt="Once more", session_id="s"))

    assert "The user said hello" in model.heard() and "<runtime_context>" not in model.heard()


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def empty(folder, *names):
    for name in names:
        (folder / name).write_bytes(b"")


DAMAGE = {
    "missing": lambda folder: (folder / "summary.json").unlink(),
    "empty": lambda folder: empty(folder, "summary.json"),
    "zeros": lambda folder: (folder / "summary.json").write_bytes(bytes(700)),
    "all_cut": lambda folder: [cut(file) for file in folder.glob("*.json")],
    "only_updates": lambda folder: empty(folder, "summary.json", "chat_history.jsonl"),
}


def first_turn(real, root, **fields):
    """Runs it in the session "s", and returns its transcript's folder with no CLI left on it."""
    thread = real.Run(prompt="My name is Ada", session_id="s", **fields).grok_thread_id
    real.restart()
    (summary,) = root.glob(f"home/.grok/**/{thread}/summary.json")
    return summary.parent


@pytest.mark.parametrize(
    ("damage", "access"), [*((name, "ACCESS_FULL") for name in DAMAGE), ("empty", ACCESSES[1])]
)
def test_a_damaged_summary_is_rebuilt_from_the_history(real, model, root, damage, access):
    DAMAGE[damage](first_turn(real, root, access=access))

    for _ in range(2):
        assert succeeded(real.Run(prompt="Who am I?", session_id="s")).result == "ok"

    assert "My name is Ada" in model.heard() and model.heard().count("<runtime_context>") == 1
    assert real.events("s", "notice") == []


def test_a_summary_that_is_damaged_under_a_warm_cli_loses_nothing(real, model, root):
    thread = real.Run(prompt="My name is Ada", session_id="s").grok_thread_id
    empty(next(root.glob(f"home/.grok/grokd/{thread}/*/{thread}")), "summary.json")

    succeeded(real.Run(prompt="I live in Leeds", session_id="s"))
    real.restart()
    succeeded(real.Run(prompt="Who am I?", session_id="s"))

    assert "My name is Ada" in model.heard() and "I live in Leeds" in model.heard()


@pytest.mark.parametrize("access", ACCESSES)
def test_a_damaged_summary_with_no_history_starts_afresh(real, model, root, access):
    folder = first_turn(real, root, access=access)
    empty(folder, "summary.json", "chat_history.jsonl", "updates.jsonl")

    succeeded(real.Run(prompt="Again", session_id="s"))

    assert [n.kind for n in real.events("s", "notice")] == [api.NOTICE_KIND_HISTORY_LOST]
    assert model.heard().count("<runtime_context>") == 1


@pytest.mark.parametrize("lost", [(), ("chat_history.jsonl", "updates.jsonl")], ids=len)
def test_a_session_with_a_damaged_summary_can_be_forked(real, model, root, lost):
    empty(first_turn(real, root), "summary.json", *lost)

    real.ForkSession(session_id="s", new_session_id="fork")

    succeeded(real.Run(prompt="Who am I?", session_id="fork"))
    assert ("My name is Ada" in model.heard()) == (not lost)


@pytest.mark.parametrize("name", ["/".join(["long" * 50] * 4), "sp ace/ünï%20#'\"$(x)"], ids=len)
def test_a_conversation_goes_on_in_any_directory(real, model, work, name):
    (work / name).mkdir(parents=True)
    real.Run(prompt="My name is Ada", session_id="s", cwd=str(work / name))
    model.script(shell("touch here"), answer("Done."))

    succeeded(real.Run(prompt="Who am I?", session_id="s"))

    assert "My name is Ada" in model.heard() and (work / name / "here").exists()


@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_READ_ONLY"])
def test_a_fork_shares_the_past_and_not_the_future(real, model, work, access):
    real.Run(prompt="Shared past", session_id="s", cwd=str(work), access=access, labels={"a": "b"})

    fork = real.ForkSession(session_id="s", new_session_id="fork")

    assert (fork.forked_from, fork.cwd, fork.labels) == ("s", str(work), {"a": "b"})
    assert (fork.num_turns, fork.access, len(model.requests())) == (0, getattr(api, access), 1)
    real.Run(prompt="Only in the original", session_id="s")
    real.DeleteSession(session_id="s")
    assert succeeded(real.Run(prompt="Only in the fork", session_id="fork")).turn == 1
    assert "Shared past" in model.heard() and "Only in the original" not in model.heard()
    with refused(StatusCode.ALREADY_EXISTS, reason="SESSION_EXISTS"):
        real.ForkSession(session_id="fork", new_session_id="fork")
