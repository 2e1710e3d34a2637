"""Calls that collide with each other, and with the end of a turn."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from harness import api
from harness.paths import STAND_IN
from harness.service import eventually
from robustness.checker import check
from robustness.recorder import STRAGGLER, Recorder, allowing, line, printing
from robustness.scale import SEED, sized

QUEUE = {"if_busy": "IF_BUSY_QUEUE"}


def test_stop_raced_against_a_natural_exit_gives_one_true_ending(service):
    recorder = Recorder(service)
    rng = random.Random(SEED)
    states = Counter()
    # The delay homes in on the moment of the exit, wherever this machine puts it.
    delay = 0.005
    while states.total() < sized(60, 1000):
        steps = [STRAGGLER, line("text", data="done")]
        turn = recorder.start(recorder.request("s", f"r{states.total()}", steps, "done"))
        time.sleep(delay * rng.uniform(0.8, 1.2))

        stopped = recorder.stop("s", turn=turn.turn).stopped

        assert not recorder.is_alive(f"r{states.total()}")
        state = recorder.wait(turn).state
        assert state == (api.TURN_STATE_STOPPED if stopped else api.TURN_STATE_SUCCEEDED)
        states[state] += 1
        delay *= 1.2 if stopped else 1 / 1.2

    assert check(recorder.finish()) == []
    assert len(states) == 2, "one side always won, so there was no race"
    print(f"stopped={states[api.TURN_STATE_STOPPED]} succeeded={states[api.TURN_STATE_SUCCEEDED]}")


def twenty_runs(recorder, steps, if_busy):
    requests = [recorder.request("s", f"r{n}", steps, "") for n in range(20)]
    return [recorder.service.call("Run", r | {"if_busy": if_busy}, future=True) for r in requests]


def test_of_twenty_runs_at_once_one_runs_and_the_rest_are_refused(service, root):
    recorder = Recorder(service)
    runs = twenty_runs(recorder, [f"await {root}/go"], "IF_BUSY_REJECT")
    eventually(lambda: sum(run.done() for run in runs) == 19)
    (root / "go").touch()

    codes = Counter(run.code() for run in runs)

    assert codes == {grpc.StatusCode.OK: 1, grpc.StatusCode.ABORTED: 19}
    history = recorder.finish()
    assert (len(history.launched), check(history)) == (1, [])


def test_twenty_runs_at_once_that_queue_each_get_their_own_turn(service):
    recorder = Recorder(service)

    turns = [run.result() for run in twenty_runs(recorder, [STRAGGLER], "IF_BUSY_QUEUE")]

    assert [turn.request_id for turn in turns] == [f"r{n}" for n in range(20)]
    assert sorted(turn.turn for turn in turns) == list(range(1, 21))
    assert {turn.state for turn in turns} == {api.TURN_STATE_SUCCEEDED}
    assert check(recorder.finish()) == []


def test_of_twenty_runs_at_once_that_interrupt_only_the_last_goes_on(service, root):
    recorder = Recorder(service)
    runs = twenty_runs(recorder, [STRAGGLER, f"await {root}/go"], "IF_BUSY_INTERRUPT")
    eventually(lambda: sum(run.done() for run in runs) == 19)
    (root / "go").touch()

    states = [turn.state for turn in sorted((r.result() for r in runs), key=lambda t: t.turn)]

    assert states == [api.TURN_STATE_STOPPED] * 19 + [api.TURN_STATE_SUCCEEDED]
    assert check(recorder.finish()) == []


def test_twenty_deliveries_at_once_of_one_request_share_one_process(service):
    recorder = Recorder(service)
    request = recorder.request("s", "r", [], "")

    with ThreadPoolExecutor(20) as pool:
        turns = list(pool.map(recorder.run, [request] * 20))

    assert {(turn.turn, turn.state) for turn in turns} == {(1, api.TURN_STATE_SUCCEEDED)}
    assert check(recorder.finish()) == []


def test_run_gets_its_result_though_the_session_is_deleted_the_moment_it_is_idle(service, root):
    def delete(session_id):
        while True:
            with allowing("SESSION_BUSY", "SESSION_NOT_FOUND"):
                return service.DeleteSession(session_id=session_id)

    with ThreadPoolExecutor(1) as pool:
        for n in range(sized(30, 300)):
            deleted = pool.submit(delete, f"s{n}")
            try:
                assert service.Run(session_id=f"s{n}", prompt="say hi; end").result == "hi"
            finally:
                deleted.result()


def test_the_queue_goes_on_by_itself_after_the_cli_was_missing_for_a_while(launch, root):
    cli = root / "grok"
    cli.symlink_to(STAND_IN)
    service = launch(grok=cli)
    service.Start(session_id="s", prompt=f"say up; await {root}/go; end")
    service.Start(session_id="s", prompt="say second; end", **QUEUE)
    service.await_event("s", "text_delta")

    cli.unlink()
    (root / "go").touch()
    assert service.Wait(session_id="s", turn=1).state == api.TURN_STATE_SUCCEEDED
    assert service.Status(session_id="s").last_turn.state == api.TURN_STATE_QUEUED
    cli.symlink_to(STAND_IN)

    assert service.Wait(session_id="s", turn=2, timeout="30s").result == "second"


def test_stop_is_the_ending_of_a_cli_that_seemed_to_have_ended_and_went_on(service):
    error = printing(line("error", message="passing trouble"))
    service.Start(session_id="s", prompt=f"trap 'say more; exit 1' TERM; {error}; sleep 300")
    service.await_event("s", "notice")

    assert service.Stop(session_id="s").stopped


@pytest.fixture
def counting_service(launch, root):
    """Its CLI notes how many forks and deletions are under way, and fails two in a directory."""
    cli = root / "grok"
    cli.write_text(f"""#!/bin/bash
