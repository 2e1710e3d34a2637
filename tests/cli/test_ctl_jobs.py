"""grokctl job, as a program or an agent uses it."""

import json
import re
import signal
import subprocess

import pytest
from grokctl import GROKCTL

from harness import api
from harness.jobs import Agent, background, until, wake_ups
from harness.service import eventually

ID = r"[0-9a-f-]{36}"
ESCAPES = r"printf 'A\033]0;title\a\033[2J\302\2331m\rZ\n'"


@pytest.fixture
def agent(bare, service, work):
    """A running turn of the session "s", with whose token `bare` calls."""
    agent = Agent(service, work)
    bare.environment |= {"GROKD_ADDRESS": agent.address, "GROKD_TOKEN": agent.token}
    return agent


@pytest.fixture
def slow(service, work):
    """The id of a job that ends with 5 once `gate` exists."""
    yield background(service, f"echo one; {until('gate')}; echo two; exit 5", cwd=str(work))
    end_all(service)


def end_all(service):
    for job in service.ListJobs(state="JOB_STATE_RUNNING").jobs:
        service.CancelJob(job_id=job.job_id)


def test_a_quick_job_gives_its_output_and_exit_code(ctl, work):
    done = ctl("job", "run", "--", "pwd; printf oops >&2; exit 7")
    assert done.returncode == 7
    report = f"--- stdout and stderr ---\n{work}\noops\n"
    assert re.fullmatch(rf"{report}Job {ID} failed with exit code 7 after \S+s\.\n", done.stdout)
    assert re.fullmatch(rf"Job {ID} succeeded with exit code 0 .*\n", ctl.ok("job", "run", "true"))


def test_run_and_logs_show_both_streams_in_the_order_written(ctl, service):
    written = "".join(f"out{i}\nerr{i}\n" for i in range(1, 41))
    shown = ctl.ok("job", "run", "for i in $(seq 40); do echo out$i; echo err$i >&2; done")
    assert shown.startswith(f"--- stdout and stderr ---\n{written}Job ")

    job_id = service.ListJobs().jobs[0].job_id
    for options in ([], ["--all"], ["-f"]):
        logs = [GROKCTL, "job", "logs", job_id, *options]
        both = subprocess.check_output(logs, env=ctl.environment, stderr=subprocess.STDOUT)
        assert both.decode() == written


def test_one_word_is_a_command_line_and_several_are_arguments(ctl):
    words = ["a b", "$HOME", "it's", "", "[x,y]", "--json", "--", "-s", "list", "run", "++", "*;"]
    job = ctl.json("job", "run", "--", "printf", "<%s>", *words)
    assert job["stdout_tail"] == "".join(f"<{word}>" for word in words)
    assert ctl.json("job", "run", "--", "[ a,b = a,b ]")["command"] == "[ a,b = a,b ]"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["run"], "COMMAND is required"),
        (["run", "--"], "COMMAND is required"),
        (["run", "make", "test"], "too many"),
        (["run", "make", "-j4"], 'no option "-j4"'),
        (["run", "--", " "], "command"),
        (["run", "--", "echo", b"\xff"], "UTF-8"),
        (["run", "--notify", "never", "x"], "one of on-exit, manual"),
        (["run", "--yield-after", "2m", "x"], "60 seconds"),
        (["wait", " "], "JOB is empty"),
        (["watch"], "needs a terminal"),
    ],
)
def test_a_mistake_is_named_and_starts_nothing(ctl, service, words, complaint):
    assert complaint in ctl.refuses(2, "job", *words)
    assert not service.ListJobs().jobs


def test_long_output_says_that_it_is_cut_and_logs_has_the_rest(ctl):
    report = ctl.ok("job", "run", "--", "seq 300000; echo warning >&2")
    more = rf"for more: grokctl job logs --all ({ID})"
    heading = rf"--- stdout and stderr, the end of 2.0M bytes; {more} ---\n"
    job_id = re.match(heading, report)[1]
    numbers = [f"{n}\n" for n in range(1, 300001)]

    assert ctl.ok("job", "logs", "--all", job_id) == "".join(numbers)
    tail = ctl("job", "logs", job_id)
    assert (tail.stdout, tail.stderr) == ("".join(numbers[-50:]), "warning\n")
    assert ctl.ok("job", "logs", job_id, "-n", "1", "--stream", "stderr") == "warning\n"
    assert ctl.ok("job", "logs", job_id, "-n", "0", "-f") == ""
    assert ctl.json("job", "logs", job_id, "-n", "1", "--stream", "stdout")["text"] == "300000\n"


