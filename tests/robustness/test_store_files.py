"""Stores that must be refused, backups and retention."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial

import grpc
import pytest

from harness import api
from harness.client import error_info, is_expired, refused
from harness.service import eventually
from robustness.checker import check
from robustness.history import FEED
from robustness.load import SESSIONS, load
from robustness.recorder import Recorder
from robustness.scale import SEED

PAGE = 4096


def run_once(service, **flags):
    """Runs a grokd that should exit by itself. Returns its exit status and its error."""
    command = service.command(**flags)
    done = subprocess.run(command, env=service.environment, capture_output=True, timeout=60)
    return done.returncode, done.returncode and json.loads(done.stderr.splitlines()[-1])["error"]


def execute(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def overwrite(path, offset, size):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * size)


def ruin_table(path, name):
    [(page,)] = execute(path, f"SELECT rootpage FROM sqlite_schema WHERE name = '{name}'")
    overwrite(path, (page - 1) * PAGE, PAGE)


SPOILED = {
    "header": (lambda path: overwrite(path, 0, 100), "is damaged"),
    "table": (lambda path: ruin_table(path, "batches"), "is damaged"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[: 3 * PAGE]), "is damaged"),
    "newer": (lambda path: execute(path, "PRAGMA user_version = 999"), "newer version"),
    "foreign": (lambda path: execute(path, "PRAGMA application_id = 7"), "not a grokd database"),
}


@pytest.mark.parametrize(("spoil", "complaint"), SPOILED.values(), ids=SPOILED)
def test_a_store_that_cannot_be_used_is_refused_by_name_and_untouched(service, spoil, complaint):
    service.Run(prompt="say hi; end")
    service.stop()
    database = service.data_dir / "grokd.db"
    spoil(database)
    before = database.read_bytes()

    status, error = run_once(service)

    assert status == 1
    assert str(database) in error and complaint in error
    assert database.read_bytes() == before


def test_the_log_of_a_newer_store_that_crashed_is_untouched_too(service):
    service.Run(prompt="say hi; end")
    with closing(sqlite3.connect(service.data_dir / "grokd.db")) as newer:
        newer.execute("PRAGMA user_version = 999")
    service.kill()
    files = [service.data_dir / name for name in ("grokd.db", "grokd.db-wal")]
    before = [file.read_bytes() for file in files]

    assert "newer version" in run_once(service)[1]
    assert [file.read_bytes() for file in files] == before


def test_damage_in_a_store_too_large_to_check_is_reported_by_the_call_that_meets_it(service):
    service.Run(session_id="s", prompt="head -c 16M /dev/urandom | base64 -w 4000; end")
    service.stop()
    ruin_table(service.data_dir / "grokd.db", "batches")
    service.start()

    with refused(grpc.StatusCode.DATA_LOSS, "grokd.db", "is damaged"):
        service.events("s")
    assert service.Status(session_id="s").last_turn.state == api.TURN_STATE_SUCCEEDED


def test_a_backup_under_load_restores_all_that_was_acknowledged_before_it(launch, root):
    service = launch(max_live_turns=3)
    recorder = Recorder(service)
    backup = root / "backup.db"
    with load(recorder, SEED):
        recorder.await_acceptances(30)
        accepted, endings = list(recorder.history.accepted), list(recorder.history.endings)
        assert run_once(service, backup=backup) == (0, 0)
    assert check(recorder.finish()) == []
    assert backup.stat().st_mode & 0o777 == 0o600

    service.stop()
    for file in service.data_dir.glob("grokd.db*"):
        file.unlink()
    shutil.rmtree(service.data_dir / "relays")
    shutil.copy(backup, service.data_dir / "grokd.db")
    shutil.rmtree(recorder.directory)
    restored = Recorder(service)
    restored.history.excused = {api.STOP_REASON_INTERRUPTED}
    restored.history.scripts = recorder.history.scripts
    restored.history.completed = recorder.history.completed
    restored.history.accepted, restored.history.endings = accepted, endings
    service.start()

    assert check(restored.finish()) == []
    assert service.Run(session_id=SESSIONS[0], prompt="say again; end").result == "again"


def test_a_backup_overwrites_nothing_and_leaves_nothing_when_it_fails(service, root):
    (root / "taken").write_text("precious")

    assert "taken" in run_once(service, backup=root / "taken")[1]
    assert "nowhere" in run_once(service, backup=root / "copy", data_dir=root / "nowhere")[1]

    assert (root / "taken").read_text() == "precious"
    assert not (root / "copy").exists()


def turns_of(service, session_id):
    return [turn.turn for turn in service.ListTurns(session_id=session_id).turns]


def test_retention_is_opt_in_and_an_expired_cursor_says_so(service):
    request = {"session_id": "s", "request_id": "r", "prompt": "say old; end"}
    old = service.Run(**request)
    service.restart()
    assert turns_of(service, "s") == [1]

    service.flags["retention"] = "1s"
    service.restart()
    eventually(lambda: turns_of(service, "s") == [])

    for log, first_valid in (("s", old.end_cursor), (FEED, 2)):
        eventually(partial(is_expired, service, log, first_valid - 1))
        with pytest.raises(grpc.RpcError) as failure:
            service.events(log, until="UNTIL_NOW")
        info = error_info(failure.value)
        assert (info.reason, info.metadata["min_cursor"]) == ("CURSOR_EXPIRED", str(first_valid))
        assert service.events(log, after=first_valid, until="UNTIL_NOW") == []
    with refused(grpc.StatusCode.NOT_FOUND, "expired"):
        service.Wait(session_id="s", turn=1)
    again = service.Start(**request)
    assert (again.turn, again.cursor) == (2, old.end_cursor)


def test_retention_spares_live_and_queued_turns_however_old(launch, root):
    service = launch(retention="1s")
    service.Run(session_id="s", prompt="end")
    live = service.Start(session_id="s", prompt=f"say early; await {root}/go; end")
    service.Start(session_id="s", prompt="sleep 300", if_busy="IF_BUSY_QUEUE")
    service.await_event("s", "text_delta", after=live.cursor)
    service.Run(session_id="clock", prompt="end")

    eventually(lambda: turns_of(service, "clock") == [])

    assert turns_of(service, "s") == [2, 3]
    deltas = service.events("s", "text_delta", after=live.cursor, until="UNTIL_NOW")
    assert [delta.text for delta in deltas] == ["early"]


def test_a_queue_can_be_pruned_before_it_runs_by_starting_with_no_cli(service):
    service.Start(session_id="s", prompt="sleep 300")
    for word in ("unwanted", "wanted"):
        service.Start(session_id="s", prompt=f"say {word}; end", if_busy="IF_BUSY_QUEUE")
    cli, service.flags["grok"] = service.flags["grok"], "/nonexistent"
    service.restart()
    eventually(lambda: service.log("cannot_run_turns"))

    assert service.Stop(session_id="s", turn=2).turns == [2]

    service.flags["grok"] = cli
    service.restart()
    assert [delta.text for delta in service.events("s", "text_delta")] == ["wanted"]
