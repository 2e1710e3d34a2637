"""A service that holds many schedules: what it costs while idle, and how promptly it fires."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from harness import api
from harness.schedules import await_run, create
from harness.service import Service
from suite.footprint import budget, resident_kb
from suite.report import Row
from suite.rig import Rig, call_each, check


def cpu_seconds(service: Service) -> float:
    files = Path(f"/proc/{service.process.pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def fill(service: Service, count: int) -> None:
    """Makes tasks that are due months from now."""
    month = (time.gmtime().tm_mon + 5) % 12 + 1
    tasks = (
        {"prompt": "Review the code", "cron": f"{n % 60} {n % 24} {n % 28 + 1} {month} *"}
        for n in range(count)
    )
    made = call_each(service, "CreateSchedule", ({"schedule": task} for task in tasks))
    check("being planned", all(response.next_times for response in made), True)


def queueing_delay_ms(rig: Rig, service: Service) -> float:
    """From a slot until a subscriber has heard of its turn, which is then on disk."""
    feed = service.follow("", after=next(service.Events(until="UNTIL_NOW")).cursor)
    options = rig.turn(rig.small)
    task = create(service, prompt=options.pop("prompt"), options=options, at="300ms")
    first = next(feed)
    delay_ns = time.time_ns() - int(task.next_time.ToNanoseconds())
    run = await_run(service, task, api.RUN_STATE_SUCCEEDED)
    check("the session that was heard of", first.session_id, run.session_id)
    return delay_ns / 1e6


def schedules(rig: Rig) -> Iterator[Row]:
    count, idle_seconds = (10_000, 6) if rig.is_quick else (100_000, 11)
    with rig.grokd() as service:
        fill(service, count)
        service.restart()
        time.sleep(2)
        before = cpu_seconds(service)
        time.sleep(idle_seconds)
        share = 100 * (cpu_seconds(service) - before) / idle_seconds
        yield budget(f"CPU when idle with {count:,} schedules", share, 0.1, "%")
        yield budget("Resident with them", resident_kb(service) / 1000, 40, "MB")
        delays = [queueing_delay_ms(rig, service) for _ in range(3 * rig.repeats)]
        work = "From a slot among them to its turn in the feed"
        yield budget(f"{work}, median", statistics.median(delays), 50, "ms")
        yield budget(f"{work}, worst of {len(delays)}", max(delays), 50, "ms")
