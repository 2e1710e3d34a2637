"""The real CLI must go on from whatever a killed run left in its transcript."""

import pytest

from harness import api
from harness.model import answer, shell
from robustness.restarts import lose_power


def stop(service):
    service.Stop(session_id="s")
    return "s"


def power_cut(service):
    lose_power(service)
    service.start()
    return "s"


def stop_and_fork(service):
    return service.ForkSession(session_id=stop(service)).session_id


@pytest.mark.parametrize("cut_short", [stop, power_cut, stop_and_fork])
def test_a_session_resumes_after_a_kill_with_a_command_in_the_background(real, model, cut_short):
    unfinished = answer("It is still running.") | {"then": "hang"}
    model.script(shell("sleep 600", timeout=1000), unfinished)
    real.Start(session_id="s", prompt="Run the slow build")
    real.await_event("s", "text_delta")

    session_id = cut_short(real)

    model.script(answer("Resumed."))
    turn = real.Run(session_id=session_id, prompt="Go on", idle_timeout="30s")
    assert (turn.state, turn.result) == (api.TURN_STATE_SUCCEEDED, "Resumed.")
    assert "Run the slow build" in str(model.requests()[0])
