"""A session's terms: naming them, showing them, and answering what they ask."""

import pytest

from harness import api
from harness.model import answer, shell

ONCE_OR_DENY = ["DECISION_ALLOW_ONCE", "DECISION_DENY"]
ONCE = {"approval_id": "1.1", "name": "sh", "input_json": "{}", "options": ONCE_OR_DENY}
GRANTING = ONCE | {"options": [*ONCE_OR_DENY, "DECISION_ALLOW_FOR_SESSION"], "grant": "Bash(ls *)"}


@pytest.fixture
def ctl(bare, recorder):
    bare.environment["GROKD_ADDRESS"] = recorder.address
    return bare


def asks(recorder, approval):
    """Scripts a turn that makes one request for approval."""
    request = approval | {"expire_time": "2999-01-01T00:00:00Z"}
    recorder.script_turn({"approval_requested": request})


def test_only_the_terms_that_are_named_are_sent(ctl, recorder):
    for flags in [], ["--approve"], ["--reset-terms", "--deny", "Edit"]:
        ctl.ok("start", "p", *flags)
    named = [{field.name for field, _ in r.ListFields()} for r in recorder.starts]
    usual = {"prompt", "cwd", "request_id"}
    assert named == [usual, usual | {"always_approve"}, usual | {"reset_terms", "deny"}]
    assert recorder.starts[1].always_approve and recorder.starts[2].reset_terms


def test_a_goal_can_reset_terms_and_a_schedule_cannot(bare):
    assert "--reset-terms" in bare.ok("goal", "set", "--help")
    assert 'no option "--reset-terms"' in bare.refuses(2, "schedule", "add", "p", "--reset-terms")


def test_status_shows_every_term(ctl, recorder):
    terms = {
        "always_approve": False,
        "timeout": "5400s",
        "idle_timeout": "30s",
        "access": "ACCESS_READ_ONLY",
        "allow": ["Read"],
        "deny": ["Bash(rm *)", "Edit"],
        "max_steps": 3,
        "token_budget": 5_000_000_000,
        "ask_approval": True,
        "approval_timeout": "600s",
    }
    session = {"terms": terms, "approved_tools": ["Bash(ls *)"]}
    recorder.reply("Status", api.StatusResponse, session=session)
    assert [" ".join(line.split()) for line in ctl.ok("status", "s").splitlines()[-11:]] == [
        "Always approve false",
        "Timeout 1h30m",
        "Idle timeout 30s",
        "Access read-only",
        "Allow Read",
        "Deny Bash(rm *), Edit",
        "Max steps 3",
        "Token budget 5000000000",
        "Ask approval true",
        "Approval timeout 10m",
        "Approved Bash(ls *)",
    ]


def test_status_shows_the_whole_grant_and_only_if_it_is_offered(ctl, recorder):
    hidden = GRANTING | {"grant": "Bash(ls\n\x1b]rm x\x07)"}
    recorder.reply("Status", api.StatusResponse, pending_approvals=[hidden, ONCE])
    _, first, second = ctl.ok("status", "s").split("Needs approval")
    assert r"allow Bash(ls\u000a\u001b]rm x\u0007) for the session" in first
    assert "grokctl approve s 1.1" in second and "session" not in second


def test_run_asks_without_the_flag_and_shows_the_grant(ctl, recorder):
    asks(recorder, GRANTING)
    terminal = ctl.on_terminal("run", "-s", "s", "Go")
    terminal.await_text(r"\[a\] to allow Bash\(ls \*\) for the session:")
    terminal.type("a\n")
    assert terminal.finish() == 0
    assert recorder.decisions == [api.DECISION_ALLOW_FOR_SESSION]


def test_a_choice_that_is_not_offered_is_not_taken(ctl, recorder):
    asks(recorder, ONCE)
    terminal = ctl.on_terminal("run", "-s", "s", "Go")
    terminal.await_text(r"Allow\? \[y\]es or \[n\]o:")
    terminal.type("a\n")
    terminal.await_text(r": a\n.*Allow\?")
    terminal.type("y\n")
    assert terminal.finish() == 0
    assert recorder.decisions == [api.DECISION_ALLOW_ONCE]


def test_without_a_terminal_run_says_how_to_approve(ctl, recorder):
    asks(recorder, GRANTING)
    done = ctl("run", "-s", "s", "Go", start_new_session=True)
    assert "grokctl approve s 1.1" in done.stderr and "Bash(ls *)" in done.stderr
    assert (done.returncode, recorder.decisions) == (0, [])


def test_a_run_that_yields_says_how_to_approve(ctl, recorder):
    recorder.reply("Start", api.StartResponse, session_id="s", turn=1)
    recorder.reply("Wait", api.Turn, state="TURN_STATE_RUNNING")
    recorder.reply("Status", api.StatusResponse, pending_approvals=[ONCE])
    assert "grokctl approve s 1.1" in ctl.refuses(124, "run", "-s", "s", "--yield-after=1s", "Go")


def test_terms_stay_until_they_are_named_again_or_reset(bare, service):
    def terms_after(*flags):
        bare.ok("run", "--address", service.socket, "-s", "s", *flags, "end")
        terms = service.Status(session_id="s").session.terms
        return terms.always_approve, list(terms.deny)

    assert terms_after("--no-approve", "--deny", "Edit") == (False, ["Edit"])
    assert terms_after() == (False, ["Edit"])
    assert terms_after("--approve") == (True, ["Edit"])
    assert terms_after("--reset-terms") == (True, [])


def test_a_real_session_that_asks_goes_on_asking(bare, real, model, work):
    bare.environment["GROKD_ADDRESS"] = real.socket
    (work / "a").touch()
    model.script(answer("Ready."))
    assert bare.shown("run", "-s", "s", "--ask", "Hello").process.returncode == 0
    model.script(shell("rm -f a"), answer("Done."))
    terminal = bare.on_terminal("run", "-s", "s", "Go")
    terminal.await_text(r"allow Bash\(rm -f a\) for the session")
    assert (work / "a").exists()
    terminal.type("y\n")
    assert terminal.finish() == 0 and not (work / "a").exists()


def test_network_limits_and_variables_are_sent_and_shown(bare, service, work):
    bare.environment |= {"GROKD_ADDRESS": service.socket, "OWN": "mine", "ONE": "first-secret"}
    (work / "two").write_text("second-secret\n")
    flags = ["--access=workspace", "--network=listed", "--allow-host=a.example", "--env=OWN"]
    flags += ["--max-memory=1.5G", "--max-processes=50", "--max-output=2M", "-e", "A=b=c"]

    bare.ok("run", "-s", "s", *flags, "end")

    status = " ".join(bare.ok("status", "s").split())
    assert "Network mode: listed; allowed hosts: a.example" in status
    assert "Limits memory: 1.5 GiB; processes: 50; output: 2 MiB Env A=b=c, OWN=mine" in status
    secrets = ["--secret", "ONE", "--secret", "TWO=@two"]
    job = bare.json("job", "run", *flags, *secrets, "--", "echo $A $ONE $TWO ${#TWO}")
    assert "b=c [secret ONE] [secret TWO] 13\n" in job.values()
    assert "hunter2" not in bare.refuses(2, "run", "--secret", "A=hunter2", "end")

    bare.ok("schedule", "add", "--name", "t", *flags, "end")
    bare.ok("schedule", "edit", "t", "--max-processes", "9", "--allow-host", "b.example")
    options = service.GetSchedule(schedule_id="t").schedule.options
    assert (options.limits.processes, options.limits.output_bytes) == (9, 2 << 20)
    assert options.network.mode == api.NETWORK_MODE_LISTED
