"""Results, errors and events where the real CLI's own account is wrong or partial."""

import json

import pytest

from harness import api
from harness.agent import run_tools, succeeded
from harness.model import RESPONSES_MODEL, answer, shell, tool
from harness.paths import MCP_SERVER, REAL_CLI

pytestmark = pytest.mark.usefixtures("both_ways")

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
EXHAUSTED = "Some resource has been exhausted"
FORBIDDEN = "The caller does not have permission to execute the specified operation"
SPENT = (
    "Your team 11111111-2222-4333-8444-555555555555 has either used all available credits or "
    "reached its monthly spending limit. To continue making API requests, please purchase more "
    "credits or raise your spending limit."
)


def flat_error(status, code, words):
    """A step that fails as xAI's servers do. With no status, it does so inside the stream."""
    step = {"body": {"code": code, "error": words}}
    return step | {"status": status, "headers": {"Retry-After": 0}} if status else step


FAILURES = [
    (flat_error(429, EXHAUSTED, "The model is at capacity."), "RATE_LIMIT"),
    ({"status": 429, "body": {"error": "Busy"}, "headers": {"Retry-After": 0}}, "RATE_LIMIT"),
    (flat_error(429, EXHAUSTED, SPENT), "QUOTA"),
    (flat_error(429, "subscription:free-usage-exhausted", "No more today."), "QUOTA"),
    (flat_error(402, "Payment required", "Pay first."), "QUOTA"),
    (flat_error(403, FORBIDDEN, "You have run out of credits."), "QUOTA"),
    (flat_error(403, FORBIDDEN, "Content violates usage guidelines."), "REFUSED"),
    (flat_error(403, FORBIDDEN, "The API key is disabled."), "AUTHENTICATION"),
    (flat_error(404, "Not found", "No such thing."), "INVALID_REQUEST"),
    (flat_error(529, "Unavailable", "Overloaded."), "MODEL_UNAVAILABLE"),
    (flat_error(None, "Internal error", "Something broke."), "MODEL_UNAVAILABLE"),
    (flat_error(None, EXHAUSTED, "The model is at capacity."), "RATE_LIMIT"),
    ({}, "MODEL_UNAVAILABLE"),  # An empty response.
]


@pytest.fixture
def impatient(launch, model, root):
    """A service whose CLI does not retry, which would take minutes."""
    no_retries = {"GROK_MAX_RETRIES": "0", "GROK_TURN_TRANSIENT_RETRY": "0"}
    return launch(model.environment(root / "home") | no_retries, grok=REAL_CLI)


@pytest.mark.usefixtures("both_models")
def test_each_of_xais_errors_has_its_kind_and_says_whether_a_retry_may_help(impatient, model):
    for step, kind in FAILURES:
        model.script(step)

        error = impatient.Run(prompt="Go", session_id="s").error

        assert error.kind == getattr(api, f"ERROR_KIND_{kind}"), (step, error)
        assert error.retryable == (kind in ("RATE_LIMIT", "MODEL_UNAVAILABLE")), (step, error)


def test_a_turn_that_fails_late_has_the_cost_of_its_earlier_steps(real, model):
    model.script(shell("true"), flat_error(402, "Payment required", "Pay first."))

    turn = real.Run(prompt="Go", model=RESPONSES_MODEL)

    assert (turn.error.kind, turn.usage.total_tokens) == (api.ERROR_KIND_QUOTA, 1240)
    assert turn.usage.cost_usd == 0.01


def test_a_search_on_the_server_is_a_named_tool_and_the_result_is_what_follows(real, model):
    model.script({"search": "Let me look.", "text": ["It is 1.3.", "\nSee its site."]})

    turn = succeeded(real.Run(prompt="Which zlib?", session_id="s", model=RESPONSES_MODEL))

    assert turn.result == "It is 1.3.\nSee its site."
    assert [m.text for m in real.events("s", "message_complete")] == ["Let me look.", turn.result]
    assert [call.name for call in real.events("s", "tool_started")] == ["web_search", "x_search"]
    assert [(call.name, call.search) for call in real.events("s", "tool_finished")] == [
        ("web_search", api.Search(query="newest zlib", sources=["https://example.test/zlib"])),
        ("x_search", api.Search(query="zlib")),
    ]


def test_a_search_in_an_earlier_step_takes_nothing_from_the_result(real, model):
    model.script({"search": "One.", "text": ["Two."], **shell("true")}, answer("One.\nTwo."))

    assert succeeded(real.Run(prompt="Go", model=RESPONSES_MODEL)).result == "One.\nTwo."


