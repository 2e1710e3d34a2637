"""Piped input, files and paths, as people give them."""

import codecs
import os
import pwd
import socket
import subprocess

import pytest
from grokctl import GROKCTL

DIFF = "--- a\n+++ b\n-old\n+new\n"
SCHEMA = '{\r\n  "type": "object"\r\n}\r\n'
SERVERS = '{"mcpServers": {"db": {"command": "x"}}}'


@pytest.fixture
def sender(bare, recorder):
    """grokctl, talking to `recorder`."""
    bare.environment["GROKD_ADDRESS"] = recorder.address
    return bare


def prompts(recorder):
    return [request.prompt for request in recorder.starts]


@pytest.mark.parametrize(
    ("piped", "prompt"),
    [
        (DIFF.encode(), f"Review\n\n{DIFF}"),
        (codecs.BOM_UTF8 + DIFF.encode(), f"Review\n\n{DIFF}"),
        (b"", "Review"),
        (b" \n", "Review"),
    ],
)
def test_piped_input_joins_the_prompt(sender, recorder, piped, prompt):
    done = sender("start", "Review", stdin=piped)
    assert (done.returncode, done.stderr, prompts(recorder)) == (0, "", [prompt])


def test_a_latin_1_byte_is_replaced_and_reported(sender, recorder):
    for prompt in "Review", "-":
        done = sender("start", prompt, stdin=b"+caf\xe9 au lait\n")
        assert done.returncode == 0 and "not UTF-8" in done.stderr
    assert prompts(recorder) == ["Review\n\n+caf\ufffd au lait\n", "+caf\ufffd au lait\n"]


@pytest.mark.parametrize(
    ("rest", "prompt"),
    [
        ("< file", f"Review\n\n{SCHEMA}"),
        ("--no-stdin < file", "Review"),
        ("--schema - < file", "Review"),
        ("--schema /dev/stdin < file", "Review"),
        ("< /dev/null", "Review"),
        ("<&-", "Review"),
    ],
)
def test_redirections(sender, recorder, work, rest, prompt):
    (work / "file").write_bytes(SCHEMA.encode())
    command = ["sh", "-c", f'"$0" start Review {rest}', GROKCTL]
    done = subprocess.run(command, cwd=work, env=sender.environment, capture_output=True)
    assert (done.returncode, done.stderr, prompts(recorder)) == (0, b"", [prompt])


def test_input_that_stays_open_and_silent_is_passed_over_with_a_message(sender, recorder):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        for process in [sender.spawn("start", "Go", stdin=s) for s in (subprocess.PIPE, theirs)]:
            assert process.wait(30) == 0
            assert "goes without it; give --stdin" in process.stderr.read()
    assert prompts(recorder) == ["Go", "Go"]


def test_a_slow_program_is_waited_for_once_it_has_begun_or_when_asked(sender, recorder):
    asked = sender.spawn("start", "--stdin", "A", stdin=subprocess.PIPE)
    begun = sender.spawn("start", "B", stdin=subprocess.PIPE)
    begun.stdin.write("early ")
    begun.stdin.flush()
    assert "waiting for the end of standard input" in begun.stderr.readline()
    for process in begun, asked:
        assert process.communicate("late")[1] == ""
    assert prompts(recorder) == ["B\n\nearly late", "A\n\nlate"]


def test_every_command_that_takes_a_prompt_takes_piped_input(ctl):
    assert ctl.ok("run", "say one", stdin=b"say two; end") == "onetwo\n"
    added = ctl.json("schedule", "add", "A", "--name", "t", stdin=b"a")
    edited = ctl.json("schedule", "edit", "t", "--prompt", "B", stdin=b"b")
    retimed = ctl.json("schedule", "edit", "t", "--every", "1d", stdin=b"c")
    tasks = [response["schedule"]["prompt"] for response in (added, edited, retimed)]
    assert tasks == ["A\n\na", "B\n\nb", "B\n\nb"]
    assert ctl.json("goal", "set", "G", stdin=b"g")["goal"]["objective"] == "G\n\ng"


def test_json_may_begin_with_a_byte_order_mark(sender, recorder, work):
    (work / "schema.json").write_bytes(SCHEMA.encode("utf-8-sig"))
    (work / "mcp.json").write_bytes(SERVERS.encode("utf-8-sig"))
    sender.ok("start", "p", "--schema", "schema.json", "--mcp", "mcp.json")
    sender.ok("start", "p", "--schema", f"\ufeff{SCHEMA}", "--mcp", f"\ufeff{SERVERS}")
    sent = [(r.output_schema.string_value, r.mcp_servers["db"].command) for r in recorder.starts]
    assert sent == [(SCHEMA, "x")] * 2
    assert sender.ok("rpc", "call", "Echo", "-", stdin='"hi"'.encode("utf-8-sig")) == '"hi"\n'


@pytest.mark.parametrize("flag", ["--schema", "--mcp"])
@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('{\r\n  "a": 1\r\n  "b": 2\r\n}', 'line 3, column 3: unexpected text: "b": 2'),
        ('\ufeff{"é": ?}', "line 1, column 7: unexpected text: ?}"),
        ('{\n  // Why\n  "a": 1\n}', "line 2, column 3: unexpected text: // Why"),
        ('{\n  "a": [1\n', "line 2, column 10: it ends too soon"),
        ("{}\n}", "line 2, column 1: unexpected text: }"),
    ],
)
def test_a_json_syntax_error_has_a_line_and_column(bare, work, flag, text, fault):
    (work / "f.json").write_bytes(text.encode())
    complaint = bare.refuses(2, "run", "p", flag, "f.json")
    assert f"{flag} f.json has invalid JSON at {fault}" in complaint


def test_a_syntax_error_in_a_stream_of_requests_has_its_line(sender):
    complaint = sender.refuses(2, "rpc", "call", "Echo", "-", stdin=b'"a"\n\n"b" ?\n')
    assert "line 3, column 5" in complaint


def test_a_tilde_is_the_home_directory(bare, recorder, root):
    bare.environment["HOME"] = str(root)
    for name, text in {"schema": SCHEMA, "mcp": SERVERS, "image": "PNG"}.items():
        (root / name).write_bytes(text.encode())
    start = ["start", "p", "--address=~/recorder.sock"]
    files = [f"--{name}=~/{name}" for name in ("schema", "mcp", "image", "agent", "cwd")]
    user = pwd.getpwuid(os.getuid())
    for flags in files, ["--cwd=~"], [f"--cwd=~{user.pw_name}/f"], ["--cwd=~$draft"]:
        bare.ok(*start, *flags)

    first = recorder.starts[0]
    assert (first.output_schema.string_value, first.images[0].data) == (SCHEMA, b"PNG")
    assert (first.agent, list(first.mcp_servers)) == (f"{root}/agent", ["db"])
    directories = [f"{root}/cwd", str(root), f"{user.pw_dir}/f", f"{bare.cwd}/~$draft"]
    assert [request.cwd for request in recorder.starts] == directories
