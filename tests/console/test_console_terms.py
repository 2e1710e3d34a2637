"""A session's terms and grants: how they are shown, and that a follow-up keeps them."""

import pytest
from playwright.sync_api import expect

from harness import api
from harness.model import answer, shell

ASK = "Ask before tools run"
RESTRICTED = {
    "access": "ACCESS_WORKSPACE",
    "always_approve": False,
    "deny": ["Bash(rm *)", "Bash(echo <b>a</b>)"],
    "allow": ["Edit"],
    "max_steps": 7,
    "token_budget": 123_456,
    "timeout": "90s",
    "idle_timeout": "45s",
}


def terms_of(service):
    return service.Status(session_id="s").session.terms


def follow_up(tab, turn, prompt="end"):
    """Sends a turn from the session's page, and waits for its end."""
    tab.field("Prompt").fill(prompt)
    tab.click("Send")
    expect(tab.transcript.locator(".ending")).to_have_count(turn)
    expect(tab.state).not_to_have_text("Running")


def expect_choices(tab, access, asks):
    expect(tab.field("Access")).to_have_value(access)
    expect(tab.field(ASK)).to_be_checked(checked=asks)


def test_the_page_shows_every_term_as_text_and_a_follow_up_keeps_them(real, new_tab, work):
    real.Run(prompt="Go", session_id="s", cwd=str(work), **RESTRICTED)
    before = terms_of(real)
    tab = new_tab(real).sign_in().open("sessions", "s")

    expect(tab.fact("Access")).to_have_text("Workspace")
    expect(tab.fact("Approval")).to_have_text("A tool that needs approval ends the turn")
    expect(tab.fact("Deny").get_by_role("listitem")).to_have_text(RESTRICTED["deny"])
    expect(tab.fact("Allow")).to_have_text("Edit")
    expect(tab.fact("Step limit")).to_have_text("7 steps a turn")
    expect(tab.fact("Token budget")).to_have_text("123,456 tokens a turn")
    expect(tab.fact("Timeout")).to_have_text("1m 30s")
    expect(tab.fact("Idle timeout")).to_have_text("45s")
    expect_choices(tab, "Workspace", asks=False)

    # A change that is undone is no change. Naming it would make this session approve everything.
    tab.field(ASK).check()
    tab.field(ASK).uncheck()
    follow_up(tab, 2)
    assert terms_of(real) == before


@pytest.mark.parametrize("session_id", ["s", "fork"])
def test_a_deny_rule_from_the_api_blocks_a_follow_up(real, model, new_tab, work, session_id):
    (work / "victim").touch()
    real.Run(prompt="Go", session_id="s", cwd=str(work), deny=["Bash(rm *)"])
    if session_id == "fork":
        real.ForkSession(session_id="s", new_session_id="fork")
    model.script(shell("rm victim"), shell("touch allowed"), answer("Done"))
    tab = new_tab(real).sign_in().open("sessions", session_id)

    follow_up(tab, 2 if session_id == "s" else 1)
    assert (work / "victim").exists() and (work / "allowed").exists()


@pytest.mark.full_access
def test_a_session_asks_until_the_person_says_otherwise(real, model, new_tab, work):
    terms = {"ask_approval": True, "approval_timeout": "120s", "deny": ["Bash(rm *)"]}
    real.Run(prompt="Go", session_id="s", cwd=str(work), **terms)
    before = terms_of(real)
    tab = new_tab(real).sign_in().open("sessions", "s")
    expect_choices(tab, "Full", asks=True)
    expect(tab.fact("Approval timeout")).to_have_text("2m 0s")
    follow_up(tab, 2)
    assert terms_of(real) == before
    tab.page.reload()
    expect_choices(tab, "Full", asks=True)

    (work / "victim").touch()
    model.script(shell("rm victim"), shell("touch unasked"), answer("Done"))
    tab.field(ASK).uncheck()
    follow_up(tab, 3)
    assert (work / "victim").exists() and (work / "unasked").exists()
    expect(tab.fact("Approval")).to_have_text("Tools run without asking")
    tab.page.reload()
    expect_choices(tab, "Full", asks=False)

    tab.field(ASK).check()
    tab.field("Access").select_option("Read only")
    follow_up(tab, 4)
    after = terms_of(real)
    assert after.ask_approval and after.access == api.ACCESS_READ_ONLY
    assert after.deny == before.deny


