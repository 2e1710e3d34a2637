"""Ways to start jobs, and to see what came of them."""

from pathlib import Path
from typing import Any

import grpc

from harness import api
from harness.client import Client
from harness.service import Service, eventually

# How a wake-up's prompt begins. The stand-in CLI knows it too.
WAKE_UP = "This message is from grokd"


def until(gate: Path) -> str:
    """A command that ends once `gate` exists or its cwd is gone, as jobs outlive tests."""
    return f"until [ -e {gate} ] || [[ ! -d $PWD ]]; do sleep 0.01; done"


def background(client: Client, command: str, **fields: Any) -> str:
    """Starts a job without waiting for it, and returns its id."""
    return client.StartJob(command=command, yield_after="0s", **fields).job.job_id


def leave_job(gate: Path) -> str:
    """A script for the stand-in CLI that starts a job, which ends once `gate` exists."""
    return f"grokctl job run --yield-after 0s -- '{until(gate)}' >&2; "


def on_wake(root: Path, script: str) -> None:
    """Says what the stand-in CLI does in a wake-up."""
    (root / "home").mkdir(exist_ok=True)
    (root / "home/on_wake").write_text(script)


def pending_jobs(service: Client, turn: int = 1, session_id: str = "s") -> list[str]:
    """Waits for a turn, which may not exist yet, to end. Returns the jobs that it left."""
    eventually(
        lambda: any(
            session.session_id == session_id and session.num_turns >= turn
            for session in service.ListSessions().sessions
        )
    )
    return list(service.Wait(session_id=session_id, turn=turn).pending_jobs)


def wake_ups(service: Client, session_id: str) -> list[Any]:
    """The `turn_started` events of a session's wake-ups, once it is idle."""
    started = service.events(session_id, "turn_started")
    return [turn for turn in started if turn.caller.startswith("job:")]


def output(client: Client, job_id: str, stream: str = "STDOUT", **fields: Any) -> bytes:
    pieces = client.ReadJobOutput(job_id=job_id, stream=f"OUTPUT_STREAM_{stream}", **fields)
    return b"".join(piece.text.encode() + piece.data for piece in pieces)


class Agent(Client):
    """A turn of the stand-in CLI that runs until `end`, and a client with that turn's token."""

    def __init__(self, service: Service, work: Path, session_id: str = "s", **fields: Any) -> None:
        self.service = service
        self.gate, grant = work / f"{session_id}.end", work / f"{session_id}.grant"
        self.gate.unlink(missing_ok=True)
        grant.unlink(missing_ok=True)
        prompt = (
            f"echo $GROKD_ADDRESS $GROKD_TOKEN > {grant}.new; mv {grant}.new {grant}; "
            f"await {self.gate}; end"
        )
        self.turn = service.Start(prompt=prompt, session_id=session_id, cwd=str(work), **fields)
        eventually(grant.exists)
        self.address, self.token = grant.read_text().split()
        options = [("grpc.use_local_subchannel_pool", 1)]
        super().__init__(grpc.insecure_channel(self.address, options), self.token)

    def end(self) -> None:
        self.gate.touch()
        turn = self.service.Wait(session_id=self.turn.session_id, turn=self.turn.turn)
        assert turn.state == api.TURN_STATE_SUCCEEDED, turn
