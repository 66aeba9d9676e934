"""Strings that a model is shown, and where in the source each of their lines is."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING, NamedTuple

from toolpen_lint.files.findings import Place
from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Class, Expression, Function

if TYPE_CHECKING:
    from toolpen_lint.project.module import Module


class Text(NamedTuple):
    """A string that a model is shown. `about` names the parameter that it describes, if it is not about the tool."""

    text: str
    node: ast.AST
    module: Module
    about: str | None = None
    line: int | None = None
    """Which line of the string it starts on, when it is only a part."""

    @property
    def place(self) -> Place:
        return self.module.place(self.node) if self.line is None else self.line_place(self.line)

    def line_place(self, index: int) -> Place:
        """Give the place of one of the string's lines, counted from 0."""
        whole = self.module.place(self.node)
        is_raw = whole.excerpt[whole.column - 1 : whole.column] in "rR"
        for number in (
            range(whole.line, whole.end_line + 1) if isinstance(self.node, ast.Constant) else ()
        ):
            source = self.module.lines[number - 1]
            escapes = [] if is_raw else re.findall(r"\\(.?)", source)
            index -= escapes.count("n") + ("" not in escapes)
            if index < 0:
                start = (
                    whole.column if number == whole.line else len(source) - len(source.lstrip()) + 1
                )
                return self.module.span(number, start, number, len(source.rstrip()) + 1)
        return whole


def docstring_of(definition: Function | Class) -> Text | None:
    match definition.node.body[0]:
        case ast.Expr(ast.Constant(str() as text) as node):
            return Text(text, node, definition.module)
    return None


def text_of(given: Expression, about: str | None = None) -> Text | None:
    node, scope = given.scope.follow(given.node)
    return (
        Text(text, node, scope.module, about)
        if isinstance(text := constant(node, scope), str)
        else None
    )
