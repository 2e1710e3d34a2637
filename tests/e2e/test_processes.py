"""Nothing is left behind, and a CLI that misbehaves cannot hang a turn."""

import pytest

from harness import api
from harness.agent import processes_in, succeeded
from harness.model import answer, shell
from harness.paths import NPM_LAUNCHER, REAL_CLI
from harness.service import eventually

# One in the group, one in a session of its own, and one there that also ignores SIGTERM.
SPAWN = (
    "sleep 300 & setsid sleep 300 & (trap '' TERM; setsid sleep 300 &); "
    "until [ -e go ]; do read -rt 0.01 <> <(:); done"
)


def await_children(work):
    eventually(lambda: processes_in(work).count("sleep") == 3)


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ("end", api.STOP_REASON_END_TURN),
        ("kill -KILL $$", api.STOP_REASON_ERROR),
        ("kill -STOP $$", api.STOP_REASON_TIMED_OUT),
    ],
)
def test_no_descendant_outlives_a_turn(service, work, ending, reason):
    prompt = f"{SPAWN}; {ending}"
    idle_timeout = "3s" if "STOP" in ending else "60s"
    service.Start(prompt=prompt, session_id="s", cwd=str(work), idle_timeout=idle_timeout)
    await_children(work)

    (work / "go").touch()

    assert service.Wait(session_id="s").stop_reason == reason
    assert processes_in(work) == []


@pytest.mark.parametrize(
    ("grok", "access"),
    [(NPM_LAUNCHER, "ACCESS_FULL"), (REAL_CLI, "ACCESS_WORKSPACE")],
    ids=["behind the npm launcher", "in the sandbox"],
)
@pytest.mark.usefixtures("both_ways")
def test_stop_returns_once_the_real_clis_tools_are_gone(launch_real, model, work, grok, access):
    service = launch_real(grok=grok)
    model.script(shell(SPAWN))
    service.Start(prompt="Go", session_id="s", cwd=str(work), access=access)
    await_children(work)

    assert service.Stop(session_id="s").stopped

    assert processes_in(work) == []


@pytest.mark.usefixtures("both_ways")
def test_a_daemon_that_a_tool_left_belongs_to_a_job_and_ends_with_it(real, model, work):
    model.script(shell("setsid nohup sleep 300 > /dev/null 2>&1 &"), answer("Done."))
    [job_id] = succeeded(real.Run(prompt="Go", cwd=str(work), detach_jobs=True)).pending_jobs
    assert "sleep" in processes_in(work)

    real.CancelJob(job_id=job_id)

    eventually(lambda: processes_in(work) == [])


def test_timeout_ends_a_turn_that_keeps_talking(service):
    turn = service.Run(prompt="while :; do say more; sleep 0.01; done", timeout="0.2s")

    assert (turn.state, turn.stop_reason) == (api.TURN_STATE_FAILED, api.STOP_REASON_TIMED_OUT)
    assert "timeout of 200ms" in turn.error.message
    assert (turn.result, turn.usage.incomplete) == ("", True)


@pytest.mark.usefixtures("both_ways")
def test_idle_timeout_ends_a_real_cli_that_retries_in_silence(real, model):
    model.script({"status": 503})

    turn = real.Run(prompt="Hello", idle_timeout="1s")

    assert turn.stop_reason == api.STOP_REASON_TIMED_OUT
    assert "idle_timeout" in turn.error.message and turn.error.retryable


def test_a_flood_on_standard_error_does_not_block_the_cli(service):
    succeeded(service.Run(prompt="head -c 20000000 /dev/zero >&2; end"))


def test_a_cli_that_closes_its_output_and_lingers_can_be_stopped(service, work):
    service.Start(prompt="exec >&- 2>&-; sleep 300", session_id="s", cwd=str(work))
    eventually(lambda: "sleep" in processes_in(work))

    assert service.Stop(session_id="s").stopped
    assert processes_in(work) == []
