"""Confined work cannot touch another process of its user, nor that process's files and sockets.

Each test also runs on Landlock's oldest version, in a container that forbids process_vm_readv.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.internet import HOST
from harness.machine import Machine, without_namespaces
from harness.paths import BUILD
from harness.service import eventually

SCRIPT = Path(__file__).with_name("neighbours.py")


@pytest.fixture(params=["bubblewrap", "landlock", "old landlock"])
def machine(request):
    with Machine(request.param) as machine:
        yield machine


def run_on_old_kernel(machine, script):
    launcher = [BUILD / "grokd-landlock", machine.home / "tmp/one", "--abi", "2"]
    for path in "/usr", "/etc", "/proc", machine.home / "other/shown":
        launcher += ["--read", path]
    launcher += ["--write", machine.work, "--own-network", "--", "/bin/bash", "-ec", script]
    machine.sh("mkdir ~/tmp")
    user = machine.as_user(without_namespaces("process_vm_readv", "process_vm_writev"))
    command = [*machine.internet.within, *user, "env", "-C", machine.work, *launcher]
    subprocess.run(command, env=machine.environment, check=True)


@pytest.fixture
def check(machine):
    """Runs a function of neighbours.py in a sandbox."""
    other = machine.home / "other"
    (machine.work / SCRIPT.name).write_text(SCRIPT.read_text())
    machine.sh("mkdir -p ~/other/shown; echo x | tee ~/other/hidden ~/other/shown/file")
    program = ["python3", "-IS", str(machine.work / SCRIPT.name)]
    neighbour = machine.spawn("setsid", *program, "neighbour", str(other))
    variables = neighbour.stdout.readline().strip()
    variables += f" HOST={HOST} SERVICE={machine.root}/data/grokd.sock"
    files = other / "hidden", other / "shown/file"
    before = [file.stat().st_ctime_ns for file in files]

    def check(name):
        script = f"{variables} {' '.join(program)} {name} {other} {neighbour.pid}"
        if machine.backend == "old landlock":
            run_on_old_kernel(machine, script)
        else:
            machine.start(sandbox_read=other / "shown")
            machine.turn(script)
        assert neighbour.poll() is None
        assert [file.stat().st_ctime_ns for file in files] == before

    return check


@pytest.mark.parametrize("name", ["files", "processes", "sockets"])
def test_a_neighbour_is_out_of_reach(check, name):
    check(name)


def test_its_own_servers_work_and_no_other_machine_reaches_them(machine, check):
    def listening():
        table = subprocess.check_output([*machine.internet.within, "ss", "-Htln"], text=True)
        return set(re.findall(r":(\d+) ", table))

    def is_reached(port):
        attempt = f"import socket; socket.create_connection(('{HOST}', {port}), 5)"
        command = [*machine.internet.world.within, sys.executable, "-ISc", attempt]
        return subprocess.run(command).returncode == 0

    machine.internet.serve(lambda *_: None, HOST, 80)
    with ThreadPoolExecutor() as pool:
        checked = pool.submit(check, "servers")
        try:
            eventually(lambda: (machine.work / "listening").exists() or checked.done())
            reached = [port for port in listening() - {"4000"} if is_reached(port)]
        finally:
            (machine.work / "scanned").touch()
    checked.result()
    assert reached == ["80"]
