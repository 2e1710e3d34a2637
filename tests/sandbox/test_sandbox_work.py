"""Each kind of work runs in the sandbox, with the real CLI."""

from pathlib import Path

import pytest

from harness import api, goals
from harness.agent import processes_in, run_tools, succeeded
from harness.jobs import WAKE_UP, background, until
from harness.machine import READ_ONLY
from harness.model import answer, shell, tool
from harness.service import eventually

GATE = until(Path("gate"))
# It needs all of the sandbox: a file of its own, a server of its own, /proc, and a wall.
PROOF = (
    "touch $TMPDIR/f; chmod 600 $TMPDIR/f; grep -q . /proc/self/stat && ! touch ../out && python3 "
    '-ISc \'from socket import *; s = create_server(("", 8000)); create_connection(("localhost", '
    "8000))' && echo proved"
)


@pytest.mark.usefixtures("both_ways")
def test_a_session_goes_on_from_turn_to_turn_under_its_rules(machine, real, model):
    fields = {"session_id": "s", "cwd": str(machine.work), "deny": ["Bash(rm *)"]}
    [proof] = run_tools(real, model, shell(PROOF), **fields)
    run_tools(real, model, shell("rm file"), **fields)

    assert proof.output.endswith("proved\n") and "proved" in model.heard()
    assert (machine.work / "file").exists()


@pytest.mark.usefixtures("both_ways")
def test_a_read_only_turn_reads_its_directory_and_nothing_else(machine, real, model):
    machine.sh("echo 'gitdir: /nowhere' > ../../.git; echo '*' > ../.ignore")
    paths = "file", machine.home / ".ssh/key", "/proc/self/environ"
    reads = [tool("read_file", target_file=str(path)) for path in paths]
    search = tool("grep", pattern="on[e]")

    done = run_tools(real, model, *reads, search, cwd=str(machine.work), access=READ_ONLY)

    assert [call.failed for call in done] == [False, True, True, False]
    assert "1:one" in model.heard() and "s3cret" not in model.heard()


@pytest.mark.usefixtures("both_ways")
def test_a_slow_command_becomes_a_job_and_outlives_the_service(machine, real, model):
    slow = shell(f"{GATE}; {PROOF}", background=True)
    model.script(slow, answer("I will wait."), routes={WAKE_UP: [answer("Woken.")]})
    fields = {"session_id": "s", "cwd": str(machine.work), "env": {"NAME": "value"}}
    [job_id] = succeeded(real.Run(prompt="Go", detach_jobs=True, **fields)).pending_jobs

    real.kill()
    (machine.work / "gate").touch()
    real.start()

    assert real.WaitJob(job_id=job_id).job.stdout_tail.endswith("proved\n")
    assert real.Wait(session_id="s", turn=1, settled=True).result == "Woken."


@pytest.mark.usefixtures("both_ways")
def test_a_turn_goes_on_through_a_restart_and_reaches_the_new_service(machine, real, model):
    command = f"touch begun; {GATE}; {PROOF}; grokctl job run -- 'echo from a job'"
    model.script(shell(command), answer("Done."))
    real.Start(prompt="Go", session_id="s", cwd=str(machine.work))
    eventually((machine.work / "begun").exists)

    real.kill()
    real.start()
    (machine.work / "gate").touch()

    succeeded(real.Wait(session_id="s", turn=1))
    [call] = real.events("s", "tool_finished", until="UNTIL_NOW")
    assert "proved\n" in call.output and "from a job" in call.output


def test_a_job_ends_as_its_command_does_and_leaves_nothing(machine, real):
    fields = {"cwd": str(machine.work), "secrets": {"TOKEN": "hush-hush"}}
    job = real.StartJob(command=f"{PROOF}; echo $TOKEN; exit 3", **fields).job
    assert job.exit_code == 3 and "proved" in job.stdout_tail and "hush" not in job.stdout_tail

    job_id = background(real, f"setsid sleep 99 & touch begun; {GATE}", **fields)
    eventually((machine.work / "begun").exists)
    assert real.CancelJob(job_id=job_id).job.state == api.JOB_STATE_CANCELLED
    assert processes_in(machine.work) == []


def test_a_goal_is_planned_done_and_verified(machine, real, model):
    verifier = [tool("read_file", target_file="a"), goals.verdict()]
    goals.script(model, shell("echo zebra | tee a b"), goals.checkpoint(1, 2), verifier=verifier)

    goals.set_goal(real, machine.work)

    goals.completed(real)
    assert (machine.work / "b").exists() and "zebra" in model.heard()
