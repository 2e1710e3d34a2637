"""Streaming to subscribers, beside the grpc-js relay."""

import os
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from suite.report import Row, duration, events_per_second
from suite.rig import Rig, Server, check

# A faster pace of commits than grokd's under load, to show what that does to the machine.
SYNC_PERIOD = 0.0005


def stream(rig: Rig) -> Iterator[Row]:
    tokens = rig.tokens

    def median_seconds(results: list[Any]) -> float:
        for result in results:
            check("the subscriber's checksum", result["checksum"], tokens.checksum)
        return float(statistics.median(result["seconds"] for result in results))

    with rig.relay() as relay:
        baseline = median_seconds([rig.watch(relay, 1, 1, f"copy {tokens.path}") for _ in range(3)])
    with rig.grokd() as service:
        server = Server.of(service)
        live = [rig.watch(server, 1, 1, f"copy {tokens.path}") for _ in range(rig.repeats)]
        service.Run(**rig.turn(tokens, session_id="stored"))
        service.restart()
        server = Server.of(service)
        replays = [server.client("replay", "stored") for _ in range(rig.repeats)]
        receipts = [server.client("receive", "stored") for _ in range(rig.repeats)]
    for label, results, must, aim in (
        ("Pipe to subscriber, durably", live, 25, 50),
        ("Replay 1,000,000 stored events", replays, 60, 100),
        ("Replay, to a client that does not decode", receipts, 60, 100),
    ):
        ours = median_seconds(results)
        rates = events_per_second(tokens.deltas, ours), events_per_second(tokens.deltas, baseline)
        yield Row(label, *rates, baseline / ours, must, aim, chart_label=label)


def fan_out(rig: Rig) -> Iterator[Row]:
    subscribers, lines = 1000, 1000 if rig.is_quick else 3000

    def measure(server: Server) -> tuple[float, str]:
        result = rig.watch(server, 1, subscribers, f"pace 1000 {lines} 1 0")
        check("the count of deliveries", result["deltas"], subscribers * lines)
        cost = result["server_seconds"] / result["deltas"]
        return cost, f"{duration(cost)} (p99 delay {duration(result['p99'])})"

    with rig.relay() as relay:
        baseline, baseline_text = measure(relay)
    with rig.grokd() as service:
        ours, our_text = measure(Server.of(service))
    work = "1,000 subscribers at 1,000 events/s: server CPU for each delivery"
    label = "Fan out to 1,000 subscribers"
    yield Row(work, our_text, baseline_text, baseline / ours, 5, 20, chart_label=label)


@contextmanager
def syncing(path: Path) -> Iterator[None]:
    """Writes and syncs a page every SYNC_PERIOD."""
    done = threading.Event()

    def sync() -> None:
        with path.open("wb", buffering=0) as file:
            while not done.is_set():
                os.pwrite(file.fileno(), bytes(4096), 0)
                os.fdatasync(file.fileno())
                time.sleep(SYNC_PERIOD - time.monotonic() % SYNC_PERIOD)

    thread = threading.Thread(target=sync)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def latency(rig: Rig) -> Iterator[Row]:
    turns, lines, rounds = 100, 100, 3

    def measure(server: Server) -> Any:
        result = rig.watch(server, turns, 1, f"pace 100 {lines} {rounds} 2")
        check("the count of deliveries", result["deltas"], turns * lines * rounds)
        return result

    # They take turns, since a tail moves with whatever else the machine's host is doing.
    ours, theirs, disturbed = [], [], []
    with rig.relay() as relay, rig.grokd(max_live_turns=turns) as service:
        # Node's compiler warms up, and the store's log grows to its full size.
        first = [duration(measure(server)["p99"]) for server in (Server.of(service), relay)]
        for _ in range(rig.repeats):
            ours.append(measure(Server.of(service)))
            theirs.append(measure(relay))
            with syncing(rig.directory / "synced"):
                disturbed.append(measure(relay))

    def median(passes: list[Any], key: str) -> float:
        return float(statistics.median(each[key] for each in passes))

    sync = rig.sync_seconds()
    for work, key, (must, aim) in (
        ("Line written to line received, p99: 100 turns at 100 events/s", "p99", (2, 1)),
        ("The same, for the first line after 2 s of idleness", "first_p99", (2, 1)),
        ("The same, p50", "p50", (None, None)),
    ):
        delay, baseline = median(ours, key), median(theirs, key)
        text = f"{duration(baseline)} + a sync of {duration(sync)}"
        yield Row(
            work, duration(delay), text, delay / (baseline + sync), must, aim, is_ceiling=True
        )
    yield Row("p99 of the first pass after a start", first[0], first[1])
    work = f"The relay's own p99 while another process syncs every {duration(SYNC_PERIOD)}"
    yield Row(work, "", duration(median(disturbed, "p99")))
    cold = rig.sync_seconds(count=rig.repeats, rest=2)
    yield Row(
        "A bare sync after 2 s of idleness, beside one of many", duration(cold), duration(sync)
    )
