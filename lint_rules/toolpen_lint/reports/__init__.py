"""The forms that a report can be printed in. Each is a module with `render(report) -> str`."""

from __future__ import annotations

from importlib import import_module

from toolpen_lint.files.findings import Report

FORMATS = ("text", "concise", "json", "sarif", "github", "gitlab", "junit")


def render(report: Report, form: str, *, color: bool = False) -> str:
    if form in ("text", "concise"):
        from toolpen_lint.reports.terminal import Terminal

        return Terminal(color).render(report, frames=form == "text")
    rendered: str = import_module(f"{__name__}.{form}").render(report)
    return rendered
