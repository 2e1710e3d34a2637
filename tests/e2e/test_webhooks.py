"""What receivers of webhooks get, and what happens when they fail."""

import json
import random
import subprocess
import time
from datetime import datetime

import pytest
from google.protobuf import json_format
from standardwebhooks import Webhook, WebhookVerificationError

from harness import api
from harness.certificates import make_certificate
from harness.goals import HANG, script, set_goal
from harness.model import answer, shell
from harness.schedules import await_slot, create
from harness.service import eventually, refusal_to_start
from harness.webhooks import Receiver, new_secret


@pytest.fixture
def make_receiver():
    made = []

    def make(**options):
        made.append(Receiver(**options))
        return made[-1]

    yield make
    for receiver in made:
        receiver.close()


@pytest.fixture
def receiver(make_receiver):
    return make_receiver().listen()


@pytest.fixture
def hooks(root):
    """Writes the file of receivers, and gives the flags for it."""

    def write(*lines, **flags):
        (root / "hooks").write_text("".join(lines))
        return {"webhooks_file": root / "hooks", "webhook_backoff": "1ms", **flags}

    return write


def run(service, *session_ids):
    for session_id in session_ids:
        service.Run(prompt="end", session_id=session_id)


def session_of(attempt):
    return attempt.message["data"]["sessionId"]


def errors(service):
    return [entry["error"] for entry in service.log("webhook_failed")]


def test_a_message_is_the_feeds_event_signed_with_each_secret(launch, hooks, receiver):
    second_secret = new_secret()
    service = launch(**hooks(receiver.line("ops", second_secret)))

    service.Run(prompt="say private; end", session_id='é "1"')

    data = receiver.await_type("turn.finished")
    [attempt] = receiver.attempts
    fed = service.events("", until="UNTIL_NOW")[-1]
    assert json_format.ParseDict(data, api.Event()) == fed
    assert (fed.session_id, fed.turn_finished.state) == ('é "1"', api.TURN_STATE_SUCCEEDED)
    assert attempt.message["timestamp"] == data["time"] and b"private" not in attempt.body
    assert attempt.headers["content-type"] == "application/json"
    Webhook(second_secret).verify(attempt.body, attempt.headers)
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(attempt.body, attempt.headers)


def test_jobs_runs_and_reminders_go_to_those_who_want_them(launch, hooks, receiver, make_receiver):
    picky = make_receiver().listen()
    service = launch(**hooks(receiver.line("all"), picky.line("picky", "Reminder,job.finished")))

    job = service.StartJob(command="exit 3", cwd="/").job
    good = create(service, prompt="say private; end")
    service.RunSchedule(schedule_id=good.schedule_id)
    ran = receiver.await_type("schedule.run_finished")
    bad = create(service, prompt="exit 1", every="1h", max_failures=1)
    service.RunSchedule(schedule_id=bad.schedule_id)
    paused = receiver.await_type("schedule.paused")["schedulePaused"]
    reminder = create(service, kind="SCHEDULE_KIND_REMINDER", prompt="Stand up", every="1h")
    service.RunSchedule(schedule_id=reminder.schedule_id)

    assert picky.await_type("reminder.due")["reminderDue"]["text"] == "Stand up"
    assert [message["type"] for message in picky.accepted()] == ["job.finished", "reminder.due"]
    finished = receiver.await_type("job.finished")["jobFinished"]
    assert (finished["jobId"], finished["exitCode"]) == (job.job_id, 3)
    assert ran["runFinished"]["scheduleId"] == good.schedule_id and ran["sessionId"]
    assert ran["runFinished"]["state"] == "RUN_STATE_SUCCEEDED" and "private" not in str(ran)
    assert paused["scheduleId"] == bad.schedule_id


