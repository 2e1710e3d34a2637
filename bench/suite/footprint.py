"""Memory, threads and disk. Each row's baseline is its budget."""

import fcntl
import re
import time
from collections.abc import Iterator
from pathlib import Path

from harness import api
from harness.model import Model, ModelServer, answer, shell
from harness.paths import REAL_CLI
from harness.service import Service, eventually
from suite.report import Row
from suite.rig import Rig, Server, check


def proc_field(pid: int, file: str, name: str) -> int:
    match = re.search(rf"^{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    assert match
    return int(match[1])


def resident_kb(service: Service) -> int:
    return proc_field(service.process.pid, "status", "VmRSS")


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in lists for child in file.read_text().split()]


def budget(work: str, used: float, limit: float, unit: str) -> Row:
    return Row(work, f"{used:,.3g} {unit}", f"{limit:g} {unit}", used / limit, 1, is_ceiling=True)


def memory(rig: Rig) -> Iterator[Row]:
    turns, streams = (200, 1000) if rig.is_quick else (1000, 5000)
    with rig.grokd(max_live_turns=turns) as service, rig.gate.open("w") as gate:
        pid = service.process.pid
        Server.of(service).call("Run", 100, **rig.turn(rig.small))
        idle, threads = resident_kb(service), proc_field(pid, "status", "Threads")
        yield budget("Resident when idle, after 100 turns", idle / 1000, 40, "MB")

        fcntl.flock(gate, fcntl.LOCK_EX)
        Server.of(service).call("Start", turns, **rig.turn(rig.small, session_id="live{n}"))
        eventually(lambda: sum(bool(children(keeper)) for keeper in children(pid)) == turns)
        keepers = sum(proc_field(k, "smaps_rollup", "Private_Dirty") for k in children(pid))
        busy = resident_kb(service)
        work = f"Each of {turns:,} live turns, with its keeper's private memory"
        yield budget(work, (busy - idle + keepers) / turns, 1000, "KB")

        calls = [service.Events(session_id=f"live{n % turns}") for n in range(streams)]
        check("being caught up", all(next(call).caught_up for call in calls), True)
        each = (resident_kb(service) - busy) / streams
        yield budget(f"Each of {streams:,} idle subscribers", each, 100, "KB")
        time.sleep(1)  # Until the workers that the burst of starts needed have ended.
        loaded = proc_field(pid, "status", "Threads")
        work = "Threads with all of those, beside idle"
        yield Row(work, str(loaded), str(threads), loaded / threads, 1.5, 1, is_ceiling=True)
        for call in calls:
            call.cancel()


def disk(rig: Rig) -> Iterator[Row]:
    model_server = ModelServer()
    model = Model(model_server)
    text = rig.directory / rig.new_name() / "text"
    text.parent.mkdir()
    text.write_text("".join(rig.text.splitlines(keepends=True)[: 1000 if rig.is_quick else 3000]))
    printing = f'while IFS= read -r line; do echo "$line"; sleep 0.002; done < {text}'
    model.script(shell(printing), answer("Printed."))
    try:
        with rig.grokd(model.environment(rig.directory / "disk-home"), grok=REAL_CLI) as service:
            database = service.data_dir / "grokd.db"
            service.restart()
            empty = database.stat().st_size
            turn = service.Run(prompt="Print the file", cwd=str(text.parent))
            check("the state", turn.state, api.TURN_STATE_SUCCEEDED)
            raw = sum(
                len(event.raw.encode()) + 1
                for event in service.follow(turn.session_id, view="EVENT_VIEW_RAW")
            )
    finally:
        model_server.close()
    work = f"Growth of the store for a real shell-heavy turn of {raw / 1e6:.3g} MB"
    yield budget(work, 100 * (database.stat().st_size - empty) / raw, 10, "%")
