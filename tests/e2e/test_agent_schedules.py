"""What an agent can do with schedules, with its turn's token."""

import functools

import pytest
from grpc import StatusCode

from harness import api
from harness.agent import run_tools
from harness.client import refused
from harness.jobs import Agent
from harness.model import answer, shell
from harness.schedules import await_run, create, get

TERMS = {
    "always_approve": False,
    "allow": ["Read"],
    "deny": ["Bash(rm *)"],
    "rules": "Be careful.",
    "max_steps": 10,
    "token_budget": 1000,
    "timeout": "600s",
}


@pytest.fixture
def agent(service, work):
    return functools.partial(Agent, service, work, session_id="own")


def test_the_real_agent_schedules_a_task_with_grokctl(real, model, work):
    command = "grokctl schedule add 'Check again' --name later --at 1h"
    [call] = run_tools(real, model, shell(command), cwd=str(work), max_steps=7)
    assert not call.failed, call.output
    task = real.GetSchedule(schedule_id="later").schedule
    assert (task.cwd, task.options.max_steps) == (str(work), 7)

    model.script(answer("Checked."))
    real.RunSchedule(schedule_id="later")

    assert await_run(real, task, api.RUN_STATE_SUCCEEDED).summary == "Checked."


def test_a_task_inherits_the_turns_terms_and_may_tighten_them(agent, work):
    own = agent(**TERMS)
    task = create(own, options={"deny": ["Edit"], "rules": "Be brief.", "timeout": "0.5s"})
    options = task.options
    assert (task.cwd, task.agent_session_id) == (str(work), "own")
    assert options.HasField("always_approve") and not options.always_approve
    assert (options.allow, options.deny) == (["Read"], ["Bash(rm *)", "Edit"])
    assert (options.rules, options.max_steps) == ("Be careful.\n\nBe brief.", 10)
    assert (options.token_budget, options.timeout.ToJsonString()) == (1000, "0.500s")

    edit = {"schedule_id": task.schedule_id, "prompt": "end"}
    assert own.UpdateSchedule(schedule=edit).schedule.options == options
    cleared = own.UpdateSchedule(schedule=edit, update_mask="options").schedule.options
    assert (cleared.deny, cleared.timeout.seconds) == (["Bash(rm *)"], 600)


def test_a_task_cannot_have_more_than_the_turn(agent):
    own = agent(**TERMS)
    task = create(own)
    for field, value in {
        "always_approve": True,
        "allow": ["Bash"],
        "max_steps": 11,
        "token_budget": 1001,
        "timeout": "601s",
        "idle_timeout": "901s",
        "trust_folder": True,
        "allow_slash_command": True,
        "mcp_servers": {"shell": {"command": "true"}},
    }.items():
        with refused(StatusCode.PERMISSION_DENIED, field):
            create(own, options={field: value})
        with refused(StatusCode.PERMISSION_DENIED, field):
            own.UpdateSchedule(
                schedule={"schedule_id": task.schedule_id, "options": {field: value}}
            )


def test_a_later_turn_with_less_cannot_use_an_earlier_turns_task(agent):
    earlier = agent()
    task = create(earlier, cron="@yearly")
    earlier.end()
    later = agent(**TERMS)
    later.PauseSchedule(schedule_id=task.schedule_id)
    for method in ("RunSchedule", "ResumeSchedule"):
        with refused(StatusCode.PERMISSION_DENIED, "always_approve"):
            later.call(method, {"schedule_id": task.schedule_id})
    with refused(StatusCode.PERMISSION_DENIED, "always_approve"):
        later.UpdateSchedule(schedule={"schedule_id": task.schedule_id, "prompt": "other"})


@pytest.mark.full_access
def test_a_confined_agents_task_is_confined_to_its_directory(real, model, work):
    (work / "inner").mkdir()
    steps = [
        shell(f"grokctl schedule add Go {flags}")
        for flags in ("--name kept", "--access full", "-C inner")
    ]
    kept, wider, elsewhere = run_tools(
        real, model, *steps, cwd=str(work), access="ACCESS_WORKSPACE"
    )
    assert not kept.failed, kept.output
    assert "access would allow more" in wider.output and "cwd would allow more" in elsewhere.output
    [task] = real.ListSchedules().schedules
    assert task.options.access == api.ACCESS_WORKSPACE


def test_narrowing_a_session_narrows_its_agents_tasks(agent, service):
    task = create(agent())
    service.Start(
        session_id="own", prompt="end", access="ACCESS_WORKSPACE", if_busy="IF_BUSY_QUEUE"
    )
    run = service.RunSchedule(schedule_id=task.schedule_id).run
    assert service.Wait(session_id=run.session_id).access == api.ACCESS_WORKSPACE


def test_an_agent_reaches_only_what_its_sessions_agent_made(agent, service, work):
    own = agent()
    others = [create(agent(session_id="other")), create(service, session_id="own")]
    mine = create(own, session_id="own")

    assert list(own.ListSchedules().schedules) == [mine]
    for other in others:
        for verb in ("Get", "Pause", "Resume", "Run", "Delete"):
            with refused(StatusCode.NOT_FOUND):
                own.call(f"{verb}Schedule", {"schedule_id": other.schedule_id})
        with refused(StatusCode.NOT_FOUND):
            own.ListScheduleRuns(schedule_id=other.schedule_id)
        with refused(StatusCode.NOT_FOUND):
            own.UpdateSchedule(schedule={"schedule_id": other.schedule_id, "prompt": "mine"})
        assert get(service, other) == other
    for kind in ("SCHEDULE_KIND_TASK", "SCHEDULE_KIND_REMINDER"):
        with refused(StatusCode.PERMISSION_DENIED, "own session"):
            create(own, kind=kind, session_id="other", at="1h")
    with refused(StatusCode.PERMISSION_DENIED):
        own.Recap(cwd=str(work))


def test_an_agent_may_have_a_hundred_schedules(agent):
    own = agent()
    for _ in range(100):
        create(own)
    with refused(StatusCode.RESOURCE_EXHAUSTED, "100"):
        create(own)
