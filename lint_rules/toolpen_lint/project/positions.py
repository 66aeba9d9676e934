"""A file's text, and the places in it."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter

from toolpen_lint.files.findings import Place
from toolpen_lint.project.bindings import DEFINITIONS, FunctionNode

_NAME = re.compile(r"(?:def|class)\s+(\w+)")
_FIRST_LINE, _LAST_LINE = attrgetter("lineno"), attrgetter("end_lineno")
_DEFINITION_KEYWORDS = re.compile(r"def[ \t\\]"), re.compile(r"class[ \t\\]")


class FileText:
    """The part of a module that knows only its text."""

    path: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def assigned_attributes(self) -> frozenset[str]:
        """Each `name` for which the text has a `.name = ...`."""
        return frozenset(re.findall(r"\.(\w+) ?=(?!=)", self.text))

    def lines_matching(self, *patterns: re.Pattern[str]) -> list[int]:
        """Return the numbers of the lines on which a match starts, in order.

        Several patterns that each start with plain text are much faster than one with alternatives.
        """
        matches = (match for pattern in patterns for match in pattern.finditer(self.text))
        return self._lines_at(match.start() for match in matches)

    def lines_holding(self, *texts: str) -> list[int]:
        """Return the same for plain texts. A pattern for each name would take long to compile."""
        starts = []
        for text in texts:
            start = -1
            while (start := self.text.find(text, start + 1)) >= 0:
                starts.append(start)
        return self._lines_at(starts)

    def _lines_at(self, starts: Iterable[int]) -> list[int]:
        numbers, line, position = [], 1, 0
        for start in sorted(starts):
            line += self.text.count("\n", position, start)
            position = start
            numbers.append(line)
        return numbers

    @cached_property
    def _definition_lines(self) -> list[int]:
        return self.lines_matching(*_DEFINITION_KEYWORDS)

    def may_define_within(self, node: FunctionNode | ast.ClassDef) -> bool:
        """Tell from the text whether a body needs searching for definitions. Most do not."""
        lines, last = self._definition_lines, node.end_lineno or node.lineno
        return bisect_right(lines, last) > bisect_right(lines, node.lineno)

    def place(self, node: ast.AST, label: str = "") -> Place:
        """Return the place of a node of this file. That of a function or class is its name."""
        line: int = getattr(node, "lineno", 1)
        column = self.column(line, getattr(node, "col_offset", 0))
        if isinstance(node, DEFINITIONS):
            name = _NAME.search(self._line(line), column - 1)
            if name:
                return self.span(line, name.start(1) + 1, line, name.end(1) + 1, label)
        end_line = getattr(node, "end_lineno", None) or line
        end_column = self.column(end_line, getattr(node, "end_col_offset", 0))
        return self.span(line, column, end_line, end_column, label)

    def span(
        self, line: int, column: int, end_line: int, end_column: int, label: str = ""
    ) -> Place:
        """Return a place from lines and columns that count from 1."""
        return Place(self.path, line, column, end_line, end_column, self._line(line), label)

    def column(self, line: int, offset: int) -> int:
        """Return the column, in characters from 1, of an offset of `ast`, which counts bytes."""
        text = self._line(line)
        if text.isascii():
            return offset + 1
        return len(text.encode(errors="replace")[:offset].decode(errors="ignore")) + 1

    def _line(self, number: int) -> str:
        return self.lines[number - 1] if number <= len(self.lines) else ""


def children_on(node: ast.AST, lines: list[int]) -> list[ast.AST]:
    """Return the children of a node that span one of these lines, which must be in order."""
    children: list[ast.AST] = []
    for field in node._fields:
        value = getattr(node, field, None)
        if isinstance(value, ast.AST):
            children.append(value)
        elif type(value) is not list:
            continue
        elif field == "body" and len(value) > 2 * len(lines):
            children += _statements_near(value, lines)
        else:
            children += [each for each in value if isinstance(each, ast.AST)]
    return [child for child in children if _spans_any(child, lines)]


def _statements_near(block: list[ast.stmt], lines: list[int]) -> list[ast.stmt]:
    found: dict[ast.stmt, None] = {}
    for line in lines:
        start = bisect_left(block, line, key=_LAST_LINE)
        stop = bisect_right(block, line, key=_FIRST_LINE)
        found.update(dict.fromkeys(block[start : max(stop, start + 1)]))
    return list(found)


def _spans_any(node: ast.AST, lines: list[int]) -> bool:
    last = getattr(node, "end_lineno", None)
    if last is None:
        # A node such as `arguments` has no position, but holds nodes that do.
        return bool(node._fields)
    index = bisect_left(lines, first_line(node))
    return index < len(lines) and lines[index] <= last


def first_line(node: ast.AST) -> int:
    """Return the line on which a node starts, counting a definition's decorators."""
    decorators = getattr(node, "decorator_list", None)
    line: int = _FIRST_LINE(decorators[0] if decorators else node)
    return line
