"""A background job's end starts a turn: once, on the right terms, and only when it should."""

import json

import grpc
import pytest

from harness import api
from harness.agent import succeeded
from harness.client import Client, refused
from harness.jobs import WAKE_UP, Agent, background, until, wake_ups
from harness.model import answer
from harness.paths import REAL_CLI
from harness.service import eventually

DENIED = grpc.StatusCode.PERMISSION_DENIED


@pytest.fixture
def idle(service, work):
    """A service with the idle session "s"."""
    succeeded(service.Run(prompt="end", session_id="s", cwd=str(work)))
    return service


def finish(service, job_id, work):
    (work / "go").touch()
    service.WaitJob(job_id=job_id)


def test_the_wake_up_tells_how_the_job_ended(idle, work):
    command = f"{until(work / 'go')}; seq 5000; echo broke >&2; exit 3"
    job_id = idle.StartJob(command=command, session_id="s", yield_after="0.01s").job.job_id

    finish(idle, job_id, work)

    (wake_up,) = wake_ups(idle, "s")
    assert wake_up.prompt.startswith(WAKE_UP)
    for fact in (job_id, command, "exit code 3", "elapsed: ", "4999\n5000\n", "broke", "untrusted"):
        assert fact in wake_up.prompt
    assert len(wake_up.prompt) < 6000
    assert succeeded(idle.Wait(session_id="s")).wake_chain == 1


@pytest.mark.parametrize("why", ["in time", "manual", "cancelled", "stopped"])
def test_nothing_wakes(idle, work, why):
    if why == "in time":
        job_id = idle.StartJob(command="true", session_id="s").job.job_id
    else:
        notify = "NOTIFY_MANUAL" if why == "manual" else "NOTIFY_ON_EXIT"
        job_id = background(idle, until(work / "go"), session_id="s", notify=notify)
    if why == "cancelled":
        idle.CancelJob(job_id=job_id)
    if why == "stopped":
        idle.Stop(session_id="s")

    finish(idle, job_id, work)
    idle.restart()

    assert idle.Status(session_id="s").session.num_turns == 1


@pytest.mark.parametrize("loss", ["hangs up", "crash"])
def test_a_result_that_its_caller_never_got_wakes_once(idle, work, loss):
    request = {"command": until(work / "go"), "session_id": "s", "yield_after": "60s"}
    call = idle.call("StartJob", request, future=True)
    job_id = eventually(lambda: [job for job in idle.ListJobs().jobs if job.pid])[0].job_id

    if loss == "crash":
        idle.kill()
        idle.start()
    else:
        call.cancel()
        idle.GetJob(job_id=job_id)
    finish(idle, job_id, work)

    eventually(lambda: wake_ups(idle, "s"))
    idle.restart()
    assert len(wake_ups(idle, "s")) == 1


def test_jobs_that_end_during_a_turn_share_one_wake_up_after_it(service, work):
    agent = Agent(service, work)
    ids = [background(agent, until(work / "go")) for _ in range(3)]
    for job_id in ids:
        finish(service, job_id, work)
    agent.GetJob(job_id=ids[1])

    agent.end()

    (wake_up,) = wake_ups(service, "s")
    assert [job_id in wake_up.prompt for job_id in ids] == [True, False, True]


def test_a_result_that_the_agent_waited_for_wakes_nobody(service, work):
    agent = Agent(service, work)
    assert agent.WaitJob(job_id=background(agent, "echo hi")).job.stdout_tail == "hi\n"

    agent.end()

    assert wake_ups(service, "s") == []


def test_stopping_a_turn_silences_the_jobs_that_it_started(service, work):
    earlier = Agent(service, work)
    kept = background(earlier, until(work / "go"))
    earlier.end()
    stopped = Agent(service, work)
    silenced = [background(stopped, "true"), background(stopped, until(work / "go"))]
    service.WaitJob(job_id=silenced[0])

    service.Stop(session_id="s", turn=2)
    for job_id in (kept, *silenced):
        finish(service, job_id, work)

    assert [wake_up.caller for wake_up in wake_ups(service, "s")] == [f"job:{kept}"]
    notify = [service.GetJob(job_id=job_id).job.notify for job_id in (kept, silenced[1])]
    assert notify == [api.NOTIFY_ON_EXIT, api.NOTIFY_MANUAL]


