"""What the measurements share: inputs, servers and the client."""

import functools
import itertools
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.paths import BUILD, ROOT, TOOLS
from harness.service import Service
from suite import inputs

EMITTER = BUILD / "bench_emitter"
BASELINES = ROOT / "bench" / "baselines"


def run_json(*command: object) -> Any:
    return json.loads(subprocess.check_output([str(word) for word in command]))


def check(what: str, actual: object, expected: object) -> None:
    """A fast wrong answer is no result."""
    if actual != expected:
        raise SystemExit(f"wrong output: {what} is {actual!r}, and should be {expected!r}")


def medians(repeats: int, *works: Callable[[], object], rest: float = 0) -> list[float]:
    """The time of each work, after `rest` seconds. They take turns, so that drift is shared."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(repeats):
        for work, samples in zip(works, times, strict=True):
            if rest:
                time.sleep(rest)
            start = time.perf_counter()
            work()
            samples.append(time.perf_counter() - start)
    return [statistics.median(samples) for samples in times]


def call_each(service: Service, method: str, requests: Iterable[dict[str, Any]]) -> list[Any]:
    """Makes several calls at a time, but fewer than the default limit on jobs."""
    responses = []
    remaining = iter(requests)
    while calls := [service.call(method, r, future=True) for r in itertools.islice(remaining, 50)]:
        responses += [call.result() for call in calls]
    return responses


@functools.cache
def node_parse_seconds(stream: inputs.Stream) -> float:
    result = run_json("node", BASELINES / "parse.cjs", stream.path)
    check("Node's count of lines", result["lines"], stream.lines)
    return float(result["seconds"])


@dataclass(frozen=True)
class Server:
    """grokd or the relay, as bench_client sees it."""

    address: str
    pid: int

    @staticmethod
    def of(service: Service) -> "Server":
        return Server(service.socket, service.process.pid)

    def command(self, *arguments: object) -> list[str]:
        return [str(w) for w in (BUILD / "bench_client", self.address, self.pid, *arguments)]

    def client(self, *arguments: object) -> Any:
        return run_json(*self.command(*arguments))

    def call(self, method: str, count: int, **request: Any) -> tuple[float, Any]:
        """The median time of a call, and its last response."""
        result = self.client("call", method, count, json.dumps(request))
        return result["seconds"], result["last"]


class Rig:
    def __init__(self, directory: Path, corpus: str, is_quick: bool) -> None:
        self.directory = directory
        self.text = inputs.corpus(corpus)
        self.is_quick = is_quick
        self.repeats = 3 if is_quick else 5
        self.gate = directory / "gate"
        self.gate.touch()
        self.serials = itertools.count()

    def new_name(self) -> str:
        return f"n{next(self.serials)}"

    def stream(self, lines: Iterator[inputs.Line]) -> inputs.Stream:
        return inputs.write(self.directory / f"{self.new_name()}.ndjson", lines)

    @functools.cached_property
    def tokens(self) -> inputs.Stream:
        return self.stream(inputs.tokens(self.text, 1_000_000))

    @functools.cached_property
    def tools(self) -> inputs.Stream:
        return self.stream(inputs.tools(self.text, 200))

    @functools.cached_property
    def small(self) -> inputs.Stream:
        return self.stream(inputs.tokens(self.text, 20))

    def sync_seconds(self, count: int = 200, rest: float = 0) -> float:
        """The median time to append a page to a file and sync it, each after `rest` seconds."""
        with (self.directory / self.new_name()).open("wb", buffering=0) as file:

            def append() -> None:
                file.write(bytes(4096))
                os.fdatasync(file.fileno())

            return medians(count, append, rest=rest)[0]

    def turn(self, stream: inputs.Stream, **fields: Any) -> dict[str, Any]:
        """A request that makes the emitter write `stream`."""
        prompt = f"after {self.gate} copy {stream.path}"
        return {"prompt": prompt, "runtime_context": False, **fields}

    def watch(self, server: Server, turns: int, subscribers: int, prompt: str) -> Any:
        return server.client("watch", self.gate, self.new_name(), turns, subscribers, prompt)

    @contextmanager
    def grokd(
        self, environment: dict[str, str] | None = None, within: Sequence[str] = (), **flags: Any
    ) -> Iterator[Service]:
        directory = self.directory / self.new_name()
        directory.mkdir()
        environment = environment or {"PATH": os.environ["PATH"], "HOME": str(directory)}
        usual = {"grok": EMITTER, "default_output_limit": "1T"}
        service = Service(directory, environment, **(usual | flags))
        service.within = within
        service.start()
        try:
            yield service
        finally:
            service.close()

    @contextmanager
    def relay(self) -> Iterator[Server]:
        socket = self.directory / f"{self.new_name()}.sock"
        with subprocess.Popen(
            ["node", BASELINES / "relay.cjs", ROOT / "proto", socket, EMITTER],
            env=os.environ | {"NODE_PATH": str(TOOLS / "bench" / "node_modules")},
            stdout=subprocess.PIPE,
        ) as process:
            try:
                check("the relay's", process.stdout and process.stdout.readline(), b"listening\n")
                yield Server(f"unix://{socket}", process.pid)
            finally:
                process.kill()
