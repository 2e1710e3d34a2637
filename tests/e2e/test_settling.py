"""Run, Wait and schedules go on through the wake-ups that a turn's jobs cause."""

import json

import pytest
from grpc import RpcError, StatusCode

from harness import api, schedules
from harness.agent import succeeded
from harness.client import error_info, refused
from harness.jobs import Agent, background, leave_job, on_wake, pending_jobs, until
from harness.model import answer, shell
from harness.service import eventually

SPEND = """echo '{"type":"end","stopReason":"end_turn","usage":{"input_tokens":10}}'"""


def request(work, *gates, **fields):
    """A turn that leaves a job for each of `gates`."""
    jobs = "".join(leave_job(work / gate) for gate in gates)
    return {"prompt": f"{jobs}say waiting; end", "session_id": "s", "cwd": str(work), **fields}


def run(service, work, *gates, **fields):
    """Returns the call, and its jobs once its first turn has ended."""
    call = service.call("Run", request(work, *gates, **fields), future=True)
    return call, pending_jobs(service)


def finish(service, job_id, gate):
    gate.touch()
    service.WaitJob(job_id=job_id)


def test_run_returns_the_last_of_several_wake_ups(service, root, work):
    on_wake(root, f"[[ -e b ]] || {{ {leave_job(work / 'c')} }}; say woken; end")
    call, (a, b) = run(service, work, "a", "b")
    callers_own = background(service, until(work / "never"), session_id="s")

    finish(service, a, work / "a")
    kept, c = pending_jobs(service, 2)
    finish(service, b, work / "b")
    assert (kept, pending_jobs(service, 3)) == (b, [c])
    finish(service, c, work / "c")

    last = succeeded(call.result())
    assert (last.turn, last.result, last.woken_by, last.pending_jobs) == (4, "woken", [c], [])
    assert service.Wait(session_id="s", turn=1, settled=True) == last
    ended = service.events("s", "turn_finished")
    assert [list(turn.woken_by) for turn in ended] == [[], [a], [b], [c]]
    assert [list(turn.pending_jobs) for turn in ended] == [[a, b], [b, c], [c], []]
    service.CancelJob(job_id=callers_own)


def test_jobs_are_pending_until_their_wake_up_has_begun(service, work):
    agent = Agent(service, work)
    jobs = [background(agent, until(work / "go")) for _ in range(17)]
    background(agent, until(work / "never"), notify="NOTIFY_MANUAL")
    for job_id in jobs:
        finish(service, job_id, work / "go")

    agent.end()

    assert (pending_jobs(service, 1), pending_jobs(service, 2)) == (jobs, jobs[16:])
    assert service.Wait(session_id="s", turn=1, settled=True).woken_by == jobs[16:]


def test_detach_jobs_returns_at_once_and_a_retry_may_drop_it(service, work):
    first = succeeded(service.Run(**request(work, "go", request_id="r", detach_jobs=True)))
    assert (first.result, len(first.pending_jobs)) == ("waiting", 1)

    (work / "go").touch()

    assert service.Run(**request(work, "go", request_id="r")).woken_by == first.pending_jobs


def test_a_yield_does_not_look_like_success(service, root, work):
    on_wake(root, "await done; end")
    again = request(work, "go", request_id="r", yield_after="0.01s")
    service.Start(**again)
    jobs = pending_jobs(service)

    waiting = service.Run(**again)
    finish(service, jobs[0], work / "go")
    woken = service.Run(**again)

    assert (waiting.state, waiting.pending_jobs) == (api.TURN_STATE_RUNNING, jobs)
    assert (waiting.turn, woken.turn) == (1, 2)
    assert not waiting.HasField("end_time") and not woken.HasField("end_time")
    (work / "done").touch()


def test_another_callers_turn_and_its_wake_up_are_never_returned(service, work):
    call, (own,) = run(service, work, "go")
    other = Agent(service, work)
    foreign = background(other, until(work / "go"))
    background(other, until(work / "never"))
    finish(service, own, work / "go")
    finish(service, foreign, work / "go")

    other.end()

    assert succeeded(call.result()).woken_by == [own]


@pytest.mark.parametrize("failing", [1, 2])
def test_a_turn_that_fails_is_returned_at_once_and_for_good(service, root, work, failing):
    on_wake(root, "[[ -e b ]] && end")
    prompt = leave_job(work / "a") + leave_job(work / "b") + ("exit 3" if failing == 1 else "end")
    call, (a, b) = run(service, work, prompt=prompt)
    if failing == 2:
        finish(service, a, work / "a")

    assert (call.result().turn, call.result().state) == (failing, api.TURN_STATE_FAILED)

    finish(service, b, work / "b")
    succeeded(service.Wait(session_id="s"))
    assert service.Wait(session_id="s", turn=1, settled=True).turn == failing


@pytest.mark.parametrize("how", ["cancelled", "fetched in another turn"])
def test_a_job_that_need_not_wake_leaves_the_turns_own_answer(service, work, how):
    call, (job_id,) = run(service, work, "go")

    if how == "cancelled":
        service.CancelJob(job_id=job_id)
    else:
        other = Agent(service, work)
        finish(other, job_id, work / "go")
        other.end()

    last = succeeded(call.result())
    assert (last.turn, last.result, last.pending_jobs) == (1, "waiting", [])


