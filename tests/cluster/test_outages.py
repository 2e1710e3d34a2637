"""A database that is away, or that may or may not have committed."""

import random
import signal

import pytest
from grpc import StatusCode

from cluster.bad_link import FATES, HOST, BadLink
from harness import api
from harness.agent import gated, processes_in, succeeded
from harness.client import refused
from harness.jobs import background, until
from harness.postgres import Postgres
from harness.service import eventually
from robustness import footprint
from robustness.checker import check
from robustness.load import load
from robustness.recorder import Recorder, retrying
from robustness.scale import SANITIZED, SEED, sized


@pytest.fixture(scope="module")
def own_postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(own_postgres):
    """One that these tests may stop."""
    yield own_postgres
    if own_postgres.process.poll() is not None:
        own_postgres.start()


@pytest.fixture
def link(hosts, postgres):
    with BadLink(postgres, hosts.url) as link:
        yield link


def test_a_short_outage_acknowledges_nothing_and_loses_nothing(hosts, postgres, work):
    a, b = hosts.add("a", lease="10m"), hosts.add("b", lease="10m")
    prompt = f"say one; await {work}/gate; say two; end; touch {work}/ended"
    a.Start(prompt=prompt, session_id="s")
    texts = (e.text_delta.text for e in b.follow("s") if e.HasField("text_delta"))
    assert next(texts) == "one"

    postgres.stop(signal.SIGQUIT)
    (work / "gate").touch()
    eventually((work / "ended").exists)
    for host in a, b:
        for method, fields in (
            ("Start", {"prompt": f"touch {work}/launched", "session_id": "refused"}),
            ("Wait", {"session_id": "s"}),
            ("Approve", {"session_id": "s", "approval_id": "1", "decision": "DECISION_DENY"}),
            ("ListSessions", {}),
        ):
            with refused(StatusCode.UNAVAILABLE, reason="STORE_UNAVAILABLE"):
                host.call(method, fields)
    postgres.start()

    assert list(texts) == ["two"]
    assert succeeded(retrying(b.Wait, session_id="s")).result == "onetwo"
    assert [session.session_id for session in retrying(a.ListSessions).sessions] == ["s"]
    assert not (work / "launched").exists() and not a.log("lease_lost")


def test_health_follows_the_database_with_no_other_call(hosts, postgres):
    a = hosts.add("a", lease="10m")
    watch = a.Watch()
    first = next(watch)
    assert first.status == first.SERVING

    postgres.stop()
    eventually(lambda: a.Check().status == first.NOT_SERVING)
    assert next(watch).status == first.NOT_SERVING

    postgres.start()
    assert next(watch).status == a.Check().status == first.SERVING


def test_a_turn_can_be_stopped_while_the_database_is_away(hosts, postgres, work):
    a = hosts.add("a", lease="10m")
    a.Start(prompt=gated(work / "never"), session_id="s", cwd=str(work))
    a.await_event("s", "text_delta")
    postgres.stop()

    with refused(StatusCode.UNAVAILABLE):
        a.Stop(session_id="s")

    eventually(lambda: processes_in(work) == [])
    postgres.start()
    assert retrying(a.Wait, session_id="s").state == api.TURN_STATE_STOPPED


def test_output_and_calls_during_an_outage_take_bounded_memory(hosts, postgres, work):
    a = hosts.add("a", lease="10m")
    lines, line = 1500, "x" * 50_000
    flood = f"touch {work}/begun; yes {line} | head -n {lines}; touch {work}/written"
    a.Start(prompt=f"await {work}/gate; {flood}; say done; end", session_id="s")
    postgres.stop()
    before = footprint.peak_memory(a.process.pid)

    (work / "gate").touch()
    eventually((work / "begun").exists)
    for _ in range(200):
        with refused(StatusCode.UNAVAILABLE):
            a.Start(prompt="#" * 500_000)

    assert not (work / "written").exists()
    assert SANITIZED or footprint.peak_memory(a.process.pid) - before < 48 << 20
    postgres.start()
    assert succeeded(retrying(a.Wait, session_id="s")).result == "done"
    assert sum(event.raw == line for event in a.follow("s", view="EVENT_VIEW_RAW")) == lines


def test_a_host_that_loses_its_lease_ends_its_turns_and_comes_back(hosts, postgres, work):
    a = hosts.add("a", lease="6s")
    a.Start(prompt=gated(work / "never"), session_id="s", cwd=str(work))
    a.Start(prompt="say queued; end", session_id="s", if_busy="IF_BUSY_QUEUE")
    job_id = background(a, until(work / "gate"), cwd=str(hosts.root))
    a.await_event("s", "text_delta")

    postgres.stop()

    eventually(lambda: a.log("waiting_to_join"))
    assert a.log("lease_lost") and processes_in(work) == []
    postgres.start()
    assert retrying(a.Wait, session_id="s", turn=1).stop_reason == api.STOP_REASON_INTERRUPTED
    assert a.Wait(session_id="s", turn=2).result == "queued"
    (work / "gate").touch()
    assert a.WaitJob(job_id=job_id).job.state == api.JOB_STATE_SUCCEEDED
    assert [(host.live, host.epoch) for host in a.ListHosts().hosts] == [(True, 2)]


def test_a_host_that_waits_for_the_database_can_be_stopped(hosts, postgres):
    a = hosts.add("a", lease="2s")
    postgres.stop()
    eventually(lambda: a.log("waiting_to_join"))
    a.process.terminate()
    assert a.process.wait(60) == 0


@pytest.mark.parametrize("fate", FATES)
def test_the_answer_to_a_commit_in_doubt_is_the_truth(hosts, link, b, work, fate):
    unlucky = hosts.add(HOST, database=link.url)
    fates = iter([fate])
    link.fate = lambda: next(fates, None)
    request = {"prompt": f"echo ran >> {work}/journal; end", "session_id": "s"}

    code = unlucky.call("Start", request, future=True).code()

    assert link.breaks == 1
    if fate == "is not answered":
        assert code == StatusCode.OK
        succeeded(b.Wait(session_id="s"))
    else:
        assert code == StatusCode.UNAVAILABLE
        assert succeeded(unlucky.Run(**request)).turn == 1
    assert (work / "journal").read_text() == "ran\n"
    assert b.Status(session_id="s").session.num_turns == 1


def test_the_guarantees_hold_when_commits_break_at_random(hosts, link):
    recorder = Recorder(hosts.add(HOST, database=link.url, max_live_turns=3))
    rng = random.Random(SEED)
    link.fate = lambda: rng.choice(FATES) if rng.random() < 0.1 else None

    with load(recorder, SEED):
        eventually(lambda: link.breaks >= sized(30, 500), 150)
        link.fate = lambda: None

    assert check(recorder.finish()) == []
