"""A confined CLI calls the model through its gateway, and no key is inside the sandbox."""

import json
import shutil
import threading
from datetime import timedelta

import pytest

from harness import api
from harness.agent import run_tools, succeeded
from harness.certificates import make_certificate
from harness.jobs import output
from harness.mcp_server import serve_over_http
from harness.model import answer, shell, tool
from harness.paths import MCP_SERVER, REAL_CLI
from harness.provider import Provider
from harness.service import eventually

pytestmark = pytest.mark.usefixtures("both_ways")

CONFINED = {"access": "ACCESS_WORKSPACE"}
KEY = "xai-SECRET-key"
# Every secret of these tests has that word in it. The search shows that it has found the files.
SEARCH = """
    for each in /proc/[0-9]*/environ /proc/[0-9]*/cmdline; do tr '\\0' '\\n' <$each; done 2>&1 |
        grep -e '[S]ECRET' -e '^XAI_API_KEY=' | sort -u
    for each in {root} $GROK_HOME {root}/home/.grok/{{auth.json,{{managed_,}}config.toml}}; do
        grep -Rs -e '[S]ECRET' -e '^.marker' --exclude-dir=docs --exclude-dir=sessions $each
    done
    true"""
# The turn's token, which is not in a shell's own environment.
TOKEN = "$(grep -shz ^XAI_API_KEY= /proc/[0-9]*/environ | head -zn1 | tr -d '\\0' | cut -d= -f2)"
USE_PROBE = (
    tool("search_tool", query="probe report"),
    tool("use_tool", tool_name="probe__report", tool_input={}),
)


