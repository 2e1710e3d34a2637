"""Which back end a service takes, and what it says when it has none."""

import json
import os
import subprocess

import pytest
from grpc import StatusCode

from harness.client import refused
from harness.machine import WORKSPACE, without_namespaces
from harness.paths import BUILD, STAND_IN
from harness.service import Service, refusal_to_start


@pytest.fixture
def start(root):
    environment = {"PATH": os.environ["PATH"], "HOME": str(root / "home")}
    service = Service(root, environment, grok=STAND_IN)

    def start(sandbox, within=()):
        service.flags["sandbox"], service.within = sandbox, within
        return service.start()

    yield start
    service.close()


def ask_doctor(service):
    command = [BUILD / "grokctl", "doctor", "--json"]
    run = subprocess.run(command, env={"GROKD_ADDRESS": service.socket}, capture_output=True)
    return next(check for check in json.loads(run.stdout)["checks"] if check["name"] == "sandbox")


@pytest.mark.parametrize(
    ("sandbox", "within", "backend"),
    [
        ("auto", (), "bubblewrap"),
        ("auto", without_namespaces(), "landlock"),
        ("landlock", (), "landlock"),
    ],
)
def test_the_log_and_the_doctor_name_the_back_end(start, work, sandbox, within, backend):
    service = start(sandbox, within)

    check = ask_doctor(service)
    assert (check["status"], check["detail"]) == ("ok", backend)
    assert [entry["backend"] for entry in service.log("sandbox")] == [backend]
    job = service.StartJob(command="cat /proc/$PPID/cmdline", cwd=str(work), access=WORKSPACE).job
    assert ("grokd-landlock" in job.stdout_tail) == (backend == "landlock")


@pytest.mark.parametrize(
    ("sandbox", "also_forbidden", "remedy"),
    [
        ("auto", ["landlock_create_ruleset"], "Linux 5.19"),
        ("landlock", ["seccomp"], "Linux 5.19"),
        ("bubblewrap", [], "--sandbox=auto"),
    ],
)
def test_with_no_back_end_only_full_access_runs(start, work, sandbox, also_forbidden, remedy):
    service = start(sandbox, without_namespaces(*also_forbidden))
    fields = {"cwd": str(work), "access": WORKSPACE}

    with refused(StatusCode.FAILED_PRECONDITION, remedy, reason="CANNOT_CONFINE"):
        service.Run(prompt="touch ran; end", **fields)
    with refused(StatusCode.FAILED_PRECONDITION, remedy, reason="CANNOT_CONFINE"):
        service.StartJob(command="touch ran", **fields)
    assert not (work / "ran").exists()
    check = ask_doctor(service)
    assert check["status"] == "failed" and remedy in check["fix"]
    assert remedy in service.log("no_sandbox")[0]["error"]
    fields["access"] = "ACCESS_FULL"
    assert service.StartJob(command="echo hi", **fields).job.stdout_tail == "hi\n"


def test_an_unknown_back_end_is_named(root):
    assert "--sandbox" in refusal_to_start(root, sandbox="jail")
