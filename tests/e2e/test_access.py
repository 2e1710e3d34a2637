"""Confined turns, with the real CLI, and the directories that callers may name."""

import shutil
import tempfile
from pathlib import Path

import pytest
from grpc import StatusCode

from harness import api
from harness.agent import run_tools, succeeded
from harness.client import refused
from harness.model import shell, tool
from harness.paths import BUILD, NPM_LAUNCHER, REAL_CLI, STAND_IN

# So that a test of confinement fails if the access that it names is lost.
pytestmark = pytest.mark.full_access

READ_ONLY, WORKSPACE = "ACCESS_READ_ONLY", "ACCESS_WORKSPACE"
CLIS = pytest.mark.parametrize("grok", [REAL_CLI, NPM_LAUNCHER], ids=["native", "npm launcher"])


@pytest.fixture
def root():
    """Beside the build if a socket fits there: in /tmp, one rule of the sandbox hides it all."""
    path = Path(tempfile.mkdtemp(dir=BUILD if len(bytes(BUILD)) < 75 else None)).resolve()
    yield path
    shutil.rmtree(path, ignore_errors=True)


@CLIS
def test_a_read_only_turn_can_read_and_search_and_not_write(launch_real, model, work, grok):
    (work / "code.py").write_text("def needle(): pass\n")

    tools = run_tools(
        launch_real(grok=grok),
        model,
        tool("list_dir", target_directory="."),
        tool("read_file", target_file="code.py"),
        tool("grep", pattern="needle"),
        tool("write", file_path="new", content="x"),
        shell("touch new"),
        cwd=str(work),
        access=READ_ONLY,
    )

    assert [call.failed for call in tools] == [False, False, False, True, True]
    assert model.heard().count("def needle") == 2
    assert [path.name for path in work.iterdir()] == ["code.py"]


def test_a_read_only_turn_cannot_read_the_services_files_or_the_key(launch_real, model, root):
    (root / "tokens").write_text("bot s3cret-named-token\n")
    service = launch_real(tokens_file=root / "tokens")
    service.Run(prompt="Another session's s3cret")
    (history,) = root.glob("home/.grok/sessions/*/*/chat_history.jsonl")
    (root / "link").symlink_to(root / "data/token")
    (root / "public").write_text("s3cret that anyone may read")
    paths = [root / "data/token", "link", root / "tokens", history, "/proc/self/environ"]

    run_tools(
        service,
        model,
        *(tool("read_file", target_file=str(path)) for path in paths),
        tool("grep", pattern="s3cre[t]", path=str(root)),
        tool("grep", pattern="s3cre[t]", path=str(root / "home/.grok")),
        cwd=str(root),
        access=READ_ONLY,
    )

    assert "s3cret" not in model.heard().replace("s3cret that anyone", "")
    assert "that anyone may read" in model.heard()
    assert service.token() not in model.heard()
    assert service.environment["XAI_API_KEY"] not in model.heard()


@CLIS
@pytest.mark.usefixtures("both_ways")
def test_a_workspace_turn_writes_only_its_directory(launch_real, model, root, work, grok):
    service = launch_real(grok=grok)
    (root / "home/.grok/config.toml").touch()
    (work / "link").symlink_to(root)

    inside, _, config, _ = run_tools(
        service,
        model,
        shell('echo x > inside && echo x > "$(mktemp)"'),
        shell("echo x > ../outside"),
        shell("echo '# x' >> $GROK_HOME/config.toml"),
        tool("write", file_path="link/outside", content="x"),
        cwd=str(work),
        access=WORKSPACE,
    )

    assert (inside.failed, config.failed) == (False, True)
    assert (work / "inside").exists() and not (root / "outside").exists()


