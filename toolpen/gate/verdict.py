"""What the gate found. Paths are relative to the pack, so that its record is the same in every folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from toolpen.releases.changes import Change
from toolpen_lint.files.findings import Finding, Place, Severity
from toolpen_sdk.manifest import GateRecord, Waiver
from toolpen_sdk.pack_config import PackConfig


@dataclass(frozen=True)
class Stage:
    summary: str
    findings: tuple[Finding, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    changes: tuple[Change, ...] = ()
    ran: bool = True

    @classmethod
    def could_not_run(cls, name: str, error: Exception) -> Stage:
        first, _, rest = str(error).partition("\n")
        return cls(
            "",
            (failure("stage-could-not-run", f"the {name} stage could not run: {first}", rest),),
            ran=False,
        )

    @property
    def outcome(self) -> str:
        return "could-not-run" if not self.ran else "failed" if self.findings else "passed"


@dataclass(frozen=True)
class Verdict:
    config: PackConfig
    stages: Mapping[str, Stage]

    @property
    def passed(self) -> bool:
        return all(stage.outcome == "passed" for stage in self.stages.values())

    @property
    def record(self) -> GateRecord:
        outcomes = {name: stage.outcome for name, stage in self.stages.items()}
        return GateRecord(
            self.passed,
            outcomes,
            tuple(one for stage in self.stages.values() for one in stage.waivers),
        )


def failure(
    rule: str, message: str, advice: str = "", path: str = "pyproject.toml", line: int = 1
) -> Finding:
    """Make a finding of the gate's own."""
    return Finding(rule, "gate", Severity.ERROR, message, Place(path, line, 1, line, 1), advice)
