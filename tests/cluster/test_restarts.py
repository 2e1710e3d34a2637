"""A host that is restarted within its lease, and one that is not."""

import pytest

from harness import api
from harness.agent import processes_in, succeeded
from harness.hosts import await_down
from harness.service import eventually
from robustness.recorder import retrying


def start_turn(host, work):
    host.Start(prompt="say one; await gate; say two; end", session_id="s", cwd=str(work))
    host.await_event("s", "text_delta")


@pytest.mark.parametrize("go_away", ["kill", "stop"])
def test_a_turn_goes_on_and_another_hosts_subscriber_sees_no_gap(hosts, a, work, go_away):
    b = hosts.add("b", on_shutdown=None)
    start_turn(b, work)
    texts = (e.text_delta.text for e in a.follow("s") if e.HasField("text_delta"))
    assert next(texts) == "one"

    getattr(b, go_away)()
    b.start()
    (work / "gate").touch()

    assert list(texts) == ["two"]
    assert succeeded(retrying(a.Wait, session_id="s")).result == "onetwo"


def test_a_host_that_has_handed_over_keeps_its_lease_until_its_turns_are_gone(hosts, a, work):
    b = hosts.add("b", on_shutdown=None, lease="4s")
    start_turn(b, work)

    b.stop()

    assert [host.live for host in a.ListHosts().hosts] == [True, True]
    assert processes_in(work)
    await_down(a, "b")
    eventually(lambda: processes_in(work) == [], seconds=2)
    a.MoveHost(source="b")
    assert a.Wait(session_id="s").stop_reason == api.STOP_REASON_INTERRUPTED
