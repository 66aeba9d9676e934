"""smolagents, which reads one docstring layout by pattern, and maps a few types by a table."""

from __future__ import annotations

import json
import re

from toolpen_lint.tools.annotations import Type, kind_of
from toolpen_lint.tools.frameworks.dialect import Declared, Dialect, Reading
from toolpen_lint.tools.frameworks.pydantic_types import TypeProblem

TYPE_NAMES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "array": "list",
    "object": "dict",
    "null": "none",
    "any": None,
    "image": None,
    "audio": None,
}
"""What `inputs` and `output_type` may say, with the kind of value that each stands for."""

_FIRST_SECTION = re.compile(r"\n\s*(?:Args|Returns|Raises):")
_ENTRY = re.compile(r"^\s*(\w+)\s*(?:\([^)]*\))?:", re.MULTILINE)
_CHOICES = re.compile(r"\(choices:\s*(.*?)\)\s*$", re.IGNORECASE)
_CONTAINERS = ("list", "List", "dict", "Dict", "tuple", "Tuple")
_REFUSED = (
    "missing-type",
    "missing-return-type",
    "missing-docstring",
    "missing-summary",
    "undocumented-argument",
)


def _read(tool: Declared, docstring: str) -> Reading:
    """The block runs from `Args:` to "Returns:" or "Raises:". Any `word:` starts an entry."""
    text = docstring.strip()
    heading = re.search(r"\n\s*Args:\n", text)
    block = re.split("Returns:|Raises:", text[heading.end() :])[0].strip() if heading else ""
    arguments = {}
    entry = _ENTRY.search(block)
    while entry:
        # An entry takes the next word even from a later line, so an empty one swallows the next.
        start = len(block) - len(block[entry.end() :].lstrip())
        following = _ENTRY.search(block, start + 1)
        end = following.start() if following else len(block)
        arguments[entry[1]] = " ".join(block[start:end].split())
        entry = following
    refusals = (
        _refusal(parameter.name, arguments.get(parameter.name)) for parameter in tool.parameters
    )
    return Reading(arguments, _FIRST_SECTION.split(text)[0], next(filter(None, refusals), ""))


def _refusal(name: str, description: str | None) -> str:
    choices = _CHOICES.search(description or "")
    if not choices:
        return ""
    try:
        if all(isinstance(choice, str) for choice in json.loads(choices[1])):
            return ""
    except (ValueError, TypeError, RecursionError):
        pass
    return f'the choices of `{name}` must be a JSON list of strings, such as (choices: ["a", "b"])'


def _refused(type_: Type) -> TypeProblem | None:
    name, arguments = type_.short_name, type_.arguments
    is_open = len(arguments) == 1 or Type("ellipsis") in arguments
    if type_.kind == "union":
        options = [member for member in arguments if member.kind != "none"]
        kinds = ({*map(kind_of, option.values)} - {"none"} for option in options)
        if len(options) > 1 and any(len(each) > 1 for each in kinds):
            return TypeProblem(
                "smolagents refuses a union with a Literal of mixed types", "use one Literal"
            )
    elif type_.kind == "tuple" and name in _CONTAINERS and is_open:
        return TypeProblem("smolagents refuses a tuple of one item or of any length", "use a list")
    elif name not in _CONTAINERS and _is_generic(type_):
        return TypeProblem(
            f"smolagents refuses `{name}`", "use list, dict, tuple, Literal or a union"
        )
    return next(filter(None, map(_refused, arguments)), None)


def _is_generic(type_: Type) -> bool:
    """A bare name from `typing` counts too."""
    is_container = type_.kind in ("list", "set", "dict") or "Callable" in type_.name
    is_alias = is_container and type_.name.startswith("typing.")
    return is_alias or (bool(type_.arguments) and type_.kind != "unknown")


def _misdescribed(type_: Type) -> TypeProblem | None:
    is_opaque = (
        type_.kind in ("bytes", "set", "enum", "model", "class", "external")
        or type_.name == "builtins.tuple"
    )
    if is_opaque and not type_.arguments and not (type_.kind == "model" and _is_typed_dict(type_)):
        message = (
            f'smolagents describes `{type_.short_name}` to the model only as "object", '
            "and converts nothing"
        )
        advice = "take plain JSON types, and convert them"
        if type_.kind == "enum":
            advice = "use a Literal of its values"
        return TypeProblem(message, advice, is_refused=False)
    return next(filter(None, map(_misdescribed, type_.arguments)), None)


def _is_typed_dict(type_: Type) -> bool:
    return type_.definition is not None and any(
        b.qualified.endswith(".TypedDict") for b in type_.definition.lineage
    )


def _type_problem(tool: Declared, type_: Type) -> TypeProblem | None:
    return _refused(type_) or (None if tool.is_class else _misdescribed(type_))


DIALECT = Dialect(
    name="smolagents",
    title="smolagents",
    packages=("smolagents",),
    makers=("tool",),
    bases=("Tool", "PipelineTool"),
    run_methods=("forward",),
    read=_read,
    reads_fields=False,
    type_problem=_type_problem,
    return_problem=lambda tool, type_: _refused(type_),
    uses_return_type=True,
    infers_optional=True,
    # It takes a variadic parameter for a plain one, so every call fails.
    refuses=lambda tool: (*_REFUSED, "variadic-parameter", "malformed-args"),
)
