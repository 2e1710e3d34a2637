"""Judges a History by the service's guarantees.

A rule is a function that yields what it finds wrong. To cover another kind of work, give History
its records, and add rules under the guarantees that bind it.
"""

import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple

import grpc

from harness import api
from robustness.history import FEED, History, TurnId, name_of

# What a stalled subscriber may cost, however much it leaves unread.
STALL_BUDGET_BYTES = 48 << 20
LIFE_CYCLE = ("turn_queued", "turn_started", "turn_finished")
# What the stand-in CLI writes before the first warm turn of a process.
SET_UP_REPLY = b'{"id":"set up","result":{}}'
CUT_SHORT = (api.STOP_REASON_STOPPED, api.STOP_REASON_INTERRUPTED)


class Guarantee(Enum):
    DURABLE = "Durable"
    ORDERED = "Ordered"
    VERBATIM = "Verbatim"
    ONE_ENDING = "One ending"
    TRUTHFUL = "Truthful"
    ONE_AT_A_TIME = "One at a time"
    NOTHING_LEFT_BEHIND = "Nothing left behind"
    CONTINUOUS = "Continuous"
    FINISHED = "Finished"
    ISOLATED = "Isolated"
    CLOSED_BY_DEFAULT = "Closed by default"


class Breach(NamedTuple):
    guarantee: Guarantee
    rule: str
    detail: str


Rule = Callable[[History], Iterator[str]]
RULES: list[tuple[Guarantee, Rule]] = []


def check(history: History) -> list[Breach]:
    return [
        Breach(guarantee, judge.__name__, detail)
        for guarantee, judge in RULES
        for detail in judge(history)
    ]


def rule(guarantee: Guarantee) -> Callable[[Rule], Rule]:
    def register(judge: Rule) -> Rule:
        RULES.append((guarantee, judge))
        return judge

    return register


def kind_of(event: Any) -> str:
    return str(event.WhichOneof("kind"))


def life_cycle(events: list[Any]) -> list[tuple[int, str]]:
    return [(event.turn, kind_of(event)) for event in events if kind_of(event) in LIFE_CYCLE]


def bodies(events: list[Any], kind: str) -> list[Any]:
    return [getattr(event, kind) for event in events if event.HasField(kind)]


def lines_of(events: list[Any]) -> list[bytes]:
    return [event.raw_bytes or event.raw.encode() for event in events if event.WhichOneof("line")]


def was_cut_short(outcome: Any) -> bool:
    return outcome.stop_reason in CUT_SHORT or outcome.error.kind == api.ERROR_KIND_SERVICE


def read_line(line: bytes) -> tuple[str, str]:
    """The typed event that a line of either format calls for, and its text or its call's id."""
    try:
        message = json.loads(line)
    except ValueError:
        return "", ""
    if message.get("method") == "session/request_permission":
        return "approval_requested", message["params"]["toolCall"]["toolCallId"]
    update = message.get("params", {}).get("update", message)
    match update.get("sessionUpdate", update.get("type")):
        case "text":
            return "text_delta", update["data"]
        case "agent_message_chunk":
            return "text_delta", update["content"]["text"]
        case "tool_call":
            return "tool_started", update["toolCallId"]
        case "usage" | "response_completed":
            return "usage", ""
    return "", ""


def called_for(events: list[Any], kind: str) -> list[str]:
    return [detail for each, detail in map(read_line, lines_of(events)) if each == kind]


@rule(Guarantee.DURABLE)
def accepted_turns_are_kept(history: History) -> Iterator[str]:
    turns, outcomes = history.turns(), history.outcomes()
    for request_id, turn in history.accepted:
        if turn not in turns or (turn in outcomes and outcomes[turn].request_id != request_id):
            yield f"{request_id} was accepted as {turn}, which is lost"


@rule(Guarantee.DURABLE)
def reported_endings_are_kept(history: History) -> Iterator[str]:
    outcomes = history.outcomes()
    for reported in history.endings:
        turn = TurnId(reported.session_id, reported.turn)
        fields = ("state", "stop_reason", "result", "end_cursor", "end_time")
        if any(getattr(reported, f) != getattr(outcomes.get(turn), f, None) for f in fields):
            yield f"{turn} was reported as {reported}, but is kept as {outcomes.get(turn)}"


@rule(Guarantee.DURABLE)
def shown_events_are_kept(history: History) -> Iterator[str]:
    for log, seen in history.views:
        kept = {event.sequence: event for event in history.logs.get(log, [])}
        if lost := [event.sequence for event in seen if kept.get(event.sequence) != event]:
            yield f"{len(lost)} events of {log!r} are lost or changed, from {lost[0]}"


