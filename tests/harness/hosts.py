"""Services that share a database."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.client import Client
from harness.paths import STAND_IN
from harness.service import Service, eventually


class Hosts:
    """Each has a directory of its own under `root`. They share a home, as with shared storage."""

    def __init__(self, root: Path, url: str) -> None:
        self.root, self.url = root, url
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(root / "home")}
        self.services: list[Service] = []

    def __enter__(self) -> "Hosts":
        return self

    def __exit__(self, *error: object) -> None:
        for service in self.services:
            service.close()

    def add(self, name: str, within: Sequence[str] = (), **flags: Any) -> Service:
        """Keyword arguments are flags. `within` is a command that runs another."""
        (self.root / name).mkdir(exist_ok=True)
        usual = {"grok": STAND_IN, "database": self.url, "host": name, "listen": "127.0.0.1:0"}
        service = Service(self.root / name, self.environment, **usual | flags)
        service.within = within
        self.services.append(service.start())
        return service


def await_down(client: Client, name: str) -> None:
    """Waits until a host's lease has run out."""
    eventually(lambda: not any(h.live for h in client.ListHosts().hosts if h.host == name))
