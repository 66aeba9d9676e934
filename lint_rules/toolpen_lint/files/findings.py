"""The results of a run. A cached run imports little else, so this module stays light."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, NamedTuple

WHOLE_FILE = "file"
"""The `flaw` of findings that are printed once for each file, with the others as its places."""
_MAX_LISTED_TOOLS = 3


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
    tools: tuple[str, ...] = ()
    """In a folded report, every tool that reaches the `flaw`."""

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

    def folded(self) -> Report:
        """Return the report with one finding for each flaw, however many tools reach it."""
        groups: dict[object, list[Finding]] = {}
        for index, finding in enumerate(self.findings):
            flaw = finding.path if finding.flaw == WHOLE_FILE else finding.flaw
            groups.setdefault((finding.rule, flaw or index), []).append(finding)
        return self._replace(findings=tuple(map(_fold, groups.values())))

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


def _fold(findings: list[Finding]) -> Finding:
    first = min(findings, key=lambda finding: finding.severity is not Severity.ERROR)
    tools = tuple(dict.fromkeys(each.tool for each in (first, *findings) if each.tool))
    if first.flaw == WHOLE_FILE and len(findings) > 1:
        alike = [each.place._replace(label=each.message) for each in findings if each is not first]
        message = f"{first.message} (and {len(alike)} more like it in this file)"
        return first._replace(message=message, related=tuple(alike), tools=tools)
    if len(tools) < 2:
        return first
    others = tools[1:]
    listed = ", ".join(f"`{name}`" for name in others[:_MAX_LISTED_TOOLS])
    if len(others) > _MAX_LISTED_TOOLS:
        listed += f" and {len(others) - _MAX_LISTED_TOOLS} more"
    # One change may mend several lines, such as each tool's own `open`.
    ends = [each.related[-1] if each.related else each.place for each in findings]
    is_one_line = len({(end.path, end.cell, end.line) for end in ends}) == 1
    lead_in = "also reached by" if is_one_line else "likewise in"
    return first._replace(message=f"{first.message} ({lead_in} {listed})", tools=tools)


def _finding_from_row(row: list[Any]) -> Finding:
    raw = Finding(*row)
    return raw._replace(
        severity=Severity(raw.severity),
        place=Place(*raw.place),
        related=tuple(Place(*place) for place in raw.related),
        fix=Fix(*raw.fix[:2]) if raw.fix else None,
        tools=tuple(raw.tools),
    )
