"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import inspect
import json
import os
from typing import Any
from urllib.parse import quote

from toolpen_lint.files.findings import Finding, Place, Report
from toolpen_lint.reports.services import full_message, in_file, with_fingerprints
from toolpen_lint.rules import all_rules
from toolpen_sdk import __version__


def render(report: Report) -> str:
    firsts = {finding.rule: finding for finding in reversed(report.findings)}
    names = sorted(firsts)
    run = {
        "tool": {
            "driver": {
                "name": "toolpen",
                "version": __version__,
                "rules": [_rule(firsts[n]) for n in names],
            }
        },
        "columnKind": "unicodeCodePoints",
        "results": [
            _result(f, names.index(f.rule), mark) for f, mark in with_fingerprints(report.findings)
        ],
    }
    document = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }
    return json.dumps(document, indent=2) + "\n"


def _rule(finding: Finding) -> dict[str, Any]:
    # The gate reports findings of its own, which no rule of the linter describes.
    rule = all_rules().get(finding.rule)
    page = (rule and inspect.getdoc(rule)) or finding.rule
    return {
        "id": finding.rule,
        "name": finding.code,
        "shortDescription": {"text": page.partition("\n")[0]},
        "fullDescription": {"text": " ".join(page.split())},
        "help": {"text": page, "markdown": page},
        "defaultConfiguration": {"level": (rule or finding).severity},
    }


def _result(finding: Finding, index: int, fingerprint: str) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": finding.rule,
        "ruleIndex": index,
        "level": finding.severity,
        "message": _message(full_message(finding)),
        "locations": [_location(finding.place)],
        "partialFingerprints": {"toolpen/v1": fingerprint},
    }
    if finding.related:
        result["relatedLocations"] = [
            {"id": n, **_location(place)} for n, place in enumerate(finding.related, 1)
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
