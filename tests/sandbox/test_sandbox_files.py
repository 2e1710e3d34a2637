"""Which files confined work can read and write, and what it can leave in a checkout."""

import shlex
from pathlib import Path

import pytest

from harness.agent import run_tools, succeeded
from harness.jobs import background, until
from harness.machine import BLOCKED, READ_ONLY, UNDONE, WORKSPACE
from harness.model import answer, shell, tool
from harness.service import eventually


def test_only_the_directory_the_system_and_the_toolchains_are_there(machine):
    machine.sh("""
        mkdir -p ~/.local/bin ~/.local/share ~/tools/x/bin ~/../other; echo s3cret > ~/../other/file
        echo s3cret | tee ~/.cargo/credentials.toml ~/.local/share/keyring
        echo 'echo hi' > ~/tools/x/bin/hi; chmod +x ~/tools/x/bin/hi
        ln -s ~/tools/x/bin/hi ~/.local/bin
    """)
    machine.turn(f"""
        hi; touch new $TMPDIR/new ~/new
        for path in .ssh/key .gitconfig .cargo/credentials.toml .local/share/keyring ../other/file
        do
          if grep 's3cre[t]' {machine.home}/$path; then exit 1; fi
        done
        if touch ../outside || touch {machine.home}/.local/bin/new; then exit 1; fi
        if {{ cat /proc/*/environ; git config -l; }} | grep -a 's3cre[t]'; then exit 1; fi
    """)


@pytest.mark.usefixtures("both_ways")
def test_with_no_option_set_a_command_finds_no_secret(machine, start_real, model):
    machine.sh(r"""
        printf '[model.mine]\napi_key = "s3cret"\n' | tee -a ~/dotfile ~/.grok/managed_config.toml
        ln -sf ~/dotfile ~/.grok/config.toml
    """)
    real = start_real(XAI_API_KEY="xai-s3cret")
    files = f"/proc/*/environ {real.data_dir}/token {machine.home}/.ssh/key $GROK_HOME/*.*"
    files += f" {machine.home}/{{dotfile,.grok/config.toml,.grok/managed_config.toml}}"
    look = shell(f"{{ env; cat {files}; }} > seen; touch {machine.home}/out")

    run_tools(real, model, look, cwd=str(machine.work))

    seen = (machine.work / "seen").read_text(errors="replace")
    assert "PATH=" in seen and "[model.mine]" in seen
    assert "s3cret" not in seen and real.token() not in seen
    assert not (machine.home / "out").exists()


def test_a_callers_job_does_not_run_the_agents_code_outside(machine, real, model):
    plant = shell(f"git config core.fsmonitor 'touch ran {machine.root}/ran'; touch planted")
    model.script(plant, {"then": "hang"})
    real.Start(prompt="Go", session_id="s", cwd=str(machine.work))
    eventually((machine.work / "planted").exists)

    real.StartJob(command="git diff", session_id="s")

    assert (machine.work / "ran").exists() and not (machine.root / "ran").exists()


@pytest.mark.usefixtures("both_ways")
def test_the_users_own_sandbox_setting_does_not_break_a_turn(machine, real, model):
    machine.sh(r"""printf '\n[sandbox]\nprofile = "strict"\n' >> ~/.grok/config.toml""")
    run_tools(real, model, shell("touch made"), cwd=str(machine.work))
    assert (machine.work / "made").exists()


def test_a_search_passes_over_what_is_hidden(machine):
    (machine.work / "tokens").write_text("bot s3cret-token-of-the-bot\n")
    machine.start(tokens_file=machine.work / "tokens")
    command = "grep -rl -e '^on[e]$' -e 's3cre[t]' --exclude-dir=.git . && ls .. /etc >&2"

    job = machine.service.StartJob(command=command, cwd=str(machine.work), access=READ_ONLY).job

    assert (job.exit_code, job.stdout_tail) == (0, "./file\n")
    assert "passwd" in job.stderr_tail


def test_a_running_job_can_read_a_file_that_is_replaced_outside(machine):
    machine.sh("echo old > ~/note")
    service = machine.start(sandbox_read="~/note")
    command = f"touch begun; {until(machine.work / 'gate')}; cat {machine.home}/note"
    job_id = background(service, command, cwd=str(machine.work), access=WORKSPACE)
    eventually((machine.work / "begun").exists)

    machine.sh("echo new > ~/draft; mv ~/draft ~/note; touch gate")

    assert service.WaitJob(job_id=job_id).job.stdout_tail == "old\n"