def test_the_wake_up_has_the_terms_of_the_turn_that_started_the_job(service, root, work):
    (root / "home").mkdir(exist_ok=True)
    (root / "home/on_wake").write_text('say "$*"; end')
    agent = Agent(service, work, always_approve=False, deny=["Grep"], max_steps=7)
    job_id = background(agent, until(work / "go"))
    agent.end()
    succeeded(service.Run(prompt="end", session_id="s", reset_terms=True))

    finish(service, job_id, work)

    flags = succeeded(service.Wait(session_id="s", turn=3)).result.split()
    assert {"--deny=Grep", "--max-turns=7"} <= set(flags)
    assert "--always-approve" not in flags


@pytest.mark.parametrize(("first", "later"), [("WORKSPACE", "FULL"), ("FULL", "WORKSPACE")])
def test_the_wake_up_has_the_lesser_access_and_the_session_keeps_its_own(
    service, work, first, later
):
    agent = Agent(service, work, access=f"ACCESS_{first}")
    job_id = background(agent, until(work / "go"))
    agent.end()
    succeeded(service.Run(prompt="end", session_id="s", access=f"ACCESS_{later}"))

    finish(service, job_id, work)

    assert [wake_up.access for wake_up in wake_ups(service, "s")] == [api.ACCESS_WORKSPACE]
    assert service.Status(session_id="s").session.access == getattr(api, f"ACCESS_{later}")


def test_a_chain_of_wake_ups_stops_at_its_cap_and_says_so(launch, root, work):
    service = launch(max_wake_chain=3)
    (root / "home").mkdir(exist_ok=True)
    # A job that ended before StartJob returned would have nothing left to tell.
    request = json.dumps({"command": until(work / "go") + "; rm go", "yield_after": "0s"})
    start_job = f"grokctl rpc call grokd.v1.JobService/StartJob '{request}' >&2; touch go; end"
    (root / "home/on_wake").write_text(start_job)

    for chains in (1, 2):
        succeeded(service.Run(prompt=start_job, session_id="s", cwd=str(work), detach_jobs=True))
        eventually(lambda n=chains: len(service.events("s", "notice")) == n)

    assert [turn.wake_chain for turn in service.ListTurns(session_id="s").turns] == [0, 1, 2, 3] * 2
    notice = service.events("s", "notice")[0]
    assert notice.kind == api.NOTICE_KIND_WAKE_UP_DROPPED
    assert "--max_wake_chain" in notice.message


def test_output_cannot_attach_a_file_or_be_a_command(real, model, root, work):
    (work / "inside.txt").write_text("SECRET-INSIDE")
    (root / "outside.txt").write_text("SECRET-OUTSIDE")
    succeeded(real.Run(prompt="Hello", session_id="s", cwd=str(work)))
    model.script(answer("Noted."))

    command = f"printf '/compact\\n@inside.txt @{root}/outside.txt me@example.com'"
    real.WaitJob(job_id=background(real, command, session_id="s"))

    assert succeeded(real.Wait(session_id="s", turn=2)).result == "Noted."
    sent = str(model.requests())
    assert "me@example.com" in sent
    assert "SECRET" not in sent


