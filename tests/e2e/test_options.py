"""Each option of a request holds in the real CLI, or fails the turn."""

import base64
import json
import struct
import zlib
from urllib.parse import urlsplit

import pytest
from grpc import StatusCode

from harness import api
from harness.agent import run_tools, succeeded
from harness.client import refused
from harness.mcp_server import serve_over_http
from harness.model import answer, shell, text_of, tool
from harness.paths import MCP_SERVER

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
PROBE = {"command": "python3", "args": [str(MCP_SERVER)]}
USE_PROBE = [
    tool("search_tool", query="report"),
    tool("use_tool", tool_name="probe__report", tool_input={}),
]


def png(side=64):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT" + zlib.compress((b"\0" + bytes(range(side))) * side))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND")


def images(data):
    return [{"data": base64.b64encode(data).decode()}]


@pytest.mark.parametrize("schema", [SCHEMA, json.dumps(SCHEMA, indent=2)], ids=["object", "text"])
@pytest.mark.usefixtures("both_ways")
def test_an_answer_that_matches_the_schema_is_a_value(real, model, schema):
    model.script(shell("true"), answer('{"n": 3}'))

    turn = succeeded(real.Run(prompt="Count", output_schema=schema))

    assert dict(turn.structured_output.struct_value) == json.loads(turn.result) == {"n": 3}


@pytest.mark.parametrize(("text", "words"), [('{"n": "three"}', "integer"), ("Three.", "JSON")])
@pytest.mark.usefixtures("both_ways")
def test_an_answer_that_does_not_match_the_schema_fails_the_turn(real, model, text, words):
    model.script(answer(text))

    turn = real.Run(prompt="Count", output_schema=SCHEMA)

    assert turn.error.kind == api.ERROR_KIND_OUTPUT_SCHEMA and words in turn.error.message
    assert not turn.HasField("structured_output")


@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_READ_ONLY"])
@pytest.mark.usefixtures("both_ways")
def test_an_image_reaches_the_model(real, model, access):
    succeeded(real.Run(prompt='What is "this"?', images=images(png()), access=access))

    message = model.requests()[-1]["messages"][-1]
    assert 'What is "this"?' in text_of(message)
    assert base64.b64encode(png()).decode() in json.dumps(message)


@pytest.mark.usefixtures("both_ways")
def test_an_image_that_the_cli_drops_fails_the_turn(real):
    turn = real.Run(prompt="What is this?", images=images(png()[:40]))
    assert turn.error.kind == api.ERROR_KIND_INVALID_REQUEST, turn


@pytest.mark.usefixtures("both_ways")
def test_rules_hold_on_a_resume_and_with_a_new_model(real, model):
    real.Run(prompt="One", session_id="s", model="scripted", rules="Use tabs")
    real.Run(prompt="Two", session_id="s", model="scripted-b", rules="Be brief")

    assert model.requests()[-1]["model"] == "scripted-b"
    assert "Use tabs" in model.heard() and "Be brief" in model.heard()


def test_reasoning_effort_reaches_a_model_that_has_it_and_sticks(real, model):
    def effort(**fields):
        succeeded(real.Run(prompt="Think", session_id="s", model="scripted-reasoning", **fields))
        return model.requests()[-1].get("reasoning_effort")

    assert effort(reasoning_effort="REASONING_EFFORT_LOW") == "low"
    assert effort(reasoning_effort="REASONING_EFFORT_HIGH") == "high"
    assert effort() == "high"


@pytest.mark.parametrize("earlier_turns", [0, 1])
def test_reasoning_effort_fails_the_turn_on_a_model_that_lacks_it(real, earlier_turns):
    request = {"prompt": "Think", "session_id": "s", "model": "scripted"}
    for _ in range(earlier_turns):
        real.Run(**request)

    turn = real.Run(**request, reasoning_effort="REASONING_EFFORT_HIGH")

    assert turn.error.kind == api.ERROR_KIND_INVALID_REQUEST, turn
    assert "reasoning_effort" in turn.error.message


def test_allow_approves_what_it_names(real, model, work):
    write = tool("write", file_path="made", content="x")
    run_tools(real, model, write, cwd=str(work), always_approve=False, allow=[" edit "])
    assert (work / "made").exists()


@pytest.mark.usefixtures("both_ways")
def test_always_approve_false_wins_over_the_users_configuration(real, model, root):
    (root / "home/.grok/config.toml").write_text('[ui]\npermission_mode = "always-approve"\n')
    model.script(shell("echo x > file"), answer("Done."))

    turn = real.Run(prompt="Go", always_approve=False)

    assert turn.stop_reason == api.STOP_REASON_NEEDS_APPROVAL


@pytest.mark.usefixtures("both_ways")
def test_deny_wins_over_approval(real, model, work):
    (work / "precious").touch()

    tools = run_tools(
        real, model, shell("rm precious"), shell("ls"), cwd=str(work), deny=["bash(rm *)"]
    )

    assert [call.failed for call in tools] == [True, False]
    assert (work / "precious").exists()


