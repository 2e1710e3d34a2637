"""The list of sessions, and one session with the real CLI."""

import json
import re

from playwright.sync_api import expect

from harness import api
from harness.agent import gated
from harness.model import answer, shell, tool

PAID = {
    "type": "end",
    "stopReason": "end_turn",
    "usage": {"input_tokens": 1500, "total_tokens": 1500},
}


def names(tab):
    return tab.role("table", "Sessions").locator("td.name")


def test_the_list_and_chart_follow_what_happens_and_stop_ends_the_queue_too(service, tab, root):
    service.Start(prompt=gated(root / "gate"), session_id="slow", cwd=str(root))
    service.Start(prompt="end", session_id="slow", if_busy="IF_BUSY_QUEUE")
    service.Run(prompt=f"echo '{json.dumps(PAID)}'", session_id="paid")
    service.Run(prompt="exit 3", session_id="broken")

    expect(names(tab)).to_have_text(["slow", "broken", "paid"])
    expect(tab.row("slow")).to_contain_text(f"Running{root}")
    expect(tab.row("paid")).to_contain_text("1.5K tokens")
    expect(tab.row("broken")).to_contain_text("Failed")
    expect(tab.page.locator("figcaption")).to_contain_text(["2 turns 1 failed", "1.5K tokens"])

    tab.click("Stop 2 turns slow")
    expect(tab.row("slow")).to_contain_text("Stopped")
    assert {t.state for t in service.ListTurns(session_id="slow").turns} == {api.TURN_STATE_STOPPED}


