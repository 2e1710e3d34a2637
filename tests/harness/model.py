"""The scripted model, and the environment that points the real CLI at it and nowhere else."""

import json
import os
import subprocess
import sys
import urllib.request
import uuid
from pathlib import Path
from typing import Any

from harness.paths import DEMO

# It is served as xAI's models are, through the Responses API. The default uses chat completions.
RESPONSES_MODEL = "scripted-responses"


class ModelServer:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, DEMO / "scripted_model.py"], stdout=subprocess.PIPE
        )
        assert self.process.stdout
        self.port = int(self.process.stdout.readline())

    def call(self, path: str, body: Any = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}/{path}", data) as response:
            return json.load(response)

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


class Model:
    """One script on a ModelServer. Until it is given steps, it answers "ok"."""

    def __init__(self, server: ModelServer) -> None:
        self.server = server
        self.name = uuid.uuid4().hex

    def script(self, *steps: dict[str, Any], routes: dict[str, Any] | None = None) -> None:
        """Also forgets the requests so far. scripted_model.py describes steps and routes."""
        self.server.call(f"{self.name}/script", {"steps": steps, "routes": routes or {}})

    def add_route(self, needle: str, *steps: dict[str, Any]) -> None:
        """To the script. It comes before the routes so far."""
        self.server.call(f"{self.name}/routes", {needle: steps})

    def calls(self) -> list[Any]:
        """The model calls that the CLI has made, less those that ask for a session's title."""
        return [
            call
            for call in self.server.call(f"{self.name}/requests")
            if call["path"].endswith(("/chat/completions", "/responses"))
            and not asks_for_title(call["body"])
        ]

    def requests(self) -> list[Any]:
        """The bodies of those calls."""
        return [call["body"] for call in self.calls()]

    def authorizations(self) -> set[str | None]:
        """The Authorization headers of every POST that the CLI has made."""
        return {call["authorization"] for call in self.server.call(f"{self.name}/requests")}

    def heard(self) -> str:
        """The text of all messages in the latest model call."""
        body = self.requests()[-1]
        return "\n".join(text_of(message) for message in body.get("messages") or body["input"])

    def environment(self, home: Path) -> dict[str, str]:
        script = '. "$0" "$@" && env -0'
        output = subprocess.check_output(
            ["bash", "-c", script, DEMO / "offline_env.sh", str(self.server.port), self.name, home],
            env={"PATH": os.environ["PATH"]},
            text=True,
        )
        return dict(entry.split("=", 1) for entry in output.split("\0") if entry)


def asks_for_title(body: dict[str, Any]) -> bool:
    return "session_title" in json.dumps(body.get("tool_choice", ""))


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or message.get("output") or ""
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


def tool(name: str, **arguments: Any) -> dict[str, Any]:
    """A step in which the model calls a tool."""
    return {"calls": [[name, arguments]]}


def shell(command: str, **arguments: Any) -> dict[str, Any]:
    """A step in which the model runs a shell command."""
    return tool("run_terminal_command", command=command, description="Run a command", **arguments)


def answer(text: str) -> dict[str, Any]:
    return {"text": [text]}
