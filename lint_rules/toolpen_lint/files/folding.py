"""Printing as one the findings that one change, or one decision, would mend."""

from __future__ import annotations

import os
from collections.abc import Callable

from toolpen_lint.files.findings import Finding, Place, Report, Severity

_MAX_LISTED_TOOLS = 3


def folded(report: Report, *, across_files: bool = True) -> Report:
    """Return a report with one finding for each flaw, group, and set of copies of a file.

    Without `across_files`, as for a script or a service that marks lines, a group ends at its file.
    """
    sets = _merged([[finding] for finding in report.findings], lambda each: each.flaw)
    if across_files:
        sets = _merged(_merged(sets, lambda each: each.group), _copy_key)
    else:
        sets = _merged(sets, lambda each: each.group and (each.group, each.path))
    return report._replace(findings=tuple(map(_fold, sets)))


def _merged(sets: list[list[Finding]], key: Callable[[Finding], object]) -> list[list[Finding]]:
    merged: dict[object, list[Finding]] = {}
    for index, findings in enumerate(sets):
        first = findings[0]
        merged.setdefault((first.rule, key(first) or index), []).extend(findings)
    return list(merged.values())


def _copy_key(finding: Finding) -> object:
    name = os.path.basename(finding.path)
    return name, finding.place.excerpt, finding.column, finding.tool, finding.message, finding.help


def _fold(findings: list[Finding]) -> Finding:
    # The shortest way to a sink is the easiest to follow.
    first = min(findings, key=lambda each: (each.severity is not Severity.ERROR, len(each.related)))
    tools = tuple(dict.fromkeys(each.tool for each in (first, *findings) if each.tool))
    others: dict[object, Place] = {}
    for each in findings:
        if _fault(each) != _fault(first):
            others.setdefault(_fault(each), _labelled(each))
    reaching = {each.tool for each in findings if _fault(each) == _fault(first)} - {first.tool}
    remarks = []
    if names := tuple(name for name in tools if name in reaching):
        remarks.append(f"also reached by {_listed(names)}")
    if others:
        remarks.append(f"and {len(others)} more like it")
    ending = f" ({'; '.join(remarks)})" if remarks else ""
    return first._replace(message=first.message + ending, tools=tools, others=(*others.values(),))


def _fault(finding: Finding) -> object:
    """Return what is equal for findings that only tell of different ways to the same code."""
    end = finding.related[-1] if finding.related else finding.place
    return end.path, end.cell, end.line, end.column, "" if finding.tool else finding.message


def _labelled(finding: Finding) -> Place:
    label = f"in `{finding.tool}`, {finding.message}" if finding.tool else finding.message
    if finding.related and (end := finding.related[-1]).path != finding.path:
        label += f" ({end.path}:{end.line})"
    return finding.place._replace(label=label)


def _listed(names: tuple[str, ...]) -> str:
    listed = ", ".join(f"`{name}`" for name in names[:_MAX_LISTED_TOOLS])
    if len(names) > _MAX_LISTED_TOOLS:
        listed += f" and {len(names) - _MAX_LISTED_TOOLS} more"
    return listed
