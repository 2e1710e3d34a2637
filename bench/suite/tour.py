"""One of each call about jobs, schedules, goals, approvals and the console.

The calls depend on each other's answers, so they are made from Python, whose own cost is counted.
"""

import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from harness import api, goals
from harness.model import Model, answer, shell
from harness.service import Service
from suite.rig import check

PAGE = 100


class Tour:
    """The service has the real CLI and a console. Its history is in the directory `past`."""

    def __init__(self, service: Service, model: Model, work: Path, past: Path) -> None:
        self.service, self.model = service, model
        self.work, self.past = str(work), str(past)
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def take(self, name: str) -> None:
        """`name` is for what it makes."""
        self.jobs()
        self.schedules(name)
        self.goal(f"{name}-goal")
        self.approval(f"{name}-approval")
        self.console()
        self.listings()

    def call(self, method: str, case: str = "", /, **fields: Any) -> Any:
        start = time.perf_counter()
        response = self.service.call(method, fields)
        self.seconds[f"`{method}` {case}".strip()].append(time.perf_counter() - start)
        return response

    def jobs(self) -> None:
        job = self.service.StartJob(command="sleep 60", cwd=self.work, yield_after="0s").job
        for method, state in (
            ("GetJob", api.JOB_STATE_RUNNING),
            ("ReleaseJob", api.JOB_STATE_RUNNING),
            ("CancelJob", api.JOB_STATE_CANCELLED),
            ("WaitJob", api.JOB_STATE_CANCELLED),
        ):
            check("the job's state", self.call(method, job_id=job.job_id).job.state, state)
        self.call("DeleteJob", job_id=job.job_id)

    def schedules(self, name: str) -> None:
        daily = {"cron": "0 9 * * *", "time_zone": "Europe/Paris"}
        for count in 5, 1000:
            preview = self.call("PreviewSchedule", f"of {count:,} times", **daily, count=count)
            check("the count of times", len(preview.times), count)
        reminder = {"schedule_id": name, "kind": "SCHEDULE_KIND_REMINDER", "prompt": "Old"}
        self.call("CreateSchedule", schedule=reminder | daily)
        self.call("UpdateSchedule", schedule=reminder | {"prompt": "New"}, update_mask="prompt")
        for method, state in (
            ("PauseSchedule", api.SCHEDULE_STATE_PAUSED),
            ("GetSchedule", api.SCHEDULE_STATE_PAUSED),
            ("ResumeSchedule", api.SCHEDULE_STATE_ACTIVE),
        ):
            schedule = self.call(method, schedule_id=name).schedule
            check("the schedule", (schedule.state, schedule.prompt), (state, "New"))
        run = self.call("RunSchedule", schedule_id=name).run
        check("the run's state", run.state, api.RUN_STATE_DELIVERED)
        self.call("DeleteSchedule", schedule_id=name)

    def goal(self, session_id: str) -> None:
        goals.script(self.model, planner=[goals.HANG])
        goal = self.call("SetGoal", session_id=session_id, cwd=self.work, objective="Wait").goal
        check("the goal's state", goal.state, api.GOAL_STATE_PLANNING)
        for method, state in (
            ("GetGoal", api.GOAL_STATE_PLANNING),
            ("PauseGoal", api.GOAL_STATE_PAUSED),
            ("ResumeGoal", api.GOAL_STATE_PLANNING),
        ):
            check("the goal's state", self.call(method, session_id=session_id).goal.state, state)
        listed = self.call("ListGoals", "under way", under_way=True).goals
        check("the goals under way", [each.goal_id for each in listed], [goal.goal_id])
        self.call("ClearGoal", session_id=session_id)

    def approval(self, session_id: str) -> None:
        self.model.script(shell("echo 1 > one"), answer("Done."))
        self.service.Start(prompt="Go", session_id=session_id, cwd=self.work, ask_approval=True)
        asked = self.service.await_event(session_id, "approval_requested").approval_requested
        decision = {"approval_id": asked.approval_id, "decision": "DECISION_ALLOW_ONCE"}
        self.call("Approve", session_id=session_id, **decision)
        check("the result", self.service.Wait(session_id=session_id).result, "Done.")

    def console(self) -> None:
        ticket = self.call("CreateSignInLink").url.split("#ticket=")[1]
        check("the token", self.call("SignIn", ticket=ticket).token, self.service.token())
        buckets = self.call("GetActivity").buckets
        check("having turns", sum(bucket.turns for bucket in buckets) >= PAGE, True)

    def listings(self) -> None:
        cases: list[tuple[str, str, dict[str, Any], str, int]] = [
            ("ListJobs", "", {}, "jobs", PAGE),
            ("ListJobs", "that run", {"state": "JOB_STATE_RUNNING"}, "jobs", 0),
            ("ListGoals", "", {}, "goals", PAGE),
            ("ListSchedules", "", {}, "schedules", PAGE),
            ("ListSchedules", "of a rare kind", {"kind": "SCHEDULE_KIND_REMINDER"}, "schedules", 1),
            ("ListSchedules", "in a rare state", {"state": "SCHEDULE_STATE_DONE"}, "schedules", 0),
            ("ListScheduleRuns", "", {"schedule_id": "often"}, "runs", PAGE),
            ("Recap", "of a directory with no turns", {"cwd": f"{self.work}/none"}, "turns", 0),
            ("Recap", "of the one with the history", {"cwd": self.past}, "turns", 50),
        ]
        for method, case, request, field, count in cases:
            found = getattr(self.call(method, case, **request), field)
            check(f"the count of {field}", len(found), count)
