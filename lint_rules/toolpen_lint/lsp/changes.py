"""Which tools of a file an edit leaves alone, so that their findings can be shown again at once.

This goes by the names that each statement uses. It can miss an effect, as through a global that
another function changes, so a full check follows when the typing pauses.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from toolpen_lint.files.findings import Finding, Place
from toolpen_lint.project.bindings import collect_bindings
from toolpen_lint.project.lexing import comments_and_strings
from toolpen_lint.project.positions import first_line
from toolpen_lint.project.scopes import Module
from toolpen_lint.tools.finder import tools_in


class Change:
    """The one range of lines in which two versions of a module differ."""

    def __init__(self, old: Module, new: Module) -> None:
        self._old, self._new = old, new
        start = _common_length(old.lines, new.lines)
        tail = _common_length(old.lines[start:][::-1], new.lines[start:][::-1])
        self._before = range(start + 1, len(old.lines) - tail + 1)
        self._after = range(start + 1, len(new.lines) - tail + 1)

    def untouched_tools(self) -> set[str]:
        touched = [
            *_statements_on(self._old, self._before),
            *_statements_on(self._new, self._after),
        ]
        bound = [_bound_names(statement) for statement in touched]
        if self._old.source.problem or not all(bound) or any("*" in names for names in bound):
            return set()
        names = set[str]().union(*bound)
        rest = {each: self._words(each) for each in self._new.node.body if each not in touched}
        while users := [each for each, words in rest.items() if not names.isdisjoint(words)]:
            for statement in users:
                names |= _bound_names(statement)
                del rest[statement]
        lines = {line for statement in rest for line in _lines(statement)}
        tools = tools_in(self._new)
        affected = {tool.name for tool in tools if tool.lines.start not in lines or tool.dispatch}
        known = {tool.name for tool in tools_in(self._old)}
        return {tool.name for tool in tools if tool.name in known} - affected

    def _words(self, statement: ast.stmt) -> frozenset[str]:
        lines = _lines(statement)
        return _names_in("\n".join(self._new.lines[lines.start - 1 : lines.stop - 1]))

    def moved(self, findings: list[Finding]) -> Iterator[Finding]:
        """Yield the findings outside the changed lines, at their new places."""
        for finding in findings:
            if finding.line not in self._before:
                related = tuple(map(self._moved, finding.related))
                yield finding._replace(place=self._moved(finding.place), related=related)

    def _moved(self, place: Place) -> Place:
        if place.path != self._new.path or place.line < self._before.stop:
            return place
        added = len(self._after) - len(self._before)
        return place._replace(line=place.line + added, end_line=place.end_line + added)


@lru_cache(maxsize=2048)
def _names_in(code: str) -> frozenset[str]:
    """Return the words of some code, less those of comments and strings, which name other tools."""
    pieces, position = [], 0
    for token in comments_and_strings(code):
        if not token.fields:  # An f-string holds code.
            pieces.append(code[position : token.start])
            position = token.end
    return frozenset(re.findall(r"\w+", " ".join([*pieces, code[position:]])))


def _common_length(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def _lines(statement: ast.stmt) -> range:
    return range(first_line(statement), (statement.end_lineno or statement.lineno) + 1)


def _statements_on(module: Module, lines: range) -> Iterator[ast.stmt]:
    """Yield the top-level statements that hold a changed line, or the line on either side."""
    for statement in module.node.body:
        own = _lines(statement)
        if own.start <= lines.stop and lines.start <= own.stop:
            yield statement


def _bound_names(statement: ast.stmt) -> set[str]:
    return set(collect_bindings(ast.Module([statement], [])))
