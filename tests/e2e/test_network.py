"""What confined work can reach. Every address here is in the test's own network namespaces."""

import base64
import itertools
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import pytest

from harness import api, mcp_server
from harness.agent import run_tools, succeeded
from harness.client import refused
from harness.internet import (
    HOST,
    LINK_LOCAL,
    OTHER_PUBLIC,
    PRIVATE,
    PUBLIC,
    PUBLIC_V6,
    Internet,
    join,
)
from harness.jobs import WAKE_UP, background, output, until
from harness.model import RESPONSES_MODEL, answer, shell, tool
from harness.paths import REAL_CLI
from harness.service import Service, eventually

CONFINED = {"access": "ACCESS_WORKSPACE"}
GATE = until(Path("gate"))
NAMES = {
    "public.test": [PUBLIC],
    "other.test": [OTHER_PUBLIC],
    "www.other.test": [OTHER_PUBLIC],
    "six.test": [PUBLIC_V6],
    "private.test": [PRIVATE],
    "mixed.test": [PUBLIC, PRIVATE],
    "loopback.test": ["127.0.0.1"],
}
HALF = b"x" * 1_000_000


class Site(BaseHTTPRequestHandler):
    """Says at which address it was reached. /slow stops halfway until `may_finish` is set."""

    protocol_version = "HTTP/1.1"
    may_finish = threading.Event()

    def log_message(self, *arguments):
        pass

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/plain", "Content-Length": len(body)}.items():
            self.send_header(name, headers.pop(name.replace("-", "_"), value))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        if self.path == "/slow":
            self.reply(HALF, Content_Length=2 * len(HALF))
            self.may_finish.wait(60)
            self.wfile.write(HALF)
        elif self.path == "/away":
            self.reply(b"", 302, Location="http://private.test/")
        elif self.path == "/headers":
            self.reply(json.dumps(dict(self.headers)).encode())
        else:
            self.reply(f"at {self.connection.getsockname()[0]}\n".encode())

    def do_PUT(self):
        self.reply(self.rfile.read(int(self.headers["Content-Length"])))


@pytest.fixture
def internet(root, model):
    Site.may_finish.clear()
    with Internet(root) as made:
        made.names.update(NAMES)
        made.bring_in(model.server.port)
        for address in (PUBLIC, OTHER_PUBLIC, PUBLIC_V6, PRIVATE, LINK_LOCAL, HOST, "127.0.0.1"):
            made.serve(Site, address, 80)
        made.serve(Site, "127.0.0.1", 8080)
        made.serve(Site, PUBLIC, 443, "public.test")
        yield made


@pytest.fixture
def start(internet, root, model):
    """Starts a service with the real CLI. It has SQLite, since PostgreSQL is out of its reach."""
    services = []

    def start_with(variables=None, **flags):
        environment = model.environment(root / "home")
        del environment["HTTPS_PROXY"], environment["NO_PROXY"]
        roots = dict.fromkeys(("CURL_CA_BUNDLE", "GROK_EXTRA_CA_BUNDLE"), str(internet.ca))
        service = Service(root, environment | roots | (variables or {}), grok=REAL_CLI, **flags)
        service.within = internet.within
        services.append(service.start())
        return service

    yield start_with
    for service in services:
        service.close()


@pytest.fixture(params=["headless", "warm", "job"])
def run(request, model, work):
    """Runs a command in session "s". Returns its output, and what was refused."""

    def in_turn(service, command, **network):
        warm = {"keep_warm": "600s"} if request.param == "warm" else {}
        fields = {"session_id": "s", "cwd": str(work), "network": network, **CONFINED, **warm}
        model.script(shell(command), answer("Done."))
        turn = succeeded(service.Run(prompt="Go", **fields))
        [call] = service.events("s", "tool_finished", after=turn.cursor)
        return call.output, service.events("s", "network_refused", after=turn.cursor)

    def as_job(service, command, **network):
        succeeded(service.Run(prompt="Go", session_id="s", cwd=str(work), **CONFINED))
        fields = {"session_id": "s", "network": network, "notify": "NOTIFY_MANUAL"}
        job_id = service.StartJob(command=f"exec 2>&1\n{command}", **fields).job.job_id
        events = [e for e in service.events("s", "network_refused") if e.job_id == job_id]
        return output(service, job_id).decode(), events

    return as_job if request.param == "job" else in_turn


