"""Flags, and what stops the service from starting."""

import os
import subprocess

import pytest

from harness.agent import succeeded
from harness.paths import GROKD
from harness.service import refusal_to_start


def test_a_second_service_on_the_same_directory_is_refused_and_harms_nothing(service, root):
    assert str(service.data_dir) in refusal_to_start(root)
    succeeded(service.Run(prompt="end"))


def test_a_second_service_on_the_same_port_is_refused(launch, work):
    address = launch(listen="127.0.0.1:0").address
    assert f"cannot listen on {address}" in refusal_to_start(work, listen=address)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("listen", "50051"),
        ("listen", "127.0.0.1:99999"),
        ("tls_cert", "alone.pem"),
        ("tokens_file", "/no/such/file"),
        ("workspace_roots", "/no/such/directory"),
        ("max_live_turns", 0),
        ("retention", "soon"),
    ],
)
def test_a_bad_flag_is_named_before_anything_is_made(root, flag, value):
    assert f"--{flag}" in refusal_to_start(root, **{flag: value})
    assert not (root / "data").exists()


def test_a_flag_can_be_set_in_the_environment(launch, root):
    service = launch({"PATH": os.environ["PATH"], "HOME": str(root), "GROKD_MAX_LIVE_TURNS": "1"})
    assert [service.Start(prompt="sleep 300").started for _ in range(2)] == [True, False]


def test_a_tilde_in_a_path_is_the_home_directory(launch, root, work):
    token = "bot-0123456789abcdef"
    (root / "tokens").write_text(f"bot {token}")
    (root / "key").write_text("key")
    (root / "webhooks").touch()
    (root / "other").mkdir()
    service = launch(
        {"PATH": os.environ["PATH"], "HOME": str(root), "GROKD_API_KEY_FILE": "~/key"},
        data_dir="~/data",
        listen="127.0.0.1:0",
        tokens_file="~/tokens",
        webhooks_file="~/webhooks",
        workspace_roots=f"~/other, ~/{work.relative_to(root)}",
    )
    turn = service.over_tcp(token).Run(prompt="end", cwd=str(work))
    succeeded(turn)
    assert turn.caller == "token:bot" and (root / "data/token").exists()


def test_help_lists_the_services_flags_and_no_librarys():
    text = subprocess.run([GROKD, "--help"], capture_output=True, text=True).stdout
    assert "--data_dir" in text and "--flagfile" not in text
