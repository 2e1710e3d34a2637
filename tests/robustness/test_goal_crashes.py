"""A goal goes on after the service dies, or is restarted, in each of its phases."""

import pytest

from harness import api
from harness.goals import (
    HANG,
    PLANNER,
    VERIFIER,
    await_goal,
    checkpoint,
    completed,
    paused,
    plan,
    prompts,
    script,
    set_goal,
    verdict,
)
from harness.jobs import until
from harness.service import eventually
from robustness.restarts import lose_power


@pytest.mark.parametrize("is_killed", [True, False])
def test_a_restart_in_each_phase_repeats_nothing(launch_real, model, work, is_killed):
    real = launch_real(on_shutdown=None)

    def restart_when(condition, gate):
        eventually(condition)
        if is_killed:
            real.kill()
        real.restart()
        (work / gate).touch()

    script(
        model,
        checkpoint(1),
        checkpoint(2) | {"gate": str(work / "rounded")},
        planner=[plan("Write a", "Write b") | {"gate": str(work / "planned")}],
        verifier=[verdict() | {"gate": str(work / "verified")}],
    )
    set_goal(real, work, check_command=f"echo ran >> checks; {until(work / 'checked')}")

    restart_when(lambda: prompts(model, PLANNER), "planned")
    restart_when(lambda: prompts(model, "Round 2"), "rounded")
    restart_when((work / "checks").exists, "checked")
    restart_when(lambda: prompts(model, VERIFIER), "verified")

    goal = completed(real)
    assert (goal.rounds, goal.verifications) == (2, 1)
    assert (work / "checks").read_text() == "ran\n"
    assert len(prompts(model, PLANNER)) == len(prompts(model, VERIFIER)) == 1


@pytest.mark.parametrize("is_killed", [True, False])
def test_a_goal_survives_an_interruption_in_each_phase(real, model, work, is_killed):
    def end_when(condition):
        eventually(condition)
        if is_killed:
            lose_power(real)
        real.restart()

    script(
        model,
        checkpoint(1),
        HANG,
        checkpoint(2),
        planner=[HANG, plan("Write a", "Write b")],
        verifier=[HANG, verdict()],
    )
    set_goal(real, work, check_command=f"echo ran >> checks; {until(work / 'go')}")

    end_when(lambda: prompts(model, PLANNER))
    end_when(lambda: prompts(model, "Round 2"))
    end_when((work / "checks").exists)
    (work / "go").touch()
    end_when(lambda: prompts(model, VERIFIER))

    goal = completed(real)
    assert (goal.rounds, goal.verifications) == (3, 1)
    assert (work / "checks").read_text() == "ran\n"
    assert len(prompts(model, PLANNER)) == len(prompts(model, VERIFIER)) == 2


def test_a_check_that_falls_due_during_recovery_runs_once(real, model, work):
    script(model, checkpoint(1, 2), HANG)
    set_goal(real, work, check_command=f"echo ran >> checks; {until(work / 'go')}")
    first = await_goal(real, lambda goal: goal.activity.job_id).activity.job_id
    real.Start(prompt="Keep the session busy", session_id="s")
    eventually(lambda: prompts(model, "Keep the session busy"))
    (work / "go").touch()
    real.WaitJob(job_id=first)

    lose_power(real)
    real.restart()

    assert completed(real).verifications == 2
    assert (work / "checks").read_text() == "ran\nran\n"
    finished = real.events("s", "job_finished")
    assert [job.state for job in finished] == [api.JOB_STATE_SUCCEEDED] * 2


def test_a_paused_goal_stays_paused_and_a_deadline_is_kept(real, model, work):
    script(model, planner=[HANG])
    set_goal(real, work, limits={"time_budget": "2s"})

    real.kill()
    real.restart()
    goal = paused(real, "TIME_BUDGET")
    real.restart()

    after = real.GetGoal(session_id="s").goal
    assert (after.state, after.pause_reason) == (goal.state, goal.pause_reason)
