"""Silencing a finding: by a `# toolpen: ignore[rule] reason` comment, or a tool's `waive`."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from toolpen_lint.engine.catalog import Catalog
from toolpen_lint.files.findings import Finding, Place, Waiver
from toolpen_lint.files.settings import toolpen_table
from toolpen_lint.project.bindings import DEFINITIONS
from toolpen_lint.project.lexing import comments_and_strings
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.positions import first_line
from toolpen_lint.project.scopes import Module
from toolpen_lint.rules.rule import Rule, hooks_of
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.finder import tools_in

_DIRECTIVE = re.compile(
    r"#\s*toolpen\s*:\s*ignore\b(?:\s*\[(?P<rules>[^\]\n]*)\])?(?P<reason>(?:[^#\n]|#\d)*)"
)


class Comment(NamedTuple):
    place: Place
    rules: tuple[str, ...]
    reason: str
    lines: range
    """The lines that it covers."""


class Ignores:
    """The comments and waivers that bear on one module, and which of them have been of use."""

    def __init__(self, module: Module, catalog: Catalog) -> None:
        self._module, self._catalog = module, catalog
        self._used: set[tuple[Comment, str]] = set()
        self._waivers: dict[Waiver, None] = {}

    def silences(self, finding: Finding, tool: ToolDefinition | None) -> bool:
        # A comment counts at the finding, at either end of its path, and at the head of its tool.
        places = [finding.place, *finding.related[:1], *finding.related[-1:]]
        if tool:
            places += [tool.place, tool.module.place(tool.definition.node)]
        matches = [
            (comment, word)
            for place in places
            for comment in _comments_of(self._module.view.load(place.path))
            for word in comment.rules
            if word in (finding.rule, finding.code) and place.line in comment.lines
        ]
        self._used.update(matches)
        name = tool.name if tool else None
        for comment, _ in matches:
            path, line = comment.place.path, comment.place.line
            self._waivers[Waiver(finding.rule, comment.reason, name, path, line)] = None
        return bool(matches) or (tool is not None and self._is_waived(finding.rule, tool))

    def _is_waived(self, rule: str, tool: ToolDefinition) -> bool:
        view = self._module.view
        tables = toolpen_table(view.settings.pyproject).get("tools", {})
        if not tables:
            return False
        file = os.path.relpath(tool.module.path, view.root).replace(os.sep, "/")
        key = f"{file}:{tool.name}" if f"{file}:{tool.name}" in tables else tool.name
        for selector, reason in tables.get(key, {}).get("waive", {}).items():
            if rule in self._catalog.named(selector):
                path = os.path.join(view.root, "pyproject.toml")
                line = _line_of_waiver(view.read_text(path) or "", key, selector)
                self._waivers[Waiver(rule, str(reason), tool.name, path, line)] = None
                return True
        return False

    def waivers(self) -> tuple[Waiver, ...]:
        return tuple(self._waivers)

    def unused(self, enabled: Collection[str]) -> Iterator[Finding]:
        for comment in _comments_of(self._module):
            rule = self._catalog.rules["unused-ignore"].for_module(self._module)
            for message, advice in self._faults(comment, enabled):
                yield rule.finding(comment.place, message, help=advice)

    def _faults(self, comment: Comment, enabled: Collection[str]) -> Iterator[tuple[str, str]]:
        if not comment.rules:
            advice = "write `# toolpen: ignore[rule-name] reason`"
            yield "this comment names no rule, so it ignores nothing", advice
        for word in comment.rules:
            name = self._catalog.name_of(word)
            if name is None:
                advice = self._catalog.suggest(word).strip() or "`toolpen rule` lists the rules"
                yield f"there is no rule `{word}`", advice
            elif name in enabled and not self._may_be_used(comment, word, name):
                yield f"there is no `{word}` here to ignore", "remove it from the comment"

    def _may_be_used(self, comment: Comment, word: str, name: str) -> bool:
        """A comment in a helper may serve the tools of a file that is not being linted."""
        module, rule = self._module, self._catalog.rules[name]
        if (comment, word) in self._used:
            return True
        is_for_tools = rule.check is not Rule.check or bool(hooks_of(rule))
        is_in_tool = any(comment.lines.start in tool.lines for tool in tools_in(module))
        if is_in_tool or not is_for_tools:
            return False
        importers = module.view.find("import", importing=[module.qualified.rpartition(".")[2]])
        return any(path != module.path for path in importers)


def _line_of_waiver(settings: str, key: str, selector: str) -> int:
    table = re.search(rf"""tools\.["']?{re.escape(key)}""", settings)
    position = settings.find(selector, table.start() if table else 0)
    return settings.count("\n", 0, max(position, 0)) + 1


@memoized
def _comments_of(module: Module) -> list[Comment]:
    has_any = "toolpen" in module.text and _DIRECTIVE.search(module.text)
    return list(_comments(module)) if has_any else []


def _comments(module: Module) -> Iterator[Comment]:
    notebook = module.source.notebook
    text = notebook.python if notebook else module.text
    line, counted = 1, 0
    for start, end, *_ in comments_and_strings(text):
        if text[start] != "#":
            continue
        for match in _DIRECTIVE.finditer(text, start, end):
            line += text.count("\n", counted, start)
            counted = start
            column = match.start() - text.rfind("\n", 0, start)
            place = module.span(line, column, line, column + len(match[0].rstrip()))
            rules = tuple(re.findall(r"[^\s,]+", match["rules"] or ""))
            reason = match["reason"].strip(" \t:-")
            yield Comment(place, rules, reason, _covered_lines(module, line))


def _covered_lines(module: Module, line: int) -> range:
    """Return the lines of the statement that a comment is in or above, less any block."""
    while line < len(module.lines) and module.lines[line - 1].lstrip()[:1] in ("", "#"):
        line += 1
    own_line = range(line, line + 1)
    enclosing = [node for node, _ in module.nodes_on([line]) if isinstance(node, ast.stmt)]
    if not enclosing:
        return own_line
    statement = enclosing[-1]
    if isinstance(statement, DEFINITIONS):
        # A comment beside one parameter of a long signature covers that parameter alone.
        closes_signature = module.lines[line - 1].lstrip().startswith(")")
        if line > statement.lineno and not closes_signature:
            return own_line
        return range(first_line(statement), max(statement.body[0].lineno, line + 1))
    body = getattr(statement, "body", None)
    last = body[0].lineno - 1 if body else statement.end_lineno or line
    return range(statement.lineno, last + 1) if line <= last else own_line
