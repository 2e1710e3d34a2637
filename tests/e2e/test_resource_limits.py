"""`limits` on memory, processes and output. Each workload is bounded, in case one is not caught."""

from pathlib import Path

import pytest

from harness import api, goals, jobs, schedules
from harness.agent import processes_in, succeeded
from harness.jobs import background, until
from harness.model import answer, shell
from harness.service import eventually

MB = 1 << 20
ALLOCATE = "python3 -c 'import time; a = [b\"x\" * 2**20 for _ in range(900)]; time.sleep(30)'"
FORK = (
    "f() { if (($1)); then f $(($1 - 1)) & f $(($1 - 1)) & else exec sleep 30; fi; }; f 9; sleep 30"
)
PRINT = "yes $(printf %0999d 0) | head -c 50M; sleep 30"

EXCESSES = {
    "MEMORY": (ALLOCATE, {"memory_bytes": 400 * MB}, "400 MiB"),
    "PROCESS": (FORK, {"processes": 60}, "60 processes"),
    "OUTPUT": (PRINT, {"output_bytes": 2 * MB}, "2 MiB"),
}
each_limit = pytest.mark.parametrize("kind", EXCESSES)


def reason(kind):
    return getattr(api, f"STOP_REASON_{kind}_LIMIT")


@each_limit
@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_a_job_is_ended(service, work, kind, access):
    command, limits, words = EXCESSES[kind]
    job = service.StartJob(
        command=command, cwd=str(work), limits=limits, access=access, yield_after="25s"
    ).job
    assert (job.state, job.stop_reason) == (api.JOB_STATE_FAILED, reason(kind))
    assert words in job.error and job.stdout_bytes <= 2 * MB and not processes_in(work)


@each_limit
def test_a_turn_is_ended_for_its_command(real, model, work, kind, both_ways):
    command, limits, words = EXCESSES[kind]
    model.script(shell(command), answer("Done."))
    turn = real.Run(prompt="Go", cwd=str(work), limits=limits)
    assert (turn.stop_reason, turn.error.kind) == (reason(kind), api.ERROR_KIND_LIMIT)
    assert words in turn.error.message and not processes_in(work)


@each_limit
def test_a_turn_is_ended_with_no_service(service, work, kind):
    command, limits, _ = EXCESSES[kind]
    prompt = f"touch began; await go; {command}; end"
    service.Start(prompt=prompt, session_id="s", cwd=str(work), limits=limits)
    eventually((work / "began").exists)
    service.kill()

    (work / "go").touch()
    eventually(lambda: not processes_in(work), seconds=20)

    assert service.start().Wait(session_id="s").stop_reason == reason(kind)


@each_limit
def test_a_command_that_becomes_a_job_keeps_its_turns_limits(real, model, work, kind):
    command, limits, _ = EXCESSES[kind]
    model.script(shell(f"({until(work / 'go')}; {command}) &"), answer("Done."))
    succeeded(real.Run(prompt="Go", cwd=str(work), limits=limits, detach_jobs=True))
    (job,) = real.ListJobs().jobs

    (work / "go").touch()

    job = real.WaitJob(job_id=job.job_id, timeout="25s").job
    assert (job.state, job.stop_reason) == (api.JOB_STATE_FAILED, reason(kind))


def test_a_wake_up_and_a_schedules_run_have_their_sessions_limits(service, root, work):
    limits = EXCESSES["PROCESS"][1]
    jobs.on_wake(root, FORK)
    service.Run(prompt="end", session_id="s", cwd=str(work), limits=limits)
    background(service, "true", session_id="s")
    jobs.pending_jobs(service, turn=2)
    schedule = schedules.create(service, session_id="s", prompt=FORK)
    service.RunSchedule(schedule_id=schedule.schedule_id)

    for turn in 2, 3:
        assert service.Wait(session_id="s", turn=turn).stop_reason == reason("PROCESS")


def test_a_goals_check_has_the_goals_limits(real, model, work):
    goals.script(model)
    options = {"limits": EXCESSES["OUTPUT"][1]}
    goals.set_goal(real, work, check_command=PRINT, options=options, limits={"max_rounds": 1})
    goals.await_goal(real, goals.is_at_rest)
    (check,) = real.ListJobs().jobs
    assert (check.access, check.stop_reason) == (api.ACCESS_WORKSPACE, reason("OUTPUT"))


def test_output_up_to_the_limit_is_kept_and_one_byte_more_fails(service, work):
    limited = {"cwd": str(work), "limits": {"output_bytes": 5}}
    assert service.StartJob(command="printf 12345", **limited).job.state == api.JOB_STATE_SUCCEEDED
    job = service.StartJob(command="printf 123456", **limited).job
    assert job.state == api.JOB_STATE_FAILED and jobs.output(service, job.job_id) == b"12345"


def test_each_turn_of_a_warm_process_has_the_whole_limit(real, model, work):
    fields = {"session_id": "s", "keep_warm": "600s", "limits": {"output_bytes": MB}}
    for _ in range(5):
        model.script(answer("x" * 300_000))
        succeeded(real.Run(prompt="Go", cwd=str(work), **fields))
        assert real.Status(session_id="s").warm


def test_shared_pages_count_once(service, work):
    forks = 'import os, time; a = b"x" * 100 * 2**20; [os.fork() for _ in range(3)]; time.sleep(1)'
    job = service.StartJob(
        command=f"python3 -c '{forks}'", cwd=str(work), limits={"memory_bytes": 200 * MB}
    ).job
    assert job.state == api.JOB_STATE_SUCCEEDED


def test_the_oom_killer_picks_a_program_before_the_service(service, work):
    own = Path(f"/proc/{service.process.pid}/oom_score_adj").read_text()
    job_id = background(service, "cat /proc/{self,$PPID}/oom_score_adj", cwd=str(work))
    assert service.WaitJob(job_id=job_id).job.stdout_tail == f"1000\n{own}"
    assert service.Run(prompt="say $(</proc/self/oom_score_adj); end").result == "1000"


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
def test_a_sandboxs_files_in_memory_count(service, work, folder):
    fields = {"cwd": str(work), "access": "ACCESS_WORKSPACE", "limits": {"memory_bytes": 50 * MB}}
    job = service.StartJob(command=f"head -c 100M /dev/zero >{folder}/x; sleep 8", **fields).job
    assert job.stop_reason == api.STOP_REASON_MEMORY_LIMIT
    job = service.StartJob(command="head -c 100M /dev/zero >x; sleep 0.2", **fields).job
    assert job.state == api.JOB_STATE_SUCCEEDED
