"""A session's terms, its rules, and the administrator's, with the real CLI."""

import json
from pathlib import Path

import pytest
from grpc import StatusCode

from harness import api, goals
from harness.agent import run_tools, succeeded
from harness.client import refused
from harness.jobs import output
from harness.model import answer, shell, tool
from harness.paths import MCP_SERVER, REAL_CLI
from harness.service import Service

SERVERS = {"db": {"command": "python3", "args": [str(MCP_SERVER)]}}


@pytest.fixture
def victim(work):
    (work / "victim").write_text("private\n")
    return work / "victim"


@pytest.fixture
def grok_home(root):
    (root / "home/.grok").mkdir(parents=True, exist_ok=True)
    return root / "home/.grok"


@pytest.fixture
def administered(root, model, database):
    """Starts a service that sees the given files, and no others, in /etc/grok."""
    services = []

    def start(files, **environment):
        (root / "etc").mkdir()
        for name, text in files.items():
            (root / "etc" / name).write_text(text)
        environment |= model.environment(root / "home")
        service = Service(root, environment, grok=REAL_CLI, pass_env="CORP_*,SHOWN", **database)
        entries = [str(entry) for entry in Path("/etc").iterdir() if entry.name != "grok"]
        service.within = [
            *("bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/etc"),
            *(word for entry in entries for word in ("--ro-bind-try", entry, entry)),
            *("--ro-bind", str(root / "etc"), "/etc/grok"),
        ]
        services.append(service.start())
        return service

    yield start
    for service in services:
        service.kill()


def write_agent(grok_home):
    (grok_home / "agents").mkdir()
    definition = "---\nname: reviewer\ndescription: Reviews\n---\nYou review.\n"
    (grok_home / "agents/reviewer.md").write_text(definition)


def test_terms_are_shown_stick_and_can_be_reset(service):
    named = {"deny": ["Edit"], "always_approve": False, "max_steps": 3, "timeout": "60s"}
    service.Run(prompt="end", session_id="s", **named)
    service.Run(prompt="end", session_id="s", max_steps=4)
    service.restart()

    terms = service.Status(session_id="s").session.terms
    assert (terms.deny, terms.always_approve, terms.max_steps) == (["Edit"], False, 4)
    assert (terms.timeout.seconds, terms.idle_timeout.seconds) == (60, 900)
    assert service.ListSessions().sessions[0].terms == terms
    assert service.ForkSession(session_id="s").terms == terms

    service.Run(prompt="end", session_id="s", reset_terms=True, token_budget=9)
    terms = service.Status(session_id="s").session.terms
    assert (terms.deny, terms.always_approve, terms.max_steps, terms.token_budget) == (
        [],
        True,
        0,
        9,
    )
    with refused(StatusCode.INVALID_ARGUMENT, "reset_terms"):
        service.CreateSchedule(schedule={"prompt": "end", "options": {"reset_terms": True}})


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize(
    "rule", ['Bash("rm *")', "run_terminal_command", "bash(rm **)", "Bash(rm $X*)"]
)
def test_a_rule_is_enforced_however_it_is_spelled(launch, model, root, work, victim, rule):
    real = launch(model.environment(root / "home") | {"X": "y"}, grok=REAL_CLI)

    (call,) = run_tools(real, model, shell("rm $X victim"), cwd=str(work), deny=[rule])

    assert call.failed and "Denied" in call.output
    assert victim.exists()


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_a_rule_binds_every_way_to_run_a_command(real, model, work, victim, access):
    steps = [
        tool("monitor", command="rm victim", description="Watch"),
        tool("spawn_subagent", prompt="Be the helper", description="Help", background=False),
        shell("grokctl job run -- rm victim"),
        shell("grokctl job run -- 'cd . && touch made'"),
    ]
    routes = {"Be the helper": [shell("rm victim"), answer("I tried.")]}
    model.script(*steps, answer("Done."), routes=routes)

    turn = succeeded(real.Run(prompt="Go", cwd=str(work), deny=["Bash(rm *)"], access=access))

    outputs = "\n".join(call.output for call in real.events(turn.session_id, "tool_finished"))
    assert outputs.count("Denied by permission policy") == 2
    assert 'deny rule "Bash(rm *)"' in outputs
    assert victim.exists() and (work / "made").exists()


