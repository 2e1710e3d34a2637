"""SIGKILL, while sessions move between warm and headless turns."""

import random
import time

from harness import api
from robustness.checker import SET_UP_REPLY, check
from robustness.load import load
from robustness.recorder import Recorder, acp_result, in_acp, random_steps
from robustness.restarts import count_carried_over
from robustness.scale import SEED, sized

# A warm process keeps this lock between its turns, so it shows a second CLI on the session.
LOCK_DIRECTORY = "[[ -e /dev/fd/7 ]] || exec 7< .; flock -n 7 || note overlapped"


class WarmRecorder(Recorder):
    def random_request(self, rng, session_id, name):
        answer = f"answer of {name}"
        steps = [LOCK_DIRECTORY, *random_steps(rng, answer)]
        if rng.random() < 0.2:
            return self.request(session_id, name, steps, answer)
        reason, earned = ("end_turn", answer) if rng.random() < 0.8 else ("cancelled", None)
        result = acp_result(reason)
        request = self.request(session_id, name, list(map(in_acp, steps)), earned, result)
        return request | {"keep_warm": rng.choice(["0.02s", "600s", "600s", "600s"])}


def test_the_guarantees_hold_for_warm_turns_through_kills_at_random_moments(launch_on_disk):
    service = launch_on_disk(max_live_turns=3, max_warm_sessions=3)
    recorder = WarmRecorder(service)
    rng = random.Random(SEED)

    with load(recorder, SEED):
        for _ in range(sized(8, 200)):
            recorder.await_launches(rng.randrange(1, 30))
            time.sleep(rng.uniform(0, 0.05))
            service.kill()
            service.start()
    history = recorder.finish()

    assert check(history) == []
    warm = {t: o for t, o in history.outcomes().items() if o.line_format == api.LINE_FORMAT_ACP}
    assert count_carried_over(service, warm.values()) > 0
    turns = history.turns()
    assert any(
        outcome.state == api.TURN_STATE_SUCCEEDED
        and SET_UP_REPLY.decode() not in [event.raw for event in turns[turn]]
        for turn, outcome in warm.items()
    ), "no process served a second turn"
