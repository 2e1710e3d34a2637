"""What was seen of a service from the outside, for the checker to judge."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import grpc

FEED = ""


class TurnId(NamedTuple):
    session_id: str
    turn: int


@dataclass
class Script:
    """What a turn's CLI does if it is left alone."""

    # None for the real CLI, whose lines are its own.
    lines: list[bytes] | None
    # Its final answer, or None if it does not succeed.
    answer: str | None
    # What it writes instead if it turns out to be warm, as a wake-up may.
    warm_lines: list[bytes] | None = None
    # All that the model says through the real CLI.
    text: str = ""
    # The names of the commands that it runs, and of those that its caller denies it.
    commands: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)


@dataclass
class Stall:
    """A subscriber that did not read."""

    memory_growth_bytes: int
    others_finished: bool


@dataclass
class Timetable:
    """A task that fires at an interval, and its history up to when it was paused."""

    schedule: Any
    interval_ns: int
    script: Script
    paused_ns: int = 0
    runs: list[Any] = field(default_factory=list)


def name_of(turn: Any) -> str:
    """A scheduled turn has no `request_id`, but has a session and so a thread of its own."""
    return str(turn.grok_thread_id if turn.caller.startswith("schedule:") else turn.request_id)


@dataclass
class History:
    """A turn is named by `name_of`, and a log by its session, or FEED."""

    scripts: dict[str, Script] = field(default_factory=dict)
    timetables: list[Timetable] = field(default_factory=list)
    # The stop reasons with which the service may end a turn, given what the test does to it. A
    # crash or a handover excuses none.
    excused: set[int] = field(default_factory=set)

    # What calls returned: each acceptance, each Turn that had ended, what Stop claimed, and each
    # approval that Approve answered, with the decision.
    accepted: list[tuple[str, TurnId]] = field(default_factory=list)
    endings: list[Any] = field(default_factory=list)
    stopped: list[TurnId] = field(default_factory=list)
    decisions: list[tuple[TurnId, str, int]] = field(default_factory=list)
    # For each subscriber, its log and the events that it got over all of its connections.
    views: list[tuple[str, list[Any]]] = field(default_factory=list)
    stalls: list[Stall] = field(default_factory=list)
    # How calls without credentials ended.
    strangers: list[grpc.StatusCode] = field(default_factory=list)

    # What the processes noted: that they began, that they found one of their session alive, that
    # they reached their last line, and each command that they ran.
    launched: list[str] = field(default_factory=list)
    overlapped: list[str] = field(default_factory=list)
    completed: list[str] = field(default_factory=list)
    ran: list[str] = field(default_factory=list)
    # Work that had a process alive after its ending had been seen.
    survived: list[str] = field(default_factory=list)

    # Every log, whole, once the service was idle.
    logs: dict[str, list[Any]] = field(default_factory=dict)

    def turns(self) -> dict[TurnId, list[Any]]:
        """The events of each turn in the sessions' logs."""
        turns: dict[TurnId, list[Any]] = {}
        for log, events in self.logs.items():
            for event in events if log != FEED else []:
                if event.turn > 0:
                    turns.setdefault(TurnId(log, event.turn), []).append(event)
        return turns

    def outcomes(self) -> dict[TurnId, Any]:
        """How the sessions' logs say that each turn ended."""
        return {
            turn: event.turn_finished
            for turn, events in self.turns().items()
            for event in events
            if event.HasField("turn_finished")
        }
