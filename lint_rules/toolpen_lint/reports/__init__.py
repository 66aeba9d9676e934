"""The forms that a report can be printed in. Each is a module with `render(report) -> str`."""

from __future__ import annotations

from importlib import import_module

from toolpen_lint.files.findings import Report
from toolpen_lint.files.folding import folded
from toolpen_lint.reports.terminal import Terminal
from toolpen_sdk.text import escape_commands

FORMATS = ("text", "concise", "json", "sarif", "github", "gitlab", "junit")
_JSON_FORMATS = ("json", "sarif", "gitlab")


def render(report: Report, form: str, *, color: bool = False) -> str:
    """Return a report as text, in which no checked code reads as a command to a CI runner."""
    is_for_people = form in ("text", "concise")
    report = folded(report, across_files=is_for_people)
    if is_for_people:
        return escape_commands(Terminal(color).render(report, frames=form == "text"))
    rendered: str = import_module(f"{__name__}.{form}").render(report)
    return escape_commands(rendered, is_json=True) if form in _JSON_FORMATS else rendered