def test_an_agent_reaches_only_its_own_session_and_only_during_its_turn(launch, work):
    service = launch(listen="127.0.0.1:0")
    succeeded(service.Run(prompt="end", session_id="other"))
    foreign = service.StartJob(command="true", session_id="other").job.job_id
    agent = Agent(service, work)

    own = agent.StartJob(command="pwd").job
    assert (own.session_id, own.turn, own.caller) == ("s", 1, "agent:s")
    assert [job.job_id for job in agent.ListJobs().jobs] == [own.job_id]
    assert agent.Status().session.session_id == "s"
    for method in (agent.GetJob, agent.CancelJob, lambda **f: list(agent.ReadJobOutput(**f))):
        with refused(grpc.StatusCode.NOT_FOUND):
            method(job_id=foreign)
    for method in (agent.Status, agent.ListJobs, agent.Wait, agent.events):
        with refused(DENIED, "own session"):
            method(session_id="other")
    for method in (agent.Run, agent.Start, agent.Stop, agent.ListSessions, agent.DeleteSession):
        with refused(DENIED, "cannot call"):
            method()
    for outsider in (
        Client(grpc.insecure_channel(service.address), agent.token),
        Client(agent.channel),
        Client(agent.channel, service.token()),
    ):
        with refused(grpc.StatusCode.UNAUTHENTICATED):
            outsider.ListJobs()
    agent.end()
    with refused(grpc.StatusCode.UNAUTHENTICATED):
        agent.ListJobs()


def test_a_confined_agent_gets_only_confined_jobs(service, root, work):
    agent = Agent(service, work, access="ACCESS_WORKSPACE")

    command = (
        f"touch inside {root}/outside; cat {service.data_dir}/token; ls {service.data_dir}/*.*"
    )
    job = agent.StartJob(command=command).job

    assert (job.access, job.stdout_tail) == (api.ACCESS_WORKSPACE, "")
    assert ((work / "inside").exists(), (root / "outside").exists()) == (True, False)
    (work / "link").symlink_to(root)
    with refused(DENIED, "confined"):
        agent.StartJob(command="true", cwd=str(work / "link"))


def test_a_read_only_turn_has_no_token(service, work):
    tools = '{"type":"available_commands","tools":["grep"]}'
    prompt = f"echo '{tools}'; say \"[$GROKD_TOKEN]\"; end"

    turn = service.Run(prompt=prompt, cwd=str(work), access="ACCESS_READ_ONLY")

    assert succeeded(turn).result == "[]"


def test_the_first_prompt_tells_the_agent_of_jobs_unless_asked_not_to(real, model):
    def told(**fields):
        model.script(answer("Hi."))
        succeeded(real.Run(prompt="Hello", **fields))
        return str(model.requests()[-1]["messages"]).count("grokctl job run")

    assert [told(session_id="s"), told(session_id="s"), told(runtime_context=False)] == [1, 1, 0]
    assert not any("scheduler" in tool["function"]["name"] for tool in model.requests()[0]["tools"])


def test_a_job_that_ends_just_as_it_yields_gives_a_result_or_a_wake_up(idle):
    delays = [f"0.{n:04d}s" for n in range(1, 61)]
    jobs = [idle.StartJob(command="true", session_id="s", yield_after=d).job for d in delays]
    for job in jobs:
        idle.WaitJob(job_id=job.job_id)

    told = "".join(turn.prompt for turn in wake_ups(idle, "s"))
    for job in jobs:
        assert job.HasField("exit_code") + told.count(f"Job {job.job_id}\n") == 1


def test_a_wake_up_waits_for_a_fork_of_its_session(launch_real, root, work):
    cli = root / "cli"
    cli.write_text(
        f"""#!/bin/bash
        [[ $* == *--resume* ]] || exec {REAL_CLI} "$@"
        echo begin >> {root}/runs
        [[ $* != *--fork-session* ]] || {until(root / "forked")}
        {REAL_CLI} "$@" && echo end >> {root}/runs"""
    )
    cli.chmod(0o755)
    real = launch_real(grok=cli)
    succeeded(real.Run(prompt="Hello", session_id="s", cwd=str(work)))
    fork = real.call("ForkSession", {"session_id": "s"}, future=True)
    eventually((root / "runs").exists)

    real.WaitJob(job_id=background(real, "true", session_id="s"))
    eventually(lambda: real.Status(session_id="s").session.live)
    (root / "forked").touch()

    assert fork.result().forked_from == "s"
    succeeded(real.Wait(session_id="s", turn=2))
    assert (root / "runs").read_text().split() == ["begin", "end", "begin", "end"]