def test_a_new_session_has_the_services_default_access(real, new_tab):
    tab = new_tab(real).sign_in().open("sessions")
    tab.page.get_by_role("button", name="New session").click()
    tab.page.get_by_role("dialog").get_by_label("Prompt").fill("Go")
    tab.page.get_by_role("dialog").get_by_role("button", name="Start").click()
    expect(tab.fact("Access")).to_have_text("Workspace")


def test_the_network_limits_and_variables_are_shown(service, tab):
    terms = {"network": {"allowed_hosts": ["a.example"]}, "limits": {"memory_bytes": 3 << 29}}
    service.Run(prompt="end", session_id="s", access="ACCESS_WORKSPACE", env={"A": "b"}, **terms)
    tab.open("sessions", "s")
    expect(tab.fact("Network")).to_have_text("Public")
    expect(tab.fact("Allowed hosts")).to_have_text("a.example")
    expect(tab.fact("Memory limit")).to_have_text("1.5 GiB")
    expect(tab.fact("Variables")).to_have_text("A=b")


def test_a_change_is_sent_once_and_the_choices_follow_other_callers(service, tab):
    service.Run(prompt="end", session_id="s", access="ACCESS_WORKSPACE")
    tab.open("sessions", "s").field("Access").select_option("Full")
    follow_up(tab, 2)
    assert terms_of(service).access == api.ACCESS_FULL

    service.Run(prompt="end", session_id="s", access="ACCESS_READ_ONLY")
    expect_choices(tab, "Read only", asks=False)
    follow_up(tab, 4)
    assert terms_of(service).access == api.ACCESS_READ_ONLY


def test_a_page_that_is_out_of_date_does_not_bring_old_terms_back(service, tab):
    service.Run(prompt="end", session_id="s")
    expect_choices(tab.open("sessions", "s"), "Full", asks=False)
    tab.page.route("**/Status", lambda route: route.abort())
    service.Run(prompt="end", session_id="s", access="ACCESS_READ_ONLY", always_approve=False)
    before = terms_of(service)

    tab.field("Prompt").fill("end")
    tab.page.keyboard.press("Control+Enter")
    expect(tab.field("Prompt")).to_have_value("")
    assert terms_of(service) == before


def test_a_new_session_can_ask_while_read_only_but_cannot_take_a_used_id(real, new_tab, work):
    real.Run(prompt="Go", session_id="used", cwd=str(work), always_approve=False)
    before = real.Status(session_id="used").session
    tab = new_tab(real).sign_in()
    tab.click("New session")
    tab.field("Prompt").fill("Go")
    tab.field("Session id").fill("used")
    tab.field("Access").select_option("Read only")
    tab.click("Start")
    expect(tab.page.get_by_role("alert")).to_contain_text("A session with this id exists")
    assert real.Status(session_id="used").session == before

    tab.field("Session id").fill("s")
    tab.click("Start")
    expect(tab.state).to_have_text("Succeeded")
    expect_choices(tab, "Read only", asks=True)


def test_an_approval_shows_its_grant_first_and_the_session_lists_it(real, model, new_tab, work):
    model.script(shell("rm -f a"), shell("rm -f a"), shell("rm -f b"), answer("Done"))
    real.Start(prompt="Go", session_id="s", cwd=str(work), ask_approval=True)
    tab = new_tab(real).sign_in().open("sessions", "s")
    grant = tab.role("region", "Approval of run_terminal_command").locator(".grant code")

    expect(grant).to_have_text("Bash(rm -f a)")
    tab.click("Allow for session")
    expect(grant).to_have_text("Bash(rm -f b)")
    expect(tab.fact("Granted")).to_have_text("Bash(rm -f a)")
    expect(tab.transcript).to_contain_text("Bash(rm -f a) was allowed for the session by")


def test_an_approval_with_no_grant_does_not_offer_the_session(real, model, new_tab, work):
    model.script(shell(f"rm -f {'x' * 30_000}"))
    real.Start(prompt="Go", session_id="s", cwd=str(work), ask_approval=True)
    tab = new_tab(real).sign_in().open("sessions", "s")

    approval = tab.role("region", "Approval of run_terminal_command")
    expect(approval.get_by_role("button")).to_have_text(["Allow once", "Deny"])
    expect(approval).not_to_contain_text("for session")
    assert not real.Status(session_id="s").pending_approvals[0].grant
