"""The conformance suite: what any sandbox must allow and prevent, on each back end."""

import pytest

from harness.machine import Machine
from harness.paths import REAL_CLI


@pytest.fixture(params=["bubblewrap", "landlock"])
def machine(request):
    with Machine(request.param) as machine:
        yield machine


@pytest.fixture
def start_real(machine, model):
    """Starts the machine's service with the real CLI. The argument is more variables."""
    machine.internet.bring_in(model.server.port)
    return lambda **more: machine.start(model.environment(machine.home) | more, grok=REAL_CLI)


@pytest.fixture
def real(start_real):
    return start_real()
