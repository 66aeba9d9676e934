"""The system calls that a cell is refused, compiled to the classic BPF that bubblewrap loads.

The filter refuses what lets a process reshape its own walls, reach into another process, or open
the rarely needed parts of the kernel through which containers have been escaped. Calls newer than
this table do not exist for a cell.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Iterable
from typing import NamedTuple

from toolpen_sdk.errors import ExecutorError


class Numbers(NamedTuple):
    """One value for each supported machine. None where the machine has no such call."""

    x86_64: int | None
    aarch64: int | None


AUDIT_ARCHITECTURES = Numbers(0xC000003E, 0xC00000B7)
# futex_requeue, of Linux 6.7. The x32 calls of x86_64 have far higher numbers.
LAST_KNOWN_CALL = 456

REFUSED = {
    # Namespaces and mounts.
    "chroot": Numbers(161, 51),
    "fsconfig": Numbers(431, 431),
    "fsmount": Numbers(432, 432),
    "fsopen": Numbers(430, 430),
    "fspick": Numbers(433, 433),
    "mount": Numbers(165, 40),
    "mount_setattr": Numbers(442, 442),
    "move_mount": Numbers(429, 429),
    "name_to_handle_at": Numbers(303, 264),
    "open_by_handle_at": Numbers(304, 265),
    "open_tree": Numbers(428, 428),
    "pivot_root": Numbers(155, 41),
    "setns": Numbers(308, 268),
    "umount2": Numbers(166, 39),
    "unshare": Numbers(272, 97),
    # Other processes.
    "kcmp": Numbers(312, 272),
    "migrate_pages": Numbers(256, 238),
    "move_pages": Numbers(279, 239),
    "pidfd_getfd": Numbers(438, 438),
    "process_madvise": Numbers(440, 440),
    "process_vm_readv": Numbers(310, 270),
    "process_vm_writev": Numbers(311, 271),
    "ptrace": Numbers(101, 117),
    # Large or shared parts of the kernel.
    "add_key": Numbers(248, 217),
    "bpf": Numbers(321, 280),
    "fanotify_init": Numbers(300, 262),
    "io_uring_enter": Numbers(426, 426),
    "io_uring_register": Numbers(427, 427),
    "io_uring_setup": Numbers(425, 425),
    "keyctl": Numbers(250, 219),
    "modify_ldt": Numbers(154, None),
    "perf_event_open": Numbers(298, 241),
    "personality": Numbers(135, 92),
    "request_key": Numbers(249, 218),
    "syslog": Numbers(103, 116),
    "uselib": Numbers(134, None),
    "userfaultfd": Numbers(323, 282),
    "vmsplice": Numbers(278, 75),
    # Running the machine. These also need a capability, which no cell has.
    "acct": Numbers(163, 89),
    "clock_settime": Numbers(227, 112),
    "delete_module": Numbers(176, 106),
    "finit_module": Numbers(313, 273),
    "init_module": Numbers(175, 105),
    "ioperm": Numbers(173, None),
    "iopl": Numbers(172, None),
    "kexec_file_load": Numbers(320, 294),
    "kexec_load": Numbers(246, 104),
    "quotactl": Numbers(179, 60),
    "quotactl_fd": Numbers(443, 443),
    "reboot": Numbers(169, 142),
    "settimeofday": Numbers(164, 170),
    "swapoff": Numbers(168, 225),
    "swapon": Numbers(167, 224),
}

# A filter cannot follow the pointer to their arguments. Callers fall back on the older calls.
ABSENT = {"clone3": Numbers(435, 435), "openat2": Numbers(437, 437)}

# Memory that a cgroup counts and an rlimit does not.
UNCOUNTED_MEMORY = {
    "memfd_create": Numbers(319, 279),
    "memfd_secret": Numbers(447, 447),
    "msgget": Numbers(68, 186),
    "shmget": Numbers(29, 194),
}

# A setuid file left in a writable mount would hand the user's account to whoever runs it. Each call
# comes with the position of its `mode`.
SETTING_A_MODE = {
    "chmod": (Numbers(90, None), 1),
    "creat": (Numbers(85, None), 1),
    "fchmod": (Numbers(91, 52), 1),
    "fchmodat": (Numbers(268, 53), 2),
    "fchmodat2": (Numbers(452, 452), 2),
    "mknod": (Numbers(133, None), 1),
    "mknodat": (Numbers(259, 33), 2),
}
OPENING = {"open": (Numbers(2, None), 2), "openat": (Numbers(257, 56), 3)}

CLONE = Numbers(56, 220)
IOCTL = Numbers(16, 29)
SOCKET = Numbers(41, 198)
SOCKETPAIR = Numbers(53, 199)

_NEW_NAMESPACES = 0x7E020000
_SETUID = 0o4000
_CREATING = 0o20000100  # O_CREAT, O_TMPFILE
_TYPING_INTO_A_TERMINAL = (0x5412, 0x541C)  # TIOCSTI, TIOCLINUX
_FAMILIES = (1, 2, 10)  # AF_UNIX, AF_INET, AF_INET6. AF_VSOCK, for one, ignores network namespaces.
_NETLINK, _NETLINK_ROUTE = 16, 0  # getaddrinfo lists the interfaces with it.

_ALLOW, _KILL = 0x7FFF0000, 0x80000000
_EPERM, _ENOSYS, _EAFNOSUPPORT = (0x00050000 | code for code in (1, 38, 97))
_EQUAL, _ABOVE, _HAS_BITS = 0x15, 0x25, 0x45
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # Offsets in the kernel's `struct seccomp_data`.

_Code = list[tuple[int, int, int, int]]


@functools.cache
def compile_filter(machine: str, *, has_cgroup: bool) -> bytes:
    """Return the filter for a machine as `uname -m` names it."""
    if machine not in Numbers._fields:
        raise ExecutorError(
            "The sandbox executor has a system call filter for x86_64 and aarch64, not for "
            f"{machine}. Use the docker executor."
        )

    def on(calls: Iterable[Numbers], body: _Code) -> _Code:
        numbers = [getattr(call, machine) for call in calls]
        return [
            step for number in numbers if number is not None for step in _when(_EQUAL, number, body)
        ]

    code = [
        _load(_ARCHITECTURE),
        # Another instruction set, such as i386, numbers its calls differently.
        (_EQUAL, 1, 0, getattr(AUDIT_ARCHITECTURES, machine)),
        *_return(_KILL),
        _load(_NUMBER),
        *_when(_ABOVE, LAST_KNOWN_CALL, _return(_ENOSYS)),
        *on([IOCTL], _refuse_argument(1, _EQUAL, *_TYPING_INTO_A_TERMINAL)),
        *on([CLONE], _refuse_argument(0, _HAS_BITS, _NEW_NAMESPACES)),
        *on([SOCKET, SOCKETPAIR], _ordinary_sockets()),
    ]
    for call, position in SETTING_A_MODE.values():
        code += on([call], _refuse_argument(position, _HAS_BITS, _SETUID))
    for call, position in OPENING.values():
        # Unless the flags ask for a new file, the mode is whatever was left in the register.
        creating = _when(_HAS_BITS, _CREATING, _refuse_argument(position, _HAS_BITS, _SETUID))
        code += on([call], [_load_argument(position - 1), *creating, *_return(_ALLOW)])
    code += on(REFUSED.values(), _return(_EPERM))
    code += on(ABSENT.values(), _return(_ENOSYS))
    if not has_cgroup:
        code += on(UNCOUNTED_MEMORY.values(), _return(_ENOSYS))
    return b"".join(struct.pack("<HBBI", *step) for step in code + _return(_ALLOW))


def _ordinary_sockets() -> _Code:
    code = [_load_argument(0)]
    for family in _FAMILIES:
        code += _when(_EQUAL, family, _return(_ALLOW))
    code += _when(
        _EQUAL, _NETLINK, [_load_argument(2), *_when(_EQUAL, _NETLINK_ROUTE, _return(_ALLOW))]
    )
    return code + _return(_EAFNOSUPPORT)


def _refuse_argument(position: int, test: int, *values: int) -> _Code:
    refusals = [step for value in values for step in _when(test, value, _return(_EPERM))]
    return [_load_argument(position), *refusals, *_return(_ALLOW)]


def _when(test: int, value: int, body: _Code) -> _Code:
    return [(test, 0, len(body), value), *body]


def _load_argument(position: int) -> tuple[int, int, int, int]:
    """Load an argument's low half, which is all that the kernel reads of those tested here."""
    return _load(_ARGUMENTS + 8 * position)


def _load(offset: int) -> tuple[int, int, int, int]:
    return (0x20, 0, 0, offset)


def _return(verdict: int) -> _Code:
    return [(0x06, 0, 0, verdict)]
