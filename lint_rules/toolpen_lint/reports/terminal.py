"""Findings for a person to read: with source frames, or one a line."""

from __future__ import annotations

from collections.abc import Iterator

from toolpen_lint.files.findings import Finding, Place, Report, Severity
from toolpen_sdk.text import counted, printable

_STYLES = {
    Severity.ERROR: "1;31",
    Severity.WARNING: "1;33",
    "frame": "1;34",
    "help": "1;36",
    "strong": "1",
}
_WIDTH = 140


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
        return "\n".join(
            [
                *(line for finding in report.findings for line in show(finding)),
                *_summary(report),
                "",
            ]
        )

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
        last = finding.place
        places = (finding.place, *finding.related)
        # A way that ends where the finding is need not show that line twice.
        ends_here = bool(finding.related) and finding.related[-1][:3] == finding.place[:3]
        for place in finding.related if ends_here else places:
            if (place.path, place.cell) != (last.path, last.cell):
                yield f"{' ' * width}{self._paint(':::', 'frame')} {position(place)}"
            if place.excerpt:
                yield from self._frame(
                    place, width, finding.severity if place is places[-ends_here] else "frame"
                )
            last = place
        if finding.help:
            yield f"{' ' * width} {self._paint('= help:', 'help')} {one_line(finding.help)}"
        if finding.fix:
            flags = "--fix" if finding.fix.safe else "--fix --unsafe-fixes"
            yield f"{' ' * width} {self._paint('= fix:', 'help')} {one_line(finding.fix.title)} ({flags})"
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

    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def _summary(report: Report) -> Iterator[str]:
    errors = sum(finding.severity is Severity.ERROR for finding in report.findings)
    numbers = ((errors, "error"), (len(report.findings) - errors, "warning"))
    found = (
        " and ".join(counted(number, noun) for number, noun in numbers if number) or "no findings"
    )
    held = f" ({report.baselined:,} more in the baseline)" if report.baselined else ""
    yield f"Checked {counted(len(report.tools), 'tool')} in {counted(report.files, 'file')}: {found}{held}."
    fixes = [finding.fix.safe for finding in report.findings if finding.fix]
    numbers = ((sum(fixes), "--fix"), (len(fixes) - sum(fixes), "--fix --unsafe-fixes"))
    if fixes:
        yield f"Fixable: {', '.join(f'{number:,} with {flags}' for number, flags in numbers if number)}."
