"""Copying a SQLite store to PostgreSQL, and moving one host's sessions to another."""

import json
import signal
import subprocess

from grpc import StatusCode

from harness import api, schedules
from harness.agent import gated, succeeded
from harness.client import refused
from harness.hosts import await_down
from harness.jobs import background, output, until
from harness.paths import BUILD
from harness.service import eventually, refusal_to_start
from robustness.restarts import has_reader


def grokctl(service, *words, status=0):
    environment = service.environment | {"GROKD_ADDRESS": service.socket}
    run = subprocess.run(
        [BUILD / "grokctl", *words], env=environment, input="", capture_output=True, text=True
    )
    assert run.returncode == status, run.stderr
    return run.stderr if status else run.stdout


def copy_store(service, url):
    command = service.command(database=url, copy_store=True)
    return subprocess.run(command, env=service.environment, capture_output=True, text=True)


def everything(service, sessions):
    logs = {s: service.events(s, view="EVENT_VIEW_ALL", until="UNTIL_NOW") for s in ["", *sessions]}
    return logs, [service.ListTurns(session_id=session) for session in sessions]


def test_a_copied_store_has_everything_and_its_cursors_hold(hosts, work):
    a = hosts.add("a", database=None)
    request = {"prompt": "say one; echo -e 'a\\0b\\xff'; end", "session_id": "s", "request_id": "r"}
    first = a.Run(**request, labels={"team": "x"})
    succeeded(a.Run(prompt="for n in {1..30000}; do say $n; done; end", session_id="long"))
    a.DeleteSession(session_id=a.Run(prompt="end").session_id)
    job_id = background(a, f"echo early; {until(work / 'gate')}; echo late", cwd=str(work))
    task = schedules.create(a, cwd=str(work))
    page_token = a.ListSessions(page_size=1).next_page_token
    before = everything(a, ["s", "long"])
    assert "already using" in copy_store(a, hosts.url).stderr
    a.stop()

    assert "--copy_store" in refusal_to_start(a.data_dir.parent, database=hosts.url)

    assert copy_store(a, hosts.url).returncode == 0

    assert "give --database" in refusal_to_start(a.data_dir.parent)
    assert [file.name for file in a.data_dir.glob("grokd.db*")] == ["grokd.db.copied"]
    a.flags["database"] = hosts.url
    a.start()
    b = hosts.add("b")
    assert everything(b, ["s", "long"]) == before
    assert b.Run(**request, labels={"team": "x"}) == first
    for fields in {"page_token": page_token}, {"labels": {"team": "x"}}:
        assert [(s.session_id, s.host) for s in b.ListSessions(**fields).sessions] == [("s", "a")]
    succeeded(b.Run(prompt="end", session_id="s"))
    succeeded(b.Run(prompt="end", session_id="new"))
    for log in "", "s":
        cursor = before[0][log][-1].sequence
        next_event = b.events(log, after=cursor, until="UNTIL_NOW")[0]
        assert (next_event.sequence, next_event.turn) == (cursor + 1, 2)
    (work / "gate").touch()
    assert output(b, job_id, follow=True) == b"early\nlate\n"
    b.RunSchedule(schedule_id=task.schedule_id)
    schedules.await_run(b, task, api.RUN_STATE_SUCCEEDED)


def test_a_store_is_copied_only_to_a_database_that_is_not_in_use(hosts, b):
    succeeded(b.Run(prompt="end", session_id="theirs"))
    a = hosts.add("a", database=None)
    succeeded(a.Run(prompt="end", session_id="ours"))
    a.stop()

    refusal = copy_store(a, hosts.url)

    assert refusal.returncode == 1 and "already in use" in refusal.stderr
    assert [session.session_id for session in b.ListSessions().sessions] == ["theirs"]
    assert [session.session_id for session in a.start().ListSessions().sessions] == ["ours"]
    assert "there is no store" in copy_store(b, hosts.url).stderr