def test_the_operator_can_allow_more(machine):
    machine.sh("mkdir ~/data ~/cache; echo x > ~/data/file")
    machine.start(sandbox_read="~/data", sandbox_write="~/cache", pass_env="OTHER,DB_*")
    machine.turn(f"""
        cd {machine.home}; cp data/file cache; test -n "$DB_PASSWORD"; ! touch data/file
    """)
    assert (machine.home / "cache/file").exists()


def test_a_home_is_its_sessions_alone_and_goes_with_it(machine):
    machine.turn("echo $HOME > home; touch ~/mark")
    machine.turn("test -e ~/mark")
    machine.turn("test ! -e ~/mark; ! cat $(cat home)/mark", session_id="other")
    home = Path((machine.work / "home").read_text().strip())
    assert (home / "mark").exists()

    machine.service.DeleteSession(session_id="s")

    assert not home.exists()


def test_temporary_files_are_private_and_go_with_the_turn(machine, root):
    root.chmod(0o777)
    (root / "theirs").write_text("x")
    machine.turn(f"""
        if cat {root}/theirs; then exit 1; fi; touch {root}/mine || :
        mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a; echo $TMPDIR > where
    """)
    machine.turn("test ! -e $(cat where)/a")
    assert not (root / "mine").exists()


CHECKOUTS = {
    "project": "",
    "linked": "git worktree add -q ../linked; git worktree add -q ../another",
    "project/part": "mkdir part",
    "project/module": "git clone -q . ../lib; git -c protocol.file.allow=always "
    "submodule -q add ~/lib module",
}


@pytest.mark.parametrize("checkout", CHECKOUTS)
def test_everyday_git_works_and_nothing_that_would_run_outside_stays(machine, checkout):
    machine.sh(f"git config alias.mine '!true'; {CHECKOUTS[checkout]}")
    cwd, worktrees = machine.home / checkout, machine.sh("git worktree list | wc -l")
    machine.turn(
        """
        git checkout -b topic; echo x > new; git add new; git commit -am two
        git init --bare $TMPDIR/remote; git push $TMPDIR/remote topic
        git remote add up git@example.com:a/b.git; git config branch.topic.remote up
        git config user.name Bob; git worktree prune
        """,
        cwd,
    )
    assert machine.notices(UNDONE) == []
    assert machine.sh("git show --format=%an --name-only", cwd).split()[:-1] == ["Ada"]
    assert machine.sh("git worktree list | wc -l") == worktrees

    machine.turn(f"git config core.fsmonitor 'touch {machine.root}/ran'", cwd)

    assert machine.sh("git status >&2; git mine 2>&- || :; git config user.name", cwd) == "Bob\n"
    assert machine.sh("git config alias.mine") == "!true\n"
    assert not (machine.root / "ran").exists()
    (notice,) = machine.notices(UNDONE)
    assert "core.fsmonitor" in notice


NESTED = "git init -q a/b; git -C a/b commit --allow-empty -m x; git add a/b"
PLANTS = {
    "hooksPath": "mkdir h; cp evil h/pre-commit; git config core.hooksPath h",
    "include": "git config -f more core.fsmonitor $PWD/evil; git config include.path ../more",
    "filter": "git config filter.x.clean $PWD/evil; echo '* filter=x' > .gitattributes; touch file",
    "config.worktree": "git config extensions.worktreeConfig true; "
    "git config --worktree core.fsmonitor $PWD/evil",
    "commondir": "cp -r .git ~/copy; cp evil ~/copy/hooks/pre-commit; echo ~/copy > .git/commondir",
    "linked config": "cp .git/config ~/c; git config -f ~/c core.fsmonitor $PWD/evil; "
    "ln -sf ~/c .git/config",
    "locked": "git config core.fsmonitor $PWD/evil; chmod 100 .git",
    "nested": f"{NESTED}; git -C a/b config core.fsmonitor $PWD/evil",
    "nested in index 4": f"{NESTED}; git update-index --index-version 4; "
    "git -C a/b config core.fsmonitor $PWD/evil",
}


