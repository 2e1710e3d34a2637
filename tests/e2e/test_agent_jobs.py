"""The real CLI's agent starts a job with grokctl, as its runtime context tells it to."""

import os
import re
from pathlib import Path

import pytest

from harness import api
from harness.agent import run_tools, succeeded
from harness.jobs import until, wake_ups
from harness.model import answer, shell
from harness.paths import REAL_CLI
from harness.service import eventually

# What is set for the CLI, for the agent's grokctl, and by bash for itself.
OF_THE_TURN = "GROKD_.*|GROK_(AUTO_WAKE|CONFIG|SESSION_ID|SHELL)|PATH|SHLVL|_"
# Each sandbox has its own gateway, and only the CLI's has the CLI's settings.
OF_THE_SANDBOX = "GROK_.*|XAI_.*|.*_proxy|.*_PROXY"
# With these the CLI forces colours and progress bars, which a job does not get.
DECORATION = (
    "TERM|COLORTERM|FORCE_COLOR|CLICOLOR(_FORCE)?|CARGO_TERM_PROGRESS_.*|NPM_CONFIG_PROGRESS"
    "|PIP_PROGRESS_BAR|GRADLE_OPTS|MAVEN_OPTS"
)

SUITE = """
import pathlib, time, unittest

class Slow(unittest.TestCase):
    def test_waits_and_fails(self):
        with open("runs", "a") as runs:
            runs.write("run\\n")
        deadline = time.monotonic() + 300
        while not pathlib.Path("gate").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertEqual(6 * 7, 41)
"""


def start_job(service, model, work, command, access):
    """Runs a turn that leaves a job running, and returns the job's id."""
    start = shell(f"grokctl job run --yield-after 0.1s -- {command}")
    run_tools(service, model, start, session_id="s", cwd=str(work), access=access, detach_jobs=True)
    told = re.search(r"Job (\S+) is still running .* will wake the session", model.heard())
    assert told, model.heard()
    model.script(answer("One test fails."))
    return told[1]


@pytest.mark.parametrize(
    ("access", "ends_while_down"), [("ACCESS_FULL", True), ("ACCESS_WORKSPACE", False)]
)
def test_a_slow_test_suite_wakes_its_session_once_after_a_crash(
    real, model, work, access, ends_while_down
):
    (work / "test_slow.py").write_text(SUITE)
    job_id = start_job(real, model, work, "python3 -m unittest", access)
    eventually((work / "runs").exists)

    real.kill()
    if ends_while_down:
        (work / "gate").touch()
        eventually((real.data_dir / "jobs" / job_id / "exit").exists)
    real.start()
    (work / "gate").touch()

    job = real.WaitJob(job_id=job_id).job
    assert (job.exit_code, job.turn, job.access) == (1, 1, getattr(api, access))
    woken = succeeded(real.Wait(session_id="s", turn=2))
    assert (woken.caller, woken.result) == (f"job:{job_id}", "One test fails.")
    heard = model.heard()
    assert heard.count(f"Job {job_id}\n") == 1
    assert "outcome: failed, exit code 1\n" in heard
    assert "\nFAILED (failures=1)\n</untrusted-output-" in heard

    real.kill()
    real.start()
    assert len(wake_ups(real, "s")) == len(real.events("s", "job_finished")) == 1
    assert (work / "runs").read_text() == "run\n"


@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_a_job_is_sandboxed_if_its_turn_was(real, model, root, work, access):
    command = f"'{until('gate')}; touch inside {root}/outside; cat {real.data_dir}/token'"
    job_id = start_job(real, model, work, command, access)
    (work / "gate").touch()

    job = real.WaitJob(job_id=job_id).job

    is_free = access == "ACCESS_FULL"
    assert (work / "inside").exists()
    assert ((root / "outside").exists(), real.token() in job.stdout_tail) == (is_free, is_free)
    succeeded(real.Wait(session_id="s", turn=2))


def test_a_confined_agent_gets_a_quick_result_and_discovers_the_api(real, model, work):
    steps = [
        shell("grokctl job run -- 'echo $((6 * 7)); exit 3'"),
        shell("grokctl rpc list && grokctl rpc call ListJobs '{}'"),
    ]
    tools = run_tools(real, model, *steps, session_id="s", cwd=str(work), access="ACCESS_WORKSPACE")

    assert [call.exit_code for call in tools] == [3, 0]
    assert re.search(r"\n42\nJob \S+ failed with exit code 3 after", model.heard())
    assert "JobService" in model.heard() and "JOB_STATE_FAILED" in model.heard()
    assert wake_ups(real, "s") == []


@pytest.mark.parametrize("policy", ["", '[shell_environment_policy]\nset={A="b", PAGER="less"}\n'])
@pytest.mark.parametrize("access", ["full", "workspace"])
def test_a_job_has_the_environment_of_the_agents_shell(launch, model, root, work, policy, access):
    environment = model.environment(root / "home") | {"GIT_EDITOR": "vi", "TERM": "xterm"}
    with (Path(environment["GROK_HOME"]) / "config.toml").open("a") as config:
        config.write(f"\n{policy}")
    real = launch(environment, grok=REAL_CLI, default_access=access)
    run_tools(real, model, shell("env -0 > shell; grokctl job run 'env -0 > job'"), cwd=str(work))

    def variables(file):
        pairs = (entry.split("=", 1) for entry in (work / file).read_text().split("\0") if entry)
        own = OF_THE_TURN if access == "full" else f"{OF_THE_TURN}|{OF_THE_SANDBOX}"
        return dict(pair for pair in pairs if not re.fullmatch(own, pair[0]))

    differences = variables("job").items() ^ variables("shell").items()
    assert [pair for pair in differences if not re.fullmatch(DECORATION, pair[0])] == []
    assert (variables("job")["GIT_EDITOR"], variables("job")["TERM"]) == ("true", "dumb")
    assert ("A" in variables("job")) == bool(policy)


def test_git_opens_no_editor_in_a_job(launch, root, work):
    service = launch({"PATH": os.environ["PATH"], "HOME": str(root), "EDITOR": "sleep 300 #"})
    commit = "git -c user.name=a -c user.email=a@example.com commit --allow-empty"
    command = f"git init && {commit} -m first && {commit} --amend"

    job = service.StartJob(command=command, cwd=str(work), timeout="8s").job

    assert job.state == api.JOB_STATE_SUCCEEDED, job
