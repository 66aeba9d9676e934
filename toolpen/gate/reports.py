"""The gate's verdict in each of its forms."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

from toolpen.gate.verdict import Stage, Verdict
from toolpen.releases.report import render_changes
from toolpen_lint import reports as lint_reports
from toolpen_lint.files.findings import Finding, Place, Report
from toolpen_lint.reports.json import finding_to_json
from toolpen_lint.reports.services import full_message
from toolpen_sdk.text import escape_commands, printable

# GitHub refuses a comment of more than 65,536 characters, and there are five stages.
_MARKDOWN_PER_STAGE = 12_000


def render(verdicts: Sequence[Verdict], form: str) -> str:
    """Return one report on all of the packs that were checked."""
    return _FORMS[form](verdicts)


def _findings(verdict: Verdict, stage: Stage) -> list[Finding]:
    """Return a stage's findings with paths from the current folder, as the linter does."""

    def moved(place: Place) -> Place:
        path = verdict.config.root / place.path
        same_drive = path.drive == Path.cwd().drive
        return place._replace(path=Path(os.path.relpath(path) if same_drive else path).as_posix())

    return [
        one._replace(place=moved(one.place), related=tuple(map(moved, one.related)))
        for one in stage.findings
    ]


def _details(verdict: Verdict, stage: Stage) -> str:
    if stage.changes:
        return render_changes(stage.changes)
    return "".join(
        f"{printable(line)}\n" for one in _findings(verdict, stage) for line in _finding_lines(one)
    )


def _finding_lines(finding: Finding) -> Iterator[str]:
    lines = [f"{finding.path}:{finding.line}:{finding.column}: {finding.rule}: {finding.message}"]
    lines += [f"    {place.path}:{place.line}: {place.label}" for place in finding.related]
    yield from (line.replace("\n", " ") for line in lines)
    # The bar keeps a test's output from being read as a command by a CI service.
    yield from (f"    | {line}" for line in finding.help.splitlines())


def _headline(verdict: Verdict) -> str:
    outcome = "passed" if verdict.passed else "failed"
    return printable(f"{verdict.config.name} {verdict.config.version} {outcome} the gate")


def _text(verdict: Verdict) -> str:
    details = [text for stage in verdict.stages.values() if (text := _details(verdict, stage))]
    rows = [
        f"{name:<9}{stage.outcome:<8}{printable(stage.summary)}".rstrip()
        for name, stage in verdict.stages.items()
    ]
    return "\n".join([*details, *rows, f"{_headline(verdict)}.\n"])


def _json(verdicts: Sequence[Verdict]) -> str:
    packs = [_as_json(verdict) for verdict in verdicts]
    several = {"passed": all(verdict.passed for verdict in verdicts), "packs": packs}
    document = packs[0] if len(packs) == 1 else several
    return escape_commands(json.dumps(document, indent=2), is_json=True) + "\n"


def _as_json(verdict: Verdict) -> dict[str, object]:
    stages = [
        {
            "name": name,
            "outcome": stage.outcome,
            "summary": stage.summary,
            "findings": [finding_to_json(finding) for finding in _findings(verdict, stage)],
        }
        for name, stage in verdict.stages.items()
    ]
    return {
        "passed": verdict.passed,
        "pack": {"name": verdict.config.name, "version": verdict.config.version},
        "stages": stages,
        "changes": [
            change.to_json() for stage in verdict.stages.values() for change in stage.changes
        ],
        "waivers": [asdict(waiver) for waiver in verdict.record.waivers],
    }


def _sarif(verdicts: Sequence[Verdict]) -> str:
    findings = [
        finding
        for verdict in verdicts
        for stage in verdict.stages.values()
        for finding in _findings(verdict, stage)
    ]
    rules = {rule.name: rule for verdict in verdicts for rule in verdict.stages["lint"].rules}
    report = Report(findings=tuple(findings), rules=tuple(rules.values()))
    return lint_reports.render(report, "sarif")


def _junit(verdicts: Sequence[Verdict]) -> str:
    root = ElementTree.Element("testsuites", name="toolpen check")
    for verdict in verdicts:
        prefix = printable(f"{verdict.config.name}.") if len(verdicts) > 1 else ""
        root.extend(_suite(prefix + name, verdict, stage) for name, stage in verdict.stages.items())
    for element in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(key, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    body = ElementTree.tostring(root, "us-ascii").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _suite(name: str, verdict: Verdict, stage: Stage) -> ElementTree.Element:
    suite = ElementTree.Element("testsuite", name=name)
    for finding in _findings(verdict, stage):
        title = printable(f"{finding.rule} at {finding.path}:{finding.line}: {finding.message}")
        path = printable(finding.path)
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=title, file=path)
        tag = "failure" if stage.ran else "error"
        fault = ElementTree.SubElement(case, tag, message=printable(finding.message))
        fault.text = full_message(finding)
    if not stage.findings:
        ElementTree.SubElement(suite, "testcase", classname=name, name=name)
    return suite


def _markdown(verdict: Verdict) -> str:
    lines = [
        f"## {_inline(_headline(verdict))}",
        "",
        "| Stage | Outcome | |",
        "| --- | --- | --- |",
    ]
    for name, stage in verdict.stages.items():
        outcome = stage.outcome if stage.outcome == "passed" else f"**{stage.outcome}**"
        lines.append(f"| {name} | {outcome} | {_inline(stage.summary)} |")
    for name, stage in verdict.stages.items():
        if details := _details(verdict, stage):
            lines += ["", f"### {name}", "", _fenced(details)]
    if waivers := verdict.record.waivers:
        listed = "".join(
            f"{one.rule} ({one.tool or one.path or 'the pack'}): {one.reason}\n" for one in waivers
        )
        lines += ["", "### Waivers", "", _fenced(printable(listed))]
    return "\n".join(lines) + "\n"


def _inline(text: str) -> str:
    """Escape text for a heading or a cell, so that it makes no tag, link, mention or column."""
    return re.sub(r"[^\w ,.-]|_", lambda match: f"&#{ord(match[0])};", printable(text))


def _fenced(text: str) -> str:
    if len(text) > _MARKDOWN_PER_STAGE:
        text = f"{text[:_MARKDOWN_PER_STAGE]}\n... cut here: `toolpen check` prints all of it.\n"
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}{fence}"


_FORMS: dict[str, Callable[[Sequence[Verdict]], str]] = {
    "text": lambda verdicts: "\n".join(map(_text, verdicts)),
    "json": _json,
    "sarif": _sarif,
    "junit": _junit,
    "markdown": lambda verdicts: "\n".join(map(_markdown, verdicts)),
}
