"""What DeleteSession removes of the real CLI's files, and what it leaves."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness.agent import succeeded
from harness.model import answer, tool
from harness.service import eventually

pytestmark = [pytest.mark.usefixtures("both_ways"), pytest.mark.full_access]

FULL, CONFINED = "ACCESS_FULL", "ACCESS_WORKSPACE"


@pytest.fixture
def home(root):
    return root / "home/.grok"


def files_that_hold(directory, text):
    return [f for f in directory.rglob("*") if f.is_file() and text.encode() in f.read_bytes()]


def transcripts(home):
    return {summary.parent.name for summary in home.rglob("summary.json")}


def leftovers(home):
    return [f for f in [*home.glob("sessions/*"), *home.glob("grokd/*")] if f.is_dir()]


def delegate(model, step=None, **arguments):
    spawn = tool(
        "spawn_subagent", prompt="SURVEY aardvark", description="d", background=False, **arguments
    )
    model.script(spawn, answer("Done."), routes={"SURVEY": [step or answer("An aardvark.")]})


@pytest.mark.parametrize("access", [FULL, CONFINED])
def test_the_transcript_goes_and_the_callers_directory_stays(real, home, work, access):
    (work / "mine").touch()
    real.Run(prompt="Keep zebra", session_id="kept", cwd=str(work))
    for each in (FULL, access):
        real.Run(prompt="Forget aardvark", session_id="s", cwd=str(work), access=each)
    assert files_that_hold(home, "aardvark")

    real.DeleteSession(session_id="s")

    assert files_that_hold(home, "aardvark") == []
    assert files_that_hold(home, "zebra") and (work / "mine").exists()


def test_the_search_index_loses_the_text_and_still_finds_other_sessions(real, home):
    def search(word):
        with closing(sqlite3.connect(home / "sessions/session_search.sqlite")) as index:
            check = "INSERT INTO session_docs_fts (session_docs_fts, rank) VALUES (?, 1)"
            index.execute(check, ["integrity-check"])
            return index.execute("SELECT rowid FROM session_docs_fts(?)", [word]).fetchall()

    real.Run(prompt="Forget aardvark " * 2000, session_id="s")
    real.Run(prompt="Keep zebra", session_id="kept")
    # The CLI indexes in the background, and may leave a conversation to its next start.
    eventually(lambda: (search("aardvark") and search("zebra")) or not real.Run(prompt="Index"))

    real.DeleteSession(session_id="s")

    assert files_that_hold(home, "ardvark") == []
    assert search("zebra") and not real.log("search_index_not_erased")


def test_a_damaged_search_index_does_not_prevent_deletion(real, home):
    real.Run(prompt="Hello", session_id="s", access=CONFINED)
    real.flags["grok"] = "/bin/false"  # The CLI would replace the file.
    real.restart()
    (home / "sessions").mkdir(exist_ok=True)
    (home / "sessions/session_search.sqlite").write_text("not a database" * 100)

    real.DeleteSession(session_id="s")

    assert real.log("search_index_not_erased")


@pytest.mark.parametrize("accesses", [(FULL, CONFINED), (CONFINED, FULL)], ids="-".join)
@pytest.mark.parametrize("arguments", [{}, {"isolation": "worktree"}], ids=len)
def test_subagents_and_empty_folders_go(real, model, home, work, accesses, arguments):
    commit = "git init -q && git -c user.name=a -c user.email=a@b commit -qm a --allow-empty"
    subprocess.run(commit, shell=True, cwd=work, check=True)
    for access in accesses:
        delegate(model, **arguments)
        succeeded(real.Run(prompt="Delegate", session_id="s", cwd=str(work), access=access))
    ids = transcripts(home)
    assert len(ids) == 3

    real.DeleteSession(session_id="s")

    assert files_that_hold(home, "aardvark") == [] and leftovers(home) == []
    assert not any(Path("/tmp/sessions", each).exists() for each in ids)


def test_a_subagent_that_was_stopped_goes(real, model, home):
    delegate(model, {"then": "hang"})
    real.Start(prompt="Delegate", session_id="s")
    eventually(lambda: len(transcripts(home)) == 2 and "SURVEY" in model.heard())
    real.Stop(session_id="s")

    real.DeleteSession(session_id="s")

    assert files_that_hold(home, "aardvark") == [] and leftovers(home) == []


def test_a_fork_does_not_take_its_sources_subagents_with_it(real, model, home):
    delegate(model)
    real.Run(prompt="Delegate", session_id="s")
    before = transcripts(home)
    real.ForkSession(session_id="s", new_session_id="fork")

    real.DeleteSession(session_id="fork")

    assert transcripts(home) == before


def test_another_session_stays_though_it_is_listed_as_a_subagent(real, home):
    kept = real.Run(prompt="Keep zebra").grok_thread_id
    thread = real.Run(prompt="Hello", session_id="s", access=CONFINED).grok_thread_id
    (next(home.glob(f"grokd/*/*/{thread}")) / "subagents" / kept).mkdir(parents=True)

    real.DeleteSession(session_id="s")

    assert transcripts(home) == {kept}


@pytest.mark.parametrize("name", ["short", "/".join(["long" * 50] * 4)], ids=len)
@pytest.mark.parametrize("access", [FULL, CONFINED])
def test_a_transcript_with_no_summary_goes(real, home, work, name, access):
    (work / name).mkdir(parents=True)
    for each in (FULL, access):
        real.Run(prompt="Forget aardvark", session_id="s", cwd=str(work / name), access=each)
    real.restart()
    next(home.rglob("summary.json")).unlink()

    real.DeleteSession(session_id="s")

    assert files_that_hold(home, "aardvark") == [] and leftovers(home) == []
