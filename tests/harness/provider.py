"""A provider of models: a front for the scripted model that has accounts, and notes each call."""

import http.client
import json
import ssl
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from harness.internet import Server
from harness.model import Model


@dataclass
class Call:
    method: str
    path: str
    headers: Message

    @property
    def credential(self) -> str:
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


class Provider(Server):
    """Serves a script at /ANY/v1. It also issues sign-ins, whose refresh tokens work once."""

    request_queue_size = 256

    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.model = model
        self.port = self.server_address[1]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.calls: list[Call] = []
        self.catalog: list[dict[str, Any]] | None = None  # In place of the scripted model's.
        self.rejected: set[str] = set()
        self.refreshes: list[str] = []  # The refresh tokens that it has been sent.
        self.lock = threading.Lock()

    def environment(self, home: Path) -> dict[str, str]:
        """Points all of the CLI's endpoints here."""
        behind = f"http://127.0.0.1:{self.model.server.port}/{self.model.name}"
        usual = self.model.environment(home).items()
        return {name: value.replace(behind, f"{self.origin}/xai") for name, value in usual}

    def use_tls(self, certificate: Path, key: Path) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)

    def sign_in(self, file: Path, lifetime: timedelta) -> None:
        """Writes what `grok login` would."""
        now, issuer = datetime.now(UTC), f"{self.origin}/xai/v1"
        entry = {
            "key": "access-SECRET-0",
            "refresh_token": "refresh-SECRET-0",
            "id_token": "identity-SECRET",
            "auth_mode": "oidc",
            "create_time": (now - timedelta(hours=1)).isoformat(),
            "expires_at": (now + lifetime).isoformat(),
            "user_id": "ada",
            "oidc_issuer": issuer,
            "oidc_client_id": "offline",
        }
        file.write_text(json.dumps({f"{issuer}::offline": entry}))

    def refresh(self, token: str) -> tuple[int, dict[str, Any]]:
        with self.lock:
            is_spent = token in self.refreshes
            self.refreshes.append(token)
            serial = len(self.refreshes)
        time.sleep(0.3)  # Long enough for turns to meet.
        if is_spent:
            return 400, {"error": "invalid_grant"}
        tokens = {f"{kind}_token": f"{kind}-SECRET-{serial}" for kind in ("access", "refresh")}
        return 200, tokens | {"expires_in": 7200}

    def inferences(self) -> list[Call]:
        """Less those for a session's title, which go to the Responses API."""
        return [call for call in self.calls if "/chat/completions" in call.path]


class Handler(BaseHTTPRequestHandler):
    server: Provider

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def reply(self, status: int, value: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def do_POST(self) -> None:
        provider, call = self.server, Call(self.command, self.path, self.headers)
        provider.calls.append(call)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("/v1")[2].partition("?")[0]
        if path == "/.well-known/openid-configuration":
            url = f"{provider.origin}/xai/v1/token"
            self.reply(200, {"authorization_endpoint": url, "token_endpoint": url})
        elif path == "/token":
            self.reply(*provider.refresh(parse_qs(body.decode())["refresh_token"][0]))
        elif call.credential in provider.rejected:
            self.reply(401, {"error": "that credential is not valid"})
        elif path == "/models" and provider.catalog is not None:
            self.reply(200, {"data": provider.catalog})
        elif path == "/settings":
            self.reply(200, {"allow_access": True})
        else:
            self.relay(f"/{provider.model.name}/v1{path}", body)

    do_GET = do_POST

    def relay(self, path: str, body: bytes) -> None:
        model = http.client.HTTPConnection("127.0.0.1", self.server.model.server.port)
        try:
            model.request(self.command, path, body, dict(self.headers))
            response = model.getresponse()
            self.send_response(response.status)
            self.send_header("Content-Type", response.getheader("Content-Type", ""))
            self.end_headers()
            while piece := response.read1():
                self.wfile.write(piece)
        finally:
            model.close()
