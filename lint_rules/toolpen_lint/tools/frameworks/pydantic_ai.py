"""pydantic-ai, whose tools are registered with an agent or a toolset."""

from __future__ import annotations

from toolpen_lint.tools.frameworks.dialect import Declared, Dialect, is_typed_as
from toolpen_lint.tools.frameworks.griffe import ANY_HEADING, read_as_griffe
from toolpen_lint.tools.parameters import Parameter


def _is_injected(tool: Declared, parameter: Parameter, index: int) -> bool:
    is_implied = tool.maker == "tool" and parameter.type.plain_kinds() is None
    takes_context = is_implied or tool.option("takes_ctx") is True
    return index == 0 and (takes_context or is_typed_as(parameter, "RunContext"))


def _refuses(tool: Declared) -> tuple[str, ...]:
    is_required = tool.option("require_parameter_descriptions") is True
    return ("undocumented-argument", "malformed-args") if is_required else ()


DIALECT = Dialect(
    name="pydantic-ai",
    title="pydantic-ai",
    packages=("pydantic_ai",),
    makers=("Tool",),
    hosts=("Agent", "FunctionToolset"),
    host_methods=("tool", "tool_plain", "add_function"),
    list_takers=("Agent", "FunctionToolset"),
    is_injected=_is_injected,
    read=lambda tool, docstring: read_as_griffe(docstring, ANY_HEADING, None),
    refuses=_refuses,
)