def test_any_text_arrives_as_it_was(launch, hooks, receiver):
    service = launch(**hooks(receiver.line("ops")))
    texts = ['"}\\ \r\n\x00\x7f <b> \u2028 🙂', "é" * 2000]
    for text in texts:
        reminder = create(service, kind="SCHEDULE_KIND_REMINDER", prompt=text, every="1h")
        service.RunSchedule(schedule_id=reminder.schedule_id)

    eventually(lambda: len(receiver.accepted()) == 2)

    assert [message["data"]["reminderDue"]["text"] for message in receiver.accepted()] == texts


def test_a_goal_is_sent_once_each_time_that_it_comes_to_rest(
    launch_real, hooks, receiver, model, work
):
    real = launch_real(**hooks(receiver.line("ops", "goal")))
    script(model, planner=[HANG])
    set_goal(real, work)
    real.PauseGoal(session_id="s")
    assert receiver.await_type("goal.paused")["sessionId"] == "s"

    real.events("", until="UNTIL_IDLE")
    script(model)
    real.ResumeGoal(session_id="s")

    goal = receiver.await_type("goal.completed")["goalAtRest"]
    assert goal["state"] == "GOAL_STATE_COMPLETE" and "objective" not in goal
    assert [message["type"] for message in receiver.accepted()] == ["goal.paused", "goal.completed"]


def test_a_receiver_can_answer_a_request_for_approval(launch_real, hooks, receiver, model, work):
    real = launch_real(**hooks(receiver.line("ops")))
    model.script(shell("echo 1 > private"), answer("Done."))
    longest = "315576000000s"  # It ends after the last moment that a Timestamp can hold.
    real.Start(
        prompt="Go", session_id="s", cwd=str(work), ask_approval=True, approval_timeout=longest
    )

    data = receiver.await_type("approval.requested")
    request = data["approvalRequested"]
    assert request["name"] == "run_terminal_command" and "private" not in str(data)
    real.Approve(
        session_id=data["sessionId"],
        approval_id=request["approvalId"],
        decision="DECISION_ALLOW_ONCE",
    )

    assert receiver.await_type("turn.finished")["turnFinished"]["state"] == "TURN_STATE_SUCCEEDED"
    assert (work / "private").exists()


def test_a_new_receiver_starts_now_and_a_known_one_where_it_was(launch, hooks, receiver):
    service = launch(**hooks())
    run(service, "before")
    hooks(receiver.line("ops"))
    service.restart()
    run(service, "a", "b")
    receiver.await_sessions(2)
    hooks()
    service.restart()
    run(service, "c")

    hooks(receiver.line("OPS"))
    service.restart()

    assert receiver.await_sessions(3) == ["a", "b", "c"]
    assert [session_of(attempt) for attempt in receiver.attempts].count("a") == 1


def test_what_a_receiver_missed_comes_in_order_after_a_crash(launch, hooks, make_receiver, root):
    late = make_receiver()
    service = launch(**hooks(late.line("ops")))
    run(service, "a", "b")
    service.Start(prompt=f"await {root}/gate; end", session_id="c")
    eventually(lambda: errors(service))
    service.kill()
    (root / "gate").touch()
    service.start()

    late.listen()

    assert late.await_sessions(3) == ["a", "b", "c"]
    assert late.accepted()[2]["data"]["turnFinished"]["stopReason"] == "STOP_REASON_END_TURN"


def test_a_hanging_receiver_delays_nobody_and_gets_the_same_message_again(
    launch, hooks, receiver, make_receiver
):
    stuck = make_receiver().listen()
    stuck.answer = lambda attempt: None
    service = launch(**hooks(stuck.line("stuck"), receiver.line("ops"), webhook_timeout="1h"))
    run(service, "a", "b")
    assert receiver.await_sessions(2) == ["a", "b"]
    [first] = eventually(lambda: stuck.attempts)

    service.flags["webhook_timeout"] = "200ms"
    service.restart()
    assert "Timeout" in eventually(lambda: errors(service))[0]
    stuck.answer = lambda attempt: 204

    assert stuck.await_sessions(2) == ["a", "b"]
    again = [attempt for attempt in stuck.attempts if session_of(attempt) == "a"]
    assert {(attempt.id, attempt.body) for attempt in again} == {(first.id, first.body)}