@pytest.mark.parametrize("how", ["stopped", "dropped", "deleted"])
def test_a_job_that_the_agent_will_never_hear_of_is_an_error(launch, root, work, how):
    service = launch(max_wake_chain=1)
    call, (a, b) = run(service, work, "a", "b")
    finish(service, a, work / "a")
    assert pending_jobs(service, 2) == [b]

    if how == "stopped":
        service.Stop(session_id="s")
    elif how == "dropped":
        finish(service, b, work / "b")
    else:
        other = Agent(service, work)
        finish(service, b, work / "b")
        service.DeleteJob(job_id=b)
        other.end()

    reason = "WAKE_UP_STOPPED" if how == "stopped" else "WAKE_UP_DROPPED"
    with refused(StatusCode.ABORTED, b, reason=reason):
        call.result()
    service.restart()
    with refused(StatusCode.ABORTED, b, reason=reason):
        service.Wait(session_id="s", turn=1, settled=True)


def test_the_timeout_covers_the_wait_and_ends_no_job(service, work):
    call, (job_id,) = run(service, work, "go", timeout="2s")

    with pytest.raises(RpcError) as raised:
        call.result()

    info = error_info(raised.value)
    assert (raised.value.code(), info.reason) == (StatusCode.DEADLINE_EXCEEDED, "JOBS_PENDING")
    assert dict(info.metadata) == {"session_id": "s", "turn": "1", "job_ids": job_id}
    finish(service, job_id, work / "go")
    succeeded(service.Wait(session_id="s", turn=2))
    assert service.Wait(session_id="s", turn=1, settled=True).turn == 2


@pytest.mark.parametrize("how", ["the caller leaves", "Stop names the first turn"])
def test_stopping_a_run_stops_its_wake_up_and_silences_its_jobs(service, root, work, how):
    on_wake(root, f"[[ -e b ]] && sleep 600; {leave_job(work / 'c')} end")
    call, (a, b) = run(service, work, "a", "b")
    finish(service, a, work / "a")
    _, c = pending_jobs(service, 2)
    finish(service, b, work / "b")

    if how == "the caller leaves":
        call.cancel()
    else:
        assert service.Stop(session_id="s", turn=1).turns == [3]
        assert call.result().turn == 3

    assert service.Wait(session_id="s", turn=3).state == api.TURN_STATE_STOPPED
    job = service.GetJob(job_id=c).job
    assert (job.state, job.notify) == (api.JOB_STATE_RUNNING, api.NOTIFY_MANUAL)


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_a_run_resumes_after_a_restart(service, work, end):
    call, jobs = run(service, work, "go", request_id="r")

    getattr(service.process, end)()
    assert call.exception().code() == StatusCode.UNAVAILABLE
    service.process.wait()
    (work / "go").touch()
    service.start()

    assert succeeded(service.Run(**request(work, "go", request_id="r"))).woken_by == jobs


def test_a_wake_up_answers_to_the_schema_and_later_turns_do_not(real, model, work):
    verdicts = [answer(json.dumps({"passed": passed})) for passed in (True, False)]
    model.script(shell(leave_job(work / "go")), *verdicts, answer("In words."))
    schema = {"type": "object", "properties": {"passed": {"type": "boolean"}}}
    call, _ = run(real, work, prompt="Test it", output_schema=schema)

    (work / "go").touch()

    assert dict(succeeded(call.result()).structured_output.struct_value) == {"passed": False}
    real.WaitJob(job_id=background(real, "true", session_id="s"))
    assert succeeded(real.Wait(session_id="s", turn=3)).result == "In words."


def start_scheduled(service, work, **options):
    """Returns a schedule whose run waits for a job, and that job."""
    prompt = f"{leave_job(work / 'go')}say waiting; {SPEND}"
    fields = {"prompt": prompt, "session_id": "s", "cwd": str(work), "options": options}
    schedule = schedules.create(service, **fields)
    service.RunSchedule(schedule_id=schedule.schedule_id)
    return schedule, pending_jobs(service)[0]


def test_a_scheduled_run_lasts_until_it_has_settled(service, root, work):
    on_wake(root, f"say built; {SPEND}")
    schedule, _ = start_scheduled(service, work)
    with refused(StatusCode.ABORTED, reason="SCHEDULE_BUSY"):
        service.RunSchedule(schedule_id=schedule.schedule_id)

    service.kill()
    (work / "go").touch()
    service.start()

    ended = schedules.await_run(service, schedule, api.RUN_STATE_SUCCEEDED)
    assert (ended.turn, ended.summary, ended.usage.input_tokens) == (1, "built", 20)
    assert len(service.events("", "run_finished", until="UNTIL_NOW")) == 1


@pytest.mark.parametrize(
    ("how", "state", "stop_reason"),
    [
        ("fails", "FAILED", "ERROR"),
        ("times out", "FAILED", "TIMED_OUT"),
        ("stopped", "STOPPED", "STOPPED"),
        ("cancelled", "SUCCEEDED", "END_TURN"),
        ("fetched in another turn", "SUCCEEDED", "END_TURN"),
    ],
)
def test_a_scheduled_run_ends_as_its_chain_does(service, root, work, how, state, stop_reason):
    on_wake(root, "exit 3")
    timeout = "2s" if how == "times out" else "600s"
    schedule, job_id = start_scheduled(service, work, timeout=timeout)

    if how == "fails":
        (work / "go").touch()
    elif how == "stopped":
        service.Stop(session_id="s", turn=1)
    elif how == "cancelled":
        service.CancelJob(job_id=job_id)
    elif how != "times out":
        other = Agent(service, work)
        finish(other, job_id, work / "go")
        other.end()

    (ended,) = eventually(lambda: [r for r in schedules.runs(service, schedule) if r.stop_reason])
    assert ended.state == getattr(api, f"RUN_STATE_{state}")
    assert ended.stop_reason == getattr(api, f"STOP_REASON_{stop_reason}")
    assert schedules.get(service, schedule).failures == (state == "FAILED")
