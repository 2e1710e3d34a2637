"""Calls a service that may be down, with scripted turns, and keeps a History of it."""

import fcntl
import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import grpc

from harness import api, schedules
from harness.client import DEADLINE_SECONDS, Client, error_info
from harness.service import Service, eventually
from robustness.history import FEED, History, Script, Timetable, TurnId

T = TypeVar("T")

# gRPC itself answers CANCELLED to a call that arrives just as its server shuts down.
TRANSIENT = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)

# Every descendant inherits both locks, so a lock is free only when the whole tree is gone.
PREAMBLE = """
note() {{ echo "$1 {request_id}" >> {directory}/journal; }}
note launched
exec 8> {directory}/turn-{request_id} 9> {directory}/session-{session_id}
flock 8
flock -n 9 || note overlapped
"""
# In a session of its own and orphaned, as the CLI's tool shells become.
STRAGGLER = "(setsid sleep 300 &> /dev/null &)"
STUBBORN_STRAGGLER = f"(trap '' TERM; {STRAGGLER})"
# A warm stand-in's script reads the service's next line, and goes no further if it is cancelled.
AWAIT_REPLY = "read -r reply < /proc/$$/fd/0; [[ $reply != *cancel* ]] || sleep 300"
# A command that has this in it is denied.
DENY_MARK = "forbidden"


def line(type: str, **fields: Any) -> bytes:
    return json.dumps({"type": type, **fields}).encode()


def tool_call(call_id: str) -> bytes:
    return line("tool_call", toolCallId=call_id, toolName="grep", status="pending")


def in_acp(step: bytes | str) -> bytes | str:
    """A step that prints a streaming-JSON line, made to print the ACP line that it comes from."""
    if not isinstance(step, bytes) or not step.startswith(b"{"):
        return step
    update = json.loads(step)
    kind = update.pop("type")
    if kind == "text":
        kind, update = "agent_message_chunk", {"content": {"text": update["data"]}}
    update["sessionUpdate"] = "response_completed" if kind == "usage" else kind
    return json.dumps({"method": "session/update", "params": {"update": update}}).encode()


def acp_result(stop_reason: str) -> bytes:
    return json.dumps({"id": "prompt", "result": {"stopReason": stop_reason}}).encode()


def printing(text: bytes) -> str:
    """The shell command that prints a line."""
    escaped = "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in text)
    return f"printf '%s\\n' $'{escaped}'"


def random_steps(rng: random.Random, answer: str) -> list[bytes | str]:
    """Narration, a tool call and the answer, among odd lines, pauses and stragglers."""
    steps: list[bytes | str] = [
        *(line("text", data=f"narration {n} ") for n in range(rng.randrange(20))),
        line("usage", usage={"input_tokens": 5, "output_tokens": 2}),
        tool_call("call"),
        line("tool_call_update", toolCallId="call", status="completed"),
        line("text", data=answer),
    ]
    extras: list[bytes | str] = [b"not JSON", b"\xff\xfe\r", line("novel"), STRAGGLER]
    extras += [f"sleep {rng.uniform(0, 0.05):.3f}" for _ in range(3)]
    extras = rng.sample(extras, rng.randrange(len(extras)))
    if rng.random() < 0.005:
        extras.append(STUBBORN_STRAGGLER)
    for extra in extras:
        steps.insert(rng.randrange(len(steps) + 1), extra)
    return steps


