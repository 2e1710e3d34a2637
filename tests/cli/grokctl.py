"""Runs grokctl, with pipes or on a terminal."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
from pathlib import Path
from typing import Any

from harness.paths import BUILD

GROKCTL = BUILD / "grokctl"
PATIENCE_SECONDS = 60
COLOR = re.compile("\x1b\\[\\d+m")


def emit(kind: str, /, **fields: Any) -> str:
    """A command for the stand-in CLI that writes one line."""
    line = json.dumps({"type": kind, **fields}).replace("'", "\\u0027")
    return f"printf '%s\\n' '{line}'; "


class Terminal:
    """A program on a pseudo-terminal of its own."""

    def __init__(self, command: list[Any], columns: int, **options: Any) -> None:
        self.fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command], stdin=theirs, stdout=theirs, stderr=theirs, **options
        )
        os.close(theirs)
        self.received = b""

    @property
    def raw(self) -> str:
        return self.received.decode(errors="replace")

    @property
    def lines(self) -> list[str]:
        """What is on the screen, once carriage returns have done their work."""
        lines = []
        for line in COLOR.sub("", self.raw).split("\n"):
            shown = ""
            for part in line.split("\r"):
                shown = part + shown[len(part) :]
            lines.append(shown.rstrip())
        return lines

    @property
    def screen(self) -> str:
        return "\n".join(self.lines)

    def type(self, keys: str) -> None:
        os.write(self.fd, keys.encode())

    def await_text(self, pattern: str) -> None:
        while not re.search(pattern, self.screen):
            assert self.read(), f"it ended without showing {pattern}:\n{self.screen}"

    def finish(self) -> int:
        while self.read():
            pass
        return self.process.wait(PATIENCE_SECONDS)

    def read(self) -> bool:
        assert select.select([self.fd], [], [], PATIENCE_SECONDS)[0], self.screen
        try:
            self.received += os.read(self.fd, 65536)
        except OSError:  # Linux's way of saying that the other side has closed.
            return False
        return True


class Grokctl:
    """`environment` is all that grokctl gets."""

    def __init__(self, home: Path, cwd: Path) -> None:
        self.cwd = cwd
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "xterm"}
        self.processes: list[subprocess.Popen[Any]] = []
        self.terminals: list[Terminal] = []

    def __call__(self, *arguments: Any, stdin: bytes = b"", **options: Any) -> Any:
        """Runs it to its end. Its output is decoded, with line ends as they are."""
        done = subprocess.run(
            [GROKCTL, *arguments],
            input=stdin,
            capture_output=True,
            timeout=PATIENCE_SECONDS,
            **{"cwd": self.cwd, "env": self.environment, **options},
        )
        return subprocess.CompletedProcess(
            arguments, done.returncode, done.stdout.decode(), done.stderr.decode()
        )

    def ok(self, *arguments: Any, **options: Any) -> str:
        done = self(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return str(done.stdout)

    def json(self, *arguments: Any, **options: Any) -> Any:
        return json.loads(self.ok("--json", *arguments, **options))

    def refuses(self, code: int, *arguments: Any, **options: Any) -> str:
        """Returns the complaint."""
        done = self(*arguments, **options)
        assert (done.returncode, done.stdout) == (code, ""), done.stderr
        return str(done.stderr)

    def spawn(self, *arguments: Any, stdin: Any = subprocess.DEVNULL) -> subprocess.Popen[str]:
        pipes: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            [GROKCTL, *arguments], cwd=self.cwd, env=self.environment, stdin=stdin, **pipes
        )
        self.processes.append(process)
        return process

    def on_terminal(self, *arguments: Any, columns: int = 100, program: Any = GROKCTL) -> Terminal:
        terminal = Terminal([program, *arguments], columns, cwd=self.cwd, env=self.environment)
        self.terminals.append(terminal)
        self.processes.append(terminal.process)
        return terminal

    def shown(self, *arguments: Any, **options: Any) -> Terminal:
        """Runs it on a terminal, to its end."""
        terminal = self.on_terminal(*arguments, **options)
        terminal.finish()
        return terminal

    def close(self) -> None:
        for process in self.processes:
            with process:
                process.kill()
        for terminal in self.terminals:
            os.close(terminal.fd)
