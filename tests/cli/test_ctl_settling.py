"""grokctl waits for the agent's jobs, says what was lost, and outwaits a restart for an agent."""

import json
import signal
import time

import pytest

from harness import api
from harness.jobs import leave_job, on_wake, pending_jobs
from harness.model import answer, shell


def prompt(work, *gates):
    return "".join(leave_job(work / gate) for gate in gates) + "say waiting; end"


@pytest.mark.parametrize(("wake_up", "code"), [("say built; end", 0), ("exit 3", 1)])
def test_run_and_wait_exit_as_the_last_turn_does(ctl, service, root, work, wake_up, code):
    on_wake(root, wake_up)
    run = ctl.spawn("run", "-s", "s", prompt(work, "go"))
    (job_id,) = pending_jobs(service)
    assert run.stderr.readline() == f"grokctl: waiting for job {job_id}\n"
    assert ctl("wait", "s", "--settled", "--timeout", "0s").returncode == 124

    (work / "go").touch()

    assert (run.stdout.read(), run.wait()) == ("" if code else "built\n", code)
    assert ctl("wait", "s", "--turn", "1", "--settled").returncode == code


def test_detach_jobs_returns_at_once_and_says_what_is_left(ctl, work):
    done = ctl("run", "-s", "s", "--detach-jobs", prompt(work, "never"))

    assert (done.returncode, done.stdout) == (0, "waiting\n")
    assert "grokctl wait s --turn 1 --settled" in done.stderr


def test_a_timeout_while_jobs_run_is_a_failure(ctl, work):
    began = time.monotonic()
    assert "timeout has run out" in ctl.refuses(1, "run", "-t", "2s", prompt(work, "never"))
    assert time.monotonic() - began < 12  # Sooner than the stream's heartbeat.


def test_a_dropped_wake_up_is_told_and_is_a_failure(bare, launch, work):
    service = launch(max_wake_chain=1)
    bare.environment["GROKD_ADDRESS"] = service.socket
    run = bare.spawn("--json", "run", "-s", "s", prompt(work, "a", "b"))
    pending_jobs(service)
    (work / "a").touch()
    pending_jobs(service, 2)

    (work / "b").touch()

    out, err = run.communicate()
    assert (run.returncode, json.loads(out)["error"]["reason"]) == (1, "WAKE_UP_DROPPED")
    assert "--max_wake_chain" in err


def test_a_terminal_shows_the_wait_and_then_the_wake_up(ctl, work):
    terminal = ctl.on_terminal("run", prompt(work, "go"))
    terminal.await_text("waiting for jobs")
    assert "1 job pending" in terminal.screen and "✓" not in terminal.screen

    (work / "go").touch()

    assert terminal.finish() == 0
    assert "woken\n\n✓ succeeded" in terminal.screen


def test_ctrl_c_during_the_wait_silences_the_job(ctl, service, work):
    run = ctl.spawn("run", "-s", "s", prompt(work, "never"))
    (job_id,) = pending_jobs(service)
    run.stderr.readline()

    run.send_signal(signal.SIGINT)

    assert run.wait() == -signal.SIGINT
    assert service.GetJob(job_id=job_id).job.notify == api.NOTIFY_MANUAL


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_standard_error_names_a_command_that_was_ended(bare, launch_real, model, flags):
    real = launch_real(background_wait="1s")
    bare.environment["GROKD_ADDRESS"] = real.socket
    server = "python3 -m http.server --bind 127.0.0.1 0"
    model.script(shell(server, background=True), answer("Started."))

    done = bare(*flags, "run", "-s", "s", "Go")

    (notice,) = real.events("s", "notice")
    assert notice.kind == api.NOTICE_KIND_BACKGROUND_KILLED
    assert f"grokctl: {notice.message}\n" in done.stderr


@pytest.mark.parametrize("command", [["job", "list"], ["rpc", "list"], ["remind", "x", "--at=1h"]])
def test_only_an_agents_call_waits_for_a_service_that_is_away(bare, service, command):
    service.stop()
    bare.environment["GROKD_ADDRESS"] = f"unix:{service.data_dir}/agent.sock"
    bare.environment["GROKD_TOKEN"] = "of-a-turn-that-has-ended"
    agents = bare.spawn(*command)

    assert "cannot reach" in bare.refuses(3, "--address", service.socket, "sessions")
    assert "cannot reach" in bare.refuses(3, "--address", service.socket, "job", "list")
    assert agents.poll() is None
    service.start()

    assert "token" in agents.communicate()[1]
