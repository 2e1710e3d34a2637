"""What a request may hold, and the error for what it may not."""

import base64

import grpc
import pytest
from grpc import StatusCode

from harness import api
from harness.agent import succeeded
from harness.client import error_info, refused

GIF = {"data": base64.b64encode(b"GIF89a").decode()}

BAD_RUNS = [
    ("prompt", {"prompt": ""}),
    ("prompt", {"prompt": " \t\r\n\u00a0\u2028"}),
    ("prompt", {"messages": [{"role": "user", "content": "both"}]}),
    ("messages", {"prompt": "", "messages": [{"role": "user"}]}),
    ("messages", {"prompt": "", "messages": [{"role": "system", "content": "no user"}]}),
    ("messages", {"prompt": "", "messages": [{"role": "user", "content": [{"type": "image"}]}]}),
    ("messages", {"prompt": "", "messages": [{"role": "user", "content": {"text": "x"}}]}),
    ("cwd", {"cwd": "relative/path"}),
    ("cwd", {"cwd": "~/project"}),
    ("cwd", {"cwd": "/no/such/directory"}),
    ("cwd", {"cwd": __file__}),
    ("cwd", {"cwd": "/tmp\0/x"}),
    ("cwd", {"cwd": "/" + "é" * 1_000_000}),
    ("session_id", {"session_id": "x" * 513}),
    ("session_id", {"session_id": "two\nlines"}),
    ("request_id", {"request_id": "x" * 513}),
    ("model", {"model": "a\0b"}),
    ("timeout", {"timeout": "0s"}),
    ("timeout", {"timeout": "-1s"}),
    ("idle_timeout", {"idle_timeout": "0s"}),
    ("yield_after", {"yield_after": "-0.5s"}),
    ("max_steps", {"max_steps": -1}),
    ("token_budget", {"token_budget": -1}),
    ("access", {"access": 99}),
    ("if_busy", {"if_busy": 99}),
    ("labels", {"labels": {str(n): "" for n in range(65)}}),
    ("labels", {"labels": {"": "no key"}}),
    ("labels", {"labels": {"k" * 129: ""}}),
    ("labels", {"labels": {"k": "v" * 1025}}),
    ("output_schema", {"output_schema": "{not json"}),
    ("output_schema", {"output_schema": ["a list"]}),
    ("output_schema", {"output_schema": {"description": "x" * (120 << 10)}}),
    ("images[1]", {"images": [GIF, {"data": "bm90IGFuIGltYWdl"}]}),
    ("images", {"images": [GIF] * 65}),
    ("allow", {"allow": ["Bash"] * 513}),
    ("deny", {"deny": [f"Bash({'x' * 1024})"]}),
    ("deny", {"deny": ["Shel"]}),
    ("deny", {"deny": ["Bash(rm *"]}),
    ("deny", {"deny": ["Bash,Edit"]}),
    ("mcp_servers", {"mcp_servers": {"two words": {"command": "x"}}}),
    ("mcp_servers", {"mcp_servers": {f"s{n}": {"command": "x"} for n in range(65)}}),
    ("mcp_servers[a]", {"mcp_servers": {"a": {}}}),
    ("mcp_servers", {"mcp_servers": {"a": {"command": "x"}}, "access": "ACCESS_READ_ONLY"}),
    ("allow_slash_command", {"prompt": "/compact", "allow_slash_command": True, "rules": "x"}),
]


@pytest.mark.parametrize("method", ["Run", "Start"])
def test_a_bad_field_is_named_and_leaves_no_session(service, method):
    for field, fields in BAD_RUNS:
        with pytest.raises(grpc.RpcError) as failure:
            service.call(method, {"prompt": "end", **fields})
        error, info = failure.value, error_info(failure.value)
        assert (error.code(), info.reason) == (StatusCode.INVALID_ARGUMENT, "INVALID_FIELD"), field
        assert info.metadata["field"] == field, error.details()
        assert error.details().startswith(field)
    assert not service.ListSessions().sessions


def test_a_request_at_every_limit_runs(service):
    turn = service.Run(
        prompt="end",
        session_id="é" * 256,
        request_id="r" * 512,
        labels={f"{n:0128}": "v" * 1024 for n in range(64)},
        allow=[f"Bash({'a' * 1018})"] * 512,
        deny=[f"Bash({'d' * 1018})"] * 512,
        timeout="315576000000s",
        idle_timeout="315576000000s",
        yield_after="315576000000s",
    )
    succeeded(turn)


def test_a_request_may_be_16_mib_and_no_more(service):
    history = {"role": "assistant", "content": "x" * ((16 << 20) - 100)}
    succeeded(service.Run(messages=[history, {"role": "user", "content": "end"}]))
    with pytest.raises(grpc.RpcError) as failure:
        service.Run(prompt="x" * (16 << 20))
    assert failure.value.code() == StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize(
    ("request_bytes", "words"),
    [
        (b"\x0a\x02\xff\xfe", "UTF-8"),
        (b"\x0a\x7fcut", "decoded"),
        (b"\x0a\x03end\xf8\x06\x01", "field 111"),
        (b"\x12\x00" * 8_000_000, "500,000"),
    ],
    ids=["not UTF-8", "cut short", "an option from a newer client", "millions of messages"],
)
def test_a_request_that_cannot_be_understood_whole_is_refused(service, request_bytes, words):
    with refused(StatusCode.INVALID_ARGUMENT, words):
        service.channel.unary_unary("/grokd.v1.GrokService/Run")(request_bytes)
    assert all(line.startswith("{") for line in service.log_file.read_text().splitlines())


def test_nested_entries_count_towards_the_limit(service):
    with refused(StatusCode.INVALID_ARGUMENT, "500,000"):
        service.Run(prompt="end", mcp_servers={"a": {"command": "x", "args": [""] * 500_000}})


def test_an_unknown_method_is_unimplemented(service):
    with refused(StatusCode.UNIMPLEMENTED, "Dance"):
        service.channel.unary_unary("/grokd.v1.GrokService/Dance")(b"")


def test_every_call_on_an_unknown_session_is_not_found(service):
    methods = ["Wait", "Stop", "Status", "ListTurns", "ReadPayload", "ForkSession", "DeleteSession"]
    for session_id in ("nobody", "\U0001f600" * 1_000_000):
        for method in methods:
            with refused(StatusCode.NOT_FOUND, reason="SESSION_NOT_FOUND"):
                service.call(method, {"session_id": session_id})
        with refused(StatusCode.NOT_FOUND, reason="SESSION_NOT_FOUND"):
            service.events(session_id)


def test_an_unknown_turn_is_not_found(service):
    service.Run(prompt="end", session_id="s")
    for method in ("Wait", "Stop", "ReadPayload"):
        with refused(StatusCode.NOT_FOUND, reason="TURN_NOT_FOUND"):
            service.call(method, {"session_id": "s", "turn": 2})


def test_a_missing_cli_is_explained_and_can_be_installed_later(launch, root):
    service = launch(grok=root / "grok")
    with refused(StatusCode.FAILED_PRECONDITION, "npm install", "--grok", reason="CLI_NOT_FOUND"):
        service.Run(prompt="hello")

    (root / "grok").write_text('#!/bin/sh\necho \'{"type":"end","stopReason":"EndTurn"}\'\n')
    (root / "grok").chmod(0o755)
    assert service.Run(prompt="hello").state == api.TURN_STATE_SUCCEEDED
