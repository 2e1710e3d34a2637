"""Any host takes any call."""

import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc import StatusCode

from harness import api, goals, schedules
from harness.agent import gated, processes_in, succeeded
from harness.client import Client, error_info, refused
from harness.hosts import await_down
from harness.jobs import Agent, background, leave_job, output, pending_jobs, until, wake_ups
from harness.model import answer, shell
from harness.service import eventually
from harness.web import Web, WebError, bearer
from robustness.footprint import memory
from robustness.scale import SANITIZED

TRACE = "00-0123456789abcdef0123456789abcdef-00000000000000a1-01"


def ran_on(*services):
    """How many turns each has run."""
    return [len(service.log("turn_started")) for service in services]


def test_secrets_go_with_a_call_to_the_sessions_host(a, b):
    succeeded(a.Run(prompt="end", session_id="s"))
    fields = {"session_id": "s", "secrets": {"TOKEN": "hunter2"}}

    turn = b.Run(prompt="""say "$("$GROK_SHELL" -c 'echo $TOKEN')"; end""", **fields)
    job = b.StartJob(command="printf $TOKEN", **fields).job

    assert turn.result == job.stdout_tail == "[secret TOKEN]"
    assert "hunter2" not in a.log_file.read_text() + b.log_file.read_text()


def test_a_session_stays_on_the_host_that_got_it_or_was_named(a, b):
    succeeded(a.Run(prompt="say one; end", session_id="first"))
    assert b.Run(prompt="say two; end", session_id="first").result == "two"
    assert ran_on(a, b) == [2, 0]
    succeeded(a.Run(prompt="end", session_id="second", host="b"))
    succeeded(a.Run(prompt="end", session_id="second"))
    assert ran_on(a, b) == [2, 2]

    for host in a, b:
        listed = [(s.session_id, s.host) for s in host.ListSessions().sessions]
        assert listed == [("second", "b"), ("first", "a")]
        with refused(StatusCode.FAILED_PRECONDITION, "is on a", reason="FIXED_BY_SESSION"):
            host.Run(prompt="end", session_id="first", host="b")
    with refused(StatusCode.NOT_FOUND, '"c"', reason="HOST_NOT_FOUND"):
        a.Run(prompt="end", host="c")


def test_a_run_settles_from_elsewhere(a, b, work):
    request = {"prompt": leave_job(work / "go") + "end", "session_id": "s", "cwd": str(work)}
    run = b.call("Run", request | {"host": "a"}, future=True)
    jobs = pending_jobs(b)
    assert b.Wait(session_id="s", settled=True, timeout="0s").state == api.TURN_STATE_RUNNING

    (work / "go").touch()

    assert succeeded(run.result()).woken_by == jobs
    a.stop()
    assert b.Wait(session_id="s", turn=1, settled=True) == run.result()


def test_a_turn_is_followed_stopped_forked_and_deleted_from_elsewhere(a, b, work):
    a.Start(prompt=gated(work / "never", "hello"), session_id="s", cwd=str(work))
    assert b.await_event("s", "text_delta").text_delta.text == "hello"
    assert b.Wait(session_id="s", timeout="0.01s").state == api.TURN_STATE_RUNNING
    with refused(StatusCode.ABORTED, reason="SESSION_BUSY"):
        b.Run(prompt="end", session_id="s")
    followed = b.follow("s", view="EVENT_VIEW_ALL")
    first = next(followed)

    assert b.Stop(session_id="s").stopped and processes_in(work) == []
    assert [first, *followed] == a.events("s", view="EVENT_VIEW_ALL")
    assert b.ForkSession(session_id="s", new_session_id="fork").host == "a"

    for_ever = b.follow("s", until="UNTIL_FOREVER")
    next(for_ever)
    b.DeleteSession(session_id="s")
    with refused(StatusCode.NOT_FOUND, reason="SESSION_NOT_FOUND"):
        list(for_ever)