def test_logs_marks_what_is_no_longer_kept(ctl):
    job_id = ctl.json("job", "run", "--yield-after=60s", "--", "yes | head -c 34554432")["job_id"]
    assert "y\n--- 1.0M bytes are no longer kept ---\ny\n" in ctl.ok("job", "logs", "-a", job_id)


def test_a_job_that_did_not_end_by_itself_is_no_success(ctl):
    done = ctl("job", "run", "--timeout", "0.1s", "--", "sleep 300")
    assert done.returncode == 143 and " timed out with exit code 143 " in done.stdout

    command = "trap 'exit 0' TERM; touch ready; sleep 300 & wait"
    waiting = ctl.spawn("job", "run", "--yield-after", "60s", "--", command)
    eventually((ctl.cwd / "ready").exists)
    job_id = ctl.ok("job", "list", "--state", "running").split()[0]
    assert " was cancelled " in ctl.ok("job", "cancel", job_id)
    assert waiting.wait() == 1


def test_wait_gives_up_is_released_and_gets_the_result(ctl, work, slow):
    done = ctl("job", "wait", slow, "--timeout", "0")
    assert done.returncode == 124 and done.stdout.endswith("will wake nobody.\n")

    waiting = ctl.spawn("job", "wait", slow, "--timeout", "1h")
    eventually(lambda: ctl.ok("job", "release", slow) and waiting.poll() == 124)

    (work / "gate").touch()
    done = ctl("job", "wait", f" {slow[:6].upper()}\r\n")
    assert (done.returncode, done.stdout.split("\n")[:3]) == (5, ["--- stdout ---", "one", "two"])
    assert "two\nJob " in ctl.ok("job", "cancel", slow)


def test_following_goes_on_through_a_crash_with_no_gap_or_repeat(ctl, service, work, slow):
    following = ctl.spawn("job", "logs", "-f", slow)
    assert following.stdout.readline() == "one\n"
    service.kill()
    service.start()
    (work / "gate").touch()
    assert (following.stdout.read(), following.wait()) == ("two\n", 0)


def test_ctrl_c_and_a_retry_leave_one_job_running(ctl, service, work):
    words = ["job", "run", "--request-id=r", "--yield-after=60s", f"touch up; {until('gate')}"]
    first = ctl.spawn(*words)
    eventually((work / "up").exists)
    first.send_signal(signal.SIGINT)
    assert first.wait() == -signal.SIGINT and "left running" in first.stderr.read()

    (work / "gate").touch()
    assert ctl.ok(*words).split()[1:3] == [service.ListJobs().jobs[0].job_id, "succeeded"]
    assert len(service.ListJobs().jobs) == 1


def test_run_rides_out_a_restart_without_running_twice(ctl, service, work):
    command = f"echo run >> runs; {until('gate')}; exit 4"
    running = ctl.spawn("job", "run", "--yield-after", "60s", "--", command)
    eventually((work / "runs").exists)
    service.restart()
    (work / "gate").touch()
    assert (running.wait(), (work / "runs").read_text()) == (4, "run\n")


def test_the_list_has_recent_jobs_and_all_that_run_and_ids_may_be_short(ctl, service, work, slow):
    ended = [service.StartJob(command="true", cwd=str(work)).job.job_id for _ in range(22)][::-1]

    rows = [line.split("\t") for line in ctl.ok("job", "list").splitlines()]
    assert [row[0] for row in rows] == [*ended[:20], slow]
    assert rows[0][1:3] + rows[0][5:] == ["succeeded", "0", "-", "-", "true"]
    assert rows[-1][1:4] == ["running", "-", str(service.GetJob(job_id=slow).job.pid)]
    assert len(ctl.json("job", "list", "--all")["jobs"]) == 23
    assert len(ctl.json("job", "list", "--state", "succeeded")["jobs"]) == 22

    initials = [job_id[0] for job_id in ended]
    assert "ambiguous" in ctl.refuses(2, "job", "cancel", max(initials, key=initials.count))
    assert "no job" in ctl.refuses(3, "job", "logs", "zz")


