"""How much heavy work on some sessions holds up calls on another."""

import functools
import itertools
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import grpc

from harness import api
from harness.client import Client
from harness.service import Service
from suite.report import Row, duration
from suite.rig import Rig, check

TARGET_SECONDS = 0.1
PROMPT_BYTES = 15_000_000

Load = Callable[[], object]


def bystander(address: str, prompt: str, pipe: Connection) -> None:
    """Stops turns of its own until `pipe` says so, and then sends its worst Status and Stop.

    It is a process, so that it does not wait for the load's Python."""
    client = Client(grpc.insecure_channel(address))
    worst = {"Status": 0.0, "Stop": 0.0}
    for rounds in itertools.count():
        client.Start(prompt=prompt, session_id="bystander", runtime_context=False)
        for method in ["Status"] * 5 + ["Stop"]:
            time.sleep(0.005)
            start = time.perf_counter()
            response = client.call(method, {"session_id": "bystander"})
            if rounds > 0:
                worst[method] = max(worst[method], time.perf_counter() - start)
        check("having stopped", response.stopped, True)
        if rounds == 0:
            pipe.send("ready")
        elif pipe.poll():
            return pipe.send(worst)


def worst_calls(rig: Rig, service: Service, load: Load) -> dict[str, float]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    endless = f"after {rig.gate} pace 1 1 1 3600"
    process = context.Process(target=bystander, args=(service.socket, endless, theirs))
    process.start()
    theirs.close()
    ours.recv()
    load()
    ours.send("done")
    worst: dict[str, float] = ours.recv()
    process.join()
    return worst


def at_once(count: int, work: Callable[[int], object]) -> Load:
    def load() -> None:
        with ThreadPoolExecutor(count) as threads:
            list(threads.map(work, range(count)))

    return load


def long_turn(rig: Rig, text: str) -> dict[str, Any]:
    """A turn whose prompt ends with `text`, which the emitter does not read."""
    request = rig.turn(rig.small)
    return request | {"prompt": f"{request['prompt']}\n{text}"}


def mentions(rig: Rig, service: Service) -> Load:
    words = " ".join(f"@scope/pkg{number}" for number in range(PROMPT_BYTES // 16))
    request = long_turn(rig, words[:PROMPT_BYTES])
    succeeded = api.TURN_STATE_SUCCEEDED
    return at_once(4, lambda _: check("the state", service.Run(**request).state, succeeded))


def replays(rig: Rig, service: Service) -> Load:
    line = (rig.text * (55_000_000 // len(rig.text) + 1))[:55_000_000]
    stream = rig.stream(iter([({"type": "text", "data": line}, line)]))
    session = service.Run(**rig.turn(stream)).session_id
    return at_once(20, lambda _: service.events(session, until="UNTIL_NOW"))


def deletions(rig: Rig, service: Service) -> Load:
    sessions = [service.Run(**rig.turn(rig.small)).session_id for _ in range(4)]
    for session in sessions:
        workspace = Path(service.Status(session_id=session).session.cwd)
        for folder in range(10 if rig.is_quick else 100):
            (workspace / str(folder)).mkdir()
            for file in range(1000):
                os.mknod(workspace / str(folder) / str(file))
    os.sync()
    return at_once(4, lambda number: service.DeleteSession(session_id=sessions[number]))


def starts(rig: Rig, service: Service) -> Load:
    text = (rig.text.replace("@", " ") * (PROMPT_BYTES // len(rig.text) + 1))[:PROMPT_BYTES]
    request = long_turn(rig, text)

    def start(_: int) -> None:
        try:
            service.Start(**request)
        except grpc.RpcError as error:
            check("the refusal", error.code(), grpc.StatusCode.RESOURCE_EXHAUSTED)

    return at_once(64, start)


def recaps(rig: Rig, service: Service) -> Load:
    folder = rig.directory / rig.new_name()
    folder.mkdir()
    for _ in range(5 if rig.is_quick else 20):
        service.Run(**rig.turn(rig.tokens, cwd=str(folder)))
    return at_once(4, lambda _: service.Recap(cwd=str(folder)))


def isolation(rig: Rig) -> Iterator[Row]:
    loads = {
        "four prompts of 15 MB of `@scope/pkg` words": mentions,
        "20 replays of a 55 MB line": replays,
        "deleting four workspaces of 100,000 files": deletions,
        "64 `Start`s of 15 MB": starts,
        "four `Recap`s of 20 million events": recaps,
    }
    for name, prepare in loads.items():
        with rig.grokd() as service:
            load = prepare(rig, service)
            idle = worst_calls(rig, service, functools.partial(time.sleep, 1))
            busy = worst_calls(rig, service, load)
        yield Row(
            f"The worst `Status` and `Stop` beside {name}",
            " and ".join(map(duration, busy.values())),
            f"{' and '.join(map(duration, idle.values()))} with no load; the target is "
            + duration(TARGET_SECONDS),
            max(busy.values()) / TARGET_SECONDS,
            must=1,
            is_ceiling=True,
        )
