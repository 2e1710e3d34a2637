"""Calls to a service with a long history, beside the same calls to one with a short history."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.model import Model, ModelServer
from harness.paths import REAL_CLI
from harness.service import Service, eventually
from suite import schedules
from suite.calls import add_sessions, ceiling
from suite.report import Row, duration
from suite.rig import Rig, Server, call_each, check
from suite.tour import PAGE, Tour


def start_seconds(service: Service) -> float:
    """From launch until the first call is answered."""
    times = []
    for _ in range(7):
        service.stop()
        service.log_file.unlink()
        start = time.perf_counter()
        service.start().ListSessions(page_size=1)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def session_reads(rig: Rig, large: Service, small: Service, count: int) -> Iterator[Row]:
    calls: dict[str, tuple[str, dict[str, Any]]] = {
        "`Status`": ("Status", {"session_id": "old0-7"}),
        "A page of `ListSessions`": ("ListSessions", {}),
        "A page by label": ("ListSessions", {"labels": {"team": "old"}}),
        "A page by state": ("ListSessions", {"state": "TURN_STATE_SUCCEEDED"}),
    }
    for label, (method, request) in calls.items():
        times: tuple[list[float], list[float]] = [], []
        for _ in range(rig.repeats):
            for service, samples in zip((large, small), times, strict=True):
                seconds, response = Server.of(service).call(method, 300, **request)
                samples.append(seconds)
                found = len(response.get("sessions", [response.get("session")]))
                check("the count of sessions", found, 1 if method == "Status" else PAGE)
        ours, baseline = map(statistics.median, times)
        yield ceiling(f"{label} at {count:,} sessions, beside {PAGE}", ours, baseline, 2, 1.2)


def add_the_rest(service: Service, past: Path, count: int) -> None:
    """`count` schedules, a tenth as many jobs and goals, and a reminder with a full history."""
    some = range(max(count // 10, PAGE))
    call_each(service, "StartJob", ({"command": "true", "cwd": str(past)} for _ in some))
    # The emitter makes no plan, so each goal pauses.
    goals = ({"session_id": f"goal{n}", "cwd": str(past), "objective": "Plan"} for n in some)
    call_each(service, "SetGoal", goals)
    eventually(lambda: not service.ListGoals(under_way=True).goals, seconds=300)
    reminder = {"kind": "SCHEDULE_KIND_REMINDER", "prompt": "Stand up", "every": "1000h"}
    service.CreateSchedule(schedule={"schedule_id": "often", **reminder})
    call_each(service, "RunSchedule", ({"schedule_id": "often"} for _ in some[:1000]))
    schedules.fill(service, count)


def tours(rig: Rig, large: Service, small: Service, past: Path) -> Iterator[Row]:
    work = rig.directory / "toured"
    work.mkdir()
    with closing(ModelServer()) as model_server:
        model = Model(model_server)
        for service in large, small:
            service.environment = model.environment(rig.directory / rig.new_name())
            service.flags |= {"grok": REAL_CLI, "http": "127.0.0.1:0"}
            service.restart()
        long, short = (Tour(service, model, work, past) for service in (large, small))
        for _ in range(3 * rig.repeats):
            for tour in long, short:
                tour.take(rig.new_name())
    for call, seconds in long.seconds.items():
        ours, baseline = statistics.median(seconds), statistics.median(short.seconds[call])
        yield Row(call, duration(ours), duration(baseline), ours / baseline, is_ceiling=True)


def history(rig: Rig) -> Iterator[Row]:
    count = 5000 if rig.is_quick else 100_000
    past = rig.directory / "past"
    past.mkdir()
    with rig.grokd() as small, rig.grokd() as large:
        for service in small, large:
            add_sessions(rig, service, "old", PAGE, cwd=str(past))
        add_sessions(rig, large, "new", count - PAGE, cwd=str(past))
        yield from session_reads(rig, large, small, count)
        add_the_rest(small, past, PAGE)
        add_the_rest(large, past, count)
        ours, baseline = start_seconds(large), start_seconds(small)
        yield ceiling(f"Start-up at {count:,} sessions, beside {PAGE}", ours, baseline, 1.5, 1.1)
        yield from tours(rig, large, small, past)
