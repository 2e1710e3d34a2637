"""What every SDK does, whatever its language."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from relay import Relay

from harness import api
from harness.model import shell
from harness.service import eventually

HANG = "say waiting; sleep 600"
LARGE = "é" * 2_000_000  # Takes two reads, the first of which ends inside a character.


@pytest.fixture
def relay(call, service, root):
    relay = Relay(root / "relay.sock", service.data_dir / "grokd.sock")
    call.environment["GROKD_ADDRESS"] = str(root / "relay.sock")
    yield relay
    relay.close()


@contextmanager
def serving(driver, root, **methods):
    """Points `driver` at a GrokService whose unary `methods` take and give bytes."""
    handlers = {name: grpc.unary_unary_rpc_method_handler(f) for name, f in methods.items()}
    handler = grpc.method_handlers_generic_handler("grokd.v1.GrokService", handlers)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    driver.environment["GROKD_ADDRESS"] = f"unix:{root}/other.sock"
    server.add_insecure_port(driver.environment["GROKD_ADDRESS"])
    server.start()
    try:
        yield
    finally:
        server.stop(None).wait()


def state(service, turn=1):
    return service.Wait(session_id="s", turn=turn, timeout="0s").state


def await_text(service):
    eventually(lambda: service.ListSessions().sessions)
    service.await_event("s", "text_delta")


def test_run_returns_the_turn_and_a_failed_turn_is_no_error(call, service):
    [turn] = call("run", prompt="say héllo; end", session_id="s")
    assert (turn.state, turn.result) == (api.TURN_STATE_SUCCEEDED, "héllo")
    assert turn.request_id
    [failed] = call("run", prompt="exit 3", session_id="s")
    assert (failed.turn, failed.error.kind) == (2, api.ERROR_KIND_CRASH)
    assert failed.request_id != turn.request_id


def test_run_keeps_the_callers_request_id_and_yields_without_stopping(call, service):
    [turn] = call("run", prompt=HANG, session_id="s", request_id="mine", yield_after="0.05s")
    assert turn.request_id == "mine"
    assert state(service) in (api.TURN_STATE_QUEUED, api.TURN_STATE_RUNNING)


def test_stream_and_follow_give_one_turn_of_a_busy_session(call, service, root):
    service.Start(prompt=f"await {root}/go; say first; end", session_id="s")
    stream = call("stream", prompt="say second; end", session_id="s", if_busy="IF_BUSY_QUEUE")
    events = stream.until("turn_queued")
    service.Start(prompt=HANG, session_id="s", if_busy="IF_BUSY_QUEUE")
    (root / "go").touch()
    events += stream

    assert events == [e for e in service.events("s", until="UNTIL_NOW") if e.turn == 2]
    assert events[-1].turn_finished.result == "second"
    assert list(call("follow", session_id="s", turn=2)) == events


@pytest.mark.parametrize(
    ("end", "reason"), [("kill", "STOP_REASON_END_TURN"), ("stop", "STOP_REASON_INTERRUPTED")]
)
def test_a_restart_in_mid_stream_leaves_no_gap_or_repeat(call, service, root, end, reason):
    stream = call("stream", prompt=f"say a; await {root}/gate; say b; end", session_id="s")
    streamed = stream.until("text_delta")
    watch = call("events", session_id="s", view="EVENT_VIEW_ALL", until="UNTIL_FOREVER")
    watched = watch.until("text_delta")

    getattr(service, end)()
    (root / "gate").touch()
    service.start()
    streamed += stream
    assert streamed == service.events("s")
    assert streamed[-1].turn_finished.stop_reason == getattr(api, reason)

    service.Run(prompt="say again; end", session_id="s")
    watched += watch.until("turn_finished") + watch.until("turn_finished")
    assert watched == service.events("s", view="EVENT_VIEW_ALL")


def test_dropped_connections_leave_no_gap_or_repeat(call, service, relay, root):
    bursts = f"for b in 0 1 2; do for i in $(seq 300); do say $b.$i; done; await {root}/$b; done"
    stream = call("stream", prompt=f"{bursts}; end", session_id="s")
    events = []
    for burst in range(3):
        while not events or events[-1].text_delta.text != f"{burst}.1":
            events += stream.until("text_delta")
        relay.cut()
        (root / str(burst)).touch()
    events += stream
    assert relay.connections >= 4
    assert events == service.events("s")
    assert events[-1].turn_finished.state == api.TURN_STATE_SUCCEEDED


def test_a_call_that_a_closing_service_cancels_is_made_again(driver, root):
    codes = [grpc.StatusCode.CANCELLED, grpc.StatusCode.UNAVAILABLE]

    def list_sessions(request, context):
        if codes:
            context.abort(codes.pop(), "closing")
        return api.ListSessionsResponse(sessions=[{"session_id": "s"}]).SerializeToString()

    with serving(driver, root, ListSessions=list_sessions):
        assert [session.session_id for session in driver("sessions")] == ["s"]


@pytest.mark.parametrize(("reason", "attempts"), [("OVERLOADED", 3), ("QUEUE_FULL", 1)])
def test_of_exhausted_resources_only_overload_is_waited_out(driver, root, reason, attempts):
    request_ids = []

    def start(request, context):
        request_ids.append(api.RunRequest.FromString(request).request_id)
        if len(request_ids) == 3:
            context.abort(grpc.StatusCode.NOT_FOUND, "admitted")
        status = api.message("google.rpc.Status")(code=8, message="no room")
        status.details.add().Pack(
            api.message("google.rpc.ErrorInfo")(reason=reason, domain="grokd")
        )
        context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, status.message)

    with serving(driver, root, Start=start):
        failure = driver("stream", prompt="Go").failure()

    assert failure.message == ("admitted" if reason == "OVERLOADED" else "no room")
    assert request_ids == request_ids[:1] * attempts


def test_a_sessions_terms_can_be_read_and_reset(call):
    list(call("run", prompt="end", session_id="s", max_steps=3))
    assert [session.terms.max_steps for session in call("sessions")] == [3]
    list(call("run", prompt="end", session_id="s", reset_terms=True))
    assert [session.terms.max_steps for session in call("sessions")] == [0]


def test_variables_secrets_limits_and_the_network_are_sent(call, work):
    fields = {
        "access": "ACCESS_WORKSPACE",
        "env": {"A": "é"},
        "secrets": {"B": "hunter2"},
        "limits": {"output_bytes": 1 << 33},
        "network": {"mode": "NETWORK_MODE_LISTED", "allowed_hosts": ["*.example.com"]},
    }
    prompt = """say "$("$GROK_SHELL" -c 'echo $A $B')"; end"""
    [turn] = call("run", prompt=prompt, **fields)
    [response] = call("job", command="echo $A $B", cwd=str(work), **fields)
    [session] = call("sessions")

    assert turn.result == response.job.stdout_tail.strip() == "é [secret B]"
    assert session.terms.limits.output_bytes == 1 << 33
    assert session.terms.network.allowed_hosts == ["*.example.com"]


def test_a_lost_answer_does_not_run_the_turn_twice(call, service, relay):
    relay.hold_answers_after("say once")
    run = call("run", prompt="say once; end")
    eventually(lambda: service.ListSessions().sessions)
    relay.cut()
    [turn] = run
    [session] = service.ListSessions().sessions
    assert (turn.result, turn.session_id, session.num_turns) == ("once", session.session_id, 1)


@pytest.mark.parametrize("command", ["run", "stream"])
def test_cancelling_stops_the_turn(call, service, command):
    running = call(command, prompt=HANG, session_id="s")
    await_text(service)
    running.cancel()
    assert running.failure().code == "CANCELLED"
    assert state(service) == api.TURN_STATE_STOPPED


def test_cancelling_before_start_has_answered_stops_the_turn(call, service, relay):
    relay.hold_answers_after(HANG)
    run = call("run", prompt=HANG, session_id="s")
    eventually(lambda: service.ListSessions().sessions)
    run.cancel()
    await_text(service)
    relay.release()
    assert run.failure().code == "CANCELLED"
    assert state(service) == api.TURN_STATE_STOPPED


def test_cancelling_stops_no_turn_but_the_callers_own(call, service):
    service.Start(prompt=HANG, session_id="s")
    queued = call("stream", prompt="end", session_id="s", if_busy="IF_BUSY_QUEUE")
    queued.until("turn_queued")
    watch = call("follow", session_id="s", turn=1)
    watch.until("text_delta")
    for running in queued, watch:
        running.cancel()
        assert running.failure().code == "CANCELLED"
    assert [state(service, 1), state(service, 2)] == [
        api.TURN_STATE_RUNNING,
        api.TURN_STATE_STOPPED,
    ]


def test_leaving_the_stream_stops_the_turn(call, service):
    assert list(call("peek", prompt=HANG, session_id="s"))[-1].text_delta.text == "waiting"
    assert state(service) == api.TURN_STATE_STOPPED


def test_cut_payloads_come_whole(call, service, root):
    line = f'{{"type":"text","data":"x{LARGE}"}}'
    garbage = b"\xff" * 1_500_000
    (root / "lines").write_bytes(line.encode() + b"\n" + garbage + b"\n")
    [turn] = call("run", prompt=f"cat {root}/lines; end", session_id="s")
    assert service.Wait(session_id="s").truncated
    assert (turn.result == f"x{LARGE}", turn.truncated) == (True, False)
    assert list(call("turns", session_id="s")) == [turn]

    events = list(call("events", session_id="s", view="EVENT_VIEW_ALL"))
    assert [event.sequence for event in events] == list(range(1, turn.end_cursor + 1))
    assert not any(event.truncated for event in events)
    assert sum(event.raw == line for event in events) == 1
    assert sum(event.raw_bytes == garbage for event in events) == 1
    assert "".join(event.text_delta.text for event in events) == turn.result
    assert events[-1].turn_finished.result == turn.result


def test_lists_go_through_every_page_with_their_filter(call, service):
    for session_id in ["a1", "a2", "b", "a3", "a3", "a3"]:
        service.Run(prompt="end", session_id=session_id)
    sessions = call("sessions", page_size=1, session_id_prefix="a")
    assert [session.session_id for session in sessions] == ["a3", "a2", "a1"]
    assert [turn.turn for turn in call("turns", session_id="a3", page_size=2)] == [1, 2, 3]


def test_errors_have_the_services_code_reason_and_facts(call, service):
    service.Start(prompt=HANG, session_id="s")
    failures = [
        running.failure()
        for running in [
            call("run", prompt="end", cwd="relative"),
            call("stream", prompt="end", session_id="s"),
            call("events", session_id="s", after=999),
            call("status", session_id="absent"),
        ]
    ]
    assert [(failure.code, failure.reason) for failure in failures] == [
        ("INVALID_ARGUMENT", "INVALID_FIELD"),
        ("ABORTED", "SESSION_BUSY"),
        ("OUT_OF_RANGE", "CURSOR_IN_FUTURE"),
        ("NOT_FOUND", "SESSION_NOT_FOUND"),
    ]
    assert failures[0].metadata == {"field": "cwd"}
    assert "absent" in failures[3].message
    assert state(service) == api.TURN_STATE_RUNNING


def test_another_service_is_reached_on_the_same_connection(call, work):
    [response] = call("job", command="echo héllo; exit 3", cwd=str(work), yield_after="60s")
    assert (response.job.stdout_tail, response.job.exit_code) == ("héllo\n", 3)
    assert call("job", command="true").failure().metadata == {"field": "cwd"}


def test_a_callback_decides_on_each_request_for_approval(driver, real, model, work):
    driver.environment["GROKD_ADDRESS"] = real.socket
    model.script(shell("echo x > harmless"), shell("echo x > harmful"))

    [turn] = driver("ask", prompt="Go", cwd=str(work))

    assert turn.stop_reason == api.STOP_REASON_NEEDS_APPROVAL
    assert [file.name for file in work.iterdir()] == ["harmless"]
