"""Whole turns, with the real CLI."""

import pytest

from harness import api
from harness.agent import run_tools, succeeded
from harness.model import answer, shell, tool

pytestmark = pytest.mark.usefixtures("both_ways", "both_models")


def test_the_agent_edits_a_file_and_the_result_is_its_final_answer(real, model, work, both_ways):
    model.script({"text": ["Writing it."], **shell("echo hello > note.txt")}, answer("Done."))

    turn = real.Run(prompt="Write a note", cwd=str(work))

    assert (turn.state, turn.result, turn.steps) == (api.TURN_STATE_SUCCEEDED, "Done.", 2)
    assert (work / "note.txt").read_text() == "hello\n"
    assert [tool.exit_code for tool in real.events(turn.session_id, "tool_finished")] == [0]
    assert turn.cli_version.startswith("1.") and turn.line_format == both_ways


def test_edits_plans_thoughts_and_failed_commands_become_typed_events(real, model, work):
    (work / "calc.py").write_text("a - b\n")

    plan, edit, command = run_tools(
        real,
        model,
        tool("todo_write", todos=[{"id": "1", "content": "Fix it", "status": "in_progress"}]),
        {
            "think": ["A sign ", "is wrong."],
            **tool("search_replace", file_path="calc.py", old_string="-", new_string="+"),
        },
        shell("for n in 1 2 3; do echo $n; sleep 0.15; done; exit 3"),
        session_id="s",
        cwd=str(work),
    )

    assert not plan.failed and real.events("s", "plan")[0].entries[0].content == "Fix it"
    assert "A sign is wrong." in [m.thought for m in real.events("s", "message_complete")]
    assert list(edit.diffs) == [api.Diff(path=f"{work}/calc.py", old_text="-", new_text="+")]
    assert edit.locations[0].path.endswith("calc.py")
    assert (command.failed, command.exit_code, command.output) == (True, 3, "1\n2\n3\n")
    assert "".join(output.text for output in real.events("s", "tool_output")) == "1\n2\n3\n"


def test_usage_adds_up_over_steps_and_turns_and_an_unknown_cost_is_absent(real, model, both_models):
    model.script(shell("true"), answer("Done."))
    first = real.Run(prompt="Two steps", session_id="s")
    real.Run(prompt="One step", session_id="s")

    def usage(steps, priced=False):
        cost = {"cost_usd_ticks": 10**8 * steps, "cost_usd": steps / 100} if priced else {}
        return api.Usage(
            input_tokens=1000 * steps,
            cache_read_input_tokens=200 * steps,
            output_tokens=40 * steps,
            reasoning_tokens=8 * steps,
            total_tokens=1240 * steps,
            **cost,
        )

    assert real.events("s", "usage") == [usage(1)] * 3
    priced = both_models == "responses"
    assert first.usage == usage(2, priced)
    assert real.Status(session_id="s").session.usage == usage(3, priced)


def test_the_text_of_a_retried_call_is_retracted_and_is_no_part_of_the_answer(real, model):
    model.script({"text": ["Goodb"], "then": "cut"}, answer("Hello world"))

    turn = succeeded(real.Run(prompt="Greet", session_id="s"))

    void, whole = real.events("s", "message_complete")
    assert void.retracted and void.text.startswith("Goodb")
    assert whole == api.MessageComplete(text="Hello world") and turn.result == whole.text
    assert "".join(delta.text for delta in real.events("s", "text_delta")) == void.text + whole.text


def test_a_model_that_only_pauses_has_nothing_retracted(real, model):
    slow = {"text": ["Once. ", "Once. "], "gap": 1.1}
    model.script({**slow, **shell("true")}, slow)

    turn = succeeded(real.Run(prompt="Dawdle", session_id="s"))

    kinds = [event.WhichOneof("kind") for event in real.events("s")]
    assert kinds.index("message_complete") < kinds.index("tool_started")
    assert real.events("s", "message_complete") == [api.MessageComplete(text=turn.result)] * 2


def test_a_background_subagent_that_speaks_last_is_not_the_result(real, model, work):
    spawn = tool("spawn_subagent", prompt="SURVEY", description="Survey", background=True)
    subagent = [shell("until [ -e go ]; do sleep 0.01; done"), answer("Subagent's words.")]
    model.script(spawn, answer("Parent's answer."), routes={"SURVEY": subagent})
    real.Start(prompt="Delegate", session_id="s", cwd=str(work))
    next(event for event in real.follow("s") if "Parent" in event.text_delta.text)

    (work / "go").touch()

    assert succeeded(real.Wait(session_id="s")).result == "Parent's answer."
    assert "Subagent's words." in [delta.text for delta in real.events("s", "text_delta")]


def test_a_turn_that_the_cli_ends_for_repeating_itself_is_no_success(real, model):
    real.Run(prompt="An earlier turn, with an answer", session_id="s")
    model.script({"text": ["Let me look."], **shell("true")})

    turn = real.Run(prompt="Loop", session_id="s")

    assert (turn.error.kind, turn.result) == (api.ERROR_KIND_NO_ANSWER, "")


@pytest.mark.parametrize(
    ("step", "fields", "reason", "kind", "words"),
    [
        ({"status": 401, "message": "Bad key"}, {}, "ERROR", "AUTHENTICATION", "Bad key"),
        ({"status": 400, "message": "Too long"}, {}, "ERROR", "INVALID_REQUEST", "Too long"),
        (
            {"status": 429, "message": "Slow down", "headers": {"Retry-After": 0}},
            {},
            "ERROR",
            "RATE_LIMIT",
            "Slow down",
        ),
        (answer("ok"), {"model": "--no-such"}, "ERROR", "UNKNOWN_MODEL", "--no-such"),
        ({"text": ["Cut o"], "finish": "length"}, {}, "MAX_TOKENS", "LIMIT", "max_tokens"),
        ({"text": ["No."], "finish": "content_filter"}, {}, "REFUSAL", "REFUSED", "refused"),
        (shell("echo x > f"), {"always_approve": False}, "NEEDS_APPROVAL", "REFUSED", "approval"),
    ],
    ids=["401", "400", "429", "unknown model", "length", "content filter", "approval"],
)
def test_a_failure_is_a_result_that_gives_the_cause(real, model, step, fields, reason, kind, words):
    model.script(step)

    turn = real.Run(prompt="Go", **fields)

    assert turn.state == api.TURN_STATE_FAILED
    assert turn.stop_reason == getattr(api, f"STOP_REASON_{reason}"), turn
    assert turn.error.kind == getattr(api, f"ERROR_KIND_{kind}"), turn
    assert words in turn.error.message
    assert turn.error.retryable == (kind == "RATE_LIMIT")


def test_without_a_key_a_turn_fails_and_the_session_works_once_there_is_one(real):
    key = real.environment.pop("XAI_API_KEY")
    real.restart()
    assert real.Run(prompt="Go", session_id="s").error.kind == api.ERROR_KIND_AUTHENTICATION

    real.environment["XAI_API_KEY"] = key
    real.restart()
    succeeded(real.Run(prompt="Go", session_id="s"))


def test_the_agents_questions_and_plans_do_not_wait_for_a_person(real, model):
    options = [{"label": label, "description": label} for label in "ab"]
    question = tool("ask_user_question", questions=[{"question": "Which?", "options": options}])

    calls = run_tools(real, model, question, tool("enter_plan_mode"), tool("exit_plan_mode"))

    assert [call.failed for call in calls] == [False] * 3
