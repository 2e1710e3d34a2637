import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import api
from harness.client import Client
from harness.model import Model, ModelServer
from harness.paths import MCP_SERVER, REAL_CLI, STAND_IN
from harness.postgres import Postgres
from harness.service import Service

# What touches the store most runs on both databases. GROKD_TEST_POSTGRES=1 moves all to PostgreSQL.
ON_BOTH_DATABASES = {
    "test_activity.py",
    "test_events.py",
    "test_requests.py",
    "test_sessions.py",
    "test_settling.py",
}


def pytest_generate_tests(metafunc):
    if "database" in metafunc.fixturenames and metafunc.definition.path.name in ON_BOTH_DATABASES:
        metafunc.parametrize("database", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def root():
    """A scratch directory whose path, unlike tmp_path's, is short enough for a socket."""
    path = Path(tempfile.mkdtemp(prefix="grokd-")).resolve()
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def work(root):
    """A directory for the agent to work in."""
    (root / "work").mkdir()
    return root / "work"


@pytest.fixture(scope="session")
def model_server():
    server = ModelServer()
    yield server
    strays = server.call("connect/requests")
    server.close()
    assert not strays, "the CLI tried to reach another host"


@pytest.fixture
def model(model_server):
    return Model(model_server)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def database(request):
    """The flags that choose the store."""
    default = "postgres" if os.environ.get("GROKD_TEST_POSTGRES") == "1" else "sqlite"
    if getattr(request, "param", default) == "sqlite":
        return {}
    return {"database": request.getfixturevalue("postgres").new_database()}


@pytest.fixture
def launch(root, database):
    """Starts a service, by default with the stand-in CLI. Keyword arguments are flags."""
    services = []

    def start(environment=None, **flags):
        environment = environment or {"PATH": os.environ["PATH"], "HOME": str(root / "home")}
        flags = {"grok": STAND_IN, **database, **flags}
        services.append(Service(root, environment, **flags).start())
        return services[-1]

    yield start
    for service in services:
        service.close()


@pytest.fixture
def launch_real(launch, model, root, request):
    """Starts a service with the real CLI and the scripted `model`. Its turns are confined, as by
    default, unless the test is marked `full_access`."""
    assert REAL_CLI.exists(), f"{REAL_CLI} is missing; tests/run.sh installs it"
    usual = {"grok": REAL_CLI, "sandbox_read": MCP_SERVER}
    if request.node.get_closest_marker("full_access"):
        usual["default_access"] = "full"
    return lambda **flags: launch(model.environment(root / "home"), **usual | flags)


@pytest.fixture
def service(launch):
    """A service whose CLI runs each prompt as a shell script: see harness/stand_in.sh."""
    return launch()


@pytest.fixture
def real(launch_real):
    return launch_real()


@pytest.fixture(params=["headless", "warm"])
def both_ways(request, monkeypatch):
    """Runs a test twice, the second time with `keep_warm` in its turns. Gives their format."""
    if request.param == "headless":
        return api.LINE_FORMAT_STREAMING_JSON
    call = Client.call

    def call_warm(client, name, fields, future=False):
        more = {"keep_warm": "600s"} if name in ("Run", "Start") else {}
        return call(client, name, more | fields, future)

    monkeypatch.setattr(Client, "call", call_warm)
    return api.LINE_FORMAT_ACP
