"""Which credential the real CLI gives the model, when it has a sign-in as well as a key."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.agent import succeeded
from harness.paths import REAL_CLI

pytestmark = pytest.mark.usefixtures("both_ways")

SIGN_IN = {
    "key": "personal-token",
    "auth_mode": "oidc",
    "create_time": "2026-01-01T00:00:00Z",
    "expires_at": "2099-01-01T00:00:00Z",
    "user_id": "ada",
}


class Relay(ThreadingHTTPServer):
    """Passes calls on to the scripted model, and notes the credentials that they have."""

    def __init__(self, model_port):
        super().__init__(("127.0.0.1", 0), RelayHandler)
        self.model_port = model_port
        self.credentials = set()


class RelayHandler(BaseHTTPRequestHandler):
    def relay(self):
        if credential := self.headers["Authorization"]:
            self.server.credentials.add(credential.removeprefix("Bearer "))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        model = http.client.HTTPConnection("127.0.0.1", self.server.model_port)
        model.request(self.command, self.path, body, dict(self.headers))
        response = model.getresponse()
        self.send_response(response.status)
        self.send_header("Content-Type", response.getheader("Content-Type", ""))
        self.end_headers()
        self.wfile.write(response.read())
        model.close()

    do_GET = do_POST = relay

    def log_message(self, *arguments):
        pass


@pytest.fixture(params=["full", "workspace"])
def access(request):
    return request.param


@pytest.fixture
def relay(model_server):
    with Relay(model_server.port) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def environment(model, relay, root):
    """The CLI's, with its calls going through `relay`, and a sign-in on disk."""
    direct, relayed = f":{relay.model_port}/", f":{relay.server_port}/"
    variables = {k: v.replace(direct, relayed) for k, v in model.environment(root / "home").items()}
    scope = f"{variables['GROK_OAUTH2_ISSUER']}::{variables['GROK_OAUTH2_CLIENT_ID']}"
    (root / "home/.grok/auth.json").write_text(json.dumps({scope: SIGN_IN}))
    (root / "key").write_text("named-key\n")
    return variables


def test_with_no_key_file_the_cli_uses_its_sign_in(launch, access, environment, relay):
    succeeded(launch(environment, grok=REAL_CLI, default_access=access).Run(prompt="Hello"))

    assert "personal-token" in relay.credentials


# A warm CLI that has rules gets a home of its own.
@pytest.mark.parametrize("fields", [{}, {"deny": ["Bash(rm *)"]}], ids=str)
def test_a_key_file_wins_over_a_sign_in_and_leaves_it(
    launch, access, environment, relay, root, fields
):
    saved = (root / "home/.grok/auth.json").read_text()
    service = launch(environment, grok=REAL_CLI, default_access=access, api_key_file=root / "key")

    succeeded(service.Run(prompt="Hello", session_id="s", **fields))
    service.ForkSession(session_id="s")
    service.DeleteSession(session_id="s")

    assert relay.credentials == {"named-key"}
    assert (root / "home/.grok/auth.json").read_text() == saved


@pytest.mark.parametrize("source", ["GROK_AUTH", "GROK_AUTH_PATH", "command", "config"])
def test_a_key_file_wins_over_other_sources_of_a_sign_in(
    launch, access, environment, relay, root, source
):
    command = "echo personal-token"
    environment |= {
        "GROK_AUTH": {source: json.dumps(SIGN_IN)},
        "GROK_AUTH_PATH": {source: str(root / "home/.grok/auth.json")},
        "command": {"GROK_AUTH_PROVIDER_COMMAND": command},
        "config": {},
    }[source]
    if source == "config":
        (root / "home/.grok/config.toml").write_text(f'[auth]\nauth_provider_command = "{command}"')
    service = launch(environment, grok=REAL_CLI, default_access=access, api_key_file=root / "key")

    for _ in range(2):
        succeeded(service.Run(prompt="Hello"))

    assert relay.credentials == {"named-key"}