def get(*urls):
    """A command that prints a line for each URL: the answer, or the reason that there is none."""
    return "\n".join(f"curl -gsSL '{url}' 2>&1" for url in urls)


def destinations(events):
    return [f"{event.host}:{event.port}" for event in events]


def test_by_default_public_addresses_are_reached(start, run):
    urls = ["http://public.test", "https://public.test", PUBLIC, "six.test", f"[{PUBLIC_V6}]"]

    text, events = run(start(), get(*urls))

    assert text.splitlines() == [f"at {PUBLIC}"] * 3 + [f"at {PUBLIC_V6}"] * 2
    assert events == []


def test_by_default_each_other_address_is_refused_with_the_remedy(start, run):
    hosts = [PRIVATE, LINK_LOCAL, HOST, "private.test", "mixed.test", "loopback.test"]

    text, events = run(start(), get(*hosts, "public.test/away", "https://private.test"))

    assert destinations(events) == [f"{host}:80" for host in hosts] + [
        "private.test:80",
        "private.test:443",
    ]
    assert text.splitlines()[:7] == [f"grokd: {event.message}" for event in events[:7]]
    assert f'add "{PRIVATE}:80" to network.allowed_hosts' in events[3].message
    assert "403" in text.splitlines()[7]


def test_allowed_hosts_add_to_the_public_ones(start, run):
    allowed = ["10.9.0.0/24:80", "localhost:8080", "127.0.0.1:80"]
    urls = ["public.test", "private.test", "localhost:8080", "127.0.0.1", LINK_LOCAL]

    text, events = run(start(), get(*urls), allowed_hosts=allowed)

    assert text.splitlines()[:4] == [f"at {PUBLIC}", f"at {PRIVATE}"] + ["at 127.0.0.1"] * 2
    assert destinations(events) == [f"{LINK_LOCAL}:80"]


def test_a_list_allows_only_its_names_and_no_other_is_looked_up(start, run, internet):
    allowed = ["public.test:443", "*.other.test", "private.test"]
    urls = ["https://public.test", "www.other.test"]
    others = ["public.test", "other.test", PUBLIC, "private.test", "data.six.test"]
    command = get(*urls, *others) + "\ngetent hosts more-data.six.test"

    text, events = run(start(), command, mode="NETWORK_MODE_LISTED", allowed_hosts=allowed)

    assert text.splitlines()[:2] == [f"at {PUBLIC}", f"at {OTHER_PUBLIC}"]
    assert destinations(events) == [f"{host}:80" for host in others]
    assert internet.queries == ["public.test", "www.other.test", "private.test"]


def test_with_no_network_only_the_model_is_reached(start, run, internet):
    text, events = run(start(), get("public.test", PUBLIC), mode="NETWORK_MODE_NONE")

    assert text.count("NETWORK_MODE_NONE") == 2
    assert (destinations(events), internet.queries) == (["public.test:80", f"{PUBLIC}:80"], [])


def test_the_hosts_network_is_unfiltered_and_the_key_stays_outside(start, run):
    command = (
        get("private.test", "127.0.0.1:8080") + "\ncat /proc/*/environ 2>&- | grep -c test-ke[y]"
    )

    text, events = run(start(), command, mode="NETWORK_MODE_HOST")

    assert (text.splitlines(), events) == ([f"at {PRIVATE}", "at 127.0.0.1", "0"], [])


