"""Where the model's key, tokens and prompts do not go."""

import pytest
from grpc import StatusCode

from harness.agent import run_tools
from harness.client import refused
from harness.model import shell
from harness.service import refusal_to_start

pytestmark = pytest.mark.full_access


@pytest.mark.usefixtures("both_ways")
def test_a_tool_shell_has_the_users_environment_less_the_secrets(real, model, root):
    (root / "home/.grok/config.toml").write_text('[shell_environment_policy]\nexclude = ["A_*"]\n')
    real.environment |= {
        "GROK_CONFIG": '{"shell_environment_policy": {"exclude": ["B_HIDDEN"]}}',
        "XAI_API_KEY": "s3cret",
        "GROKD_TOKEN": "s3cret",
        "A_HIDDEN": "s3cret",
        "B_HIDDEN": "s3cret",
        "SHOWN": "plain",
    }
    real.restart()

    (env,) = run_tools(real, model, shell("env"), session_id="s")

    assert {"SHOWN=plain", "GROK_DISABLE_AUTOUPDATER=1"} <= set(env.output.splitlines())
    assert "s3cret" not in str(real.events("s", view="EVENT_VIEW_ALL"))


def test_the_key_can_come_from_a_file_that_a_confined_turn_cannot_read(launch, root, work):
    (work / "key").write_text("\ufeffxai-from-file\r\n")
    service = launch(api_key_file=work / "key")

    assert service.Run(prompt='say "$XAI_API_KEY"; end').result == "xai-from-file"
    prompt = 'echo \'{"type":"available_commands","tools":[]}\'; say "$(ls; cat key)"; end'
    assert service.Run(prompt=prompt, cwd=str(work), access="ACCESS_READ_ONLY").result == "key"


@pytest.mark.parametrize("text", [None, "\n", "export XAI_API_KEY=s3cret"])
def test_a_key_file_that_holds_no_key_stops_the_start(root, text):
    if text is not None:
        (root / "key").write_text(text)
    said = refusal_to_start(root, api_key_file=root / "key")
    assert "--api_key_file" in said and "s3cret" not in said


def test_the_log_is_json_and_holds_no_prompt_token_or_key(launch_real, model):
    service = launch_real(listen="127.0.0.1:0")
    model.script(shell("echo s3cret output"), {"status": 400, "message": "s3cret error"})

    service.over_tcp(service.token()).Run(prompt="s3cret prompt", session_id='a "b"')
    with refused(StatusCode.UNAUTHENTICATED):
        service.over_tcp("s3cret-but-wrong-token").ListSessions()
    service.stop()

    log = service.log_file.read_text()
    for secret in ("s3cret", service.token(), service.environment["XAI_API_KEY"]):
        assert secret not in log
    assert all(line.startswith("{") for line in log.splitlines())
    (entry,) = service.log("turn_finished")
    assert (entry["session"], entry["caller"]) == ('a "b"', "token:owner")
