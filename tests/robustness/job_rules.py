"""The guarantees as they bind jobs.

A job's processes keep the journal that a turn's do, so the checker's own rules also catch a job
that runs twice or leaves a process behind.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from harness import api
from robustness.checker import Breach, Guarantee, bodies, check
from robustness.history import FEED, name_of
from robustness.job_recorder import JobHistory, job_name

JobRule = Callable[[JobHistory], Iterator[str]]


def reported_jobs_are_kept(history: JobHistory) -> Iterator[str]:
    kept = {job.job_id: job for job in history.job_events("job_finished")}
    for job in history.job_reports:
        fields = ["start_time"]
        if job.state != api.JOB_STATE_RUNNING:
            fields += ["state", "exit_code", "end_time"]
        if any(getattr(job, f) != getattr(kept.get(job.job_id), f, None) for f in fields):
            yield f"{job_name(job)} was reported as {job}, but is kept as {kept.get(job.job_id)}"


def each_job_starts_and_ends_once(history: JobHistory) -> Iterator[str]:
    stories: dict[tuple[str, str], list[str]] = {}
    for log, events in history.logs.items():
        for event in events:
            if (kind := event.WhichOneof("kind")) in ("job_started", "job_finished"):
                job = getattr(event, kind)
                stories.setdefault((log, job.job_id), []).append(kind)
                for other in FEED, job.session_id or event.session_id:
                    stories.setdefault((other, job.job_id), [])
    for (log, job_id), story in stories.items():
        if story != ["job_started", "job_finished"]:
            yield f"in {log!r}, {job_id} went {story}"


def a_request_makes_one_job(history: JobHistory) -> Iterator[str]:
    for name, count in Counter(map(job_name, history.job_events("job_started"))).items():
        if count > 1:
            yield f"{name} made {count} jobs"


def a_job_ends_as_its_process_did(history: JobHistory) -> Iterator[str]:
    """No keeper is killed here, so only a job that a crash kept from launching may be lost."""
    launched, completed = set(history.launched), set(history.completed)
    for job in history.job_events("job_finished"):
        name = job_name(job)
        script = history.job_scripts[name]
        if job.state == api.JOB_STATE_LOST:
            is_true = name not in launched
        elif job.state == api.JOB_STATE_CANCELLED:
            is_true = script.cancel_was_called
        else:
            state = api.JOB_STATE_FAILED if script.exit_code else api.JOB_STATE_SUCCEEDED
            is_true = name in completed and (job.state, job.exit_code) == (state, script.exit_code)
        if not is_true:
            yield f"{name} was to be {script}, and ended as {job}"


def wake_ups(history: JobHistory) -> dict[tuple[str, str], list[str]]:
    """What each session was told of each job, each time."""
    told: dict[tuple[str, str], list[str]] = {}
    for log in history.logs.keys() - {FEED}:
        for turn in (event.turn_started for event in history.logs[log]):
            for report in re.split("^Job ", turn.prompt, flags=re.MULTILINE)[1:]:
                told.setdefault((log, report.split()[0]), []).append(report)
    return told


def each_job_wakes_once_if_it_should(history: JobHistory) -> Iterator[str]:
    told = wake_ups(history)
    for job in history.job_events("job_finished"):
        count = len(told.get((job.session_id, job.job_id), []))
        is_cancelled = job.state == api.JOB_STATE_CANCELLED
        right = {0} if is_cancelled else history.job_scripts[job_name(job)].wake_ups
        # A crash kept it from launching, and the agent's call got that result when it tried again.
        if job.state == api.JOB_STATE_LOST and job.caller.startswith("agent:"):
            right = right | {0}
        if count not in right:
            yield f"{job_name(job)} woke its session {count} times, and not {right}: {job}"


def a_wake_up_has_the_result(history: JobHistory) -> Iterator[str]:
    told = wake_ups(history)
    for job in history.job_events("job_finished"):
        facts = [f"exit code {job.exit_code}\n", f"\nlast line of {job_name(job)}\n<"]
        for report in told.get((job.session_id, job.job_id), []):
            if not all(f in report for f in (facts if job.HasField("exit_code") else ["lost"])):
                yield f"{job_name(job)} ended as {job}, and its wake-up says {report}"


def no_command_is_killed_in_silence(history: JobHistory) -> Iterator[str]:
    """What a turn leaves running becomes a job, unless a Stop ends it and an event says so."""
    jobs = set(map(job_name, history.job_events("job_started")))
    turns, launched = history.turns(), set(history.launched)
    named = {name_of(outcome): turn for turn, outcome in history.outcomes().items()}
    for name, script in history.job_scripts.items():
        if not script.left_by or name in jobs:
            continue
        turn = named[script.left_by]
        notices = bodies(turns[turn], "notice")
        killed = [n.message for n in notices if n.kind == api.NOTICE_KIND_BACKGROUND_KILLED]
        is_told = any(f"# {name}\n" in message for message in killed)
        is_told |= any(call.interrupted for call in bodies(turns[turn], "tool_finished")[-1:])
        if not script.cancel_was_called:
            yield f"nobody stopped {turn}, and {name} did not become a job: {killed}"
        elif name in launched and not is_told:
            yield f"{name} was ended with {turn}, and no notice names it"


JOB_RULES: list[tuple[Guarantee, JobRule]] = [
    (Guarantee.DURABLE, reported_jobs_are_kept),
    (Guarantee.ONE_ENDING, each_job_starts_and_ends_once),
    (Guarantee.ONE_ENDING, a_request_makes_one_job),
    (Guarantee.ONE_ENDING, each_job_wakes_once_if_it_should),
    (Guarantee.TRUTHFUL, a_job_ends_as_its_process_did),
    (Guarantee.TRUTHFUL, a_wake_up_has_the_result),
    (Guarantee.FINISHED, no_command_is_killed_in_silence),
]


def check_with_jobs(history: JobHistory) -> list[Breach]:
    return check(history) + [
        Breach(guarantee, judge.__name__, detail)
        for guarantee, judge in JOB_RULES
        for detail in judge(history)
    ]