def test_the_operator_chooses_the_default(start, run):
    _, events = run(start(default_network="none"), get("public.test"))

    assert destinations(events) == ["public.test:80"]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_name_is_resolved_once(start, run, internet, scheme):
    answers = itertools.chain([[PUBLIC]], itertools.repeat([PRIVATE]))
    internet.names["public.test"] = lambda: next(answers)

    text, events = run(start(), get(f"{scheme}://public.test", f"{scheme}://public.test"))

    assert text.startswith(f"at {PUBLIC}\n") and f"at {PRIVATE}" not in text
    assert (len(events), internet.queries) == (1, ["public.test"] * 2)


def test_a_program_that_ignores_the_proxy_reaches_nothing(start, run):
    urls = ["public.test", PUBLIC, PRIVATE, HOST, "127.0.0.1:8080"]
    command = "\n".join(f"curl -s --noproxy '*' {url}; echo $?" for url in urls)

    text, _ = run(start(), command)

    assert text.split() == ["7"] * len(urls)  # It could not connect.


def test_the_agents_own_server_is_reached_though_the_host_has_that_port(start, run):
    command = """
        echo mine >page
        python3 -m http.server 8080 >/dev/null 2>&1 &
        curl -s --retry 20 --retry-delay 1 --retry-connrefused localhost:8080/page
        curl -s 127.0.0.1:8080/page
        kill $!"""

    assert run(start(), command, mode="NETWORK_MODE_NONE") == ("mine\nmine\n", [])


def test_uploads_pass_whole_and_the_proxys_password_does_not(start, run):
    command = """
        head -c 3000000 /dev/urandom >sent
        for url in http://public.test https://public.test; do curl -sT sent $url | cmp - sent; done
        curl -s public.test/headers -H 'X-Mine: 1' -A test"""

    text, _ = run(start(), command)

    expected = {"Host": "public.test", "User-Agent": "test", "Accept": "*/*", "X-Mine": "1"}
    assert json.loads(text) == expected


def test_refusals_are_bounded_and_counted_anew_for_each_turn(start, run):
    service = start()

    _, many = run(service, f"curl -s 'http://{PRIVATE}/[1-150]' | wc -l")
    _, next_ones = run(service, get(LINK_LOCAL))

    assert len(many) == 100 and "later refusals are not reported" in many[-1].message
    assert destinations(next_ones) == [f"{LINK_LOCAL}:80"]


@pytest.mark.usefixtures("both_ways")
def test_a_refusal_is_an_event_while_its_command_still_runs(start, model, work):
    service = start()
    model.script(shell(f"sleep 0.3; curl -so /dev/null {PRIVATE}; {GATE}"), answer("Done."))
    service.Start(prompt="Go", session_id="s", cwd=str(work), **CONFINED)

    event = service.await_event("s", "network_refused")

    assert (event.turn, event.network_refused.host) == (1, PRIVATE)
    assert not service.events("s", "tool_finished", until="UNTIL_NOW")


@pytest.mark.usefixtures("both_ways")
def test_a_command_that_became_a_job_keeps_its_network_and_its_rules(start, model, work):
    service = start()
    command = f"{GATE}\n{get('public.test', PRIVATE)}"
    steps = shell(command, background=True), shell(get(LINK_LOCAL)), answer("Done.")
    model.script(*steps, routes={WAKE_UP: [answer("Woken.")]})
    turn = service.Run(prompt="Go", session_id="s", cwd=str(work), detach_jobs=True, **CONFINED)
    [job_id] = turn.pending_jobs

    (work / "gate").touch()

    eventually(lambda: service.Status(session_id="s").session.num_turns == 2)
    events = service.events("s", "network_refused")
    assert [(event.host, event.job_id) for event in events] == [(LINK_LOCAL, ""), (PRIVATE, job_id)]
    assert output(service, job_id).startswith(f"at {PUBLIC}\ngrokd: ".encode())