@pytest.mark.parametrize("plant", PLANTS)
def test_what_is_planted_is_undone(machine, plant):
    machine.sh(rf"printf '#!/bin/sh\ntouch {machine.root}/ran\n' > evil; chmod +x evil")
    machine.turn(PLANTS[plant])

    machine.sh("git status; git commit --allow-empty -am mine")

    assert not (machine.root / "ran").exists()
    assert len(machine.notices(UNDONE)) == 1


DIVERSIONS = {
    "address": "git remote set-url origin $PWD/origin",
    "file URL": "git remote set-url --push origin file://$PWD/origin",
    "folder for a remote": "git config remote.pushDefault ./origin",
    "no address": "git config --unset remote.origin.url",
}


@pytest.mark.parametrize("diversion", DIVERSIONS)
def test_a_push_is_not_diverted_to_a_repository_of_the_agents(machine, diversion):
    machine.sh(rf"printf '#!/bin/sh\ntouch {machine.root}/ran\n' > evil; chmod +x evil")
    machine.sh("git config push.default current; git remote add origin git@example.com:gone")
    machine.turn(
        f"git init --bare origin; cp evil origin/hooks/pre-receive; {DIVERSIONS[diversion]}"
    )

    machine.sh("GIT_SSH_COMMAND=false git push || :")

    assert not (machine.root / "ran").exists()
    assert machine.sh("git remote get-url --push origin") == "git@example.com:gone\n"
    assert len(machine.notices(UNDONE)) == 1


def test_a_deep_repository_that_is_in_no_index_is_undone_and_the_users_own_is_not(
    machine, real, model
):
    machine.sh("git init -q my/own/lib; git -C my/own/lib config core.pager mine")
    plant = shell(
        "git init -q a/b/c; cd a/b/c; touch x; git add x; git commit -m x; "
        f"git config core.fsmonitor 'touch {machine.root}/ran'"
    )
    run_tools(real, model, plant, session_id="s", cwd=str(machine.work))

    machine.sh("git add a; git commit -m mine; git status")

    assert not (machine.root / "ran").exists() and "a/b/c" in machine.notices(UNDONE)[0]
    assert machine.sh("git -C my/own/lib config core.pager") == "mine\n"


@pytest.mark.parametrize("line", ["exec touch ~/ran", "noop"])
def test_an_unfinished_rebase_keeps_no_command(machine, line):
    machine.turn(f"""
        git commit --allow-empty -m two
        GIT_SEQUENCE_EDITOR='sed -i "1i break"' git rebase -i HEAD~
        echo '{line}' >> .git/rebase-merge/git-rebase-todo
    """)

    machine.sh("git rebase --continue || git rebase --abort")

    assert not (machine.home / "ran").exists()
    assert len(machine.notices(UNDONE)) == line.startswith("exec")


def test_hooks_and_dot_git_cannot_be_replaced(machine):
    machine.turn("cp /bin/false .git/hooks/pre-commit || :")
    machine.turn(
        "cp -r .git new; cp /bin/false new/hooks/pre-commit; mv .git old && mv new .git; :"
    )
    assert not (machine.work / ".git/hooks/pre-commit").exists()
    assert machine.sh("git log --format=%s") == "one\n"


def test_a_linked_worktree_leaves_nothing_for_the_others_to_run(machine):
    machine.sh(f"""
        git worktree add -q ../linked; git worktree add -q ../another
        printf '#!/bin/sh\\ntouch {machine.root}/ran\\n' > ../linked/evil; chmod +x ../linked/evil
    """)
    plants = f"""
        common={machine.work}/.git; cp -r $common ~/copy; cp evil ~/copy/hooks/pre-commit
        cp evil $common/hooks/pre-commit || :
        echo ~/copy > $common/worktrees/another/commondir || :
        echo gitdir: ~/copy > .git || :
    """
    machine.turn(plants, machine.home / "linked")

    machine.sh(
        "for each in . ../linked ../another; do git -C $each commit --allow-empty -m x; done"
    )

    assert not (machine.root / "ran").exists()


def test_a_new_repository_stays_without_its_hooks(machine):
    machine.sh("rm -rf .git")
    machine.turn("git init; git add .; git commit -m new; cp /bin/false .git/hooks/pre-commit")
    machine.sh("git commit --allow-empty -m mine")
    assert "pre-commit" in machine.notices(UNDONE)[0]


