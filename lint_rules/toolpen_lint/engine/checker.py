"""Running the rules over one module."""

from __future__ import annotations

import os
import traceback
from collections.abc import Collection, Iterator

from toolpen_lint.analysis.masking import masked
from toolpen_lint.engine.ignores import Ignores
from toolpen_lint.files.findings import Finding, FoundTool, Place, Report
from toolpen_lint.project.module import Module
from toolpen_lint.project.source import Problem, too_deep
from toolpen_lint.rules import all_rules
from toolpen_lint.rules.rule import Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.errors import ToolpenError

_MAX_EXCERPT = 400
_NEED_ALL_CELLS = frozenset({"unresolved-annotation", "unused-grant", "unused-ignore"})


def check_module(module: Module, enabled: Collection[str], *, ignores: bool) -> Report:
    if not module.source.problem:
        return _checked(module, enabled, ignores=ignores)
    if not module.source.broken_cells:
        return _refusal(module, module.source.problem)
    # What a broken cell defines or uses is unknown, so no fix can be trusted, and nothing called undefined or unused.
    report = _checked(module, set(enabled) - _NEED_ALL_CELLS, ignores=ignores)
    refusals = _refusal(module, *module.source.broken_cells).findings
    return report._replace(
        findings=(*refusals, *(finding._replace(fix=None) for finding in report.findings))
    )


def _checked(module: Module, enabled: Collection[str], *, ignores: bool) -> Report:
    try:
        found = list(_findings(module, enabled))
        tools = tuple(
            FoundTool(t.name, module.path, _shown(t.place, module).line, t.framework)
            for t in module.tools
        )
        if not ignores:
            return Report(tools, _finished([finding for finding, _ in found], module))
        silencer = Ignores(module)
        kept = [finding for finding, tool in found if not silencer.silences(finding, tool)]
        if "unused-ignore" in enabled:
            kept += silencer.unused(enabled)
        return Report(tools, _finished(kept, module), silencer.waivers())
    except RecursionError:
        return _refusal(module, too_deep())
    except ToolpenError:
        raise
    except Exception as error:  # One odd file must not cost a repository all its other findings, nor pass unchecked.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} in {os.path.basename(frame.filename)}, line {frame.lineno}"
        return _refusal(
            module,
            Problem("unreadable-file", f"toolpen failed on this file ({cause}): please report it"),
        )


def _findings(
    module: Module, enabled: Collection[str]
) -> Iterator[tuple[Finding, ToolDefinition | None]]:
    for name, kind in all_rules().items():
        if name in enabled and (module.tools or kind.check_module is not Rule.check_module):
            rule = kind(module)
            for finding in rule.check_module(module):
                yield finding, _tool_at(module, finding.line)
            for tool in module.tools:
                for finding in rule.check(tool):
                    yield _anchored(finding, tool), tool


def _tool_at(module: Module, line: int) -> ToolDefinition | None:
    return next((tool for tool in module.tools if line in tool.lines), None)


def _anchored(finding: Finding, tool: ToolDefinition) -> Finding:
    """Keep a finding in the file being checked, so that it is the same whichever other files are linted with it."""
    if finding.path != tool.module.path:
        finding = finding._replace(
            place=tool.place, related=(finding.place._replace(label="here"), *finding.related)
        )
    return finding._replace(tool=tool.name)


def _refusal(module: Module, *problems: Problem) -> Report:
    findings = [
        all_rules()[rule](module).finding(module.span(line, column, line, column + 1), message)
        for rule, message, line, column in problems
    ]
    return Report(findings=_finished(findings, module))


def _finished(findings: list[Finding], module: Module) -> tuple[Finding, ...]:
    distinct: dict[object, Finding] = {}
    for finding in findings:
        # Tools that share a method or a helper share its findings.
        distinct.setdefault((finding.rule, finding.line, finding.column, finding.message), finding)
    return tuple(
        finding._replace(
            message=masked(finding.message, module),
            help=masked(finding.help, module),
            place=_shown(finding.place, module),
            related=tuple(_shown(place, module) for place in finding.related),
        )
        for finding in distinct.values()
    )


def _shown(place: Place, checked: Module) -> Place:
    """Make a place fit to be shown: no secret in it, and in a notebook, counted from the start of its cell."""
    module = checked if place.path == checked.path else checked.view.load(place.path)
    place = place._replace(excerpt=masked(place.excerpt, module)[:_MAX_EXCERPT])
    if notebook := module.source.notebook:
        cell, line = notebook.locate(place.line)
        return place._replace(cell=cell, line=line, end_line=place.end_line - place.line + line)
    return place
