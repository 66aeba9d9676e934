"""GitHub Actions workflow commands, which show as annotations on a pull request."""

from __future__ import annotations

from toolpen_lint.files.findings import Finding, Report
from toolpen_lint.reports.services import full_message, in_file
from toolpen_sdk.text import printable

_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> str:
    return "".join(map(_command, report.findings))


def _command(finding: Finding) -> str:
    place = in_file(finding.place)
    properties = {
        "title": f"{finding.rule} ({finding.code})",
        "file": place.path,
        "line": place.line,
    }
    properties["endLine"] = place.end_line
    if place.line == place.end_line:  # GitHub refuses columns on a span of several lines.
        properties |= {"col": place.column, "endColumn": place.end_column}
    listed = ",".join(
        f"{key}={printable(str(value)).translate(_PROPERTY)}" for key, value in properties.items()
    )
    command = "notice" if finding.severity == "note" else finding.severity
    return f"::{command} {listed}::{full_message(finding).translate(_MESSAGE)}\n"
