"""A disk that is full or cannot sync, and then is well again."""

import random
import time

import grpc
import pytest

from harness import api
from harness.client import refused
from harness.service import eventually
from robustness.checker import check
from robustness.load import load
from robustness.recorder import STRAGGLER, Recorder, line, retrying, tool_call
from robustness.restarts import lose_power
from robustness.scale import SEED, sized

CAUSES = {"full": "disk is full", "sync-fails": "disk I/O error"}
UP = line("text", data="up")
QUEUE = {"if_busy": "IF_BUSY_QUEUE"}

pytestmark = pytest.mark.parametrize("fault", CAUSES)


@pytest.fixture
def service(launch_on_disk):
    return launch_on_disk(max_live_turns=3)


@pytest.fixture
def recorder(service):
    recorder = Recorder(service)
    recorder.history.excused = {api.STOP_REASON_ERROR}
    return recorder


def refused_for(fault):
    return refused(grpc.StatusCode.UNAVAILABLE, "grokd.db", CAUSES[fault])


def test_nothing_is_accepted_but_reads_go_on(service, recorder, disk, fault):
    recorder.run(recorder.request("s", "before", [UP], "up"))
    request = recorder.request("s", "during", [UP], "up")

    with disk.fault(fault):
        with refused_for(fault):
            recorder.start(request)
        with refused_for(fault):
            service.DeleteSession(session_id="s")
        assert service.Status(session_id="s").session.num_turns == 1
        recorder.subscribe("s")()
        assert CAUSES[fault] in service.log("store_failed")[0]["error"]

    assert recorder.run(request).turn == 2
    history = recorder.finish()
    assert (history.launched, check(history)) == (["before", "during"], [])


def test_health_says_whether_the_store_can_be_written(service, disk, fault):
    health = service.Check()
    assert health.status == health.SERVING

    with disk.fault(fault):
        eventually(lambda: service.Check().status == health.NOT_SERVING)

    eventually(lambda: service.Check().status == health.SERVING)


def test_a_turn_whose_events_cannot_be_kept_is_ended_and_recorded_later(
    service, recorder, disk, root, fault
):
    steps = [UP, f"await {root}/go", tool_call("a"), "sleep 300"]
    turn = recorder.start(recorder.request("s", "r", steps, None))
    queued = recorder.start(recorder.request("s", "next", [], "") | QUEUE)
    service.await_event("s", "text_delta")

    with disk.fault(fault):
        (root / "go").touch()
        with refused_for(fault):
            recorder.wait(turn)
        assert not recorder.is_alive("r")
        assert service.events("s", "tool_started", until="UNTIL_NOW") == []

    ended = retrying(recorder.wait, turn)
    assert (ended.state, ended.error.kind) == (api.TURN_STATE_FAILED, api.ERROR_KIND_SERVICE)
    assert CAUSES[fault] in ended.error.message
    assert len(service.events("s", "tool_started")) == 1
    assert recorder.wait(queued).state == api.TURN_STATE_SUCCEEDED
    assert check(recorder.finish()) == []


def test_stop_still_kills(service, recorder, disk, fault):
    turn = recorder.start(recorder.request("s", "r", [STRAGGLER, UP, "sleep 300"], None))
    service.await_event("s", "text_delta")

    with disk.fault(fault):
        with refused_for(fault):
            recorder.stop("s")
        assert not recorder.is_alive("r")

    assert retrying(recorder.wait, turn).state == api.TURN_STATE_STOPPED
    assert check(recorder.finish()) == []


def test_a_drain_still_ends_the_service(service, recorder, disk, fault):
    recorder.history.excused = {api.STOP_REASON_INTERRUPTED}
    turn = recorder.start(recorder.request("s", "r", [UP, "sleep 300"], None))
    service.await_event("s", "text_delta")

    with disk.fault(fault):
        service.stop()
        assert not recorder.is_alive("r")
    service.start()

    assert recorder.wait(turn).stop_reason == api.STOP_REASON_INTERRUPTED
    assert check(recorder.finish()) == []


def test_a_handover_still_leaves_the_turn_running(launch_on_disk, disk, root, fault):
    service = launch_on_disk(on_shutdown=None)
    recorder = Recorder(service)
    turn = recorder.start(recorder.request("s", "r", [UP, f"await {root}/go"], "up"))
    service.await_event("s", "text_delta")

    with disk.fault(fault):
        service.stop()
    service.start()
    (root / "go").touch()

    assert recorder.wait(turn).state == api.TURN_STATE_SUCCEEDED
    assert check(recorder.finish()) == []


def test_a_queue_that_could_not_start_does_so_when_the_disk_is_well(service, recorder, disk, fault):
    recorder.start(recorder.request("s", "r", ["sleep 300"], None))
    queued = recorder.start(recorder.request("s", "next", [], "") | QUEUE)
    service.stop()

    with disk.fault(fault):
        service.start()
        eventually(lambda: service.log("cannot_run_turns"))

    assert service.Wait(timeout="30s", **queued._asdict()).state == api.TURN_STATE_SUCCEEDED


def test_the_guarantees_hold_through_faults_and_kills_under_load(service, recorder, disk, fault):
    rng = random.Random(SEED)

    with load(recorder, SEED):
        for _ in range(sized(4, 50)):
            recorder.await_acceptances(5)
            crashes = rng.random() < 0.5
            with disk.fault(fault):
                time.sleep(rng.uniform(0.02, 0.2))
                if crashes:
                    service.kill()
            if crashes:
                service.start()

    assert check(recorder.finish()) == []
    assert service.log("store_failed")


def test_a_start_that_cannot_record_a_power_cut_says_why_and_the_next_reruns_nothing(
    service, recorder, disk, fault
):
    turn = recorder.start(recorder.request("s", "r", ["sleep 300"], None))
    eventually(lambda: recorder.is_alive("r"))
    lose_power(service)

    with disk.fault(fault), pytest.raises(AssertionError):
        service.start()

    assert CAUSES[fault] in service.log("failed")[0]["error"]
    service.start()
    assert recorder.wait(turn).stop_reason == api.STOP_REASON_INTERRUPTED
    assert recorder.finish().launched == ["r"]
