"""SIGTERM with --on_shutdown=drain."""

import grpc
import pytest

from harness import api
from harness.client import error_info, refused
from harness.service import eventually
from robustness.checker import check
from robustness.load import load
from robustness.recorder import STUBBORN_STRAGGLER, Recorder, line, tool_call
from robustness.scale import SEED, sized

HEALTH = api.message("grpc.health.v1.HealthCheckResponse")
QUEUE = {"if_busy": "IF_BUSY_QUEUE"}


def begin_drain(service):
    service.process.terminate()
    eventually(lambda: service.log("draining"))


def test_a_live_turn_may_finish_while_new_ones_are_refused(launch, root):
    service = launch(drain_timeout="5m")
    request = {"session_id": "s", "request_id": "r", "prompt": f"await {root}/go; say done; end"}
    service.Start(**request)
    assert service.Check().status == HEALTH.SERVING

    begin_drain(service)

    assert service.Check().status == HEALTH.NOT_SERVING
    with refused(grpc.StatusCode.UNAVAILABLE, "shutting down"):
        service.Start(prompt="end")
    retry = service.call("Run", request, future=True)
    assert service.Start(**request).turn == 1
    (root / "go").touch()
    assert retry.result().result == "done"
    assert service.process.wait(60) == 0


@pytest.mark.parametrize("ended_by", ["the grace period", "a second signal"])
def test_a_turn_that_takes_too_long_is_interrupted(launch, ended_by):
    service = launch(drain_timeout="200ms" if ended_by == "the grace period" else "5m")
    recorder = Recorder(service)
    recorder.history.excused = {api.STOP_REASON_INTERRUPTED}
    request = recorder.request("s", "r", [STUBBORN_STRAGGLER, tool_call("a"), "sleep 300"], None)
    run = service.call("Run", request, future=True)
    eventually(lambda: recorder.is_alive("r"))
    service.await_event("s", "tool_started")

    begin_drain(service)
    if ended_by == "a second signal":
        service.process.terminate()

    assert run.result().stop_reason == api.STOP_REASON_INTERRUPTED
    assert not recorder.is_alive("r")
    assert service.process.wait(60) == 0
    service.start()
    assert [tool.interrupted for tool in service.events("s", "tool_finished")] == [True]
    assert check(recorder.finish()) == []


def test_queued_turns_wait_for_the_next_start_and_their_callers_are_told_to_retry(launch, root):
    service = launch(drain_timeout="5m")
    recorder = Recorder(service)
    recorder.start(recorder.request("s", "live", [f"await {root}/go"], ""))
    request = recorder.request("s", "queued", [line("text", data="later")], "later") | QUEUE
    run = service.call("Run", request, future=True)
    service.await_event("s", "turn_queued")

    begin_drain(service)
    (root / "go").touch()

    info = error_info(run.exception())
    assert (run.code(), info.reason) == (grpc.StatusCode.UNAVAILABLE, "DRAINING")
    assert dict(info.metadata) == {"session_id": "s", "turn": "2"}
    assert service.process.wait(60) == 0
    assert [entry["turn"] for entry in service.log("turn_started")] == [1]
    service.start()
    assert recorder.run(request).result == "later"
    assert check(recorder.finish()) == []


@pytest.mark.parametrize("log", ["s", ""], ids=["session", "feed"])
def test_a_stream_gets_the_last_ending_and_is_then_told_to_resume(service, log):
    service.Start(session_id="s", prompt="sleep 300")
    stream = service.follow(log, until="UNTIL_FOREVER")
    seen = [next(stream)]

    begin_drain(service)

    with refused(grpc.StatusCode.UNAVAILABLE, "last cursor"):
        for event in stream:
            seen.append(event)
    assert seen[-1].turn_finished.stop_reason == api.STOP_REASON_INTERRUPTED
    assert service.process.wait(60) == 0
    service.start()
    assert service.events(log, after=seen[-1].sequence, until="UNTIL_NOW") == []


def test_a_subscriber_that_never_reads_does_not_hold_up_the_exit(service):
    service.Run(session_id="s", prompt=f"yes {'x' * 1000} | head -n 40000; end")
    stream = service.Events(session_id="s", view="EVENT_VIEW_RAW")
    stream.initial_metadata()

    begin_drain(service)

    assert service.process.wait(60) == 0


def test_the_guarantees_hold_through_restarts_under_load(launch):
    service = launch(max_live_turns=3, drain_timeout="20ms")
    recorder = Recorder(service)
    recorder.history.excused = {api.STOP_REASON_INTERRUPTED}

    with load(recorder, SEED):
        for _ in range(sized(5, 100)):
            recorder.await_acceptances(10)
            service.process.terminate()
            assert service.process.wait(60) == 0
            service.start()

    assert check(recorder.finish()) == []