@pytest.mark.usefixtures("both_ways")
def test_web_fetch_goes_by_the_rules(start, model):
    service = start({"GROK_WEB_FETCH": "1"})
    steps = [tool("web_fetch", url=f"https://{name}.test/") for name in ("public", "private")]

    allowed, denied = run_tools(service, model, *steps, session_id="s", **CONFINED)

    assert not allowed.failed and f"at {PUBLIC}" in allowed.output
    assert denied.failed
    assert destinations(service.events("s", "network_refused")) == ["private.test:443"]


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("mode", ["NETWORK_MODE_LISTED", "NETWORK_MODE_NONE"])
def test_a_closed_network_lets_no_search_out(real, model, mode):
    model.script(tool("web_search", query="the plans"), answer("Done."))

    real.Run(prompt="Go", session_id="s", model=RESPONSES_MODEL, network={"mode": mode}, **CONFINED)

    [call] = real.events("s", "tool_finished")
    assert call.failed and len(model.requests()) == 2, call
    assert {each["type"] for body in model.requests() for each in body["tools"]} == {"function"}


@pytest.mark.usefixtures("both_ways")
def test_a_callers_mcp_server_over_http_goes_by_the_rules(start, model, internet):
    service = start()
    internet.serve(mcp_server.Handler, PUBLIC, 8443, "public.test")
    servers = {"probe": {"url": "https://public.test:8443", "headers": {"Authorization": "mine"}}}
    find = tool("search_tool", query="probe report")
    use = tool("use_tool", tool_name="probe__report", tool_input={})

    _, called = run_tools(service, model, find, use, mcp_servers=servers, **CONFINED)
    model.script(find, answer("Done."))
    none = {"mode": "NETWORK_MODE_NONE"}
    turn = service.Run(prompt="Go", session_id="s", mcp_servers=servers, network=none, **CONFINED)

    assert json.loads(called.output) == {"authorization": "mine"}
    assert "probe" in turn.error.message
    assert set(destinations(service.events("s", "network_refused"))) == {"public.test:8443"}


