"""What the gate found. Paths are relative to the pack, so its record is the same in any folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from toolpen.releases.changes import Change
from toolpen.releases.sources import ACCEPT_WAIVER
from toolpen_lint.files.findings import Finding, FoundTool, Place, RuleInfo, Severity
from toolpen_sdk.manifest import GateRecord, Waiver
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.text import counted


@dataclass(frozen=True)
class Stage:
    summary: str
    findings: tuple[Finding, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    changes: tuple[Change, ...] = ()
    tools: tuple[FoundTool, ...] = ()
    rules: tuple[RuleInfo, ...] = ()
    ran: bool = True

    @classmethod
    def could_not_run(cls, name: str, error: Exception) -> Stage:
        first, _, rest = str(error).partition("\n")
        finding = failure("stage-could-not-run", f"the {name} stage could not run: {first}", rest)
        return cls("", (finding,), ran=False)

    @property
    def outcome(self) -> str:
        if not self.ran:
            return "could-not-run"
        return "failed" if self.findings else "passed"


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
        waivers = [waiver for stage in self.stages.values() for waiver in stage.waivers]
        waivers += [Waiver(ACCEPT_WAIVER, name) for name in self.config.accept]
        return GateRecord(self.passed, outcomes, tuple(waivers))


def baseline_waivers(count: int) -> list[Waiver]:
    return [Waiver("baseline", f"it holds back {counted(count, 'finding')}")] if count else []


def failure(
    rule: str, message: str, advice: str = "", path: str = "pyproject.toml", line: int = 1
) -> Finding:
    """Return a finding of the gate's own."""
    return Finding(rule, "gate", Severity.ERROR, message, Place(path, line, 1, line, 1), advice)