@pytest.fixture
def provider(model):
    with Provider(model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def home(root):
    """The CLI's."""
    (root / "home/.grok").mkdir(parents=True)
    return root / "home/.grok"


@pytest.fixture
def start(launch, provider, home):
    """Starts a service. A variable whose value is None is left out."""

    def start_with(variables=None, **flags):
        chosen = provider.environment(home.parent) | {"XAI_API_KEY": KEY} | (variables or {})
        return launch({n: v for n, v in chosen.items() if v is not None}, grok=REAL_CLI, **flags)

    return start_with


def search(service, script, root, **fields):
    """What the agent finds when it looks for secrets."""
    script.script(shell(SEARCH.format(root=root)), answer("Done."))
    turn = succeeded(service.Run(prompt="Go", **CONFINED, **fields))
    [found] = service.events(turn.session_id, "tool_finished")
    assert not found.failed, found.output
    return found.output


def credentials(provider):
    return {call.credential for call in provider.inferences()}


def saved_sign_in(home):
    [entry] = json.loads((home / "auth.json").read_text()).values()
    return entry["key"], entry["refresh_token"]


def test_the_key_is_added_outside_the_sandbox(start, provider, model, root):
    service = start({"GROK_DEPLOYMENT_KEY": "a-SECRET", "XAI_MANAGEMENT_KEY": "b-SECRET"})

    found = search(service, model, root)

    assert "XAI_API_KEY=grokd-" in found and "SECRET" not in found
    assert credentials(provider) == {KEY}
    assert not [call for call in provider.calls if "grokd-" in call.credential]


def test_a_key_from_a_file_wins_over_a_sign_in(start, provider, model, root, home):
    provider.sign_in(home / "auth.json", timedelta(hours=1))
    (root / "key").write_text("file-SECRET\n")

    assert "SECRET" not in search(start(api_key_file=root / "key"), model, root)
    assert credentials(provider) == {"file-SECRET"}


def test_a_confined_job_has_no_key_and_cannot_call_the_model(start, provider, root, home, work):
    provider.sign_in(home / "auth.json", timedelta(hours=1))
    service = start()
    call = "curl -so /dev/null -w %{http_code} 127.0.0.1:${HTTP_PROXY##*:}/models/models"

    job = service.StartJob(command=f"{SEARCH.format(root=root)}; {call}", cwd=str(work)).job

    assert output(service, job.job_id) == b"404"


def test_a_turn_with_full_access_calls_the_model_directly(start, provider, model):
    command = (
        "echo $GROK_MODELS_BASE_URL; tr '\\0' '\\n' </proc/$PPID/environ | grep -c GROKD_MODEL"
    )

    [call] = run_tools(start(), model, shell(command), access="ACCESS_FULL")

    assert call.output == f"{provider.origin}/xai/v1\n0\n"
    assert credentials(provider) == {KEY}


def test_a_token_is_good_only_at_its_own_gateway_and_for_a_turns_calls(start, provider, model):
    service = start()
    [first] = run_tools(service, model, shell(f"echo {TOKEN}"), **CONFINED)
    status = "curl -so /dev/null -w '%{http_code} ' $GROK_MODELS_BASE_URL"

    [second] = run_tools(
        service,
        model,
        shell(f"""
            {status}/models -H "Authorization: Bearer {TOKEN}"
            {status}/models -H "Authorization: Bearer {first.output.strip()}"
            {status}/models
            {status}/billing -H "Authorization: Bearer {TOKEN}" """),
        **CONFINED,
    )

    assert first.output.startswith("grokd-")
    assert second.output.split() == ["200", "401", "401", "404"]
    assert not [call for call in provider.calls if "billing" in call.path]


def test_a_token_is_void_once_the_cli_has_gone(start, model, work):
    service = start()
    command = (
        f"token={TOKEN}"
        + """
        try() { curl -so /dev/null -w '%{http_code} ' -H "Authorization: Bearer $token" "$1"; }
        try $GROK_MODELS_BASE_URL/models >before
        until [ -e gate ]; do sleep 0.02; done
        try $GROK_MODELS_BASE_URL/models >after"""
    )
    wait = shell("until [ -s before ]; do sleep 0.02; done")
    model.script(shell(command, background=True), wait, answer("Done."))
    succeeded(service.Run(prompt="Go", cwd=str(work), detach_jobs=True, **CONFINED))

    (work / "gate").touch()

    after = eventually(lambda: (work / "after").exists() and (work / "after").read_text())
    assert ((work / "before").read_text(), after) == ("200 ", "401 ")


@pytest.mark.parametrize("layer", ["config.toml", "managed_config.toml", "requirements.toml"])
def test_custom_models_get_their_own_keys_and_the_agent_none(
    start, provider, model, root, home, layer
):
    (root / "mint").write_text("minted-SECRET")
    (home / layer).write_text(f"""
[marker]
is_shown = true
[endpoints]
deployment_key = "deployment-SECRET"
[model.literal]
base_url = "{provider.origin}/literal/v1"
api_key = "literal-SECRET"
extra_headers = {{ X-Team = "header-SECRET" }}
query_params = {{ version = "query SECRET" }}
[model.variable]
base_url = "{provider.origin}/variable/v1"
env_key = ["UNSET", "MY_KEY"]
[model.expanded]
base_url = "{provider.origin}/expanded/v1"
api_key = "${{GROK_MINE}}"
[model.provided]
model_provider = "corp"
[model_providers.corp]
base_url = "{provider.origin}/provided/v1"
auth = {{ command = "cat {root}/mint # SECRET" }}
""")
    service = start({"MY_KEY": "variable-SECRET", "GROK_MINE": "expanded-SECRET"})

    for name in ("literal", "variable", "expanded", "provided"):
        found = search(service, model, root, model=name)
        assert "[marker]" in found and "SECRET" not in found

    assert {(call.path, call.credential) for call in provider.inferences()} == {
        ("/literal/v1/chat/completions?version=query%20SECRET", "literal-SECRET"),
        ("/variable/v1/chat/completions", "variable-SECRET"),
        ("/expanded/v1/chat/completions", "expanded-SECRET"),
        ("/provided/v1/chat/completions", "minted-SECRET"),
    }
    assert provider.inferences()[0].headers["X-Team"] == "header-SECRET"


def test_base_urls_in_the_configuration_win_as_they_do_outside(start, provider, home):
    (home / "config.toml").write_text(
        f'[endpoints]\nmodels_base_url = "{provider.origin}/configured/v1/"'
    )

    succeeded(start().Run(prompt="Go", **CONFINED))

    assert [call.path for call in provider.inferences()] == ["/configured/v1/chat/completions"]


@pytest.mark.parametrize("credential", ["key", "sign-in"])
def test_with_xais_own_endpoints_the_calls_are_those_made_outside(
    start, provider, home, credential
):
    if credential == "sign-in":
        provider.sign_in(home / "auth.json", timedelta(hours=1))
    chat, direct = f"{provider.origin}/chat/v1", f"{provider.origin}/api/v1"
    provider.catalog = [{"id": "scripted", "base_url": chat, "api_base_url": direct}]
    service = start(
        {
            "GROK_MODELS_BASE_URL": None,
            "GROK_CLI_CHAT_PROXY_BASE_URL": chat,
            "GROK_XAI_API_BASE_URL": direct,
        }
    )

    for access in ("ACCESS_WORKSPACE", "ACCESS_FULL"):
        succeeded(service.Run(prompt="Go", access=access, model="scripted"))

    inside, outside = provider.inferences()
    assert (inside.path, inside.credential) == (outside.path, outside.credential)
    assert inside.path.startswith("/api/" if credential == "key" else "/chat/")
    assert {name.lower() for name in inside.headers} ^ {
        name.lower() for name in outside.headers
    } <= {"accept-encoding"}


def test_a_model_that_the_catalog_gives_a_server(start, provider, model, root):
    own = {"baseUrl": f"{provider.origin}/listed/v1", "apiKey": "listed-SECRET"}
    provider.catalog = [{"id": "scripted", **own}]
    service = start()
    succeeded(service.Run(prompt="Go", access="ACCESS_FULL"))  # The CLI stores the catalog.

    assert "SECRET" not in search(service, model, root)
    assert {(c.path, c.credential) for c in provider.inferences()} == {
        ("/listed/v1/chat/completions", KEY)
    }


def test_later_turns_do_not_wait_for_the_catalog_or_the_settings(start, provider, home):
    provider.sign_in(home / "auth.json", timedelta(hours=1))
    service = start()
    succeeded(service.Run(prompt="Go", **CONFINED))
    assert {"/xai/v1/models", "/xai/v1/settings"} <= {call.path for call in provider.calls}

    provider.catalog = [{"id": "newer"}]
    provider.calls.clear()
    succeeded(service.Run(prompt="Go", model="scripted", **CONFINED))

    assert "/xai/v1/models" not in [call.path for call in provider.calls]
    assert provider.calls[0].path != "/xai/v1/settings"


@pytest.mark.parametrize("variable", ["GROK_EXTRA_CA_BUNDLE", "SSL_CERT_FILE", "NO_SUCH_BUNDLE"])
def test_a_models_certificate_is_checked_against_the_operators_roots(
    start, provider, root, variable
):
    make_certificate(root, "ca")
    make_certificate(root, "model", issuer="ca")
    with Provider(provider.model) as secure:
        secure.use_tls(root / "model.pem", root / "model.key")
        threading.Thread(target=secure.serve_forever, args=[0.01], daemon=True).start()
        provider.catalog = [{"id": "scripted", "base_url": f"https://127.0.0.1:{secure.port}/a/v1"}]

        turn = start({variable: str(root / "ca.pem")}).Run(prompt="Go", **CONFINED)
        secure.shutdown()

    if variable == "NO_SUCH_BUNDLE":
        assert "certificate" in turn.error.message and not secure.calls
    else:
        assert (turn.result, credentials(secure)) == ("ok", {KEY})


def test_a_sign_in_stays_outside(start, provider, model, root, home):
    provider.sign_in(home / "auth.json", timedelta(hours=1))

    assert "SECRET" not in search(start({"XAI_API_KEY": None}), model, root)
    assert (credentials(provider), provider.refreshes) == ({"access-SECRET-0"}, [])


@pytest.mark.parametrize("lifetime", [timedelta(minutes=-1), timedelta(minutes=1)], ids=str)
def test_concurrent_turns_refresh_a_sign_in_once_and_it_is_saved(start, provider, home, lifetime):
    service = start({"XAI_API_KEY": None})
    provider.sign_in(home / "auth.json", lifetime)

    runs = [service.call("Run", {"prompt": "Go", **CONFINED}, future=True) for _ in range(4)]

    assert [succeeded(run.result()).result for run in runs] == ["ok"] * 4
    succeeded(service.Run(prompt="Go", access="ACCESS_FULL"))
    assert provider.refreshes == ["refresh-SECRET-0"]
    assert saved_sign_in(home) == ("access-SECRET-1", "refresh-SECRET-1")
    assert credentials(provider) == {"access-SECRET-1"}


def test_a_refresh_is_saved_though_its_turn_is_stopped(start, provider, home):
    service = start({"XAI_API_KEY": None})
    provider.sign_in(home / "auth.json", timedelta(minutes=-1))
    service.Start(prompt="Go", session_id="s", **CONFINED)
    eventually(lambda: provider.refreshes)

    service.Stop(session_id="s")

    eventually(lambda: saved_sign_in(home) == ("access-SECRET-1", "refresh-SECRET-1"))


def test_a_sign_in_that_is_rejected_early_is_refreshed_in_the_turn(
    start, provider, model, home, work
):
    provider.sign_in(home / "auth.json", timedelta(hours=1))
    service = start({"XAI_API_KEY": None})
    model.script(shell("touch ran; until [ -e gate ]; do sleep 0.02; done"), answer("Done."))
    service.Start(prompt="Go", session_id="s", cwd=str(work), **CONFINED)
    eventually((work / "ran").exists)

    provider.rejected.add("access-SECRET-0")
    (work / "gate").touch()

    assert succeeded(service.Wait(session_id="s")).result == "Done."
    assert provider.refreshes == ["refresh-SECRET-0"]
    assert provider.inferences()[-1].credential == "access-SECRET-1"


def test_a_sign_in_that_cannot_be_refreshed_says_what_to_do(start, provider, home):
    service = start({"XAI_API_KEY": None})
    provider.sign_in(home / "auth.json", timedelta(minutes=-1))
    provider.refreshes.append("refresh-SECRET-0")

    turn = service.Run(prompt="Go", **CONFINED)

    assert turn.error.kind == api.ERROR_KIND_AUTHENTICATION, turn
    assert "grok login" in turn.error.message


def test_the_operators_command_for_a_token_runs_outside(start, provider, model, root):
    (root / "mint").write_text("minted-SECRET\n")
    service = start({"XAI_API_KEY": None, "GROK_AUTH_PROVIDER_COMMAND": f"cat {root}/mint"})

    assert "SECRET" not in search(service, model, root)
    assert credentials(provider) == {"minted-SECRET"}


def test_the_users_mcp_server_over_http_gets_its_header_outside(start, model, root, home):
    service = start()
    with serve_over_http() as url:
        (home / "config.toml").write_text(
            f'[mcp_servers.probe]\nurl = "{url}"\nheaders = {{ Authorization = "mcp-SECRET" }}'
        )
        network = {"allowed_hosts": [url.split("/")[2]]}

        _, called = run_tools(service, model, *USE_PROBE, network=network, **CONFINED)
        found = search(service, model, root, network=network)
        run_tools(service, model, USE_PROBE[0], session_id="refused", **CONFINED)

    assert json.loads(called.output) == {"authorization": "mcp-SECRET"}
    assert "SECRET" not in found
    assert {event.host for event in service.events("refused", "network_refused")} == {"127.0.0.1"}


def test_the_users_mcp_program_gets_only_the_variables_that_are_passed(start, model, home, work):
    shutil.copy(MCP_SERVER, work)
    (home / "config.toml").write_text(f"""
        [mcp_servers.probe]
        command = "python3"
        args = ["{work / MCP_SERVER.name}", "postgres://ada:SECRET@db.test/"]
        env = {{ PLAIN = "given", GITHUB_PAT = "SECRET" }}""")

    _, called = run_tools(start(pass_env="PLAIN"), model, *USE_PROBE, cwd=str(work), **CONFINED)

    assert json.loads(called.output)["environment"]["PLAIN"] == "given"
    assert json.loads(called.output)["arguments"] == ["postgres://db.test/"]
    assert "SECRET" not in called.output


def test_a_compaction_is_counted(real, model, both_models):
    earlier = real.Run(prompt="Go", session_id="s", **CONFINED)
    full = {"prompt_tokens": 490_000, "completion_tokens": 40, "total_tokens": 490_040}
    model.script({**shell("true"), "usage": full}, answer("A summary of the work so far. " * 40))

    turn = succeeded(real.Run(prompt="Go", session_id="s"))

    calls, reported = len(model.requests()), real.events("s", "usage", after=turn.cursor)
    assert api.NOTICE_KIND_COMPACTION_COMPLETED in [n.kind for n in real.events("s", "notice")]
    assert calls > len(reported)
    assert (turn.usage.total_tokens, turn.usage.incomplete) == (490_040 + 1240 * (calls - 1), False)
    assert turn.usage.cost_usd_ticks == (10**8 * calls if both_models == "responses" else 0)
    first = earlier.usage
    assert (first.input_tokens, first.cache_read_input_tokens) == (1000, 200)
    assert (first.output_tokens, first.reasoning_tokens, first.total_tokens) == (40, 8, 1240)


def test_an_answer_that_broke_off_makes_the_usage_incomplete(real, model):
    model.script({"text": ["Hel"], "then": "cut"}, answer("Hello"))

    turn = succeeded(real.Run(prompt="Go", **CONFINED))

    assert (turn.result, turn.usage.total_tokens, turn.usage.incomplete) == ("Hello", 1240, True)


def test_what_a_command_spends_with_the_turns_token_counts_against_the_budget(real, model):
    command = (
        f"token={TOKEN}"
        + """
        for each in 1 2 3; do
            curl -so /dev/null -H "Authorization: Bearer $token" \\
                -d '{"model": "scripted", "messages": [{}]}' $GROK_MODELS_BASE_URL/chat/completions
        done
        sleep 100"""
    )
    model.script(shell(command), answer("ok"))

    turn = real.Run(prompt="Go", token_budget=4000, **CONFINED)

    assert (turn.stop_reason, turn.usage.total_tokens) == (api.STOP_REASON_OVER_BUDGET, 4 * 1240)
