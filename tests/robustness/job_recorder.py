"""A Recorder that also runs scripted jobs, and a caller that uses it."""

import random
import shlex
from dataclasses import dataclass, field
from typing import Any

from harness import api
from harness.service import Service, eventually
from robustness import load
from robustness.history import FEED, History, Script
from robustness.recorder import STRAGGLER, Recorder, line, retrying, tool_call

# Nobody stops these, which would silence their jobs.
UNSTOPPED = ["j0", "j1", "j2"]

# The first line names the job. Its processes inherit a lock, as those of a turn do.
COMMAND = """# {name}
echo launched {name} >> {directory}/journal
exec 8> {directory}/turn-{name}
flock 8
{body}
echo last line of {name}
echo completed {name} >> {directory}/journal
exit {exit_code}"""

# What the stand-in CLI does in a wake-up, which has no request_id.
WAKE_UP = Script(
    [b'{"type":"text","data":"woken"}', b'{"type":"end","stopReason":"end_turn"}'],
    "woken",
    warm_lines=[
        b'{"method":"session/update","params":{"update":'
        b'{"sessionUpdate":"agent_message_chunk","content":{"text":"woken"}}}}',
        b'{"id":"prompt","result":{"stopReason":"end_turn"}}',
    ],
)


@dataclass
class JobScript:
    """What a job does if it is left alone, and what became of the calls about it."""

    exit_code: int
    # How many wake-ups would be right, unless it is cancelled.
    wake_ups: set[int]
    cancel_was_called: bool = False
    # For a command that the agent leaves running, the name of its turn.
    left_by: str = ""


@dataclass
class JobHistory(History):
    job_scripts: dict[str, JobScript] = field(default_factory=dict)
    # Each Job that a call returned.
    job_reports: list[Any] = field(default_factory=list)

    def job_events(self, kind: str) -> list[Any]:
        """The Jobs in the sessions' events of a kind."""
        logs = (events for log, events in self.logs.items() if log != FEED)
        return [getattr(e, kind) for events in logs for e in events if e.HasField(kind)]


def job_name(job: Any) -> str:
    return str(job.command.split()[1])


class JobRecorder(Recorder):
    history: JobHistory

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self.history = JobHistory(scripts={"": WAKE_UP}, completed=[""])

    def command(self, name: str, body: str, exit_code: int, wake_ups: set[int]) -> str:
        self.history.job_scripts[name] = JobScript(exit_code, wake_ups)
        return COMMAND.format(name=name, directory=self.directory, body=body, exit_code=exit_code)

    def start_job(
        self, session_id: str, name: str, body: str, exit_code: int, **fields: Any
    ) -> Any:
        """Calls until it is answered."""
        command = self.command(name, body, exit_code, wake_ups={0, 1})
        attempts = 0

        def attempt() -> Any:
            nonlocal attempts
            attempts += 1
            return self.job_call(
                "StartJob", command=command, session_id=session_id, request_id=name, **fields
            )

        job = retrying(attempt)
        script = self.history.job_scripts[name]
        went_to_background = job.state == api.JOB_STATE_RUNNING or fields.get("yield_after") == "0s"
        # A crash before the answer leaves either right: the result was on its way, or was not.
        if job.notify == api.NOTIFY_MANUAL or (attempts == 1 and not went_to_background):
            script.wake_ups = {0}
        elif went_to_background and session_id not in load.SESSIONS:
            script.wake_ups = {1}
        return job

    def agent_request(self, session_id: str, name: str, exit_code: int) -> dict[str, Any]:
        """A turn whose agent starts a job that outlives it."""
        body = f"flock --shared {self.directory}/turn-{name} true"
        command = self.command(f"{name}-job", body, exit_code, wake_ups={1})
        step = f"grokctl job run --yield-after 0 -- {shlex.quote(command)} &> /dev/null"
        return self.request(session_id, name, [step], "") | {"detach_jobs": True}

    def slow_command(self, turn_name: str, exit_code: int) -> str:
        """A command that goes on until `let_finish`, or until the test's files are gone."""
        name = f"{turn_name}-slow"
        gate = self.directory / f"gate-{turn_name}"
        body = f"until [ -e {gate} ] || [ ! -d {self.directory} ]; do sleep 0.05; done"
        command = self.command(name, body, exit_code, wake_ups={1})
        self.history.job_scripts[name].left_by = turn_name
        return command

    def let_finish(self, turn_name: str) -> None:
        (self.directory / f"gate-{turn_name}").touch()

    def leaving_request(self, session_id: str, name: str, exit_code: int) -> dict[str, Any]:
        """A turn whose agent leaves a `slow_command` running, through the CLI's shell."""
        heading, rest = self.slow_command(name, exit_code).split("\n", 1)
        command = shlex.quote(f"{heading}\n({rest}) &")
        steps: list[bytes | str] = [
            tool_call("call"),
            f"$GROK_SHELL -c {command} &> /dev/null 8>&- 9>&-",
            line("tool_call_update", toolCallId="call", status="completed"),
            "sleep 0.03",
        ]
        return self.request(session_id, name, steps, "")

    def cancel_job(self, job: Any) -> None:
        self.history.job_scripts[job_name(job)].cancel_was_called = True
        retrying(self.job_call, "CancelJob", job_id=job.job_id)

    def job_call(self, method: str, **fields: Any) -> Any:
        job = self.service.call(method, fields).job
        self.history.job_reports.append(job)
        if job.state != api.JOB_STATE_RUNNING and self.is_alive(job_name(job)):
            self.history.survived.append(job_name(job))
        return job

    def finish(self) -> JobHistory:
        """A queued turn may yet start a job, and a job's end queues its wake-up."""
        self.service.events(FEED, until="UNTIL_IDLE")
        eventually(lambda: not self.service.ListJobs(state="JOB_STATE_RUNNING").jobs)
        super().finish()
        return self.history

    def act(self, rng: random.Random, name: str) -> None:
        """Asks for a turn or a job, and then waits for the job, cancels it or leaves it."""
        session_id, exit_code = rng.choice(UNSTOPPED), rng.choice([0, 0, 1, 42, 255])
        action = rng.choice(["turn", "agent", "wait", "wait", "cancel", "leave", "stoppable"])
        if action == "turn":
            load.act(self, rng, name)
            return
        if action == "agent":
            request = self.agent_request(session_id, name, exit_code)
            retrying(self.run, request | {"if_busy": "IF_BUSY_QUEUE"})
            return
        if action == "stoppable":
            session_id = rng.choice(load.SESSIONS)
        steps = [f"sleep {rng.uniform(0, 0.15):.3f}", STRAGGLER, "seq 5000"]
        job = self.start_job(
            session_id,
            name,
            "\n".join(rng.sample(steps, rng.randrange(len(steps) + 1))),
            exit_code,
            yield_after=rng.choice(["0s", "0.02s", "10s"]),
            notify=rng.choice(["NOTIFY_ON_EXIT"] * 5 + ["NOTIFY_MANUAL"]),
        )
        if action == "wait":
            retrying(self.job_call, "WaitJob", job_id=job.job_id)
        elif action == "cancel":
            self.cancel_job(job)
