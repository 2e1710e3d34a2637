"""What the sandbox and its gateway cost, beside the same work with full access."""

import functools
import json
import socket
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from harness.internet import PUBLIC, Internet
from harness.jobs import output
from harness.model import Model, ModelServer
from harness.paths import REAL_CLI, STAND_IN
from harness.service import Service
from suite.report import Row, bytes_per_second, duration
from suite.rig import Rig, Server, check

ACCESSES = ("ACCESS_WORKSPACE", "ACCESS_FULL")
TURN_ALLOWANCE_SECONDS = 0.010
FIRST_BYTE_ALLOWANCE_SECONDS = 0.001
REQUEST_BYTES = 50_000
CALLS_PER_TURN = 20
DOWNLOAD_BYTES = 1 << 29


def compare(rounds: int, measure: Callable[[str], float]) -> list[float]:
    """The medians with a sandbox and without. They take turns, and the first round is dropped."""
    samples = [[measure(access) for access in ACCESSES] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*samples[1:], strict=True)]


def within_allowance(label: str, confined: float, full: float, allowance: float) -> Row:
    baseline = f"{duration(full)} + {duration(allowance)}"
    return Row(label, duration(confined), baseline, confined / (full + allowance), 1, None, True)


def turns(rig: Rig, model: Model, work: Path) -> Iterator[Row]:
    home = rig.directory / rig.new_name()
    environment = model.environment(home)
    (home / ".grok/auth.json").write_text("{}")  # Or with full access the CLI sleeps for 100 ms.

    def run(service: Service, access: str, **fields: str) -> float:
        request = {"prompt": "Hello", "cwd": str(work), "access": access, **fields}
        seconds, turn = Server.of(service).call("Run", 1, **request)
        check("the result", turn["result"], "ok")
        return seconds

    rounds = 15 if rig.is_quick else 60
    with rig.grokd(environment, grok=REAL_CLI) as service:
        new = compare(rounds, lambda access: run(service, access))
        warm = compare(rounds, lambda a: run(service, a, session_id=a, keep_warm="600s"))
    with rig.grokd(grok=STAND_IN) as service:
        bare = compare(rounds, lambda access: run(service, access, prompt="say ok; end"))
    for label, (confined, full) in {
        "A confined `Run` with the real CLI and an instant model, beside full access": new,
        "The same, warm": warm,
    }.items():
        yield within_allowance(label, confined, full, TURN_ALLOWANCE_SECONDS)
    label = "The same with a shell script for the CLI, which shows the sandbox's whole cost"
    yield Row(label, duration(bare[0]), duration(bare[1]))


def first_byte(rig: Rig, model: Model, work: Path) -> Row:
    body = {"model": "scripted", "messages": [{"role": "user", "content": "x" * REQUEST_BYTES}]}
    (work / "request").write_text(json.dumps(body))
    calls = f"""
        curl -sf -o /dev/null -w '%{{time_starttransfer}} ' -d @request -H 'Expect:' \\
            -H "Authorization: Bearer $XAI_API_KEY" \\
            "$GROK_MODELS_BASE_URL/chat/completions#[1-{CALLS_PER_TURN}]" """
    environment = model.environment(rig.directory / rig.new_name())
    with rig.grokd(environment, grok=STAND_IN) as service:

        def measure(access: str) -> float:
            model.script({"text": ["ok"]})
            turn = service.Run(prompt=f'say "$({calls})"; end', cwd=str(work), access=access)
            check("the number of calls", len(model.calls()), CALLS_PER_TURN)
            return statistics.median(map(float, turn.result.split()))

        confined, full = compare(5 if rig.is_quick else 25, measure)
    label = "A model's first byte through the gateway, for a request of 50 KB, beside a direct call"
    return within_allowance(label, confined, full, FIRST_BYTE_ALLOWANCE_SECONDS)


class Zeros(BaseHTTPRequestHandler):
    connection: socket.socket

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(DOWNLOAD_BYTES))
        self.end_headers()
        piece = bytes(1 << 20)
        for _ in range(DOWNLOAD_BYTES // len(piece)):
            self.connection.sendall(piece)


def downloads(rig: Rig, work: Path) -> Iterator[Row]:
    def download(service: Service, url: str, access: str) -> float:
        figures = "'%{size_download} %{time_total}'"
        command = f"curl -sf --cacert internet/ca.pem -o /dev/null -w {figures} {url}"
        job = service.StartJob(command=command, cwd=str(work), access=access).job
        size, seconds = output(service, job.job_id).split()
        check("the size of the download", int(size), DOWNLOAD_BYTES)
        return float(seconds)

    with Internet(work) as internet, rig.grokd(within=internet.within) as service:
        internet.names["files.test"] = [PUBLIC]
        internet.serve(Zeros, PUBLIC, 443, "files.test")
        internet.serve(Zeros, PUBLIC, 80)
        # With no TLS to pace them, the server and the client alone keep two cores busy.
        for scheme, must in (("https", 0.8), ("http", None)):
            measure = functools.partial(download, service, f"{scheme}://files.test")
            confined, full = compare(2 * rig.repeats, measure)
            label = f"A confined download by {scheme.upper()} from memory, beside a direct one"
            speeds = [bytes_per_second(DOWNLOAD_BYTES, seconds) for seconds in (confined, full)]
            yield Row(label, speeds[0], speeds[1], full / confined, must, 0.8)


def sandbox(rig: Rig) -> Iterator[Row]:
    work = rig.directory / rig.new_name()
    work.mkdir()
    with closing(ModelServer()) as model_server:
        yield from turns(rig, Model(model_server), work)
        yield first_byte(rig, Model(model_server), work)
    yield from downloads(rig, work)
