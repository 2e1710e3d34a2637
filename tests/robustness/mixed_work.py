"""Callers that ask for every kind of work at once, from the stand-in CLI or the real one."""

import random
import time
from typing import Any

from harness.model import Model, answer, shell
from harness.service import Service, eventually
from robustness import load
from robustness.history import Script, TurnId
from robustness.job_recorder import UNSTOPPED, JobRecorder
from robustness.recorder import DENY_MARK, PREAMBLE, acp_result, in_acp, random_steps, retrying

CONFINED = {*load.SESSIONS[3:], UNSTOPPED[-1]}


class Work(JobRecorder):
    def confinement(self) -> dict[str, Any]:
        """Such a turn can keep the journal only if that is in its own directory."""
        return {"access": "ACCESS_WORKSPACE", "cwd": str(self.directory)}

    def carry_out(self, request: dict[str, Any], stop_after: float | None) -> None:
        """Takes a turn in an idle session to its end, and then lets its slow command finish."""
        name = request["request_id"]
        try:
            turn: TurnId = retrying(self.start, request)
            if stop_after is not None:
                time.sleep(stop_after)
                # As the turn ends, a Stop may end its command, or only silence the job.
                if script := self.history.job_scripts.get(f"{name}-slow"):
                    script.wake_ups, script.cancel_was_called = {0, 1}, True
                retrying(self.stop, turn.session_id)
            self.see_through(turn)
        finally:
            self.let_finish(name)


class MixedWork(Work):
    """A JobRecorder's work, in turns of which some are warm or confined, ask, or leave commands."""

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        for session_id in UNSTOPPED + load.SESSIONS:
            self.run(self.request(session_id, f"first-{session_id}", [], ""))

    def await_progress(self) -> None:
        self.await_acceptances(1)

    def request(self, session_id: str, *script: Any, **more: Any) -> dict[str, Any]:
        request = super().request(session_id, *script, **more)
        return request | self.confinement() if session_id in CONFINED else request

    def random_request(self, rng: random.Random, session_id: str, name: str) -> dict[str, Any]:
        if rng.random() < 0.6:
            return super().random_request(rng, session_id, name)
        steps = list(map(in_acp, random_steps(rng, name)))
        request = self.request(session_id, name, steps, name, acp_result("end_turn"))
        return request | {"keep_warm": rng.choice(["0.02s", "600s", "600s"])}

    def act(self, rng: random.Random, name: str) -> None:
        action = rng.choice(["turn", "turn", "turn", "job", "job", "ask", "leave"])
        stop_after = rng.uniform(0, 0.15) if rng.random() < 0.25 else None
        if action == "turn":
            load.act(self, rng, name)
        elif action == "job":
            super().act(rng, name)
        elif action == "ask":
            own_session = f"asking-{name.split('-')[0]}"
            self.carry_out(self.asking_request(own_session, name, rng.uniform(0, 0.03)), stop_after)
        else:
            request = self.leaving_request(name, name, rng.choice([0, 3]))
            self.carry_out(request | rng.choice([{}, self.confinement()]), stop_after)


class RealWork(Work):
    """Sessions of two turns with the real CLI. The second may leave a command running."""

    def __init__(self, service: Service, model: Model) -> None:
        super().__init__(service)
        self.model = model
        model.script(answer("No route was meant for this."))
        self.history.scripts[""] = Script(None, "Woken.", text="Woken.")

    def await_progress(self) -> None:
        """A turn takes many restarts, so this waits only for the clients to be back."""
        eventually(lambda: self.service.Check())

    def real_request(
        self, rng: random.Random, session_id: str, name: str, asks: bool, leaves_command: bool
    ) -> dict[str, Any]:
        def noting(command: str) -> str:
            return f"echo ran {command} >> {self.directory}/journal; sleep {rng.random() / 4:.3f}"

        script = Script(None, f"Answer of {name}.", commands=[f"{name}.first", f"{name}.last"])
        locks = PREAMBLE.format(directory=self.directory, session_id=session_id, request_id=name)
        steps = [shell(noting(script.commands[0]))]
        if asks:
            script.denied = [f"{name}.{DENY_MARK}"]
            steps.append(shell(noting(script.denied[0])))
        if leaves_command:
            steps.append(shell(self.slow_command(name, rng.choice([0, 3])), background=True))
        steps.append(shell(f"{locks}{noting(script.commands[1])}; note completed"))
        for number, step in enumerate(steps):
            step |= {"text": [f"{number}.{n} " for n in range(rng.randrange(12))], "gap": 0.01}
        steps.append(answer(f"Answer of {name}."))
        script.text = "".join(piece for step in steps for piece in step["text"])
        self.history.scripts[name] = script
        self.model.add_route(f"({name})", *steps)
        if leaves_command:
            self.model.add_route(f"last line of {name}-slow\\n<", answer("Woken."))
        names = {"session_id": session_id, "request_id": name}
        return {"prompt": f"Do ({name})", "detach_jobs": True, **names}

    def act(self, rng: random.Random, name: str) -> None:
        asks = rng.random() < 0.3
        fields: dict[str, Any] = {"ask_approval": True} if asks else {}
        fields |= rng.choice([{}, {"keep_warm": "600s"}])
        fields |= rng.choice([{}, self.confinement()])
        for turn, leaves_command in ("a", False), ("b", rng.random() < 0.6):
            request = self.real_request(rng, name, f"{name}{turn}", asks, leaves_command)
            self.carry_out(request | fields, rng.uniform(0, 2) if rng.random() < 0.15 else None)
