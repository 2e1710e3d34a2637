"""Streams that break, tabs that hide, and sessions that are very long."""

from playwright.sync_api import expect

from harness import jobs, schedules
from harness.client import is_expired
from harness.service import eventually

CALL = """printf '{"type":"tool_call","toolCallId":"%s","toolName":"step%s"}\\n' $i $i"""


def count_to(first, last):
    return f'for i in {{{first}..{last}}}; do say "$i "; sleep 0.005; done'


def numbers(first, last):
    return " ".join(map(str, range(first, last + 1)))


def test_a_transcript_goes_on_after_a_reload_and_a_crash_with_no_gap_or_repeat(service, tab, root):
    script = f"{count_to(1, 50)}; await {root}/gate; {count_to(51, 200)}; await {root}/down"
    script += f"; {count_to(201, 250)}; end"
    service.Start(prompt=script, session_id="s")
    messages = tab.open("sessions", "s").transcript.locator(".message")
    expect(messages).to_have_text(numbers(1, 50))
    tab.field("Prompt").fill("A draft")
    (root / "gate").touch()
    tab.page.reload()
    expect(messages).to_have_text(numbers(1, 200))
    expect(tab.field("Prompt")).to_have_value("A draft")

    service.kill()
    expect(tab.page.get_by_role("status")).to_contain_text("Disconnected")
    tab.click("Queue")
    expect(tab.page.get_by_role("alert")).to_contain_text("did not answer")
    expect(tab.field("Prompt")).to_have_value("A draft")
    (root / "down").touch()
    service.start()
    service.Start(prompt=f"{count_to(251, 300)}; end", session_id="s", if_busy="IF_BUSY_QUEUE")

    expect(messages).to_have_text([numbers(1, 250), numbers(251, 300)])
    expect(tab.transcript.locator(".ending")).to_contain_text(["Succeeded", "Succeeded"])
    expect(tab.page.get_by_role("status")).to_have_text("")


def test_hidden_tabs_leave_the_connections_to_others_and_then_catch_up(service, tab, new_tab, root):
    service.Start(prompt=f"say a; await {root}/gate; say b; end", session_id="s")
    tab.page.close()
    tabs = []
    for _ in range(5):  # Ten streams, where a browser has room for six.
        tabs.append(new_tab(service).open("sessions", "s"))
        expect(tabs[-1].transcript.locator(".message")).to_have_text("a")
        tabs[-1].set_hidden(True)

    (root / "gate").touch()
    service.Wait(session_id="s")
    for each in tabs[:2]:
        each.set_hidden(False)
        expect(each.transcript.locator(".message")).to_have_text("ab")
        expect(each.state).to_have_text("Succeeded")


def test_four_windows_side_by_side_stay_live_and_can_stop_a_turn(service, tab, new_tab, root):
    service.Start(prompt=f"say a; await {root}/never", session_id="s")
    tab.page.close()
    tabs = []
    for _ in range(4):
        if tabs:
            tabs[-1].page.evaluate("dispatchEvent(new Event('blur'))")
        tabs.append(new_tab(service).open("sessions", "s"))
        expect(tabs[-1].transcript.locator(".message")).to_have_text("a")

    tabs[-1].click("Stop s")
    for each in tabs:
        expect(each.state).to_have_text("Stopped")
        expect(each.transcript.locator(".ending")).to_contain_text("Stopped")


def test_a_hidden_tabs_title_still_tells_of_a_reminder(service, new_tab):
    tab = new_tab(service)
    tab.page.clock.install()
    tab.sign_in()
    eventually(lambda: tab.page.evaluate("localStorage['grokd.inbox'].includes('cursor')"))
    tab.set_hidden(True)
    reminder = schedules.create(service, kind="SCHEDULE_KIND_REMINDER", every="1d")
    service.RunSchedule(schedule_id=reminder.schedule_id)

    def title_later():
        tab.page.clock.fast_forward(21_000)
        return tab.page.title()

    eventually(lambda: title_later() == "(1) Sessions · grokd")


