"""How a tool is declared: its function or class, and the options that it is given."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from toolpen_lint.files.findings import Place
from toolpen_lint.project.constants import constant
from toolpen_lint.project.positions import first_line
from toolpen_lint.project.scopes import Class, Definition, Expression, Function, Module, last_name
from toolpen_lint.tools.frameworks.dialect import Dialect
from toolpen_lint.tools.parameters import Parameter, mentioned_names, signature

_OPAQUE_KINDS = ("unknown", "any", "class", "external")


class Dispatch(NamedTuple):
    """How a function that takes a dict of arguments, for one tool or for several, is called."""

    name: str = ""
    """The parameter that gets the tool's name, if one does."""
    arguments: str = ""
    """The parameter that gets the dict, if one does."""
    request: str = ""
    """Otherwise, the parameter that holds them: as `.name` and `.arguments`, the same under
    `.params`, or for Strands as `["input"]`."""
    schema: dict[str, Any] | None = None
    """The JSON Schema of the arguments, as far as it is constant."""
    model: Class | None = None
    """Or the pydantic model that the schema is made from."""


@dataclass(frozen=True, eq=False)
class Declaration:
    dialect: Dialect
    definition: Function | Class
    """The decorated or registered function, or the tool's class."""
    function: Function | None
    """What a call runs. For a class that is `forward` or its like, which may be inherited."""
    options: Mapping[str, Expression]
    """The keywords of the decorator or registering call, or the attributes of the class."""
    registration: Expression | None = None
    """The decorator or the call that makes a function a tool."""
    registry: object = None
    """The server, agent or toolset within which its name must be unique."""
    has_known_bases: bool = False
    """Whether it is a class that inherits nothing from a library's ready-made tool or mixin."""
    dispatch: Dispatch | None = None
    is_indirect: bool = False
    """Whether the project's own code stands between `function` and the framework, and may change
    the signature or the description that the model sees."""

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
        """The tool's name in its definition. A dispatcher's tool is placed where it is listed."""
        listed = self.options.get("name") if self.dispatch else None
        if listed and listed.scope.module is self.module:
            return self.module.place(listed.node)
        return self.module.place(self.definition.node)

    @property
    def lines(self) -> range:
        node = self.definition.node
        return range(first_line(node), (node.end_lineno or node.lineno) + 1)

    @property
    def is_decorated(self) -> bool:
        """Whether it becomes a tool where it is defined, and not by a later call."""
        decorators = self.definition.node.decorator_list
        return self.registration is not None and self.registration.node in decorators

    @property
    def maker(self) -> str:
        """The last word of the decorator or registering call, such as "tool_plain"."""
        return last_name(self.registration.node) if self.registration else ""

    def lacks(self, attribute: str) -> bool:
        """Tell whether it is a class without this attribute, which no subclass is meant to add."""
        if self.option(attribute) is not None or not self.has_known_bases:
            return False
        assert isinstance(self.definition, Class)
        is_set_later = attribute in self.module.assigned_attributes
        return not is_set_later and not is_subclassed(self.definition)

    def is_rewritten(self, attribute: str) -> bool:
        """Tell whether the project's code may replace the `__signature__` or the `__doc__`."""
        if self.is_indirect:
            return True
        return any(attribute in wrapper.text for wrapper in self._own_decorators)

    @cached_property
    def _own_decorators(self) -> list[Definition]:
        if self.function is None:
            return []
        found = []
        for node in self.function.node.decorator_list:
            wrapper = self.function.parent.resolve(getattr(node, "func", node))
            if isinstance(wrapper, Definition):
                found.append(wrapper)
        packages = self.dialect.packages
        return [each for each in found if each.qualified.partition(".")[0] not in packages]

    def option(self, key: str) -> Any:
        """Return an option's value: None if it is not given, UNKNOWN if it is not a constant."""
        return constant(*self.options[key]) if key in self.options else None

    @cached_property
    def known_name(self) -> str | None:
        """The name that a model sees, or None if that is only known at run time."""
        name = self.option("name")
        if name is None and not self.is_class and not self.dispatch:
            return self.definition.node.name
        return name if isinstance(name, str) else None

    @property
    def name(self) -> str:
        return self.known_name or self.definition.node.name

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The parameters that a model fills in: not `self`, nor those that are injected."""
        if self.function is None or self.dispatch:
            return ()
        every = enumerate(signature(self.function))
        supplied = [p for index, p in every if not self.dialect.is_injected(self, p, index)]
        if self.is_rewritten("__signature__") and not all(map(self._is_data, supplied)):
            # What such code injects is taken to be whatever is neither plain data nor documented.
            mentioned = mentioned_names(ast.get_docstring(self.function.node, clean=False) or "")
            supplied = [p for p in supplied if self._is_data(p) or p.name in mentioned]
        return tuple(supplied)

    def _is_data(self, parameter: Parameter) -> bool:
        if self.is_indirect and parameter.type.kind in ("unknown", "any"):
            return True
        if self.is_indirect and parameter.type.short_name.endswith("Context"):
            return False
        return not any(member.kind in _OPAQUE_KINDS for member in parameter.type.members)

    @property
    def injected(self) -> tuple[Parameter, ...]:
        """The parameters that the framework or a decorator supplies, such as a run context."""
        every = signature(self.function) if self.function and not self.dispatch else []
        return tuple(each for each in every if each not in self.parameters)


def subclass_pattern(base: Class) -> str:
    """Return a regular expression for a `class` statement that names this base."""
    return rf"class \w+\([^:]*?\b{base.node.name}\b"


def is_subclassed(definition: Class) -> bool:
    view, name = definition.module.view, definition.node.name
    derives = subclass_pattern(definition)
    if definition.module.text.count(name) > 1 and re.search(derives, definition.module.text):
        return True
    importing = [name, definition.module.qualified.rpartition(".")[2]]
    paths = view.find("import", importing=importing, passing=[name])
    others = (view.read_code(path) for path in paths if path != definition.module.path)
    return any(re.search(rf"{derives}|{name} as ", text) for text in others)
