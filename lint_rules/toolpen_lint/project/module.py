"""One file of a project, parsed."""

from __future__ import annotations

import ast
import os
import re
import sys
import typing
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

from toolpen_lint.files.findings import Place
from toolpen_lint.project.bindings import Binding, FunctionNode
from toolpen_lint.project.scopes import External, Scope, Symbol, last_name

if TYPE_CHECKING:
    from toolpen_lint.project.project import Project, View
    from toolpen_lint.project.source import Source
    from toolpen_lint.tools.definition import ToolDefinition

_NAME = re.compile(r"(?:def|class)\s+(\w+)")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_FIRST_LINE, _LAST_LINE = attrgetter("lineno"), attrgetter("end_lineno")
_DEFINITIONS = re.compile(r"def[ \t\\]"), re.compile(r"class[ \t\\]")


class Module(Scope):
    """A parsed file. One that cannot be parsed has a `source.problem`, and in its tree at most some of its cells."""

    node: ast.Module

    def __init__(self, path: str, source: Source, project: Project) -> None:
        self.path, self.source, self.project = path, source, project
        self.node, self.text = source.tree, source.text
        self.module, self.parent = self, None
        self.view: View = project.view(path)
        self.import_root, self.qualified = self.view.module_name(path)
        self._starring: set[str] = set()

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def tools(self) -> list[ToolDefinition]:
        """The tools whose function or class is defined in this file."""
        from toolpen_lint.tools.finder import find_tools

        return find_tools(self)

    @cached_property
    def assigned_attributes(self) -> frozenset[str]:
        """Each `name` for which the text has a `.name = ...`."""
        return frozenset(re.findall(r"\.(\w+) ?=(?!=)", self.text))

    def import_module(self, name: str, level: int = 0) -> Module | None:
        """Give the project's own module that this one would get by importing `name`; None for any other."""
        return self.view.find_module(self, name, level)

    def imported(self, binding: Binding, steps: int = 0) -> Symbol | None:
        """Give what an import statement of this module binds."""
        statement, alias = binding.node, binding.alias
        assert alias is not None
        if isinstance(statement, ast.ImportFrom):
            source = self.import_module(statement.module or "", statement.level)
            if source is self:  # A package's `from . import child`.
                found: Symbol | None = self._submodule(alias.name)
            else:
                found = source.member(alias.name, steps) if source else None
            # A folder of the project may share a library's name, as `agents` and `mcp` often do.
            return found or (
                None if statement.level else External(f"{statement.module}.{alias.name}")
            )
        name = alias.name if alias.asname else alias.name.partition(".")[0]
        target = self.import_module(alias.name)
        # Python too takes an installed package over a bare folder of its name.
        return (target and not target.is_bare_folder and self.import_module(name)) or External(name)

    @property
    def is_bare_folder(self) -> bool:
        folder, name = os.path.split(self.path)
        return name == "__init__.py" and name not in self.view.listing(folder).files

    def member(self, name: str, steps: int = 0) -> Symbol | None:
        return self.own(name, steps) or self._submodule(name) or self.starred(name, steps)

    def _submodule(self, name: str) -> Module | None:
        return self.import_module(name, 1) if os.path.basename(self.path) == "__init__.py" else None

    def starred(self, name: str, steps: int = 0) -> Symbol | None:
        """Give what `import *` brings under `name`. If only a library could have, it is taken to be the library's."""
        if "*" not in self.bindings or name in self._starring:
            return None
        self._starring.add(name)
        guesses: list[Symbol] = []
        try:
            for binding in reversed(self.bindings["*"]):
                assert isinstance(binding.node, ast.ImportFrom)
                if source := self.import_module(binding.node.module or "", binding.node.level):
                    if found := source.own(name, steps + 1):
                        return found
                    guesses += filter(None, [source.starred(name, steps + 1)])
                elif not binding.node.level and (
                    binding.node.module != "typing" or hasattr(typing, name)
                ):
                    guesses.append(External(f"{binding.node.module}.{name}"))
        finally:
            self._starring.discard(name)
        return min(guesses, key=_is_unlikely_source, default=None)

    def lines_matching(self, *patterns: re.Pattern[str]) -> list[int]:
        """Give the numbers of the lines on which a match starts, in order.

        Several patterns that each start with plain text are found much sooner than one with alternatives.
        """
        numbers, line, position = [], 1, 0
        for start in sorted(
            match.start() for pattern in patterns for match in pattern.finditer(self.text)
        ):
            line += self.text.count("\n", position, start)
            position = start
            numbers.append(line)
        return numbers

    @cached_property
    def _definition_lines(self) -> list[int]:
        return self.lines_matching(*_DEFINITIONS)

    def may_define_within(self, node: FunctionNode | ast.ClassDef) -> bool:
        """Tell from the text whether a body needs searching for definitions. Most do not."""
        lines = self._definition_lines
        return bisect_right(lines, node.end_lineno or node.lineno) > bisect_right(
            lines, node.lineno
        )

    def nodes_on(self, lines: list[int]) -> Iterator[tuple[ast.AST, Scope]]:
        """Give each node that spans one of these lines (in order), with its scope. Far quicker than `ast.walk`."""
        pending: list[tuple[ast.AST, Scope]] = [(self.node, self)] if lines else []
        while pending:
            node, scope = pending.pop()
            yield node, scope
            inner = scope.children[node] if type(node) in _SCOPES else scope
            near = [child for child in _children_near(node, lines) if _spans_any(child, lines)]
            pending += (
                (child, inner if isinstance(child, ast.stmt) else scope) for child in reversed(near)
            )

    def calls(self, *names: str) -> Iterator[tuple[ast.Call, Scope]]:
        """Give each call whose last word is one of `names`, or an import's alias for one, with its scope."""
        words = {name for name in names if name in self.text}
        if words:
            words.update(
                [
                    alias
                    for word in words
                    for alias in re.findall(rf"{word}[ \t]+as[ \t]+(\w+)", self.text)
                ]
            )
            for node, scope in self.nodes_on(
                self.lines_matching(*(re.compile(rf"{word} *[(\[]") for word in words))
            ):
                if isinstance(node, ast.Call) and last_name(node.func) in words:
                    yield node, scope

    def place(self, node: ast.AST, label: str = "") -> Place:
        """Give the place of a node of this module. That of a function or class is its name."""
        line: int = getattr(node, "lineno", 1)
        column = self._column(line, getattr(node, "col_offset", 0))
        is_named = isinstance(node, FunctionNode | ast.ClassDef)
        if is_named and (name := _NAME.search(self.lines[line - 1], column - 1)):
            return self.span(line, name.start(1) + 1, line, name.end(1) + 1, label)
        end_line = getattr(node, "end_lineno", None) or line
        return self.span(
            line,
            column,
            end_line,
            self._column(end_line, getattr(node, "end_col_offset", 0)),
            label,
        )

    def span(
        self, line: int, column: int, end_line: int, end_column: int, label: str = ""
    ) -> Place:
        """Give a place from lines and columns that count from 1."""
        excerpt = self.lines[line - 1] if line <= len(self.lines) else ""
        return Place(self.path, line, column, end_line, end_column, excerpt, label)

    def _column(self, line: int, offset: int) -> int:
        # `ast` counts bytes of UTF-8.
        text = self.lines[line - 1] if line <= len(self.lines) else ""
        return 1 + (
            offset
            if text.isascii()
            else len(text.encode(errors="replace")[:offset].decode(errors="ignore"))
        )