def test_what_has_expired_or_was_cut_is_said(service, tab):
    service.Run(prompt=f"say old; end # {'x' * (2 << 20)}", session_id="s")
    expect(tab.open("sessions", "s").transcript).to_contain_text("Event 1 is shown cut at 1 MiB")

    service.flags["retention"] = "1s"
    service.restart()
    eventually(lambda: is_expired(service, "s", 0))
    del service.flags["retention"]
    service.restart()
    service.Run(prompt="say new; end", session_id="s")
    tab.page.reload()
    expect(tab.transcript.locator(".message")).to_have_text("new")
    expect(tab.transcript).to_contain_text("have expired")


def test_a_session_of_100000_events_keeps_a_small_page_and_all_can_be_reached(service, tab):
    script = f'for i in {{1..5000}}; do for j in {{1..18}}; do say "$i "; done; {CALL}; done; end'
    service.Run(prompt=script, session_id="s")
    tools = tab.open("sessions", "s").transcript.locator(".tool strong")
    expect(tools.last).to_have_text("step5000")
    expect(tab.transcript.locator(".ending")).to_be_in_viewport()
    assert len(service.events("s")) > 100_000

    for _ in range(3):
        first = tools.first.inner_text()
        tab.page.get_by_role("button", name="Show earlier").click()
        expect(tools.first).not_to_have_text(first)
        expect(tools.get_by_text(first, exact=True)).to_be_in_viewport()
    tab.click("Go to the start")
    expect(tools.first).to_have_text("step1")
    tab.page.get_by_role("button", name="Show later").click()
    expect(tools).to_have_text([f"step{number}" for number in range(50, 150)])
    assert tab.page.locator("*").count() < 3000

    # What comes while the reader is elsewhere does not move the page.
    service.Run(prompt="say more; end", session_id="s")
    expect(tab.role("complementary", "Details")).to_contain_text("Turns2")
    expect(tools.first).to_have_text("step50")
    tab.click("Latest")
    expect(tab.transcript.locator(".message").last).to_have_text("more")
    expect(tab.transcript.locator(".ending").last).to_be_in_viewport()


def test_one_huge_message_shows_its_end_and_loses_nothing_where_it_is_split(service, tab):
    script = (
        r'for i in {1..9000}; do say "p$i\n\n"; done; say "~~~\n"; '
        r'for i in {1..9000}; do say "*c$i*\n"; done; say "~~~\n"; '
        r'for i in {1..9000}; do say "w$i😀"; done; end'
    )
    service.Run(prompt=script, session_id="s")
    message = tab.open("sessions", "s").transcript.locator(".message")
    expect(message).to_contain_text("w9000")
    expect(message).not_to_contain_text("p1 ")

    tab.click("Show the start of this message")
    forms = ("p{}", "*c{}*", "w{}😀")
    wanted = "".join(form.format(i) for form in forms for i in range(1, 9001))
    expect(tab.role("button", "Show the start of this message")).to_have_count(0)
    assert "".join(message.text_content().split()) == wanted


def test_a_jobs_tail_follows_through_a_restart_and_a_flood(service, tab, root):
    command = (
        f"printf 'one\\ntw'; {jobs.until(root / 'a')}; printf 'o\\r\\n\\033[31m1%%\\r9%%\\n'; "
        f"{jobs.until(root / 'b')}; echo oops >&2; {jobs.until(root / 'c')}; seq 100000"
    )
    tab.open("jobs", jobs.background(service, command, cwd=str(root)))
    lines = tab.role("region", "Output").locator("pre")
    expect(lines).to_have_text(["one", "tw"])

    service.stop()
    (root / "a").touch()
    service.start()
    expect(lines).to_have_text(["one", "two", "1%", "9%"])
    (root / "b").touch()
    expect(lines).to_have_text(["one", "two", "1%", "9%", "oops"])

    (root / "c").touch()
    expect(lines).to_have_text([str(number) for number in range(99_701, 100_001)])
    expect(lines.last).to_be_in_viewport()
    expect(tab.state).to_have_text("Succeeded")