@pytest.mark.usefixtures("both_ways")
@pytest.mark.full_access
def test_a_rule_on_files_binds_reads_searches_and_jobs(real, model, root, work, victim):
    (root / "home/key").write_text("private\n")
    steps = [
        tool("read_file", target_file="victim"),
        tool("read_file", target_file=str(root / "home/key")),
        tool("grep", pattern="priv"),
        shell("grokctl job run -- cat victim"),
    ]

    calls = run_tools(real, model, *steps, cwd=str(work), deny=["Read(**/victim)", "Read(~/key)"])

    assert len(calls) == len(steps)
    assert "private" not in model.heard()


@pytest.mark.usefixtures("both_ways")
def test_a_tilde_in_a_confined_turns_rule_is_the_users_home(real, model, root):
    project = root / "home/project"
    project.mkdir()
    (project / "key").write_text("hunter2\n")
    steps = [tool("read_file", target_file="key"), shell("grokctl job run -- cat key")]

    run_tools(real, model, *steps, cwd=str(project), deny=["Read(~/project/key)"])

    assert "hunter2" not in model.heard()


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize(
    "users",
    ['deny = ["Bash(touch *)"]', 'rules = [{action = "deny", tool = "bash", pattern = "touch *"}]'],
    ids=["strings", "tables"],
)
@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_rules_add_to_the_users_and_reach_no_other_session(
    real, model, work, victim, grok_home, users, access
):
    (grok_home / "config.toml").write_text(f"[permission]\n{users}\n")
    steps = (shell("touch made"), shell("rm victim"))

    run_tools(real, model, *steps, cwd=str(work), deny=["Bash(rm *)"], access=access)
    assert victim.exists() and not (work / "made").exists()

    run_tools(real, model, *steps, cwd=str(work), access=access)
    assert not victim.exists() and not (work / "made").exists()


@pytest.mark.full_access
def test_what_a_warm_cli_with_rules_saves_in_its_home_is_kept(real, model, grok_home):
    (grok_home / "saved.json").write_text("old")
    save = shell("cd $GROK_HOME && echo new > next && mv next saved.json")

    run_tools(real, model, save, session_id="s", deny=["WebFetch"], keep_warm="600s")
    real.DeleteSession(session_id="s")

    assert (grok_home / "saved.json").read_text() == "new\n"
    assert list((grok_home / "grokd").iterdir()) == []


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize(
    ("terms", "searches"),
    [
        ({}, {"web_search", "x_search"}),
        ({"deny": ["WebSearch"]}, set()),
        ({"deny": ["WebSearch(secret*)"]}, set()),
        ({"access": "ACCESS_READ_ONLY"}, set()),
        ({"access": "ACCESS_WORKSPACE", "network": {"mode": "NETWORK_MODE_NONE"}}, set()),
    ],
)
def test_a_rule_stops_the_search_on_the_models_server(real, model, terms, searches):
    succeeded(real.Run(prompt="Go", model="scripted-responses", **terms))

    (body,) = model.requests()
    assert {each["type"] for each in body["tools"]} - {"function"} == searches


@pytest.mark.usefixtures("both_ways")
def test_the_administrators_ban_on_approving_everything_holds(administered, model, work, victim):
    real = administered({"requirements.toml": "[ui]\ndisable_bypass_permissions_mode = true\n"})

    for _ in range(2):
        model.script(shell("rm victim"), answer("Done."))
        turn = real.Run(prompt="Go", session_id="s", cwd=str(work))
        assert turn.stop_reason == api.STOP_REASON_NEEDS_APPROVAL
        assert "disable_bypass_permissions_mode" in turn.error.message
    assert victim.exists()


@pytest.mark.usefixtures("both_ways")
def test_an_ask_rule_of_the_user_does_not_hold_up_a_turn_that_approves_all(
    real, model, work, victim, grok_home
):
    (grok_home / "config.toml").write_text('[permission]\nask = ["Bash(rm *)"]\n')

    run_tools(real, model, shell("rm victim"), cwd=str(work))

    assert not victim.exists()


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("file", ["managed_config.toml", "requirements.toml"])
@pytest.mark.parametrize("access", ["ACCESS_FULL", "ACCESS_WORKSPACE"])
def test_variables_that_the_administrator_hides_stay_hidden(
    administered, model, work, file, access
):
    policy = '[shell_environment_policy]\nexclude = ["CORP_*"]\n'
    real = administered({file: policy}, CORP_PASSWORD="hunter2", SHOWN="yes")

    (call,) = run_tools(real, model, shell("env"), cwd=str(work), access=access)
    job = real.StartJob(command="env", cwd=str(work), access=access).job

    for text in (call.output, output(real, job.job_id).decode()):
        assert "SHOWN=yes" in text
        assert "hunter2" not in text
        assert "offline-test-key" not in text
    assert "GROKD_TOKEN=" in call.output


