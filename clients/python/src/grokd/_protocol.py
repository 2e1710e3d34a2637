"""The decisions that the two clients share. Nothing here does I/O."""

import copy
import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import grpc

from grokd import v1
from grokd.errors import GrokdError

# How long a cancelled caller waits for an answer from Start or Stop.
GRACE_SECONDS = 10.0

# A turn whose events to read, or a request for any events.
Source = v1.StartResponse | v1.Turn | v1.EventsRequest


def start_request(request: str | v1.RunRequest) -> v1.RunRequest:
    """A copy that is safe to send twice."""
    request = v1.RunRequest(prompt=request) if isinstance(request, str) else copy.copy(request)
    request.request_id = request.request_id or str(uuid.uuid4())
    return request


def asking(request: str | v1.RunRequest) -> v1.RunRequest:
    request = start_request(request)
    request.ask_approval = True
    return request


def approve_request(
    started: v1.StartResponse, approval: v1.Approval, decision: "v1.Decision.ValueType"
) -> v1.ApproveRequest:
    return v1.ApproveRequest(
        session_id=started.session_id, approval_id=approval.approval_id, decision=decision
    )


@contextmanager
def unless_answered() -> Iterator[None]:
    """A request may have expired, or been answered by another caller or an earlier attempt."""
    try:
        yield
    except GrokdError as error:
        if error.reason != "APPROVAL_NOT_PENDING":
            raise


def yield_after(request: str | v1.RunRequest) -> float | None:
    if isinstance(request, str) or not request.HasField("yield_after"):
        return None
    return request.yield_after.ToTimedelta().total_seconds()


def settles(request: str | v1.RunRequest) -> bool:
    return isinstance(request, str) or not request.detach_jobs


def wait_request(
    session_id: str, turn: int, timeout: float | None, settled: bool = False
) -> v1.WaitRequest:
    request = v1.WaitRequest(session_id=session_id, turn=turn, settled=settled)
    if timeout is not None:
        request.timeout.FromNanoseconds(round(timeout * 1e9))
    return request


def events_request(request: str | v1.EventsRequest) -> v1.EventsRequest:
    """A copy whose cursor can be moved."""
    return v1.EventsRequest(session_id=request) if isinstance(request, str) else copy.copy(request)


def turns_request(request: str | v1.ListTurnsRequest) -> v1.ListTurnsRequest:
    """A copy whose page can be turned."""
    if isinstance(request, str):
        return v1.ListTurnsRequest(session_id=request)
    return copy.copy(request)


class Selection:
    """Which events to ask for and to keep: all that a request gives, or one turn's.

    With `settles` it also keeps those of the turn's jobs and wake-ups, and notices between turns.
    """

    def __init__(self, source: Source, settles: bool) -> None:
        self.is_done = False
        self._settles = settles
        self._wakers: set[str] = set()  # The callers that its wake-ups can have.
        self._has_news = False
        if isinstance(source, v1.EventsRequest):
            self.request, self._turn = source, 0
        else:
            self.request = v1.EventsRequest(session_id=source.session_id, after=source.cursor)
            # The session is idle while its jobs run.
            self.request.until = v1.UNTIL_FOREVER if settles else v1.UNTIL_IDLE
            self._turn = source.turn
        self._turns = {self._turn}

    def take(self, response: v1.EventsResponse) -> Sequence[v1.Event]:
        """The events that are wanted, of the next response."""
        if not self._turn:
            return response.events
        if response.turn in self._turns:  # Only the last can be its end.
            self._take(response.events[-1])
            return response.events
        return [event for event in response.events if not self.is_done and self._take(event)]

    def question(self, response: v1.EventsResponse) -> v1.WaitRequest | None:
        """What to ask after `response`, if the turn may have settled.

        Only the service knows of a job that will wake nobody, and of the turn's timeout.
        """
        if not (self._wakers and response.caught_up and self.request.until == v1.UNTIL_FOREVER):
            return None
        if response.events and not self._has_news:
            return None
        self._has_news = False
        return wait_request(self.request.session_id, self._turn, timeout=0, settled=True)

    def wind_up(self, response: v1.EventsResponse) -> None:
        """The turn has settled, so only the events that are stored are left to read."""
        self.request.after = response.cursor
        self.request.until = v1.UNTIL_NOW

    def _take(self, event: v1.Event) -> bool:
        is_end = event.HasField("turn_finished")
        self._has_news |= is_end or not event.turn
        if not event.turn:
            job = event.job_started if event.HasField("job_started") else event.job_finished
            return self._settles and (event.HasField("notice") or job.turn in self._turns)
        if event.turn_queued.caller in self._wakers:
            self._turns.add(event.turn)
        if is_end and event.turn in self._turns:
            ended = event.turn_finished
            self._wakers.update(f"job:{job_id}" for job_id in ended.pending_jobs)
            goes_on = self._settles and self._wakers and ended.state == v1.TURN_STATE_SUCCEEDED
            self.is_done = not goes_on
        return event.turn in self._turns


def event_payload(request: v1.EventsRequest, event: v1.Event) -> v1.ReadPayloadRequest:
    return v1.ReadPayloadRequest(session_id=request.session_id, sequence=event.sequence)


def result_payload(turn: v1.Turn) -> v1.ReadPayloadRequest:
    return v1.ReadPayloadRequest(session_id=turn.session_id, turn=turn.turn)


def restore(event: v1.Event, payload: bytes) -> None:
    if event.WhichOneof("line") is None:
        event.ParseFromString(payload)
        return
    event.truncated = False
    try:
        event.raw = payload.decode()
    except UnicodeDecodeError:
        event.raw_bytes = payload


@contextmanager
def reporting_unstopped() -> Iterator[None]:
    """Logs a failure that could not be raised without hiding the caller's own cancellation."""
    try:
        yield
    except (GrokdError, TimeoutError, grpc.FutureTimeoutError) as error:
        logging.getLogger("grokd").warning("a cancelled turn may still be running: %r", error)
