"""Running a rule's own examples as its tests."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from toolpen_lint.engine.fixer import fix
from toolpen_lint.engine.plugins import with_rule
from toolpen_lint.engine.request import Request
from toolpen_lint.engine.run import Run
from toolpen_lint.files.disk import Disk
from toolpen_lint.files.findings import Report
from toolpen_lint.reports.reference import example_code
from toolpen_lint.rules.rule import Bad, Good, Rule, hooks_of

_FILE = "tools.py"
_OPENING = "from toolpen import tool\n"
_IMPORTS_TOOL = re.compile(r"^from \S+ import .*\btool\b", re.MULTILINE)
_REFUSALS = ("syntax-error", "unreadable-file")


def example_fault(rule: type[Rule], example: Bad | Good) -> str | None:
    """Return how a rule fails one of its examples, or None if it passes."""
    code = example_code(example.code)
    opening = _OPENING if "@tool" in code and not _IMPORTS_TOOL.search(code) else ""
    with tempfile.TemporaryDirectory() as folder:
        files = {"pyproject.toml": ""} if not example.files else {}
        files |= {name: example_code(text) for name, text in example.files.items()}
        for name, text in {**files, _FILE: opening + code}.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(text.encode())
        request = Request((folder,), folder, baseline=False)
        fault = _finding_fault(rule, example, _lint(rule, request), opening.count("\n"))
        if fault or not isinstance(example, Bad) or example.fixed is None:
            return fault
        return _fix_fault(rule, request, opening, example_code(example.fixed))


def _lint(rule: type[Rule], request: Request) -> Report:
    return Run(request, Disk(), with_rule(rule)).report(cache=False)


def _finding_fault(rule: type[Rule], example: Bad | Good, report: Report, added: int) -> str | None:
    for finding in report.findings:
        if finding.rule in _REFUSALS and finding.rule != rule.name:
            return f"line {finding.line - added} of the example cannot be read: {finding.message}"
    if hooks_of(rule) and not report.tools:
        return "the example has no tool, so the rule visits nothing"
    lines = [finding.line - added for finding in report.findings if finding.rule == rule.name]
    expected = [example.line] if isinstance(example, Bad) else []
    if lines != expected:
        return f"the rule should report {_at(expected)}, but reports {_at(lines)}"
    return None


def _at(lines: list[int]) -> str:
    return f"at line {', '.join(map(str, lines))}" if lines else "nothing"


def _fix_fault(rule: type[Rule], request: Request, opening: str, expected: str) -> str | None:
    outcome = fix(request._replace(select=(rule.name,)), {}, unsafe=True, plugins=with_rule(rule))
    if outcome.failures:
        return f"the fix fails: {min(outcome.failures.values())}"
    outcome.write()
    fixed = Path(request.cwd, _FILE).read_bytes().decode().removeprefix(opening)
    if fixed != expected:
        return f"the fix should give:\n\n{expected}\nbut gives:\n\n{fixed}"
    if any(finding.rule == rule.name for finding in _lint(rule, request).findings):
        return "the rule still reports the fixed code"
    return None
