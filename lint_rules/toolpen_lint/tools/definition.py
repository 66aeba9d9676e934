"""A tool as rules see it, whichever framework it is written for."""

from __future__ import annotations

import ast
import re
from functools import cached_property

from toolpen_lint.project.scopes import Function, Module, Scope
from toolpen_lint.tools.declaration import Declaration
from toolpen_lint.tools.documentation import Documentation

_EXPECTS_FAILURE = re.compile(r"raises\(|warns\(|assertRaises|assertWarns|xfail")


class ToolDefinition(Declaration):
    """A tool's declaration, with what it tells the model."""

    @property
    def is_expected_to_fail(self) -> bool:
        """Whether it is part of a test that expects an error or a warning."""
        if not self.module.is_test:
            return False
        scope: Scope = self.definition
        while isinstance(scope.parent, Function):
            scope = scope.parent
        if isinstance(scope, Function) and scope is not self.definition:
            return bool(_EXPECTS_FAILURE.search(scope.text))
        if self.is_class:  # Its faults show only when a test makes it.
            return bool(_EXPECTS_FAILURE.search(self.module.text))
        enclosing = self.module.nodes_on([self.definition.node.lineno])
        items = [item for node, _ in enclosing if isinstance(node, ast.With) for item in node.items]
        return any(_EXPECTS_FAILURE.search(ast.unparse(item)) for item in items)

    @cached_property
    def memo(self) -> dict[object, object]:
        """Room for results about this tool."""
        return {}

    @cached_property
    def documentation(self) -> Documentation:
        return Documentation(self)

    def texts(self) -> list[tuple[str, ast.AST, Module]]:
        """Return each text that describes the tool or a parameter, with the node that holds it."""
        return [(text.text, text.node, text.module) for text in self.documentation.texts()]
