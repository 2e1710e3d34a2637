"""`network`, `limits` and `env` as terms, the service's defaults, and the terms of jobs."""

import pytest
from grpc import StatusCode

from harness import api, goals, schedules
from harness.agent import run_tools, succeeded
from harness.client import refused
from harness.jobs import Agent, background
from harness.model import shell
from harness.service import eventually, refusal_to_start

WORKSPACE = {"access": "ACCESS_WORKSPACE"}
NO_NETWORK = {"network": {"mode": "NETWORK_MODE_NONE"}}


def terms(service, session_id="s"):
    return service.Status(session_id=session_id).session.terms


def test_they_stick_to_a_session_and_its_forks_until_they_are_reset(service, work):
    listed = {"mode": "NETWORK_MODE_LISTED", "allowed_hosts": ["*.example.com"]}
    named = {"network": listed, "limits": {"processes": 70}, "env": {"A": "1"}, **WORKSPACE}
    succeeded(service.Run(prompt="end", session_id="s", cwd=str(work), **named))
    service.Run(prompt="end", session_id="s", limits={"output_bytes": 9000})

    for each in terms(service), service.ForkSession(session_id="s").terms:
        assert each.network.allowed_hosts == ["*.example.com"] and each.env == {"A": "1"}
        assert (each.limits.processes, each.limits.output_bytes) == (70, 9000)

    service.Run(prompt="end", session_id="s", reset_terms=True, **WORKSPACE)
    assert terms(service).network.mode == api.NETWORK_MODE_PUBLIC and not terms(service).env
    assert terms(service).limits.processes == 2048


def test_a_session_keeps_its_reach_when_the_defaults_change(launch, work):
    service = launch(default_access="workspace", default_network="none", default_output_limit="1M")
    succeeded(service.Run(prompt="end", session_id="s", cwd=str(work)))
    assert terms(service).limits.output_bytes == 1 << 20

    service.flags |= {"default_access": "full", "default_network": "host"}
    service.restart()

    assert service.Run(prompt="end", session_id="s").access == api.ACCESS_WORKSPACE
    assert terms(service).network.mode == api.NETWORK_MODE_NONE
    assert service.Run(prompt="end").access == api.ACCESS_FULL


@pytest.mark.parametrize(
    "flag", ["default_access", "default_network", "default_memory_limit", "default_output_limit"]
)
def test_a_bad_default_is_refused(root, flag):
    assert f"--{flag} " in refusal_to_start(root, **{flag: "lots"})


def test_terms_that_cannot_hold_are_refused(service, work):
    cases = [
        (NO_NETWORK, "cannot be enforced with ACCESS_FULL"),
        ({"access": "ACCESS_FULL", "network": {"allowed_hosts": ["a.b"]}}, "ACCESS_FULL"),
        ({"network": {"allowed_hosts": ["http://a.b"]}, **WORKSPACE}, "is not a name"),
        ({"network": {"mode": "NETWORK_MODE_NONE", "allowed_hosts": ["a.b"]}}, "goes only with"),
        ({"network": {"mode": 99}}, "does not know"),
        ({"limits": {"memory_bytes": -1}}, "is negative"),
        ({"env": {"A=B": "1"}}, "needs names"),
        ({"env": {"GROKD_TOKEN": "1"}}, "is the service's"),
        ({"env": {"A": "\0"}}, "NUL"),
        ({"env": {"A": "x" * 70_000}}, "64 KiB"),
        ({"secrets": {"A": "123"}}, "4 bytes"),
        ({"secrets": {"A": "1234"}, "env": {"A": "1"}}, "in env too"),
    ]
    for fields, words in cases:
        with refused(StatusCode.INVALID_ARGUMENT, words):
            service.Run(prompt="end", cwd=str(work), **fields)
        with refused(StatusCode.INVALID_ARGUMENT, words):
            service.StartJob(command="true", cwd=str(work), **fields)
        with refused(StatusCode.INVALID_ARGUMENT):
            schedules.create(service, cwd=str(work), options=fields)
        with refused(StatusCode.INVALID_ARGUMENT):
            goals.set_goal(service, work, options=fields)


def test_a_callers_job_has_its_sessions_terms_unless_it_names_others(service, root, work):
    service.Run(prompt="end", session_id="s", cwd=str(work), env={"A": "1"}, **WORKSPACE)
    job = {"session_id": "s", "command": f'echo "$A$B"; touch inside {root}/outside'}

    confined = service.StartJob(**job).job
    assert (confined.access, confined.stdout_tail) == (api.ACCESS_WORKSPACE, "1\n")
    assert (work / "inside").exists() and not (root / "outside").exists()
    with refused(StatusCode.PERMISSION_DENIED, "must be within"):
        service.StartJob(cwd=str(root), **job)

    free = service.StartJob(access="ACCESS_FULL", env={"B": "it's\n2"}, **job).job
    assert free.stdout_tail == "1it's\n2\n" and (root / "outside").exists()
    assert terms(service).access == api.ACCESS_WORKSPACE


