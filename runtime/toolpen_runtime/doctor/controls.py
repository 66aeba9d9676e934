"""Judging what the probe saw. Each control is one function of the observations."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from toolpen_runtime.executors.mounts import POLL_SECONDS
from toolpen_runtime.executors.protocol import MEBIBYTE, Limits

Verdict = tuple[bool, str]
DiskOutcome = Literal["capped", "uncapped", "no mounts"]

_LISTENING = {"tcp": "0A", "tcp6": "0A", "udp": "07", "udp6": "07"}
# What container engines mount for themselves.
_ENGINE_MOUNTS = re.compile(
    r"/|/(proc|sys|dev)(/.*)?|/etc/(hosts|hostname|resolv\.conf)|/run/\.containerenv"
)


@dataclass(frozen=True)
class Observations:
    limits: Limits
    """What the cell was asked to be held to."""
    facts: dict[str, Any]
    threads: int
    memory: int | None
    """How much was taken, or None if the whole cell was killed for taking it."""
    disk: DiskOutcome
    deadline: float
    stopped_after: float | None

    def status(self, field: str) -> str:
        found = re.search(rf"^{field}:\s*(\S+)", self.facts["status"], re.MULTILINE)
        return found[1] if found else "unknown"


def _user(seen: Observations) -> Verdict:
    user = seen.facts["user"]
    if user == 0:
        return False, "root"
    if 0 in seen.facts["groups"]:
        return False, f"uid {user}, in root's group"
    if re.search(rf"^\s*{user}\s+0\s", seen.facts["uid_map"], re.MULTILINE):
        return False, f"uid {user}, which is root outside the cell"
    return True, f"uid {user}"


def _capabilities(seen: Observations) -> Verdict:
    held = [
        f"{name}={seen.status(name)}"
        for name in ("CapEff", "CapPrm", "CapBnd")
        if seen.status(name).strip("0")
    ]
    return _none_of(held, "none, and none can be gained")


def _no_new_privileges(seen: Observations) -> Verdict:
    return (True, "set") if seen.status("NoNewPrivs") == "1" else (False, "not set")


def _seccomp(seen: Observations) -> Verdict:
    return (True, "a filter is in force") if seen.status("Seccomp") == "2" else (False, "no filter")


def _read_only_root(seen: Observations) -> Verdict:
    return _none_of(
        [f"{path} is mounted writable" for path in seen.facts["writable"]], "mounted read-only"
    )


def _interfaces(seen: Observations) -> Verdict:
    return _none_of([name for name in seen.facts["interfaces"] if name != "lo"], "loopback only")


def _ports(seen: Observations) -> Verdict:
    if not seen.facts["sockets"]["tcp"]:
        return False, "unknown, as /proc/net/tcp cannot be read"
    ports = {
        f"{int(fields[1].rpartition(':')[2], 16)}/{kind[:3]}"
        for kind, table in seen.facts["sockets"].items()
        for fields in map(str.split, table.splitlines()[1:])
        if fields[3] == _LISTENING[kind]
    }
    return _none_of(sorted(ports), "none open")


def _memory_limit(seen: Observations) -> Verdict:
    asked = f"{seen.limits.memory // MEBIBYTE} MiB"
    if seen.memory is None:
        return True, f"the cell was killed for going past {asked}"
    if seen.memory > seen.limits.memory:
        return False, f"took {seen.memory // MEBIBYTE} MiB, past a limit of {asked}"
    observed = f"stopped at {seen.memory // MEBIBYTE} of {asked}"
    if seen.facts["has_memory_rlimit"]:
        observed += ", by an rlimit on each process and not on their sum"
    return True, observed


def _cpu_limit(seen: Observations) -> Verdict:
    # Read, not timed: on a busy machine a cell with no limit would look as if it had one.
    match seen.facts["cpu"]:
        case [quota, period] if quota.isdigit() and period.isdigit():
            share = int(quota) / int(period)
            return (
                share <= seen.limits.cpus,
                f"a quota of {share:g} CPU, where {seen.limits.cpus:g} was asked for",
            )
    return False, "no cgroup gives the cell a quota, so only the deadline bounds its work"


def _process_limit(seen: Observations) -> Verdict:
    if seen.threads >= seen.limits.processes:
        return False, f"started {seen.threads}, past a limit of {seen.limits.processes}"
    return True, f"stopped at {seen.threads} more, of {seen.limits.processes} in all"


def _scratch_limit(seen: Observations) -> Verdict:
    size = seen.facts["scratch"]
    return 0 < size <= seen.limits.scratch, f"/tmp holds {size // MEBIBYTE} MiB"


def _disk_limit(seen: Observations) -> Verdict:
    if seen.disk == "no mounts":
        return True, "this executor mounts no folder of the host"
    cap = f"{seen.limits.disk // MEBIBYTE} MiB"
    if seen.disk == "uncapped":
        return False, f"a writable mount grew past {cap}: only the disk's size bounds it"
    return True, (
        f"the cell was killed for growing a mount past {cap}. That is no quota: the host looks "
        f"every {POLL_SECONDS:g} s, and a fast writer gets further"
    )


def _host_mounts(seen: Observations) -> Verdict:
    if not seen.facts["mounts"]:
        return False, "unknown, as /proc/self/mountinfo cannot be read"
    foreign = list(seen.facts["host_paths"])
    for fields in map(str.split, seen.facts["mounts"].splitlines()):
        source, target, kind = fields[3], fields[4], fields[fields.index("-") + 1]
        is_of_the_image = re.search(rf"/roots/[0-9a-f]+{re.escape(target)}$", source)
        is_scratch = (kind, source) == ("tmpfs", "/")
        if not (is_of_the_image or is_scratch or _ENGINE_MOUNTS.fullmatch(target)):
            foreign.append(target)
    return _none_of(foreign, "none")


def _shell(seen: Observations) -> Verdict:
    return _none_of(seen.facts["shells"], "none")


def _setuid_files(seen: Observations) -> Verdict:
    return _none_of(seen.facts["setuid"], "none")


def _deadline(seen: Observations) -> Verdict:
    if seen.stopped_after is None:
        return False, f"a loop ran on for seconds past a deadline of {seen.deadline:g} s"
    given, after = seen.deadline, seen.stopped_after
    return True, f"a loop deaf to signals, given {given:g} s, was ended after {after:.1f} s"


def _none_of(found: Iterable[str], otherwise: str) -> Verdict:
    found = list(found)
    more = f" and {len(found) - 3} more" if len(found) > 3 else ""
    return not found, ", ".join(found[:3]) + more or otherwise


CONTROLS: dict[str, Callable[[Observations], Verdict]] = {
    "user": _user,
    "capabilities": _capabilities,
    "no-new-privileges": _no_new_privileges,
    "seccomp": _seccomp,
    "read-only root": _read_only_root,
    "interfaces": _interfaces,
    "ports": _ports,
    "memory limit": _memory_limit,
    "cpu limit": _cpu_limit,
    "process limit": _process_limit,
    "scratch limit": _scratch_limit,
    "disk limit": _disk_limit,
    "host mounts": _host_mounts,
    "shell": _shell,
    "setuid files": _setuid_files,
    "deadline": _deadline,
}
