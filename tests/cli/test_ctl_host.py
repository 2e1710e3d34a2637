"""grokctl daemon and doctor."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.agent import processes_in
from harness.paths import STAND_IN
from harness.service import eventually

INSTALL = ["daemon", "install", "--flag", "listen=", "--flag", f"grok={STAND_IN}"]


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def home(bare, root):
    """A home with an awkward name, and a stand-in for systemctl."""
    home = root / "a %h $x"
    home.mkdir()
    stand_in = Path(__file__).with_name("systemctl.py")
    script(root / "bin/systemctl", f'exec "{sys.executable}" "{stand_in}" "$@"')
    bare.environment |= {"HOME": str(home), "PATH": f"{root}/bin:{bare.environment['PATH']}"}
    yield home
    # It ends any turn that a test has left. A test may have replaced systemctl, or the unit.
    script(root / "bin/systemctl", f'exec "{sys.executable}" "{stand_in}" "$@"')
    bare("daemon", "uninstall")


@pytest.fixture
def unit(home):
    return home / ".config/systemd/user/grokd.service"


def test_install_status_and_uninstall(bare, home, unit):
    before = bare("daemon", "status")
    assert before.returncode == 1 and "not installed" in before.stdout
    assert bare.json(*INSTALL)["state"] == "active"
    assert "enable grokd.service" in (home / "calls").read_text()
    assert bare.ok("run", "say served; end") == "served\n"
    assert bare.json("daemon", "status")["answers"]

    assert bare.json("daemon", "uninstall") == {"removed": True}
    assert bare.json("daemon", "uninstall") == {"removed": False}
    assert not json.loads(bare("daemon", "status", "--json").stdout)["answers"]
    assert not unit.exists()
    assert not (home / ".local/state/grokd/environment").exists()
    assert (home / ".local/state/grokd/grokd.db").exists()


def start_turn(bare):
    bare.ok("start", "--session", "s", "touch begun; await gate; say through; end")
    eventually((bare.cwd / "begun").exists)


def systemctl(bare, verb):
    subprocess.run(["systemctl", "--user", verb], env=bare.environment, check=True)


def test_a_turn_goes_on_through_a_restart_of_the_unit(bare, home):
    bare.ok(*INSTALL)
    start_turn(bare)

    bare.ok(*INSTALL, "--flag", "max-live-turns=2")

    assert "restart grokd.service" in (home / "calls").read_text().splitlines()[-2:]
    (bare.cwd / "gate").touch()
    assert bare.ok("wait", "s") == "through\n"


@pytest.mark.parametrize("state", ["running", "set to drain", "just stopped"])
def test_uninstall_ends_turns_at_once(bare, home, state):
    drains = ["--flag", "on_shutdown=drain", "--flag", "drain_timeout=1h"]
    bare.ok(*INSTALL, *(drains if state == "set to drain" else []))
    start_turn(bare)
    if state == "just stopped":
        systemctl(bare, "stop")
        assert processes_in(bare.cwd)

    bare.ok("daemon", "uninstall")

    eventually(lambda: processes_in(bare.cwd) == [], seconds=10)
    bare.ok(*INSTALL)
    assert json.loads(bare("--json", "wait", "s").stdout)["stop_reason"].endswith("INTERRUPTED")


def test_uninstall_spares_the_turns_of_a_grokd_that_was_started_by_hand(bare, home, launch):
    bare.ok(*INSTALL)
    systemctl(bare, "stop")
    launch(data_dir=home / ".local/state/grokd")
    start_turn(bare)

    bare.ok("daemon", "uninstall")

    (bare.cwd / "gate").touch()
    assert bare.ok("wait", "s") == "through\n"


def test_systemd_accepts_the_unit(bare, root, unit):
    bare.ok(*INSTALL)
    assert "\nKillMode=process\n" in unit.read_text()
    (root / "runtime").mkdir(mode=0o700)
    variables = {"XDG_RUNTIME_DIR": str(root / "runtime")}
    command = ["systemd-analyze", "--user", "verify", unit]
    done = subprocess.run(command, env=bare.environment | variables, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_key_is_kept_privately_and_other_secrets_are_not_kept(bare, home, unit):
    odd = 'a "b" $c \\ %d'
    bare.environment |= {"XAI_API_KEY": "k-123", "GROKD_TOKEN": "t-456", "OTHER": "o-789"}
    assert "k-123" not in bare.ok(*INSTALL, "--env", f"ODD={odd}") + unit.read_text()
    saved = home / ".local/state/grokd/environment"
    assert saved.stat().st_mode & 0o777 == 0o600
    assert "t-456" not in saved.read_text()
    bare.ok("run", "--access=full", 'echo "$XAI_API_KEY $OTHER$ODD" > seen; end')
    assert (bare.cwd / "seen").read_text() == f"k-123 {odd}\n"


def test_installing_again_restarts_only_for_a_change(bare, home):
    def pid_after(*more):
        bare.ok(*INSTALL, *more)
        return (home / "grokd.pid").read_text()

    assert pid_after() == pid_after() != pid_after("--flag", "max-live-turns=2")


def test_install_writes_nothing_when_it_cannot_work(bare, launch, root, home, unit):
    assert "one line" in bare.refuses(2, *INSTALL, "--flag", "retention=1d\nExecStartPre=x")
    assert "one line" in bare.refuses(2, *INSTALL, "--env", "A=1\nB=2")
    assert "ABSENT is not set" in bare.refuses(2, *INSTALL, "--env", "ABSENT")
    assert "XDG_STATE_HOME" in bare.refuses(2, *INSTALL, "--flag", "data-dir=elsewhere")
    launch(data_dir=home / ".local/state/grokd")
    assert "stop it first" in bare.refuses(3, *INSTALL)
    script(root / "bin/systemctl", "echo Failed to connect to bus >&2; exit 1")
    assert "Failed to connect to bus" in bare.refuses(3, *INSTALL)
    assert not unit.exists()


def test_a_unit_of_the_users_own_is_left_alone(bare, unit):
    unit.parent.mkdir(parents=True)
    unit.write_text("[Service]\n")
    for command in INSTALL, ["daemon", "uninstall"]:
        assert "not written by grokctl" in bare.refuses(3, *command)
    assert unit.read_text() == "[Service]\n"


def examine(ctl):
    done = ctl("doctor", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return {check["name"]: (check["status"], check["detail"]) for check in report["checks"]}


def test_doctor_judges_the_services_settings_and_not_the_shells(bare, real):
    bare.environment["GROKD_ADDRESS"] = real.socket
    checks = examine(bare)
    assert list(checks) == ["service", "cli", "version", "key", "sandbox", "store"]
    assert {status for status, _ in checks.values()} == {"ok"}, checks
    assert checks["version"][1].startswith("grok 1.")
    assert real.environment["XAI_API_KEY"] not in bare.ok("doctor")


def test_doctor_finds_what_is_missing(bare, launch, root):
    script(root / "bin/bwrap", "echo no namespaces >&2; exit 1")
    service = launch({"PATH": str(root / "bin"), "HOME": str(root)}, grok="grok")
    bare.environment |= {"GROKD_ADDRESS": service.socket, "XAI_API_KEY": "only in the shell"}
    checks = examine(bare)
    assert (checks["cli"][0], checks["key"][0]) == ("failed", "failed")
    assert checks["sandbox"] == ("ok", "landlock")

    script(root / "bin/grok", "echo half installed; exit 1")
    (root / ".grok").mkdir()
    (root / ".grok/auth.json").write_text("{}")
    checks = examine(bare)
    assert checks["version"][0] == "failed" and "half installed" in checks["version"][1]
    assert (checks["cli"][0], checks["key"][0]) == ("ok", "ok")


def test_doctor_says_whether_the_key_or_the_login_is_used(bare, real, root):
    bare.environment["GROKD_ADDRESS"] = real.socket
    (root / "home/.grok/auth.json").write_text("{}")
    assert examine(bare)["key"][0] == "warning"

    (root / "key").write_text("named")
    real.flags["api_key_file"] = root / "key"
    real.restart()
    assert examine(bare)["key"] == ("ok", f"the key is in {root}/key")


def test_doctor_with_no_service_checks_this_shell(bare):
    bare.environment |= {"GROKD_GROK": str(STAND_IN), "XAI_API_KEY": "k"}
    checks = examine(bare)
    assert [checks[name][0] for name in ("service", "version", "key")] == ["failed", "ok", "ok"]


def test_doctor_does_not_judge_a_remote_host_by_this_one(bare, launch):
    service = launch(listen="127.0.0.1:0")
    bare.environment |= {"GROKD_ADDRESS": service.address, "GROKD_TOKEN": service.token()}
    assert [status for status, _ in examine(bare).values()] == ["ok", "warning"]