def test_a_dead_hosts_work_goes_on_where_it_is_moved(hosts, a, work):
    b, c = hosts.add("b", lease="6s"), hosts.add("c")
    b.Start(prompt=gated(work / "never", "half"), session_id="s", cwd=str(work))
    b.Start(prompt="say queued; end", session_id="s", if_busy="IF_BUSY_QUEUE")
    task = schedules.create(b, cwd=str(work), every="1s")
    job = b.StartJob(command=until(work / "gate"), cwd=str(work), yield_after="0s").job
    a.await_event("s", "text_delta")
    assert "still has its lease" in grokctl(a, "host", "move", "b", "c", status=3)
    b.kill()
    await_down(a, "b")
    eventually(lambda: not any(map(has_reader, b.data_dir.glob("relays/*/control"))), seconds=2)
    assert a.Status(session_id="s").session.queued_turns == 1
    listed = [line.split()[:2] for line in grokctl(a, "host", "list").splitlines()]
    assert listed == [["a", "live"], ["b", "down"], ["c", "live"]]

    said = grokctl(a, "host", "move", "b", "c")

    (work / "gate").touch()
    assert "1 job and 1 schedule to c" in said
    assert a.Wait(session_id="s", turn=1).stop_reason == api.STOP_REASON_INTERRUPTED
    assert a.Wait(session_id="s", turn=2).result == "queued"
    assert a.WaitJob(job_id=job.job_id).job.state == api.JOB_STATE_LOST
    eventually(lambda: any("schedule:" in t["caller"] for t in c.log("turn_finished")))
    assert schedules.get(a, task).host == "c"
    assert [host.host for host in a.ListHosts().hosts] == ["a", "c"]
    with refused(StatusCode.NOT_FOUND, reason="HOST_NOT_FOUND"):
        a.MoveHost(source="b")


def test_a_frozen_host_that_was_moved_writes_nothing_more(hosts, a, work):
    b = hosts.add("b", lease="6s")
    b.Start(prompt=f"say one; await {work}/gate; say two; end", session_id="s", cwd=str(work))
    a.await_event("s", "text_delta")
    b.process.send_signal(signal.SIGSTOP)
    try:
        (work / "gate").touch()
        await_down(a, "b")
        a.MoveHost(source="b")
        events = a.events("s")
    finally:
        b.process.send_signal(signal.SIGCONT)

    eventually(lambda: len(b.log("listening")) == 2)

    assert a.events("s") == events
    assert events[-1].turn_finished.stop_reason == api.STOP_REASON_INTERRUPTED
    owned = [(host.host, host.holdings.sessions) for host in a.ListHosts().hosts]
    assert owned == [("a", 1), ("b", 0)]


def test_a_moved_conversation_is_resumed_by_the_real_cli(add_real, model, work):
    a, b = add_real("a"), add_real("b")
    succeeded(b.Run(prompt="Remember the word quince", session_id="s", cwd=str(work)))
    b.stop()

    assert a.MoveHost(source="b").moved.sessions == 1

    succeeded(a.Run(prompt="Which word?", session_id="s"))
    follow_ups = [text for text in map(json.dumps, model.requests()) if "Which word?" in text]
    assert "quince" in follow_ups[0]


def test_a_moved_jobs_output_is_missing_until_its_folder_is_brought_along(a, b, work):
    job_id = b.StartJob(command="echo kept", cwd=str(work)).job.job_id
    b.stop()
    a.MoveHost(source="b")
    with refused(StatusCode.DATA_LOSS, "former host"):
        output(a, job_id)

    subprocess.run(["cp", "-a", b.data_dir / "jobs", a.data_dir], check=True)

    assert output(a, job_id) == b"kept\n"


def test_the_doctor_tells_of_hosts_that_are_down(a, b):
    def store():
        command = [BUILD / "grokctl", "--json", "doctor"]
        run = subprocess.run(command, env={"GROKD_ADDRESS": a.socket}, capture_output=True)
        return json.loads(run.stdout)["checks"][-1]["detail"]

    assert store() == "PostgreSQL, with 2 hosts"
    b.stop()
    assert store() == "PostgreSQL, with 2 hosts, 1 down"


def test_grokctl_chooses_a_host(a, b, work):
    grokctl(a, "run", "--host", "b", "--cwd", str(work), "say hello; end")
    grokctl(a, "job", "run", "--host", "b", "--cwd", str(work), "true")
    grokctl(a, "schedule", "add", "--host", "b", "--cwd", str(work), "--every", "1d", "end")

    holdings = b.ListHosts().hosts[1].holdings
    assert (holdings.sessions, holdings.jobs, holdings.schedules) == (1, 1, 1)
