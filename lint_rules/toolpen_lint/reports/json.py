"""toolpen's own JSON: the tools, the findings and the waivers."""

from __future__ import annotations

import json
from typing import Any

from toolpen_lint.files.findings import Finding, Place, Report


def render(report: Report) -> str:
    document = {
        "tools": [tool._asdict() for tool in report.tools],
        "findings": [finding_to_json(finding) for finding in report.findings],
        "waivers": [waiver._asdict() for waiver in report.waivers],
    }
    # One item a line reads well, and keeps to the encoder written in C, which `indent` would not.
    lists = []
    for key, items in document.items():
        rows = ",".join(f"\n    {json.dumps(item)}" for item in items)
        lists.append(f'  "{key}": [{rows}\n  ]' if rows else f'  "{key}": []')
    return "{\n" + ",\n".join(lists) + "\n}\n"


def finding_to_json(finding: Finding) -> dict[str, Any]:
    related = (*finding.related, *finding.others)
    return {
        "rule": finding.rule,
        "code": finding.code,
        "severity": finding.severity,
        **_place(finding.place),
        "message": finding.message,
        "help": finding.help or None,
        "tool": finding.tool,
        "tools": list(finding.tools or filter(None, [finding.tool])),
        "related": [{**_place(place), "message": place.label} for place in related],
        "fix": finding.fix and {"title": finding.fix.title, "safe": finding.fix.safe},
    }


def _place(place: Place) -> dict[str, Any]:
    return {
        key: getattr(place, key)
        for key in ("path", "cell", "line", "column", "end_line", "end_column")
    }
