"""run, start, wait and stop, as a script uses them."""

import json
import signal
import subprocess

import pytest
from grokctl import GROKCTL, emit

from harness import api
from harness.service import eventually

ARGUMENTS = 'printf "%s\\n" "$@" > arguments; end'


def test_a_pipe_gets_the_answer_alone(ctl):
    narration = "say 'Let me look.'; " + emit("tool_call", toolCallId="1", toolName="grep")
    done = ctl("run", narration + emit("usage") + "say 'It is '; say \"in $PWD\"; end")
    assert (done.returncode, done.stdout, done.stderr) == (0, f"It is in {ctl.cwd}\n", "")


def test_the_prompt_can_come_from_standard_input(ctl):
    assert ctl.ok("run", "-", stdin="say é\nend\n".encode()) == "é\n"
    assert "16 MiB" in ctl.refuses(2, "run", "-", stdin=b"x" * (17 << 20))
    assert "prompt is empty" in ctl.refuses(2, "run", "-")


@pytest.mark.parametrize("prompt", ["status", "[a, b]", "- a list", "--json", "a=b", "'q'"])
def test_a_prompt_is_sent_as_typed(ctl, service, prompt):
    dashes = ["--"] if prompt.startswith("--") else []
    ctl("run", "-s", "s", *dashes, prompt)
    assert [turn.prompt for turn in service.events("s", "turn_started")] == [prompt]


def test_an_answer_over_the_limit_of_a_response_is_whole(ctl):
    assert ctl.ok("run", "say $(printf %05000000d 7); end") == "7".zfill(5_000_000) + "\n"


def test_a_failed_turn_gives_its_cause(ctl):
    failing = emit("error", message="the model is on fire") + "exit 1"
    assert "the model is on fire" in ctl.refuses(1, "run", failing)
    done = ctl("run", "--json", failing)
    assert (done.returncode, json.loads(done.stdout)["state"]) == (1, "TURN_STATE_FAILED")


def test_an_answer_that_cannot_be_written_is_an_error(ctl):
    with open("/dev/full", "w") as full:
        command = [GROKCTL, "run", "say hi; end"]
        done = subprocess.run(command, env=ctl.environment, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (3, b"grokctl: cannot write to standard output\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_turn_before_grokctl_dies_of_it(ctl, service, work, number):
    process = ctl.spawn("run", "--json", "-s", "s", "touch began; await never")
    eventually((work / "began").exists)
    process.send_signal(number)
    assert json.loads(process.communicate()[0])["state"] == "TURN_STATE_STOPPED"
    assert process.returncode == -number
    assert service.Status(session_id="s").session.state == api.TURN_STATE_STOPPED


def test_interrupting_a_queued_run_spares_the_turn_ahead(ctl, service):
    ctl.ok("start", "-s", "s", "await never")
    process = ctl.spawn("run", "-s", "s", "--if-busy", "Queue", "end")
    service.await_event("s", "turn_queued")
    process.send_signal(signal.SIGINT)
    assert "turn 2 of s was stopped" in process.communicate()[1]
    assert service.Status(session_id="s").session.live


def test_run_outlasts_a_crash_of_the_service(ctl, service, work):
    process = ctl.spawn("run", "--json", "touch began; await go; say done; end")
    eventually((work / "began").exists)
    service.kill()
    service.start()
    (work / "go").touch()
    assert json.loads(process.communicate()[0])["result"] == "done"
    assert process.returncode == 0


def test_start_then_wait(ctl, work):
    session = ctl.ok("start", "await go; say done; end").strip()
    assert "still running" in ctl.refuses(124, "wait", session[:6], "--timeout", " 0.05 S")
    (work / "go").touch()
    assert ctl.ok("wait", session) == "done\n"
    ctl.ok("run", "-r", session, "say again; end")
    assert ctl.json("wait", session, "--turn", "1")["result"] == "done"


def test_yield_after_leaves_the_turn_running(ctl, service):
    assert "still running" in ctl.refuses(124, "run", "-ss", "--yield-after=10ms", "await never")
    assert service.Status(session_id="s").session.live


def test_stop(ctl):
    for _ in range(3):
        ctl.ok("start", "-s", "s", "--if-busy", "queue", "await never")
    assert "busy" in ctl.refuses(3, "start", "-s", "s", "end")
    assert ctl.ok("stop", "s", "--turn", "2") == "Stopped turn 2.\n"
    assert ctl.json("stop", "s", "--all") == {"stopped": True, "turns": [1, 3]}
    assert ctl.json("stop", "s") == {"stopped": False, "turns": []}
    assert "was stopped" in ctl.refuses(1, "wait", "s")


def test_options_reach_the_cli(ctl, work):
    options = "--model m1 --effort HIGH --max-steps 7 --no-approve --allow Edit --allow Read"
    ctl.ok("run", *options.split(), "--deny", "Bash(rm *)", ARGUMENTS)
    arguments = (work / "arguments").read_text()
    for value in "m1", "high", "7", "Edit", "Read", "Bash(rm *)":
        assert f"={value}\n" in arguments
    assert "--always-approve" not in arguments
    ctl.ok("run", ARGUMENTS)
    assert "--always-approve" in (work / "arguments").read_text()


def test_every_field_of_a_request_has_a_flag(ctl, recorder, work):
    (work / "a.png").write_bytes(b"\x89PNG")
    (work / "mcp.json").write_text('{"mcpServers": {"db": {"type": "stdio", "command": "x"}}}')
    flags = """-s s -m m --effort low --access Read_Only --no-approve --allow a --deny d
        --trust-folder -t 1h30m --idle-timeout 2min --max-steps 3 --token-budget 5000000000
        --rules r --image a.png --schema {"b":1,"a":2} --mcp mcp.json --allow-slash-command
        --no-runtime-context -l k=v=w --if-busy interrupt --request-id id
        --agent critic --keep-warm 10m --ask --approval-timeout 1m --host h --reset-terms
        --network none --max-processes 9 -e A=b --secret B=@mcp.json"""
    ctl.ok("start", "--address", recorder.address, *flags.split(), "p")

    [request] = recorder.starts
    unset = set(api.RunRequest.DESCRIPTOR.fields) - {field for field, _ in request.ListFields()}
    assert {field.name for field in unset} == {"messages", "yield_after", "detach_jobs"}
    assert (request.timeout.seconds, request.idle_timeout.seconds) == (5400, 120)
    assert (request.access, request.token_budget) == (api.ACCESS_READ_ONLY, 5_000_000_000)
    assert (request.always_approve, request.runtime_context) == (False, False)
    assert (request.trust_folder, request.allow_slash_command) == (True, True)
    assert (dict(request.labels), request.images[0].data) == ({"k": "v=w"}, b"\x89PNG")
    assert request.output_schema.string_value == '{"b":1,"a":2}'
    assert request.mcp_servers["db"].command == "x"


def test_a_request_id_makes_the_command_safe_to_repeat(ctl, work):
    command = ["run", "-s", "s", "--request-id", "once", "echo >> runs; end"]
    assert ctl.json(*command)["turn"] == ctl.json(*command)["turn"] == 1
    assert (work / "runs").read_text() == "\n"


def test_the_directory_can_be_another_or_an_empty_one(ctl, service, work):
    (work / "sub").mkdir()
    assert ctl.ok("run", "-C", "sub", 'say "$PWD"; end') == f"{work}/sub\n"
    assert ctl.ok("run", "--scratch", 'say "$PWD"; end').startswith(str(service.data_dir))