@pytest.mark.parametrize("owner", ["a", "b"])
def test_a_large_run_that_waits_is_not_kept_in_memory(a, b, work, owner):
    a.Start(prompt=gated(work / "never", "hello"), session_id="s", cwd=str(work), host=owner)
    request = {"prompt": "x" * 15_000_000, "session_id": "s", "if_busy": "IF_BUSY_QUEUE"}
    runs, sizes = [], []
    for _ in range(12):
        runs.append(a.call("Run", request, future=True))
        eventually(lambda: b.Status(session_id="s").session.queued_turns == len(runs))
        sizes.append(memory(a.process.pid))

    a.Stop(session_id="s", clear_queue=True)
    assert {run.result().stop_reason for run in runs} == {api.STOP_REASON_STOPPED}
    # A copy of each request would add 120 MB.
    assert SANITIZED or min(sizes[-2:]) - sizes[2] < 60e6, sizes


def test_the_owner_learns_the_caller_and_the_trace(hosts, b, root):
    (root / "tokens").write_text("zoë 0123456789abcdef\nviewer fedcba9876543210 read-only\n")
    a = hosts.add("a", tokens_file=root / "tokens")
    writer, viewer = a.over_tcp("0123456789abcdef"), a.over_tcp("fedcba9876543210")
    writer.metadata.append(("traceparent", TRACE))

    turn = writer.Run(prompt="end", session_id="s", host="b")

    assert (turn.caller, turn.traceparent, ran_on(a, b)) == ("token:zoë", TRACE, [0, 1])
    assert viewer.Wait(session_id="s") == turn
    with refused(StatusCode.PERMISSION_DENIED, reason="READ_ONLY_TOKEN"):
        viewer.Run(prompt="end", session_id="s")


def test_a_browsers_calls_are_forwarded_too(hosts, b, work):
    a = hosts.add("a", http="127.0.0.1:0")
    browser = Web(a.http).client(a.token())

    assert browser.Run(prompt="end", host="b").caller == "token:owner"
    assert output(browser, background(browser, "echo hi", cwd=str(work), host="b"), follow=True)
    with refused(StatusCode.INVALID_ARGUMENT, reason="INVALID_FIELD"):
        browser.Run(prompt="end", cwd="/no/such", host="b")
    assert ran_on(a, b) == [0, 1] and len(b.log("job_started")) == 1


def test_the_owners_errors_and_large_messages_arrive_whole(a, b):
    with pytest.raises(grpc.RpcError) as direct:
        b.Run(prompt="end", cwd="/no/such", host="b")
    with pytest.raises(grpc.RpcError) as forwarded:
        a.Run(prompt="end", cwd="/no/such", host="b")
    assert forwarded.value.code() == StatusCode.INVALID_ARGUMENT
    assert forwarded.value.details() == direct.value.details()
    assert error_info(forwarded.value) == error_info(direct.value)

    padding = "#" + "x" * (6 << 20)
    prompt = f"say $(head -c 900000 /dev/zero | tr '\\0' y); end; exit\n{padding}"
    assert a.Run(prompt=prompt, host="b").result == "y" * 900_000


def test_a_cancelled_run_stops_its_turn_on_the_owner(a, b, work):
    request = {"prompt": gated(work / "never"), "session_id": "s", "host": "b"}
    run = a.call("Run", request, future=True)
    eventually(lambda: b.log("turn_started"))

    run.cancel()

    assert b.Wait(session_id="s").state == api.TURN_STATE_STOPPED


def test_the_owner_keeps_the_deadline_even_if_the_host_between_freezes(a, b, work):
    succeeded(a.Run(prompt="end", host="b"))
    request = api.RunRequest(prompt=gated(work / "never"), session_id="s", host="b")
    stub = a.channel.unary_unary("/grokd.v1.GrokService/Run")
    run = stub.future(request.SerializeToString(), timeout=3)
    eventually(lambda: len(b.log("turn_started")) == 2)

    a.process.send_signal(signal.SIGSTOP)
    try:
        # Sooner than keepalives would show that the connection is dead.
        assert b.Wait(session_id="s", timeout="20s").state == api.TURN_STATE_STOPPED
    finally:
        a.process.send_signal(signal.SIGCONT)
    assert run.code() == StatusCode.DEADLINE_EXCEEDED


