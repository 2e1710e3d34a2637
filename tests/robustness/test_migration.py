"""A change made in many directories by the real CLI, with a restart halfway."""

import pytest

from harness import api
from harness.model import answer, shell
from harness.service import eventually
from robustness.history import FEED
from robustness.scale import sized

DIRECTORIES = sized(48, 500)


@pytest.mark.parametrize("restart", ["kill", "stop"])
def test_a_restart_halfway_loses_no_turn_and_repeats_none(launch_real, model, work, restart):
    names = [f"package-{n:03}" for n in range(DIRECTORIES)]
    # This one is sure to be half done at the restart.
    stuck = names[0]
    routes = {name: [shell("echo edit >> edits"), answer(f"Migrated {name}.")] for name in names}
    routes[stuck][-1]["gate"] = str(work / "restarted")
    model.script(answer("Which package?"), routes=routes)
    service = launch_real(max_live_turns=4, on_shutdown=None)

    def submit(name):
        request = {"prompt": f"Migrate {name}", "cwd": str(work / name), "labels": {"job": "m"}}
        return service.Start(request_id=name, **request).session_id

    for name in names:
        (work / name).mkdir()
    sessions = {name: submit(name) for name in names}
    before, cursor = follow_endings(service, 0, len(names) // 2)
    eventually((work / stuck / "edits").exists)
    getattr(service, restart)()
    service.start()
    assert service.ListSessions(state="TURN_STATE_QUEUED", labels={"job": "m"}).sessions
    # A driver that restarted too would submit everything again.
    assert {name: submit(name) for name in names} == sessions
    (work / "restarted").touch()
    after, _ = follow_endings(service, cursor, len(names) - len(before))

    assert sorted(turn.request_id for turn in before + after) == names
    for name in names:
        turn = service.Wait(session_id=sessions[name])
        assert (turn.turn, turn.state) == (1, api.TURN_STATE_SUCCEEDED)
        assert turn.result == f"Migrated {name}."
        assert (work / name / "edits").read_text() == "edit\n"
    model.script(answer("Resumed."))
    assert service.Run(session_id=sessions[stuck], prompt="Go on").result == "Resumed."
    assert f"Migrate {stuck}" in str(model.requests()[0])


def follow_endings(service, cursor, count):
    """The next `count` turns to end after `cursor`, and the cursor then."""
    endings = []
    while len(endings) < count:
        # A call for each ending, so that none meets its deadline in a long run.
        event = service.await_event(FEED, "turn_finished", after=cursor)
        endings.append(event.turn_finished)
        cursor = event.sequence
    return endings, cursor