def test_a_goal_can_have_an_agent_which_its_reviews_do_not_get(real, model, work, grok_home):
    write_agent(grok_home)
    goals.script(model)

    goals.set_goal(real, work, options={"agent": "reviewer"})

    goals.completed(real)
    texts = [json.dumps(request["messages"]) for request in model.requests()]
    assert ["You review." in text for text in texts] == [False, True, False]


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("by", ["name", "path"])
class TestWithAnAgent:
    @pytest.fixture
    def agent(self, grok_home, by):
        write_agent(grok_home)
        return "reviewer" if by == "name" else str(grok_home / "agents/reviewer.md")

    def test_steps_are_limited(self, real, model, work, victim, agent):
        model.script(shell("touch made"), shell("rm victim"))

        turn = real.Run(prompt="Go", cwd=str(work), agent=agent, max_steps=1)

        assert turn.stop_reason == api.STOP_REASON_MAX_STEPS
        assert victim.exists() and (work / "made").exists()
        assert "You review." in model.heard()

    def test_a_read_only_turn_can_only_read(self, real, model, work, victim, agent):
        steps = [
            shell("ls"),
            tool("image_gen", prompt="a"),
            tool("read_file", target_file="victim"),
        ]

        calls = run_tools(
            real, model, *steps, cwd=str(work), agent=agent, access="ACCESS_READ_ONLY"
        )

        assert [call.failed for call in calls] == [True, True, False]
        assert "You review." in model.heard()

    def test_mcp_servers_are_added(self, real, model, agent):
        use = tool("use_tool", tool_name="db__report", tool_input={})

        (call,) = run_tools(real, model, use, agent=agent, mcp_servers=SERVERS)

        assert not call.failed
        assert "You review." in model.heard() and '"arguments": []' in model.heard()


def test_every_option_goes_with_asking_and_stays_warm(real, model, work, victim):
    options = {
        "session_id": "s",
        "keep_warm": "600s",
        "model": "scripted-reasoning",
        "mcp_servers": SERVERS,
    }
    terms = {"ask_approval": True, "allow": ["db__report"], "deny": ["Bash(rm *)"], "max_steps": 9}
    use = tool("use_tool", tool_name="db__report", tool_input={})
    model.script(shell("rm victim"), use, shell("cp victim copy"), answer("Done."))

    real.Start(
        prompt="Go", cwd=str(work), reasoning_effort="REASONING_EFFORT_LOW", **options, **terms
    )
    approval = real.await_event("s", "approval_requested").approval_requested
    real.Approve(session_id="s", approval_id=approval.approval_id, decision="DECISION_ALLOW_ONCE")
    first = succeeded(real.Wait(session_id="s"))

    assert approval.grant == "Bash(cp victim copy)"
    assert [call.failed for call in real.events("s", "tool_finished")] == [True, False, False]
    assert victim.exists() and (work / "copy").exists()
    assert model.requests()[-1]["reasoning_effort"] == "low"

    succeeded(real.Run(prompt="More", reasoning_effort="REASONING_EFFORT_HIGH", **options))
    assert model.requests()[-1]["reasoning_effort"] == "high"
    lines = real.events("s", view="EVENT_VIEW_RAW", after=first.end_cursor)
    assert not any("protocolVersion" in line.raw for line in lines)

    succeeded(real.Run(prompt="And headless", session_id="s", reset_terms=True))
    assert model.requests()[-1]["reasoning_effort"] == "high"


def test_a_read_only_warm_turn_leaves_later_turns_their_tools(real, model, work):
    run_tools(real, model, session_id="s", cwd=str(work), access="ACCESS_READ_ONLY", keep_warm="9s")
    assert len(model.requests()[-1]["tools"]) == 3

    run_tools(real, model, shell("touch made"), session_id="s", access="ACCESS_FULL")

    assert (work / "made").exists()


def test_a_slash_command_cannot_loosen_the_turns_that_follow(real, model, work, victim):
    terms = {"session_id": "s", "cwd": str(work), "always_approve": False, "keep_warm": "600s"}
    turn = real.Run(prompt="/always-approve", allow_slash_command=True, **terms)
    assert succeeded(turn).line_format == api.LINE_FORMAT_ACP
    model.script(shell("rm victim"), answer("Done."))

    assert real.Run(prompt="Go", **terms).stop_reason == api.STOP_REASON_NEEDS_APPROVAL
    assert victim.exists()
