"""Sorting a project's findings: those that keep a tool out, and those that go in the baseline."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from toolpen.adoption.candidates import Candidate
from toolpen.adoption.plan import Plan
from toolpen.gate.ruff import run_ruff
from toolpen_lint.engine.linting import lint
from toolpen_lint.files.baseline import FILE_NAME, write_baseline
from toolpen_lint.files.findings import Finding, Severity
from toolpen_sdk.app_code import Trimmed
from toolpen_sdk.app_code.graph import with_uses
from toolpen_sdk.text import counted

# No grant makes these safe, so they are never put in a baseline.
_BLOCKING = frozenset(
    {"hardcoded-secret", "hidden-instructions", "syntax-error", "unreadable-file"}
    | {f"tainted-{kind}" for kind in ("shell", "option", "eval", "deserialize", "sql", "query")}
    | {f"ruff-S{number}" for number in (102, 301, 302, 307, 506, 602, 604, 605, 608, 610, 611)}
    | {"ruff-invalid-syntax", "ruff-E902"}
)
# These are confined by the grants, but the author should hear of them.
_WORTH_FIXING = frozenset({"tainted-path", "tainted-url", "tainted-url-path", "secret-in-output"})
_HIDING_TOOLS = frozenset({"syntax-error", "unreadable-file", "tools-not-found"})


def leave_out_unsafe_tools(plan: Plan) -> bool:
    """Leave out each tool that has a blocking finding. Return whether there was any."""
    before = len(plan.left_out)
    plan.findings = _in_image(plan.trimmed, plan.root)
    for finding in plan.findings:
        if finding.rule in _BLOCKING:
            reason = f"{finding.rule} at {finding.path}:{finding.line}: {finding.message}"
            named = [
                one for one in plan.members if (one.name, one.file) == (finding.tool, finding.path)
            ]
            for candidate in named or tools_behind(plan, finding.path, finding.line):
                plan.leave_out(candidate, reason)
    return len(plan.left_out) > before


def record_harmless(plan: Plan) -> list[str]:
    """Write the baseline, for the gate and for `toolpen lint`. Return notes for the author."""
    in_image = list(filter(_is_recorded, plan.findings))
    on_disk = lint(["."], cwd=plan.root, baseline=False).findings
    recorded = Counter(map(_identity, in_image))
    others = []
    for finding in on_disk:
        recorded[_identity(finding)] -= 1
        if recorded[_identity(finding)] < 0 and _is_recorded(finding):
            others.append(finding)
    findings = [*in_image, *others]
    linted = {str(plan.root / one.path) for one in findings}
    if findings:
        write_baseline(str(plan.root / FILE_NAME), findings, linted, str(plan.root))
    notes = [f"{FILE_NAME} holds {counted(len(findings), 'finding')}."] if findings else []
    for finding in in_image:
        if finding.rule in _WORTH_FIXING:
            notes.append(f"worth fixing, at {finding.path}:{finding.line}: {finding.message}")
    for finding in on_disk:
        if finding.rule in _HIDING_TOOLS:
            notes.append(f"tools may be missed at {finding.path}:{finding.line}: {finding.message}")
    return notes


def _in_image(trimmed: Trimmed, root: Path) -> list[Finding]:
    if not trimmed.files:
        return []
    report = lint(
        trimmed.files, cwd=root, sources=trimmed.sources, baseline=False, packed_only=True
    )
    changed = trimmed.encoded()
    code = {
        file.relative_to(root).as_posix(): changed.get(file, file.read_bytes())
        for file in trimmed.files
    }
    return [*report.findings, *run_ruff(code)]


def _is_recorded(finding: Finding) -> bool:
    return finding.rule not in _BLOCKING and finding.severity in (Severity.ERROR, Severity.WARNING)


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.path, finding.rule, finding.tool, finding.message


def tools_behind(plan: Plan, file: str, line: int) -> list[Candidate]:
    """Return the tools that hold a line, else those that use it, else all that load its file."""
    graph, path = plan.recovery.graph, plan.root / file
    own = [
        candidate
        for candidate, member in plan.members.items()
        if candidate.file == file and line in member.definition.lines
    ]
    if own:
        return own
    at_fault = graph.statements_at(file, line)
    users = [
        candidate
        for candidate in plan.members
        if at_fault & with_uses(graph.statements_at(candidate.file, candidate.line))
    ]
    return users or [
        candidate
        for candidate, member in plan.members.items()
        if str(path) in (module.path for module in member.footprint.modules)
    ]
