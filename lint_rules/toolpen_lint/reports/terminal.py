"""Findings for a person to read: with source frames, or one a line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Place, Report, Severity
from toolpen_sdk.text import counted, printable

_STYLES = {
    Severity.ERROR: "1;31",
    Severity.WARNING: "1;33",
    Severity.NOTE: "1;36",
    "frame": "1;34",
    "help": "1;36",
    "strong": "1",
}
_WIDTH = 140
_MAX_OTHERS = 20
_FIX_FLAGS = {True: "--fix", False: "--fix --unsafe-fixes"}


def other_places(finding: Finding) -> Iterator[str]:
    """Yield a line for each other place that a folded finding stands for."""
    for place in finding.others[:_MAX_OTHERS]:
        yield f"{position(place)}: {one_line(place.label)}"
    if len(finding.others) > _MAX_OTHERS:
        yield f"{len(finding.others) - _MAX_OTHERS} more, which --format json lists"


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def position(place: Place) -> str:
    cell = f"cell {place.cell}:" if place.cell else ""
    return f"{one_line(place.path)}:{cell}{place.line}:{place.column}"


class Terminal:
    def __init__(self, color: bool) -> None:
        self._color = color

    def render(self, report: Report, *, frames: bool) -> str:
        show = self._framed if frames else self._concise
        lines = [line for finding in report.findings for line in show(finding)]
        return "\n".join([*lines, *_summary(report), ""])

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._color else text

    def _title(self, finding: Finding) -> str:
        label = self._paint(f"{finding.severity}[{finding.rule}]", finding.severity)
        return f"{label}: {self._paint(one_line(finding.message), 'strong')}"

    def _concise(self, finding: Finding) -> Iterator[str]:
        yield f"{position(finding.place)}: {finding.code} {self._title(finding)}"

    def _framed(self, finding: Finding) -> Iterator[str]:
        width = len(str(max(place.line for place in (finding.place, *finding.related))))
        yield self._title(finding)
        yield f"{' ' * width}{self._paint('-->', 'frame')} {position(finding.place)}"
        places = (finding.place, *finding.related)
        main = last = finding.place
        # A path that ends where the finding is need not show that line twice.
        if finding.related and finding.related[-1][:3] == finding.place[:3]:
            places, main = finding.related, finding.related[-1]
        for place in places:
            if (place.path, place.cell) != (last.path, last.cell):
                yield f"{' ' * width}{self._paint(':::', 'frame')} {position(place)}"
            if place.excerpt:
                yield from self._frame(place, width, finding.severity if place is main else "frame")
            last = place
        also = f"{' ' * width} {self._paint('= also:', 'help')}"
        for other in other_places(finding):
            yield f"{also} {other}"
        if finding.help:
            yield f"{' ' * width} {self._paint('= help:', 'help')} {one_line(finding.help)}"
        if finding.fix:
            fix = f"{one_line(finding.fix.title)} ({_FIX_FLAGS[finding.fix.safe]})"
            yield f"{' ' * width} {self._paint('= fix:', 'help')} {fix}"
        yield ""

    def _frame(self, place: Place, width: int, style: str) -> Iterator[str]:
        text = place.excerpt.rstrip()
        start = min(place.column - 1, len(text))
        end = place.end_column - 1 if place.end_line == place.line else len(text)
        before, marked, after = (
            printable(part).replace("\t", "    ")
            for part in (text[:start], text[start:end], text[end:])
        )
        if len(before) > _WIDTH - 40:
            before = f"...{before[-40:]}"
        shown, room = before + marked + after, _WIDTH - len(before)
        marks = ("-" if style == "frame" else "^") * max(_columns(marked[:room]), 1)
        line = shown if len(shown) <= _WIDTH else f"{shown[:_WIDTH]}..."
        yield f"{self._paint(f'{place.line:>{width}} |', 'frame')} {line}"
        underline = self._paint(f"{marks} {one_line(place.label)}".rstrip(), style)
        yield f"{self._paint(' ' * width + ' |', 'frame')} {' ' * _columns(before)}{underline}"


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    visible = [character for character in text if not combining(character)]
    return len(visible) + sum(east_asian_width(character) in "WF" for character in visible)


def _summary(report: Report) -> Iterator[str]:
    severities = Counter(finding.severity for finding in report.findings)
    found = " and ".join(counted(severities[each], each) for each in Severity if severities[each])
    held = f" ({report.baselined:,} more in the baseline)" if report.baselined else ""
    checked = f"{counted(len(report.tools), 'tool')} in {counted(report.files, 'file')}"
    yield f"Checked {checked}: {found or 'no findings'}{held}."
    fixes = Counter(finding.fix.safe for finding in report.findings if finding.fix)
    ways = [f"{fixes[safe]:,} with {flags}" for safe, flags in _FIX_FLAGS.items() if fixes[safe]]
    if ways:
        yield f"Fixable: {', '.join(ways)}."