def test_a_browsers_deadline_reaches_the_owner(hosts, b, work):
    a = hosts.add("a", http="127.0.0.1:0")
    request = api.RunRequest(prompt=gated(work / "never"), session_id="s", host="b")
    run = Web(a.http).unary_unary(
        "/grokd.v1.GrokService/Run",
        request_serializer=api.RunRequest.SerializeToString,
        response_deserializer=api.Turn.FromString,
    )
    for timeout, code in (("1.5s", "INVALID_ARGUMENT"), ("1500m", "DEADLINE_EXCEEDED")):
        with pytest.raises(WebError) as error:
            run(request, timeout=None, metadata=bearer(a.token()) | {"grpc-timeout": timeout})
        assert error.value.code() == StatusCode[code]

    assert b.Wait(session_id="s", timeout="20s").state == api.TURN_STATE_STOPPED


def test_a_host_that_drains_lets_a_run_through_it_end(hosts, b, work):
    a = hosts.add("a", drain_timeout="60s")
    request = {"prompt": gated(work / "gate"), "session_id": "s", "host": "b"}
    run = a.call("Run", request, future=True)
    eventually(lambda: b.log("turn_started"))
    wait = a.call("Wait", {"session_id": "s"}, future=True)

    a.process.terminate()
    eventually(lambda: a.log("draining"))
    (work / "gate").touch()

    succeeded(run.result())
    assert wait.code() in (StatusCode.OK, StatusCode.UNAVAILABLE)
    assert a.process.wait(60) == 0


def test_a_request_sent_to_every_host_at_once_runs_once(hosts, a, b):
    everywhere = [a, b, hosts.add("c")]
    with ThreadPoolExecutor(3) as pool:
        for n in range(10):
            by_request = {"prompt": "end", "request_id": f"r{n}"}
            turns = list(pool.map(Client.call, everywhere, 3 * ["Run"], 3 * [by_request]))
            assert turns == 3 * turns[:1]
            by_session = {"prompt": "end", "session_id": f"s{n}", "if_busy": "IF_BUSY_QUEUE"}
            turns = list(pool.map(Client.call, everywhere, 3 * ["Run"], 3 * [by_session]))
            assert sorted(succeeded(turn).turn for turn in turns) == [1, 2, 3]
    assert sum(ran_on(*everywhere)) == 40
    for host in everywhere:
        with refused(StatusCode.ALREADY_EXISTS, reason="REQUEST_ID_REUSED"):
            host.Run(prompt="say other; end", request_id="r0")


def test_a_job_is_run_read_and_cancelled_from_elsewhere_and_wakes_its_session(a, b, work):
    succeeded(b.Run(prompt="end", session_id="s", cwd=str(work)))
    command = f"echo one; {until(work / 'gate')}; echo two"
    job_id = background(a, command, session_id="s", request_id="r")
    assert background(b, command, session_id="s", request_id="r") == job_id
    pieces = a.ReadJobOutput(job_id=job_id, follow=True)
    assert next(pieces).text == "one\n"
    job = a.GetJob(job_id=job_id).job
    assert (job.host, job.stdout_tail, job.pid > 0) == ("b", "one\n", True)

    (work / "gate").touch()

    assert "".join(piece.text for piece in pieces) == "two\n"
    assert a.WaitJob(job_id=job_id).job.state == api.JOB_STATE_SUCCEEDED
    assert len(eventually(lambda: wake_ups(a, "s"))) == 1 and ran_on(a, b) == [0, 2]

    endless = background(a, "sleep 300", cwd=str(work), host="b")
    assert a.CancelJob(job_id=endless).job.state == api.JOB_STATE_CANCELLED
    assert [job.job_id for job in a.ListJobs().jobs] == [endless, job_id]


def test_an_agent_reaches_nothing_on_another_host(a, b, work):
    theirs = background(b, "true", cwd=str(work))
    agent = Agent(a, work)
    with refused(StatusCode.UNAVAILABLE, "belongs to"):
        schedules.create(agent, host="b", cwd=str(work))
    with refused(StatusCode.FAILED_PRECONDITION, reason="FIXED_BY_SESSION"):
        background(agent, "true", host="b")
    with pytest.raises(grpc.RpcError):
        output(agent, theirs)
    agent.end()
    assert [job.job_id for job in b.ListJobs().jobs] == [theirs]


