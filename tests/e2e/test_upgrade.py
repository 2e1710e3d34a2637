"""Stores that a released version wrote. tests/stores/format1/make.py says what is in them."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from google.protobuf import json_format

from harness import api, goals, jobs
from harness.agent import succeeded
from harness.model import answer, shell
from harness.paths import ROOT
from harness.service import eventually

# The stores name this directory. Tests share it, and write nothing in it.
WORK = Path("/tmp/grokd-format1")
DENY = ["Bash(rm *)"]


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    return ROOT / "tests/stores/format1" / request.param


@pytest.fixture
def upgrade(store, launch_real, root, request):
    """Starts the current build on the store that `dump` makes and `changes` then alter."""

    def start(dump, changes="", **flags):
        WORK.mkdir(exist_ok=True)
        shutil.copytree(store / "data", root / "data")
        if store.name == "sqlite":
            with closing(sqlite3.connect(root / "data/grokd.db")) as db:
                db.executescript(dump + changes)
            return launch_real(database=None, **flags)
        url = request.getfixturevalue("postgres").new_database()
        load = ["psql", "--no-psqlrc", "-q", "-v", "ON_ERROR_STOP=1", "-1", url, "-f", "-"]
        script = f"{dump}SET search_path = grokd; {changes}"
        subprocess.run(load, input=script.encode(), check=True, capture_output=True)
        return launch_real(database=url, host="one", **flags)

    return start


@pytest.fixture
def upgraded(store, upgrade):
    """The current build on a released store, once it has run the turn that was queued."""
    service = upgrade((store / "store.sql").read_text())
    service.Wait(session_id="queue")
    return service


@pytest.fixture
def victim(upgraded, model, root):
    """A file that the model tries to remove."""
    (root / "victim").touch()
    model.script(shell(f"rm {root}/victim"), answer("I tried."))
    return root / "victim"


def terms(service, session_id):
    return service.Status(session_id=session_id).session.terms


def answer_to(store, method):
    lines = (store / "answers.jsonl").read_text().splitlines()
    return next(line for line in lines if json.loads(line)["method"] == method)


def was_denied(service, session_id):
    return "Denied" in service.events(session_id, "tool_finished")[-1].output


def test_all_that_the_release_answered_is_answered_alike(upgraded, store):
    for line in (store / "answers.jsonl").read_text().splitlines():
        call = json.loads(line)
        if call["method"] == "Events":
            then = [json_format.ParseDict(event, api.Event()) for event in call["answer"]]
            assert then and upgraded.events(**call["request"]) == then
            continue
        now = upgraded.call(call["method"], call["request"])
        if call["method"] == "Status":
            now.session.ClearField("terms")
        for schedule in now.schedules if call["method"] == "ListSchedules" else []:
            schedule.options.ClearField("access")
            schedule.options.ClearField("network")
        assert now == json_format.ParseDict(call["answer"], type(now)())


def test_a_session_adopts_the_terms_of_its_last_turn(upgraded, victim):
    adopted = terms(upgraded, "limited")
    assert (adopted.deny, adopted.allow) == (DENY, ["Bash(echo *)"])
    assert (adopted.max_steps, adopted.token_budget) == (7, 50_000)
    assert (adopted.timeout.seconds, adopted.idle_timeout.seconds) == (600, 90)
    assert (adopted.access, adopted.always_approve) == (api.ACCESS_FULL, True)

    assert succeeded(upgraded.Run(prompt="Go on", session_id="limited")).turn == 3

    assert victim.exists() and was_denied(upgraded, "limited")
    assert terms(upgraded, "limited") == adopted


def test_stored_work_keeps_its_reach_whatever_the_defaults(upgraded):
    upgraded.flags |= {"default_access": "read-only", "default_network": "none"}
    upgraded.restart()

    run = upgraded.RunSchedule(schedule_id="denies").run

    assert upgraded.Wait(session_id=run.session_id).access == api.ACCESS_FULL
    assert upgraded.Run(prompt="Go on", session_id="limited").access == api.ACCESS_FULL
    assert succeeded(upgraded.Run(prompt="Go on", session_id="reader"))
    modes = {session.terms.network.mode for session in upgraded.ListSessions().sessions}
    assert modes == {api.NETWORK_MODE_HOST}


def test_a_session_that_asked_runs_nothing_unapproved(upgraded, victim):
    """Format 1 kept only that tools need approval, and not that the turn asked for it."""
    assert not terms(upgraded, "asking").always_approve

    turn = upgraded.Run(prompt="Go on", session_id="asking")

    assert turn.stop_reason == api.STOP_REASON_NEEDS_APPROVAL and victim.exists()


def test_a_read_only_session_stays_so(upgraded, model):
    assert terms(upgraded, "reader").access == api.ACCESS_READ_ONLY

    succeeded(upgraded.Run(prompt="Go on", session_id="reader"))

    tools = {tool["function"]["name"] for tool in model.requests()[-1]["tools"]}
    assert "read_file" in tools and "run_terminal_command" not in tools


def test_a_queued_turn_runs_with_its_own_rules(model, root, request, store):
    (root / "victim").touch()
    model.script(shell(f"rm {root}/victim"), answer("I tried."))

    service = request.getfixturevalue("upgraded")

    interrupted, queued = service.ListTurns(session_id="queue").turns
    assert interrupted.stop_reason == api.STOP_REASON_INTERRUPTED
    assert succeeded(queued).result == "I tried." and "Waited long" in model.heard()
    assert (root / "victim").exists() and was_denied(service, "queue")
    assert terms(service, "queue").deny == DENY


def test_a_schedule_that_asks_waits_for_approval(upgraded, victim):
    session_id = upgraded.RunSchedule(schedule_id="asks").run.session_id
    approval = upgraded.await_event(session_id, "approval_requested").approval_requested
    assert victim.exists()

    upgraded.Approve(
        session_id=session_id, approval_id=approval.approval_id, decision="DECISION_ALLOW_ONCE"
    )

    succeeded(upgraded.Wait(session_id=session_id))
    assert not victim.exists()


def test_a_schedule_keeps_its_deny_rule(upgraded, victim):
    run = upgraded.RunSchedule(schedule_id="denies").run

    succeeded(upgraded.Wait(session_id=run.session_id))

    assert run.run == 2 and victim.exists() and was_denied(upgraded, run.session_id)


def test_a_paused_goal_goes_on_to_its_end_under_its_rules(upgraded, model, victim):
    goals.script(model, shell(f"rm {victim}"), goals.checkpoint(1, 2))

    upgraded.ResumeGoal(session_id="goal")

    goal = goals.completed(upgraded, "goal")
    assert [step.description for step in goal.steps] == ["Write a", "Write b"]
    assert victim.exists() and was_denied(upgraded, "goal")


def test_a_finished_job_has_its_output_and_can_be_deleted(upgraded):
    (job,) = upgraded.ListJobs().jobs
    assert jobs.output(upgraded, job.job_id) == b"out\n"
    assert jobs.output(upgraded, job.job_id, "STDERR") == b"err\n"

    upgraded.DeleteJob(job_id=job.job_id)

    assert not upgraded.ListJobs().jobs
    eventually(lambda: not (upgraded.data_dir / "jobs" / job.job_id).exists())


LABELLED = "(SELECT session FROM labels WHERE key IN ('goal', 'schedule'))"
OF_THE_RUN = "(SELECT session FROM schedule_runs)"
# What a caller may have done, and the labels of the service's sessions that must then stay.
USES = {
    "nothing": ("", []),
    "copied their labels": (
        "INSERT INTO labels SELECT key, value, id FROM labels, sessions"
        f" WHERE key != 'team' AND id NOT IN {LABELLED};",
        [],
    ),
    "ran a second turn": (
        "INSERT INTO turns SELECT session, 2, request_id, fingerprint, cursor, end_time, failed,"
        f" tokens, record FROM turns WHERE session IN {LABELLED};",
        ["goal", "schedule"],
    ),
    "started a job": (f"UPDATE jobs SET session = {OF_THE_RUN};", ["schedule"]),
    "set a goal": (f"UPDATE goals SET session = {OF_THE_RUN};", ["schedule"]),
    "chose the name": (f"UPDATE sessions SET name = 'mine' WHERE id = {OF_THE_RUN};", ["schedule"]),
    "named it in the schedule": ("", ["schedule"]),
    "made it by a fork": ("", ["schedule"]),
}


@pytest.mark.parametrize("use", USES)
def test_retention_removes_a_session_that_the_service_made_and_no_caller_used(upgrade, store, use):
    changes, kept = USES[use]
    dump = (store / "store.sql").read_text()
    if use == "named it in the schedule":
        (name,) = set(re.findall(r'"sessionId": "([^"]+)"', answer_to(store, "ListScheduleRuns")))
        field = api.Schedule(session_id=name).SerializeToString().hex()
        dump = re.sub(r"(INSERT INTO \S*schedules\b.*)'\);", rf"\g<1>{field}');", dump)
    if use == "made it by a fork":
        field = api.Session(forked_from="limited").SerializeToString().hex()
        dump = re.sub(r"(INSERT INTO \S*sessions\b.*6224\w{72})", rf"\g<1>{field}", dump)
    age = "UPDATE turns SET end_time = 1 WHERE end_time IS NOT NULL;"

    service = upgrade(dump, changes + age, retention="365d")

    eventually(lambda: not service.ListTurns(session_id="limited").turns)
    sessions = service.ListSessions().sessions
    labels = [key for session in sessions for key in session.labels if key in ("goal", "schedule")]
    assert sorted(labels) == kept
    assert {"limited", "asking", "reader", "goal", "queue"} <= {s.session_id for s in sessions}
