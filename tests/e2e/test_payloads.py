"""Large payloads, through a client that takes no message over gRPC's default of 4 MiB."""

import random

from grpc import StatusCode

from harness import api
from harness.agent import succeeded
from harness.client import refused

MIB = 1 << 20


def read_whole(service, **payload):
    return b"".join(service.ranges(**payload))


def speak(root, text):
    """A prompt that makes the stand-in say `text`, and the line that it writes."""
    line = f'{{"type":"text","data":"{text}"}}'
    (root / "line").write_text(line + "\n")
    return f"cat {root}/line; end", line


def test_a_large_answer_is_cut_between_characters_and_can_be_read_whole(service, root):
    text = "€" * (2 * MIB)
    prompt, line = speak(root, text)

    turn = succeeded(service.Run(prompt=prompt, session_id="s"))

    assert turn.truncated and turn.result == text[: MIB // 3]
    assert service.Status(session_id="s").last_turn == turn
    assert read_whole(service, session_id="s", turn=1).decode() == text
    cut = [event for event in service.events("s", view="EVENT_VIEW_ALL") if event.truncated]
    raw, delta, message, finished = cut
    assert all(MIB // 2 < event.ByteSize() < MIB + 100 for event in cut)
    assert line.startswith(raw.raw) and text.startswith(message.message_complete.text)
    assert finished.turn_finished.truncated
    assert read_whole(service, session_id="s", sequence=raw.sequence).decode() == line
    whole = api.Event.FromString(read_whole(service, session_id="s", sequence=delta.sequence))
    assert (whole.text_delta.text, whole.truncated) == (text, False)


def test_payloads_that_are_read_by_turns_stay_apart(service):
    payloads = []
    for session_id in "a", "b":
        for word in "first", "other":
            turn = service.Run(prompt=f"say {word}-{session_id}; end", session_id=session_id)
            payloads.append({"session_id": session_id, "turn": turn.turn})
            payloads.append({"session_id": session_id, "sequence": turn.end_cursor})
    wholes = [read_whole(service, **payload) for payload in payloads]
    assert wholes[::2] == [b"first-a", b"other-a", b"first-b", b"other-b"]

    chance = random.Random(1)
    for _ in range(200):
        payload, whole = chance.choice(list(zip(payloads, wholes, strict=True)))
        offset = chance.randrange(7)
        part = service.ReadPayload(offset=offset, limit=2, **payload)
        assert (part.data, part.total_size) == (whole[offset : offset + 2], len(whole))


def test_a_payload_that_is_half_read_goes_with_its_session(service):
    service.Run(prompt="say before; end", session_id="s")
    assert service.ReadPayload(session_id="s", turn=1, limit=2).data == b"be"

    service.DeleteSession(session_id="s")

    with refused(StatusCode.NOT_FOUND):
        service.ReadPayload(session_id="s", turn=1, offset=2)
    service.Run(prompt="say afterwards; end", session_id="s")
    assert service.ReadPayload(session_id="s", turn=1, offset=2).data == b"terwards"


def test_a_large_prompt_is_cut_in_its_event(service):
    prompt = "end; exit #" + "x" * (5 * MIB)
    service.Run(prompt=prompt, session_id="s")

    started = service.await_event("s", "turn_started")

    assert started.truncated
    whole = api.Event.FromString(read_whole(service, session_id="s", sequence=started.sequence))
    assert whole.turn_started.prompt == prompt


def test_many_large_results_are_spread_over_responses(service, root):
    text = "x" * (MIB - 1000)
    prompt, _ = speak(root, text)
    for _ in range(6):
        service.Run(prompt=prompt, session_id="s")

    first = service.ListTurns(session_id="s")
    second = service.ListTurns(session_id="s", page_token=first.next_page_token)

    assert [turn.result for turn in [*first.turns, *second.turns]] == [text] * 6
    assert not any(event.truncated for event in service.events("s", view="EVENT_VIEW_ALL"))


def test_sessions_with_large_labels_are_spread_over_pages(service):
    labels = {f"{n:0128}": "v" * 1024 for n in range(64)}
    service.Run(prompt="end", session_id="s", labels=labels)
    for _ in range(60):
        service.ForkSession(session_id="s")

    first = service.ListSessions()
    second = service.ListSessions(page_token=first.next_page_token)

    assert len(first.sessions) + len(second.sessions) == 61


def test_a_line_over_64_mib_is_cut_and_the_turn_goes_on(service):
    prompt = "head -c 70000000 /dev/zero | tr '\\0' x; echo; say after; end"

    assert succeeded(service.Run(prompt=prompt, session_id="s")).result == "after"

    line = service.await_event("s", "raw", view="EVENT_VIEW_RAW")
    assert line.truncated
    assert service.ReadPayload(session_id="s", sequence=line.sequence).total_size == 64 * MIB
    assert [notice.kind for notice in service.events("s", "notice")] == [api.NOTICE_KIND_LINE_CUT]


def test_read_payload_gives_the_range_asked_for(service):
    service.Run(prompt="say 0123456789; end", session_id="s")

    assert service.ReadPayload(session_id="s", turn=1, offset=2, limit=3).data == b"234"
    assert service.ReadPayload(session_id="s", turn=1, offset=10).data == b""
    with refused(StatusCode.OUT_OF_RANGE, "0 to 10", reason="OFFSET_PAST_END"):
        service.ReadPayload(session_id="s", turn=1, offset=11)
    for sequence in (0, 999):
        with refused(StatusCode.OUT_OF_RANGE):
            service.ReadPayload(session_id="s", sequence=sequence)
    with refused(StatusCode.INVALID_ARGUMENT, "sequence", "turn"):
        service.ReadPayload(session_id="s")
    service.Start(prompt="sleep 300", session_id="s")
    with refused(StatusCode.FAILED_PRECONDITION, reason="TURN_NOT_ENDED"):
        service.ReadPayload(session_id="s", turn=2)
    service.Stop(session_id="s")
    assert service.ReadPayload(session_id="s", turn=2) == api.ReadPayloadResponse()
