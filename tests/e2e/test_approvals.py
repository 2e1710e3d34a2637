"""Asking before a tool runs, with the real CLI."""

import json

import pytest
from grpc import StatusCode

from harness import api
from harness.agent import processes_in, succeeded
from harness.client import refused
from harness.model import answer, shell, tool
from harness.paths import MCP_SERVER
from harness.service import eventually

VIEWER = "viewer-0123456789abcdef"


@pytest.fixture
def real(launch_real, root):
    (root / "tokens").write_text(f"viewer {VIEWER} read-only\n")
    return launch_real(listen="127.0.0.1:0", tokens_file=root / "tokens")


@pytest.fixture
def ask(real, model, work):
    """Starts a turn in which the model takes `steps`, and returns its first request."""

    def start(*steps, session_id="s", **fields):
        model.script(*steps, answer("Done."))
        turn = real.Start(
            prompt="Go", session_id=session_id, cwd=str(work), ask_approval=True, **fields
        )
        event = real.await_event(session_id, "approval_requested", after=turn.cursor)
        return event.approval_requested

    return start


def decide(service, approval, decision, **fields):
    fields |= {"approval_id": approval.approval_id, "decision": f"DECISION_{decision}"}
    service.Approve(session_id="s", **fields)


def use(name, **arguments):
    return tool("use_tool", tool_name=name, tool_input=arguments)


def write(path):
    return tool("write", file_path=path, content="text")


def pending(service):
    return list(service.Status(session_id="s").pending_approvals)


def test_a_call_waits_until_it_is_allowed_and_the_next_asks_again(real, ask, work):
    first = ask(shell("echo 1 > one"), shell("echo 2 > two"))
    assert (first.name, first.kind) == ("run_terminal_command", "execute")
    assert json.loads(first.input_json)["command"] == "echo 1 > one" and len(first.options) == 3
    assert "echo 1 > one" in first.title
    assert pending(real) == [first] and not (work / "one").exists()

    decide(real, first, "ALLOW_ONCE")
    (second,) = eventually(lambda: pending(real))
    with refused(StatusCode.NOT_FOUND, reason="APPROVAL_NOT_PENDING"):
        decide(real, first, "ALLOW_ONCE")
    assert (work / "one").exists() and not (work / "two").exists()
    decide(real, second, "ALLOW_ONCE")

    assert succeeded(real.Wait(session_id="s")).result == "Done."
    assert real.events("s", "approval_resolved")[1] == api.ApprovalResolved(
        approval_id=second.approval_id, decision=api.DECISION_ALLOW_ONCE, caller="local"
    )
    assert (work / "two").exists() and processes_in(work) == []


def test_allowing_for_the_session_lasts_and_covers_no_other_command_or_session(real, ask, work):
    first = ask(shell("rm -f a"))
    assert first.grant == "Bash(rm -f a)"
    decide(real, first, "ALLOW_FOR_SESSION")
    succeeded(real.Wait(session_id="s"))
    real.restart()
    for name in "ab":
        (work / name).touch()

    second = ask(shell("rm -f a"), shell("rm -f b"))

    assert second.grant == "Bash(rm -f b)"
    assert not (work / "a").exists() and (work / "b").exists()
    assert real.Status(session_id="s").session.approved_tools == [first.grant]
    assert ask(shell("rm -f a"), session_id="other").grant == first.grant
    real.Stop(session_id="s")
    assert ask(shell("rm -f a"), reset_terms=True).grant == first.grant


@pytest.mark.parametrize(
    ("grant", "seen", "covered", "other"),
    [
        ("Bash(git add *)", shell("git add a"), shell("git add -A"), shell("git add b; rm b")),
        ("MCPTool(db__report)", use("db__report"), use("db__report", row=2), use("db2__report")),
        ("Edit({}/a)", write("a"), write("./a"), write("b")),
    ],
)
def test_a_grant_covers_what_it_shows_and_no_more(real, ask, work, grant, seen, covered, other):
    server = {"command": "python3", "args": [str(MCP_SERVER)]}
    approval = ask(seen, covered, other, mcp_servers={"db": server, "db2": server})
    assert approval.grant == grant.format(work)

    decide(real, approval, "ALLOW_FOR_SESSION")

    (later,) = eventually(lambda: pending(real))
    assert (later.approval_id, later.tool_call_id) == ("1.2", "call_3_0")
    feed = real.await_event("", "approval_requested").approval_requested
    assert feed.approval_id == approval.approval_id and not feed.grant


