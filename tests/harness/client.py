"""A client with gRPC's default limits and nothing on top, so that tests see the service bare."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf import json_format

from harness import api

SERVICES = [
    "grokd.v1.ClusterService",
    "grokd.v1.ConsoleService",
    "grokd.v1.GoalService",
    "grokd.v1.GrokService",
    "grokd.v1.JobService",
    "grokd.v1.ScheduleService",
    "grpc.health.v1.Health",
]
DEADLINE_SECONDS = 120


class Client:
    """Has a method for each RPC, which takes the request's fields in their JSON form:

    client.Run(prompt="hello", timeout="2s", access="ACCESS_READ_ONLY")
    """

    def __init__(self, channel: grpc.Channel, token: str | None = None) -> None:
        self.channel = channel
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda **fields: self.call(name, fields)

    def call(self, name: str, fields: dict[str, Any], future: bool = False) -> Any:
        """With `future`, a unary call returns at once, and can be cancelled."""
        services = (api.POOL.FindServiceByName(service) for service in SERVICES)
        method = next(s.methods_by_name[name] for s in services if name in s.methods_by_name)
        request = json_format.ParseDict(fields, api.message(method.input_type.full_name)())
        bind = self.channel.unary_stream if method.server_streaming else self.channel.unary_unary
        stub = bind(
            f"/{method.containing_service.full_name}/{name}",
            request_serializer=type(request).SerializeToString,
            response_deserializer=api.message(method.output_type.full_name).FromString,
        )
        invoke = stub.future if future else stub
        return invoke(request, timeout=DEADLINE_SECONDS, metadata=self.metadata)

    def follow(self, session_id: str, **fields: Any) -> Iterator[Any]:
        """The events of one Events call, as they come."""
        stream = self.Events(session_id=session_id, **fields)
        try:
            for response in stream:
                yield from response.events
        finally:
            stream.cancel()

    def events(self, session_id: str, kind: str | None = None, **fields: Any) -> list[Any]:
        """All events of one Events call or, with `kind`, the bodies of that kind."""
        events = list(self.follow(session_id, **fields))
        return [getattr(e, kind) for e in events if e.HasField(kind)] if kind else events

    def ranges(self, **payload: Any) -> Iterator[bytes]:
        """A whole payload, as ReadPayload gives it."""
        offset, size = 0, None
        while offset != size:
            part = self.ReadPayload(offset=offset, **payload)
            data, size = part.data, part.total_size
            offset += len(data)
            yield data

    def await_event(self, session_id: str, kind: str, **fields: Any) -> Any:
        """The first event of a kind."""
        return next(e for e in self.follow(session_id, **fields) if e.HasField(kind))


def error_info(error: grpc.RpcError) -> Any:
    """The google.rpc.ErrorInfo of a failed call."""
    details = dict(error.trailing_metadata())["grpc-status-details-bin"]
    status = api.message("google.rpc.Status").FromString(details)
    return api.message("google.rpc.ErrorInfo").FromString(status.details[0].value)


@contextmanager
def refused(code: grpc.StatusCode, *words: str, reason: str | None = None) -> Iterator[None]:
    """Expects a call to fail with `code`, an ErrorInfo, and `words` in its message."""
    try:
        yield
    except grpc.RpcError as error:
        assert error.code() == code, f"{error.code()}: {error.details()}"
        assert error_info(error).domain == "grokd"
        assert reason in (None, error_info(error).reason), error_info(error)
        for word in words:
            assert word in error.details(), error.details()
    else:
        raise AssertionError(f"the call succeeded, and should have been {code}")


def is_expired(service: Client, log: str, cursor: int) -> bool:
    stream = service.Events(session_id=log, after=cursor, until="UNTIL_NOW")
    try:
        list(stream)
    except grpc.RpcError as error:
        return error.code() == grpc.StatusCode.OUT_OF_RANGE
    return False
