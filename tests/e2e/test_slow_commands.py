"""Commands that the agent starts with its own shell tool, and that outlast their calls."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import api
from harness.agent import processes_in, succeeded
from harness.jobs import WAKE_UP, until
from harness.model import answer, shell, tool
from harness.service import eventually

pytestmark = pytest.mark.usefixtures("both_ways")

ACCESSES = ["ACCESS_FULL", "ACCESS_WORKSPACE"]
GATE = until(Path("gate"))
GATED = f"echo begun; {GATE}"


def run_alone(real, model, work, *steps, **fields):
    """Runs a turn of `steps`, and returns at its own end."""
    model.script(*steps, answer("I will wait."), routes={WAKE_UP: [answer("Woken.")]})
    request = {"prompt": "Go", "session_id": "s", "cwd": str(work), "detach_jobs": True}
    return succeeded(real.Run(**request, **fields))


def jobs(real):
    return list(real.ListJobs(session_id="s").jobs)


def await_wake_up(real):
    eventually(lambda: real.Status(session_id="s").session.num_turns == 2)
    return succeeded(real.Wait(session_id="s", turn=2))


def killed(real):
    notices = real.events("s", "notice")
    return [n.message for n in notices if n.kind == api.NOTICE_KIND_BACKGROUND_KILLED]


@pytest.mark.parametrize("access", ACCESSES)
@pytest.mark.parametrize("how", [{"background": True}, {"timeout": 200}], ids=["asked", "slow"])
def test_a_command_that_outlasts_its_turn_goes_on_as_a_job_and_wakes_the_session(
    real, model, work, access, how
):
    command = f"{GATED}; echo ended; exit 3"
    first = run_alone(real, model, work, shell(command, **how), access=access)

    [job] = jobs(real)
    [call] = real.events("s", "tool_finished")
    assert first.result == "I will wait."
    assert call.in_background
    assert not call.HasField("exit_code")
    assert (job.state, job.command, job.turn) == (api.JOB_STATE_RUNNING, command, 1)
    assert (job.from_shell, job.tool_call_id, job.access) == (True, call.tool_call_id, first.access)
    assert killed(real) == []

    (work / "gate").touch()
    wake_up = await_wake_up(real)

    job = real.GetJob(job_id=job.job_id).job
    assert (job.state, job.exit_code) == (api.JOB_STATE_FAILED, 3)
    assert job.stdout_tail == "begun\nended\n"
    assert (wake_up.result, wake_up.caller) == ("Woken.", f"job:{job.job_id}")
    assert "exit code 3" in model.heard()
    assert "(exit code: 0)" not in model.heard()


def test_run_returns_the_wake_up_that_has_the_commands_result(real, model, work):
    build = shell("sleep 1; echo ok > built; exit 3", timeout=200)
    model.script(build, answer("I will wait."), routes={WAKE_UP: [answer("It FAILED.")]})

    turn = succeeded(real.Run(prompt="Go", session_id="s", cwd=str(work)))

    assert (turn.turn, turn.result) == (2, "It FAILED.")
    assert list(turn.woken_by) == [job.job_id for job in jobs(real)]
    assert (work / "built").read_text() == "ok\n"


@pytest.mark.parametrize("access", ACCESSES)
def test_a_forgotten_server_and_watcher_do_not_hold_run(launch_real, model, work, access):
    real = launch_real(background_wait="1s")
    (work / "log").touch()
    commands = ["python3 -m http.server --bind 127.0.0.1 0", "tail -f log"]
    model.script(*(shell(command, background=True) for command in commands), answer("Serving."))

    turn = succeeded(real.Run(prompt="Go", session_id="s", cwd=str(work), access=access))

    assert (turn.turn, turn.result) == (1, "Serving.")
    assert [job.state for job in jobs(real)] == [api.JOB_STATE_CANCELLED] * 2
    assert all(any(command in message for message in killed(real)) for command in commands)
    eventually(lambda: processes_in(work) == [])


@pytest.mark.parametrize("access", ACCESSES)
def test_what_a_shell_leaves_running_is_a_job_too(real, model, work, access):
    run_alone(real, model, work, shell(f"({GATED}; exit 4) >log 2>&1 &"), access=access)
    [job] = jobs(real)

    (work / "gate").touch()

    assert real.WaitJob(job_id=job.job_id).job.exit_code == 4
    await_wake_up(real)


def test_such_a_job_stays_in_its_turns_sandbox_and_outlives_the_service(real, model, work, root):
    (root / "outside").mkdir()
    command = f"touch /tmp/mine; {GATED}; ls /tmp/mine; touch {root}/outside/file"
    run_alone(real, model, work, shell(command, background=True), access="ACCESS_WORKSPACE")
    [job] = jobs(real)

    real.kill()
    (work / "gate").touch()
    real.start()

    job = real.WaitJob(job_id=job.job_id).job
    assert job.state == api.JOB_STATE_FAILED
    assert job.stdout_tail.startswith("begun\n/tmp/mine\ntouch: ")
    assert not (root / "outside" / "file").exists()
    await_wake_up(real)


def test_its_output_is_whole_from_before_and_after_the_turns_end(real, model, work):
    command = f"seq 300000; {GATE}; seq 300001 600000"
    run_alone(real, model, work, shell(command, background=True))
    [job] = jobs(real)
    (work / "gate").touch()

    pieces = real.ReadJobOutput(job_id=job.job_id, follow=True)

    assert "".join(p.text for p in pieces).split() == [str(n) for n in range(1, 600001)]


@pytest.mark.parametrize("access", ACCESSES)
def test_cancelling_it_leaves_no_process(real, model, work, access):
    run_alone(
        real, model, work, shell(f"setsid sleep 99 & {GATED}", background=True), access=access
    )
    [job] = jobs(real)

    assert real.CancelJob(job_id=job.job_id).job.state == api.JOB_STATE_CANCELLED

    eventually(lambda: processes_in(work) == [])


def test_quick_commands_behave_as_under_a_real_shell_and_leave_no_record(real, model, work):
    commands = ["echo $0; exit 7", "kill -KILL $$", "cat; ls /proc/self/fd | wc -l"]
    run_alone(real, model, work, *map(shell, commands))

    exited, signaled, inputless = real.events("s", "tool_finished")
    assert (exited.exit_code, exited.output) == (7, "--\n")
    assert signaled.failed
    assert "signal 9" in model.heard()
    assert inputless.exit_code == 0
    assert jobs(real) == []
    eventually(lambda: not list(real.data_dir.glob("relays/*/commands/*")))


def test_a_background_failure_that_the_agent_hears_of_is_an_event_and_no_job(real, model, work):
    run_alone(real, model, work, shell("exit 3", background=True), shell("sleep 0.5"))

    [finished] = real.events("s", "command_finished")
    assert (finished.command, finished.failed, finished.exit_code) == ("exit 3", True, 3)
    assert finished.tool_call_id == real.events("s", "tool_started")[0].tool_call_id
    assert "(exit code: 3)" in model.heard()
    assert jobs(real) == []


def test_one_that_fails_while_the_agent_writes_its_answer_still_wakes_it(real, model, work):
    slow_answer = {"wait": 1.5, "text": ["I will wait."]}
    model.script(
        shell("sleep 0.5; exit 3", background=True),
        slow_answer,
        routes={WAKE_UP: [answer("It failed.")]},
    )

    succeeded(real.Run(prompt="Go", session_id="s", cwd=str(work), detach_jobs=True))

    assert await_wake_up(real).result == "It failed."
    assert [job.exit_code for job in jobs(real)] == [3]


def test_one_that_the_agent_kills_is_ended_and_wakes_nobody(real, model, work):
    command = "trap 'touch tidied; exit' TERM; touch begun; setsid sleep 99 & wait"
    await_start = shell("until [ -e begun ]; do sleep 0.02; done")
    kill = tool("kill_command_or_subagent", task_id="{task}")
    look = shell("ls tidied")

    run_alone(real, model, work, shell(command, background=True), await_start, kill, look)

    assert real.events("s", "tool_finished")[-1].exit_code == 0
    assert (jobs(real), killed(real)) == ([], [])
    assert "sleep" not in processes_in(work)


def test_a_turn_with_a_monitor_still_hands_its_command_on(launch_real, model, work):
    real = launch_real(background_wait="1s")
    monitor = tool("monitor", command="sleep 98", description="Watch")

    run_alone(real, model, work, shell(GATED, background=True), monitor)

    assert [job.command for job in jobs(real)] == [GATED]
    assert any("sleep 98" in message for message in killed(real))
    (work / "gate").touch()
    await_wake_up(real)


@pytest.mark.parametrize("access", ACCESSES)
def test_stop_ends_the_turns_commands_names_them_and_lets_git_clean_up(real, model, work, access):
    subprocess.run(
        "git init -q && touch file && git add file",
        shell=True,
        cwd=work,
        env={"PATH": os.environ["PATH"]},
        check=True,
    )
    hook = work / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ntouch in_hook; sleep 99\n")
    hook.chmod(0o755)
    commit = "git -c user.name=a -c user.email=a@example.com commit -am first"
    model.script(shell("sleep 97", background=True), shell(commit))
    real.Start(prompt="Go", session_id="s", cwd=str(work), access=access)
    eventually((work / "in_hook").exists)
    assert (work / ".git/index.lock").exists()

    real.Stop(session_id="s")

    assert not (work / ".git/index.lock").exists()
    assert jobs(real) == []
    assert any("sleep 97" in message for message in killed(real))
    assert "sleep" not in processes_in(work)