class Recorder:
    """Any thread may use it."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.history = History()
        self.directory = service.data_dir.parent / "processes"
        self.directory.mkdir()
        (self.directory / "journal").touch()

    def request(
        self,
        session_id: str,
        request_id: str,
        steps: list[bytes | str],
        answer: str | None,
        last_line: bytes = line("end", stopReason="end_turn"),
    ) -> dict[str, Any]:
        """A request whose CLI prints the steps that are bytes and runs the others."""
        steps = [*steps, "note completed", last_line]
        lines = [step for step in steps if isinstance(step, bytes)]
        self.history.scripts[request_id] = Script(lines, answer)
        names = {"session_id": session_id, "request_id": request_id}
        preamble = PREAMBLE.format(directory=self.directory, **names)
        commands = (printing(step) if isinstance(step, bytes) else step for step in steps)
        return {"prompt": preamble + "\n".join(commands), "detach_jobs": True, **names}

    def random_request(self, rng: random.Random, session_id: str, name: str) -> dict[str, Any]:
        """One in five exits with status 0, but has not succeeded."""
        answer = f"answer of {name}"
        steps = random_steps(rng, answer)
        if rng.random() < 0.8:
            return self.request(session_id, name, steps, answer)
        last_line = rng.choice([line("end", stopReason="cancelled"), b"no end"])
        return self.request(session_id, name, steps, None, last_line)

    def asking_request(self, session_id: str, name: str, pause: float) -> dict[str, Any]:
        """A warm turn that asks to run three commands. The caller is to deny the second."""
        first, denied, last = (f"{name}.{word}" for word in ("first", DENY_MARK, "last"))
        steps: list[bytes | str] = []
        for command in first, denied, last:
            call = {"toolCallId": command, "rawInput": {"command": command}}
            options = [{"optionId": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
            params = {"toolCall": call, "options": options}
            asking = {"id": command, "method": "session/request_permission", "params": params}
            steps += [
                in_acp(line("text", data=f"Next is {command}.")),
                json.dumps(asking).encode(),
                AWAIT_REPLY,
                f"[[ $reply != *allow_once* ]] || echo ran {command} >> {self.directory}/journal",
                f"sleep {pause:.3f}",
            ]
        steps += map(in_acp, [line("usage", usage={}), line("text", data="Done.")])
        request = self.request(session_id, name, steps, "Done.", acp_result("end_turn"))
        self.history.scripts[name].commands = [first, last]
        self.history.scripts[name].denied = [denied]
        return request | {"ask_approval": True, "keep_warm": "600s"}

    def see_through(self, turn: TurnId) -> Any:
        """Answers the approvals of its session's only turn, and returns its ending."""
        while True:
            status = retrying(self.service.Status, session_id=turn.session_id)
            for approval in status.pending_approvals:
                is_denied = DENY_MARK in approval.input_json
                decision = api.DECISION_DENY if is_denied else api.DECISION_ALLOW_ONCE
                # A crash may have hidden that an earlier attempt got through.
                with allowing("APPROVAL_NOT_PENDING"):
                    retrying(self.decide, turn, approval.approval_id, decision)
            latest = self._reported(retrying(self.service.Wait, **turn._asdict(), timeout="0.03s"))
            if latest.HasField("end_time"):
                return latest

    def schedule(self, steps: list[bytes | str], interval_ms: int, **fields: Any) -> Any:
        """Makes a task. Each run is named by its thread, which its directory is named after."""
        thread = "${PWD##*/}"
        prompt = self.request(thread, thread, steps, "")["prompt"]
        task = schedules.create(self.service, prompt=prompt, every=f"{interval_ms}ms", **fields)
        script = self.history.scripts.pop(thread)
        self.history.timetables.append(Timetable(task, interval_ms * 10**6, script))
        return task

    def start(self, request: dict[str, Any]) -> TurnId:
        return self._accepted(request, self.service.Start(**request))

    def run(self, request: dict[str, Any]) -> Any:
        turn = self.service.Run(**request)
        self._accepted(request, turn)
        return self._reported(turn)

    def wait(self, turn: TurnId) -> Any:
        return self._reported(self.service.Wait(**turn._asdict()))

    def stop(self, session_id: str, **fields: Any) -> Any:
        response = self.service.Stop(session_id=session_id, **fields)
        self.history.stopped += [TurnId(session_id, turn) for turn in response.turns]
        return response

    def decide(self, turn: TurnId, approval_id: str, decision: int) -> None:
        # Without a message, a denial ends the real CLI's turn.
        fields = {"message": "Not that."} if decision == api.DECISION_DENY else {}
        self.service.Approve(
            session_id=turn.session_id, approval_id=approval_id, decision=decision, **fields
        )
        self.history.decisions.append((turn, approval_id, decision))

    def subscribe(self, log: str) -> Callable[[], None]:
        """A subscriber. Each call reads from its cursor until the log is idle."""
        seen: list[Any] = []
        self.history.views.append((log, seen))
        cursor = 0

        def read() -> None:
            nonlocal cursor
            fields = {"after": cursor, "view": "EVENT_VIEW_ALL", "until": "UNTIL_IDLE"}
            for response in self.service.Events(session_id=log, **fields):
                seen.extend(response.events)
                cursor = response.cursor
                for event in response.events:
                    self._look_for_survivors(event.turn_finished)

        return read

    def await_acceptances(self, count: int) -> None:
        """Waits until other threads have had this many more calls accepted."""
        goal = len(self.history.accepted) + count
        eventually(lambda: len(self.history.accepted) >= goal)

    def await_launches(self, count: int) -> None:
        """Waits until this many more CLIs have begun."""
        journal = self.directory / "journal"
        goal = journal.read_text().count("launched") + count
        eventually(lambda: journal.read_text().count("launched") >= goal)

    def knock(self) -> None:
        """Calls the service's TCP port without a token."""
        with grpc.insecure_channel(self.service.address) as channel:
            self.history.strangers.append(Client(channel).call("ListSessions", {}, True).code())

    def finish(self) -> History:
        """Waits until the service is idle, and adds what it has kept."""
        history = self.history
        for timetable in history.timetables:
            timetable.paused_ns = time.time_ns()
            self.service.PauseSchedule(schedule_id=timetable.schedule.schedule_id)
        history.logs[FEED] = self.service.events(FEED, until="UNTIL_IDLE")
        for session_id in {event.session_id for event in history.logs[FEED]} - {FEED}:
            history.logs[session_id] = self.service.events(session_id, view="EVENT_VIEW_ALL")
        for timetable in history.timetables:
            timetable.runs = schedules.runs(self.service, timetable.schedule)
            for run in (run for run in timetable.runs if run.turn):
                thread = self.service.Status(session_id=run.session_id).session.grok_thread_id
                history.scripts[thread] = timetable.script
        for entry in (self.directory / "journal").read_text().splitlines():
            what, request_id = entry.split()
            getattr(history, what).append(request_id)
        history.survived += filter(self.is_alive, history.launched)
        return history

    def is_alive(self, request_id: str) -> bool:
        """Whether any process of the turn is."""
        return is_locked(self.directory / f"turn-{request_id}")

    def _accepted(self, request: dict[str, Any], response: Any) -> TurnId:
        turn = TurnId(response.session_id, response.turn)
        self.history.accepted.append((request["request_id"], turn))
        return turn

    def _reported(self, turn: Any) -> Any:
        if turn.state not in (api.TURN_STATE_QUEUED, api.TURN_STATE_RUNNING):
            self.history.endings.append(turn)
            self._look_for_survivors(turn)
        return turn

    def _look_for_survivors(self, turn: Any) -> None:
        if turn.request_id and self.is_alive(turn.request_id):
            self.history.survived.append(turn.request_id)


def is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


@contextmanager
def allowing(*reasons: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        has_reason = "grpc-status-details-bin" in dict(error.trailing_metadata() or ())
        if not has_reason or error_info(error).reason not in reasons:
            raise


def retrying(call: Callable[..., T], *arguments: Any, **fields: Any) -> T:
    """Calls again for as long as the service is down or cannot write."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while True:
        try:
            return call(*arguments, **fields)
        except grpc.RpcError as error:
            if error.code() not in TRANSIENT or time.monotonic() > deadline:
                raise
        time.sleep(0.02)
