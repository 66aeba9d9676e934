"""Silencing a finding, by a `# toolpen: ignore[rule] reason` comment or by a tool's `waive` setting."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

from toolpen_lint.files.findings import Finding, Place, Waiver
from toolpen_lint.files.settings import rules_named, toolpen_table
from toolpen_lint.project.bindings import FunctionNode
from toolpen_lint.rules import all_rules
from toolpen_lint.rules.rule import Rule
from toolpen_sdk.errors import suggestion

if TYPE_CHECKING:
    from toolpen_lint.project.module import Module
    from toolpen_lint.tools.definition import ToolDefinition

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

    def __init__(self, module: Module) -> None:
        self._module = module
        self._comments = _comments_of(module)
        self._used: set[tuple[Comment, str]] = set()
        self._waivers: dict[Waiver, None] = {}

    def silences(self, finding: Finding, tool: ToolDefinition | None) -> bool:
        # A comment counts where the finding is, at either end of its way, and at the head of its tool.
        places = [
            finding.place,
            *finding.related[:1],
            *finding.related[-1:],
            *([tool.place] if tool else []),
        ]
        name = tool.name if tool else None
        matches = [
            (comment, word)
            for place in places
            for comment in _comments_of(self._module.view.load(place.path))
            for word in comment.rules
            if word in (finding.rule, finding.code) and place.line in comment.lines
        ]
        self._used.update(matches)
        for comment, _ in matches:
            self._waivers[
                Waiver(finding.rule, comment.reason, name, comment.place.path, comment.place.line)
            ] = None
        return bool(matches) or (name is not None and self._is_waived(finding.rule, name))

    def _is_waived(self, rule: str, tool: str) -> bool:
        view = self._module.view
        waive = (
            toolpen_table(view.settings.pyproject).get("tools", {}).get(tool, {}).get("waive", {})
        )
        for selector, reason in waive.items():
            if rule in rules_named(selector):
                path = os.path.join(view.root, "pyproject.toml")
                text = view.read_text(path) or ""
                line = (
                    text.count(
                        "\n", 0, max(text.find(selector, max(text.find(f"tools.{tool}"), 0)), 0)
                    )
                    + 1
                )
                self._waivers[Waiver(rule, str(reason), tool, path, line)] = None
                return True
        return False

    def waivers(self) -> tuple[Waiver, ...]:
        return tuple(self._waivers)

    def unused(self, enabled: Collection[str]) -> Iterator[Finding]:
        if not self._comments:
            return
        report = all_rules()["unused-ignore"](self._module).finding
        names = {word: name for name, rule in all_rules().items() for word in (name, rule.code)}
        for comment in self._comments:
            if not comment.rules:
                advice = "write `# toolpen: ignore[rule-name] reason`"
                yield report(
                    comment.place, "this comment names no rule, so it ignores nothing", help=advice
                )
            for word in comment.rules:
                if word not in names:
                    advice = (
                        suggestion(word, list(names)).strip() or "`toolpen rule` lists the rules"
                    )
                    yield report(comment.place, f"there is no rule `{word}`", help=advice)
                elif names[word] in enabled and not self._may_be_used(comment, word, names[word]):
                    yield report(
                        comment.place,
                        f"there is no `{word}` here to ignore",
                        help="remove it from the comment",
                    )

    def _may_be_used(self, comment: Comment, word: str, rule: str) -> bool:
        """A comment in a helper may be there for the tools of another file, which need not be linted in this run."""
        module = self._module
        if (comment, word) in self._used:
            return True
        if all_rules()[rule].check is Rule.check or any(
            comment.lines.start in tool.lines for tool in module.tools
        ):
            return False
        importers = module.view.find("import", importing=[module.qualified.rpartition(".")[2]])
        return any(path != module.path for path in importers)


def _comments_of(module: Module) -> list[Comment]:
    if _comments_of not in module.memo:
        module.memo[_comments_of] = (
            list(_comments(module))
            if "toolpen" in module.text and _DIRECTIVE.search(module.text)
            else []
        )
    comments: list[Comment] = module.memo[_comments_of]
    return comments


def _comments(module: Module) -> Iterator[Comment]:
    from toolpen_lint.project.lexing import comments_and_strings

    notebook = module.source.notebook
    text = notebook.python if notebook else module.text
    line, counted = 1, 0
    for start, end, *_ in comments_and_strings(text):
        for match in _DIRECTIVE.finditer(text, start, end) if text[start] == "#" else ():
            line += text.count("\n", counted, start)
            counted, margin = start, text.rfind("\n", 0, start)
            place = module.span(
                line, match.start() - margin, line, match.start() - margin + len(match[0].rstrip())
            )
            rules = tuple(re.findall(r"[^\s,]+", match["rules"] or ""))
            yield Comment(
                place, rules, match["reason"].strip(" \t:-"), _covered_lines(module, line)
            )


def _covered_lines(module: Module, line: int) -> range:
    """Give the lines of the statement that a comment is in or above; of a compound statement, only its head."""
    while line < len(module.lines) and module.lines[line - 1].lstrip()[:1] in ("", "#"):
        line += 1
    statement = None
    for node, _ in module.nodes_on([line]):
        statement = node if isinstance(node, ast.stmt) else statement
    if statement is None:
        return range(line, line + 1)
    if isinstance(statement, FunctionNode | ast.ClassDef):
        # A comment beside one parameter of a long signature speaks for that parameter alone.
        first = min(node.lineno for node in (statement, *statement.decorator_list))
        beside_parameter = line > statement.lineno and not module.lines[
            line - 1
        ].lstrip().startswith(")")
        return (
            range(line, line + 1)
            if beside_parameter
            else range(first, max(statement.body[0].lineno, line + 1))
        )
    body = getattr(statement, "body", None)
    last = body[0].lineno - 1 if body else statement.end_lineno or line
    return range(statement.lineno, last + 1) if line <= last else range(line, line + 1)
