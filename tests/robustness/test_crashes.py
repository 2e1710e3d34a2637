"""SIGKILL, alone and with the loss of unsynced writes, and handovers."""

import random
import subprocess
import time
from collections import Counter

import pytest

from harness import api
from robustness.checker import Guarantee, bodies, check
from robustness.history import FEED
from robustness.job_rules import check_with_jobs, wake_ups
from robustness.load import load
from robustness.mixed_work import MixedWork, RealWork
from robustness.recorder import STUBBORN_STRAGGLER, Recorder, line, tool_call
from robustness.restarts import count_carried_over, has_keeper, lose_power
from robustness.scale import SEED, sized

SETTINGS = ["faulty disk", "sqlite", "postgres", "real cli"]
ROUNDS = sized(1, 5)
KILLS_PER_ROUND = sized(6, 50)


def kill_during_start_up(service, rng):
    process = subprocess.Popen(
        service.command(), env=service.environment, stderr=subprocess.DEVNULL
    )
    time.sleep(rng.uniform(0, 0.05))
    process.kill()
    process.wait()


@pytest.fixture(params=SETTINGS)
def recorder(request):
    get = request.getfixturevalue
    flags = {"on_shutdown": None, "listen": "127.0.0.1:0", "max_jobs": 1000, "max_wake_chain": 1000}
    flags |= {"max_live_turns": 4, "max_warm_sessions": 3}
    if request.param == "real cli":
        return RealWork(get("launch_real")(default_access="full", **flags), get("model"))
    if request.param == "postgres":
        flags["database"] = get("postgres").new_database()
    return MixedWork(get("launch_on_disk" if request.param == "faulty disk" else "launch")(**flags))


@pytest.mark.parametrize("seed", range(SEED, SEED + ROUNDS))
def test_the_guarantees_hold_through_kills_and_handovers_at_random_moments(recorder, seed):
    service = recorder.service
    rng = random.Random(seed)
    blows = ["kill"] * KILLS_PER_ROUND + ["handover"] * (KILLS_PER_ROUND // 5)
    rng.shuffle(blows)

    with load(recorder, seed, act=type(recorder).act):
        for blow in blows:
            # So that a slow machine is killed at work too, and not only while clients connect.
            recorder.await_progress()
            time.sleep(rng.uniform(0, 0.25))
            if blow == "kill":
                service.kill()
            else:
                service.process.terminate()
                assert service.process.wait(60) == 0
            if rng.random() < 0.2:
                kill_during_start_up(service, rng)
            time.sleep(rng.choice([0, 0, 0.1]))  # For work to end with nobody watching.
            service.start()
        recorder.knock()
    history = recorder.finish()
    service.close()

    breaches = check_with_jobs(history)
    assert not breaches, "\n".join(map(str, breaches))
    assert not has_keeper(service, after_seconds=30)
    outcomes = history.outcomes().values()
    carried_over = count_carried_over(service, outcomes)
    assert carried_over > 0
    reasons = Counter(turn.stop_reason for turn in outcomes)
    jobs = history.job_events("job_finished")
    events = [event for log, each in history.logs.items() if log != FEED for event in each]
    print(
        f"kills={KILLS_PER_ROUND} handovers={blows.count('handover')} turns={reasons.total()}",
        f"carried_over={carried_over} interrupted={reasons[api.STOP_REASON_INTERRUPTED]}",
        f"succeeded={reasons[api.STOP_REASON_END_TURN]} stopped={reasons[api.STOP_REASON_STOPPED]}",
        f"warm={sum(turn.line_format == api.LINE_FORMAT_ACP for turn in outcomes)}",
        f"confined={sum(turn.access == api.ACCESS_WORKSPACE for turn in outcomes)}",
        f"approvals={len(bodies(events, 'approval_requested'))} jobs={len(jobs)}",
        f"from_shell={sum(job.from_shell for job in jobs)} wake_ups={len(wake_ups(history))}",
        f"events={sum(map(len, history.logs.values()))}",
    )


def test_a_store_that_does_not_sync_is_caught(launch_on_disk, disk):
    service = launch_on_disk()
    recorder = Recorder(service)
    recorder.run(recorder.request("s", "synced", [], ""))
    with disk.fault("sync-off"):
        recorder.run(recorder.request("s", "unsynced", [], ""))
        recorder.subscribe("s")()
        service.kill()
    service.start()

    breaches = check(recorder.finish())

    assert [breach.guarantee for breach in breaches] == [Guarantee.DURABLE] * 3
    assert "unsynced was accepted" in breaches[0].detail


def test_a_power_cut_closes_the_open_message_and_tools_and_keeps_the_usage(launch_on_disk):
    service = launch_on_disk()
    recorder = Recorder(service)
    recorder.history.excused = {api.STOP_REASON_INTERRUPTED}
    usage = line("usage", usage={"input_tokens": 5, "output_tokens": 2})
    steps = [usage, tool_call("a"), tool_call("b"), line("text", data="half"), "sleep 300"]
    turn = recorder.start(recorder.request("s", "r", steps, None))
    service.await_event("s", "text_delta")

    lose_power(service)
    service.start()

    ended = recorder.wait(turn)
    assert (ended.state, ended.stop_reason) == (api.TURN_STATE_FAILED, api.STOP_REASON_INTERRUPTED)
    assert (ended.usage.input_tokens, ended.usage.incomplete) == (5, True)
    tools = service.events("s", "tool_finished")
    assert sorted((t.tool_call_id, t.interrupted) for t in tools) == [("a", True), ("b", True)]
    assert service.events("s", "message_complete")[-1].text == "half"
    assert check(recorder.finish()) == []


def test_after_a_crash_the_next_turn_waits_for_a_process_that_ignores_sigterm(launch):
    service = launch(reattach_within="1ms")
    recorder = Recorder(service)
    recorder.history.excused = {api.STOP_REASON_INTERRUPTED}
    steps = [STUBBORN_STRAGGLER, line("text", data="up"), "sleep 300"]
    recorder.start(recorder.request("s", "first", steps, None))
    queued = recorder.start(recorder.request("s", "next", [], "") | {"if_busy": "IF_BUSY_QUEUE"})
    service.await_event("s", "text_delta")
    assert recorder.is_alive("first")

    service.kill()
    service.start()

    assert recorder.wait(queued).state == api.TURN_STATE_SUCCEEDED
    assert check(recorder.finish()) == []


def test_a_stop_holds_though_the_cli_answers_before_the_next_service_comes(service, work):
    answering = "say done; end; await gate"
    prompt = f"trap '{answering}' TERM; say up; sleep 300 & wait; exit 1"
    service.Start(prompt=prompt, session_id="s", cwd=str(work))
    service.await_event("s", "text_delta")
    stop = service.call("Stop", {"session_id": "s"}, future=True)
    service.await_event("s", "message_complete")

    service.kill()
    service.start()

    assert service.Wait(session_id="s").stop_reason == api.STOP_REASON_STOPPED
    stop.cancel()
