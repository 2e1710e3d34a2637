"""Work that is running while the programs are replaced, or the package is removed."""

import os
import shutil
import struct
import subprocess
import time

import pytest

from harness import api
from harness import service as service_module
from harness.agent import processes_in, succeeded
from harness.jobs import background, output, until, wake_ups
from harness.model import answer, shell
from harness.paths import BUILD, ROOT
from harness.service import eventually
from robustness.restarts import has_keeper

PROGRAMS = ["grokd", "grokd-gateway", "grokd-keeper", "grokd-landlock", "grokctl"]


class FirstKeeper:
    """Keeps a job's folder byte for byte as version 1 of the protocol did."""

    EXITED, SIGNALED = 2, 3
    ITSELF, CANCELLED = 0, 1

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        os.mkfifo(folder / "control")
        self.control = os.open(folder / "control", os.O_RDWR)
        self.write(b"", b"")

    def write(self, stdout, stderr):
        sizes = []
        for name, data in ("stdout", stdout), ("stderr", stderr):
            with (self.folder / name).open("ab") as file:
                file.write(data)
                sizes.append(file.tell())
        with open(os.open(self.folder / "progress", os.O_WRONLY | os.O_CREAT), "wb") as file:
            file.write(struct.pack("=qqq", os.getpid(), *sizes))

    def finish(self, kind, code, cause):
        was_cut_short, micros = cause != self.ITSELF, time.time_ns() // 1000
        ending = struct.pack("=ii?3xiq", kind, code, was_cut_short, cause, micros)
        (self.folder / "exit").write_bytes(ending)
        os.close(self.control)


@pytest.fixture
def old_job(service, work):
    """The id and the keeper of a job that a restarted service has found running."""
    service.Run(prompt="end", session_id="s", cwd=str(work))
    job_id = background(service, until(work / "gate"), session_id="s")
    service.stop()
    (work / "gate").touch()
    assert not has_keeper(service, after_seconds=30)
    shutil.rmtree(service.data_dir / "jobs" / job_id)
    keeper = FirstKeeper(service.data_dir / "jobs" / job_id)
    keeper.write(b"before\n", b"")
    service.start()
    return job_id, keeper


def test_a_job_under_the_first_keeper_is_followed_to_its_end_and_wakes_its_session(
    service, old_job
):
    job_id, keeper = old_job
    job = service.GetJob(job_id=job_id).job
    assert (job.state, job.stdout_tail) == (api.JOB_STATE_RUNNING, "before\n")

    keeper.write(b"after\n", b"oops\n")
    keeper.finish(keeper.EXITED, 3, keeper.ITSELF)

    job = service.WaitJob(job_id=job_id).job
    assert (job.state, job.exit_code) == (api.JOB_STATE_FAILED, 3)
    assert output(service, job_id) == b"before\nafter\n"
    assert output(service, job_id, "STDERR") == b"oops\n"
    [wake_up] = wake_ups(service, "s")
    assert "exit code 3" in wake_up.prompt


def test_a_job_under_the_first_keeper_can_be_cancelled(service, old_job):
    job_id, keeper = old_job

    call = service.call("CancelJob", {"job_id": job_id}, future=True)

    assert os.read(keeper.control, 1)
    keeper.finish(keeper.SIGNALED, 15, keeper.CANCELLED)
    assert call.result().job.state == api.JOB_STATE_CANCELLED


def install(folder):
    """As dpkg does: each file is new, and is renamed over the one that is in use."""
    folder.mkdir(exist_ok=True)
    for name in PROGRAMS:
        shutil.copy(BUILD / name, folder / "new")
        (folder / "new").rename(folder / name)


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_a_turn_goes_on_and_starts_commands_after_its_programs_are_replaced(
    launch_real, model, root, work, monkeypatch, access
):
    install(root / "bin")
    monkeypatch.setattr(service_module, "GROKD", root / "bin/grokd")
    real = launch_real(on_shutdown=None)
    model.script(
        shell(f"touch begun; {until(work / 'upgraded')}; echo one"),
        shell("grokctl job list >/dev/null && echo two"),
        shell(f"{until(work / 'ended')}; exit 3", background=True),
        answer("Done."),
    )
    real.Start(prompt="Go", session_id="s", cwd=str(work), access=access, detach_jobs=True)
    eventually((work / "begun").exists)

    install(root / "bin")
    real.restart()
    (work / "upgraded").touch()

    assert succeeded(real.Wait(session_id="s")).result == "Done."
    assert [tool.output for tool in real.events("s", "tool_finished")[:2]] == ["one\n", "two\n"]
    [job] = real.ListJobs().jobs
    (work / "ended").touch()
    assert real.WaitJob(job_id=job.job_id).job.exit_code == 3


@pytest.fixture
def prerm(root):
    """Runs the script for a service, with stand-ins for systemctl and runuser."""

    def run(service, action, names_data_dir=False):
        pid = service.process.pid if service.process.poll() is None else ""
        stand_ins = {
            "systemctl": f'[ "$1" != kill ] || kill -s "${{3#--signal=SIG}}" {pid}',
            "runuser": '[ "$1 $2 $3" = "-u grokd --" ] && shift 3 && exec "$@"',
        }
        for name, text in stand_ins.items():
            (root / name).write_text(f"#!/bin/sh\n{text}\n")
            (root / name).chmod(0o755)
        machine = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/run", "--tmpfs", "/etc"]
        machine += ["--dir", "/run/systemd/system", "--tmpfs", "/var/lib"]
        if names_data_dir:
            (root / "grokd.env").write_text(f'GROKD_DATA_DIR="{service.data_dir}"\n')
            machine += ["--ro-bind", root / "grokd.env", "/etc/grokd/grokd.env"]
        else:
            machine += ["--symlink", service.data_dir, "/var/lib/grokd/data"]
        command = [*machine, ROOT / "deploy/debian/prerm", action]
        subprocess.run(command, env={"PATH": f"{root}:/usr/bin:/bin"}, check=True, timeout=60)

    return run


@pytest.fixture
def busy(launch, work):
    service = launch(on_shutdown=None)
    service.Start(prompt="say up; await gate; end", session_id="s", cwd=str(work))
    service.await_event("s", "text_delta")
    return service


@pytest.mark.parametrize("state", ["running", "just stopped", "just stopped, elsewhere"])
def test_removing_the_package_ends_turns_at_once(busy, prerm, work, state):
    if state != "running":
        busy.stop()

    prerm(busy, "remove", names_data_dir=state.endswith("elsewhere"))

    assert busy.process.wait(10) == 0
    eventually(lambda: processes_in(work) == [], seconds=10)
    assert busy.start().Wait(session_id="s").stop_reason == api.STOP_REASON_INTERRUPTED


def test_upgrading_the_package_leaves_turns_running(busy, prerm, work):
    prerm(busy, "upgrade")
    busy.restart()

    (work / "gate").touch()

    succeeded(busy.Wait(session_id="s"))
