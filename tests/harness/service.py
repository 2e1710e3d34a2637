"""A real grokd process."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import grpc

from harness.client import Client
from harness.paths import GROKD, NPM_LAUNCHER, REAL_CLI

T = TypeVar("T")

SANITIZER_SETTINGS = ("ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS")


def eventually(condition: Callable[[], T], seconds: float = 30) -> T:
    """Waits until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition did not come to hold"
        time.sleep(0.005)
    return result


def refusal_to_start(root: Path, **flags: Any) -> str:
    """What grokd says when it cannot start with `flags`."""
    service = Service(root, {"PATH": os.environ["PATH"], "HOME": str(root / "home")}, **flags)
    run = subprocess.run(
        service.command(), env=service.environment, capture_output=True, text=True, timeout=60
    )
    assert run.returncode == 1, run.stderr
    return run.stderr


class Service(Client):
    """grokd with its state under `directory`, and a client on its socket.

    Keyword arguments are flags. They and `environment` can be changed before `restart`.
    """

    # A command that becomes another, such as in a network namespace.
    within: Sequence[str] = ()

    def __init__(self, directory: Path, environment: dict[str, str], **flags: Any) -> None:
        self.data_dir = directory / "data"
        self.log_file = directory / "grokd.log"
        self.socket = f"unix://{self.data_dir}/grokd.sock"
        self.environment = environment | {
            name: os.environ[name] for name in SANITIZER_SETTINGS if name in os.environ
        }
        if self.environment.keys() & SANITIZER_SETTINGS:
            self.environment["GROKD_PASS_ENV"] = ",".join(SANITIZER_SETTINGS)
        # So that stopping it leaves no turn running.
        ends_turns = {"on_shutdown": "drain", "drain_timeout": "0"}
        usual = {"data_dir": self.data_dir, "listen": ""}
        # A stand-in for the CLI works with the test's files, wherever they are.
        if flags.get("grok") not in (REAL_CLI, NPM_LAUNCHER):
            usual["default_access"] = "full"
        usual["sandbox"] = os.environ.get("GROKD_TEST_SANDBOX")
        self.flags = {**usual, **ends_turns, **flags}

    def command(self, **flags: Any) -> list[str]:
        given = [f"--{n}={value}" for n, value in (self.flags | flags).items() if value is not None]
        return [*self.within, str(GROKD), *given]

    def start(self) -> "Service":
        starts = len(self.log("listening"))
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(self.command(), env=self.environment, stderr=log)
        eventually(lambda: len(self.log("listening")) > starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log_file.read_text()
        self.address = self.log("listening")[-1]["address"]
        self.http = self.log("listening")[-1]["http"]
        # A pool of its own, or the channel would inherit the last one's back-off.
        options = [("grpc.use_local_subchannel_pool", 1)]
        Client.__init__(self, grpc.insecure_channel(self.socket, options))
        return self

    def stop(self) -> None:
        """Shuts it down, and checks that it did so cleanly."""
        self.process.terminate()
        self.channel.close()
        assert self.process.wait(60) in (0, -signal.SIGKILL), self.log_file.read_text()[-8000:]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def interrupt(self) -> None:
        """Presses Ctrl-C, which ends its turns."""
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 0, self.log_file.read_text()[-8000:]

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """Stops it for good, and ends the turns that it has left for a next service."""
        self.stop()
        for control in self.data_dir.glob("relays/*/control"):
            with (
                suppress(OSError),
                open(os.open(control, os.O_WRONLY | os.O_NONBLOCK), "w") as fifo,
            ):
                fifo.write("x")

    def over_tcp(self, token: str | None = None, tls: Any = None) -> Client:
        """A client on the TCP port. `tls` is gRPC's channel credentials."""
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        if tls is None:
            return Client(grpc.insecure_channel(self.address, options), token)
        return Client(grpc.secure_channel(self.address, tls, options), token)

    def as_agent(self, token: str) -> Client:
        """A client on the agents' socket."""
        return Client(grpc.insecure_channel(f"unix://{self.data_dir}/agent.sock"), token)

    def token(self) -> str:
        return (self.data_dir / "token").read_text().strip()

    def log(self, event: str) -> list[dict[str, Any]]:
        """The log's entries for an event, across restarts."""
        text = self.log_file.read_text(errors="replace") if self.log_file.exists() else ""
        mark = f'"event":"{event}"'
        return [json.loads(line) for line in text.split("\n")[:-1] if mark in line]
