"""Runs guest.py under a kernel of its own, User-mode Linux, so that the machine needs no cgroup v2
and its own cgroups are not touched."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

from harness.paths import GROKD

# The guest sees the host's files read-only, with folders of its own for what it writes.
INIT = """#!/bin/bash
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run GROKD_BUILD='{build}'
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup; ln -s /proc/self/fd/0 /dev/stdin
'{python}' -m pytest -q --color=no --tb=short -p no:cacheprovider '{guest}'
echo "The guest's tests exited with $?."
echo o >/proc/sysrq-trigger; sleep 60
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="User-mode Linux needs x86")
def test_under_a_kernel_with_cgroup_v2(root):
    guest = Path(__file__).with_name("guest.py")
    (root / "init").write_text(INIT.format(build=GROKD.parent, python=sys.executable, guest=guest))
    (root / "init").chmod(0o755)
    boot = ["mem=1G", "rootfstype=hostfs", "ro", "quiet", "con=null", "con0=null,fd:1"]

    # It signals its whole process group when it halts.
    done = subprocess.run(
        ["setsid", "--wait", "linux.uml", *boot, f"uml_dir={root}", f"init={root}/init"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )

    assert "The guest's tests exited with 0." in done.stdout, done.stdout + done.stderr
