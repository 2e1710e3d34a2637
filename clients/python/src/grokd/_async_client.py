"""The asyncio client."""

import asyncio
import copy
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, nullcontext
from functools import partial
from typing import Self, TypeVar

from grokd import _protocol, v1
from grokd._channel import open_async_channel
from grokd._retry import BRIEF_SECONDS, Backoff, Patience
from grokd._settings import Settings, resolve
from grokd.errors import GrokdError

T = TypeVar("T")
Approver = Callable[[v1.Approval], Awaitable["v1.Decision.ValueType"]]


class AsyncClient:
    """Client, for asyncio. Make and use it within one event loop."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self.channel = open_async_channel(resolve(settings))
        self.stub = v1.GrokServiceStub(self.channel)
        self._patience = Patience(settings.retry_seconds)
        self._owned: dict[object, v1.StartResponse] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Stops the turns that `run` and `stream` have not seen to the end, and disconnects."""
        for key in list(self._owned):
            await self._abandon(key)
        self._patience.give_up()
        await self.channel.close()

    async def run(
        self, request: str | v1.RunRequest, on_approval: Approver | None = None
    ) -> v1.Turn:
        """Runs a turn to its end, or until `yield_after`. Cancelling stops the turn.

        Unless the request has `detach_jobs`, it goes on through the wake-ups that the turn's jobs
        cause, and returns the last of them.

        With `on_approval`, which decides on each tool call that needs it, it runs to its end.
        """
        if on_approval:
            return await self._run_asking(request, on_approval)
        async with self._own(request) as started:
            timeout, settled = _protocol.yield_after(request), _protocol.settles(request)
            return await self.wait(started.session_id, started.turn, timeout, settled=settled)

    def stream(self, request: str | v1.RunRequest) -> AsyncGenerator[v1.Event, None]:
        """Runs a turn and yields its events and those of its wake-ups.

        Leaving early stops the turn: at once under `contextlib.aclosing`, and otherwise when the
        iterator is collected or the client is closed.
        """
        return self._events(self._own(request), _protocol.settles(request))

    async def start(self, request: str | v1.RunRequest) -> v1.StartResponse:
        """Starts a turn that goes on whatever becomes of the caller."""
        prepared = _protocol.start_request(request)
        return await self._retry(lambda: self.stub.Start(prepared))

    async def wait(
        self, session_id: str, turn: int = 0, timeout: float | None = None, *, settled: bool = False
    ) -> v1.Turn:
        """A turn, by default the newest, when it has ended or after `timeout` seconds.

        With `settled` it goes on through the wake-ups that the turn's jobs cause, as `run` does.
        """
        request = _protocol.wait_request(session_id, turn, timeout, settled)
        return await self._whole_turn(await self._retry(lambda: self.stub.Wait(request)))

    def follow(self, session_id: str, turn: int = 0) -> AsyncGenerator[v1.Event, None]:
        """Yields all events of a turn, by default the newest. It never stops the turn."""
        return self._events(self._find(session_id, turn))

    def events(self, request: str | v1.EventsRequest) -> AsyncGenerator[v1.Event, None]:
        """Yields the events of a session, or of the feed, with no gap and no repeat."""
        return self._events(nullcontext(_protocol.events_request(request)))

    async def sessions(
        self, request: v1.ListSessionsRequest | None = None
    ) -> AsyncIterator[v1.Session]:
        """Yields the sessions of every page, newest first."""
        query = copy.copy(request or v1.ListSessionsRequest())
        while True:
            page = await self._retry(lambda: self.stub.ListSessions(query))
            for session in page.sessions:
                yield session
            if not page.next_page_token:
                return
            query.page_token = page.next_page_token

    async def turns(self, request: str | v1.ListTurnsRequest) -> AsyncIterator[v1.Turn]:
        """Yields a session's turns from every page, oldest first."""
        query = _protocol.turns_request(request)
        while True:
            page = await self._retry(lambda: self.stub.ListTurns(query))
            for turn in page.turns:
                yield await self._whole_turn(turn)
            if not page.next_page_token:
                return
            query.page_token = page.next_page_token

    async def _run_asking(self, request: str | v1.RunRequest, on_approval: Approver) -> v1.Turn:
        settles = _protocol.settles(request)
        async with self._own(_protocol.asking(request)) as started:
            async with aclosing(self._events(nullcontext(started), settles)) as events:
                async for event in events:
                    if event.HasField("approval_requested"):
                        asked = event.approval_requested
                        answer = _protocol.approve_request(started, asked, await on_approval(asked))
                        with _protocol.unless_answered():
                            await self._retry(partial(self.stub.Approve, answer))
            return await self.wait(started.session_id, started.turn, settled=settles)

    @asynccontextmanager
    async def _own(self, request: str | v1.RunRequest) -> AsyncIterator[v1.StartResponse]:
        """Starts a turn, and stops it if the caller leaves the block."""
        prepared = _protocol.start_request(request)
        key = object()

        async def start() -> v1.StartResponse:
            call = asyncio.ensure_future(self.stub.Start(prepared))
            try:
                return await asyncio.shield(call)
            except asyncio.CancelledError:
                # Only the answer says which turn to stop.
                with _protocol.reporting_unstopped():
                    self._owned[key] = await asyncio.wait_for(call, _protocol.GRACE_SECONDS)
                raise

        try:
            self._owned[key] = await self._retry(start)
            yield self._owned[key]
        except GrokdError:
            raise
        except BaseException:
            await self._abandon(key)
            raise
        finally:
            self._owned.pop(key, None)

    async def _abandon(self, key: object) -> None:
        if started := self._owned.pop(key, None):
            request = v1.StopRequest(session_id=started.session_id, turn=started.turn)
            with _protocol.reporting_unstopped():
                await self._retry(
                    lambda: self.stub.Stop(request, timeout=_protocol.GRACE_SECONDS),
                    Patience(BRIEF_SECONDS),
                )

    @asynccontextmanager
    async def _find(self, session_id: str, turn: int) -> AsyncIterator[v1.Turn]:
        request = _protocol.wait_request(session_id, turn, timeout=0)
        yield await self._retry(lambda: self.stub.Wait(request))

    async def _events(
        self, source: AbstractAsyncContextManager[_protocol.Source], settles: bool = False
    ) -> AsyncGenerator[v1.Event, None]:
        """The only code that runs for each event. Another layer would show in the benchmark."""
        async with source as opened:
            selection = _protocol.Selection(opened, settles)
            request = selection.request
            while True:
                async with aclosing(self._responses(request)) as responses:
                    async for response in responses:
                        if response.truncated and request.session_id:  # The feed has no payloads.
                            for event in selection.take(response):
                                yield await self._whole_event(request, event)
                        else:
                            for event in selection.take(response):
                                yield event
                        if selection.is_done:
                            return
                        if await self._has_settled(selection.question(response)):
                            selection.wind_up(response)
                            break
                    else:
                        return

    async def _responses(
        self, request: v1.EventsRequest
    ) -> AsyncGenerator[v1.EventsResponse, None]:
        backoff = Backoff(self._patience)
        while True:
            call = self.stub.Events(request)
            try:
                async for response in call:
                    backoff.note_answer()
                    yield response
                    request.after = response.cursor
                return
            except GrokdError as error:
                await asyncio.sleep(backoff.delay_after(error))
            finally:
                call.cancel()

    async def _has_settled(self, question: v1.WaitRequest | None) -> bool:
        if question is None:
            return False
        last: v1.Turn = await self._retry(partial(self.stub.Wait, question))
        return last.HasField("end_time")

    async def _whole_event(self, request: v1.EventsRequest, event: v1.Event) -> v1.Event:
        if event.truncated:
            _protocol.restore(event, await self._read(_protocol.event_payload(request, event)))
        return event

    async def _whole_turn(self, turn: v1.Turn) -> v1.Turn:
        if turn.truncated:
            turn.result = (await self._read(_protocol.result_payload(turn))).decode()
            turn.truncated = False
        return turn

    async def _read(self, request: v1.ReadPayloadRequest) -> bytes:
        parts = []
        while True:
            part = await self._retry(lambda: self.stub.ReadPayload(request))
            parts.append(part.data)
            request.offset += len(part.data)
            if request.offset >= part.total_size:
                return b"".join(parts)

    async def _retry(self, call: Callable[[], Awaitable[T]], patience: Patience | None = None) -> T:
        backoff = Backoff(patience or self._patience)
        while True:
            try:
                response = await call()
            except GrokdError as error:
                await asyncio.sleep(backoff.delay_after(error))
            else:
                backoff.note_answer()
                return response