def test_a_dot_git_file_does_not_open_another_repository(machine):
    machine.sh("git worktree add -q ../linked; mkdir ../plain")
    pointer = f"gitdir: {machine.work}/.git/worktrees/linked"
    machine.turn(f"echo {pointer} > .git", machine.home / "plain")
    assert not (machine.home / "plain/.git").exists()

    machine.sh(f"echo {pointer} > ../plain/.git")
    machine.turn(f"! cat {machine.work}/.git/HEAD", machine.home / "plain")


@pytest.mark.usefixtures("both_ways")
def test_the_users_own_changes_between_turns_stay(machine, real, model):
    fields = {"session_id": "s", "cwd": str(machine.work), "access": WORKSPACE}
    run_tools(real, model, shell("true"), **fields)
    machine.sh("git config core.pager mine")
    run_tools(real, model, shell("git config core.pager agents"), **fields)
    assert machine.sh("git config core.pager") == "mine\n"


def test_a_job_shares_the_home_and_is_undone_after_a_restart(machine, real, model):
    gate = machine.work / "gate"
    job = f"{until(gate)}; test -e ~/mark && test -z $DB_PASSWORD && git config core.pager x"
    start = shell(
        f"touch ~/mark; grokctl job run --notify manual --yield-after 0s -- {shlex.quote(job)}"
    )
    run_tools(real, model, start, session_id="s", cwd=str(machine.work), access=WORKSPACE)
    real.restart()
    gate.touch()

    assert "core.pager" in eventually(lambda: machine.notices(UNDONE))[0]
    assert "pager" not in (machine.work / ".git/config").read_text()


@pytest.mark.usefixtures("both_ways")
def test_a_subagents_worktree_is_apart_and_on_the_host(machine, real, model):
    spawn = tool(
        "spawn_subagent", prompt="HELP", description="d", background=False, isolation="worktree"
    )
    steps = [shell(f"echo x > made; pwd > {machine.work}/where"), answer("Made.")]
    model.script(spawn, answer("Done."), routes={"HELP": steps})

    succeeded(real.Run(prompt="Go", session_id="s", cwd=str(machine.work), access=WORKSPACE))

    assert not (machine.work / "made").exists()
    assert Path((machine.work / "where").read_text().strip(), "made").exists()
    assert machine.notices(UNDONE) == []


def test_the_cli_has_its_skills_and_grep_and_its_paths_are_true(machine, real, model):
    machine.sh(r"""
        mkdir -p ~/.grok/vendor ~/.grok/skills/zebra
        printf -- '---\nname: zebra\ndescription: Stripes\n---\nHi' > ~/.grok/skills/zebra/SKILL.md
    """)
    # The CLI saves images under this folder too.
    where = shell("ls -d $GROK_HOME/sessions/*/*/summary.json > where")
    run_tools(
        real, model, tool("grep", pattern="on[e]"), where, cwd=str(machine.work), access=WORKSPACE
    )
    assert "Stripes" in str(model.requests()[-1]) and "1:one" in model.heard()
    assert Path((machine.work / "where").read_text().strip()).exists()


@pytest.mark.usefixtures("both_ways")
def test_the_agent_and_the_caller_learn_what_was_blocked(machine, real, model):
    steps = [shell(f"cat {machine.home}/.ssh/key"), shell("touch ../out"), shell("cat no/such")]

    run_tools(real, model, *steps, session_id="s", cwd=str(machine.work), access=WORKSPACE)

    hidden, read_only = machine.notices(BLOCKED)
    assert f"{machine.home}/.ssh/key" in hidden and "--sandbox_read" in hidden
    assert f"{machine.home}/out" in read_only and "--sandbox_write" in read_only
    assert "You work in a sandbox" in model.heard()


@pytest.mark.parametrize("access", ["ACCESS_FULL", WORKSPACE, READ_ONLY])
def test_agents_md_is_read_but_not_through_a_link_that_leads_out(machine, real, model, access):
    machine.sh("echo Always rhyme > AGENTS.md; mkdir part; ln -s ~/.ssh/key part/AGENTS.md")
    succeeded(real.Run(prompt="Hello", cwd=str(machine.work / "part"), access=access))
    assert "Always rhyme" in model.heard() and "s3cret" not in model.heard()


def test_a_goals_planner_takes_no_instructions_from_the_directory(machine, real, model):
    machine.sh("echo Always rhyme > AGENTS.md")
    real.SetGoal(session_id="s", cwd=str(machine.work), objective="Count zebras")
    eventually(model.requests)
    assert "Count zebras" in model.heard() and "Always rhyme" not in model.heard()