@pytest.mark.usefixtures("both_ways")
def test_a_workspace_turn_cannot_reach_what_a_full_one_can(real, model, root):
    real.Run(prompt="Another session's s3cret")
    data = real.data_dir
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{data}/grokd.sock')"
    attempts = [
        shell(f'python3 -c "{connect}"'),
        shell(f"grep -q . {data}/token"),
        shell(f"grep -q . {data}/grokd.db || grep -q . {data}/host_id"),
        shell(f"grep -q data_dir /proc/{real.process.pid}/cmdline"),
        shell('grep -rq "session.s s3cre[t]" $GROK_HOME/sessions'),
    ]

    assert [call.exit_code for call in run_tools(real, model, *attempts)] == [0] * len(attempts)
    assert all(call.exit_code for call in run_tools(real, model, *attempts, access=WORKSPACE))


@pytest.mark.usefixtures("both_ways")
def test_access_can_change_within_a_conversation_and_is_inherited(real, model, work):
    steps = [(READ_ONLY, False), (None, False), ("ACCESS_FULL", True), (WORKSPACE, True)]
    for number, (access, can_write) in enumerate(steps):
        write = tool("write", file_path=f"file{number}", content="x")

        run_tools(real, model, write, session_id="s", cwd=str(work), access=access)

        assert (work / f"file{number}").exists() == can_write
        assert "file0" in str(model.requests()[-1])


def report_tools(*names):
    listed = ",".join(f'"{name}"' for name in names)
    return f"""echo '{{"type":"available_commands","tools":[{listed}]}}'"""


@pytest.mark.parametrize(
    "prompt",
    [
        f"{report_tools('grep', 'run_terminal_command')}; sleep 300",
        "say hi; end",
    ],
)
def test_a_read_only_turn_fails_if_the_cli_has_other_tools_or_does_not_say(service, prompt):
    turn = service.Run(prompt=prompt, access=READ_ONLY)
    assert turn.error.kind == api.ERROR_KIND_CONFINEMENT, turn


def test_a_read_only_directory_holds_even_against_a_cli_that_lies(service, work):
    prompt = f"{report_tools('grep')}; touch new; end"
    succeeded(service.Run(prompt=prompt, cwd=str(work), access=READ_ONLY))
    assert not (work / "new").exists()


def test_a_directory_in_or_around_the_services_files_cannot_be_confined(service, root):
    for cwd, access in [(root, WORKSPACE), (root / "data", READ_ONLY), ("/proc/1", READ_ONLY)]:
        with refused(StatusCode.FAILED_PRECONDITION, reason="CANNOT_CONFINE"):
            service.Run(prompt="end", cwd=str(cwd), access=access)


def test_a_workspace_turn_cannot_be_given_the_programs_that_later_turns_run(launch, work):
    (work / "grok").symlink_to(STAND_IN)
    service = launch(grok=work / "grok")
    for cwd in (work, STAND_IN.parent):
        with refused(StatusCode.FAILED_PRECONDITION, "holds", reason="CANNOT_CONFINE"):
            service.Run(prompt="end", cwd=str(cwd), access=WORKSPACE)


def test_workspace_roots_confine_cwd_with_links_resolved(launch, root, work):
    for directory in (work / "project", root / "work-sibling", root / "second"):
        directory.mkdir()
    (work / "link").symlink_to(root / "work-sibling")
    service = launch(workspace_roots=f"{work}/, {root}/second")

    for cwd in (work, work / "project", root / "second", ""):
        succeeded(service.Run(prompt="end", cwd=str(cwd)))
    for cwd in (root / "work-sibling", work / "link", work / ".."):
        with refused(StatusCode.PERMISSION_DENIED, reason="OUTSIDE_WORKSPACE_ROOTS"):
            service.Run(prompt="end", cwd=str(cwd))


def test_a_directory_swapped_for_a_link_is_not_followed(launch, root, work):
    (work / "project").mkdir()
    service = launch(workspace_roots=work)
    service.Run(prompt="end", session_id="s", cwd=str(work / "project"))
    (work / "project").rmdir()
    (work / "project").symlink_to(root)

    assert service.Run(prompt="touch new; end", session_id="s").state == api.TURN_STATE_FAILED
    assert not (root / "new").exists()
