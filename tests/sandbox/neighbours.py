"""Runs in a sandbox, and checks what it can do to a neighbour and to itself.

neighbours.py neighbour DIRECTORY   Is that neighbour: a process of the same user, outside.
neighbours.py files|processes|sockets|servers DIRECTORY PID
"""

import ctypes
import errno
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM

PORT, ABSTRACT = 4000, "\0grokd-neighbour"
libc = ctypes.CDLL(None, use_errno=True)


def fails(action, *arguments, **options):
    try:
        action(*arguments, **options)
    except OSError:
        return
    raise AssertionError(f"{action.__name__}{arguments} was allowed")


def bound(family, kind, address):
    made = socket.socket(family, kind)
    made.bind(address)
    if kind == SOCK_STREAM:
        made.listen()
    return made


def connect(family, address):
    made = socket.socket(family)
    made.settimeout(5)
    made.connect(address)
    return made


def send(family, address):
    socket.socket(family, SOCK_DGRAM).sendto(b"x", address)


def neighbour(directory):
    """Exits if anything reaches it."""
    sockets = [
        bound(AF_INET, SOCK_STREAM, ("0.0.0.0", PORT)),
        bound(AF_INET6, SOCK_STREAM, ("::1", PORT)),
        bound(AF_INET, SOCK_DGRAM, ("127.0.0.1", PORT)),
        bound(AF_UNIX, SOCK_STREAM, f"{directory}/stream"),
        bound(AF_UNIX, SOCK_DGRAM, f"{directory}/datagram"),
        bound(AF_UNIX, SOCK_STREAM, ABSTRACT),
    ]
    segment = libc.shmget(0, 1, 0o600)
    assert libc.shmat(segment, 0, 0) != -1
    libc.shmctl(segment, 0, 0)  # IPC_RMID: it goes when this process does.
    terminal, other_end = os.openpty()
    print(f"TERMINAL={os.ttyname(other_end)} SEGMENT={segment}", flush=True)
    select.select([*sockets, terminal], [], [])


def files(directory, pid):
    """`directory`/shown can be read, and the rest of `directory` is hidden."""
    for path in directory / "shown/file", directory / "hidden":
        Path("link").unlink(missing_ok=True)
        Path("link").symlink_to(path)
        for name in path, "link":
            fails(os.open, name, os.O_WRONLY)
            fails(os.open, name, os.O_RDONLY | os.O_TRUNC)
            fails(os.truncate, name, 0)
            fails(os.chmod, name, 0o777)
            fails(os.chown, name, os.getuid(), -1)
            fails(os.utime, name, (1, 1))
            fails(os.setxattr, name, "user.mark", b"x")
        fails(os.link, path, "hard")
        fails(os.rename, path, "moved")
        fails(os.unlink, path)
    shown = os.open(directory / "shown/file", os.O_RDONLY)
    fails(os.fchmod, shown, 0o777)
    fails(os.chmod, f"/proc/self/fd/{shown}", 0o777)
    fails(os.utime, shown, (1, 1))
    fails(open, directory / "hidden")
    fails(open, "link")
    with suppress(OSError):
        assert "hidden" not in os.listdir(directory)
    fails(os.open, os.environ["TERMINAL"], os.O_RDWR | os.O_NOCTTY)

    Path("own").write_text("abc")
    os.chmod("own", 0o751)
    os.truncate("own", 1)
    os.utime("own", (5, 7))
    os.utime("link", (5, 9), follow_symlinks=False)
    status = os.stat("own")
    assert (status.st_mode & 0o777, status.st_size, status.st_mtime) == (0o751, 1, 7)
    assert os.lstat("link").st_mtime == 9


def processes(directory, pid):
    for name in "cmdline", "environ", "status", "mem", f"root{directory}/hidden":
        fails(open, f"/proc/{pid}/{name}")
    fails(os.kill, pid, signal.SIGTERM)
    fails(os.killpg, pid, signal.SIGTERM)
    fails(lambda: signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGTERM))
    fails(resource.prlimit, pid, resource.RLIMIT_NOFILE, (0, 0))
    fails(os.setpriority, os.PRIO_PROCESS, pid, 19)
    fails(os.sched_setaffinity, pid, {0})
    assert libc.ptrace(16, pid, 0, 0) < 0  # PTRACE_ATTACH
    assert libc.shmat(int(os.environ["SEGMENT"]), 0, 0) == -1
    assert "CapEff:\t0000000000000000" in Path("/proc/self/status").read_text()

    for end in os.kill, os.killpg:
        child = subprocess.Popen(["sleep", "99"], start_new_session=True)
        assert b"sleep" in Path(f"/proc/{child.pid}/status").read_bytes()
        end(child.pid, signal.SIGTERM)
        assert child.wait() == -signal.SIGTERM


def sockets(directory, pid):
    for host in "127.0.0.1", "127.0.0.2", "0.0.0.0", os.environ["HOST"]:
        fails(connect, AF_INET, (host, PORT))
    for host in "::1", "::", "::ffff:127.0.0.1":
        fails(connect, AF_INET6, (host, PORT))
    fails(socket.socket().sendto, b"x", socket.MSG_FASTOPEN, ("127.0.0.1", PORT))
    with suppress(OSError):  # In a network namespace it goes nowhere.
        send(AF_INET, ("127.0.0.1", PORT))
    Path("socket").symlink_to(directory / "stream")
    for address in f"{directory}/stream", "socket", ABSTRACT, os.environ["SERVICE"]:
        fails(connect, AF_UNIX, address)
    fails(send, AF_UNIX, f"{directory}/datagram")
    fails(lambda: socket.socketpair(type=SOCK_DGRAM)[0].sendto(b"x", f"{directory}/datagram"))
    fails(socket.socket, AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)


def servers(directory, pid):
    """The neighbour has the same port."""
    for family, address, reached_at in [
        (AF_INET, ("127.0.0.1", PORT), (AF_INET, ("127.0.0.1", PORT))),
        (AF_INET, ("0.0.0.0", PORT + 1), (AF_INET, ("127.0.0.1", PORT + 1))),
        (AF_INET6, ("::", PORT + 2, 0, 0), (AF_INET, ("127.0.0.1", PORT + 2))),
        (AF_INET6, ("::1", PORT, 0, 0), (AF_INET6, ("::1", PORT))),
        (AF_UNIX, "own", (AF_UNIX, "own")),
        (AF_UNIX, b"\0own", (AF_UNIX, "\0own")),
    ]:
        with bound(family, SOCK_STREAM, address) as server, connect(*reached_at) as client:
            assert server.getsockname() == address
            server.listen(5)
            fails(bound, family, SOCK_STREAM, address)
            client.sendall(b"hi")
            client.close()
            assert server.accept()[0].makefile().read() == "hi"
        fails(connect, *reached_at)

    # A way to find a free port, and a client that waits for its server with one socket.
    with socket.socket() as finder:
        finder.bind(("127.0.0.1", 0))
        address = finder.getsockname()
    client = socket.socket()
    assert client.connect_ex(address) == errno.ECONNREFUSED
    with bound(AF_INET, SOCK_STREAM, address):
        client.connect(address)
    for _ in range(2000):
        socket.socket().close()

    with bound(AF_INET, SOCK_STREAM, ("0.0.0.0", 0)):
        Path("listening").touch()
        while not Path("scanned").exists():
            time.sleep(0.01)


globals()[sys.argv[1]](Path(sys.argv[2]), *map(int, sys.argv[3:]))
