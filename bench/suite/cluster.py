"""Two hosts on PostgreSQL, beside one on SQLite."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness.postgres import Postgres
from harness.service import Service
from suite.calls import add_sessions
from suite.report import Row, duration, events_per_second
from suite.rig import Rig, Server, check, medians

MAX_TURNS = 100
RATE = 100
MAX_DELAY_SECONDS = 0.010


@dataclass
class Way:
    """The host that a client calls, and the one that runs its turns."""

    rig: Rig
    called: Service
    owner: Service

    def watch(self, turns: int, prompt: str) -> Any:
        name, server = self.rig.new_name(), Server.of(self.called)
        silence = {"prompt": f"after {self.rig.gate} copy /dev/null", "runtime_context": False}
        for turn in range(turns):
            self.owner.Run(**silence, session_id=f"{name}-{turn}")
        return server.client("watch", self.rig.gate, name, turns, 1, prompt)

    def stream_seconds(self) -> float:
        result = self.watch(1, f"copy {self.rig.tokens.path}")
        check("the subscriber's checksum", result["checksum"], self.rig.tokens.checksum)
        return float(result["seconds"])

    def delay(self, turns: int, lines: int) -> float:
        result = self.watch(turns, f"pace {RATE} {lines} 1 0")
        check("the count of deliveries", result["deltas"], turns * lines)
        return float(result["p99"])

    def run_seconds(self) -> float:
        request = self.rig.turn(self.rig.small, host=self.owner.flags.get("host", ""))
        seconds, turn = Server.of(self.called).call("Run", 40, **request)
        check("the state", turn["state"], "TURN_STATE_SUCCEEDED")
        return seconds


def by_turns(ways: list[Way], measure: Callable[[Way], float], repeats: int) -> list[float]:
    """The ways take turns, so that a slow spell of the machine falls on all."""
    rounds = [[measure(way) for way in ways] for _ in range(repeats)]
    return [statistics.median(results) for results in zip(*rounds, strict=True)]


def cost(postgres: Postgres, work: Callable[[], object], count: int) -> str:
    """The server's CPU time and write-ahead log, for each of `count` things that `work` does."""

    def meters() -> tuple[float, int]:
        pid = postgres.process.pid
        written = int(postgres.sql(postgres.url(), "SELECT pg_current_wal_lsn() - '0/0'"))
        pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        seconds = 0.0
        for each in pids:
            with suppress(OSError):  # psql's own server process is just ending.
                seconds += int(Path(f"/proc/{each}/schedstat").read_text().split()[0]) / 1e9
        return seconds, written

    before = meters()
    work()
    seconds, written = (b - a for a, b in zip(before, meters(), strict=True))
    return f"{duration(seconds / count)} of CPU, {written / count:,.0f} bytes of log"


def beside_sqlite(rig: Rig, ways: list[Way]) -> Iterator[Row]:
    places = "on the owner", "on another host"
    baseline, *results = by_turns(ways, Way.stream_seconds, rig.repeats)
    for place, ours in zip(places, results, strict=True):
        deltas = rig.tokens.deltas
        rates = events_per_second(deltas, ours), events_per_second(deltas, baseline)
        yield Row(f"PostgreSQL: pipe to a subscriber {place}", *rates, baseline / ours, 0.5)

    for turns in 16, MAX_TURNS:
        baseline, *results = by_turns(ways, partial(Way.delay, turns=turns, lines=300), 3)
        work = f"PostgreSQL: line written to line received, p99, {turns} turns at {RATE} events/s"
        yield Row(f"{work}, {places[0]}", duration(results[0]), duration(baseline))
        limit = f"a limit of {duration(MAX_DELAY_SECONDS)}"
        ratio = results[1] / MAX_DELAY_SECONDS
        yield Row(f"The same, {places[1]}", duration(results[1]), limit, ratio, 1, is_ceiling=True)

    baseline, *results = by_turns(ways, Way.run_seconds, rig.repeats)
    for place, ours in zip(places, results, strict=True):
        yield Row(f"PostgreSQL: `Run` of 20 deltas {place}", duration(ours), duration(baseline))


def costs(rig: Rig, postgres: Postgres, remote: Way) -> Iterator[Row]:
    sessions, lines = 400, 500
    cases: list[tuple[str, Callable[[], object], int]] = [
        ("a turn of 20 deltas", lambda: add_sessions(rig, remote.owner, "s", sessions), sessions),
        ("an event of a flood", remote.stream_seconds, rig.tokens.deltas),
    ]
    cases += [
        (
            f"an event of {turns} turns at {RATE} events/s, followed from another host",
            partial(remote.delay, turns, lines),
            turns * lines,
        )
        for turns in (16, MAX_TURNS)
    ]
    for what, work, count in cases:
        yield Row(f"Cost to PostgreSQL of {what}", cost(postgres, work, count), "")


def host_calls(rig: Rig, owner: Service, other: Service) -> Iterator[Row]:
    """This ends `owner`, and moves what it had."""
    add_sessions(rig, owner, "moved", 1000 if rig.is_quick else 10_000)
    host = next(each for each in other.ListHosts().hosts if each.host == "owner")
    what = f"{host.holdings.sessions:,} sessions"
    (listing,) = medians(100, other.ListHosts)
    yield Row(f"`ListHosts` with {what}", duration(listing), "")
    owner.stop()
    start = time.perf_counter()
    moved = other.MoveHost(source="owner").moved
    yield Row(f"`MoveHost` of {what}", duration(time.perf_counter() - start), "")
    check("what was moved", moved, host.holdings)


def cluster(rig: Rig) -> Iterator[Row]:
    # Not in the rig's directory, which the server's user may be unable to reach, nor in /tmp,
    # which may be in memory.
    with Postgres(parent=Path("/var/tmp")) as postgres:
        flags: dict[str, Any] = {"max_live_turns": MAX_TURNS, "listen": "127.0.0.1:0"}
        with (
            rig.grokd(**flags) as sqlite,
            rig.grokd(**flags, database=postgres.url(), host="owner") as owner,
            rig.grokd(**flags, database=postgres.url(), host="other") as other,
        ):
            ways = [Way(rig, sqlite, sqlite), Way(rig, owner, owner), Way(rig, other, owner)]
            yield from beside_sqlite(rig, ways)
            yield from costs(rig, postgres, ways[-1])
            yield from host_calls(rig, owner, other)
