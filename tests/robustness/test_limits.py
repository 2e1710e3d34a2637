"""Each stated limit, in a service that dies if it takes much more memory than it has."""

import base64
import resource

import grpc
import pytest

from harness import api
from harness.client import refused
from robustness.footprint import peak_memory, status_number
from robustness.scale import SANITIZED

MIB = 1 << 20
PNG = {"data": base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()}

# For each field: a value of a given size, the largest size allowed, and one far past it.
LIMITS = {
    "session_id": ("session_id", lambda n: "x" * n, 512, 15 * MIB),
    "request_id": ("request_id", lambda n: "x" * n, 512, 15 * MIB),
    "model": ("model", lambda n: "x" * n, 512, 15 * MIB),
    "labels": ("labels", lambda n: {f"k{i}": "" for i in range(n)}, 64, 100_000),
    "label key": ("labels", lambda n: {"x" * n: ""}, 128, 15 * MIB),
    "label value": ("labels", lambda n: {"k": "x" * n}, 1024, 15 * MIB),
    "schema": ("output_schema", lambda n: f'{{"title":"{"x" * (n - 12)}"}}', 120 << 10, 15 * MIB),
    "rules": ("allow", lambda n: ["Edit"] * n, 512, 100_000),
    "rule": ("deny", lambda n: [f"Bash({'x' * (n - 6)})"], 1024, 15 * MIB),
    "images": ("images", lambda n: [PNG] * n, 64, 20_000),
    "servers": ("mcp_servers", lambda n: {f"m{i}": {"command": "x"} for i in range(n)}, 64, 20_000),
}


def cap_memory(service, headroom):
    """An allocation past the cap fails, which ends the service and so the test."""
    service.Run(prompt="end")
    if not SANITIZED:
        cap = (status_number(service.process.pid, "VmData") << 10) + headroom
        resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (cap, cap))


@pytest.mark.parametrize(("field", "value", "limit", "huge"), LIMITS.values(), ids=LIMITS)
def test_a_field_is_accepted_at_its_limit_and_refused_past_it(service, field, value, limit, huge):
    cap_memory(service, 192 * MIB)
    for size in (limit + 1, huge):
        with refused(grpc.StatusCode.INVALID_ARGUMENT, field):
            service.Start(prompt="end", **{field: value(size)})
    assert service.Start(prompt="end", **{field: value(limit)}).started


def test_a_request_over_16_mib_is_refused(service):
    cap_memory(service, 192 * MIB)
    for size in (16 * MIB, 64 * MIB):
        start = service.call("Start", {"prompt": "x" * size}, future=True)
        assert start.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert service.Run(prompt="end").state == api.TURN_STATE_SUCCEEDED


def test_a_full_queue_refuses_and_its_prompts_are_not_held_in_memory(launch):
    service = launch(max_live_turns=1, max_queued_turns=100)
    cap_memory(service, 96 * MIB)
    service.Start(session_id="s", prompt="sleep 300")
    for _ in range(100):
        assert not service.Start(prompt="#" * MIB).started

    with refused(grpc.StatusCode.RESOURCE_EXHAUSTED, "queue is full", "100"):
        service.Start(session_id="late", prompt="end")

    with refused(grpc.StatusCode.NOT_FOUND):
        service.Status(session_id="late")


def test_a_line_far_over_64_mib_is_cut_and_the_turn_goes_on(service):
    cap_memory(service, 640 * MIB)

    turn = service.Run(
        prompt="head -c 1G /dev/zero | tr '\\0' x; echo; say after; end",
        limits={"output_bytes": 2 << 30},
    )

    assert (turn.state, turn.result) == (api.TURN_STATE_SUCCEEDED, "after")
    notices = service.events(turn.session_id, "notice")
    assert [notice.kind for notice in notices] == [api.NOTICE_KIND_LINE_CUT]
    print(f"peak={peak_memory(service.process.pid) >> 20}MiB")


def test_a_flood_on_standard_error_is_not_kept(service):
    cap_memory(service, 96 * MIB)

    turn = service.Run(prompt="yes noise | head -c 256M >&2; echo the cause >&2; exit 1")

    assert turn.error.message.endswith("the cause")
