"""More connections than there are descriptors, and more large requests than there is room for."""

import resource
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import grpc
import pytest
from grpc import StatusCode

from harness import api
from harness.certificates import make_certificate
from harness.client import Client, error_info, refused
from harness.service import eventually, refusal_to_start
from harness.web import GRPC_WEB, Web, bearer, frame, messages
from robustness.footprint import descriptors, memory, peak_memory
from robustness.scale import SANITIZED

MIB = 1 << 20
BUDGET = 128 * MIB
LARGEST = 16 * MIB
START = "/grokd.v1.GrokService/Start"
CHECK = "/grpc.health.v1.Health/Check"

DESCRIPTORS = 256
# What the service makes of that many.
PORT_LIMIT = 48
FLOOD = 300


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def launch_with_ports(launch):
    return lambda **flags: launch(**{"listen": "127.0.0.1:0", "http": "127.0.0.1:0", **flags})


@pytest.fixture
def launch_tight(launch_with_ports):
    """Starts a service that cannot have more than DESCRIPTORS."""

    def start(**flags):
        service = launch_with_ports(**flags)
        service.within = ["prlimit", f"--nofile={DESCRIPTORS}"]
        service.restart()
        return service

    return start


def connect(stack, address, count=1):
    """Connections that send nothing. `address` is a port's, or a Unix socket's path."""
    connections = []
    for _ in range(count):
        if isinstance(address, str):
            host, port = address.removeprefix("http://").rsplit(":", 1)
            connection = socket.create_connection((host.strip("[]"), int(port)), timeout=60)
        else:
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(str(address))
        connections.append(stack.enter_context(connection))
    return connections


def await_closed(connection):
    """Reads what the service sends, such as HTTP/2's settings, until it hangs up."""
    while connection.recv(4096):
        pass


def on_new_connection(service):
    return Client(grpc.insecure_channel(service.socket, [("grpc.use_local_subchannel_pool", 1)]))


def succeeds(client):
    return client.Run(prompt="end").state == api.TURN_STATE_SUCCEEDED


def test_a_flood_of_silent_connections_locks_no_one_out(launch_tight, stack):
    service = launch_tight()
    for address in (service.address, service.data_dir / "agent.sock"):
        connect(stack, address, FLOOD)
    connect(stack, service.http, FLOOD // 3)

    assert succeeds(on_new_connection(service))
    assert succeeds(service.over_tcp(service.token()))
    assert succeeds(Web(service.http).client(service.token()))
    assert descriptors(service.process.pid) < DESCRIPTORS * 3 // 4
    assert not service.log("cannot_accept")
    limits = {entry["address"]: entry["limit"] for entry in service.log("connections_at_limit")}
    assert limits[service.address] == PORT_LIMIT

    stack.close()
    assert succeeds(service.over_tcp(service.token()))
    agent = Client(grpc.insecure_channel(f"unix://{service.data_dir}/agent.sock"))
    assert agent.Check().status == agent.Check().SERVING


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_a_flood_spares_idle_clients_and_health_checkers(launch_tight, stack, host):
    if host == "[::1]" and not has_ipv6_loopback():
        pytest.skip("this machine has no IPv6")
    service = launch_tight(listen=f"{host}:0")
    client, checker = service.over_tcp(service.token()), service.over_tcp()
    client.ListSessions()
    checker.Check()
    states = []
    for idle in (client, checker):
        idle.channel.subscribe(states.append)
    eventually(lambda: len(states) == 2)

    await_closed(connect(stack, service.address, 3 * PORT_LIMIT)[PORT_LIMIT])

    assert succeeds(client)
    checker.Check()
    assert states == [grpc.ChannelConnectivity.READY] * 2


def has_ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_a_flood_spares_an_idle_http_connection_that_has_shown_a_token(launch_tight, stack):
    service = launch_tight()
    connection = stack.enter_context(closing(Web(service.http).connect()))

    def scrape():
        connection.request("GET", "/metrics", headers=bearer(service.token()))
        response = connection.getresponse()
        response.read()
        return response.status

    assert scrape() == 200
    await_closed(connect(stack, service.http, PORT_LIMIT)[0])
    assert scrape() == 200


def test_health_checkers_that_fill_the_port_give_way_to_a_token(launch_tight, stack):
    service = launch_tight()
    for _ in range(PORT_LIMIT):
        checker = service.over_tcp()
        stack.enter_context(checker.channel)
        checker.Check()

    assert succeeds(service.over_tcp(service.token()))
    assert service.log("connections_at_limit")


def test_a_port_full_of_clients_takes_another_when_one_leaves(launch_tight, stack):
    service = launch_tight()
    clients = [service.over_tcp(service.token()) for _ in range(PORT_LIMIT + 1)]
    for client in clients[:-1]:
        stack.enter_context(client.channel)
        client.ListSessions()

    waiting = clients[-1].call("ListSessions", {}, future=True)
    eventually(lambda: service.log("connections_at_limit"))
    assert succeeds(service)
    assert not waiting.done()
    clients[0].channel.close()

    assert waiting.code() == StatusCode.OK


def test_tls_works_behind_handshakes_that_never_begin(launch_tight, root, stack):
    make_certificate(root, "ca")
    make_certificate(root, "server", "ca")
    service = launch_tight(tls_cert=root / "server.pem", tls_key=root / "server.key")
    tls = grpc.ssl_channel_credentials((root / "ca.pem").read_bytes())

    silent = connect(stack, service.address, 2 * PORT_LIMIT)

    assert succeeds(service.over_tcp(service.token(), tls))
    await_closed(silent[0])


@pytest.mark.parametrize(
    ("flag", "file"), [("tls_cert", "junk"), ("tls_key", "ca.key"), ("tls_client_ca", "junk")]
)
def test_a_tls_file_that_cannot_be_used_stops_the_start(root, flag, file):
    make_certificate(root, "ca")
    make_certificate(root, "server", "ca")
    (root / "junk").write_text("not PEM")
    flags = {"tls_cert": root / "server.pem", "tls_key": root / "server.key", flag: root / file}

    assert "TLS file" in refusal_to_start(root, listen="127.0.0.1:0", **flags)


def test_every_address_accepts_again_after_descriptors_ran_out(launch_with_ports, stack):
    service = launch_with_ports()
    pid = service.process.pid
    addresses = [service.address, service.http]
    addresses += [service.data_dir / "grokd.sock", service.data_dir / "agent.sock"]
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    for address in addresses:
        connect(stack, address)
    eventually(lambda: len(service.log("cannot_accept")) == len(addresses))

    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)

    assert succeeds(on_new_connection(service))
    assert succeeds(service.over_tcp(service.token()))
    assert succeeds(Web(service.http).client(service.token()))
    with refused(StatusCode.UNAUTHENTICATED):
        service.as_agent("wrong").Status()