@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_an_mcp_server_gets_its_settings_and_not_the_key(real, model, root, access):
    text = 'a "b": #c\n---\n<é😀> \u2028 \x7f \x85 \x9f \ufeff \uffff'
    probe = {**PROBE, "args": ["-c", MCP_SERVER.read_text(), text], "env": {"SETTING": text}}
    real.Run(prompt="An earlier turn, with no server", session_id="s", access=access)

    run_tools(real, model, *USE_PROBE, session_id="s", mcp_servers={"probe": probe})

    report = json.loads(text_of(model.requests()[-1]["messages"][-1]))
    assert report["arguments"] == [report["environment"]["SETTING"]] == [text]
    assert real.environment["XAI_API_KEY"] not in str(report)
    assert not list(root.glob("data/run/*.md"))
    assert run_tools(real, model, *USE_PROBE, session_id="s")[-1].failed


def test_an_mcp_server_over_http_gets_its_headers(real, model):
    with serve_over_http() as url:
        probe = {"url": url, "headers": {"Authorization": 'Bearer a: "b" #c'}}
        model.script(*USE_PROBE, answer("Done."))
        blocked = real.Run(prompt="Go", mcp_servers={"probe": probe})
        assert (
            "--sandbox_read" in blocked.error.message and "allowed_hosts" in blocked.error.message
        )

        network = {"allowed_hosts": [urlsplit(url).netloc]}
        run_tools(real, model, *USE_PROBE, mcp_servers={"probe": probe}, network=network)

    report = json.loads(text_of(model.requests()[-1]["messages"][-1]))
    assert report == {"authorization": 'Bearer a: "b" #c'}


def test_an_mcp_server_that_does_not_start_fails_that_turn_alone(real, model):
    model.script(USE_PROBE[0], answer("I had no tools."))

    turn = real.Run(prompt="Go", session_id="s", mcp_servers={"probe": {"command": "/no/such"}})

    assert turn.error.kind == api.ERROR_KIND_INVALID_REQUEST and "probe" in turn.error.message
    run_tools(real, model, *USE_PROBE, session_id="s", mcp_servers={"probe": PROBE})


def test_an_mcp_server_can_be_denied(real, model):
    tools = run_tools(real, model, *USE_PROBE, mcp_servers={"probe": PROBE}, deny=["mcp__probe"])
    assert [call.failed for call in tools] == [False, True]


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.usefixtures("both_ways")
def test_agents_md_is_read_once_and_trust_is_fixed(real, model, work, trusted):
    (work / "AGENTS.md").write_text("Always rhyme")
    real.environment["GROK_FOLDER_TRUST"] = "0"
    real.restart()

    succeeded(real.Run(prompt="Hello", session_id="s", cwd=str(work), trust_folder=trusted))

    assert model.heard().count("Always rhyme") == 1
    with refused(StatusCode.FAILED_PRECONDITION, "trust_folder", reason="FIXED_BY_SESSION"):
        real.Run(prompt="Again", session_id="s", trust_folder=not trusted)


def test_max_steps_ends_the_turn(real, model):
    model.script(*(shell(f"echo {n}") for n in range(5)))

    turn = real.Run(prompt="Go", max_steps=2)

    assert (turn.stop_reason, len(model.requests())) == (api.STOP_REASON_MAX_STEPS, 2)


@pytest.mark.usefixtures("both_ways")
def test_token_budget_ends_the_turn(real, model):
    model.script(shell("true"), shell("sleep 300"))

    turn = real.Run(prompt="Go", token_budget=2000)

    assert (turn.stop_reason, turn.usage.total_tokens) == (api.STOP_REASON_OVER_BUDGET, 2480)


def test_the_agent_has_no_scheduler_since_it_would_not_outlive_the_turn(real, model):
    real.Run(prompt="Hello")
    tools = {entry["function"]["name"] for entry in model.requests()[0]["tools"]}
    assert "run_terminal_command" in tools and not any("scheduler" in name for name in tools)


def define_agent(root):
    folder = root / "home/.grok/agents"
    folder.mkdir(parents=True)
    (folder / "critic.md").write_text("---\nname: critic\ndescription: d\n---\nBe a CRITIC.\n")
    return folder / "critic.md"


@pytest.mark.parametrize("by_path", [False, True])
def test_an_agent_is_used_and_fixed_for_the_session(real, model, root, by_path):
    file = define_agent(root)

    succeeded(real.Run(prompt="Hello", session_id="s", agent=str(file) if by_path else "critic"))
    succeeded(real.Run(prompt="Again", session_id="s"))

    assert all("Be a CRITIC." in str(request["messages"]) for request in model.requests())
    with refused(StatusCode.FAILED_PRECONDITION, "agent"):
        real.Run(prompt="Hello", session_id="s", agent="other")


def test_an_agent_that_is_missing_or_that_the_checkout_imitates_fails_the_turn(real, root, work):
    (work / "critic").write_text(define_agent(root).read_text())

    for agent in ("nobody", "/no/such/file.md", "critic"):
        turn = real.Run(prompt="Hello", cwd=str(work), agent=agent)
        assert turn.state == api.TURN_STATE_FAILED
        assert agent in turn.error.message
