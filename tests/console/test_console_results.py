"""What the transcript makes of retried model calls, searches and failures."""

import json
import shlex

import pytest
from google.protobuf import json_format
from playwright.sync_api import expect

from harness import api
from harness.model import answer, shell, tool
from harness.web import GRPC_WEB, frame

BROKEN_OFF = {"text": ["The answer is 41. ", "I will delete"], "then": "cut"}


@pytest.mark.parametrize("options", [{}, {"keep_warm": "60s"}], ids=["headless", "warm"])
def test_a_retried_call_leaves_only_the_real_answer(real, model, new_tab, work, options):
    narration = {"text": ["I will look."], **shell("true")}
    model.script(narration, BROKEN_OFF, answer("The answer is 42."))
    real.Start(prompt="Go", session_id="s", cwd=str(work), **options)
    tab = new_tab(real).sign_in().open("sessions", "s")

    for _ in ("followed", "replayed"):
        expect(tab.transcript.locator(".ending")).to_contain_text("Succeeded")
        messages = tab.transcript.locator(".message")
        expect(messages).to_have_text(["I will look.", "The answer is 42."])
        tab.page.reload()
    tab.click("Raw lines")
    expect(tab.role("region", "Raw lines")).to_contain_text("I will delete")


def test_a_search_shows_its_query_and_sources(real, model, new_tab, work):
    model.script({"search": "I will search.", **answer("It is 1.3.")})
    real.Run(prompt="Go", session_id="s", cwd=str(work), model="scripted-responses")
    tab = new_tab(real).sign_in().open("sessions", "s")

    queries = tab.transcript.locator(".search p")
    expect(queries).to_have_text(["Searched for newest zlib", "Searched for zlib"])
    link = tab.role("list", "Sources").get_by_role("link")
    expect(link).to_have_attribute("href", "https://example.test/zlib")
    expect(link).to_have_attribute("rel", "noopener noreferrer")
    expect(tab.transcript.locator(".message")).to_have_text(["I will search.", "It is 1.3."])


def test_only_a_source_on_the_web_is_a_link(service, tab):
    links = ["https://other.invalid/a", "HTTP://other.invalid/<b>"]
    others = ["javascript:alert(1)", "data:text/html,x", "//other.invalid", "/#/jobs", "http://"]
    action = {"query": "<b>bold</b>", "sources": [{"url": url} for url in links + others]}
    call = {"toolCallId": "1", "toolName": "web_search"}
    lines = [
        {"type": "tool_call", **call},
        {
            "type": "tool_call_update",
            **call,
            "status": "completed",
            "rawOutput": {"action": action},
        },
    ]
    quoted = shlex.join(map(json.dumps, lines))
    service.Run(prompt=f"printf '%s\\n' {quoted}; end", session_id="s")

    sources = tab.open("sessions", "s").role("list", "Sources")
    expect(sources.get_by_role("listitem")).to_have_text(links + others)
    expect(sources.get_by_role("link")).to_have_text(links)
    expect(tab.transcript.locator(".search p")).to_have_text("Searched for <b>bold</b>")


@pytest.mark.parametrize(
    ("status", "wording"), [(400, "Invalid request"), (402, "Credit or spending limit used up")]
)
def test_a_failed_turn_names_its_kind_of_error(real, model, new_tab, work, status, wording):
    model.script({"status": status, "message": "The server said no."})
    real.Run(prompt="Go", session_id="s", cwd=str(work))
    ending = new_tab(real).sign_in().open("sessions", "s").transcript.locator(".ending")

    expect(ending.locator("p")).to_contain_text(f"Turn 1 · {wording} ·")
    expect(ending.locator(".callout")).to_contain_text("The server said no.")


def test_a_change_of_only_the_final_newline_has_a_diff(real, model, new_tab, work):
    (work / "last").write_text("a\nb")
    model.script(tool("write", file_path="last", content="a\nb\n"), answer("Done."))
    real.Run(prompt="Go", session_id="s", cwd=str(work))

    diff = new_tab(real).sign_in().open("sessions", "s").transcript.locator(".diff")

    expect(diff.locator("pre")).to_have_text(["a", "- b", "\\ No newline at end of file", "+ b"])


def test_a_command_in_the_background_shows_its_real_end(service, tab):
    service.Run(prompt="end", session_id="s")
    events = []
    for name in ("make", "serve"):
        events += [
            {"tool_started": {"tool_call_id": name, "name": name}},
            {"tool_finished": {"tool_call_id": name, "in_background": True}},
        ]
    exit = {"tool_call_id": "make", "command": "make", "failed": True, "exit_code": 2}
    ending = {"turn": 1, "state": "TURN_STATE_SUCCEEDED", "pending_jobs": ["a"]}
    events += [{"command_finished": exit}, {"turn_finished": ending}]
    log = json_format.ParseDict({"events": events, "caught_up": True}, api.EventsResponse())
    bodies = [frame(log.SerializeToString())]

    def answer_once(route):
        request = api.EventsRequest.FromString(route.request.post_data_buffer[5:])
        if not request.session_id:
            route.continue_()
        elif bodies:
            route.fulfill(headers=GRPC_WEB, body=bodies.pop())

    tab.page.route("**/Events", answer_once)
    transcript = tab.open("sessions", "s").transcript

    expect(transcript.locator(".tool .badge")).to_have_text(["Exit 2", "In background"])
    expect(transcript.locator(".note.bad")).to_have_text("Background command exited with 2: make")
    expect(transcript.locator(".ending")).to_contain_text("1 job pending")
