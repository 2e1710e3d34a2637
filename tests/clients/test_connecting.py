"""How every SDK finds the service and gets in."""

import pytest
from sdk import tool


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    """Self-signed certificates, each its own authority."""
    folder = tmp_path_factory.mktemp("pem")
    for name in "server", "alice":
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 "
            f"-keyout {name}.key -out {name}.crt"
        )
        tool("openssl", *request.split(), cwd=folder)
    return folder


@pytest.fixture
def run(driver):
    """Starts a turn with GROKD_ variables, given without the prefix."""
    base = driver.environment

    def start(command="run", **settings):
        driver.environment = base | {f"GROKD_{k.upper()}": str(v) for k, v in settings.items()}
        return driver(command, **({"prompt": "end"} if command == "run" else {"session_id": "s"}))

    return start


def callers(*calls):
    return [turn.caller for call in calls for turn in call]


def test_the_default_is_the_socket_in_the_state_directory(driver, launch, root):
    launch(data_dir=root / ".local/state/grokd")
    driver.environment |= {"XDG_STATE_HOME": "relative", "GROKD_ADDRESS": " "}
    by_home = driver("run", prompt="end")
    driver.environment |= {"XDG_STATE_HOME": str(root / ".local/state"), "HOME": str(root / "x")}
    assert callers(by_home, driver("run", prompt="end")) == ["local"] * 2


def test_a_socket_is_named_as_people_type_it(run, service, root):
    (root / "a b#%41?").symlink_to(service.data_dir)
    addresses = [f" UNIX:{root}/data/grokd.sock\r\n", "./a b#%41?/grokd.sock"]
    assert callers(*[run(address=address) for address in addresses]) == ["local"] * 2


def test_a_token_gets_in_on_loopback(run, launch, root):
    service = launch(listen="127.0.0.1:0")
    (root / "token").write_text(f"{service.token()}\r\n")
    by_variable = run(address=service.address, token=f" {service.token()}\n")
    by_file = run(address=f"HTTP://{service.address}/", token_file=root / "token")
    by_stub = run("status", address=service.address, token=service.token())
    wrong = run(address=service.address, token="wrong")
    assert [caller.split(":")[0] for caller in callers(by_variable, by_file)] == ["token"] * 2
    assert by_stub.failure().reason == "SESSION_NOT_FOUND"
    refusal = wrong.failure()
    assert refusal.code == "UNAUTHENTICATED" and "token is wrong" in refusal.message


def test_paths_may_begin_with_a_tilde_and_files_with_a_byte_order_mark(run, launch, pem, root):
    service = launch(
        listen="127.0.0.1:0",
        tls_cert=pem / "server.crt",
        tls_key=pem / "server.key",
        tls_client_ca=pem / "alice.crt",
    )
    for file in service.data_dir / "token", *pem.iterdir():
        (root / file.name).write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    trusting = {"address": service.address, "ca_file": "~/server.crt"}
    calls = [
        run(address="~/data/grokd.sock"),
        run(**trusting, token_file="~/token"),
        run(**trusting, client_cert="~/alice.crt", client_key="~/alice.key"),
    ]
    assert callers(*calls) == ["local", "token:owner", "cert:alice"]


def test_tls_checks_the_service_and_carries_a_token_or_certificate(run, launch, pem):
    service = launch(
        listen="127.0.0.1:0",
        tls_cert=pem / "server.crt",
        tls_key=pem / "server.key",
        tls_client_ca=pem / "alice.crt",
    )
    trusting = {"address": service.address, "ca_file": pem / "server.crt"}
    doubting = run(address=f"https://{service.address}", token=service.token())
    by_token = run(**trusting, token=service.token())
    by_certificate = run(**trusting, client_cert=pem / "alice.crt", client_key=pem / "alice.key")
    assert callers(by_token)[0].startswith("token:")
    assert callers(by_certificate) == ["cert:alice"]
    assert doubting.failure().code == "UNAVAILABLE"


def test_a_token_goes_in_the_clear_beyond_loopback_only_when_asked(run, launch, root):
    service = launch(listen="127.0.0.1:0")
    # This reaches the same port, by a name that is not one of loopback's.
    address = service.address.replace("127.0.0.1", "0.0.0.0")
    by_default = run(address=address, token=service.token())
    absent = run(address=root / "absent.sock")
    assert callers(run(address=f"http://{address}", token=service.token()))
    assert [by_default.failure().code, absent.failure().code] == ["UNAVAILABLE"] * 2
    assert len(service.ListSessions().sessions) == 1


def test_a_bad_setting_is_named(run, launch, pem, root):
    address = launch(listen="127.0.0.1:0").address
    calls = [
        ("GROKD_ADDRESS", run(address="localhost")),
        ("GROKD_ADDRESS", run(address="127.0.0.1:65536")),
        ("GROKD_ADDRESS", run(address=f"http://{address}", ca_file=pem / "server.crt")),
        ("GROKD_CA_FILE", run(address=address, ca_file=root / "data/token")),
        ("GROKD_CLIENT_KEY", run(address=address, client_cert=pem / "alice.crt")),
        ("GROKD_TOKEN_FILE", run(address=address, token_file=root / "absent")),
        ("GROKD_TOKEN", run(address=address, token="secret\nx-other: header")),
    ]
    for variable, call in calls:
        failure = call.failure()
        assert (failure.code, failure.reason) == ("INVALID_ARGUMENT", "BAD_SETTING")
        assert variable in failure.message
        assert "secret" not in failure.message
