"""A server or watcher that an agent has forgotten is ended, and nothing else is."""

import shlex

import pytest

from harness import api
from harness.agent import run_tools
from harness.jobs import Agent, background, wake_ups
from harness.model import shell
from harness.service import eventually

SERVER = "python3 -u -m http.server --bind 127.0.0.1 0"
LISTEN = "import socket, subprocess, time; s = socket.create_server(('127.0.0.1', 0))\n"
TICKING_WATCHER = "node -e \"fs.watch('.', () => {}); setInterval(() => {}, 200)\""
UNIX = "import socket, time; s = socket.socket(socket.AF_UNIX); s.bind('sock'); s.listen()\n"


def python(code):
    return f"python3 -u -c {shlex.quote(code)}"


@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_forgotten_servers_and_watchers_are_ended_with_a_notice(launch_real, model, work, access):
    real = launch_real(background_wait="1s")
    (work / "log").touch()
    orphan = f"({SERVER} &); sleep 300"
    commands = [SERVER, "tail -f log", TICKING_WATCHER, orphan, python(UNIX + "time.sleep(300)")]
    start = "; ".join(f"grokctl job run --yield-after 0 {shlex.quote(c)}" for c in commands)
    run_tools(real, model, shell(start), session_id="s", cwd=str(work), access=access)

    jobs = [real.WaitJob(job_id=job.job_id).job for job in real.ListJobs().jobs]

    assert [job.state for job in jobs] == [api.JOB_STATE_CANCELLED] * len(commands)
    assert all("idle for --background_wait (1s)" in job.error for job in jobs)
    notices = [
        notice.message
        for notice in real.events("s", "notice")
        if notice.kind == api.NOTICE_KIND_BACKGROUND_KILLED
    ]
    assert len(notices) == len(commands)
    (notice,) = [notice for notice in notices if '"tail -f log"' in notice]
    assert "watching files" in notice and "grokctl job run --notify manual" in notice
    assert wake_ups(real, "s") == []


def test_all_other_jobs_go_on(launch, work):
    service = launch(background_wait="1s")
    spared = {
        "quiet": "sleep 300",
        "busy": python(LISTEN + "while True: pass"),
        "children": python(LISTEN + "while True: subprocess.run(['sh', '-c', ':'])"),
        "talking": python(LISTEN + "while True: print('.'); time.sleep(0.05)"),
    }
    ids = {}
    for name, command in spared.items():
        agent = Agent(service, work, name)
        ids[name] = background(agent, command)
        agent.end()
    agent = Agent(service, work, "servers")
    ids["manual"] = background(agent, SERVER, notify="NOTIFY_MANUAL")
    agent.end()
    ids["caller's"] = background(service, SERVER, session_id="servers")
    live = Agent(service, work, "live")
    ids["in a turn"] = background(live, SERVER)
    eventually(lambda: service.GetJob(job_id=ids["in a turn"]).job.stdout_tail)

    # This one is started last, so by its end all have been judged.
    agent = Agent(service, work, "last")
    last = background(agent, SERVER)
    agent.end()
    assert service.WaitJob(job_id=last).job.state == api.JOB_STATE_CANCELLED

    running = {job.job_id for job in service.ListJobs(state="JOB_STATE_RUNNING").jobs}
    for name in spared:
        service.CancelJob(job_id=ids[name])
    assert [name for name, job_id in ids.items() if job_id not in running] == []
    live.end()
    assert service.WaitJob(job_id=ids["in a turn"]).job.state == api.JOB_STATE_CANCELLED
    for name in ("manual", "caller's"):
        assert not service.CancelJob(job_id=ids[name]).job.error
