"""What a restart leaves of a service's keepers and turns."""

import os
import shutil
import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from harness.service import Service, eventually


def has_keeper(service: Service, after_seconds: float = 0) -> bool:
    """Whether the keeper of any turn or job lives, once they have had this long to go."""
    deadline = time.monotonic() + after_seconds
    patterns = ("relays/*/control", "jobs/*/control")
    controls = [control for pattern in patterns for control in service.data_dir.glob(pattern)]
    while any(map(has_reader, controls)):
        if time.monotonic() >= deadline:
            return True
        time.sleep(0.005)
    return False


def has_reader(fifo: os.PathLike[str]) -> bool:
    try:
        os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def lose_power(service: Service) -> None:
    """Kills the service and its turns, and loses what their keepers held. Jobs are spared."""
    service.kill()
    service.close()
    relays = service.data_dir / "relays"
    eventually(lambda: not any(map(has_reader, relays.glob("*/control"))))
    shutil.rmtree(relays)


def count_carried_over(service: Service, turns: Iterable[Any]) -> int:
    """How many of the turns began under one service and ended under a later one."""
    starts = [datetime.fromisoformat(e["time"]).timestamp() * 1e9 for e in service.log("listening")]
    return sum(
        any(turn.start_time.ToNanoseconds() < at < turn.end_time.ToNanoseconds() for at in starts)
        for turn in turns
        if turn.HasField("start_time")
    )