@pytest.mark.parametrize("status", [401, 404, 429, 503])
def test_the_pause_doubles_while_a_receiver_is_down(launch, hooks, receiver, status):
    receiver.answer = lambda attempt: status if len(receiver.attempts) < 5 else 204
    service = launch(**hooks(receiver.line("ops"), webhook_backoff="20ms"))

    run(service, "a", "b")

    assert receiver.await_sessions(2) == ["a", "b"]
    assert [session_of(attempt) for attempt in receiver.attempts] == ["a"] * 6 + ["b"]
    assert errors(service) == [f"HTTP {status}"] * 5
    first, *_, last = (datetime.fromisoformat(e["time"]) for e in service.log("webhook_failed"))
    assert (last - first).total_seconds() >= 0.02 * (1 + 2 + 4 + 8) - 0.001


def test_retry_after_is_obeyed(launch, hooks, receiver):
    times = []
    receiver.answer = lambda attempt: times.append(time.monotonic()) or [429, 204][len(times) - 1]
    receiver.headers = {"retry-after": "1"}

    run(launch(**hooks(receiver.line("ops"))), "a")

    receiver.await_sessions(1)
    assert times[1] - times[0] >= 1


def test_a_redirect_is_not_followed(launch, hooks, receiver):
    receiver.answer = lambda attempt: 307 if len(receiver.attempts) < 2 else 204
    receiver.headers = {"location": f"{receiver.url}/elsewhere"}

    run(launch(**hooks(receiver.line("ops"))), "a")

    receiver.await_sessions(1)
    assert [attempt.path for attempt in receiver.attempts] == ["/hook"] * 3


def test_a_receiver_that_is_gone_gets_nothing_until_the_next_start(
    launch, hooks, receiver, make_receiver
):
    gone = make_receiver().listen()
    gone.answer = lambda attempt: 410
    service = launch(**hooks(gone.line("gone"), receiver.line("ops")))
    run(service, "a")
    eventually(lambda: service.log("webhook_disabled"))
    run(service, "b")
    receiver.await_sessions(2)
    assert len(gone.attempts) == 1

    gone.answer = lambda attempt: 204
    service.restart()

    assert gone.await_sessions(2) == ["a", "b"]


def test_a_refused_event_lets_others_pass_and_survives_a_crash(launch, hooks, receiver):
    receiver.answer = lambda attempt: 400 if session_of(attempt) == "odd" else 204
    service = launch(**hooks(receiver.line("ops")))
    run(service, "odd", "a", "b")
    assert receiver.await_sessions(2) == ["a", "b"]
    service.kill()

    receiver.answer = lambda attempt: 204
    service.start()

    assert receiver.await_sessions(3) == ["a", "b", "odd"]


def test_an_event_that_is_always_refused_is_abandoned_aloud(launch, hooks, receiver):
    receiver.answer = lambda attempt: 500 if session_of(attempt) == "odd" else 204
    service = launch(**hooks(receiver.line("ops"), webhook_backoff="0.002ms"))
    run(service, "odd")

    [entry] = eventually(lambda: service.log("webhook_abandoned"))

    run(service, "a")
    assert receiver.await_sessions(1) == ["a"] and len(receiver.attempts) == 19 + 1
    assert entry["sequence"] == int(receiver.attempts[0].message["data"]["sequence"])


