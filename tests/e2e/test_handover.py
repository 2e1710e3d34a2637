"""Turns that go on while the service is restarted."""

import json
import os
import signal
import time

import grpc
import pytest

from harness import api
from harness.agent import gated, processes_in, succeeded
from harness.client import refused
from harness.model import answer, shell
from harness.service import eventually

GATED = "echo ran >>runs; until [ -e gate ]; do sleep 0.02; done; echo through"


@pytest.fixture(params=["killed", "terminated"])
def go_away(request):
    """Ends a service in one of the two ways that turns survive."""
    return lambda service: service.kill() if request.param == "killed" else service.stop()


@pytest.fixture
def service(launch):
    return launch(on_shutdown=None)


@pytest.fixture
def real(launch_real):
    return launch_real(on_shutdown=None)


def kinds(service):
    return [event.WhichOneof("kind") for event in service.events("s")]


def has_keeper(service):
    return any(service.data_dir.glob("relays/*/control"))


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_a_turn_goes_on_with_its_command_its_usage_and_its_token(
    real, model, work, go_away, access
):
    model.script(shell(GATED), shell("grokctl job list"), answer("Done."))
    real.Start(prompt="Go", session_id="s", cwd=str(work), access=access)
    eventually((work / "runs").exists)

    go_away(real)
    real.start()
    (work / "gate").touch()

    turn = succeeded(real.Wait(session_id="s"))
    first, second = real.events("s", "tool_finished")
    assert (turn.result, turn.steps, len(model.requests())) == ("Done.", 3, 3)
    assert turn.usage.total_tokens == sum(u.total_tokens for u in real.events("s", "usage"))
    assert (work / "runs").read_text() == "ran\n"
    assert (first.output, first.failed) == ("through\n", False)
    assert not second.failed, second.output
    assert kinds(real).count("tool_started") == 2


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_the_agents_grokctl_waits_for_the_next_service(real, model, work, go_away, access):
    model.script(shell(f"{GATED}; touch calling; grokctl job run -- echo hello"), answer("Done."))
    real.Start(prompt="Go", session_id="s", cwd=str(work), access=access)
    eventually((work / "runs").exists)

    go_away(real)
    (work / "gate").touch()
    eventually((work / "calling").exists)
    time.sleep(0.5)  # For its first attempts to fail.
    real.start()

    succeeded(real.Wait(session_id="s"))
    [call] = real.events("s", "tool_finished")
    assert not call.failed, call.output
    assert [job.state for job in real.ListJobs().jobs] == [api.JOB_STATE_SUCCEEDED]


@pytest.mark.usefixtures("both_ways")
def test_a_turn_that_ended_meanwhile_is_collected(real, model, work, go_away, root):
    model.script(shell(GATED), answer("Done."))
    real.Start(prompt="Go", session_id="s", cwd=str(work))
    eventually((work / "runs").exists)

    go_away(real)
    (work / "gate").touch()
    history = "home/.grok/**/chat_history.jsonl"
    eventually(lambda: any("Done." in file.read_text() for file in root.glob(history)))
    real.start()

    assert succeeded(real.Wait(session_id="s")).result == "Done."
    assert succeeded(real.Run(prompt="Again", session_id="s")).result == "Done."


def test_an_idle_warm_process_serves_the_next_services_turn(real, model, work, go_away):
    def pid_of_cli():
        real.Run(prompt="Go", session_id="s", cwd=str(work), keep_warm="600s")
        [pid_file] = real.data_dir.glob("relays/*/pid")
        return pid_file.read_text()

    before = pid_of_cli()

    go_away(real)
    real.start()

    assert real.Status(session_id="s").warm
    assert pid_of_cli() == before


def test_a_pending_approval_keeps_its_id_and_deadline(real, model, work, go_away):
    model.script(shell("echo a >>runs"), shell("echo b >>runs"), answer("Done."))
    real.Start(prompt="Go", session_id="s", cwd=str(work), ask_approval=True)

    def await_approval(approval_id):
        def pending():
            return [a for a in real.Status(session_id="s").pending_approvals if a.approval_id]

        return eventually(lambda: [a for a in pending() if a.approval_id == approval_id])

    await_approval("1.1")
    real.Approve(session_id="s", approval_id="1.1", decision="DECISION_ALLOW_ONCE")
    before = await_approval("1.2")

    go_away(real)
    real.start()

    assert list(real.Status(session_id="s").pending_approvals) == before
    real.Approve(session_id="s", approval_id="1.2", decision="DECISION_ALLOW_ONCE")
    succeeded(real.Wait(session_id="s"))
    assert (work / "runs").read_text() == "a\nb\n"
    for log in ("s", ""):
        asked = real.events(log, "approval_requested", until="UNTIL_NOW")
        assert [a.approval_id for a in asked] == ["1.1", "1.2"]


