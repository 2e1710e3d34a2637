"""The time of whole calls."""

import json
import statistics
import subprocess
import time
import uuid
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from harness import api
from harness.model import Model, ModelServer
from harness.paths import REAL_CLI
from harness.service import Service
from suite import inputs
from suite.report import Row, duration
from suite.rig import Rig, Server, check, medians

CLIENTS = 8


def ceiling(work: str, ours: float, baseline: float, must: float, aim: float | None = None) -> Row:
    return Row(work, duration(ours), duration(baseline), ours / baseline, must, aim, True)


def real_cli(rig: Rig) -> Iterator[Row]:
    model_server = ModelServer()
    environment = Model(model_server).environment(rig.directory / "home")
    work = rig.directory / "work"
    work.mkdir()
    flags = ["--output-format", "streaming-json", "--always-approve", "--single", "Hello"]
    bare, ours = [], []
    try:
        with rig.grokd(environment, grok=REAL_CLI) as service:
            for _ in range(10 if rig.is_quick else 60):
                command = [str(REAL_CLI), *flags, "--session-id", str(uuid.uuid4())]
                start = time.perf_counter()
                output = subprocess.run(command, env=environment, cwd=work, capture_output=True)
                bare.append(time.perf_counter() - start)
                check("the CLI's success", b'"end_turn"' in output.stdout, True)
                seconds, turn = Server.of(service).call("Run", 1, prompt="Hello", cwd=str(work))
                ours.append(seconds)
                check("the result", turn["result"], "ok")
    finally:
        model_server.close()
    label = "`Run` with the real CLI and an instant model, beside the bare CLI"
    yield ceiling(label, statistics.median(ours), statistics.median(bare), 1.05, 1.01)


def add_sessions(rig: Rig, service: Service, prefix: str, count: int, **fields: Any) -> None:
    """Each has had one real turn."""
    clients = []
    for client in range(CLIENTS):
        turn = rig.turn(rig.small, session_id=f"{prefix}{client}-{{n}}", labels={"team": prefix})
        share = count // CLIENTS + (client < count % CLIENTS)
        command = Server.of(service).command("call", "Run", share, json.dumps(turn | fields))
        clients.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    check("the clients' exits", [client.wait() for client in clients], [0] * CLIENTS)


def read_result(service: Service, session_id: str, stream: inputs.Stream) -> None:
    checksum = 0
    for data in service.ranges(session_id=session_id, turn=1):
        checksum = zlib.crc32(data, checksum)
    check("the result's checksum", checksum, stream.checksum)


def growth(rig: Rig) -> Iterator[Row]:
    def long_line(size: int) -> inputs.Stream:
        text = (rig.text * (size // len(rig.text) + 1))[:size]
        return rig.stream(iter([({"type": "text", "data": text}, text)]))

    def long_answer(size: int) -> inputs.Stream:
        return rig.stream(inputs.tokens(rig.text, size, per_response=size))

    with rig.grokd() as service:
        server = Server.of(service)

        def run_seconds(stream: inputs.Stream) -> tuple[float, float]:
            """To run the turn, and to read its result whole."""
            seconds, turn = server.call("Run", rig.repeats, **rig.turn(stream))
            stored = server.client("replay", turn["sessionId"])
            check("the count of stored deltas", stored["deltas"], stream.deltas)
            read = partial(read_result, service, turn["sessionId"], stream)
            return seconds, medians(rig.repeats, read)[0]

        def turns_seconds(session_id: str, total: int) -> float:
            start = time.perf_counter()
            _, turn = server.call("Run", 200, **rig.turn(rig.small, session_id=session_id))
            check("the count of turns", turn["numTurns"], total)
            return time.perf_counter() - start

        for sizes, large, small in (
            ("line of 40 MB, beside 4 MB", long_line(40_000_000), long_line(4_000_000)),
            ("stream of 1,000,000 deltas, beside 100,000", long_answer(10**6), long_answer(10**5)),
        ):
            times = zip(run_seconds(large), run_seconds(small), strict=True)
            for work, (long, short) in zip(("`Run`", "`ReadPayload`"), times, strict=True):
                yield ceiling(f"{work} of an answer in one {sizes}", long, short, 10)
        # Turns cost the same each, so this ratio is 10 give or take the noise.
        long = short = 0
        turns_seconds(rig.new_name(), 200)  # Or the first would pay for the large runs above.
        for part in range(1, 11):
            long += turns_seconds("long", 200 * part)
            short += turns_seconds(rig.new_name(), 200) / 10
        yield ceiling("A session of 2,000 turns, beside 200", long, short, 10.5)


def other_calls(rig: Rig) -> Iterator[Row]:
    """Each beside a call that does nothing but fail to find a label."""
    long_answer = rig.stream(inputs.tokens(rig.text, 1_000_000, per_response=1_000_000))
    with rig.grokd() as service:
        server = Server.of(service)
        floor, _ = server.call("ListSessions", 500, labels={"no": "such"})
        server.call("Run", 1000, **rig.turn(rig.small, session_id="many"))
        server.call("Run", 5, **rig.turn(long_answer, session_id="long{n}"))
        server.call("Run", 5, **rig.turn(rig.tools, session_id="tools{n}"))
        check("the state", service.Wait(session_id="long0").state, api.TURN_STATE_SUCCEEDED)
        cases: list[tuple[str, str, int, dict[str, Any]]] = [
            ("of 20 deltas", "Run", 200, rig.turn(rig.small, session_id="s{n}")),
            ("that is a retry", "Run", 200, rig.turn(rig.small, request_id="again")),
            ("of a new session", "Start", 10, rig.turn(rig.small)),
            ("for an ended turn", "Wait", 500, {"session_id": "s0"}),
            ("for a result cut at 1 MiB", "Wait", 20, {"session_id": "long0"}),
            ("of an idle session", "Stop", 200, {"session_id": "s0"}),
            ("of 1 turn", "ListTurns", 500, {"session_id": "s0"}),
            ("of 1,000 turns", "ListTurns", 20, {"session_id": "many", "page_size": 1000}),
            ("of a short line", "ReadPayload", 500, {"session_id": "s0", "sequence": 2}),
            ("of 3 MiB", "ReadPayload", 10, {"session_id": "long0", "turn": 1}),
            ("with no transcript", "ForkSession", 200, {"session_id": "s0"}),
            ("of 1 small turn", "DeleteSession", 200, {"session_id": "s{n}"}),
            ("of a tool-heavy turn", "DeleteSession", 5, {"session_id": "tools{n}"}),
        ]
        for what, method, count, request in cases:
            seconds, _ = server.call(method, count, **request)
            yield Row(f"`{method}` {what}", duration(seconds), duration(floor))
