"""Running the probe in a real cell."""

from __future__ import annotations

import re
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toolpen_runtime.doctor.controls import CONTROLS, DiskOutcome, Observations
from toolpen_runtime.doctor.sealing import check_sealed_secret
from toolpen_runtime.executors.choice import Executor
from toolpen_runtime.executors.mounts import MountsRefusedError
from toolpen_runtime.executors.protocol import MEBIBYTE, CellPlan, Limits, Mount
from toolpen_runtime.session.session import Session, open_executor
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.storage import cache_folder

# Small, so that going past each is quick, and does no harm where a limit turns out to be missing.
LIMITS = Limits(
    memory=128 * MEBIBYTE, cpus=0.75, processes=32, scratch=16 * MEBIBYTE, disk=4 * MEBIBYTE
)

_PROBE = Path(__file__).with_name("probe.py").read_text(encoding="utf-8")
_IMPORTS = re.findall(r"^(?:import|from) (\w+)", _PROBE, re.MULTILINE)
_DEADLINE = 0.3
_SPIN_SECONDS = 4


@dataclass(frozen=True)
class Finding:
    control: str
    holds: bool
    observed: str


@dataclass(frozen=True)
class Examination:
    executor: str
    findings: tuple[Finding, ...]

    @property
    def passed(self) -> bool:
        return all(finding.holds for finding in self.findings)


def examine(executor: Executor) -> Examination:
    """Start cells with an executor, and judge each control.

    A launcher with walls that one cell cannot see, such as a cluster's network policy, may have a
    method `extra_checks(image)` that returns `(control, holds, observed)` triples. One that is
    named like a control replaces it.
    """
    executor = replace(executor, limits=LIMITS)
    extra_checks = getattr(executor.launcher, "extra_checks", None)
    extras = extra_checks(executor.code_plan().image) if extra_checks else []
    seen = _observe(executor)
    if executor.launcher.isolated:
        extras.append(check_sealed_secret(executor))
    findings = {name: Finding(name, *judge(seen)) for name, judge in CONTROLS.items()}
    findings |= {check[0]: Finding(*check) for check in extras}
    return Examination(executor.name, tuple(findings.values()))


def _observe(executor: Executor) -> Observations:
    with open_executor(executor, additional_authorized_imports=_IMPORTS, timeout=60) as session:
        facts = _ask(session, f"look_around({[__file__, str(cache_folder())]!r})")
        threads = _ask(session, f"start_threads({LIMITS.processes + 8})")
        # Kubernetes kills all of a container's processes when one of them runs out of memory.
        memory = _ask(session, f"take_memory({LIMITS.memory + 32 * MEBIBYTE})", may_kill=True)
    disk = _fill_a_mount(executor)
    stopped_after = _time_the_deadline(executor)
    return Observations(LIMITS, facts, threads, memory, disk, _DEADLINE, stopped_after)


def _ask(session: Session, call: str, *, may_kill: bool = False) -> Any:
    result = session.run(f"{_PROBE}\n{call}")
    if result.error and not (may_kill and result.variables_lost):
        raise ExecutorError(f"The doctor's probe failed in the cell: {result.error}")
    return result.output


@dataclass(frozen=True, kw_only=True)
class _MountingExecutor(Executor):
    mount: Mount

    def code_plan(self, imports: Iterable[str] = ()) -> CellPlan:
        return replace(super().code_plan(imports), mounts=(self.mount,))


def _fill_a_mount(executor: Executor) -> DiskOutcome:
    with tempfile.TemporaryDirectory(prefix="toolpen-doctor-") as name:
        folder = Path(name).resolve() / "mount"
        folder.mkdir()
        folder.chmod(0o777)
        target = "/data" if executor.launcher.isolated else str(folder)
        mount = Mount(folder, target, writable=True)
        mounting = _MountingExecutor(executor.launcher, LIMITS, executor.base, mount=mount)
        with open_executor(mounting, additional_authorized_imports=_IMPORTS, timeout=60) as session:
            try:
                session.start(wait=True)
            except MountsRefusedError:
                return "no mounts"
            call = f"fill_folder({target!r}, {2 * LIMITS.disk}, {_SPIN_SECONDS})"
            is_ended = _ask(session, call, may_kill=True) is None
        return "capped" if is_ended and any(folder.iterdir()) else "uncapped"


def _time_the_deadline(executor: Executor) -> float | None:
    with open_executor(
        executor, additional_authorized_imports=_IMPORTS, timeout=_DEADLINE
    ) as session:
        session.start(wait=True)  # So that the cell's start is not timed.
        started = time.monotonic()
        result = session.run(f"{_PROBE}\nspin({_SPIN_SECONDS})")
        elapsed = time.monotonic() - started
    return elapsed if result.error and _DEADLINE <= elapsed < _SPIN_SECONDS else None
