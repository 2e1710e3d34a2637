"""Help, mistakes, finding the service, and completion."""

import json
import re
import shlex
import subprocess

import pytest
from grokctl import GROKCTL

from harness.paths import GROKD


def commands(ctl, *path):
    """Each command's path and help."""
    text = ctl.ok(*path, "--help")
    yield path, text
    listing = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for line in listing.splitlines():
        yield from commands(ctl, *path, line.split()[0])


def test_every_command_has_json_and_examples_whose_flags_exist(bare):
    helps = dict(commands(bare))
    assert {("run",), ("rpc", "call"), ("daemon", "install")} <= helps.keys()
    for path, text in helps.items():
        assert "--json" in text
        examples = text.partition("Examples:\n")[2].strip().splitlines()
        assert examples, path
        for example in examples:
            words = shlex.split(example.partition("grokctl ")[2])
            own = helps.get(tuple(words[:2])) or helps[tuple(words[:1])]
            for flag in (word for word in words if re.match(r"--?\w", word)):
                assert re.search(rf"[ ,]{flag}\b", own.partition("Examples:")[0]), example


def test_the_version_is_the_services(bare):
    version = subprocess.check_output([GROKD, "--version"], text=True).split()[1]
    assert bare.ok("--version") == f"grokctl {version}\n"
    assert bare.json("--version") == {"version": version}


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "Commands:"),
        ("rpc", "describe"),
        ("ru", 'no command "ru"'),
        ("run", "PROMPT is required"),
        ("run fix it", "quote text"),
        ("run --nope x", 'no option "--nope"'),
        ("run x --timeout", "--timeout"),
        ("run x --timeout 10", "--timeout needs a duration"),
        ("run x --timeout 9999999999999d", "--timeout needs a duration"),
        ("run x --max-steps many", "whole number"),
        ("run x --max-steps=-1", "whole number"),
        ("run x --access root", "one of full, workspace, read-only"),
        ("run x --label team", "KEY=VALUE"),
        ("run x --image absent.png", "cannot read absent.png"),
        ("run x --mcp {}", "mcpServers"),
        ("run x --schema {a}", "--schema has invalid JSON at line 1, column 2"),
        ("run x --no-approve --approve", "--no-approve cannot go with --approve"),
        ("run x --approve --ask", "--ask cannot go with --approve"),
        ("run - --no-stdin", "--no-stdin cannot go with"),
        ("run x -m a -m b", "more than once"),
        ("run x --trust-folder=false", "trust-folder"),
        ("run x -s ''", "--session is empty"),
        ("run x -c -r a", "only one of"),
        ("run x --scratch -C .", "cannot go with"),
        ("events --turn 1", "needs a session"),
        ("events s -f --until now", "only one of"),
        ("sessions --address nowhere", "GROKD_ADDRESS"),
        ("completion fish", "only for bash"),
    ],
)
def test_a_mistake_is_named(bare, line, complaint):
    assert complaint in bare.refuses(2, *shlex.split(line))


def test_an_error_is_json_too(ctl):
    done = ctl("status", "absent", "--json")
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error["code"], error["reason"]) == (
        3,
        "NOT_FOUND",
        "SESSION_NOT_FOUND",
    )
    assert error["message"] in done.stderr


def test_with_no_service_it_says_where_it_looked_and_what_to_do(bare, root):
    complaint = bare.refuses(3, "run", "end")
    assert f"{root}/home/.local/state/grokd/grokd.sock" in complaint
    assert "grokctl daemon install" in complaint


def test_tcp_needs_the_token(bare, launch):
    service = launch(listen="127.0.0.1:0")
    assert "no token" in bare.refuses(3, "--address", service.address, "sessions")
    bare.environment["GROKD_TOKEN"] = "mistyped"
    assert "token is wrong" in bare.refuses(3, "--address", service.address, "sessions")
    bare.environment |= {"GROKD_ADDRESS": service.address, "GROKD_TOKEN": service.token()}
    assert bare.json("run", "end")["caller"].startswith("token:")


def test_completion_in_bash(ctl, service, work):
    hostile = "x $(touch gotcha)"
    for name in "nightly", hostile:
        service.Run(prompt="end", session_id=name)
    ctl.environment |= {"PATH": f"{GROKCTL.parent}:{ctl.environment['PATH']}", "PS1": "ready "}
    ctl.environment["TERM"] = "dumb"
    bash = ctl.on_terminal("--norc", program="bash")
    bash.type("source <(grokctl completion bash); echo $((6 * 7))\n")
    bash.await_text(r"42\n.*ready")
    for typed, completed in [
        ("daemon un", "daemon uninstall"),
        ("run --idle", "run --idle-timeout"),
        ("run --access re", "run --access read-only"),
        ("run --if-busy=q", "run --if-busy=queue"),
        ("--json wait -t 5s ni", "--json wait -t 5s nightly"),
    ]:
        bash.type(f"grokctl {typed}\t")
        bash.await_text(f"grokctl {completed}")
        bash.type("\x01#\n")
    bash.type("grokctl delete x\t\n")
    bash.await_text(re.escape(f"Deleted {hostile}."))
    assert not (work / "gotcha").exists()
