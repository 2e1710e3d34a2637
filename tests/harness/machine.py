"""A machine that is laid out as a user's is, with either back end of the sandbox.

The service is not root, and its HOME and the checkout are outside /tmp. It is not told which back
end to use: for Landlock, it is kept from making namespaces.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness import api
from harness.agent import succeeded
from harness.internet import PUBLIC, Internet
from harness.paths import STAND_IN
from harness.service import Service

WORKSPACE, READ_ONLY = "ACCESS_WORKSPACE", "ACCESS_READ_ONLY"
UNDONE, BLOCKED = api.NOTICE_KIND_GIT_CHANGE_UNDONE, api.NOTICE_KIND_SANDBOX_BLOCKED
IS_ROOT = os.geteuid() == 0
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if IS_ROOT else []

# In a mount namespace of the service's own: system files as Debian with systemd-resolved has them,
# and root's Rust toolchain as the user's.
LAY_OUT = f"""
mount -t tmpfs tmpfs /run
mkdir -p /run/resolve /run/etc/upper /run/etc/work
mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work /etc
echo 'nameserver {PUBLIC}' > /run/resolve/stub.conf
ln -sf ../run/resolve/stub.conf /etc/resolv.conf
sed -i "s|^nobody:.*|ada:x:65534:65534:Ada:$HOME:/bin/bash|" /etc/passwd
mkdir -p /etc/ssh/ssh_config.d
echo 'ConnectTimeout 77' > /etc/ssh/ssh_config.d/50-test.conf
for name in .rustup .cargo/bin; do
  if [ -d "$0/$name" ]; then mount --bind -r "$0/$name" "$HOME/$name"; fi
done
exec "$@"
"""


def without_namespaces(*other_calls: str) -> list[str]:
    """A command that runs another as Docker would, and with `other_calls` forbidden too."""
    script = Path(__file__).with_name("no_namespaces.py")
    return [sys.executable, "-IS", str(script), ",".join(other_calls)]


class Machine(ExitStack):
    """A user with a home and a checkout, and that user's service, in a network of their own."""

    def __init__(self, backend: str) -> None:
        super().__init__()
        self.backend = backend
        parent = "/var/lib" if IS_ROOT else Path.home()
        self.root = Path(tempfile.mkdtemp(prefix="grokd-", dir=parent)).resolve()
        self.callback(shutil.rmtree, self.root)
        self.callback(lambda: subprocess.run(["chmod", "-R", "u+rwX", self.root], check=True))
        self.home, self.work = self.root / "home", self.root / "home/project"
        self.service: Service | None = None
        self.internet = self.enter_context(Internet(self.root))
        for name in ("project", ".rustup", ".cargo/bin", ".ssh", ".grok"):
            (self.home / name).mkdir(parents=True)
        go = Path(shutil.which("go") or "/usr/bin/go").parent
        path = f"{self.home}/.cargo/bin:{self.home}/.local/bin:{go}:/usr/local/bin:/usr/bin:/bin"
        self.environment = {"PATH": path, "HOME": str(self.home), "DB_PASSWORD": "s3cret"}
        if IS_ROOT:
            subprocess.run(["chown", "-R", "65534:65534", self.root], check=True)
        self.sh("""
            git config --global user.name Ada; git config --global user.email ada@example.com
            git config --global http.extraHeader s3cret; echo s3cret > ~/.ssh/key
            git init -qb main; echo one > file; git add .; git commit -qm one
        """)

    def sh(self, script: str, cwd: Path | None = None) -> str:
        """Runs a script as the user, outside any sandbox."""
        command = [*NOBODY, "bash", "-ec", script]
        return subprocess.check_output(
            command, cwd=cwd or self.work, env=self.environment, text=True
        )

    def as_user(self, container: list[str]) -> list[str]:
        """A command that runs another as the user, with the machine's system files."""
        lay_out = ["unshare", "-m", "sh", "-ec", LAY_OUT, str(Path.home())] if IS_ROOT else []
        return [*lay_out, *container, *NOBODY]

    def spawn(self, *command: str, within: list[str] | None = None) -> "subprocess.Popen[str]":
        """Starts a program as the user, by default on the service's host, until the test ends."""
        process = subprocess.Popen(
            [*(within or self.internet.within), *self.as_user([]), *command],
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.callback(process.communicate)
        self.callback(process.kill)
        return process

    def start(self, environment: dict[str, str] | None = None, **flags: Any) -> Service:
        environment = (environment or {}) | self.environment
        self.service = Service(
            self.root, environment, **{"grok": STAND_IN, "sandbox": None, **flags}
        )
        container = without_namespaces() if self.backend == "landlock" else []
        self.service.within = [*self.internet.within, *self.as_user(container)]
        self.service.start()
        self.callback(self.service.close)
        assert self.service.log("sandbox")[0]["backend"] == self.backend
        return self.service

    def turn(
        self, script: str, cwd: Path | None = None, session_id: str = "s", **fields: Any
    ) -> None:
        """Runs a script as a confined agent. It must succeed."""
        prompt = f"bash -exc {shlex.quote(script)} >&2 && end"
        service = self.service or self.start()
        fields |= {"session_id": session_id, "cwd": str(cwd or self.work), "access": WORKSPACE}
        succeeded(service.Run(prompt=prompt, **fields))

    def notices(self, kind: int, session_id: str = "s") -> list[str]:
        assert self.service
        events = self.service.events(session_id, "notice", until="UNTIL_NOW")
        return [notice.message for notice in events if notice.kind == kind]