def _children_near(node: ast.AST, lines: list[int]) -> list[ast.AST]:
    """Give a node's children, but of a long block only the statements at these lines."""
    children: list[ast.AST] = []
    for field in node._fields:
        value = getattr(node, field, None)
        if type(value) is not list:
            children += [value] if isinstance(value, ast.AST) else []
        elif field == "body" and len(value) > 2 * len(lines):
            spans = (
                (bisect_left(value, n, key=_LAST_LINE), bisect_right(value, n, key=_FIRST_LINE))
                for n in lines
            )
            children += dict.fromkeys(
                each for start, stop in spans for each in value[start : max(stop, start + 1)]
            )
        else:
            children += [each for each in value if isinstance(each, ast.AST)]
    return children


def _spans_any(node: ast.AST, lines: list[int]) -> bool:
    last = getattr(node, "end_lineno", None)
    if last is None:
        return bool(
            node._fields
        )  # Such as `arguments`, which has no position but holds nodes that do.
    decorators = getattr(node, "decorator_list", None)
    index = bisect_left(lines, (decorators[0] if decorators else node).lineno)  # type: ignore[union-attr]
    return index < len(lines) and lines[index] <= last


def _is_unlikely_source(guess: Symbol) -> int:
    """Rank the libraries that `import *` may have brought a name from. Only `typing` is known for certain."""
    package = guess.qualified.partition(".")[0] if isinstance(guess, External) else "typing"
    return 0 if package == "typing" else 2 if package in sys.stdlib_module_names else 1
