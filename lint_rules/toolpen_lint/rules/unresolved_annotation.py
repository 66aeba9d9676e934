from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.project.scopes import Definition, Function, Scope, last_name
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.annotations import subscript_items, unquote
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_lint.tools.frameworks.pydantic_types import reachable
from toolpen_lint.tools.parameters import model_fields, signature


class UnresolvedAnnotation(Rule):
    """An annotation names something that does not exist when the tool is defined.

    A framework evaluates a tool's annotations to make its schema, even quoted ones and those under
    `from __future__ import annotations`. So a name that is imported only under `TYPE_CHECKING`, or
    defined further down, passes the type checker and then raises `NameError` on import.
    """

    code = "TP105"
    severity = Severity.ERROR
    examples = (
        Bad(
            """
            from typing import TYPE_CHECKING
            from toolpen import tool

            if TYPE_CHECKING:
                from decimal import Decimal

            @tool
            def add_tax(price: "Decimal") -> str: ...
            """,
            line=8,
        ),
        Good(
            """
            from decimal import Decimal
            from toolpen import tool

            @tool
            def add_tax(price: "Decimal") -> str: ...
            """
        ),
    )

    def visit_FunctionDef(self, node: cst.FunctionDef) -> None:
        function = self.tool.function
        assert function is not None
        if not self.tool.documentation.is_signature_evaluated or _is_generic(function):
            return
        for parameter in signature(function):
            self._check(parameter.annotation, parameter.scope)
        if node.returns and self.tool.framework != "crewai":
            self._check(function.node.returns, function.parent)

    def visit_Param(self, node: cst.Param | cst.AnnAssign) -> None:
        parameter = self.schema_parameter(node)
        if parameter is None:
            return
        if isinstance(node, cst.AnnAssign):
            self._check(parameter.annotation, parameter.scope)
        if self.tool.framework == "smolagents":
            return  # It never looks inside a model.
        for part in reachable(parameter.type):
            model = part.definition
            if part.kind == "model" and model and not _has_type_parameters(model):
                for field in model_fields(model):
                    if field.scope.module is model.module:
                        self._check(field.annotation, model)

    visit_AnnAssign = visit_Param

    def _check(self, annotation: ast.expr | None, scope: Scope) -> None:
        for name in _names(annotation, 0):
            problem = _problem(name, scope, self.tool)
            if annotation and problem:
                advice = "import or define it at the top of the module, outside `if TYPE_CHECKING:`"
                self.report(scope.module.place(annotation), problem, help=advice)


def _is_generic(function: Function) -> bool:
    return any(map(_has_type_parameters, filter(None, (function, function.owner))))


def _has_type_parameters(scope: Definition) -> bool:
    return bool(re.search(r"(?:def|class) +\w+\[", scope.module.lines[scope.node.lineno - 1]))


def _names(node: ast.expr | None, depth: int) -> Iterator[str]:
    """Yield the first name of each type, and any quoted text that is no expression."""
    match node:
        case ast.Name(name):
            yield name
        case ast.Constant(str() as text) if depth < 5:
            inner = unquote(node)
            yield from _names(inner, depth + 1) if inner else [text]
        case ast.Attribute(value):
            yield from _names(value, depth)
        case ast.Subscript(value):
            items = {"Literal": [], "Annotated": subscript_items(node)[:1]}.get(
                last_name(value), [node.slice]
            )
            yield from (name for item in (value, *items) for name in _names(item, depth))
        case ast.BinOp(left, _, right):
            yield from (*_names(left, depth), *_names(right, depth))
        case ast.Tuple(items) | ast.List(items):
            yield from (name for item in items for name in _names(item, depth))


def _problem(name: str, scope: Scope, tool: ToolDefinition) -> str | None:
    if not name.isidentifier():
        return f"{name!r} is not a type"
    binder = scope.binder(name)
    if binder is None:
        is_defined = scope.lookup(name) or f"global {name}" in scope.module.text
        return None if is_defined else f"`{name}` is not defined"
    bindings = [binding for binding in binder.bindings[name] if not binding.type_checking]
    if not bindings:
        return f"`{name}` exists only for the type checker"
    is_later = getattr(bindings[0].node, "lineno", 0) > tool.definition.node.lineno
    is_global = binder is scope is scope.module and not hasattr(builtins, name)
    if tool.is_decorated and is_later and is_global:
        return f"`{name}` is only defined further down"
    return None
