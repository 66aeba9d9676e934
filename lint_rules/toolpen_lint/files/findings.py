"""What a run of the linter gives. A cached run imports little else, so this module stays light."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, NamedTuple


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Place(NamedTuple):
    """A stretch of source. Lines and columns count from 1, in characters; in a notebook, within the `cell`."""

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
    """Other places that explain it, in order, such as the way from a parameter to a sink."""
    tool: str | None = None
    fix: Fix | None = None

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
    """A change that answers a finding. An unsafe one may alter behaviour or widen a grant, and must be asked for."""

    title: str
    safe: bool
    edits: tuple[Any, ...] = ()
    """Each a `CodeEdit` or a `SettingsEdit`. They live only while fixing: a report keeps the title and the safety."""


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


class Report(NamedTuple):
    tools: tuple[FoundTool, ...] = ()
    findings: tuple[Finding, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    files: int = 0
    baselined: int = 0
    """How many findings were left out because a baseline holds them."""

    def fails(self, *, strict: bool = False) -> bool:
        """Whether there is an error or, if `strict`, any finding at all."""
        return any(strict or finding.severity is Severity.ERROR for finding in self.findings)

    def to_rows(self) -> list[Any]:
        """Give the report as nested lists that JSON can hold."""
        return list(self)

    @classmethod
    def from_rows(cls, rows: list[Any]) -> Report:
        tools, findings, waivers, files, baselined = rows
        return cls(
            tuple(FoundTool(*row) for row in tools),
            tuple(_finding_from_row(*row) for row in findings),
            tuple(Waiver(*row) for row in waivers),
            files,
            baselined,
        )


def _finding_from_row(*row: Any) -> Finding:
    rule, code, severity, message, place, advice, related, tool, fix = row
    places = tuple(Place(*other) for other in related)
    return Finding(
        rule,
        code,
        Severity(severity),
        message,
        Place(*place),
        advice,
        places,
        tool,
        fix and Fix(*fix[:2]),
    )
