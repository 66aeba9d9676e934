"""What differs between frameworks: how a tool is declared, and what they then make of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from toolpen_lint.project.scopes import Expression, External
from toolpen_lint.tools.annotations import Type
from toolpen_lint.tools.frameworks.pydantic_types import TypeProblem, pydantic_problem
from toolpen_lint.tools.parameters import Parameter

_CONTEXT_PACKAGES = ("agents", "fastmcp", "langchain_core", "mcp", "pydantic_ai", "strands")


class Declared(Protocol):
    """What a dialect may ask of a tool. `Declaration` describes each member."""

    @property
    def options(self) -> Mapping[str, Expression]: ...

    @property
    def parameters(self) -> tuple[Parameter, ...]: ...

    @property
    def maker(self) -> str: ...

    @property
    def is_class(self) -> bool: ...

    def option(self, key: str) -> Any: ...


class Reading(NamedTuple):
    """What a framework takes from a docstring."""

    arguments: Mapping[str, str]
    """The description of each parameter."""
    shown: str
    """The rest, as far as it reaches the model."""
    refusal: str = ""
    """Why the framework raises an error on this layout, if it does."""


class Dialect(NamedTuple):
    """One framework. A name is the end of a dotted name under `packages`, however imported."""

    name: str
    title: str
    packages: tuple[str, ...]
    makers: tuple[str, ...] = ()
    """Callables that make a tool of a function, as a decorator or by a call."""
    hosts: tuple[str, ...] = ()
    """Classes whose `host_methods` do so."""
    host_methods: tuple[str, ...] = ()
    list_takers: tuple[str, ...] = ()
    """Callables that make tools of the plain functions in their `tools`."""
    bases: tuple[str, ...] = ()
    run_methods: tuple[str, ...] = ()
    option_names: Mapping[str, str] = {}
    """Keywords that mean `name`, `description` or `args_schema`."""
    is_injected: Callable[[Declared, Parameter, int], bool] = lambda tool, parameter, index: False
    read: Callable[[Declared, str], Reading | None] = lambda tool, docstring: None
    """Returns None if the docstring is not parsed, but shown whole."""
    reads_fields: bool = True
    """Whether `Field(description=...)` describes a parameter."""
    reads_annotated_text: bool = False
    """Whether a plain string in `Annotated` does."""
    type_problem: Callable[[Declared, Type], TypeProblem | None] = lambda tool, type_: (
        pydantic_problem(type_)
    )
    return_problem: Callable[[Declared, Type], TypeProblem | None] = lambda tool, type_: None
    uses_return_type: bool = False
    infers_optional: bool = False
    """Whether `str = None` gives the same schema as `str | None = None`."""
    shown_name: Callable[[str], str] = str
    """The name as the framework sends it to a model."""
    refuses: Callable[[Declared], tuple[str, ...]] = lambda tool: ()
    """The rules whose faults make the framework raise an error."""

    @property
    def has_inputs(self) -> bool:
        """Whether its classes declare `inputs` and `output_type`, as smolagents' do."""
        return "forward" in self.run_methods

    def has_name(self, qualified: str, names: tuple[str, ...]) -> bool:
        """Tell whether a dotted name is the framework's, and ends in one of `names`."""
        is_ours = qualified.partition(".")[0] in self.packages
        return is_ours and any(qualified.endswith(f".{name}") for name in names)


def is_typed_as(parameter: Parameter, *names: str) -> bool:
    """Tell whether a parameter's type is, or derives from, a library's class of such a name."""
    for member in parameter.type.members:
        for base in member.definition.lineage if member.definition else [External(member.name)]:
            package, name = base.qualified.partition(".")[0], base.qualified.rpartition(".")[2]
            # A project may hold the framework's own source.
            if name in names and (isinstance(base, External) or package in _CONTEXT_PACKAGES):
                return True
    return False
