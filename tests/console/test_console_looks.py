"""Every page, full of real work, in both themes and in a narrow window.

With GROKD_SCREENSHOTS set to a directory, it saves a picture of each there.
"""

import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from harness import api, goals, jobs, schedules
from harness.model import answer, shell, tool

LOOKS = {
    "light": ("light", 1280, 860),
    "dark": ("dark", 1280, 860),
    "narrow": ("light", 390, 800),
}
ANSWER = """`add()` subtracted its arguments. It is **fixed**, and the test passes.

| Test | Before | After |
|---|---|---|
| `test_add` | failed | passed |
"""


def todos(*statuses):
    steps = ["Reproduce the failure", "Fix add()", "Run the test", "Push the fix"]
    entries = zip(steps, statuses, strict=True)
    return tool("todo_write", todos=[{"id": s, "content": s, "status": t} for s, t in entries])


def make_sessions(real, model, work):
    (work / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (work / "test_calc.py").write_text(
        "from calc import add\n\nassert add(2, 3) == 5, 'add is wrong'\nprint('1 test passed')\n"
    )
    model.script({"status": 400, "message": "The prompt is longer than the model's context."})
    real.Run(prompt="Summarise the logs", session_id="triage-4412", cwd=str(work))

    fix = {"old_string": "def add(a, b):\n    return a - b", "file_path": "calc.py"}
    model.script(
        {"think": ["I should see it fail first."], **shell("python3 -B test_calc.py")},
        todos("completed", "pending", "pending", "pending"),
        tool("search_replace", new_string=fix["old_string"].replace("-", "+"), **fix),
        shell("python3 -B test_calc.py"),
        answer(ANSWER),
        todos("completed", "completed", "completed", "in_progress"),
        shell("git push origin fix-add"),
    )
    turn = {"session_id": "fix-add", "cwd": str(work), "labels": {"team": "payments"}}
    turn["deny"] = ["Bash(git push --force *)"]
    real.Run(prompt="The test in test_calc.py fails. Fix the bug.", **turn)
    real.Start(prompt="Push it.", ask_approval=True, **turn)
    real.await_event("fix-add", "approval_requested")


def make_scene(real, model, work):
    """Gives each page's name, its address, and a text that shows that it has loaded."""
    goals.script(model, verifier=[goals.verdict("The file b is empty")])
    goals.set_goal(real, work, session_id="port", check_command="true", limits={"max_rounds": 1})
    goals.await_goal(real, goals.is_at_rest, "port")

    model.script(answer("No dependency has a new advisory."))
    audit = {"prompt": "Audit the dependencies", "cwd": str(work), "time_zone": "Europe/Paris"}
    nightly = schedules.create(real, schedule_id="nightly-audit", cron="0 3 * * mon-fri", **audit)
    real.RunSchedule(schedule_id=nightly.schedule_id)
    schedules.await_run(real, nightly, api.RUN_STATE_SUCCEEDED)
    schedules.create(
        real, schedule_id="handover", kind="SCHEDULE_KIND_REMINDER", prompt="Hand over", every="12h"
    )

    make_sessions(real, model, work)
    real.StartJob(command="make lint", cwd=str(work))
    build = "seq -f 'Compiling unit %g' 60; echo 'warning: unused variable' >&2; sleep 600"
    job_id = jobs.background(real, build, cwd=str(work))
    return job_id, [
        ("sessions", ("sessions",), "Needs approval"),
        ("session", ("sessions", "fix-add"), "Push it."),
        ("failed", ("sessions", "triage-4412"), "longer than"),
        ("jobs", ("jobs",), "make lint"),
        ("job", ("jobs", job_id), "Compiling unit 60"),
        ("schedules", ("schedules",), "Hand over"),
        ("schedule", ("schedules", "nightly-audit"), "new advisory"),
        ("goals", ("goals",), goals.OBJECTIVE),
        ("goal", ("goals", "port"), "is empty"),
    ]


def inspect(tab, name):
    """Gives what is wrong with the page, by axe-core's rules of accessibility."""
    faults = []
    for look, (theme, width, height) in LOOKS.items():
        tab.page.emulate_media(color_scheme=theme)
        tab.page.set_viewport_size({"width": width, "height": height})
        rules = {"runOnly": ["color-contrast"]} if look == "dark" else {}
        if look != "narrow":
            found = Axe().run(tab.page, options={"resultTypes": ["violations"], **rules})
            faults += [
                (name, look, fault["id"], node["html"], node["failureSummary"])
                for fault in found.response["violations"]
                for node in fault["nodes"]
            ]
        if folder := os.environ.get("GROKD_SCREENSHOTS"):
            tab.page.screenshot(path=Path(folder) / f"{name}-{look}.png")
        too_wide = tab.page.locator("html, main, .table, .transcript, dialog").evaluate_all(
            "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.className)"
        )
        faults += [(name, look, "scrolls sideways", each) for each in too_wide]
    return faults


def test_every_page_is_accessible_and_fits(real, model, new_tab, work):
    tab = new_tab(real).open("sessions")
    expect(tab.main).to_contain_text("Sign in")
    faults = inspect(tab, "sign-in")
    expect(tab.sign_in().main).to_contain_text("No sessions yet")
    faults += inspect(tab, "empty")

    job_id, pages = make_scene(real, model, work)
    for name, address, text in pages:
        expect(tab.open(*address).main).to_contain_text(text)
        faults += inspect(tab, name)

    tab.open("schedules", "nightly-audit").click("Edit")
    expect(tab.page.get_by_role("dialog")).to_contain_text("03:00")
    faults += inspect(tab, "form")

    tab.open("sessions", "fix-add").click("Raw lines")
    real.RunSchedule(schedule_id="handover")
    real.CancelJob(job_id=job_id)
    expect(tab.role("region", "Reminders")).to_contain_text("Hand over")
    real.kill()
    expect(tab.page.get_by_role("status")).to_contain_text("Disconnected")
    faults += inspect(tab, "disconnected")
    assert not faults, "\n".join(map(str, faults))


def test_a_chosen_theme_wins_over_the_systems_and_is_kept(tab):
    def is_dark():
        colour = tab.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0]) < 128

    tab.page.emulate_media(color_scheme="dark")
    assert is_dark()
    tab.click("Theme: system")
    tab.page.reload()
    expect(tab.role("button", "Theme: light")).to_be_visible()
    assert not is_dark()