def test_a_schedule_is_managed_from_anywhere_and_fires_on_its_host(a, b, work):
    task = schedules.create(a, every="1s", cwd=str(work), host="b")
    schedules.await_run(a, task, api.RUN_STATE_SUCCEEDED, count=2)
    a.PauseSchedule(schedule_id=task.schedule_id)
    changes = {"schedule_id": task.schedule_id, "prompt": "say changed; end"}
    a.UpdateSchedule(schedule=changes)
    a.events("", until="UNTIL_IDLE")
    run = a.RunSchedule(schedule_id=task.schedule_id).run

    assert a.Wait(session_id=run.session_id, turn=run.turn).result == "changed"
    runs = [run for run in schedules.runs(a, task) if run.turn]
    assert len({run.slot_time.ToNanoseconds() for run in runs}) == len(runs)
    assert ran_on(a, b) == [0, len(runs)]
    a.DeleteSchedule(schedule_id=task.schedule_id)
    assert not b.ListSchedules().schedules


def test_an_approval_is_seen_and_given_from_elsewhere(add_real, model, work):
    a, b = add_real("a"), add_real("b")
    model.script(shell("echo 1 > one"), answer("Done."))
    a.Start(prompt="Go", session_id="s", cwd=str(work), ask_approval=True)
    asked = b.await_event("s", "approval_requested").approval_requested
    assert [p.approval_id for p in b.Status(session_id="s").pending_approvals] == [
        asked.approval_id
    ]

    b.Approve(session_id="s", approval_id=asked.approval_id, decision="DECISION_ALLOW_ONCE")

    succeeded(b.Wait(session_id="s"))
    assert (work / "one").read_text() == "1\n"


def test_a_goal_is_set_and_followed_from_elsewhere(add_real, model, work):
    a, b = add_real("a"), add_real("b")
    goals.script(model)
    goals.set_goal(a, work, options={"host": "b"})
    goals.completed(a)
    assert ran_on(a) == [0] and {s.host for s in a.ListSessions().sessions} == {"b"}
    a.ClearGoal(session_id="s")
    with refused(StatusCode.NOT_FOUND, reason="GOAL_NOT_FOUND"):
        b.GetGoal(session_id="s")


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_with_its_owner_down_a_session_can_be_read_but_not_changed(a, b, work, how):
    ended = succeeded(b.Run(prompt="say kept; end", session_id="s", cwd=str(work)))
    done = b.StartJob(command="true", cwd=str(work)).job.job_id
    running = background(b, until(work / "gate"), cwd=str(work))
    events = b.events("s")

    getattr(b, how)()

    assert a.events("s") == events and a.Wait(session_id="s") == ended
    assert a.Status(session_id="s").last_turn == ended
    assert a.WaitJob(job_id=done).job.state == api.JOB_STATE_SUCCEEDED
    assert a.GetJob(job_id=running).job.state == api.JOB_STATE_RUNNING
    for change in (
        lambda: a.Run(prompt="end", session_id="s"),
        lambda: a.Run(prompt="end", host="b"),
        lambda: a.DeleteSession(session_id="s"),
        lambda: a.WaitJob(job_id=running),
        lambda: a.CancelJob(job_id=running),
        lambda: output(a, done),
    ):
        with refused(StatusCode.UNAVAILABLE, "the host b", reason="HOST_UNAVAILABLE"):
            change()
    succeeded(a.Run(prompt="end"))

    b.start()
    assert succeeded(a.Run(prompt="end", session_id="s")).turn == 2
    (work / "gate").touch()
    assert a.WaitJob(job_id=running).job.state == api.JOB_STATE_SUCCEEDED


def test_a_call_to_an_owner_that_freezes_ends(hosts, work):
    a, b = hosts.add("a", lease="6s"), hosts.add("b", lease="6s")
    request = {"prompt": gated(work / "never"), "request_id": "r", "host": "b"}
    run = a.call("Run", request, future=True)
    eventually(lambda: b.log("turn_started"))

    b.process.send_signal(signal.SIGSTOP)

    try:
        with refused(StatusCode.UNAVAILABLE, reason="HOST_UNAVAILABLE"):
            run.result()
        await_down(a, "b")
    finally:
        b.kill()