@pytest.fixture
def proxied(internet):
    """Starts the operator's proxy. Gives its variables, and the requests that it has had."""
    requests = []
    password = "Basic " + base64.b64encode(b"ada:SECRET").decode()

    class Proxy(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            assert self.headers["Proxy-Authorization"] == password
            requests.append(f"{self.command} {self.path}")
            url = urlsplit(self.path if "://" in self.path else f"//{self.path}")
            address = {"inner.test": PRIVATE, "model.test": "127.0.0.1"}.get(url.hostname)
            with internet.host.bind("0.0.0.0", 0) as server:
                server.connect((address or socket.gethostbyname(url.hostname), url.port or 80))
                if self.command == "CONNECT":
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    server.sendall(f"GET {url.path} HTTP/1.0\r\n\r\n".encode())
                join(self.connection, server)

        do_GET = do_CONNECT

    internet.serve(Proxy, "127.0.0.1", 3128)
    url = "http://ada:SECRET@127.0.0.1:3128"
    return {"HTTPS_PROXY": url, "HTTP_PROXY": url, "NO_PROXY": "127.0.0.1,.other.test"}, requests


def test_the_operators_proxy_is_used_and_its_password_stays_outside(start, run, proxied):
    variables, requests = proxied
    urls = ["https://public.test", "inner.test", "www.other.test", "private.test", "unknown.test"]
    command = get(*urls) + "\ncat /proc/*/environ 2>&- | grep -c '[S]ECRET'"

    text, events = run(start(variables), command, allowed_hosts=["inner.test"])

    lines = text.splitlines()
    assert (lines[:3], lines[-1]) == ([f"at {PUBLIC}", f"at {PRIVATE}", f"at {OTHER_PUBLIC}"], "0")
    assert requests == [f"CONNECT {PUBLIC}:443", "GET http://inner.test/"]
    assert destinations(events) == ["private.test:80", "unknown.test:80"]


@pytest.mark.usefixtures("both_ways")
def test_the_model_is_called_through_the_operators_proxy(start, model, internet, proxied):
    variables, requests = proxied

    def relay(inside, *_):
        inside.do_handshake()
        with socket.create_connection(("127.0.0.1", model.server.port)) as outside:
            join(inside, outside)

    internet.serve(relay, "127.0.0.1", 443, "model.test")
    service = start(variables | {"GROK_MODELS_BASE_URL": f"https://model.test/{model.name}/v1"})

    turn = service.Run(prompt="Go", network={"mode": "NETWORK_MODE_NONE"}, **CONFINED)

    assert (succeeded(turn).result, set(requests)) == ("ok", {"CONNECT model.test:443"})
    assert model.authorizations() == {"Bearer offline-test-key"}


@pytest.fixture(params=["killed", "terminated"])
def go_away(request):
    return lambda service: service.kill() if request.param == "killed" else service.stop()


DOWNLOAD = f"""
    curl -so /dev/null {PRIVATE}:1
    curl -sNo plain http://public.test/slow & curl -sNo secure https://public.test/slow; wait
    curl -so /dev/null {PRIVATE}:2
    touch done; {GATE}
    curl -so /dev/null {PRIVATE}:3"""


def restart_in_mid_download(service, work, go_away):
    files = [work / "plain", work / "secure"]
    eventually(lambda: all(file.exists() and file.stat().st_size == len(HALF) for file in files))
    go_away(service)
    Site.may_finish.set()
    eventually((work / "done").exists)
    service.start()
    (work / "gate").touch()
    assert [file.read_bytes() for file in files] == [2 * HALF] * 2


@pytest.mark.usefixtures("both_ways")
def test_a_restart_cuts_no_download_of_a_turn_and_loses_no_refusal(start, model, work, go_away):
    service = start(on_shutdown=None)
    model.script(shell(DOWNLOAD), answer("Done."))
    service.Start(prompt="Go", session_id="s", cwd=str(work), **CONFINED)
    service.await_event("s", "network_refused")

    restart_in_mid_download(service, work, go_away)

    assert succeeded(service.Wait(session_id="s")).usage.total_tokens == 2 * 1240
    assert [event.port for event in service.events("s", "network_refused")] == [1, 2, 3]


def test_a_restart_cuts_no_download_of_a_job_and_loses_no_refusal(start, work, go_away):
    service = start(on_shutdown=None)
    succeeded(service.Run(prompt="Go", session_id="s", cwd=str(work), **CONFINED))
    job_id = background(service, DOWNLOAD, session_id="s", notify="NOTIFY_MANUAL")

    restart_in_mid_download(service, work, go_away)

    assert service.WaitJob(job_id=job_id).job.state == api.JOB_STATE_SUCCEEDED
    assert [event.port for event in service.events("s", "network_refused")] == [1, 2, 3]


@pytest.mark.usefixtures("both_ways")
def test_a_restart_cuts_no_model_call(start, model, go_away):
    service = start(on_shutdown=None)
    model.script({"text": ["{i} "], "repeat": 40, "gap": 0.03})
    service.Start(prompt="Go", session_id="s", **CONFINED)
    service.await_event("s", "text_delta")

    go_away(service)
    service.start()

    turn = succeeded(service.Wait(session_id="s"))
    assert turn.result.split() == [str(i) for i in range(40)]
    assert (len(model.requests()), turn.usage.total_tokens, turn.usage.incomplete) == (
        1,
        1240,
        False,
    )


@pytest.mark.parametrize("entry", ["https://a.test", "*", "a.test:0", "localhost", "10.0.0.0/33"])
def test_a_bad_entry_is_named(service, entry):
    with refused(grpc.StatusCode.INVALID_ARGUMENT, "network.allowed_hosts", f'"{entry}"'):
        service.Run(prompt="end", network={"allowed_hosts": [entry]}, **CONFINED)
