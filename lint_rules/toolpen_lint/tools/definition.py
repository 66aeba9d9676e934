"""A tool as rules see it, whichever framework it is written for."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolpen_lint.files.findings import Place
from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Class, Definition, Expression, Function, last_name

if TYPE_CHECKING:
    from toolpen_lint.project.module import Module
    from toolpen_lint.tools.documentation import Documentation
    from toolpen_lint.tools.frameworks.dialect import Dialect
    from toolpen_lint.tools.parameters import Parameter


@dataclass(frozen=True, eq=False)
class ToolDefinition:
    dialect: Dialect
    definition: Function | Class
    """The decorated or registered function, or the tool's class."""
    function: Function | None
    """What a call runs. For a class that is `forward` or its like, which may be inherited from another module."""
    options: Mapping[str, Expression]
    """The keywords of the decorator or registering call; or a class's attributes, inherited ones included."""
    registration: Expression | None = None
    """The decorator or the call that makes a function a tool."""
    registry: object = None
    """The server, agent or toolset that it is registered with, within which its name must be unique."""

    @property
    def framework(self) -> str:
        return self.dialect.name

    @property
    def module(self) -> Module:
        return self.definition.module

    @property
    def is_class(self) -> bool:
        return isinstance(self.definition, Class)

    @property
    def owner(self) -> Class | None:
        """The class that `self` is an instance of while the tool runs."""
        return self.definition if isinstance(self.definition, Class) else self.definition.owner

    @cached_property
    def place(self) -> Place:
        return self.module.place(self.definition.node)

    @property
    def lines(self) -> range:
        node = self.definition.node
        return range(
            min(part.lineno for part in (node, *node.decorator_list)),
            (node.end_lineno or node.lineno) + 1,
        )

    @property
    def is_decorated(self) -> bool:
        """Whether it becomes a tool where it is defined, and not by a later call."""
        return (
            self.registration is not None
            and self.registration.node in self.definition.node.decorator_list
        )

    @property
    def maker(self) -> str:
        """The last word of the decorator or registering call, such as "tool_plain"."""
        return last_name(self.registration.node) if self.registration else ""

    @cached_property
    def has_known_bases(self) -> bool:
        """Whether it is a class that inherits no attribute from a library's ready-made tool or mixin."""
        from toolpen_lint.tools.classes import has_known_bases

        return isinstance(self.definition, Class) and has_known_bases(self.definition)

    def lacks(self, attribute: str) -> bool:
        """Whether it is a class without this attribute, which no subclass could be meant to add."""
        from toolpen_lint.tools.classes import is_subclassed

        if self.option(attribute) is not None or not self.has_known_bases:
            return False
        assert isinstance(self.definition, Class)
        return attribute not in self.module.assigned_attributes and not is_subclassed(
            self.definition
        )

    def is_rewritten(self, attribute: str) -> bool:
        """Whether a decorator of the project's own may replace the function's `__signature__` or `__doc__`."""
        return any(attribute in wrapper.text for wrapper in self._own_decorators)

    @cached_property
    def _own_decorators(self) -> list[Definition]:
        if self.function is None:
            return []
        nodes = (
            node.func if isinstance(node, ast.Call) else node
            for node in self.function.node.decorator_list
        )
        own = (
            found
            for node in nodes
            if isinstance(found := self.function.parent.resolve(node), Definition)
        )
        return [
            wrapper
            for wrapper in own
            if wrapper.qualified.partition(".")[0] not in self.dialect.packages
        ]

    def option(self, key: str) -> Any:
        """Give the value of an option: None if it is not given, UNKNOWN if it is not a constant."""
        return constant(*self.options[key]) if key in self.options else None

    @cached_property
    def known_name(self) -> str | None:
        """The name that a model sees, or None if that is only known at run time."""
        name = self.option("name")
        if name is None and not self.is_class:
            return self.definition.node.name
        return name if isinstance(name, str) else None

    @property
    def name(self) -> str:
        return self.known_name or self.definition.node.name

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The parameters of `function` that a model fills in: not `self`, nor what the framework injects."""
        from toolpen_lint.tools.parameters import model_parameters

        return model_parameters(self)

    @cached_property
    def documentation(self) -> Documentation:
        from toolpen_lint.tools.documentation import Documentation

        return Documentation(self)

    def texts(self) -> list[tuple[str, ast.AST, Module]]:
        """Give every text that describes the tool or a parameter to a model, with the node that holds it."""
        return [(text.text, text.node, text.module) for text in self.documentation.texts()]