@rule(Guarantee.DURABLE)
def each_slot_is_recorded_once(history: History) -> Iterator[str]:
    for timetable in history.timetables:
        name, due = timetable.schedule.schedule_id, timetable.schedule.next_time.ToNanoseconds()
        for run in (run for run in timetable.runs if run.slots):
            if run.slot_time.ToNanoseconds() != due:
                yield f"{name} was due at {due}, and its next entry is {run}"
            due = run.slot_time.ToNanoseconds() + run.slots * timetable.interval_ns
        if due <= timetable.paused_ns:
            yield f"{name} has no entry for its slot at {due}"


@rule(Guarantee.ORDERED)
def events_count_from_one(history: History) -> Iterator[str]:
    for log, events in [*history.logs.items(), *history.views]:
        places = enumerate(events, start=1)
        if wrong := next(((n, e.sequence) for n, e in places if e.sequence != n), None):
            yield f"event {wrong[0]} of {log!r} is numbered {wrong[1]}"


@rule(Guarantee.ORDERED)
def the_feed_agrees_with_the_sessions(history: History) -> Iterator[str]:
    fed: dict[str, list[Any]] = {}
    for event in history.logs[FEED]:
        fed.setdefault(event.session_id, []).append(event)
    for session_id in (fed.keys() | history.logs.keys()) - {FEED}:
        if life_cycle(fed.get(session_id, [])) != life_cycle(history.logs.get(session_id, [])):
            yield f"the feed tells another story of {session_id}"


@rule(Guarantee.ORDERED)
def turns_start_in_order(history: History) -> Iterator[str]:
    for session_id in history.logs.keys() - {FEED}:
        started = [n for n, kind in life_cycle(history.logs[session_id]) if kind == "turn_started"]
        if started != sorted(started):
            yield f"{session_id} started its turns in the order {started}"


@rule(Guarantee.VERBATIM)
def lines_are_as_written(history: History) -> Iterator[str]:
    turns = history.turns()
    for turn, outcome in history.outcomes().items():
        script = history.scripts[name_of(outcome)]
        kept: Sequence[object]
        written: Sequence[object]
        if script.lines is None:
            kept, written = "".join(called_for(turns[turn], "text_delta")), script.text
        else:
            kept = list(itertools.dropwhile(SET_UP_REPLY.__eq__, lines_of(turns[turn])))
            is_warm = outcome.line_format == api.LINE_FORMAT_ACP
            written = script.warm_lines if is_warm and script.warm_lines else script.lines
        if was_cut_short(outcome):
            written = written[: len(kept)]
        if kept != written:
            yield f"{turn} wrote {written}, and the log has {kept}"


@rule(Guarantee.ONE_ENDING)
def each_turn_ends_once_and_last(history: History) -> Iterator[str]:
    for turn, events in history.turns().items():
        kinds = [kind_of(event) for event in events]
        if kinds.count("turn_finished") != 1 or kinds[-1] != "turn_finished":
            yield f"{turn} went {life_cycle(events)}, and its last event is {kinds[-1]}"


@rule(Guarantee.ONE_ENDING)
def each_tool_ends_once(history: History) -> Iterator[str]:
    for turn, events in history.turns().items():
        started, finished = (
            sorted(getattr(e, kind).tool_call_id for e in events if e.HasField(kind))
            for kind in ("tool_started", "tool_finished")
        )
        if started != finished:
            yield f"{turn} started the tools {started}, and finished {finished}"


@rule(Guarantee.ONE_ENDING)
def nothing_runs_twice(history: History) -> Iterator[str]:
    turns = list(filter(None, map(name_of, history.outcomes().values())))
    for what, names in (("processes", history.launched), ("turns", turns)):
        for request_id, count in Counter(names).items():
            if count > 1:
                yield f"{request_id} had {count} {what}"


@rule(Guarantee.ONE_ENDING)
def each_run_ends_as_its_one_turn_did(history: History) -> Iterator[str]:
    runs = [run for timetable in history.timetables for run in timetable.runs]
    recorded = Counter((run.session_id, run.turn, run.stop_reason) for run in runs if run.turn)
    outcomes = history.outcomes().items()
    ended = Counter(
        (*turn, o.stop_reason) for turn, o in outcomes if o.caller.startswith("schedule:")
    )
    if recorded != ended:
        yield f"runs without a turn: {recorded - ended}; turns without a run: {ended - recorded}"
    for run in runs:
        if not run.HasField("end_time") or not (run.turn or run.skip_reason):
            yield f"a run has neither ended with a turn nor been skipped: {run}"


@rule(Guarantee.TRUTHFUL)
def success_is_earned(history: History) -> Iterator[str]:
    completed = set(history.completed)
    for turn, outcome in history.outcomes().items():
        answer = history.scripts[name_of(outcome)].answer
        earned = name_of(outcome) in completed and outcome.result == answer
        if outcome.state == api.TURN_STATE_SUCCEEDED and not earned:
            yield f"{turn} succeeded with {outcome.result!r}; its answer was to be {answer!r}"


