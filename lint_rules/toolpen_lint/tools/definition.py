"""A tool as rules see it, whichever framework it is written for."""

from __future__ import annotations

import ast
from functools import cached_property

from toolpen_lint.project.scopes import Module
from toolpen_lint.tools.declaration import Declaration
from toolpen_lint.tools.documentation import Documentation


class ToolDefinition(Declaration):
    """A tool's declaration, with what it tells the model."""

    is_expected_to_fail = False

    @cached_property
    def documentation(self) -> Documentation:
        return Documentation(self)

    def texts(self) -> list[tuple[str, ast.AST, Module]]:
        """Return each text that describes the tool or a parameter, with the node that holds it."""
        return [(text.text, text.node, text.module) for text in self.documentation.texts()]
