"""Strings that a model is shown, and where in the source each of their lines is."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from toolpen_lint.files.findings import Place
from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Class, Expression, Function, Module


class Text(NamedTuple):
    """A string that a model is shown."""

    text: str
    node: ast.AST
    module: Module
    about: str | None = None
    """The parameter that it describes, if it is not about the whole tool."""
    line: int | None = None
    """Which line of the string it starts on, when it is only a part."""

    @property
    def place(self) -> Place:
        return self.module.place(self.node) if self.line is None else self.line_place(self.line)

    def line_place(self, index: int) -> Place:
        """Return the place of one of the string's lines, counted from 0."""
        whole = self.module.place(self.node)
        is_raw = whole.excerpt[whole.column - 1 : whole.column] in "rR"
        if not isinstance(self.node, ast.Constant):
            return whole
        for number in range(whole.line, whole.end_line + 1):
            source = self.module.lines[number - 1]
            escapes = [] if is_raw else re.findall(r"\\(.?)", source)
            index -= escapes.count("n") + ("" not in escapes)
            if index < 0:
                indent = len(source) - len(source.lstrip())
                start = whole.column if number == whole.line else indent + 1
                return self.module.span(number, start, number, len(source.rstrip()) + 1)
        return whole


def docstring_of(definition: Function | Class) -> Text | None:
    match definition.node.body[0]:
        case ast.Expr(ast.Constant(str() as text) as node):
            return Text(text, node, definition.module)
    return None


def text_of(given: Expression, about: str | None = None) -> Text | None:
    node, scope = given.scope.follow(given.node)
    text = constant(node, scope)
    return Text(text, node, scope.module, about) if isinstance(text, str) else None


def strings_in(given: Expression) -> list[Text]:
    """Return the literal parts of a value that is only finished at run time."""
    root, scope = given.scope.follow(given.node)
    values = (node.value for node in ast.walk(root) if isinstance(node, ast.Constant))
    return [Text(value, root, scope.module) for value in values if isinstance(value, str)]