@rule(Guarantee.TRUTHFUL)
def what_stop_claims_was_stopped(history: History) -> Iterator[str]:
    outcomes = history.outcomes()
    for turn in history.stopped:
        if turn in outcomes and outcomes[turn].state != api.TURN_STATE_STOPPED:
            yield f"Stop claimed {turn}, which ended as {outcomes[turn]}"


@rule(Guarantee.ONE_AT_A_TIME)
def processes_do_not_overlap(history: History) -> Iterator[str]:
    for request_id in history.overlapped:
        yield f"{request_id} began while a process of its session was alive"


@rule(Guarantee.ONE_AT_A_TIME)
def turns_do_not_overlap(history: History) -> Iterator[str]:
    for session_id in history.logs.keys() - {FEED}:
        running = None
        for turn, kind in life_cycle(history.logs[session_id]):
            if kind == "turn_started":
                if running is not None:
                    yield f"{session_id} started turn {turn} during turn {running}"
                running = turn
            elif kind == "turn_finished" and turn == running:
                running = None


@rule(Guarantee.NOTHING_LEFT_BEHIND)
def no_process_outlives_its_work(history: History) -> Iterator[str]:
    for request_id in history.survived:
        yield f"a process of {request_id} was alive after its ending"


@rule(Guarantee.CONTINUOUS)
def a_restart_ends_no_turn(history: History) -> Iterator[str]:
    for turn, outcome in history.outcomes().items():
        if outcome.stop_reason == api.STOP_REASON_STOPPED:
            continue
        if was_cut_short(outcome):
            is_right = outcome.stop_reason in history.excused
        else:
            is_to_fail = history.scripts[name_of(outcome)].answer is None
            is_right = is_to_fail or outcome.state == api.TURN_STATE_SUCCEEDED
        if not is_right:
            yield f"{turn} ended as {outcome}"


@rule(Guarantee.CONTINUOUS)
def each_line_is_translated_once(history: History) -> Iterator[str]:
    for turn, events in history.turns().items():
        texts = called_for(events, "text_delta")
        messages = "".join(message.text for message in bodies(events, "message_complete"))
        calls = [call.tool_call_id for call in bodies(events, "tool_started")]
        for what, typed, expected in (
            ("deltas", [delta.text for delta in bodies(events, "text_delta")], texts),
            ("messages", messages, "".join(texts)),
            ("tool calls", calls, called_for(events, "tool_started")),
            ("usages", len(bodies(events, "usage")), len(called_for(events, "usage"))),
        ):
            if typed != expected:
                yield f"the {what} of {turn} are {typed!r}, and its lines have {expected!r}"


@rule(Guarantee.CONTINUOUS)
def each_command_runs_once(history: History) -> Iterator[str]:
    ran = Counter(history.ran)
    for turn, outcome in history.outcomes().items():
        script = history.scripts[name_of(outcome)]
        right = {1} if outcome.state == api.TURN_STATE_SUCCEEDED else {0, 1}
        for name in script.commands + script.denied:
            if ran[name] not in ({0} if name in script.denied else right):
                yield f"{name} of {turn} ran {ran[name]} times"


@rule(Guarantee.CONTINUOUS)
def each_approval_is_asked_once(history: History) -> Iterator[str]:
    outcomes = history.outcomes()
    for turn, events in history.turns().items():
        approvals = bodies(events, "approval_requested")
        asked = [approval.tool_call_id for approval in approvals]
        wanted = called_for(events, "approval_requested")
        if turn in outcomes and was_cut_short(outcomes[turn]):
            wanted = wanted[: len(asked)]
        if asked != wanted:
            yield f"{turn} asked about {asked}, and its CLI about {wanted}"
    for log, events in history.logs.items():
        for kind in "approval_requested", "approval_resolved":
            ids = ((e.session_id, getattr(e, kind).approval_id) for e in events if e.HasField(kind))
            for approval, count in Counter(ids).items():
                if count > 1:
                    yield f"{log!r} has {kind} for {approval} {count} times"


@rule(Guarantee.DURABLE)
def decisions_are_kept(history: History) -> Iterator[str]:
    turns = history.turns()
    for turn, approval_id, decision in history.decisions:
        answers = bodies(turns.get(turn, []), "approval_resolved")
        if (approval_id, decision) not in [(a.approval_id, a.decision) for a in answers]:
            yield f"{approval_id} of {turn} was answered, and the log has {answers}"


@rule(Guarantee.ISOLATED)
def a_stall_is_cheap_and_delays_no_one(history: History) -> Iterator[str]:
    for stall in history.stalls:
        if stall.memory_growth_bytes > STALL_BUDGET_BYTES or not stall.others_finished:
            yield str(stall)


@rule(Guarantee.CLOSED_BY_DEFAULT)
def strangers_are_refused(history: History) -> Iterator[str]:
    for code in history.strangers:
        if code != grpc.StatusCode.UNAUTHENTICATED:
            yield f"a call without credentials got {code}"
