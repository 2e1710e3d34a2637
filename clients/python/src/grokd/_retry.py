"""When to call again."""

import random

import grpc

from grokd.errors import GrokdError

# A service that has never answered is more likely absent than restarting. This is also how long
# a cancelled caller is kept waiting for one.
BRIEF_SECONDS = 2.0
_FIRST_DELAY_SECONDS = 0.05
_MAX_DELAY_SECONDS = 1.0
# gRPC itself cancels a call that arrives just as the service shuts down.
_PASSING = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


class Patience:
    """How long a client waits for its service."""

    def __init__(self, seconds: float) -> None:
        self.seconds = min(seconds, BRIEF_SECONDS)
        self._once_answered = seconds

    def note_answer(self) -> None:
        self.seconds = self._once_answered

    def give_up(self) -> None:
        self.seconds = self._once_answered = 0


class Backoff:
    """The pauses between the attempts of one call."""

    def __init__(self, patience: Patience) -> None:
        self._patience = patience
        self._waited = 0.0

    def note_answer(self) -> None:
        self._patience.note_answer()
        self._waited = 0.0

    def delay_after(self, error: GrokdError) -> float:
        """The seconds to pause for. Raises `error` if it is final, or patience has run out."""
        # The service refuses such a request before it does anything with it.
        is_overloaded = error.reason == "OVERLOADED"
        if is_overloaded:
            self._patience.note_answer()
        may_pass = is_overloaded or error.code in _PASSING
        if not may_pass or self._waited >= self._patience.seconds:
            raise error
        delay = min(max(self._waited, _FIRST_DELAY_SECONDS), _MAX_DELAY_SECONDS)
        delay *= random.uniform(0.5, 1)
        self._waited += delay
        return delay
