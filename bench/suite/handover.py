"""What it costs that commands outlast their turns, and turns their service."""

import statistics
import sys
import time
from collections.abc import Iterator
from shlex import quote

from harness.paths import ROOT, STAND_IN
from harness.service import Service
from suite.footprint import budget
from suite.report import Row, duration
from suite.rig import Rig, call_each, check

# It runs inside a turn, and prints the median times of the turn's shell and of plain bash.
TIME_SHELLS = """
import os, subprocess, sys
from suite.rig import medians

def running(shell):
    command = [shell, "-c", "echo hello"]
    def run():
        assert subprocess.check_output(command, stdin=subprocess.DEVNULL) == b"hello\\n"
    return run

stand_in = os.environ["GROK_SHELL"]
bash = os.readlink(os.path.dirname(stand_in) + "/real")
times = medians(int(sys.argv[1]), running(stand_in), running(bash))
print(*times, len(os.listdir(os.path.dirname(stand_in) + "/../commands")))
"""

LINES_PER_SECOND = 20


def takeover(rig: Rig) -> Iterator[Row]:
    count = 100 * rig.repeats
    python = f"PYTHONPATH={quote(f'{ROOT}/tests:{ROOT}/bench')} {quote(sys.executable)}"
    prompt = f'say "$({python} -c {quote(TIME_SHELLS)} {count})"; end'
    with rig.grokd(grok=STAND_IN) as service:
        ours, baseline, recorded = map(float, service.Run(prompt=prompt).result.split())
    check("the count of commands that the relay recorded", recorded, count)
    work = f"A command of the agent's ({duration(ours)}), beyond `bash -c` ({duration(baseline)})"
    yield budget(work, (ours - baseline) * 1e3, 3, "ms")


def end_of_log(service: Service, session_id: str) -> int:
    return int(list(service.Events(session_id=session_id, until="UNTIL_NOW"))[-1].cursor)


def time_restart(service: Service, sessions: list[str], go_away: str) -> float:
    """From the signal until each session's subscriber has a line that was written after it."""
    cursors = [end_of_log(service, session_id) for session_id in sessions]
    signalled = time.monotonic_ns()
    getattr(service, go_away)()
    service.start()
    streams = [
        service.Events(session_id=session_id, after=cursor)
        for session_id, cursor in zip(sessions, cursors, strict=True)
    ]
    for stream in streams:
        deltas = (event.text_delta.text for response in stream for event in response.events)
        is_heard = any(int(text.split()[1]) > signalled for text in deltas if text)
        check("hearing from a turn after the restart", is_heard, True)
        stream.cancel()
    return (time.monotonic_ns() - signalled) / 1e9


def restart(rig: Rig) -> Iterator[Row]:
    sessions = [f"live{n}" for n in range(100)]
    prompt = f"after {rig.gate} pace {LINES_PER_SECOND} {600 * LINES_PER_SECOND} 1 0"
    turn = {"prompt": prompt, "runtime_context": False}
    for signal, go_away in ("SIGKILL", "kill"), ("SIGTERM", "stop"):
        with rig.grokd(max_live_turns=len(sessions), on_shutdown=None) as service:
            idle = [time_restart(service, [], go_away) for _ in range(rig.repeats)]
            call_each(service, "Start", (turn | {"session_id": name} for name in sessions))
            for session_id in sessions:
                service.await_event(session_id, "text_delta")
            busy = [time_restart(service, sessions, go_away) for _ in range(rig.repeats)]
            for session_id in sessions:
                check("a turn's running", service.Stop(session_id=session_id).stopped, True)
                places = [int(d.text.split()[0]) for d in service.events(session_id, "text_delta")]
                check("a turn's lines", places, list(range(len(places))))
        baseline = f"beside a restart with none ({duration(statistics.median(idle))})"
        work = f"Events held back by {signal} and a restart with 100 live turns, {baseline}"
        yield budget(work, statistics.median(busy), 1, "s")
