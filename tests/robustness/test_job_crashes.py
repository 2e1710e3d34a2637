"""Jobs through SIGKILL, and the checker's rules for them against doctored histories."""

import copy
import random
import shlex
import time
from collections import Counter

import pytest

from harness import api
from harness.service import eventually
from robustness import load
from robustness.history import FEED
from robustness.job_recorder import UNSTOPPED, JobRecorder, job_name
from robustness.job_rules import JOB_RULES, check_with_jobs, wake_ups
from robustness.scale import SEED, sized

KILLS_PER_ROUND = sized(12, 50)


@pytest.mark.parametrize("seed", range(SEED, SEED + sized(2, 10)))
def test_jobs_keep_the_guarantees_through_kills_at_random_moments(launch, launch_on_disk, seed):
    loses_unsynced_writes = seed % 2 == 1
    service = (launch_on_disk if loses_unsynced_writes else launch)(
        max_live_turns=3, max_jobs=1000, max_wake_chain=1000
    )
    recorder = JobRecorder(service)
    rng = random.Random(seed)
    for session_id in UNSTOPPED + load.SESSIONS:
        recorder.run(recorder.request(session_id, f"first-{session_id}", [], ""))
    gate = recorder.directory / "gate"
    body = f"until [ -e {gate} ]; do sleep 0.1; done"
    recorder.start_job(UNSTOPPED[0], "through-every-kill", body, 7, yield_after="0s")

    try:
        with load.load(recorder, seed, act=JobRecorder.act):
            for _ in range(KILLS_PER_ROUND):
                recorder.await_acceptances(1)
                time.sleep(rng.uniform(0, 0.25))
                service.kill()
                time.sleep(rng.choice([0, 0.1]))  # For jobs to end with nobody watching.
                service.start()
    finally:
        gate.touch()
    history = recorder.finish()

    breaches = check_with_jobs(history)
    assert not breaches, "\n".join(map(str, breaches))
    states = Counter(job.state for job in history.job_events("job_finished"))
    assert len(wake_ups(history)) > 1
    print(
        f"kills={KILLS_PER_ROUND} jobs={states.total()} wake_ups={len(wake_ups(history))}",
        f"cancelled={states[api.JOB_STATE_CANCELLED]} lost={states[api.JOB_STATE_LOST]}",
    )


def test_a_command_becomes_a_job_though_its_turn_ends_before_the_relay_has_seen_it(service):
    recorder = JobRecorder(service)
    request = recorder.leaving_request("s", "r", 3)
    # The stand-in's parent is the relay, which runs again once the stand-in is a zombie.
    thaw = "until grep -q zombie /proc/$$/status; do sleep 0.01; done; kill -CONT $PPID"
    freeze = f"kill -STOP $PPID; ({thaw}) &> /dev/null &\n"

    recorder.run(request | {"prompt": freeze + request["prompt"]})

    recorder.let_finish("r")
    history = recorder.finish()
    assert [job.exit_code for job in history.job_events("job_finished")] == [3]
    assert check_with_jobs(history) == []


def test_a_command_that_is_given_no_standard_input_can_still_be_told_to_end(service, work):
    command = shlex.quote("trap 'touch tidied; exit' TERM; kill $PPID; sleep 300 & wait")

    service.Run(prompt=f"$GROK_SHELL -c {command} <&-; end", cwd=str(work), timeout="20s")

    assert (work / "tidied").exists()


def event_of(history, kind, name):
    events = (event for event in history.logs["j"] if event.HasField(kind))
    return next(event for event in events if job_name(getattr(event, kind)) == name)


def ending(history, name):
    return event_of(history, "job_finished", name).job_finished


def wake_up(history):
    return next(e for e in history.logs["j"] if e.turn_started.caller.startswith("job:"))


def forget_a_job(history):
    for kind in "job_started", "job_finished":
        history.logs["j"].remove(event_of(history, kind, "quick"))


def change_an_exit_code(history):
    ending(history, "quick").exit_code = 1


def end_twice(history):
    history.logs["j"].append(event_of(history, "job_finished", "quick"))


def never_end(history):
    history.logs["j"].remove(event_of(history, "job_finished", "quick"))


def keep_jobs_from_the_feed(history):
    history.logs[FEED] = [e for e in history.logs[FEED] if e.turn > 0]


