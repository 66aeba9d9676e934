"""The OpenAI Agents SDK, whose tools are strict unless they say otherwise."""

from __future__ import annotations

import re

from toolpen_lint.tools.annotations import Type
from toolpen_lint.tools.frameworks.dialect import Declared, Dialect, Reading, is_typed_as
from toolpen_lint.tools.frameworks.griffe import PLAIN_HEADING, read_as_griffe
from toolpen_lint.tools.frameworks.pydantic_types import TypeProblem, pydantic_problem, reachable

_ANY_SECTION = re.compile(r"\w[\w -]*:(?: .*)?")


def _is_strict(tool: Declared) -> bool:
    return tool.option("strict_mode") in (None, True)


def _read(tool: Declared, docstring: str) -> Reading | None:
    if tool.option("use_docstring_info") is False:
        return None
    return read_as_griffe(docstring, PLAIN_HEADING, _ANY_SECTION, needs_blank_line=False)


def _type_problem(tool: Declared, type_: Type) -> TypeProblem | None:
    if _is_strict(tool) and any(part.kind == "dict" for part in reachable(type_)):
        advice = "use a TypedDict or a pydantic model, or pass `strict_mode=False`"
        return TypeProblem("OpenAI Agents refuses a dict with free keys in strict mode", advice)
    return pydantic_problem(type_)


def _refuses(tool: Declared) -> tuple[str, ...]:
    takes_keywords = any(parameter.stars == "**" for parameter in tool.parameters)
    return ("variadic-parameter",) if takes_keywords and _is_strict(tool) else ()


DIALECT = Dialect(
    name="openai-agents",
    title="OpenAI Agents",
    packages=("agents",),
    makers=("function_tool", "decorators.tool"),
    option_names={"name_override": "name", "description_override": "description"},
    is_injected=lambda tool, parameter, index: (
        index == 0 and is_typed_as(parameter, "RunContextWrapper", "ToolContext")
    ),
    read=_read,
    reads_annotated_text=True,
    type_problem=_type_problem,
    refuses=_refuses,
)