def test_an_mcp_call_is_asked_about_by_its_tools_name_and_arguments(real, ask):
    server = {"command": "python3", "args": [str(MCP_SERVER)]}
    arguments = {"row": 2, "tool_name": "db__other"}

    approval = ask(
        tool("use_tool", tool_name="db__report", tool_input=arguments), mcp_servers={"db": server}
    )

    (started,) = real.events("s", "tool_started", until="UNTIL_NOW")
    assert (approval.name, approval.kind) == (started.name, started.kind)
    assert (approval.name, json.loads(approval.input_json)) == ("db__report", arguments)
    assert approval.grant == "MCPTool(db__report)"


def test_a_denial_ends_the_turn(real, ask, work):
    decide(real, ask(shell("echo x > f")), "DENY")

    assert real.Wait(session_id="s").stop_reason == api.STOP_REASON_NEEDS_APPROVAL
    assert not (work / "f").exists()


def test_a_denial_with_a_message_lets_the_agent_go_on(real, model, ask, work):
    decide(real, ask(shell("echo x > f")), "DENY", message='Leave "f" alone')

    succeeded(real.Wait(session_id="s"))
    assert 'Leave "f" alone' in model.heard() and not (work / "f").exists()


def test_a_request_that_nobody_answers_is_denied_and_is_not_idleness(real, ask, work):
    succeeded(
        real.Run(prompt="Go", session_id="s", cwd=str(work), ask_approval=True, keep_warm="600s")
    )
    ask(shell("echo x > f"), approval_timeout="3s", idle_timeout="2s")

    assert real.Wait(session_id="s").stop_reason == api.STOP_REASON_NEEDS_APPROVAL
    (resolved,) = real.events("s", "approval_resolved")
    assert (resolved.decision, resolved.caller) == (api.DECISION_DENY, "")
    assert not (work / "f").exists()


@pytest.mark.parametrize("reason", ["STOP_REASON_STOPPED", "STOP_REASON_INTERRUPTED"])
def test_a_request_ends_with_its_turn(real, ask, work, reason):
    late = ask(shell("echo x > f"), keep_warm="600s")
    if reason == "STOP_REASON_STOPPED":
        real.Stop(session_id="s")
    else:
        real.interrupt()
        real.start()
    assert real.Wait(session_id="s").stop_reason == getattr(api, reason)
    assert pending(real) == [] and [t.failed for t in real.events("s", "tool_finished")] == [True]

    ask(shell("echo y > g"))
    with refused(StatusCode.NOT_FOUND, reason="APPROVAL_NOT_PENDING"):
        decide(real, late, "ALLOW_ONCE")
    assert list(work.iterdir()) == []


def test_neither_the_agent_nor_a_reader_can_approve(real, ask, work):
    first = ask(shell("printf %s $GROKD_TOKEN > token"), shell("echo x > f"))
    decide(real, first, "ALLOW_ONCE")
    (second,) = eventually(lambda: pending(real))

    for client in (real.over_tcp(VIEWER), real.as_agent((work / "token").read_text())):
        assert pending(client) == [second]
        with refused(StatusCode.PERMISSION_DENIED):
            decide(client, second, "ALLOW_ONCE")


def test_the_users_configuration_cannot_approve_in_advance(real, root, ask):
    (root / "home/.grok/config.toml").write_text('[ui]\npermission_mode = "always-approve"\n')
    assert ask(shell("echo x > f")).name == "run_terminal_command"


def test_status_cuts_a_large_request(real, ask):
    asked = ask(tool("write", file_path="big", content="é" * 50_000))
    (listed,) = pending(real)
    assert listed.truncated and asked.input_json.startswith(listed.input_json)


def test_bad_requests_are_refused(service):
    for fields in ({"ask_approval": True, "always_approve": True}, {"approval_timeout": "1s"}):
        with refused(StatusCode.INVALID_ARGUMENT, "ask_approval"):
            service.Run(prompt="end", **fields)
    with refused(StatusCode.INVALID_ARGUMENT, "decision"):
        service.Approve(session_id="s", approval_id="1.1")
    with refused(StatusCode.INVALID_ARGUMENT, "message"):
        service.Approve(session_id="s", decision="DECISION_ALLOW_ONCE", message="But")
