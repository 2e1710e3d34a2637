"""usage: no_namespaces.py CALL,... PROGRAM [ARGUMENT...]

Runs a program under a seccomp filter that forbids what Docker's default one does, of all that a
sandbox could use, and the calls that are named.
"""

import ctypes
import errno
import os
import sys

ALLOW, ERRNO, MASKED_EQUAL = 0x7FFF0000, 0x00050000, 7
NAMESPACES = [0x20000, *(0x2000000 << bit for bit in range(6))]
FORBIDDEN = """unshare setns mount umount2 pivot_root chroot open_tree move_mount fsopen fsmount
mount_setattr pidfd_getfd kcmp process_madvise bpf io_uring_setup userfaultfd""".split()  # noqa: SIM905


class Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


def main(more: str, *command: str) -> None:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(ALLOW))

    def forbid(name: str, error: int, *comparisons: Comparison) -> None:
        call = library.seccomp_syscall_resolve_name(name.encode())
        array = (Comparison * len(comparisons))(*comparisons)
        assert library.seccomp_rule_add_array(context, ERRNO | error, call, len(array), array) == 0

    for name in FORBIDDEN + [name for name in more.split(",") if name]:
        forbid(name, errno.EPERM)
    for flag in NAMESPACES:
        forbid("clone", errno.EPERM, Comparison(0, MASKED_EQUAL, flag, flag))
    forbid("clone3", errno.ENOSYS)
    assert library.seccomp_load(context) == 0
    os.execvp(command[0], command)


main(*sys.argv[1:])
