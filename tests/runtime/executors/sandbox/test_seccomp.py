"""Each machine's filter is run in a small interpreter, and this one's in the kernel too."""

import ctypes.util
import errno
import os
import struct

import pytest

from tests.support.needs import missing, need_bubblewrap
from toolpen import open_executor
from toolpen_runtime.executors.sandbox import seccomp
from toolpen_sdk.errors import ExecutorError

MACHINES = seccomp.Numbers._fields
CALLS = {
    **seccomp.REFUSED,
    **seccomp.ABSENT,
    **seccomp.UNCOUNTED_MEMORY,
    **{name: call for name, (call, _) in (seccomp.SETTING_A_MODE | seccomp.OPENING).items()},
    "clone": seccomp.CLONE,
    "ioctl": seccomp.IOCTL,
    "socket": seccomp.SOCKET,
    "socketpair": seccomp.SOCKETPAIR,
}


def verdict(machine, number, *arguments, architecture=None, has_cgroup=True):
    program = list(
        struct.iter_unpack("<HBBI", seccomp.compile_filter(machine, has_cgroup=has_cgroup))
    )
    architecture = architecture or getattr(seccomp.AUDIT_ARCHITECTURES, machine)
    data = struct.pack("<IIQ6Q", number, architecture, 0, *(*arguments, 0, 0, 0, 0, 0, 0)[:6])
    position = value = 0
    while True:
        operation, if_true, if_false, constant = program[position]
        position += 1
        if operation == 0x06:
            return {0x7FFF0000: "allow", 0x80000000: "kill"}.get(constant) or errno.errorcode[
                constant & 0xFFFF
            ]
        if operation == 0x20:
            [value] = struct.unpack_from("<I", data, constant)
        else:
            holds = {0x15: value == constant, 0x25: value > constant, 0x45: value & constant}[
                operation
            ]
            position += if_true if holds else if_false


@pytest.mark.parametrize("machine", MACHINES)
def test_the_numbers_are_those_that_libseccomp_knows(machine):
    library = ctypes.CDLL(
        ctypes.util.find_library("seccomp") or missing("libseccomp was not found")
    )
    architecture = ctypes.c_uint32(getattr(seccomp.AUDIT_ARCHITECTURES, machine))
    for name, call in CALLS.items():
        number = library.seccomp_syscall_resolve_name_arch(architecture, name.encode())
        if number != -1:  # The call is newer than the library.
            assert getattr(call, machine) == (number if number >= 0 else None), name


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(
    ("call", "arguments", "expected"),
    [
        ("ptrace", (), "EPERM"),
        ("io_uring_setup", (), "EPERM"),
        ("swapon", (), "EPERM"),
        ("clone3", (), "ENOSYS"),
        ("clone", (0x3D0F00,), "allow"),
        ("clone", (0x10000011,), "EPERM"),
        ("ioctl", (0, 0x541B), "allow"),
        ("ioctl", (0, 1 << 32 | 0x5412), "EPERM"),
        ("socket", (2, 1), "allow"),
        ("socket", (16, 3, 0), "allow"),
        ("socket", (16, 3, 12), "EAFNOSUPPORT"),
        ("socket", (40, 1), "EAFNOSUPPORT"),
        ("fchmod", (3, 0o755), "allow"),
        ("fchmod", (3, 0o4755), "EPERM"),
        ("openat", (0, 0, 0o101, 0o4755), "EPERM"),
        ("openat", (0, 0, 0, 0o7777), "allow"),
        ("memfd_create", (), "allow"),
    ],
)
def test_a_call_gets_its_verdict(machine, call, arguments, expected):
    assert verdict(machine, getattr(CALLS[call], machine), *arguments) == expected


@pytest.mark.parametrize("machine", MACHINES)
def test_calls_of_another_instruction_set_or_a_later_kernel_do_not_pass(machine):
    assert verdict(machine, 1, architecture=0x40000003) == "kill"
    assert verdict(machine, 0x40000000 | 101) == verdict(machine, 467) == "ENOSYS"


@pytest.mark.parametrize("machine", MACHINES)
def test_memory_that_no_rlimit_counts_is_refused_when_there_is_no_cgroup(machine):
    assert verdict(machine, getattr(CALLS["memfd_create"], machine), has_cgroup=False) == "ENOSYS"


def test_another_machine_is_refused_rather_than_left_unfiltered():
    with pytest.raises(ExecutorError, match="not for riscv64"):
        seccomp.compile_filter("riscv64", has_cgroup=True)


@pytest.mark.slow
def test_the_kernel_refuses_harmless_uses_of_the_calls_and_lets_threads_and_children_start():
    need_bubblewrap()
    personality = getattr(CALLS["personality"], os.uname().machine)
    code = f"""
import ctypes, os, subprocess, sys, threading
libc = ctypes.CDLL(None, use_errno=True)
found = [(libc.unshare(0), ctypes.get_errno())]
found.append((libc.syscall({personality}, -1), ctypes.get_errno()))
open("mine", "w").close()
found.append((libc.chmod(b"mine", 0o4700), ctypes.get_errno()))
printed = subprocess.check_output([sys.executable, "-c", "print(1)"])
thread = threading.Thread(target=found.append, args=(printed,))
thread.start(), thread.join()
found
"""
    with open_executor(
        "sandbox", additional_authorized_imports=["ctypes", "os", "subprocess", "sys", "threading"]
    ) as cell:
        result = cell.run(code)
    assert (result.error, result.output) == (None, [(-1, errno.EPERM)] * 3 + [b"1\n"])
