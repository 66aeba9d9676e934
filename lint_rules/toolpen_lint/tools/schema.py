"""Where the schema of a tool's arguments comes from: its signature, `inputs` or `args_schema`."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import Any, NamedTuple

from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Class, Expression, Module, last_name
from toolpen_lint.tools.declaration import Declaration
from toolpen_lint.tools.parameters import Parameter, model_fields


class Input(NamedTuple):
    """One item of a smolagents-style `inputs`."""

    name: str
    declared: Any
    key: ast.AST
    value: ast.expr
    module: Module

    def node_of(self, field: str) -> ast.AST:
        if isinstance(self.value, ast.Dict):
            for key, node in zip(self.value.keys, self.value.values, strict=True):
                if getattr(key, "value", None) == field:
                    return node
        return self.key


class Schema:
    def __init__(self, tool: Declaration) -> None:
        self._tool = tool
        self._in_signature: dict[ast.AST, list[Expression]] = {}

    @cached_property
    def schema_class(self) -> Class | None:
        if self._tool.dispatch:
            return self._tool.dispatch.model
        given = self._tool.options.get("args_schema")
        found = given and given.scope.resolve(given.node)
        return found if isinstance(found, Class) else None

    @cached_property
    def schema_fields(self) -> list[Parameter] | None:
        """The fields of `args_schema`, if that is a class of the project."""
        return model_fields(self.schema_class) if self.schema_class else None

    @cached_property
    def inputs(self) -> list[Input] | None:
        """The items of `inputs`, if it is a dict whose keys can be known."""
        declared = self._tool.option("inputs")
        if not self._tool.dialect.has_inputs or not isinstance(declared, dict):
            return None
        given = self._tool.options["inputs"]
        node, scope = given.scope.follow(given.node)
        pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
        written = {constant(key, scope): (key, value) for key, value in pairs if key}
        return [
            Input(str(name), item, *written.get(name, (node, node)), scope.module)
            for name, item in declared.items()
        ]

    @cached_property
    def is_from_signature(self) -> bool:
        """Whether the schema is made from the function's signature, and not declared beside it."""
        tool = self._tool
        if tool.dispatch:
            return False
        if tool.dialect.has_inputs:
            is_inferred = tool.framework == "toolpen" and "inputs" not in tool.options
            return is_inferred or not tool.is_class
        if tool.option("args_schema") is not None or tool.option("infer_schema") is False:
            return False
        if tool.is_class:
            return tool.has_known_bases and bool(tool.known_name)
        return not self.takes_one_string

    @property
    def takes_one_string(self) -> bool:
        """Whether it is LangChain's plain `Tool`, which always passes its function one string."""
        registration = self._tool.registration
        if self._tool.framework != "langchain" or registration is None:
            return False
        maker = getattr(registration.node, "func", None)
        return maker is not None and "Tool" in ast.unparse(maker).split(".")

    @property
    def is_signature_evaluated(self) -> bool:
        """Whether the annotations are evaluated. smolagents does so even beside `inputs`."""
        is_skipped = (
            self._tool.option("skip_forward_signature_validation") or self._tool.is_indirect
        )
        return self.is_from_signature or (self._tool.framework == "smolagents" and not is_skipped)

    @property
    def schema_parameters(self) -> tuple[Parameter, ...]:
        """The annotated names from which the schema is made."""
        return self._tool.parameters if self.is_from_signature else tuple(self.schema_fields or ())

    @cached_property
    def schema_parameters_by_node(self) -> dict[ast.AST | None, Parameter]:
        return {each.node: each for each in self.schema_parameters}

    @cached_property
    def parameters_by_node(self) -> dict[ast.AST | None, Parameter]:
        """Those, and the function's own."""
        return self.schema_parameters_by_node | {each.node: each for each in self._tool.parameters}

    def in_signature(self, parameter: Parameter) -> list[Expression]:
        """Return the descriptions that the framework reads in an annotation or a default."""
        if parameter.node not in self._in_signature:
            self._in_signature[parameter.node] = self._describing(parameter)
        return self._in_signature[parameter.node]

    def _describing(self, parameter: Parameter) -> list[Expression]:
        dialect = self._tool.dialect
        in_field = parameter.field_option("description") if dialect.reads_fields else None
        found = [in_field] if in_field else []
        if not dialect.reads_annotated_text or not isinstance(parameter.node, ast.arg):
            return found
        for node, scope in parameter.type.metadata:
            if isinstance(node, ast.Call) and last_name(node) == "Doc":
                if node.args and dialect.name == "toolpen":
                    found.append(Expression(node.args[0], scope))
            elif isinstance(node, ast.JoinedStr) or isinstance(constant(node, scope), str):
                found.append(Expression(node, scope))
        return found
