"""The results of a run. A cached run imports little else, so this module stays light."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, NamedTuple


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"
    """Advice, which fails no run, however strict."""


class Place(NamedTuple):
    """A range of source. Lines and columns count characters from 1, within a notebook's `cell`."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    excerpt: str = ""
    """The text of `line`, with any secret masked."""
    label: str = ""
    cell: int | None = None


class Finding(NamedTuple):
    rule: str
    code: str
    severity: Severity
    message: str
    place: Place
    help: str = ""
    related: tuple[Place, ...] = ()
    """Other places that explain it, in order, such as the path from a parameter to a sink."""
    tool: str | None = None
    fix: Fix | None = None
    flaw: str = ""
    """Identifies the faulty code, as `path:line:column`, where several findings are about it."""
    group: str = ""
    """Identifies the flaws that follow from one decision, as by its file or project."""
    tools: tuple[str, ...] = ()
    """In a folded report, every tool that the finding stands for."""
    others: tuple[Place, ...] = ()
    """In a folded report, the other faulty places that it stands for."""

    @property
    def path(self) -> str:
        return self.place.path

    @property
    def line(self) -> int:
        return self.place.line

    @property
    def column(self) -> int:
        return self.place.column


class Fix(NamedTuple):
    """A change that resolves a finding. An unsafe one may alter behaviour or widen a grant."""

    title: str
    safe: bool
    edits: tuple[Any, ...] = ()
    """Each a `CodeEdit` or a `SettingsEdit`. They exist only while fixing, not in a report."""


class FoundTool(NamedTuple):
    name: str
    path: str
    line: int
    framework: str


class Waiver(NamedTuple):
    """A finding that a comment or a setting silenced."""

    rule: str
    reason: str
    tool: str | None
    path: str
    line: int


class RuleInfo(NamedTuple):
    """What a report says of a rule, so that printing it needs no rule's code."""

    name: str
    code: str
    severity: str
    page: str
    security_severity: float | None = None


class Report(NamedTuple):
    tools: tuple[FoundTool, ...] = ()
    findings: tuple[Finding, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    files: int = 0
    baselined: int = 0
    """How many findings were left out because a baseline holds them."""
    rules: tuple[RuleInfo, ...] = ()
    """The rules that have findings."""

    def fails(self, *, strict: bool = False) -> bool:
        """Return whether there is an error or, if `strict`, a warning."""
        failing = (Severity.ERROR, Severity.WARNING) if strict else (Severity.ERROR,)
        return any(finding.severity in failing for finding in self.findings)

    def to_rows(self) -> list[Any]:
        """Return the report as nested lists that JSON can hold."""
        return list(self)

    @classmethod
    def from_rows(cls, rows: list[Any]) -> Report:
        tools, findings, waivers, files, baselined, rules = rows
        return cls(
            tuple(FoundTool(*row) for row in tools),
            tuple(map(_finding_from_row, findings)),
            tuple(Waiver(*row) for row in waivers),
            files,
            baselined,
            tuple(RuleInfo(*row) for row in rules),
        )


def _finding_from_row(row: list[Any]) -> Finding:
    raw = Finding(*row)
    return raw._replace(
        severity=Severity(raw.severity),
        place=Place(*raw.place),
        related=tuple(Place(*place) for place in raw.related),
        fix=Fix(*raw.fix[:2]) if raw.fix else None,
        tools=tuple(raw.tools),
        others=tuple(Place(*place) for place in raw.others),
    )
