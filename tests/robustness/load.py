"""Clients that keep a service busy in every way at once."""

import itertools
import random
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from robustness.history import FEED
from robustness.recorder import Recorder, allowing, retrying

SESSIONS = [f"s{n}" for n in range(5)]
CALLERS = 4
IF_BUSY = ["IF_BUSY_QUEUE"] * 4 + ["IF_BUSY_REJECT", "IF_BUSY_INTERRUPT"]


def act(recorder: Recorder, rng: random.Random, name: str) -> None:
    """Asks for one turn, and then waits for it, delivers it again, stops it or leaves it."""
    session_id = rng.choice(SESSIONS)
    request = recorder.random_request(rng, session_id, name) | {"if_busy": rng.choice(IF_BUSY)}
    action = rng.choice(["run", "run", "wait", "redeliver", "stop", "stop all", "leave"])
    with allowing("SESSION_BUSY"):
        if action == "run":
            retrying(recorder.run, request)
            return
        turn = retrying(recorder.start, request)
        if action == "wait":
            retrying(recorder.wait, turn)
        elif action == "redeliver":
            retrying(recorder.run, request)
        elif action == "stop":
            retrying(recorder.stop, session_id, turn=turn.turn)
        elif action == "stop all":
            retrying(recorder.stop, session_id, clear_queue=True)


@contextmanager
def load(recorder: Recorder, seed: int, act: Callable[..., None] = act) -> Iterator[None]:
    """Runs callers and subscribers during the block, which must leave the service up.

    The seed fixes what each caller asks for. How they interleave is up to the machine.
    """
    done = threading.Event()

    def call(caller: int) -> None:
        for n in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            name = f"r{caller}-{n}"
            act(recorder, random.Random(f"{seed} {name}"), name)

    def follow(read: Callable[[], None]) -> None:
        while not done.wait(0.02):
            with allowing("SESSION_NOT_FOUND"):
                retrying(read)

    logs = [FEED, *SESSIONS[:3]]
    with ThreadPoolExecutor(CALLERS + len(logs)) as pool:
        clients = [pool.submit(call, caller) for caller in range(CALLERS)]
        clients += [pool.submit(follow, recorder.subscribe(log)) for log in logs]
        try:
            yield
        finally:
            done.set()
    for client in clients:
        client.result()
