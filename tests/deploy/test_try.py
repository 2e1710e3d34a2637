"""deploy/try.sh, run as a newcomer would but with no terminal."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.model import answer, shell
from harness.paths import ROOT
from harness.service import eventually
from harness.web import Web


def run(command, **options):
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )


def printed_commands(output):
    return re.findall(r"^  (\S.*grpcurl'? -plaintext .*)", output, re.MULTILINE)


def scratch_of(output):
    return Path(re.search(r"and deletes (\S+)\. ", output)[1])


@pytest.fixture
def try_sh(work):
    """Runs the script in `work`. Afterwards its last line must stop what it left running."""
    outputs = []

    def start(*arguments, environment=None, cwd=work):
        ours = {name: value for name, value in os.environ.items() if name != "XAI_API_KEY"}
        done = run([ROOT / "deploy/try.sh", *arguments], cwd=cwd, env=ours | (environment or {}))
        assert "To stop it now" in done.stdout, done.stdout + done.stderr
        outputs.append(done.stdout)
        return done

    yield start
    for output in outputs:
        run(["bash", "-c", output.splitlines()[-1]], check=True)
        eventually(lambda output=output: not scratch_of(output).exists())


def test_with_no_key_the_real_cli_fixes_a_file_and_the_printed_commands_work(try_sh, work):
    done = try_sh()

    assert done.returncode == 0
    assert "the model is a script" in done.stdout
    assert re.search(r"tool_output +1 test passed\n", done.stdout)
    assert re.search(r"Result +Fixed add\(\) in calc.py. The test passes.\n", done.stdout)
    assert "a + b" in (scratch_of(done.stdout) / "project/calc.py").read_text()
    assert not list(work.iterdir())

    turn, events, status, description = (
        run(["sh", "-c", command], check=True).stdout for command in printed_commands(done.stdout)
    )
    assert (json.loads(turn)["turn"], json.loads(turn)["state"]) == (2, "TURN_STATE_SUCCEEDED")
    assert events.count('"turnFinished"') == json.loads(status)["session"]["numTurns"] == 2
    assert "rpc Events" in description

    another = re.search(r"^  (GROKD_ADDRESS=.*)", done.stdout, re.MULTILINE)[1]
    for text in (done.stdout, run(["sh", "-c", another], check=True).stdout):
        url, ticket = re.search(r"(http://\S+)/#ticket=(\S+)", text).groups()
        token = Web(url).client(None).SignIn(ticket=ticket).token
        assert Web(url).client(token).ListSessions().sessions


def test_with_a_key_any_prompt_runs_here_and_no_escape_is_shown(try_sh, model, root, work):
    prompt = "--help \"a\" 'b' $(touch c) `touch d` \\n %s é\n}\n\x1b[2J"
    model.script(shell(r"touch made; printf 'x\033]0;title\007\ry'"), answer("\x1b[31mred\x9b0m"))

    done = try_sh(prompt, environment=model.environment(root / "home"))

    assert done.returncode == 0
    assert "the model is a script" not in done.stdout
    assert any(prompt in message["content"] for message in model.requests()[0]["messages"])
    assert [file.name for file in work.iterdir()] == ["made"]
    assert re.search(r"Result +\\x1b\[31mred\\x9b0m\n", done.stdout)
    assert done.stdout.replace("\n", "").isprintable()


def test_a_prompt_can_be_about_the_checkout_that_holds_the_build(try_sh, model, root):
    model.script(answer("It is grokd."))
    done = try_sh("What is this?", environment=model.environment(root / "home"), cwd=ROOT)
    assert done.returncode == 0, done.stdout


def test_a_failed_turn_shows_its_cause_and_fails_the_script(try_sh, model, root):
    model.script({"status": 400, "message": "no such thing"})

    done = try_sh(environment=model.environment(root / "home"))

    assert done.returncode == 1
    assert "no such thing" in done.stdout.partition("\nError ")[2], done.stdout
