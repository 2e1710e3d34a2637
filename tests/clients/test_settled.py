"""Every SDK goes on through the wake-ups that a turn's jobs cause."""

import pytest

from harness import api
from harness.jobs import leave_job, on_wake, pending_jobs
from harness.model import answer, shell


def request(work, *gates, **fields):
    jobs = "".join(leave_job(work / gate) for gate in gates)
    return {"prompt": f"{jobs}say waiting; end", "session_id": "s", "cwd": str(work), **fields}


def test_run_and_stream_go_through_wake_ups_and_a_restart(call, service, work):
    both = request(work, "a", "b", request_id="r")
    run, stream = call("run", **both), call("stream", **both)
    events = stream.until("turn_finished")
    service.Run(prompt=leave_job(work / "never") + "end", session_id="s", detach_jobs=True)
    (work / "a").touch()
    events += stream.until("turn_finished")

    service.kill()
    (work / "b").touch()
    service.start()
    events += stream

    [last] = run
    assert (last.turn, last.result, last.state) == (4, "woken", api.TURN_STATE_SUCCEEDED)
    assert events[-1].turn_finished == last
    assert events == [e for e in service.events("s") if 2 not in (e.turn, e.job_started.turn)]


def test_detach_jobs_ends_both_with_the_first_turn(call, work):
    both = request(work, "never", request_id="r", detach_jobs=True)

    [turn] = call("run", **both)
    events = list(call("stream", **both))

    assert (turn.result, len(turn.pending_jobs)) == ("waiting", 1)
    assert {event.turn for event in events} == {1}
    assert events[-1].turn_finished == turn


def test_a_stream_ends_with_a_wake_up_that_fails(call, root, work):
    on_wake(root, "exit 3")
    stream = call("stream", **request(work, "go", "never"))
    stream.until("turn_finished")

    (work / "go").touch()

    assert list(stream)[-1].turn_finished.state == api.TURN_STATE_FAILED


def test_a_stream_ends_when_its_job_is_cancelled(call, service, work):
    stream = call("stream", **request(work, "never"))
    (job_id,) = stream.until("turn_finished")[-1].turn_finished.pending_jobs

    service.CancelJob(job_id=job_id)

    assert [event.job_finished.state for event in stream] == [api.JOB_STATE_CANCELLED]


def test_a_stream_whose_wake_up_will_not_come_fails(call, service, work):
    stream = call("stream", **request(work, "never"))
    stream.until("turn_finished")

    service.Stop(session_id="s")

    assert stream.failure().reason == "WAKE_UP_STOPPED"


def test_a_run_that_times_out_fails_and_leaves_the_wake_up(call, service, work):
    failure = call("run", **request(work, "go", timeout="2s")).failure()

    assert (failure.code, failure.reason) == ("DEADLINE_EXCEEDED", "JOBS_PENDING")
    assert service.GetJob(job_id=failure.metadata["job_ids"]).job.notify == api.NOTIFY_ON_EXIT


@pytest.mark.parametrize("command", ["run", "stream"])
def test_cancelling_stops_the_wake_up(call, service, root, work, command):
    on_wake(root, "sleep 600")
    called = call(command, **request(work, "go"))
    (job_id,) = pending_jobs(service)
    (work / "go").touch()
    service.WaitJob(job_id=job_id)

    called.cancel()

    assert called.failure().code == "CANCELLED"
    assert service.Wait(session_id="s", turn=2, timeout="0s").state == api.TURN_STATE_STOPPED


def test_a_callback_decides_in_a_wake_up_too(driver, real, model, work):
    driver.environment["GROKD_ADDRESS"] = real.socket
    start = shell(leave_job(work / "go") + "echo harmless")
    model.script(start, answer("Waiting."), shell("echo x > harmless"), answer("Done."))
    asking = driver("ask", prompt="Go", session_id="s", cwd=str(work))
    assert pending_jobs(real)

    (work / "go").touch()

    assert [turn.result for turn in asking] == ["Done."]
    assert (work / "harmless").exists()