def test_a_flood_is_stored_once_whenever_the_service_dies(service):
    lines = 400_000
    flood = f"""seq {lines} | sed 's/.*/{{"type":"text","data":"& "}}/' | """
    throttle = "split -l 10000 --filter='cat; sleep 0.03'"
    service.Start(prompt=f"{flood}{throttle}; end", session_id="s")

    for attempt in range(8):
        time.sleep(0.02 * attempt)
        service.kill()
        service.start()

    succeeded(service.Wait(session_id="s"))
    raw = [json.loads(e.raw) for e in service.events("s", view="EVENT_VIEW_RAW")]
    assert [line["data"] for line in raw[:-1]] == [f"{n} " for n in range(1, lines + 1)]
    assert len(service.events("s", "message_complete")) == 1


def test_a_cli_that_floods_with_no_service_is_paused_and_loses_nothing(service, work):
    line = '{"type":"other","data":"' + "x" * 1000 + '"}'
    flood = f"for n in $(seq 40); do yes '{line}' | head -n 1000; echo $n >>progress; done"
    service.Start(prompt=f"touch begun; await gate; {flood}; end", session_id="s", cwd=str(work))
    eventually((work / "begun").exists)

    service.kill()
    (work / "gate").touch()
    progress = work / "progress"
    eventually(lambda: progress.exists() and "7" in progress.read_text())
    time.sleep(0.5)  # The rest would take less.
    megabytes = len(progress.read_text().split())
    service.start()

    assert megabytes <= 10
    succeeded(service.Wait(session_id="s"))
    assert sum(e.raw == line for e in service.follow("s", view="EVENT_VIEW_RAW")) == 40_000


def test_the_timeout_counts_from_the_turns_start(service, work):
    service.Start(prompt="say a; sleep 99", session_id="s", cwd=str(work), timeout="2s")
    service.await_event("s", "text_delta")

    service.kill()
    time.sleep(2)
    service.start()

    turn = service.Wait(session_id="s", timeout="1.5s")
    assert turn.stop_reason == api.STOP_REASON_TIMED_OUT


@pytest.mark.usefixtures("both_ways")
def test_the_token_budget_counts_what_was_spent_before(real, model, work):
    model.script(shell(GATED), shell("true"), shell("true"), answer("Done."))
    real.Start(prompt="Go", session_id="s", cwd=str(work), token_budget=2000)
    assert 1000 < real.await_event("s", "usage").usage.total_tokens < 2000

    real.kill()
    real.start()
    (work / "gate").touch()

    assert "token_budget" in real.Wait(session_id="s").error.message


def test_with_no_service_in_time_the_keeper_ends_the_turn(launch, work, go_away):
    service = launch(on_shutdown=None, reattach_within="300ms")
    service.Start(prompt="say begun; setsid sleep 99 & sleep 99", session_id="s", cwd=str(work))
    service.await_event("s", "text_delta")

    go_away(service)
    eventually(lambda: processes_in(work) == [])
    service.start()

    turn = service.Wait(session_id="s")
    assert turn.stop_reason == api.STOP_REASON_INTERRUPTED
    assert "--reattach_within" in turn.error.message
    eventually(lambda: not has_keeper(service))


def test_ctrl_c_ends_turns_at_once(service, work):
    service.Start(prompt=gated(work / "gate"), session_id="s", cwd=str(work))
    service.await_event("s", "text_delta")

    service.interrupt()

    assert processes_in(work) == []
    assert service.start().Wait(session_id="s").stop_reason == api.STOP_REASON_INTERRUPTED


def test_a_run_that_is_cut_off_is_told_to_retry_and_its_turn_can_still_be_stopped(service, work):
    request = {"prompt": gated(work / "gate"), "session_id": "s", "cwd": str(work)}
    run = service.call("Run", request, future=True)
    eventually(lambda: processes_in(work))

    service.process.terminate()

    with refused(grpc.StatusCode.UNAVAILABLE):
        run.result()
    service.restart()
    assert service.Stop(session_id="s").stopped
    assert processes_in(work) == []


def test_a_turn_whose_keeper_has_vanished_is_interrupted_and_not_run_again(service, work):
    service.Start(prompt="echo ran >>runs; exec sleep 99", session_id="s", cwd=str(work))
    eventually((work / "runs").exists)
    [pid_file] = service.data_dir.glob("relays/*/pid")

    service.kill()
    os.kill(int(pid_file.read_text()), signal.SIGKILL)
    eventually(lambda: processes_in(work) == [])
    service.start()

    assert service.Wait(session_id="s").stop_reason == api.STOP_REASON_INTERRUPTED
    assert (work / "runs").read_text() == "ran\n"
