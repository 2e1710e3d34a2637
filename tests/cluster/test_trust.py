"""How hosts know each other and their callers, and who can learn the database's password."""

import tempfile
from pathlib import Path

import grpc
import pytest
from grpc import StatusCode

from harness.agent import succeeded
from harness.certificates import make_certificate
from harness.client import refused
from harness.paths import BUILD
from harness.service import eventually, refusal_to_start


def admits(service, token):
    return service.over_tcp(token).call("ListHosts", {}, future=True).code() == StatusCode.OK


def tls(root, name):
    make_certificate(root, name)
    return {"tls_cert": root / f"{name}.pem", "tls_key": root / f"{name}.key"}


def test_an_owners_token_is_good_on_every_host_until_it_is_replaced(a, b):
    old, new = a.token(), "a-new-token-0123456789"
    eventually(lambda: admits(b, old) and admits(a, b.token()))
    assert b.over_tcp(old).Run(prompt="end", host="a").caller == "token:owner"

    (a.data_dir / "token").write_text(new)

    eventually(lambda: admits(b, new))
    assert not admits(b, old) and not admits(a, old)


def test_a_caller_cannot_pass_for_a_host(a, launch):
    for service in a, launch(listen="127.0.0.1:0"):
        for token in service.token(), " ":
            client = service.over_tcp(token)
            client.metadata += [("grokd-caller-bin", b"local"), ("grokd-can-write", "true")]
            with refused(StatusCode.UNAUTHENTICATED):
                client.Run(prompt="end")


def test_hosts_with_tls_need_no_common_authority_and_pass_on_a_certified_name(hosts, root):
    make_certificate(root, "ca")
    for name in "a", "bot":
        make_certificate(root, name, issuer="ca")
    files = {"tls_cert": root / "a.pem", "tls_key": root / "a.key"}
    a = hosts.add("a", **files, tls_client_ca=root / "ca.pem")
    b = hosts.add("b", **tls(root, "b"))
    pems = [(root / name).read_bytes() for name in ("ca.pem", "bot.key", "bot.pem")]

    turn = a.over_tcp(tls=grpc.ssl_channel_credentials(*pems)).Run(prompt="end", host="b")

    assert succeeded(turn).caller == "cert:bot"
    succeeded(b.Run(prompt="end", host="a"))


def test_a_key_in_the_certificates_file_stays_out_of_the_database(hosts, a, root, postgres):
    files = tls(root, "b")
    both = root / "both.pem"
    both.write_text(files["tls_key"].read_text() + files["tls_cert"].read_text())
    hosts.add("b", tls_cert=both, tls_key=both)

    succeeded(a.Run(prompt="end", host="b"))

    query = "SELECT encode(certificate, 'escape') FROM grokd.hosts WHERE name = 'b'"
    assert postgres.sql(hosts.url, query) == files["tls_cert"].read_text().strip()


@pytest.mark.parametrize("has_tls", [False, True])
def test_a_call_is_not_served_by_whoever_else_is_at_the_hosts_address(hosts, a, root, has_tls):
    other = hosts.add("other", **(tls(root, "other") if has_tls else {}))
    hosts.add("b", advertise=other.address, **(tls(root, "b") if has_tls else {}))

    cause = "another's certificate" if has_tls else "--advertise"
    with refused(StatusCode.UNAVAILABLE, cause, reason="HOST_UNAVAILABLE"):
        a.Run(prompt="end", host="b")

    # With TLS, not even the request has reached it.
    assert len(other.log("call_refused")) == (0 if has_tls else 1)
    assert not a.ListSessions().sessions


def test_a_host_that_cannot_be_called_says_why(hosts, a):
    hosts.add("portless", listen="")
    with refused(StatusCode.UNAVAILABLE, "--listen"):
        a.Run(prompt="end", host="portless")
    # It is loopback, but is not written as one of the forms that are known to be.
    mapped = hosts.add("plain", advertise="[::ffff:127.0.0.1]")
    with refused(StatusCode.UNAVAILABLE, "--tls_cert", "--allow_plaintext"):
        a.Run(prompt="end", host="plain")
    succeeded(hosts.add("willing", allow_plaintext=True).Run(prompt="end", host="plain"))
    assert len(mapped.log("turn_started")) == 1


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [descendant for child in children for descendant in descendants(child)]


@pytest.mark.parametrize("way", ["flag", "variable", "file", "PGPASSWORD"])
def test_the_password_reaches_no_log_command_line_turn_or_job(hosts, postgres, root, work, way):
    password, url = postgres.password, hosts.url
    (root / "url").write_text(url + "\r\n")
    flags, variables = {
        "flag": ({}, {}),
        "variable": ({"database": None}, {"GROKD_DATABASE": url}),
        "file": ({"database": None, "database_file": root / "url"}, {}),
        "PGPASSWORD": ({"database": url.replace(f":{password}", "")}, {"PGPASSWORD": password}),
    }[way]
    hosts.environment |= variables
    a = hosts.add("a", **flags)
    job = a.StartJob(command="env; exec sleep 300", cwd=str(work), yield_after="0s").job
    a.Start(prompt="say up; exec sleep 300", session_id="s")
    a.await_event("s", "text_delta")

    processes = descendants(a.process.pid)
    assert len(processes) >= 4
    seen = [Path(f"/proc/{pid}/environ").read_text() for pid in processes]
    seen += [Path(f"/proc/{pid}/cmdline").read_text() for pid in [a.process.pid, *processes]]
    a.CancelJob(job_id=job.job_id)
    assert [text for text in [*seen, a.log_file.read_text()] if password in text] == []
    assert [host.host for host in a.ListHosts().hosts] == ["a"]


def test_a_confined_turn_cannot_read_the_files_that_hold_the_password(hosts, work):
    # Not in /tmp, of which a confined turn has its own.
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        files = [Path(directory) / name for name in ("url", "pgpass", "other")]
        for file, text in zip(files, [hosts.url, "# secret", "visible"], strict=True):
            file.write_text(text)
        hosts.environment["PGPASSFILE"] = str(files[1])
        a = hosts.add("a", database=None, database_file=files[0], sandbox_read=directory)
        prompt = f'say "$(cat {" ".join(map(str, files))})"; end'

        turn = a.Run(prompt=prompt, cwd=str(work), access="ACCESS_WORKSPACE")

        assert succeeded(turn).result == "visible"


def test_a_bad_url_is_refused_without_being_repeated(root, postgres):
    wrong = postgres.url().replace(postgres.password, "hunter2")
    for url, cause in (
        (wrong, "password authentication failed"),
        (wrong.replace("hunter2", "x@hunter2"), "percent-encode"),
        (wrong + "?nonsense=1", "parameters"),
        (wrong.replace("postgresql", "mysql"), "postgresql://"),
    ):
        message = refusal_to_start(root, database=url)
        assert cause in message and "hunter2" not in message


def test_a_name_belongs_to_one_directory_and_a_directory_to_one_name(hosts, a, root):
    assert "another data directory" in refusal_to_start(root, database=hosts.url, host="a")
    a.stop()
    assert "is the host a" in refusal_to_start(root / "a", database=hosts.url, host="other")
    a.flags["host"] = ""
    assert a.start().ListHosts().answered_by == "a"
