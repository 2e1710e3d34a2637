"""The blocking client."""

import copy
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from typing import Self, TypeVar

from grokd import _protocol, v1
from grokd._channel import open_channel
from grokd._retry import BRIEF_SECONDS, Backoff, Patience
from grokd._settings import Settings, resolve
from grokd.errors import GrokdError

T = TypeVar("T")
Approver = Callable[[v1.Approval], "v1.Decision.ValueType"]


class Client:
    """A connection to grokd, which threads may share. It is made at the first call.

    The methods wait out a dropped connection or a restart, and give cut payloads whole. For any
    other call use `stub`, or a stub of another service on `channel`: those send the credentials
    and raise GrokdError, but do not retry.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self.channel = open_channel(resolve(settings))
        self.stub = v1.GrokServiceStub(self.channel)
        self._patience = Patience(settings.retry_seconds)
        self._owned: dict[object, v1.StartResponse] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the turns that `run` and `stream` have not seen to the end, and disconnects."""
        for key in list(self._owned):
            self._abandon(key)
        self._patience.give_up()
        self.channel.close()

    def run(self, request: str | v1.RunRequest, on_approval: Approver | None = None) -> v1.Turn:
        """Runs a turn to its end, or until `yield_after`. KeyboardInterrupt stops the turn.

        Unless the request has `detach_jobs`, it goes on through the wake-ups that the turn's jobs
        cause, and returns the last of them.

        With `on_approval`, which decides on each tool call that needs it, it runs to its end.
        """
        if on_approval:
            return self._run_asking(request, on_approval)
        with self._own(request) as started:
            timeout, settled = _protocol.yield_after(request), _protocol.settles(request)
            return self.wait(started.session_id, started.turn, timeout, settled=settled)

    def stream(self, request: str | v1.RunRequest) -> Generator[v1.Event, None, None]:
        """Runs a turn and yields its events and those of its wake-ups. Leaving early stops it."""
        return self._events(self._own(request), _protocol.settles(request))

    def start(self, request: str | v1.RunRequest) -> v1.StartResponse:
        """Starts a turn that goes on whatever becomes of the caller."""
        prepared = _protocol.start_request(request)
        return self._retry(lambda: self.stub.Start(prepared))

    def wait(
        self, session_id: str, turn: int = 0, timeout: float | None = None, *, settled: bool = False
    ) -> v1.Turn:
        """A turn, by default the newest, when it has ended or after `timeout` seconds.

        With `settled` it goes on through the wake-ups that the turn's jobs cause, as `run` does.
        """
        request = _protocol.wait_request(session_id, turn, timeout, settled)
        return self._whole_turn(self._retry(lambda: self.stub.Wait(request)))

    def follow(self, session_id: str, turn: int = 0) -> Generator[v1.Event, None, None]:
        """Yields all events of a turn, by default the newest. It never stops the turn."""
        return self._events(self._find(session_id, turn))

    def events(self, request: str | v1.EventsRequest) -> Generator[v1.Event, None, None]:
        """Yields the events of a session, or of the feed, with no gap and no repeat."""
        return self._events(nullcontext(_protocol.events_request(request)))

    def sessions(self, request: v1.ListSessionsRequest | None = None) -> Iterator[v1.Session]:
        """Yields the sessions of every page, newest first."""
        query = copy.copy(request or v1.ListSessionsRequest())
        while True:
            page = self._retry(lambda: self.stub.ListSessions(query))
            yield from page.sessions
            if not page.next_page_token:
                return
            query.page_token = page.next_page_token

    def turns(self, request: str | v1.ListTurnsRequest) -> Iterator[v1.Turn]:
        """Yields a session's turns from every page, oldest first."""
        query = _protocol.turns_request(request)
        while True:
            page = self._retry(lambda: self.stub.ListTurns(query))
            yield from map(self._whole_turn, page.turns)
            if not page.next_page_token:
                return
            query.page_token = page.next_page_token

    def _run_asking(self, request: str | v1.RunRequest, on_approval: Approver) -> v1.Turn:
        settles = _protocol.settles(request)
        with self._own(_protocol.asking(request)) as started:
            with closing(self._events(nullcontext(started), settles)) as events:
                for event in events:
                    if event.HasField("approval_requested"):
                        asked = event.approval_requested
                        answer = _protocol.approve_request(started, asked, on_approval(asked))
                        with _protocol.unless_answered():
                            self._retry(partial(self.stub.Approve, answer))
            return self.wait(started.session_id, started.turn, settled=settles)

    @contextmanager
    def _own(self, request: str | v1.RunRequest) -> Iterator[v1.StartResponse]:
        """Starts a turn, and stops it if the caller leaves the block."""
        prepared = _protocol.start_request(request)
        key = object()

        def start() -> v1.StartResponse:
            call = self.stub.Start.future(prepared)
            try:
                return call.result()
            except KeyboardInterrupt:
                # Only the answer says which turn to stop.
                with _protocol.reporting_unstopped():
                    self._owned[key] = call.result(_protocol.GRACE_SECONDS)
                raise

        try:
            self._owned[key] = self._retry(start)
            yield self._owned[key]
        except GrokdError:
            raise
        except BaseException:
            self._abandon(key)
            raise
        finally:
            self._owned.pop(key, None)

    def _abandon(self, key: object) -> None:
        if started := self._owned.pop(key, None):
            request = v1.StopRequest(session_id=started.session_id, turn=started.turn)
            with _protocol.reporting_unstopped():
                self._retry(
                    lambda: self.stub.Stop(request, timeout=_protocol.GRACE_SECONDS),
                    Patience(BRIEF_SECONDS),
                )

    @contextmanager
    def _find(self, session_id: str, turn: int) -> Iterator[v1.Turn]:
        request = _protocol.wait_request(session_id, turn, timeout=0)
        yield self._retry(lambda: self.stub.Wait(request))

    def _events(
        self, source: AbstractContextManager[_protocol.Source], settles: bool = False
    ) -> Generator[v1.Event, None, None]:
        """The only code that runs for each event. Another layer would show in the benchmark."""
        with source as opened:
            selection = _protocol.Selection(opened, settles)
            request = selection.request
            while True:
                with closing(self._responses(request)) as responses:
                    for response in responses:
                        if response.truncated and request.session_id:  # The feed has no payloads.
                            for event in selection.take(response):
                                yield self._whole_event(request, event)
                        else:
                            yield from selection.take(response)
                        if selection.is_done:
                            return
                        if self._has_settled(selection.question(response)):
                            selection.wind_up(response)
                            break
                    else:
                        return

    def _responses(self, request: v1.EventsRequest) -> Generator[v1.EventsResponse, None, None]:
        backoff = Backoff(self._patience)
        while True:
            call = self.stub.Events(request)
            try:
                for response in call:
                    backoff.note_answer()
                    yield response
                    request.after = response.cursor
                return
            except GrokdError as error:
                time.sleep(backoff.delay_after(error))
            finally:
                call.cancel()
                # An earlier error's traceback would keep it until the interpreter exits, when its
                # destructor can wait for ever for a lock that gRPC's halted thread holds.
                del call

    def _has_settled(self, question: v1.WaitRequest | None) -> bool:
        if question is None:
            return False
        last: v1.Turn = self._retry(partial(self.stub.Wait, question))
        return last.HasField("end_time")

    def _whole_event(self, request: v1.EventsRequest, event: v1.Event) -> v1.Event:
        if event.truncated:
            _protocol.restore(event, self._read(_protocol.event_payload(request, event)))
        return event

    def _whole_turn(self, turn: v1.Turn) -> v1.Turn:
        if turn.truncated:
            turn.result = self._read(_protocol.result_payload(turn)).decode()
            turn.truncated = False
        return turn

    def _read(self, request: v1.ReadPayloadRequest) -> bytes:
        parts = []
        while True:
            part = self._retry(lambda: self.stub.ReadPayload(request))
            parts.append(part.data)
            request.offset += len(part.data)
            if request.offset >= part.total_size:
                return b"".join(parts)

    def _retry(self, call: Callable[[], T], patience: Patience | None = None) -> T:
        backoff = Backoff(patience or self._patience)
        while True:
            try:
                response = call()
            except GrokdError as error:
                time.sleep(backoff.delay_after(error))
            else:
                backoff.note_answer()
                return response