def give_a_retry_its_own_job(history):
    event_of(history, "job_started", "slow").job_started.command = "# quick"


def rerun_a_job(history):
    history.launched.append("slow")


def leave_an_orphan(history):
    history.survived.append("cancelled")


def call_a_failure_a_success(history):
    ending(history, "slow").state = api.JOB_STATE_SUCCEEDED


def call_a_killed_job_a_success(history):
    history.completed.remove("quick")


def lose_a_job_that_ran(history):
    ending(history, "slow").state = api.JOB_STATE_LOST


def cancel_a_job_unasked(history):
    history.job_scripts["cancelled"].cancel_was_called = False


def wake_twice(history):
    history.logs["j"].append(wake_up(history))


def never_wake(history):
    wake_up(history).turn_started.prompt = ""


def wake_for_a_cancelled_job(history):
    wake_up(history).turn_started.prompt += f"Job {ending(history, 'cancelled').job_id}\n"


def wake_for_a_result_that_was_returned(history):
    wake_up(history).turn_started.prompt += f"Job {ending(history, 'quick').job_id}\n"


def wake_with_another_exit_code(history):
    turn = wake_up(history).turn_started
    turn.prompt = turn.prompt.replace("exit code 3", "exit code 0")


def wake_without_the_last_line(history):
    turn = wake_up(history).turn_started
    turn.prompt = turn.prompt.replace("last line of slow\n", "")


def drop_a_command_at_its_turns_end(history):
    for kind in "job_started", "job_finished":
        history.logs["j"].remove(event_of(history, kind, "leaving-slow"))


def stop_a_command_with_no_notice(history):
    history.logs["k"] = [event for event in history.logs["k"] if not event.HasField("notice")]


DOCTORS = {
    "no_command_is_killed_in_silence": [
        drop_a_command_at_its_turns_end,
        stop_a_command_with_no_notice,
    ],
    "reported_jobs_are_kept": [forget_a_job, change_an_exit_code],
    "each_job_starts_and_ends_once": [end_twice, never_end, keep_jobs_from_the_feed],
    "a_request_makes_one_job": [give_a_retry_its_own_job],
    "nothing_runs_twice": [rerun_a_job],
    "no_process_outlives_its_work": [leave_an_orphan],
    "a_job_ends_as_its_process_did": [
        change_an_exit_code,
        call_a_failure_a_success,
        call_a_killed_job_a_success,
        lose_a_job_that_ran,
        cancel_a_job_unasked,
    ],
    "each_job_wakes_once_if_it_should": [
        wake_twice,
        never_wake,
        wake_for_a_cancelled_job,
        wake_for_a_result_that_was_returned,
    ],
    "a_wake_up_has_the_result": [wake_with_another_exit_code, wake_without_the_last_line],
}


def test_a_true_history_of_jobs_passes_and_each_doctored_one_is_caught(service):
    recorder = JobRecorder(service)
    recorder.run(recorder.request("j", "first", [], ""))
    recorder.run(recorder.leaving_request("j", "leaving", 5))
    stopped = recorder.leaving_request("k", "stopped", 0)
    recorder.start(stopped | {"prompt": stopped["prompt"].replace("note completed", "sleep 300")})
    service.await_event("k", "tool_finished")
    eventually(lambda: recorder.is_alive("stopped-slow"))
    recorder.history.job_scripts["stopped-slow"].cancel_was_called = True
    recorder.stop("k")
    recorder.start_job("j", "quick", "", 0, yield_after="60s")
    slow = recorder.start_job("j", "slow", "", 3, yield_after="0s")
    recorder.cancel_job(recorder.start_job("j", "cancelled", "sleep 300", 0, yield_after="0s"))
    service.WaitJob(job_id=slow.job_id)
    recorder.let_finish("leaving")
    history = recorder.finish()

    assert check_with_jobs(history) == []
    assert {rule.__name__ for _, rule in JOB_RULES} <= DOCTORS.keys()
    for rule, doctors in DOCTORS.items():
        for doctor in doctors:
            doctored = copy.deepcopy(history)
            doctor(doctored)
            assert rule in {breach.rule for breach in check_with_jobs(doctored)}, doctor.__name__
