"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
import os
from typing import Any
from urllib.parse import quote

from toolpen_lint.files.findings import Finding, Place, Report, RuleInfo
from toolpen_lint.reports.services import full_message, in_file, with_fingerprints
from toolpen_sdk import __version__


def render(report: Report) -> str:
    known = {info.name: info for info in report.rules}
    firsts = {finding.rule: finding for finding in reversed(report.findings)}
    names = sorted(firsts)
    rules = [_rule(known.get(name) or _info_for(firsts[name])) for name in names]
    run = {
        "tool": {"driver": {"name": "toolpen", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [
            _result(finding, names.index(finding.rule), fingerprint)
            for finding, fingerprint in with_fingerprints(report.findings)
        ],
    }
    document = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }
    return json.dumps(document, indent=2) + "\n"


def _info_for(finding: Finding) -> RuleInfo:
    """Describe the rule of a report that was put together elsewhere, as the gate's is."""
    from toolpen_lint.rules import all_rules

    rule = all_rules().get(finding.rule)
    return rule.info() if rule else RuleInfo(finding.rule, finding.code, finding.severity, "")


def _rule(info: RuleInfo) -> dict[str, Any]:
    page = info.page or info.name
    rule: dict[str, Any] = {
        "id": info.name,
        "name": info.code,
        "shortDescription": {"text": page.partition("\n")[0]},
        "fullDescription": {"text": " ".join(page.split())},
        "help": {"text": page, "markdown": page},
        "defaultConfiguration": {"level": info.severity},
    }
    if info.security_severity is not None:
        # GitHub reads the score as a string, and only from a rule with this tag.
        score = f"{info.security_severity:.1f}"
        rule["properties"] = {"tags": ["security"], "security-severity": score}
    return rule


def _result(finding: Finding, index: int, fingerprint: str) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": finding.rule,
        "ruleIndex": index,
        "level": finding.severity,
        "message": _message(full_message(finding)),
        "locations": [_location(finding.place)],
        "partialFingerprints": {"toolpen/v1": fingerprint},
    }
    related = (*finding.related, *finding.others)
    if related:
        result["relatedLocations"] = [
            {"id": n, **_location(place)} for n, place in enumerate(related, 1)
        ]
    if finding.rule.startswith("tainted-"):
        steps = [{"location": _location(place)} for place in finding.related or (finding.place,)]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return result


def _message(text: str) -> dict[str, str]:
    # SARIF reads `[text](target)` as a link.
    return {"text": text.replace("](", "\\](")}


def _location(place: Place) -> dict[str, Any]:
    line, column, end_line, end_column = (max(number, 1) for number in in_file(place)[1:5])
    region = {
        "startLine": line,
        "startColumn": column,
        "endLine": end_line,
        "endColumn": end_column,
    }
    location = {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(os.fsencode(place.path))},
            "region": region,
        }
    }
    return {**location, "message": _message(place.label)} if place.label else location
