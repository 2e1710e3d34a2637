"""Jobs, schedules, reminders and goals."""

import re

from playwright.sync_api import expect

from harness import api, goals, jobs, schedules
from harness.service import eventually


def test_a_job_is_watched_released_and_cancelled(service, tab, root):
    fields = {"command": "echo begun; sleep 600", "cwd": str(root), "yield_after": "60s"}
    waiting = service.call("StartJob", fields, future=True)
    row = tab.open("jobs").row("sleep 600")
    expect(row).to_contain_text("Running")
    for column, form in [("Elapsed", "^[1-9]"), ("Last output", "^[1-9].* ago")]:
        expect(row.locator(f"[data-label='{column}']")).to_have_text(re.compile(form))

    assert not waiting.done()
    row.get_by_role("button", name="Release").click()
    job = waiting.result(20).job
    assert job.state == api.JOB_STATE_RUNNING

    row.get_by_role("button", name="Cancel job").click()
    tab.click("Cancel job")
    expect(row).to_contain_text("Cancelled")
    assert jobs.output(service, job.job_id) == b"begun\n"


def test_a_job_can_be_deleted_once_it_has_ended(service, tab, root):
    job_id = jobs.background(service, jobs.until(root / "gate"), cwd=str(root))
    expect(tab.open("jobs", job_id).state).to_have_text("Running")
    expect(tab.role("button", "Delete")).to_have_count(0)

    (root / "gate").touch()
    tab.click("Delete")
    tab.page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(tab.main).to_contain_text("No jobs yet")
    assert not service.ListJobs().jobs


def test_an_interval_reads_well_however_it_was_written(service, tab):
    shown = {
        "hourly": "Hourly",
        "Daily": "Daily",
        "weekly": "Weekly",
        "fortnightly": "Fortnightly",
        "fortnight": "Every fortnight",
        "every 2 hours": "Every 2 hours",
        "90m": "Every 90m",
    }
    for every in shown:
        schedules.create(service, every=every)
    tab.open("schedules")
    for text in shown.values():
        expect(tab.role("cell", text)).to_be_visible()


def test_a_schedule_is_added_run_paused_and_deleted(service, tab):
    tab.open("schedules").click("New schedule")
    tab.field("Name").fill(" nightly ")
    tab.field("Prompt").fill("say Swept; end")
    tab.field("Cron expression").fill("61 9 * * *")
    expect(tab.page.get_by_role("alert")).to_contain_text("61")
    tab.field("Cron expression").fill("30 9 29 2 *")
    tab.field("Time zone").fill("asia/tokyo")
    times = tab.role("list", "Next times").get_by_role("listitem")
    expect(times).to_have_text([re.compile(r"29 Feb .*09:30 GMT\+9")] * 3)
    tab.click("Add")
    expect(tab.role("heading", "nightly")).to_be_visible()
    expect(times).to_have_count(5)

    tab.click("Pause nightly")
    expect(tab.state).to_have_text("Paused")
    tab.click("Resume nightly")
    expect(tab.state).to_have_text("Active")
    tab.click("Run now nightly")
    expect(tab.row("Run 1")).to_contain_text("SucceededSwept")
    tab.role("link", "Run 1").click()
    expect(tab.transcript.locator(".message")).to_have_text("Swept")

    tab.page.go_back()
    tab.click("Delete")
    tab.page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(tab.main).to_contain_text("No schedules yet")


def test_an_edit_changes_only_what_was_edited(service, tab):
    options = {"deny": ["Edit"], "timeout": "60s", "access": "ACCESS_WORKSPACE"}
    wanted = schedules.create(service, every="1d", options=options, max_failures=2)
    tab.open("schedules", wanted.schedule_id)

    def save():
        tab.click("Save")
        expect(tab.page.get_by_role("dialog")).to_have_count(0)
        assert schedules.get(service, wanted) == wanted

    tab.click("Edit")
    save()

    tab.click("Edit")
    tab.field("Prompt").fill("Another prompt")
    tab.field("Access").select_option("Read only")
    wanted.prompt, wanted.options.access = "Another prompt", api.ACCESS_READ_ONLY
    save()

    tab.click("Edit")
    tab.field("Repeat").select_option("On demand")
    wanted.ClearField("every")
    wanted.ClearField("next_time")
    save()


def test_a_reminder_appears_even_if_it_fell_due_with_no_tab_open(service, tab, new_tab):
    tab.open("schedules").click("New schedule")
    tab.field("Kind").select_option("Reminder: shows a text")
    tab.field("Text").fill("Stand up")
    tab.field("Repeat").select_option("Once")
    tab.field("Time").fill("1s")
    tab.click("Add")
    expect(tab.role("region", "Reminders")).to_contain_text("Stand up")
    tab.page.close()

    second = schedules.create(service, kind="SCHEDULE_KIND_REMINDER", prompt="Sit down", at="1s")
    eventually(lambda: schedules.runs(service, second))
    tab = new_tab(service).open("jobs")
    shown = tab.role("region", "Reminders").locator("bdi")
    expect(shown).to_have_text(["Sit down", "Stand up"])

    tab.role("button", "Dismiss").last.click()
    tab.page.reload()
    expect(shown).to_have_text(["Sit down"])


def test_a_goal_shows_its_checklist_and_every_verdict_and_is_paused(real, model, new_tab, work):
    goals.script(model, goals.checkpoint(1), goals.HANG)
    goals.set_goal(real, work)
    tab = new_tab(real).sign_in().open("goals")
    expect(tab.row(goals.OBJECTIVE)).to_contain_text("1 of 2")
    tab.role("link", goals.OBJECTIVE).click()
    steps = tab.role("region", "Checklist").get_by_role("listitem")
    expect(steps).to_have_text(["done: Write aI did step 1", "pending: Write b"])

    tab.click("Pause s")
    expect(tab.state).to_have_text("Paused")
    goals.script(
        model,
        goals.checkpoint(2, done=True),
        verifier=[goals.verdict("b is empty"), goals.verdict()],
    )
    tab.click("Resume s")

    expect(tab.state).to_have_text("Complete", timeout=120_000)
    verdicts = tab.role("region", "Verdicts").get_by_role("article")
    expect(verdicts).to_have_text(
        [re.compile("^Met.*I looked"), re.compile("^Not met.*b is empty")]
    )


def test_with_postgresql_each_list_names_the_host(launch, postgres, new_tab, root):
    service = launch(http="127.0.0.1:0", database=postgres.new_database(), host="alpha")
    service.Run(prompt="end")
    service.StartJob(command="true", cwd=str(root))
    schedules.create(service)
    tab = new_tab(service).sign_in()

    for section in ("sessions", "jobs", "schedules"):
        table = tab.open(section).role("table", section.title())
        expect(table.locator("[data-label=Host]")).to_have_text("alpha")
