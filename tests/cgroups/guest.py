"""Limits in a delegated cgroup. test_cgroups.py runs this as root, under a kernel of its own."""

import os
import platform
import shlex
import uuid
from pathlib import Path

import pytest

from harness import api
from harness.jobs import background, until
from harness.paths import STAND_IN
from harness.service import Service, eventually

assert "User Mode Linux" in Path("/proc/cpuinfo").read_text(), platform.release()

MB = 1 << 20
TOP = Path("/sys/fs/cgroup")
# No process maps this memory, so only the kernel can count it.
HOARD = "import os; f = os.memfd_create(''); [os.write(f, bytes(2**20)) for _ in range(150)]"
HOARD = f"python3 -IS -c {shlex.quote(HOARD)}; sleep 20"


@pytest.fixture
def start_in(root):
    """Starts a service in a new group with that ending to its name. Gives both."""
    services = []

    def start(ending, leaf="", is_marked=True, memory_max="max", user=0):
        (TOP / "cgroup.subtree_control").write_text("+memory +pids")
        group = TOP / f"{uuid.uuid4()}{ending}"
        (group / leaf).mkdir(parents=True)
        (group / "memory.max").write_text(memory_max)
        if is_marked:
            os.setxattr(group, "user.delegate", b"1")
        for path in (root, group, group / "cgroup.procs", group / "cgroup.subtree_control"):
            os.chown(path, user, user)
        service = Service(root, {"PATH": os.environ["PATH"], "HOME": str(root)}, grok=STAND_IN)
        service.within = ["sh", "-ec", 'echo 0 >"$0"; exec "$@"', group / leaf / "cgroup.procs"]
        service.within += ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        services.append(service.start())
        return service, group

    yield start
    for service in services:
        service.close()


def test_the_kernel_holds_jobs_and_turns_to_their_memory(start_in, work):
    service, group = start_in(".scope", is_marked=False, user=65534)
    limited = {"cwd": str(work), "limits": {"memory_bytes": 60 * MB}}

    job = service.StartJob(command=HOARD, yield_after="60s", **limited).job
    turn = service.Run(prompt=f"{HOARD}; end", **limited)

    assert job.stop_reason == turn.stop_reason == api.STOP_REASON_MEMORY_LIMIT
    assert int((group / "memory.peak").read_text()) < 140 * MB
    eventually(lambda: not list(group.glob("work-*")))


def test_a_unit_with_a_subgroup_starts_again_beside_its_running_work(start_in, work):
    service, group = start_in(".service", leaf="service")
    command = f"{until(work / 'go')}; {HOARD}"
    limits = {"memory_bytes": 60 * MB, "processes": 50}
    job_id = background(service, command, cwd=str(work), limits=limits)
    (own,) = group.glob("work-*")
    assert (own / "pids.max").read_text() == f"{50 + 8192}\n"
    (group / "work-0").mkdir()

    service.restart()

    assert list(group.glob("work-*")) == [own]
    (work / "go").touch()
    assert service.WaitJob(job_id=job_id).job.stop_reason == api.STOP_REASON_MEMORY_LIMIT


@pytest.mark.parametrize(("ending", "is_marked"), [(".scope", False), (".service", True)])
def test_another_group_is_left_alone_and_sets_the_default(start_in, work, ending, is_marked):
    service, group = start_in(ending, is_marked=is_marked, memory_max="400M")

    turn = service.Run(prompt='say "$(</proc/self/cgroup)"; end', session_id="s", cwd=str(work))

    assert turn.result == f"0::/{group.name}" and service.log("no_cgroup")
    assert service.Status(session_id="s").session.terms.limits.memory_bytes == 300 * MB
