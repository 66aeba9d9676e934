"""Running the rules over one module."""

from __future__ import annotations

import os
import traceback
from collections.abc import Collection, Iterator
from typing import NamedTuple

from toolpen_lint.analysis.masking import masked
from toolpen_lint.engine.catalog import Catalog
from toolpen_lint.engine.ignores import Ignores
from toolpen_lint.engine.visiting import HeaderVisitor, blamed_on
from toolpen_lint.files.findings import Finding, FoundTool, Place, Report, Severity
from toolpen_lint.project.scopes import Module
from toolpen_lint.project.source import Problem, too_deep
from toolpen_lint.rules import all_rules
from toolpen_lint.rules.rule import Rule
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finder import tools_in
from toolpen_lint.tools.frameworks import OTHER
from toolpen_lint.tools.headers import HeaderError
from toolpen_sdk.errors import ToolpenError

_MAX_EXCERPT = 400
_NEED_WHOLE_NOTEBOOK = frozenset({"unresolved-annotation", "unused-grant", "unused-ignore"})
_DOCSTRINGS, _SECURITY = "TP2", "TP4"
_Found = tuple[Finding, ToolDefinition | None]


class Checks(NamedTuple):
    """What to check in one module."""

    catalog: Catalog
    enabled: Collection[str]
    ignores: bool = True
    packed_only: bool = False
    skipped_tools: Collection[str] = ()


def check_module(module: Module, checks: Checks) -> Report:
    if not module.source.problem:
        return _guarded(module, checks)
    if not module.source.broken_cells:
        return _refusal(module, module.source.problem)
    # What a broken cell defines or uses is unknown. So no fix can be trusted, and nothing can be
    # called undefined or unused.
    report = _guarded(module, checks._replace(enabled=set(checks.enabled) - _NEED_WHOLE_NOTEBOOK))
    refusals = _refusal(module, *module.source.broken_cells).findings
    unfixable = (finding._replace(fix=None) for finding in report.findings)
    return report._replace(findings=(*refusals, *unfixable))


def _guarded(module: Module, checks: Checks) -> Report:
    """One odd file must not cost a repository its other findings, nor pass unchecked."""
    try:
        return _report(module, checks)
    except RecursionError:
        return _refusal(module, too_deep())
    except HeaderError as error:
        return _refusal(module, Problem("unreadable-file", *error.args))
    except ToolpenError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} in {os.path.basename(frame.filename)}, line {frame.lineno}"
        message = f"toolpen failed on this file ({cause}): please report it"
        return _refusal(module, Problem("unreadable-file", message))


def _report(module: Module, checks: Checks) -> Report:
    ignores = Ignores(module, checks.catalog)
    left_out = {tool for tool in tools_in(module) if _is_left_out(tool)}
    kept = []
    for finding, tool in _findings(module, checks):
        if checks.ignores and ignores.silences(finding, tool):
            continue
        is_about_security = finding.code.startswith(_SECURITY) or finding.rule == "unfollowed-code"
        if tool and tool.dialect is OTHER and not is_about_security:
            continue
        if finding.severity is not Severity.ERROR and _is_spared(finding, tool, module):
            continue
        # The app may still use a tool that its pack leaves out, so the flaws are still reported.
        if tool not in left_out or (finding.code.startswith(_SECURITY) and not checks.packed_only):
            kept.append(finding)
    if checks.ignores and "unused-ignore" in checks.enabled and not checks.skipped_tools:
        kept += ignores.unused(checks.enabled)
    tools = tuple(
        FoundTool(tool.name, module.path, _shown(tool.place, module).line, tool.framework)
        for tool in tools_in(module)
        if not (checks.packed_only and tool in left_out)
    )
    return Report(tools, _finished(kept, module), ignores.waivers())


def _is_spared(warning: Finding, tool: ToolDefinition | None, module: Module) -> bool:
    if tool and module.is_test:  # No model calls it, so only what would break the test matters.
        return True
    return module.is_example and warning.code.startswith(_DOCSTRINGS)  # It is kept short.


def _is_left_out(tool: ToolDefinition) -> bool:
    pack = tool.module.view.pack
    return bool(pack and pack.reason_left_out(tool.name, tool.module.path))


def _findings(module: Module, checks: Checks) -> Iterator[_Found]:
    tools = [tool for tool in tools_in(module) if tool.name not in checks.skipped_tools]
    tools = [tool for tool in tools if not tool.is_expected_to_fail]
    rules = []
    found: list[_Found] = []
    for name, kind in checks.catalog.rules.items():
        if name not in checks.enabled or not (tools or kind.check_module is not Rule.check_module):
            continue
        try:
            rule = kind.for_module(module)
            found += [(each, _tool_at(module, each.line)) for each in rule.check_module(module)]
            if kind.check is not Rule.check:
                found += [(_anchored(f, tool), tool) for tool in tools for f in rule.check(tool)]
        except (Exception, SystemExit):
            with blamed_on(kind, module):
                raise
        rules.append(rule)
    yield from found
    for with_body in (False, True) if tools else ():
        visitor = HeaderVisitor(rules, with_body=with_body)
        for tool in (tool for tool in tools if tool.dialect is not OTHER):
            yield from ((_anchored(finding, tool), tool) for finding in visitor.findings(tool))


def _tool_at(module: Module, line: int) -> ToolDefinition | None:
    return next((tool for tool in tools_in(module) if line in tool.lines), None)


def _anchored(finding: Finding, tool: ToolDefinition) -> Finding:
    """Keep a finding in the file being checked, so that it is the same whatever else is linted."""
    if finding.path != tool.module.path:
        related = (finding.place._replace(label="here"), *finding.related)
        finding = finding._replace(place=tool.place, related=related)
    return finding._replace(tool=tool.name)


def _refusal(module: Module, *problems: Problem) -> Report:
    findings = []
    for rule, message, line, column in problems:
        place = module.span(line, column, line, column + 1)
        findings.append(all_rules()[rule].for_module(module).finding(place, message))
    return Report(findings=_finished(findings, module))


def _finished(findings: list[Finding], module: Module) -> tuple[Finding, ...]:
    distinct: dict[object, Finding] = {}
    for finding in findings:
        # Tools that share a method share its findings. A flaw is kept for each, to be folded later.
        sharer = finding.tool if finding.flaw else None
        key = (finding.rule, finding.line, finding.column, finding.message, sharer)
        distinct.setdefault(key, finding)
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
    """Return a place with no secret in its excerpt, and counted within its cell in a notebook."""
    module = checked if place.path == checked.path else checked.view.load(place.path)
    place = place._replace(excerpt=masked(place.excerpt, module)[:_MAX_EXCERPT])
    if not module.source.notebook:
        return place
    cell, line = module.source.notebook.locate(place.line)
    return place._replace(cell=cell, line=line, end_line=place.end_line - place.line + line)
