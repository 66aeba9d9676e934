"""GitLab's Code Quality report."""

from __future__ import annotations

import json

from toolpen_lint.files.findings import Report, Severity
from toolpen_lint.reports.services import full_message, in_file, with_fingerprints

_SEVERITIES = {Severity.ERROR: "major", Severity.WARNING: "minor", Severity.NOTE: "info"}


def render(report: Report) -> str:
    issues = [
        {
            "check_name": finding.rule,
            "description": full_message(finding),
            "severity": _SEVERITIES[finding.severity],
            "fingerprint": fingerprint,
            "location": {"path": finding.path, "lines": {"begin": in_file(finding.place).line}},
        }
        for finding, fingerprint in with_fingerprints(report.findings)
    ]
    return json.dumps(issues, indent=2) + "\n"