[[ $1 == --version ]] && exit
for argument; do [[ $previous == --session-id ]] && id=$argument; previous=$argument; done
if [[ $* == *--fork-session* || $1 == sessions ]]; then
  [[ $1 == sessions ]] && mark=$3 || mark=${{PWD##*/}}
  mkdir {root}/busy/$mark || exit 1
  ls {root}/busy | wc -l >> {root}/counts
  sleep 0.1
  rmdir {root}/busy/$mark
fi
folder=$HOME/.grok/sessions/${{PWD//\\//%2F}}/$id
mkdir -p "$folder" && echo '{{}}' > "$folder/summary.json"
""")
    cli.chmod(0o755)
    (root / "busy").mkdir()
    return launch(grok=cli)


@pytest.mark.parametrize(("method", "repeats"), [("ForkSession", 2), ("DeleteSession", 1)])
def test_forks_and_deletions_run_few_processes_at_once(counting_service, root, method, repeats):
    sessions = [counting_service.Run(prompt="hello").session_id for _ in range(10)]
    requests = [{"session_id": session_id} for session_id in sorted(sessions * repeats)]

    calls = [counting_service.call(method, request, future=True) for request in requests]

    assert {call.code() for call in calls} == {grpc.StatusCode.OK}
    counts = [int(count) for count in (root / "counts").read_text().split()]
    assert len(counts) == len(requests)
    assert max(counts) <= 4


def test_a_confined_turn_that_is_stopped_as_its_sandbox_is_set_up_runs_nothing(service, work):
    """A CLI that missed its SIGTERM would have the whole grace period to reach the `touch`."""
    for n in range(sized(40, 400)):
        prompt = "sleep 0.5; touch missed; end"
        service.Start(prompt=prompt, session_id="s", cwd=str(work), access="ACCESS_WORKSPACE")
        time.sleep(n % 40 / 4000)
        service.Stop(session_id="s")

    assert not (work / "missed").exists()
