"""Makes the stores beside this file, with a build of grokd 0.1 (format 1, commit e3918d2):

    GROKD_BUILD=THAT_BUILD PYTHONPATH=tests build/tools/venv/bin/python tests/stores/format1/make.py

For each database there is a folder with the store as SQL, the other files of the data directory,
and what that build answered about them. tests/e2e/test_upgrade.py opens them with the current one.
"""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any

from google.protobuf import json_format

from harness import goals, schedules
from harness.model import Model, ModelServer, answer
from harness.paths import REAL_CLI
from harness.postgres import Postgres
from harness.service import Service, eventually

HERE = Path(__file__).parent
# The stores hold these paths.
ROOT = Path("/tmp/grokd-format1-maker")
WORK = Path("/tmp/grokd-format1")
DENY = ["Bash(rm *)"]


def fill(service: Service, model: Model) -> None:
    def run(session_id: str, **fields: Any) -> None:
        service.Run(prompt="Hello", session_id=session_id, cwd=str(WORK), **fields)

    run("limited", deny=["Bash(ls *)"], labels={"team": "a"})
    limits = {"max_steps": 7, "token_budget": 50_000, "timeout": "600s", "idle_timeout": "90s"}
    run("limited", deny=DENY, allow=["Bash(echo *)"], rules="Be brief", **limits)
    # Format 1 could not ask in a turn that had rules.
    run("asking", ask_approval=True)
    run("reader", access="ACCESS_READ_ONLY")

    task = {"prompt": "Tidy up", "cwd": str(WORK)}
    schedules.create(service, schedule_id="asks", options={"ask_approval": True}, **task)
    schedules.create(service, schedule_id="denies", options={"deny": DENY}, **task)
    service.Wait(session_id=service.RunSchedule(schedule_id="denies").run.session_id)

    service.StartJob(command="echo out; echo err >&2; exit 3", cwd=str(WORK), yield_after="60s")

    goals.script(model, goals.HANG)
    goals.set_goal(service, WORK, session_id="goal", options={"deny": DENY})
    eventually(lambda: goals.prompts(model, "Write a"))
    service.PauseGoal(session_id="goal")
    service.Stop(session_id="goal")

    # The first is interrupted when the service stops, and the second stays in the queue.
    model.script(goals.HANG, answer("ok"))
    service.Start(prompt="Never answered", session_id="queue", cwd=str(WORK))
    eventually(model.requests)
    service.Start(prompt="Waited long", session_id="queue", if_busy="IF_BUSY_QUEUE", deny=DENY)


def ask_about(service: Service) -> list[dict[str, Any]]:
    """Calls whose answers neither the stop nor the next start changes."""
    calls: list[tuple[str, dict[str, Any]]] = [
        ("ListSchedules", {}),
        ("ListScheduleRuns", {"schedule_id": "denies"}),
        ("GetGoal", {"session_id": "goal"}),
        ("ListJobs", {}),
    ]
    for session in service.ListSessions().sessions:
        if session.session_id != "queue":
            which = {"session_id": session.session_id}
            calls += [("Status", which), ("ListTurns", which), ("Events", which)]
    answers = []
    for method, request in calls:
        if method == "Events":
            said: Any = [json_format.MessageToDict(e) for e in service.events(**request)]
        else:
            said = json_format.MessageToDict(service.call(method, request))
        answers.append({"method": method, "request": request, "answer": said})
    return answers


def make(name: str, server: ModelServer, **flags: Any) -> Path:
    """Runs the service, and saves all but its store. Returns the folder for that."""
    shutil.rmtree(ROOT, ignore_errors=True)
    ROOT.mkdir()
    model = Model(server)
    service = Service(ROOT, model.environment(ROOT / "home"), grok=REAL_CLI, **flags).start()
    try:
        fill(service, model)
        answers = ask_about(service)
    finally:
        service.stop()
    folder = HERE / name
    shutil.rmtree(folder, ignore_errors=True)
    # Git cannot hold the pipe on which a running job is controlled.
    no_pipe = shutil.ignore_patterns("control")
    shutil.copytree(service.data_dir / "jobs", folder / "data/jobs", ignore=no_pipe)
    if (service.data_dir / "host_id").exists():
        shutil.copy(service.data_dir / "host_id", folder / "data")
    (folder / "answers.jsonl").write_text("".join(json.dumps(each) + "\n" for each in answers))
    return folder


def dump_sqlite(file: Path) -> str:
    with closing(sqlite3.connect(file)) as db:
        pragmas = [
            f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        assert pragmas[1].endswith(" 1;"), "GROKD_BUILD is not a build of format 1"
        return "\n".join([*pragmas, *db.iterdump(), ""])


def dump_postgres(url: str) -> str:
    """Without comments, psql's commands, or settings that only some versions have."""
    dump = subprocess.check_output(["pg_dump", "--no-owner", "--inserts", url], text=True)
    lines = (line for line in dump.splitlines() if not line.startswith(("--", "\\", "SET ")))
    return "".join(line + "\n" for line in lines if line)


def main() -> None:
    WORK.mkdir(exist_ok=True)
    with closing(ModelServer()) as server, Postgres() as postgres:
        folder = make("sqlite", server)
        (folder / "store.sql").write_text(dump_sqlite(ROOT / "data/grokd.db"))
        url = postgres.new_database()
        folder = make("postgres", server, database=url, host="one")
        (folder / "store.sql").write_text(dump_postgres(url))
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()