def test_an_answer_to_a_schema_may_follow_a_search(real, model):
    model.script({"search": "Let me look.", "text": ['{"n": 3}']})

    turn = succeeded(real.Run(prompt="Count", model=RESPONSES_MODEL, output_schema=SCHEMA))

    assert json.loads(turn.result) == {"n": 3}


@pytest.mark.usefixtures("both_models")
def test_an_answer_in_a_markdown_fence_succeeds_if_it_matches_the_schema(real, model):
    model.script(answer('```json\n{"n": 3}\n```'), answer('```json\n{"n": "three"}\n```'))

    matching, other = (real.Run(prompt="Count", output_schema=SCHEMA) for _ in range(2))

    assert succeeded(matching).result == '{"n": 3}'
    assert matching.structured_output.struct_value["n"] == 3
    assert other.error.kind == api.ERROR_KIND_OUTPUT_SCHEMA and "/n" in other.error.message


def test_an_answer_in_a_fence_is_judged_as_the_cli_judges_a_plain_one(real, model):
    schema = {
        "type": "object",
        "patternProperties": {"^id": {"pattern": r"^[A-Z]+-\d+$"}},
        "if": {"required": ["id2"]},
        "then": {"required": ["id1"]},
        "unevaluatedProperties": False,
    }
    answers = ['{"id1": "AB-1"}', '{"id1": "ab-1"}', '{"id2": "AB-1"}', '{"name": "AB-1"}']
    for form in ["{}", "```json\n{}\n```"]:
        model.script(*(answer(form.format(text)) for text in answers))

        matching, *others = (real.Run(prompt="Name it", output_schema=schema) for _ in answers)

        assert succeeded(matching).structured_output.struct_value["id1"] == "AB-1"
        assert all("does not match the required schema" in turn.error.message for turn in others)


@pytest.mark.usefixtures("both_models")
def test_an_mcp_call_has_its_tools_name_arguments_and_output(real, model):
    probe = {"command": "python3", "args": [str(MCP_SERVER), "marker"]}

    found, called = run_tools(
        real,
        model,
        tool("search_tool", query="report"),
        tool("use_tool", tool_name="probe__report", tool_input={"row": 1}),
        session_id="s",
        mcp_servers={"probe": probe},
    )

    started = real.events("s", "tool_started")[1]
    assert (started.name, json.loads(started.input_json)) == ("probe__report", {"row": 1})
    assert (called.name, called.failed) == ("probe__report", False)
    assert json.loads(called.output)["arguments"] == ["marker"]
    assert "probe__report" in found.output and not found.HasField("search")


@pytest.mark.usefixtures("both_models")
@pytest.mark.full_access
def test_usage_is_incomplete_in_a_turn_that_compacts(real, model):
    earlier = real.Run(prompt="Go", session_id="s")
    full = {"prompt_tokens": 490_000, "completion_tokens": 40, "total_tokens": 490_040}
    model.script({**shell("true"), "usage": full}, answer("A summary of the work so far. " * 40))

    compacting = succeeded(real.Run(prompt="Go", session_id="s"))

    assert api.NOTICE_KIND_COMPACTION_COMPLETED in [n.kind for n in real.events("s", "notice")]
    assert (earlier.usage.incomplete, compacting.usage.incomplete) == (False, True)
    assert real.Status(session_id="s").session.usage.incomplete


@pytest.mark.usefixtures("both_models")
def test_a_step_stays_in_progress_until_the_agent_completes_it(real, model):
    def plan(status):
        return tool("todo_write", todos=[{"id": "1", "content": "Fix it", "status": status}])

    def statuses():
        return [each.entries[0].status for each in real.events("s", "plan")]

    run_tools(real, model, plan("in_progress"), session_id="s")
    run_tools(real, model, session_id="s")
    assert statuses() == [api.PLAN_STATUS_IN_PROGRESS]

    run_tools(real, model, plan("completed"), session_id="s")
    assert statuses() == [api.PLAN_STATUS_IN_PROGRESS, api.PLAN_STATUS_COMPLETED]


@pytest.mark.usefixtures("both_models")
def test_diffs_have_every_replacement_and_a_change_of_the_final_newline(real, model, work):
    (work / "many").write_text("a x\nb\nc x\nd x\n")
    (work / "last").write_text("a\nb")

    replaced, written = run_tools(
        real,
        model,
        tool("search_replace", file_path="many", old_string="x", new_string="y", replace_all=True),
        tool("write", file_path="last", content="a\nb\n"),
        cwd=str(work),
    )

    assert list(replaced.diffs) == [api.Diff(path=f"{work}/many", old_text="x", new_text="y")] * 3
    assert [place.line for place in replaced.locations] == [1, 3, 4]
    assert list(written.diffs) == [
        api.Diff(path=f"{work}/last", old_text="a\nb", new_text="a\nb\n")
    ]
