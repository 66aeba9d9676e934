from __future__ import annotations

import re
from collections.abc import Callable

import libcst as cst

from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.annotations import Type
from toolpen_lint.tools.frameworks.pydantic_types import reachable
from toolpen_lint.tools.parameters import Parameter, model_fields

_BOUNDS = ("gt", "ge", "lt", "le", "multiple_of", "min_length", "max_length")
_ADVICE = "use plain types, lists and models with fixed fields"
_SETTING = {"pyproject.toml": '[tool.toolpen.lint]\nproviders = ["openai-strict"]\n'}


def _fields(parameter: Parameter) -> list[Parameter]:
    models = (part.definition for part in reachable(parameter.type) if part.kind == "model")
    return [parameter, *(field for model in models if model for field in model_fields(model))]


def _has_part(test: Callable[[Type], bool]) -> Callable[[Parameter], bool]:
    return lambda parameter: any(map(test, reachable(parameter.type)))


def _has_bound(*names: str) -> Callable[[Parameter], bool]:
    return lambda parameter: any(
        field.field_option(name) for field in _fields(parameter) for name in names
    )


def _is_recursive(part: Type) -> bool:
    fields = model_fields(part.definition) if part.kind == "model" and part.definition else []
    return any(
        inner.definition is part.definition for field in fields for inner in reachable(field.type)
    )


def _is_fixed_tuple(part: Type) -> bool:
    return part.kind == "tuple" and bool(part.arguments) and part.arguments[-1].kind != "ellipsis"


def _is_untyped(part: Type) -> bool:
    return part.kind == "any" or (part.kind in ("list", "set", "tuple") and not part.arguments)


_SHAPES: dict[str, Callable[[Parameter], bool]] = {
    "a dict with free keys": _has_part(lambda part: part.kind == "dict"),
    "a tuple with a type for each place": _has_part(_is_fixed_tuple),
    "a value of any type": _has_part(_is_untyped),
    "a recursive model": _has_part(_is_recursive),
    "a bound on a number or a length": _has_bound(*_BOUNDS),
    "an exclusive bound": _has_bound("gt", "lt"),
    "choices that are not strings": _has_part(
        lambda part: any(isinstance(v, int | float) for v in part.values)
    ),
    "a name of over 64 characters, or not ASCII": lambda p: (
        len(p.name) > 64 or not p.name.isascii()
    ),
}
_FREE_DICT, _TUPLE, _ANY, _RECURSIVE, _BOUND, _EXCLUSIVE, _CHOICES, _NAME = _SHAPES
_GEMINI_NAME = r"[A-Za-z_][\w.:-]{0,127}"
# The names that a provider takes, the shapes that it rejects, and those that toolpen adapts for it.
_PROVIDERS: dict[str, tuple[str, tuple[str, ...], tuple[str, ...]]] = {
    "openai": (r"[\w-]{1,64}", (), ()),
    "openai-strict": (r"[\w-]{1,64}", (_FREE_DICT, _TUPLE, _ANY), ()),
    "anthropic": (r"[\w-]{1,128}", (), ()),
    "anthropic-strict": (
        r"[\w-]{1,128}",
        (_FREE_DICT, _TUPLE, _ANY, _RECURSIVE, _BOUND),
        (_BOUND,),
    ),
    "gemini": (_GEMINI_NAME, (_NAME,), ()),
    "gemini-openapi": (_GEMINI_NAME, (_NAME, _TUPLE, _EXCLUSIVE, _CHOICES), ()),
    "mcp": (r"[\w.-]{1,128}", (), ()),
}


class ProviderSchema(Rule):
    """A tool has a name or a shape that one of the configured `providers` rejects.

    The framework accepts the tool, and then every request that offers it fails. The rule is silent
    until `providers` is set. Every provider limits names. `openai-strict` and `anthropic-strict`
    reject free dicts, fixed tuples and untyped values, and `anthropic-strict` also recursion and
    bounds (toolpen's own export moves bounds into the description). `gemini` limits parameter
    names. `gemini-openapi`, Gemini's older `parameters` field, also rejects fixed tuples, exclusive
    bounds and choices that are not strings.
    """

    code = "TP111"
    severity = Severity.ERROR
    examples = (
        Bad("@tool\ndef label(tags: dict[str, str]) -> str: ...", line=2, files=_SETTING),
        Good("@tool\ndef label(tags: list[str]) -> str: ...", files=_SETTING),
    )

    def visit_tool(self, node: cst.FunctionDef | cst.ClassDef) -> None:
        tool = self.tool
        for provider, shapes in self._rejected_shapes().items():
            pattern = _PROVIDERS[provider][0]
            name = tool.dialect.shown_name(tool.name)
            if tool.known_name and not re.fullmatch(pattern, name, re.ASCII):
                message = f"{provider} rejects the name `{tool.name}`"
                self.report(tool.place, message, help=f"match `{pattern}`")
            for item in tool.documentation.inputs or ():
                shape = _declared_shape(item.declared)
                if shape in shapes:
                    message = f"{provider} rejects `{item.name}`: it has {shape}"
                    self.report(item.module.place(item.key), message, help=_ADVICE)

    def visit_Param(self, node: cst.Param | cst.AnnAssign) -> None:
        for provider, shapes in self._rejected_shapes().items():
            parameter = self.schema_parameter(node)
            found = [shape for shape in shapes if parameter and _SHAPES[shape](parameter)]
            if parameter and found:
                message = f"{provider} rejects `{parameter.name}`: it has {found[0]}"
                self.report(node, message, help=_ADVICE)

    visit_AnnAssign = visit_Param

    def _rejected_shapes(self) -> dict[str, list[str]]:
        found = {}
        for provider in self.module.view.settings.providers:
            _, rejected, adapted = _PROVIDERS[provider]
            spared = adapted if self.tool.framework == "toolpen" else ()
            found[provider] = [shape for shape in rejected if shape not in spared]
        return found


def _declared_shape(declared: object) -> str | None:
    if not isinstance(declared, dict):
        return None
    kind = declared.get("type")
    if kind == "object" and "properties" not in declared:
        return _FREE_DICT
    return _ANY if kind == "any" or (kind == "array" and "items" not in declared) else None