def test_a_job_with_no_session_has_the_defaults_and_is_confined_to_its_cwd(launch, root, work):
    service = launch(default_access="workspace")
    service.StartJob(cwd=str(work), command=f"touch inside {root}/outside")
    assert (work / "inside").exists() and not (root / "outside").exists()


def test_a_confined_job_waits_for_no_editor_or_pager(service, work):
    job = service.StartJob(cwd=str(work), command="echo $GIT_EDITOR $PAGER", **WORKSPACE).job
    assert job.stdout_tail == "true cat\n"


def test_a_read_only_job_reads_and_cannot_write(service, work):
    (work / "a").write_text("text")
    job = service.StartJob(
        cwd=str(work), command="cat a; echo $A; touch b", access="ACCESS_READ_ONLY", env={"A": "1"}
    ).job
    assert job.stdout_tail == "text1\n" and job.exit_code == 1 and not (work / "b").exists()


def test_an_agent_can_only_narrow(service, work):
    listed = {"mode": "NETWORK_MODE_LISTED", "allowed_hosts": ["*.example.com"]}
    own = {"network": listed, "limits": {"processes": 99}, "env": {"A": "1"}, **WORKSPACE}
    agent = Agent(service, work, **own)
    for more in [
        {"access": "ACCESS_FULL"},
        {"network": {"mode": "NETWORK_MODE_PUBLIC"}},
        {"network": {"allowed_hosts": ["example.org"]}},
        {"limits": {"processes": 100}},
        {"limits": {"output_bytes": 1 << 40}},
        {"env": {"A": "2"}},
    ]:
        with refused(StatusCode.PERMISSION_DENIED, *more, "more than the agent's own"):
            agent.StartJob(command="true", **more)
        with refused(StatusCode.PERMISSION_DENIED, *more):
            schedules.create(agent, options=more)

    less = {"network": {"allowed_hosts": ["a.example.com"]}, "env": {"B": "2"}}
    assert agent.StartJob(command="echo $A$B", **less).job.stdout_tail == "12\n"
    options = schedules.create(agent, options=less).options
    assert options.network.mode == api.NETWORK_MODE_LISTED and options.limits.processes == 99
    agent.end()


@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_env_reaches_commands_and_configures_nothing_else(real, model, work, access, both_ways):
    env = {"A": "it's $x", "LD_PRELOAD": "/no/such.so", "GROK_HOME": "/no", "PATH": "/bin:/own"}
    (result,) = run_tools(
        real,
        model,
        shell('echo "<$A> $GROK_HOME $PATH"; grep -c no/such /proc/$PPID/environ'),
        cwd=str(work),
        access=access,
        env=env,
    )
    assert "<it's $x> /no " in result.output and "/own" in result.output
    assert result.output.rstrip().endswith("\n0") or "\n0\n" in result.output


def test_a_jobs_env_does_not_reach_its_keeper_or_its_sandboxs_launcher(service, work):
    job = service.StartJob(
        cwd=str(work), command="echo $LD_PRELOAD", env={"LD_PRELOAD": "/no/such.so"}, **WORKSPACE
    ).job
    assert job.stdout_tail == "/no/such.so\n" and job.stderr_tail.count("cannot be preloaded") == 1


@pytest.mark.parametrize("mode", [{}, {"keep_warm": "600s"}], ids=["headless", "warm"])
def test_env_holds_from_each_entry_point(real, model, work, mode):
    def seen_by(start):
        (work / "seen").unlink(missing_ok=True)
        goals.script(model, shell("echo $A$B > s; mv s seen"), goals.checkpoint())
        session_id = start()
        eventually((work / "seen").exists)
        real.events(session_id)
        return (work / "seen").read_text().strip()

    def turn(session_id="s", **fields):
        return real.Start(prompt="Go", session_id=session_id, **fields, **mode).session_id

    def schedule(**fields):
        made = schedules.create(real, options={"env": {"B": "b"}, **mode}, **fields)
        return real.RunSchedule(schedule_id=made.schedule_id).run.session_id

    assert seen_by(lambda: turn(cwd=str(work), env={"A": "1"})) == "1"
    assert seen_by(lambda: turn(env={"A": "2"})) == "2"
    assert seen_by(lambda: turn(real.ForkSession(session_id="s").session_id)) == "2"
    assert seen_by(lambda: schedule(session_id="s")) == "2b"
    assert seen_by(lambda: schedule(cwd=str(work))) == "b"
    assert seen_by(lambda: background(real, "true", session_id="s", env={"B": "x"}) and "s") == "2"
    goal = {"options": mode, "limits": {"max_rounds": 1}}
    assert seen_by(lambda: goals.set_goal(real, work, **goal).session_id) == "2"
