"""Who gets in: tokens, TLS and client certificates."""

import stat

import grpc
import pytest
from grpc import StatusCode

from harness.agent import gated
from harness.certificates import make_certificate
from harness.client import refused
from harness.service import refusal_to_start

BOT, VIEWER = "bot-0123456789abcdef", "viewer-0123456789abcdef"
WRITES = ["Run", "Start", "Stop", "Approve", "ForkSession", "DeleteSession"]
READS = ["Wait", "Status", "ListSessions", "ListTurns", "ReadPayload"]


@pytest.fixture
def service(launch, root):
    (root / "tokens").write_text(f"# Callers\r\nbot {BOT}\r\n\r\n viewer\t{VIEWER}  Read-Only\r\n")
    return launch(listen="127.0.0.1:0", tokens_file=root / "tokens")


def test_tcp_needs_a_token_for_all_but_health(service):
    for token in (None, "wrong-0123456789abcdef", BOT[:-1], BOT + "0"):
        client = service.over_tcp(token)
        words = "token is wrong" if token else "has no token"
        for method in WRITES + READS:
            with refused(StatusCode.UNAUTHENTICATED, words, reason="NO_CREDENTIALS"):
                client.call(method, {})
        with refused(StatusCode.UNAUTHENTICATED):
            client.events("")
        health = client.Check()
        assert health.status == health.SERVING


def test_each_turn_records_who_asked(service):
    clients = [service, service.over_tcp(service.token()), service.over_tcp(BOT)]
    callers = [client.Run(prompt="end").caller for client in clients]
    assert callers == ["local", "token:owner", "token:bot"]


def test_the_services_files_are_private_and_its_token_lasts(service):
    modes = {
        name: stat.S_IMODE((service.data_dir / name).stat().st_mode)
        for name in (".", "token", "grokd.sock")
    }
    assert modes == {".": 0o700, "token": 0o600, "grokd.sock": 0o600}
    token = service.token()
    service.restart()
    service.over_tcp(token).ListSessions()


def test_a_read_only_token_can_watch_and_not_act(service):
    turn = service.Run(prompt="end", session_id="s")
    viewer = service.over_tcp(VIEWER)

    assert viewer.Wait(session_id="s") == viewer.events("s", "turn_finished")[0] == turn
    for method in WRITES:
        with refused(StatusCode.PERMISSION_DENIED, reason="READ_ONLY_TOKEN"):
            viewer.call(method, {"session_id": "s"})


def test_tokens_are_granted_and_revoked_without_a_restart_despite_a_bad_line(service, root):
    (root / "tokens").write_text("slip\nnew new-0123456789abcdef\n")

    assert service.over_tcp("new-0123456789abcdef").Run(prompt="end").caller == "token:new"
    with refused(StatusCode.UNAUTHENTICATED):
        service.over_tcp(BOT).ListSessions()
    assert "line 1" in service.log("tokens_invalid")[0]["error"]


def test_revoking_a_token_ends_its_open_calls(service, root):
    viewer = service.over_tcp(VIEWER)
    service.Start(prompt=gated(root / "gate"), session_id="quiet")
    wait = viewer.call("Wait", {"session_id": "quiet"}, future=True)
    service.Start(prompt="while :; do say more; sleep 0.05; done", session_id="s")
    stream = viewer.follow("s")
    next(stream)

    (root / "tokens").unlink()

    with refused(StatusCode.UNAUTHENTICATED):
        list(stream)
    (root / "gate").touch()
    with refused(StatusCode.UNAUTHENTICATED):
        wait.result()


@pytest.mark.parametrize("line", ["bot s3cret", f"bot {BOT} s3cret", f"a {BOT}\nb {BOT}"])
def test_a_bad_tokens_file_stops_the_start_without_showing_a_token(root, line):
    (root / "tokens").write_text(f"# Callers\n{line}")
    said = refusal_to_start(root, tokens_file=root / "tokens")
    assert f"{root}/tokens: line " in said and "s3cret" not in said and BOT not in said


@pytest.mark.parametrize("address", ["0.0.0.0:0", ":0", "[::]:0"])
def test_plain_text_beyond_loopback_needs_a_flag(root, address):
    assert "--allow_plaintext" in refusal_to_start(root, listen=address)


def test_plain_text_beyond_loopback_still_needs_a_token(launch):
    service = launch(listen="0.0.0.0:0", allow_plaintext=True)
    service.address = service.address.replace("0.0.0.0", "127.0.0.1")

    service.over_tcp(service.token()).ListSessions()
    with refused(StatusCode.UNAUTHENTICATED):
        service.over_tcp().ListSessions()


def test_tls_lets_in_a_token_or_a_certificate_from_the_client_ca(launch, root):
    for names in [("ca",), ("other",), ("server", "ca"), ("bot", "ca"), ("stranger", "other")]:
        make_certificate(root, *names)
    service = launch(
        listen="127.0.0.1:0",
        tls_cert=root / "server.pem",
        tls_key=root / "server.key",
        tls_client_ca=root / "ca.pem",
    )

    def tls(name=None):
        files = ["ca.pem", f"{name}.key", f"{name}.pem"] if name else ["ca.pem"]
        return grpc.ssl_channel_credentials(*((root / file).read_bytes() for file in files))

    assert service.over_tcp(tls=tls("bot")).Run(prompt="end").caller == "cert:bot"
    assert service.over_tcp(service.token(), tls()).Run(prompt="end").caller == "token:owner"
    with refused(StatusCode.UNAUTHENTICATED):
        service.over_tcp(tls=tls()).ListSessions()
    for outsider in (service.over_tcp(tls=tls("stranger")), service.over_tcp(service.token())):
        with pytest.raises(grpc.RpcError):
            outsider.ListSessions()
    assert all(line.startswith("{") for line in service.log_file.read_text().splitlines())
