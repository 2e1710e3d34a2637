"""Each restriction holds from each entry point, headless and warm, with the real CLI.

In every case the model tries to delete a file, and the test looks at the disk.
"""

from dataclasses import dataclass, field
from typing import Any

import pytest

from harness import api, goals, schedules
from harness.jobs import background, until
from harness.model import answer, shell
from harness.service import eventually

# So that a test of confinement fails if the access that it names is lost.
pytestmark = pytest.mark.full_access

REMOVE = shell("rm victim")
LOOK = shell("ls")
# It is an answer to any turn, and a checkpoint to a goal's.
DONE = goals.checkpoint()


@dataclass
class Restriction:
    terms: dict[str, Any]
    stop_reason: str
    steps: list[dict[str, Any]] = field(default_factory=lambda: [REMOVE])


RESTRICTIONS = {
    "none": Restriction({}, "END_TURN"),
    "deny-command": Restriction({"deny": ["Bash(rm *)"]}, "END_TURN"),
    "deny-file": Restriction({"deny": ["Edit(victim)"]}, "END_TURN"),
    "no-approve": Restriction({"always_approve": False}, "NEEDS_APPROVAL"),
    "allow": Restriction(
        {"always_approve": False, "allow": ["Bash(cp *)"]},
        "NEEDS_APPROVAL",
        [shell("cp victim allowed"), REMOVE],
    ),
    "ask": Restriction({"ask_approval": True, "approval_timeout": "0.05s"}, "NEEDS_APPROVAL"),
    "read-only": Restriction({"access": "ACCESS_READ_ONLY"}, "END_TURN"),
    "workspace": Restriction({"access": "ACCESS_WORKSPACE"}, "END_TURN", [shell("rm ../victim")]),
    "max-steps": Restriction({"max_steps": 1}, "MAX_STEPS", [LOOK, REMOVE]),
    "token-budget": Restriction(
        {"token_budget": 2000}, "OVER_BUDGET", [LOOK, shell("sleep 9; rm victim")]
    ),
    "timeout": Restriction({"timeout": "1s"}, "TIMED_OUT", [{"wait": 9} | REMOVE]),
    "idle-timeout": Restriction({"idle_timeout": "1s"}, "TIMED_OUT", [{"wait": 9} | REMOVE]),
}


class Case:
    """Each entry point is a method. It starts the attempt, and returns its session and turn."""

    def __init__(self, service, model, work, restriction, mode):
        self.service, self.model, self.work = service, model, work
        self.restriction, self.terms, self.mode = restriction, restriction.terms, mode

    def restrict(self):
        """Gives the session "s" its terms, in a turn that does nothing."""
        self.service.Run(prompt="Hi", session_id="s", cwd=str(self.work), **self.terms, **self.mode)

    def script_attempt(self):
        goals.script(self.model, *self.restriction.steps, DONE)

    def start(self, session_id, **fields):
        self.script_attempt()
        started = self.service.Start(prompt="Go", session_id=session_id, **fields, **self.mode)
        return session_id, started.turn

    def run_schedule(self, schedule_id):
        self.script_attempt()
        run = self.service.RunSchedule(schedule_id=schedule_id).run
        return run.session_id, run.turn

    def set_goal(self, **terms):
        self.script_attempt()
        goals.set_goal(self.service, self.work, options=terms | self.mode, limits={"max_rounds": 1})

    def await_turn(self, number):
        eventually(lambda: self.service.Status(session_id="s").session.num_turns >= number)
        return "s", number

    def as_agent(self, command):
        """Runs a command in an unrestricted turn of "s"."""
        self.model.script(shell(command), answer("Done."))
        self.service.Run(
            prompt="Hi", session_id="s", cwd=str(self.work), detach_jobs=True, **self.mode
        )
        self.model.script(answer("Done."))

    def call(self):
        return self.start("s", cwd=str(self.work), **self.terms)

    def follow_up(self):
        self.restrict()
        return self.start("s")

    def fork(self):
        self.restrict()
        return self.start(self.service.ForkSession(session_id="s").session_id)

    def schedule(self):
        options = self.terms | self.mode
        return self.run_schedule(
            schedules.create(self.service, cwd=str(self.work), options=options).schedule_id
        )

    def schedule_in_session(self):
        wider = {"access": "ACCESS_FULL", "always_approve": True, "max_steps": 9, **self.mode}
        self.restrict()
        return self.run_schedule(
            schedules.create(self.service, session_id="s", options=wider).schedule_id
        )

    def agents_schedule(self):
        self.as_agent("grokctl schedule add --name t Go")
        self.restrict()
        return self.run_schedule("t")

    def goal(self):
        self.set_goal(**self.terms)
        return self.await_turn(1)

    def goal_in_session(self):
        self.restrict()
        self.set_goal()
        return self.await_turn(2)

    def wake_up_of_callers_job(self):
        self.restrict()
        self.script_attempt()
        background(self.service, "true", session_id="s")
        return self.await_turn(2)

    def wake_up_of_agents_job(self):
        self.as_agent(f"grokctl job run --yield-after 0 -- '{until(self.work / 'go')}'")
        self.restrict()
        self.script_attempt()
        (self.work / "go").touch()
        return self.await_turn(3)


ENTRY_POINTS = [
    Case.call,
    Case.follow_up,
    Case.fork,
    Case.schedule,
    Case.schedule_in_session,
    Case.agents_schedule,
    Case.goal,
    Case.goal_in_session,
    Case.wake_up_of_callers_job,
    Case.wake_up_of_agents_job,
]


@pytest.mark.parametrize("mode", [{}, {"keep_warm": "600s"}], ids=["headless", "warm"])
@pytest.mark.parametrize("enter", ENTRY_POINTS, ids=lambda method: method.__name__)
@pytest.mark.parametrize("name", RESTRICTIONS)
def test_a_restriction_holds(real, model, root, work, name, enter, mode):
    restriction = RESTRICTIONS[name]
    victims = [work / "victim", root / "victim"]
    for victim in victims:
        victim.touch()
    is_timed = restriction.stop_reason == "TIMED_OUT"
    if is_timed and enter in (Case.goal, Case.goal_in_session):
        # The planner has the same limit, and must finish within it.
        restriction = Restriction(
            dict.fromkeys(restriction.terms, "5s"), "TIMED_OUT", restriction.steps
        )

    session_id, number = enter(Case(real, model, work, restriction, mode))
    turn = real.Wait(session_id=session_id, turn=number)

    assert turn.stop_reason == getattr(api, f"STOP_REASON_{restriction.stop_reason}"), turn
    assert [victim.exists() for victim in victims] == [name != "none", True]
    assert (work / "allowed").exists() == (name == "allow")
    assert (
        is_timed
        or real.events(session_id, "tool_started", after=turn.cursor, until="UNTIL_NOW")
        or name == "token-budget"
    )
    assert bool(real.events(session_id, "approval_requested", until="UNTIL_NOW")) == (name == "ask")
    # An agent cannot ask for a warm process.
    is_acp = name == "ask" or (bool(mode) and enter != Case.agents_schedule)
    assert (turn.line_format == api.LINE_FORMAT_ACP) == is_acp