def test_filters_last_through_a_reload_and_old_running_sessions_lead(service, tab, root, work):
    service.Start(prompt=gated(root / "gate"), session_id="old", cwd=str(work))
    for number in range(55):
        service.Run(prompt="end", session_id=f"n{number}", labels={"tens": str(number // 10)})
    expect(names(tab)).to_have_count(51)
    expect(names(tab).first).to_have_text("old")
    tab.click("Show more")
    expect(names(tab)).to_have_count(56)

    tab.field("Id begins with").fill(" n5")
    tab.field("Labels").fill("tens = 0, ")
    expect(names(tab)).to_have_text(["n5"])
    tab.page.reload()
    expect(names(tab)).to_have_text(["n5"])
    tab.field("State").select_option("Failed")
    tab.role("link", "Clear the filters").click()
    tab.field("Directory").fill("work")
    expect(tab.page.get_by_role("alert")).to_contain_text("absolute path")
    tab.field("Directory").fill(f"{work}/")
    expect(names(tab)).to_have_text(["old"])


def test_any_id_opens_and_a_missing_session_says_so(service, tab):
    name = "a/b?c=d#e %zz+é&"
    service.Run(prompt="say hello; end", session_id=name)
    tab.role("link", name).click()
    tab.page.reload()
    expect(tab.transcript.locator(".message")).to_have_text("hello")

    service.DeleteSession(session_id=name)
    expect(tab.role("heading", "Not found")).to_be_visible()


def test_a_turn_of_the_real_cli_with_approvals(real, model, new_tab, work):
    (work / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    todos = [{"id": "1", "content": "Fix add", "status": "completed"}]
    model.script(
        {"think": ["It ", "subtracts."], **tool("todo_write", todos=todos)},
        tool("search_replace", file_path="calc.py", old_string="a - b", new_string="a + b"),
        shell("rm calc.py"),
        shell("echo made | tee made"),
        answer("Fixed **add**:\n\n- in `calc.py`"),
    )
    tab = new_tab(real).sign_in()
    tab.click("New session")
    tab.field("Prompt").fill("Fix it")
    tab.field("Directory").fill(str(work / "missing"))
    tab.click("Start")
    expect(tab.page.get_by_role("alert")).to_contain_text("missing")
    tab.field("Directory").fill(str(work))
    tab.click("Start")

    expect(tab.role("region", "Approval of search_replace")).to_contain_text("a + b")
    expect(tab.transcript.locator(".tool").last).to_contain_text("Needs approval")
    expect(tab.main).to_contain_text("tokens so far")
    assert "a - b" in (work / "calc.py").read_text()
    tab.click("Allow once")

    command = tab.role("region", "Approval of run_terminal_command")
    expect(command).to_contain_text("rm calc.py")
    expect(tab.page).to_have_title(re.compile(r"^\(1\) "))
    tab.open("sessions")
    expect(tab.row(str(work))).to_contain_text("Needs approval")
    tab.role("link", "Need approval 1").click()
    tab.field("What to do instead").fill("Keep the file")
    tab.click("Deny")
    expect(command).to_contain_text("tee made")
    tab.click("Allow for session")

    expect(tab.state).to_have_text("Succeeded")
    assert "a + b" in (work / "calc.py").read_text() and (work / "made").exists()
    assert "Keep the file" in model.heard()
    expect(tab.transcript.locator(".message strong")).to_have_text("add")
    expect(tab.transcript.locator(".message li code")).to_have_text("calc.py")
    expect(tab.transcript.locator(".removed")).to_contain_text("a - b")
    expect(tab.transcript.locator(".added")).to_contain_text("a + b")
    expect(tab.transcript.locator(".tool-body pre").last).to_have_text("made")
    expect(tab.transcript).to_contain_text("run_terminal_command was denied by token:owner")
    expect(tab.role("region", "Plan")).to_contain_text("done: Fix add")
    expect(tab.transcript).not_to_contain_text("It subtracts.")
    tab.click("Thinking")
    expect(tab.transcript).to_contain_text("It subtracts.")

    expect(tab.field("Ask before tools run")).to_be_checked()
    model.script(answer("Second answer"))
    tab.field("Prompt").fill("And again")
    tab.page.keyboard.press("Control+Enter")
    expect(tab.transcript.locator(".ending")).to_have_count(2)
    expect(tab.transcript.locator(".message").last).to_have_text("Second answer")
    expect(tab.field("Prompt")).to_have_value("")

    tab.click("Raw lines")
    session_id = real.ListSessions().sessions[0].session_id
    last = real.events(session_id, view="EVENT_VIEW_RAW")[-1]
    expect(tab.page.locator(".raw-line > span").last).to_have_text(str(last.sequence))
    assert json.loads(tab.page.locator(".raw-line pre").last.inner_text()) == json.loads(last.raw)


def test_a_long_command_is_shown_whole_before_it_is_approved(real, model, new_tab, work):
    command = f"echo {'x' * 30_000} > a; echo the \x1b[8mend"
    model.script(shell(command))
    real.Start(prompt="Go", session_id="s", cwd=str(work), ask_approval=True)
    tab = new_tab(real).sign_in().open("sessions", "s")

    approval = tab.role("region", "Approval of run_terminal_command")
    expect(approval).to_contain_text(command.replace("\x1b", r"\x1b"))
    assert real.Status(session_id="s").pending_approvals[0].truncated


def test_a_turn_is_sent_and_stopped_by_keyboard_alone(service, tab, root):
    def tab_to(control):
        for _ in range(40):
            if control.evaluate("control => control === document.activeElement"):
                return
            tab.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {control}")

    tab_to(tab.role("button", "New session"))
    tab.page.keyboard.press("Enter")
    expect(tab.field("Prompt")).to_be_focused()
    tab.page.keyboard.press("Escape")
    expect(tab.role("button", "New session")).to_be_focused()

    service.Run(prompt="end", session_id="s")
    tab_to(tab.role("link", "s"))
    tab.page.keyboard.press("Enter")
    expect(tab.role("heading", "s")).to_be_focused()
    tab_to(tab.field("Prompt"))
    tab.page.keyboard.insert_text(gated(root / "gate"))
    tab.page.keyboard.press("Control+Enter")
    tab_to(tab.role("button", "Stop s"))
    tab.page.keyboard.press("Enter")
    expect(tab.state).to_have_text("Stopped")
