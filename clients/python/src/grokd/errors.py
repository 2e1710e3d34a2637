"""What a failed call raises. A turn that fails is not one: look at its `state`."""

from collections.abc import Mapping

import grpc
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]


class GrokdError(Exception):
    """A failed call. The common codes have a subclass each.

    `reason` is the service's name for the error, such as "SESSION_BUSY", and is empty if the error
    came from the connection. `metadata` has facts to act on, such as the "field" at fault.
    """

    def __init__(
        self,
        code: grpc.StatusCode,
        message: str,
        reason: str = "",
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(code, message, reason)
        self.code = code
        self.message = message
        self.reason = reason
        self.metadata = dict(metadata or {})

    def __str__(self) -> str:
        return f"{self.reason or self.code.name}: {self.message}"


class InvalidArgumentError(GrokdError):
    """A field of the request, or a setting of the client, is wrong."""


class NotFoundError(GrokdError):
    """There is no such session, turn or other resource."""


class AbortedError(GrokdError):
    """The session is busy."""


class AlreadyExistsError(GrokdError):
    """An id is taken, or a `request_id` was used for another request."""


class FailedPreconditionError(GrokdError):
    """The session or the service is in no state to do this."""


class OutOfRangeError(GrokdError):
    """A cursor is in the future, or has expired."""


class ResourceExhaustedError(GrokdError):
    """The queue is full, the request is too large, or the service stayed overloaded."""


class DeadlineExceededError(GrokdError):
    """The call's deadline has passed, or the turn's `timeout` has while its jobs ran."""


class UnavailableError(GrokdError):
    """The service is draining or cannot be reached."""


class UnauthenticatedError(GrokdError):
    """The token or certificate is missing or wrong."""


class PermissionDeniedError(GrokdError):
    """The caller may not do this."""


_CLASSES = {
    grpc.StatusCode.INVALID_ARGUMENT: InvalidArgumentError,
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.ABORTED: AbortedError,
    grpc.StatusCode.ALREADY_EXISTS: AlreadyExistsError,
    grpc.StatusCode.FAILED_PRECONDITION: FailedPreconditionError,
    grpc.StatusCode.OUT_OF_RANGE: OutOfRangeError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: ResourceExhaustedError,
    grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineExceededError,
    grpc.StatusCode.UNAVAILABLE: UnavailableError,
    grpc.StatusCode.UNAUTHENTICATED: UnauthenticatedError,
    grpc.StatusCode.PERMISSION_DENIED: PermissionDeniedError,
}


def from_rpc_error(error: grpc.RpcError) -> GrokdError:
    """The typed form of an error from gRPC."""
    info = error_details_pb2.ErrorInfo()
    for key, value in error.trailing_metadata() or ():  # type: ignore[misc]
        if key == "grpc-status-details-bin":  # type: ignore[has-type]
            for detail in status_pb2.Status.FromString(value).details:  # type: ignore[has-type]
                detail.Unpack(info)
    error_class = _CLASSES.get(error.code(), GrokdError)
    return error_class(error.code(), error.details() or "", info.reason, info.metadata)
