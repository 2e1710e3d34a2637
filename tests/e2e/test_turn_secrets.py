"""`secrets`: who gets them, where they never are, and when they go."""

import subprocess

import pytest
from grpc import StatusCode

from harness import api, goals, jobs, schedules
from harness.agent import processes_in, run_tools, succeeded
from harness.client import refused
from harness.jobs import WAKE_UP, Agent, background, until
from harness.model import answer, shell
from harness.service import eventually

VALUE = "hunter2-f00dfeed"
SECRETS = {"TOKEN": VALUE}
# Writes the secret in two reads' worth, and then its length.
PRINT = 'printf %s "${TOKEN:0:5}"; sleep 0.1; echo "${TOKEN:5} ${#TOKEN}"; echo $TOKEN >&2'
MASKED = "[secret TOKEN] 16"
ON_WAKE = """say "$("$GROK_SHELL" -c 'echo ${#TOKEN}')"; end"""


def assert_nowhere(service, root):
    files = [p for p in root.rglob("*") if p.is_file() and p.stat().st_size < 50 << 20]
    assert [path for path in files if VALUE.encode() in path.read_bytes()] == []
    if url := service.flags.get("database"):
        dump = subprocess.check_output(["pg_dump", url], text=True)
        assert VALUE not in dump and VALUE.encode().hex() not in dump


def set_on_wake(root):
    (root / "home").mkdir(exist_ok=True)
    (root / "home/on_wake").write_text(ON_WAKE)


def wake_up(service):
    eventually(lambda: service.Status(session_id="s").session.num_turns == 2)
    return service.Wait(session_id="s", turn=2)


@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_a_command_has_it_and_the_cli_never_sees_it(real, model, root, work, access, both_ways):
    first = {"cwd": str(work), "access": access, "secrets": SECRETS, "request_id": "r"}
    (result,) = run_tools(real, model, shell(PRINT), session_id="s", **first)

    assert MASKED in result.output and MASKED in model.heard()
    assert VALUE not in str(model.requests()) + str(real.events("s")) + str(real.ListSessions())
    assert_nowhere(real, root)
    eventually(lambda: not list(real.data_dir.glob("secrets/*")))

    (later,) = run_tools(real, model, shell("echo length ${#TOKEN}"), session_id="s")
    assert "length 0" in later.output


def test_a_jobs_own_is_masked_and_does_not_reach_its_wake_up(service, root, work):
    set_on_wake(root)
    service.Run(prompt="end", session_id="s", cwd=str(work))

    job_id = background(service, PRINT + "; printf hunt", session_id="s", secrets=SECRETS)

    assert succeeded(wake_up(service)).result == "0"
    assert jobs.output(service, job_id) == f"{MASKED}\nhunt".encode()
    assert jobs.output(service, job_id, "STDERR") == b"[secret TOKEN]\n"
    assert_nowhere(service, root)


@pytest.mark.parametrize("restart", [False, True])
def test_it_lasts_for_the_turns_jobs_and_their_wake_ups(service, root, work, restart):
    set_on_wake(root)
    agent = Agent(service, work, secrets=SECRETS)
    job_id = background(agent, f"{until(work / 'go')}; {PRINT}")
    assert service.StartJob(command="echo ${#TOKEN}", session_id="s").job.stdout_tail == "0\n"
    agent.end()
    if restart:
        service.kill()
        service.start()
    # Long enough for what is not needed to be forgotten.
    service.WaitJob(job_id=job_id, timeout="1.5s")

    (work / "go").touch()

    assert succeeded(wake_up(service)).result == "16"
    assert jobs.output(service, job_id) == f"{MASKED}\n".encode()
    assert_nowhere(service, root)


@pytest.mark.usefixtures("both_ways")
def test_a_command_that_becomes_a_job_keeps_it_through_a_restart(real, model, root, work):
    woken = [shell("echo woken with ${#TOKEN}"), answer("Done.")]
    slow = shell(f"({until(work / 'go')}; {PRINT}) &")
    model.script(slow, answer("Started."), routes={WAKE_UP: woken})
    fields = {"session_id": "s", "cwd": str(work), "secrets": SECRETS, "detach_jobs": True}
    (job_id,) = succeeded(real.Run(prompt="Go", **fields)).pending_jobs
    fork = real.ForkSession(session_id="s").session_id
    real.kill()
    real.start()

    (work / "go").touch()

    succeeded(wake_up(real))
    assert MASKED in model.heard() and "woken with 16" in model.heard()
    assert jobs.output(real, job_id) == f"{MASKED}\n[secret TOKEN]\n".encode()
    (forked,) = run_tools(real, model, shell("echo length ${#TOKEN}"), session_id=fork)
    assert "length 0" in forked.output
    assert_nowhere(real, root)
    eventually(lambda: not list(real.data_dir.glob("secrets/*")))


def test_a_running_turn_keeps_it_through_a_restart_and_a_queued_one_fails(service, root, work):
    agent = Agent(service, work, secrets=SECRETS)
    queued = {"session_id": "s", "if_busy": "IF_BUSY_QUEUE", "secrets": SECRETS}
    service.Start(prompt="touch ran; end", **queued)
    assert_nowhere(service, root)

    service.kill()
    service.start()

    job = service.as_agent(agent.token).StartJob(command=PRINT).job
    assert job.stdout_tail == f"{MASKED}\n"
    agent.end()
    lost = service.Wait(session_id="s", turn=2)
    assert "secrets (TOKEN)" in lost.error.message and lost.error.retryable
    assert lost.state == api.TURN_STATE_FAILED and not (work / "ran").exists()


def test_a_queued_turn_has_it_when_it_starts(service, work):
    agent = Agent(service, work)
    service.Start(prompt=ON_WAKE, session_id="s", if_busy="IF_BUSY_QUEUE", secrets=SECRETS)
    service.Wait(session_id="s", timeout="1.5s")
    agent.end()
    assert succeeded(service.Wait(session_id="s", turn=2)).result == "16"


def test_a_wake_up_whose_secrets_are_lost_does_not_run(service, root, work):
    agent = Agent(service, work, secrets=SECRETS)
    background(agent, until(work / "go"))
    agent.end()
    service.kill()
    (work / "go").touch()
    eventually(lambda: not list(service.data_dir.glob("secrets/*")))

    service.start()

    assert "secrets (TOKEN)" in wake_up(service).error.message
    assert_nowhere(service, root)


def test_a_turn_that_ends_with_no_service_leaves_it_in_no_file(service, root, work):
    agent = Agent(service, work, secrets=SECRETS)
    service.kill()
    agent.gate.touch()
    eventually(lambda: list(service.data_dir.glob("relays/*/spool")) and not processes_in(work))
    assert_nowhere(service, root)


def test_a_retry_is_known_by_the_names_alone(service):
    first = service.Run(prompt="end", request_id="r", secrets=SECRETS)
    assert service.Run(prompt="end", request_id="r", secrets={"TOKEN": "a guess"}) == first


def test_what_is_stored_refuses_it(service, work):
    with refused(StatusCode.INVALID_ARGUMENT, "cannot have secrets"):
        schedules.create(service, cwd=str(work), options={"secrets": SECRETS})
    with refused(StatusCode.INVALID_ARGUMENT, "cannot have secrets"):
        goals.set_goal(service, work, options={"secrets": SECRETS})
    agent = Agent(service, work, secrets=SECRETS)
    assert not schedules.create(agent).options.secrets
    agent.end()
