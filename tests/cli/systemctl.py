"""Stands in for `systemctl --user`. It runs grokd.service from the unit's own text."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

HOME = Path(os.environ["HOME"])
UNIT = HOME / ".config/systemd/user/grokd.service"
PID = HOME / "grokd.pid"


def is_active() -> bool:
    try:
        return bool(Path(f"/proc/{PID.read_text()}/cmdline").read_bytes())
    except OSError:
        return False


def start() -> None:
    unit = dict(re.findall(r"^(\w+)=(.*)$", UNIT.read_text().replace("%%", "%"), re.MULTILINE))
    variables = shlex.split(Path(unit["EnvironmentFile"]).read_text())
    environment = {"HOME": str(HOME)} | dict(variable.split("=", 1) for variable in variables)
    with (HOME / "journal").open("a") as journal:
        command = shlex.split(unit["ExecStart"].removeprefix(":"))
        process = subprocess.Popen(command, env=environment, stdout=journal, stderr=journal)
    PID.write_text(str(process.pid))


def stop() -> None:
    if is_active():
        os.kill(int(PID.read_text()), signal.SIGTERM)
    while is_active():
        time.sleep(0.01)
    PID.unlink(missing_ok=True)


user, verb = sys.argv[1:3]
assert user == "--user"
with (HOME / "calls").open("a") as calls:
    print(*sys.argv[2:], file=calls)
if verb == "show":
    print("active" if is_active() else "inactive")
if verb == "kill":
    assert sys.argv[3:] == ["--kill-who=main", "--signal=SIGINT", "grokd.service"]
    if not is_active():
        sys.exit("No main process to kill")
    os.kill(int(PID.read_text()), signal.SIGINT)
if verb in ("restart", "disable", "stop"):
    stop()
if verb in ("restart", "start") and not is_active():
    start()
