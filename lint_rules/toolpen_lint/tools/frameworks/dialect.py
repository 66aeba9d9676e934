"""What differs between frameworks: how a tool is declared, and what the framework then makes of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from toolpen_lint.project.scopes import Class, External
from toolpen_lint.tools.frameworks.pydantic_types import TypeProblem, pydantic_problem

if TYPE_CHECKING:
    from toolpen_lint.tools.annotations import Type
    from toolpen_lint.tools.definition import ToolDefinition
    from toolpen_lint.tools.parameters import Parameter


class Reading(NamedTuple):
    """What a framework takes from a docstring."""

    arguments: Mapping[str, str]
    """The description of each parameter."""
    shown: str
    """The rest, as far as it reaches the model."""
    refusal: str = ""
    """Why the framework raises an error on this layout, if it does."""


class Dialect(NamedTuple):
    """Names are the last parts of a dotted name, under any of `packages`, so every path to them is covered."""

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
    is_injected: Callable[[ToolDefinition, Parameter, int], bool] = lambda tool, parameter, index: (
        False
    )
    read: Callable[[ToolDefinition, str], Reading | None] = lambda tool, docstring: None
    """Gives None if the docstring is not taken apart, but shown whole."""
    reads_fields: bool = True
    """Whether `Field(description=...)` describes a parameter."""
    reads_annotated_text: bool = False
    """Whether a plain string in `Annotated` does."""
    type_problem: Callable[[ToolDefinition, Type], TypeProblem | None] = lambda tool, type_: (
        pydantic_problem(type_)
    )
    return_problem: Callable[[ToolDefinition, Type], TypeProblem | None] = lambda tool, type_: None
    uses_return_type: bool = False
    shown_name: Callable[[str], str] = str
    """The name as the framework sends it to a model."""
    refuses: Callable[[ToolDefinition], tuple[str, ...]] = lambda tool: ()
    """The rules whose faults make the framework raise an error."""

    def names(self, qualified: str, names: tuple[str, ...]) -> bool:
        return qualified.partition(".")[0] in self.packages and any(
            qualified.endswith(f".{n}") for n in names
        )


def is_typed_as(parameter: Parameter, *names: str) -> bool:
    """Whether a parameter's type is, or derives from, a library's class of one of these names."""
    for member in parameter.type.members:
        lineage: list[Class | External] = (
            member.definition.lineage if member.definition else [External(member.name)]
        )
        if any(
            isinstance(base, External) and base.qualified.rpartition(".")[2] in names
            for base in lineage
        ):
            return True
    return False