def announce(stack, service, path, size, headers):
    """A gRPC-Web request of which only the head is sent."""
    connection = stack.enter_context(closing(Web(service.http).connect()))
    connection.request("POST", path, None, GRPC_WEB | headers | {"Content-Length": str(size + 5)})
    return connection


def is_overloaded(client):
    """Asks with a request that is large, and starts nothing."""
    with pytest.raises(grpc.RpcError) as failure:
        client.Start(prompt=" " * MIB)
    return error_info(failure.value).reason == "OVERLOADED"


def fill_budget(stack, service):
    for _ in range(BUDGET // LARGEST):
        announce(stack, service, START, LARGEST, bearer(service.token()))
    # A request that is answered after those heads were sent has been read after them.
    Web(service.http).client().Check()
    eventually(lambda: is_overloaded(service))


def test_a_full_budget_refuses_large_requests_and_no_small_one(launch_with_ports, stack):
    service = launch_with_ports()
    clients = [service, service.over_tcp(service.token())]
    clients.append(Web(service.http).client(service.token()))
    fill_budget(stack, service)

    for client in clients:
        with refused(StatusCode.RESOURCE_EXHAUSTED, "128 MiB", reason="OVERLOADED"):
            client.Start(session_id="large", prompt="#" * (15 * MIB))
        session_id = client.Start(prompt="sleep 300 #" + "x" * 100_000).session_id
        client.Status(session_id=session_id)
        assert client.Stop(session_id=session_id).stopped
    with refused(StatusCode.NOT_FOUND):
        service.Status(session_id="large")

    stack.close()
    eventually(lambda: not is_overloaded(service))


def test_a_body_in_chunks_is_counted_as_it_grows(launch_with_ports, stack):
    service = launch_with_ports()
    fill_budget(stack, service)
    connection = stack.enter_context(closing(Web(service.http).connect()))
    body = frame(api.RunRequest(prompt="#" * MIB).SerializeToString())

    connection.request("POST", START, iter([body]), GRPC_WEB | bearer(service.token()))

    with refused(StatusCode.RESOURCE_EXHAUSTED, reason="OVERLOADED"):
        list(messages(connection.getresponse()))


def test_grpc_requests_that_never_arrive_are_counted_and_given_back(launch_with_ports):
    service = launch_with_ports()
    web = Web(service.http).client(service.token())
    ended = threading.Event()

    def nothing():
        ended.wait(60)
        yield from ()

    start = service.channel.stream_unary(START)
    calls = [start.future(nothing(), timeout=60) for _ in range(BUDGET // LARGEST + 1)]
    (last,) = eventually(lambda: [call for call in calls if call.done()])
    assert error_info(last).reason == "OVERLOADED"
    assert is_overloaded(web)

    for call in calls:
        call.cancel()
    eventually(lambda: not is_overloaded(web))
    ended.set()


def test_callers_without_credentials_get_none_of_the_budget(launch_with_ports, stack):
    service = launch_with_ports()
    for path, code in [(CHECK, StatusCode.INVALID_ARGUMENT), (START, StatusCode.UNAUTHENTICATED)]:
        for _ in range(BUDGET // LARGEST):
            with refused(code):
                list(messages(announce(stack, service, path, LARGEST, {}).getresponse()))
    with refused(StatusCode.INVALID_ARGUMENT, "128 KiB"):
        service.over_tcp().Check(service="x" * (15 * MIB))

    assert not is_overloaded(service)


def test_an_endless_request_without_credentials_is_refused_before_its_end(launch_with_ports, stack):
    service = launch_with_ports()
    (connection,) = connect(stack, service.address)
    stream = stack.enter_context(connection.makefile("rb"))
    data, headers, settings, window_update = 0, 1, 4, 8

    def send(kind, flags, stream_id, payload=b""):
        header = len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream_id)
        connection.sendall(header + payload)

    def receive():
        header = stream.read(9)
        return header[3], int.from_bytes(header[5:]), stream.read(int.from_bytes(header[:3]))

    fields = {":method": "POST", ":scheme": "http", ":path": CHECK, ":authority": "localhost"}
    fields |= {"content-type": "application/grpc", "te": "trailers"}
    block = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in fields.items())
    connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
    send(settings, 0, 0)
    send(headers, 4, 1, block.encode())
    send(data, 0, 1, struct.pack(">BI", 0, 1 << 30))
    # The windows of the connection and of the stream.
    windows, unsent = [65530, 65530], MIB
    while True:
        while size := min(*windows, unsent, 16384):
            send(data, 0, 1, bytes(size))
            windows, unsent = [window - size for window in windows], unsent - size
        kind, stream_id, payload = receive()
        if kind == headers:
            break
        if kind == window_update:
            windows[stream_id] += int.from_bytes(payload)

    assert b"128 KiB" in payload


@pytest.mark.parametrize("transport", ["grpc", "web"])
def test_runs_that_wait_hold_neither_budget_nor_their_requests(launch_with_ports, transport):
    service = launch_with_ports(max_live_turns=1)
    client = service if transport == "grpc" else Web(service.http).client(service.token())
    service.Start(session_id="s", prompt="sleep 300")
    before = memory(service.process.pid)
    runs = []

    for count in range(1, 13):
        fields = {"session_id": "s", "prompt": "#" * (15 * MIB), "if_busy": "IF_BUSY_QUEUE"}
        runs.append(client.call("Run", fields, future=True))
        eventually(lambda n=count: service.ListSessions().sessions[0].queued_turns == n)

    eventually(lambda: SANITIZED or memory(service.process.pid) - before < 90 * MIB)
    service.Stop(session_id="s", clear_queue=True)
    turns = [run.result() if transport == "grpc" else next(iter(run)) for run in runs]
    assert {turn.state for turn in turns} == {api.TURN_STATE_STOPPED}


@pytest.mark.parametrize("transport", ["grpc", "web"])
def test_64_large_starts_at_once_take_bounded_memory(launch_with_ports, transport):
    service = launch_with_ports(max_live_turns=1)
    service.Start(session_id="s", prompt="sleep 300")
    request = api.RunRequest(prompt="#" * 15_000_000).SerializeToString()
    body = frame(request)

    def start(_):
        try:
            if transport == "grpc":
                with on_new_connection(service).channel as channel:
                    channel.unary_unary(START)(request, timeout=120)
            else:
                with closing(Web(service.http).connect()) as connection:
                    connection.request("POST", START, body, GRPC_WEB | bearer(service.token()))
                    list(messages(connection.getresponse()))
        except grpc.RpcError as error:
            return error_info(error).reason
        return "OK"

    with ThreadPoolExecutor(64) as pool:
        starts = [pool.submit(start, n) for n in range(64)]
        while not all(each.done() for each in starts):
            assert service.Status(session_id="s").session.live
    outcomes = [each.result() for each in starts]

    assert set(outcomes) == {"OK", "OVERLOADED"}
    assert len(service.ListSessions(page_size=100).sessions) == 1 + outcomes.count("OK")
    assert SANITIZED or peak_memory(service.process.pid) < 4 * BUDGET
    print(f"accepted={outcomes.count('OK')} peak={peak_memory(service.process.pid) >> 20}MiB")