def test_a_caller_can_name_the_session_to_wake_and_events_show_the_job(ctl, service, work):
    session_id = service.Run(prompt="end").session_id
    command = f"{until('gate')}; exit 2"
    done = ctl("job", "run", "-s", session_id[:8], "--yield-after", "0", "--json", "--", command)
    job_id = json.loads(done.stdout)["job_id"]
    (work / "gate").touch()
    service.WaitJob(job_id=job_id)

    shown = ctl.ok("events", session_id)
    assert f"job {job_id} started: {command}\njob {job_id} failed with exit code 2 after " in shown
    assert "\nwoken\n" in shown
    assert f"{session_id}  job {job_id} started\n" in ctl.ok("events")


def test_no_escape_sequence_of_a_job_reaches_the_terminal(ctl):
    job_id = ctl.json("job", "run", "--", f"{ESCAPES}; {ESCAPES} >&2 # \x1b[2J")["job_id"]
    ctl.environment["NO_COLOR"] = "1"
    for words in ["wait", job_id], ["logs", job_id], ["logs", "--json", job_id], ["list"]:
        shown = ctl.shown("job", *words).raw
        assert not re.search("[\x1b\x07\x9b]|\r[^\n]", shown), words
    assert ctl.shown("job", "logs", job_id).lines[:2] == ["AZ", "AZ"]


def test_an_agent_is_told_whether_it_will_be_woken_and_looking_does_not_change_that(
    bare, agent, service, work
):
    start = ["job", "run", "--yield-after", "0"]
    server = bare(*start, "--notify", "manual", "--", until("gate"))
    suite = bare(*start, "--", f"{until('gate')}; echo passed")
    assert (server.returncode, suite.returncode) == (124, 124)
    assert server.stdout.endswith("will wake nobody.\n")
    job_id = re.match(rf"Job ({ID}) is still running .* will wake the session", suite.stdout)[1]
    (work / "gate").touch()

    assert bare.ok("job", "logs", "-f", job_id[:8]) == "passed\n"
    assert f"{job_id}\tsucceeded\t0\t" in bare.ok("job", "list")
    agent.end()
    assert [turn.caller for turn in wake_ups(service, "s")] == [f"job:{job_id}"]


@pytest.mark.parametrize("verb", ["wait", "release", "cancel"])
def test_a_command_that_spares_an_agent_its_wake_up_shows_the_result(
    bare, agent, service, work, verb
):
    job_id = background(agent, f"{until('gate')}; echo passed")
    (work / "gate").touch()
    service.WaitJob(job_id=job_id)

    assert f"\npassed\nJob {job_id} succeeded" in bare.ok("job", verb, job_id[:8])
    agent.end()
    assert wake_ups(service, "s") == []


def test_an_agent_sees_only_its_own_session(bare, agent, service, slow):
    service.Run(prompt="end", session_id="other")
    assert bare.json("job", "run", "--session", "s", "true")["session_id"] == "s"
    assert slow not in bare.ok("job", "list")
    assert "no job" in bare.refuses(3, "job", "cancel", slow)
    assert "session" in bare.refuses(3, "job", "run", "--session", "other", "true")
    assert service.GetJob(job_id=slow).job.state == api.JOB_STATE_RUNNING


def test_an_agent_can_discover_and_call_the_api(bare, agent):
    assert "grokd.v1.JobService" in bare.ok("rpc", "list")
    assert "yield_after" in bare.ok("rpc", "describe", "StartJob")
    assert "42" in bare.ok("rpc", "call", "StartJob", '{"command": "echo $((6 * 7))"}')
    assert "token" in bare.refuses(3, "rpc", "call", "ListSessions", "{}")


def test_delete_removes_a_job_once_it_has_ended(ctl, service, slow):
    assert (
        json.loads(ctl("--json", "job", "delete", slow).stdout)["error"]["reason"] == "JOB_RUNNING"
    )
    ctl.ok("job", "cancel", slow)
    assert ctl.ok("job", "delete", slow[:8]) == f"Deleted {slow}.\n"
    assert not service.ListJobs().jobs