@pytest.mark.parametrize("status", [400, 503])
def test_events_that_expire_unsent_are_reported_and_later_ones_go_on(
    launch, hooks, receiver, status
):
    receiver.answer = lambda attempt: status if session_of(attempt) == "old" else 204
    service = launch(**hooks(receiver.line("ops"), retention="1s", webhook_timeout="100ms"))
    run(service, "old")

    [entry] = eventually(lambda: service.log("webhook_events_expired"))

    assert entry["webhook"] == "ops" and entry["events"] in (1, 2)  # The turn's start counts too.
    del service.flags["retention"]
    service.restart()
    run(service, "new")
    assert receiver.await_sessions(1) == ["new"]


def test_every_event_arrives_through_crashes_and_a_flaky_receiver(launch, hooks, receiver):
    chance = random.Random(1)
    receiver.answer = lambda attempt: chance.choice([204, 204, 204, 500, 503])
    service = launch(**hooks(receiver.line("ops")))
    names = [f"s{number}" for number in range(60)]

    for number, name in enumerate(names):
        service.Start(prompt="end", session_id=name)
        if number % 10 == 9:
            service.kill()
            service.start()

    assert sorted(receiver.await_sessions(len(names))) == sorted(names)
    assert len({(attempt.id, attempt.body) for attempt in receiver.attempts}) == len(names)


def test_tick_sends_its_webhooks_and_does_not_wait_for_a_dead_receiver(
    launch, hooks, receiver, make_receiver
):
    service = launch(**hooks(receiver.line("ops"), make_receiver().line("dead")))
    task = create(service, at="2s")
    service.stop()
    await_slot(task)

    subprocess.run(service.command(tick=True), env=service.environment, check=True, timeout=60)

    types = [message["type"] for message in receiver.accepted()]
    assert types == ["turn.finished", "schedule.run_finished"]


def test_a_certificate_must_be_trusted_and_name_the_host(launch, hooks, make_receiver, root):
    make_certificate(root, "ca")
    make_certificate(root, "server", "ca")
    secure = make_receiver(certificate=root / "server.pem").listen()
    misnamed = secure.line("misnamed").replace("127.0.0.1", "localhost")
    service = launch(**hooks(secure.line("ops")))
    run(service, "a")
    assert "certificate" in eventually(lambda: errors(service))[0] and not secure.attempts

    service.flags |= hooks(secure.line("ops"), misnamed, webhook_ca=root / "ca.pem")
    service.restart()
    run(service, "b")

    assert secure.await_sessions(2) == ["a", "b"]
    failed = eventually(lambda: [e for e in service.log("webhook_failed") if e["webhook"] != "ops"])
    assert "certificate" in failed[0]["error"] and len(secure.attempts) == 2


def test_secrets_stay_out_of_the_log_the_store_and_a_confined_turn(launch, receiver, work):
    receiver.answer = lambda attempt: 503
    (work / "hooks").write_text(f"ops {receiver.url}/s3cret?key=s3cret {receiver.secret}")
    service = launch(webhooks_file=work / "hooks")

    prompt = 'echo \'{"type":"available_commands","tools":[]}\'; say "$(ls; cat hooks)"; end'
    assert service.Run(prompt=prompt, cwd=str(work), access="ACCESS_READ_ONLY").result == "hooks"

    eventually(lambda: errors(service))
    service.stop()
    assert receiver.attempts[0].path == "/s3cret?key=s3cret"
    for file in (service.log_file, *service.data_dir.glob("grokd.db*")):
        kept = file.read_bytes()
        assert b"s3cret" not in kept and receiver.secret[6:].encode() not in kept


def test_the_data_directorys_file_is_the_default_and_a_bad_one_stops_the_start(root):
    (root / "data").mkdir()
    (root / "data/webhooks").write_text("# On call\nops http://127.0.0.1/s3cret whsec_s3cret\n")

    said = json.loads(refusal_to_start(root))["error"]

    assert "data/webhooks: line 2: a secret is" in said and "s3cret" not in said
    assert "--webhooks_file" in refusal_to_start(root, webhooks_file=root / "missing")
    assert "--webhook_ca" in refusal_to_start(root, webhook_ca=root / "missing")
