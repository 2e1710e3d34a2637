"""Memory, threads and descriptors under subscribers and turns that pile up."""

import grpc

from harness import api
from harness.client import Client
from harness.service import eventually
from robustness.checker import STALL_BUDGET_BYTES, check
from robustness.footprint import descriptors, memory, peak_memory, threads
from robustness.history import FEED, History, Stall
from robustness.scale import SANITIZED, sized

# gRPC starts and ends a few threads as it sees fit, and the readers and workers start on demand.
SPARE_THREADS = 24
# Each of the eight reading threads opens the store and its log when it first needs to.
SPARE_DESCRIPTORS = 16

# Each line is two events, one raw and one typed.
MILLION_EVENTS = """
response=$(for _ in {1..99}; do say %s; done; echo '{"type":"usage","usage":{}}')
yes "$response" | head -n 500000
end
""" % ("x" * 80)


def own_connection(service):
    return Client(grpc.insecure_channel(service.socket, [("grpc.use_local_subchannel_pool", 1)]))


def read_through(stream, cursor):
    """Reads until `cursor`, checks that nothing is missing, and returns the size in bytes."""
    count = size = 0
    while count < cursor:
        response = next(stream)
        if response.events:
            assert response.events[0].sequence == count + 1
            count += len(response.events)
            assert response.events[-1].sequence == count
            size += response.ByteSize()
    stream.cancel()
    return size


def run_and_read_a_million_events(service, session_id):
    turn = service.Run(session_id=session_id, prompt=MILLION_EVENTS)
    read_through(service.Events(session_id=session_id, view="EVENT_VIEW_ALL"), turn.end_cursor)
    return turn


def test_a_subscriber_that_never_reads_a_million_events_costs_little_and_loses_none(service):
    pid = service.process.pid
    # What the turn and a reader cost by themselves.
    run_and_read_a_million_events(service, "alone")
    before = peak_memory(pid)
    service.Run(session_id="s", prompt="end")
    client = own_connection(service)
    stalled = client.Events(session_id="s", view="EVENT_VIEW_ALL", until="UNTIL_FOREVER")
    stalled.initial_metadata()

    turn = run_and_read_a_million_events(service, "s")

    growth = 0 if SANITIZED else peak_memory(pid) - before
    finished = turn.state == api.TURN_STATE_SUCCEEDED
    assert check(History(stalls=[Stall(growth, finished)], logs={FEED: []})) == []
    unread = read_through(stalled, turn.end_cursor)
    assert turn.end_cursor > 1_000_000 and unread > 2 * STALL_BUDGET_BYTES
    print(f"events={turn.end_cursor} unread={unread >> 20}MiB growth={growth >> 20}MiB")
    client.channel.close()


def test_abandoned_streams_give_back_what_they_held(service):
    pid = service.process.pid
    service.Run(session_id="s", prompt="say hi; end")
    idle_threads, idle_descriptors = threads(pid), descriptors(pid)

    def abandon_500_streams():
        clients = [own_connection(service) for _ in range(50)]
        streams = [c.Events(session_id="s", until="UNTIL_FOREVER") for c in clients * 10]
        for stream in streams:
            next(stream)
        assert descriptors(pid) >= idle_descriptors + 40
        for client in clients:
            client.channel.close()
        eventually(lambda: descriptors(pid) <= idle_descriptors + SPARE_DESCRIPTORS)
        return memory(pid)

    idle = memory(pid)
    sizes = [abandon_500_streams() for _ in range(sized(8, 40))]

    # Were the streams kept, each round would cost what the first did.
    assert SANITIZED or sizes[-1] - sizes[1] < 2 * (sizes[0] - idle), (idle, sizes)
    assert threads(pid) <= idle_threads + SPARE_THREADS
    print(f"idle={idle >> 20}MiB first={sizes[0] >> 20}MiB last={sizes[-1] >> 20}MiB")


def test_live_turns_and_streams_take_no_thread_each(launch):
    count = sized(200, 1000)
    service = launch(max_live_turns=count)
    pid = service.process.pid
    service.Run(prompt="end")
    idle_threads, idle_descriptors = threads(pid), descriptors(pid)
    sessions = [f"s{n}" for n in range(count)]

    for session_id in sessions:
        assert service.Start(session_id=session_id, prompt="say up; exec sleep 600").started
    streams = [service.Events(session_id=session_id) for session_id in sessions * 5]
    for stream in streams:
        next(r for r in stream if any(event.HasField("text_delta") for event in r.events))

    assert threads(pid) <= idle_threads + SPARE_THREADS
    print(
        f"turns={count} streams={len(streams)} threads={threads(pid)} (idle {idle_threads})",
        f"descriptors={descriptors(pid)} memory={memory(pid) >> 20}MiB",
    )
    stops = [service.call("Stop", {"session_id": s}, future=True) for s in sessions]
    assert all(stop.result().stopped for stop in stops)
    for stream in streams:
        *_, last = (event for response in stream for event in response.events)
        assert last.turn_finished.state == api.TURN_STATE_STOPPED
    eventually(lambda: descriptors(pid) <= idle_descriptors + SPARE_DESCRIPTORS)
